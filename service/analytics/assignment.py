"""Which variant a user is in. It is a hash of the experiment and the user, so no worker has anything to remember."""

from bisect import bisect_right
from collections.abc import Sequence, Set
from dataclasses import dataclass, field, replace
from functools import partial
from hashlib import blake2b
from itertools import accumulate
from typing import Any

from polyrec.core.schema.analytics import Experiment, Variant
from polyrec.core.schema.lists import ListOptions

_POINTS = 2**48


@dataclass(frozen=True, eq=False, slots=True)
class Assignment:
    experiment: str
    variant: str
    arm: str
    model_version: str | None
    diversity: float | None
    options: dict[str, Any]  # validated values of ListOptions fields
    bestsellers: bool
    holdout: bool
    tested: frozenset[str]  # the request fields that any variant of the experiment sets
    overridden: tuple[str, ...] = ()  # those of them that the request set for itself
    _copies: dict[frozenset[str], "Assignment"] = field(default_factory=dict)

    def under_request(self, has_lambda: bool, body_fields: Set[str]) -> "Assignment":
        """The same variant, marked with what of the experiment a request's own values outrank."""
        overridden = self.tested.intersection({"lambda", *body_fields} if has_lambda else body_fields)
        if not overridden:
            return self
        if overridden not in self._copies:
            self._copies[overridden] = replace(self, overridden=tuple(sorted(overridden)))
        return self._copies[overridden]


def arms_in(experiment: Experiment) -> list[str]:
    """A name for each variant that no other has, even if a restore lets its names be used again."""
    return [f"{experiment.started_at.isoformat()} {variant.name}" for variant in experiment.variants]


def expected_shares(experiment: Experiment) -> list[float]:
    total = sum(variant.weight for variant in experiment.variants)
    return [variant.weight / total for variant in experiment.variants]


class Assigner:
    """Divides one running experiment's users among its variants."""

    def __init__(self, experiment: Experiment) -> None:
        self._salt = blake2b(f"{experiment.started_at.isoformat()} {experiment.name}".encode()).digest()[:16]
        self._bounds = [int(share * _POINTS) for share in accumulate(expected_shares(experiment)[:-1])]
        self._assignments = list(map(partial(_assignment, experiment), experiment.variants, arms_in(experiment)))

    def assign(self, user_id: str) -> Assignment:
        point = int.from_bytes(blake2b(self._salt + user_id.encode()).digest()[:6])
        return self._assignments[bisect_right(self._bounds, point)]


def assigners_by_placement(running: Sequence[Experiment]) -> dict[str | None, Assigner]:
    """The key None stands for every placement."""
    assigners: dict[str | None, Assigner] = {}
    for experiment in running:
        placements: Sequence[str | None] = experiment.placements or (None,)
        assigners |= dict.fromkeys(placements, Assigner(experiment))
    return assigners


def _assignment(experiment: Experiment, variant: Variant, arm: str) -> Assignment:
    validated = ListOptions.model_validate(variant.options)
    tested = {name for one in experiment.variants for name in one.options}
    tested |= {"lambda" for one in experiment.variants if one.diversity is not None}
    return Assignment(
        experiment=experiment.name,
        variant=variant.name,
        arm=arm,
        model_version=variant.model_version,
        diversity=variant.diversity,
        options={name: getattr(validated, name) for name in variant.options},
        bestsellers=variant.strategy == "popular",
        holdout=variant.holdout,
        tested=frozenset(tested),
    )
