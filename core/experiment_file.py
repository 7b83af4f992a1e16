"""The home's experiments.json: every experiment that was started, oldest first."""

from collections.abc import Iterable
from datetime import UTC, datetime
from functools import lru_cache

from pydantic import TypeAdapter, ValidationError

from polyrec.core.errors import PolyrecError
from polyrec.core.home import Home, write_atomically
from polyrec.core.schema.analytics import Experiment, NewExperiment

_FILE = "experiments.json"
_LOCK = "experiments"
_EXPERIMENTS = TypeAdapter(list[Experiment])


class ExperimentConflictError(PolyrecError):
    """The name or a placement is taken."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


class UnknownExperimentError(PolyrecError):
    """No experiment has this name."""


def read_experiments(home: Home) -> list[Experiment]:
    path = home.path / _FILE
    try:
        return list(_parsed(path.read_bytes()))
    except FileNotFoundError:
        return []
    except ValidationError:
        raise PolyrecError(f"{_FILE} in the home is damaged. Restore it from a backup, or remove it.") from None


def running_experiments(home: Home) -> list[Experiment]:
    return [experiment for experiment in read_experiments(home) if not experiment.stopped_at]


def versions_of(experiments: Iterable[NewExperiment]) -> set[str]:
    return {variant.model_version for one in experiments for variant in one.variants if variant.model_version}


def versions_in_use(home: Home) -> set[str]:
    """The model versions that running experiments name."""
    return versions_of(running_experiments(home))


def start_experiment(home: Home, new: NewExperiment) -> Experiment:
    with home.lock(_LOCK):
        experiments = read_experiments(home)
        for other in experiments:
            if other.name == new.name:
                raise ExperimentConflictError(
                    "name", f"An experiment named {new.name!r} exists already. Choose another name."
                )
            if not other.stopped_at and _share_a_placement(new, other):
                raise ExperimentConflictError(
                    "placements",
                    f"Experiment {other.name!r} is running on the same placements. Stop it, or name other placements.",
                )
        started = Experiment(**dict(new), started_at=datetime.now(UTC))
        _write(home, [*experiments, started])
    return started


def stop_experiment(home: Home, name: str, reason: str | None = None) -> Experiment:
    """Stopping a stopped experiment changes nothing."""
    with home.lock(_LOCK):
        experiments = read_experiments(home)
        for number, experiment in enumerate(experiments):
            if experiment.name == name:
                if not experiment.stopped_at:
                    ending = {"stopped_at": datetime.now(UTC), "stop_reason": reason}
                    experiments[number] = experiment.model_copy(update=ending)
                    _write(home, experiments)
                return experiments[number]
    raise UnknownExperimentError(f"No experiment is named {name!r}. GET /experiments lists the names.")


def ended_by_switch(experiments: Iterable[Experiment], version: str, withdrawn: str | None) -> dict[str, str]:
    """The running experiments that cannot go on once `version` is live, each with the reason.

    `withdrawn` is the version that a rollback takes out of service.
    """
    reasons = {}
    for experiment in experiments:
        models = {variant.model_version for variant in experiment.variants if not variant.holdout}
        if withdrawn and withdrawn in models:
            reasons[experiment.name] = f"Its model {withdrawn} was rolled back."
        elif {version, None} <= models:
            reasons[experiment.name] = f"Its model {version} went live, so its variants would have shared it."
    return reasons


@lru_cache(maxsize=1)  # workers read the file twice a second, and it seldom changes
def _parsed(contents: bytes) -> list[Experiment]:
    return _EXPERIMENTS.validate_json(contents)


def _share_a_placement(one: NewExperiment, other: NewExperiment) -> bool:
    return not one.placements or not other.placements or not set(one.placements).isdisjoint(other.placements)


def _write(home: Home, experiments: list[Experiment]) -> None:
    write_atomically(home.path / _FILE, _EXPERIMENTS.dump_json(experiments, by_alias=True, indent=2))
