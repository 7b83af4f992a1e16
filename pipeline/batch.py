"""Requests that pass through the pipeline together, and all that the pass found out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from polyrec.core.schema.lists import Strategy
from polyrec.pipeline.candidates.eligibility import Selection
from polyrec.pipeline.candidates.pool import Candidates
from polyrec.pipeline.candidates.popular import Popular
from polyrec.pipeline.query import Query
from polyrec.pipeline.users.history import Users
from polyrec.pipeline.users.interests import Interests


class Batch(NamedTuple):
    """Its requests share a filter, and their lists are all personal or all popular. One with rules runs alone."""

    queries: Sequence[Query]
    strategies: Sequence[Strategy]
    sizes: np.ndarray
    shortlists: np.ndarray
    lambdas: np.ndarray
    users: Users
    selection: Selection
    popular: Popular
    now: int

    @property
    def personal(self) -> bool:
        return self.strategies[0] != "popular"


class Outcome(NamedTuple):
    batch: Batch
    interests: Interests
    candidates: Candidates
    scores: np.ndarray  # each candidate's final log-odds
    chosen: list[np.ndarray]  # each user's list, as places in `candidates`
