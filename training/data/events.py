"""The log's positive events as arrays, each user's in order."""

from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Events:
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

    def save(self, path: Path) -> None:
        np.savez(path, **{field.name: getattr(self, field.name) for field in fields(self)})

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as arrays:
            return cls(**arrays)


@dataclass(frozen=True)
class People:
    """JSON objects, or empty bytes."""

    attributes: list[bytes]  # per user
    contexts: list[bytes]  # the distinct ones


def spans(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The ranges start..end, one after another."""
    lengths = ends - starts
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())


def places_in_runs(ascending: np.ndarray) -> np.ndarray:
    """Each value's place among its equals, from 0."""
    return np.arange(len(ascending)) - np.searchsorted(ascending, ascending)
