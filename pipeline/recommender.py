"""The pipeline. Requests, mailings, evaluation and the ranker's examples all go through `Recommender.run`."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from polyrec.core.records import UserState
from polyrec.core.schema.lists import Kind, Strategy
from polyrec.pipeline.batch import Batch, Mode, Outcome, Replayed, Result
from polyrec.pipeline.bundle.model import Model
from polyrec.pipeline.candidates.exploring import count_showings
from polyrec.pipeline.candidates.retrieval import retrieve
from polyrec.pipeline.diversify.arranging import arrange
from polyrec.pipeline.diversify.refilling import second_tries
from polyrec.pipeline.diversify.rules import RuleBook, Rules
from polyrec.pipeline.output.reply import replies_for
from polyrec.pipeline.query import Query, Ranked
from polyrec.pipeline.rank.ranker import Ranker
from polyrec.pipeline.users.history import UserReader, Users
from polyrec.pipeline.users.interests import InterestEncoder, Interests
from polyrec.pipeline.warm_up import warm_up

STAGES = ("history", "interests", "candidates", "rank", "diversify", "reply")
LEAST_LAMBDA = 0.001  # that is suggested, since at 0 a list would not cover the tastes


class Recommender:
    """One model version, ready to serve. Use it from one thread."""

    def __init__(self, folder: Path) -> None:
        self.model = model = Model(folder)
        self.catalogue = model.catalogue
        self.version, self.created_at = model.manifest.version, model.manifest.created_at
        self.ranker = Ranker(model)
        self.reader, self._encoder, self._rules = UserReader(model), InterestEncoder(model), RuleBook(model.catalogue)
        warm_up(model, self.run)

    def recommend(self, queries: Sequence[Query], states: Sequence[UserState]) -> list[Ranked]:
        results = self.run(queries, states)
        replies = replies_for(self.model, results)
        count_showings(self.model, results)
        self._lap("reply")
        return replies

    def run(
        self, queries: Sequence[Query], states: Sequence[UserState], replayed: Replayed | None = None
    ) -> list[Result]:
        """From users' states to their lists. Requests share batches where they can; a short list is tried again."""
        self.stage_seconds, self._lap_start = dict.fromkeys(STAGES, 0.0), time.perf_counter()
        model, now, results = self.model, replayed.now if replayed else int(time.time()), dict[int, Result]()
        work: list[tuple[Batch, Interests | None]] = [(b, None) for b in self._batches(queries, states, now, replayed)]
        self._lap("history")
        while work:
            batch, interests = work.pop()
            interests = interests or self._encoder.encode(batch.queries, batch.users, batch.lambdas, batch.personal)
            self._lap("interests")
            candidates = retrieve(model, batch, interests)
            self._lap("candidates")
            scores = self.ranker.score(batch, interests, candidates)
            self._lap("rank")
            lists = arrange(model, batch, interests, candidates, scores)
            outcome = Outcome(batch, interests, candidates, scores, lists)
            results |= {member: Result(outcome, user) for user, member in enumerate(batch.members)}
            work += second_tries(model, outcome)
            self._lap("diversify")
        return [results[member] for member in range(len(queries))]

    def suggested_lambda(self, n: int) -> float:
        """The penalty adds up along a list, so a longer one can afford less."""
        short, long = self.model.manifest.suggested_lambda, self.model.manifest.suggested_lambda_at_50
        suggested = short if n <= 10 else long if n >= 50 else round(long + (short - long) * (50 / n - 1) / 4, 4)
        return max(suggested, LEAST_LAMBDA)

    def _batches(
        self, queries: Sequence[Query], states: Sequence[UserState], now: int, replayed: Replayed | None
    ) -> Iterator[Batch]:
        users, popularity = self.reader.read(queries, states, now), self.model.popularity
        strategies = self._strategies(queries, users)
        self._rules.move_to(now, in_the_past=replayed is not None)
        groups: dict[tuple[Mode, Kind | None, Rules], list[int]] = {}
        for member, query in enumerate(queries):
            mode, limited = _mode(query, strategies[member]), query.route == "rank" or query.options.only_seen
            rules = self._rules.of(query, self.reader.choices(query, states[member]) if limited else None)
            groups.setdefault((mode, query.kind if mode == "personal" else None, rules), []).append(member)
        sizes = np.array([query.n for query in queries])
        lambdas = np.array(
            [self.suggested_lambda(q.n) if q.diversity is None else q.diversity for q in queries], np.float64
        )
        asked = range(len(queries)), queries, strategies, sizes, lambdas, users
        for (mode, kind, rules), members in groups.items():
            popular = popularity.trending(now) if mode == "trending" else popularity.overall
            # Training chose the quotas for the ranker's order, which a kind overturns.
            batch = Batch(*asked, mode, kind, rules, popular, {} if kind else (replayed or self.model.manifest).quotas)
            yield batch if len(groups) == 1 else batch.take(members)

    def _strategies(self, queries: Sequence[Query], users: Users) -> list[Strategy]:
        starts, strategies = users.starts.tolist(), list[Strategy]()
        for user, query in enumerate(queries):
            if query.route == "trending" or query.bestsellers:
                strategies.append("popular")
            elif starts[user + 1] > starts[user]:
                strategies.append("history")
            else:
                described = self._encoder.knows_cold_users and users.attributes[user].any()
                strategies.append("cold_start" if described else "popular")
        return strategies

    def _lap(self, stage: str) -> None:
        start, self._lap_start = self._lap_start, time.perf_counter()
        self.stage_seconds[stage] += self._lap_start - start


def _mode(query: Query, strategy: Strategy) -> Mode:
    if strategy != "popular":
        return "personal"
    return "bestsellers" if query.bestsellers else "trending" if query.route == "trending" else "anonymous"
