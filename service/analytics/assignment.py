"""Which variant a user is in. It is a hash of the experiment and the user, so no worker has anything to remember."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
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


def arm_of(experiment: Experiment, variant: Variant) -> str:
    return f"{experiment.started_at.isoformat()} {variant.name}"


def expected_shares(experiment: Experiment) -> list[float]:
    total = sum(variant.weight for variant in experiment.variants)
    return [variant.weight / total for variant in experiment.variants]


class Split:
    """One running experiment's users, divided among its variants."""

    def __init__(self, experiment: Experiment) -> None:
        self._salt = blake2b(f"{experiment.started_at.isoformat()} {experiment.name}".encode()).digest()[:16]
        self._bounds = [int(share * _POINTS) for share in accumulate(expected_shares(experiment)[:-1])]
        self._assignments = [_assignment(experiment, variant) for variant in experiment.variants]

    def assign(self, user_id: str) -> Assignment:
        point = int.from_bytes(blake2b(self._salt + user_id.encode()).digest()[:6])
        return self._assignments[bisect_right(self._bounds, point)]


def splits_by_placement(running: Sequence[Experiment]) -> dict[str | None, Split]:
    """The key None stands for every placement."""
    splits: dict[str | None, Split] = {}
    for experiment in running:
        placements: Sequence[str | None] = experiment.placements or (None,)
        splits |= dict.fromkeys(placements, Split(experiment))
    return splits


def _assignment(experiment: Experiment, variant: Variant) -> Assignment:
    validated = ListOptions.model_validate(variant.options)
    options = {name: getattr(validated, name) for name in variant.options}
    arm = arm_of(experiment, variant)
    return Assignment(experiment.name, variant.name, arm, variant.model_version, variant.diversity, options)
