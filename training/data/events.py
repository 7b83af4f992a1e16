"""The log's positive events as arrays, each user's in order."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from polyrec.pipeline.kernel import kernel

_DERIVED = ("users", "counted")


@dataclass(frozen=True)
class Histories:
    """User u's events are at starts[u] : starts[u + 1]. Those past the last user's have no user."""

    starts: np.ndarray
    items: np.ndarray
    products: np.ndarray
    times: np.ndarray  # seconds; 0 where unknown
    types: np.ndarray  # places in `type_names`
    weights: np.ndarray
    contexts: np.ndarray  # places in `People.contexts`
    positions: np.ndarray  # in the log
    type_names: np.ndarray

    @property
    def user_count(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    @cached_property
    def users(self) -> np.ndarray:
        """The user of each event that has one."""
        return np.repeat(np.arange(self.user_count, dtype=np.int32), self.lengths)

    @cached_property
    def in_time_order(self) -> np.ndarray:
        """The events as they happened; equal times keep their order in the log."""
        return np.lexsort((self.positions, self.times)).astype(np.int32)

    @cached_property
    def ranks(self) -> np.ndarray:
        """Each event's place in `in_time_order`."""
        ranks = np.empty(len(self.times), np.int32)
        ranks[self.in_time_order] = np.arange(len(ranks))
        return ranks

    @cached_property
    def counted(self) -> np.ndarray:
        """Whether each event is its user's first with the product. All those without a user are one person's."""
        return _firsts(np.append(self.starts, len(self.products)), self.products)

    def only(self, kept: np.ndarray) -> Self:
        if kept.all():
            return self
        names = (field.name for field in fields(self) if field.name not in ("starts", "type_names"))
        starts = np.append(0, np.cumsum(kept))[self.starts]
        return replace(self, starts=starts, **{name: getattr(self, name)[kept] for name in names})

    def ends_where(self, before: np.ndarray) -> np.ndarray:
        """Where each user's events end, counting as many as `before` marks."""
        return self.starts[:-1] + np.bincount(self.users[before[: len(self.users)]], minlength=self.user_count)

    def arrays(self) -> dict[str, np.ndarray]:
        """With what the torch stages would otherwise each work out for themselves."""
        return {name: getattr(self, name) for name in (*(field.name for field in fields(self)), *_DERIVED)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        events = cls(**{field.name: arrays[field.name] for field in fields(cls)})
        vars(events).update({name: arrays[name] for name in _DERIVED})
        return events


@dataclass(frozen=True)
class People:
    """JSON objects, or empty bytes."""

    attributes: list[bytes]  # per user
    contexts: list[bytes]  # the distinct ones


@kernel
def _firsts(starts: np.ndarray, products: np.ndarray) -> np.ndarray:
    firsts, last_user = np.empty(len(products), np.bool_), np.full(products.max() + 1 if len(products) else 0, -1)
    for user in range(len(starts) - 1):
        for at in range(starts[user], starts[user + 1]):
            firsts[at], last_user[products[at]] = last_user[products[at]] != user, user
    return firsts


def spans(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The ranges start..end, one after another."""
    lengths = ends - starts
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())


def places_in_runs(ascending: np.ndarray) -> np.ndarray:
    """Each value's place among its equals, from 0."""
    return np.arange(len(ascending)) - np.searchsorted(ascending, ascending)
