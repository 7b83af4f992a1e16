"""The pipeline. Requests, batches, evaluation and the ranker's training examples all go through `Recommender._run`."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from polyrec.core.records import ItemChanges, Trends, UserState
from polyrec.core.schema.lists import ListOptions, Pin, Strategy
from polyrec.pipeline.batch import Batch, Outcome
from polyrec.pipeline.bundle.model import Model
from polyrec.pipeline.candidates.eligibility import Selection, Selections
from polyrec.pipeline.candidates.pool import Candidates
from polyrec.pipeline.candidates.popular import Popularity
from polyrec.pipeline.candidates.retrieval import NO_PRODUCTS, Retriever, shortlist_size
from polyrec.pipeline.diversify.aggregator import UNCONSTRAINED, aggregate
from polyrec.pipeline.diversify.rules import (
    arrange_by_rules,
    favoured_by_boosts,
    has_rules,
    pinned_products,
    popular_under_caps,
    within_caps,
)
from polyrec.pipeline.output.reply import reply_for
from polyrec.pipeline.query import Query, Ranked
from polyrec.pipeline.rank.ranker import Ranker
from polyrec.pipeline.users.history import UserReader, Users
from polyrec.pipeline.users.interests import Encoder, Interests, no_interests

STAGES = ("history", "interests", "candidates", "rank", "diversify")
_SHORTLISTS_UNDER_CAPS = 4


class Recommender:
    """One model version, ready to serve. Use it from one thread."""

    def __init__(self, folder: Path) -> None:
        self.model = model = Model(folder)
        self.catalogue = model.catalogue
        self.version, self.created_at = model.manifest.version, model.manifest.created_at
        self.suggested_lambda = model.manifest.suggested_lambda
        self.ranker = Ranker(model)
        self._reader, self._encoder, self._retriever = UserReader(model), Encoder(model), Retriever(model)
        self._popularity, self._selections = Popularity(model), Selections(model.catalogue)
        self._warm_up()

    def recommend(self, queries: Sequence[Query], states: Sequence[UserState]) -> list[Ranked]:
        lists = {
            member: reply_for(self.model, outcome, user)
            for members, outcome in self.outcomes(queries, states)
            for user, member in enumerate(members)
        }
        return [lists[member] for member in range(len(queries))]

    def outcomes(self, queries: Sequence[Query], states: Sequence[UserState]) -> Iterator[tuple[list[int], Outcome]]:
        """Runs the queries in as few batches as they allow, and gives each outcome with the numbers of its queries."""
        self.stage_seconds, self._lap_start = dict.fromkeys(STAGES, 0.0), time.perf_counter()
        for members, batch in self._batches(queries, states):
            yield members, self._run(batch)

    def apply_changes(self, changes: ItemChanges) -> None:
        self.model.apply(changes)
        self._popularity.cover_new_products()
        self._selections = Selections(self.catalogue)

    def set_trends(self, trends: Trends) -> None:
        self._popularity.update(trends)

    def _run(self, batch: Batch) -> Outcome:
        """The whole request."""
        self._lap("history")
        interests = (
            self._encoder.encode(batch.queries, batch.users) if batch.personal else no_interests(len(batch.sizes))
        )
        self._lap("interests")
        guests = self._wanted_by_rules(batch, interests)
        while True:
            candidates = self._retriever.retrieve(batch, interests, guests)
            self._lap("candidates")
            scores = self.ranker.score(batch.queries, batch.users, interests, candidates, self._popularity.surprise)
            self._lap("rank")
            outcome = Outcome(batch, interests, candidates, scores, self._arrange(batch, candidates, scores))
            self._lap("diversify")
            if not len(more := self._room_under_caps(outcome)):
                return outcome
            guests = np.concatenate([guests, more])

    def _batches(self, queries: Sequence[Query], states: Sequence[UserState]) -> Iterator[tuple[list[int], Batch]]:
        if not queries:
            return
        now, everyone = int(time.time()), self._reader.read(queries, states)
        strategies = self._strategies(queries, everyone)
        groups: dict[tuple[Selection, bool, bool, int], list[int]] = {}
        for member, query in enumerate(queries):
            alone = member if has_rules(query.options) else -1
            key = self._selections.of(query, now), query.route == "trending", strategies[member] == "popular", alone
            groups.setdefault(key, []).append(member)
        for (selection, trending, _, _), members in groups.items():
            own = [queries[member] for member in members]
            users = everyone if len(groups) == 1 else self._reader.read(own, [states[member] for member in members])
            sizes, effort = [query.n for query in own], self.model.manifest.effort
            lambdas = [self.suggested_lambda if query.diversity is None else float(query.diversity) for query in own]
            shortlists = [shortlist_size(n, diversity, effort) for n, diversity in zip(sizes, lambdas, strict=True)]
            numbers = np.array(sizes), np.array(shortlists), np.array(lambdas)
            popular = self._popularity.trending if trending else self._popularity.overall
            yield (
                members,
                Batch(own, [strategies[member] for member in members], *numbers, users, selection, popular, now),
            )

    def _strategies(self, queries: Sequence[Query], users: Users) -> list[Strategy]:
        starts, strategies = users.starts.tolist(), list[Strategy]()
        for user, query in enumerate(queries):
            if query.route == "trending":
                strategies.append("popular")
            elif starts[user + 1] > starts[user]:
                strategies.append("history")
            else:
                described = self._encoder.knows_cold_users and users.attributes[user].any()
                strategies.append("cold_start" if described else "popular")
        return strategies

    def _wanted_by_rules(self, batch: Batch, interests: Interests) -> np.ndarray:
        """Pinned products, and the best of those that boosts favour: either may be far from the user's tastes."""
        options = batch.queries[0].options
        if not has_rules(options):
            return NO_PRODUCTS
        favoured = favoured_by_boosts(options, self.catalogue, batch.now)
        best = (self._best_among(allowed, batch, interests) for allowed in favoured)
        return np.concatenate([pinned_products(options, self.catalogue), *best])

    def _room_under_caps(self, outcome: Outcome) -> np.ndarray:
        """If `max_per` left the list short, further products that it would allow."""
        batch, candidates, options = outcome.batch, outcome.candidates, outcome.batch.queries[0].options
        if not options.max_per or len(outcome.chosen[0]) == batch.sizes[0]:
            return NO_PRODUCTS
        allowed = within_caps(options, self.catalogue, candidates.items[outcome.chosen[0]])
        allowed &= ~np.isin(self.catalogue.arrays.product_of[: len(allowed)], candidates.products)
        best = self._best_among(allowed, batch, outcome.interests)
        if not len(best) or len(candidates.products) < _SHORTLISTS_UNDER_CAPS * batch.shortlists[0]:
            return best
        # The best may all share one value, and then the list would take a round for each of its places.
        return np.concatenate([best, popular_under_caps(batch, self.catalogue, allowed, self.model.scratch.affinity)])

    def _best_among(self, allowed: np.ndarray, batch: Batch, interests: Interests) -> np.ndarray:
        selection = self._selections.within(batch.selection, allowed)
        return self._retriever.retrieve(batch._replace(selection=selection), interests).products

    def _arrange(self, batch: Batch, candidates: Candidates, scores: np.ndarray) -> list[np.ndarray]:
        catalogue, counts = self.catalogue, self.model.scratch.affinity
        if has_rules(batch.queries[0].options):
            return [arrange_by_rules(batch, catalogue, candidates, scores, counts)]
        categories = catalogue.arrays.category.take(candidates.items)
        starts = candidates.starts.tolist()
        return [
            aggregate(scores[start:end], categories[start:end], n, diversity, UNCONSTRAINED, counts) + start
            for start, end, n, diversity in zip(
                starts, starts[1:], batch.sizes.tolist(), batch.lambdas.tolist(), strict=False
            )
        ]

    def _lap(self, stage: str) -> None:
        start, self._lap_start = self._lap_start, time.perf_counter()
        self.stage_seconds[stage] += self._lap_start - start

    def _warm_up(self) -> None:
        """Loads every kernel and graph, so that no request waits for one."""
        query = Query(options=ListOptions(history=[self.catalogue.item_id(0)]))
        ruled = Query(options=ListOptions(pin=[Pin(item_id=self.catalogue.item_id(0), position=0)]))
        self.recommend([query, ruled, Query()], 3 * [UserState()])
