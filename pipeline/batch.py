"""Requests that pass through the pipeline together, and all that the pass found out."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from polyrec.core.schema.lists import Kind, Strategy
from polyrec.pipeline.candidates.pool import Candidates
from polyrec.pipeline.diversify.rules import Rules
from polyrec.pipeline.live.popularity import Popular
from polyrec.pipeline.query import Query
from polyrec.pipeline.users.history import Users
from polyrec.pipeline.users.interests import Interests

# Personal and anonymous lists go through the ranker; the others keep the order of their counts.
Mode = Literal["personal", "anonymous", "trending", "bestsellers"]
USUAL, DEEP, EXHAUSTIVE = range(3)  # how far the search for candidates goes


class Replayed(NamedTuple):
    """How training's questions differ from requests."""

    now: int  # items count as listed if they were then, whatever has sold out since
    quotas: Mapping[str, int]  # of the candidate sources, in place of the manifest's


class Batch(NamedTuple):
    """Its requests share their mode, kind and rules."""

    members: Sequence[int]  # the requests' places in the call
    queries: Sequence[Query]
    strategies: Sequence[Strategy]
    sizes: np.ndarray
    lambdas: np.ndarray
    users: Users
    mode: Mode
    kind: Kind | None
    rules: Rules
    popular: Popular
    quotas: Mapping[str, int]
    reach: int = USUAL
    under_caps: tuple[np.ndarray, ...] = ()  # further candidates, from each time that `max_per` left the list short
    all_muted: bool = False  # and so the list is a popular one, without the user's tastes

    @property
    def personal(self) -> bool:
        return self.mode == "personal"

    def take(self, users: list[int]) -> "Batch":
        return self._replace(
            members=[self.members[user] for user in users],
            queries=[self.queries[user] for user in users],
            strategies=[self.strategies[user] for user in users],
            sizes=self.sizes[users],
            lambdas=self.lambdas[users],
            users=self.users.take(users),
        )


class Lists(NamedTuple):
    """User u's list is places[starts[u] : starts[u + 1]], as places among the candidates."""

    starts: np.ndarray
    places: np.ndarray
    causes: np.ndarray  # ON_MERIT, PINNED or RESERVED


class Outcome(NamedTuple):
    batch: Batch
    interests: Interests
    candidates: Candidates
    scores: np.ndarray  # each candidate's final log-odds
    lists: Lists


class Result(NamedTuple):
    """One request's part of an outcome."""

    outcome: Outcome
    user: int

    @property
    def chosen(self) -> np.ndarray:
        starts, places, _ = self.outcome.lists
        return places[starts[self.user] : starts[self.user + 1]]

    @property
    def causes(self) -> np.ndarray:
        starts, _, causes = self.outcome.lists
        return causes[starts[self.user] : starts[self.user + 1]]

    @property
    def items(self) -> np.ndarray:
        return self.outcome.candidates.items[self.chosen]

    @property
    def products(self) -> np.ndarray:
        return self.outcome.candidates.products[self.chosen]

    @property
    def scores(self) -> np.ndarray:
        return self.outcome.scores[self.chosen]
