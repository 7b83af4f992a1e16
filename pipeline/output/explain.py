"""Answers /interests and /explain from the outcome of an ordinary request."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from polyrec.core.records import UserState
from polyrec.core.schema.lists import Explanation, Interest, InterestsReply, StageVerdict
from polyrec.pipeline.batch import Result
from polyrec.pipeline.candidates.retrieval import BITS
from polyrec.pipeline.catalogue.table import keys_of
from polyrec.pipeline.diversify.aggregator import PINNED, RESERVED
from polyrec.pipeline.output.cursor import served_before
from polyrec.pipeline.output.labels import labels_for
from polyrec.pipeline.output.obstacles import passes, why_ruled_out, why_unlisted
from polyrec.pipeline.output.reasons import brief, nameable_past
from polyrec.pipeline.query import Query
from polyrec.pipeline.recommender import Recommender
from polyrec.pipeline.users.tastes import directions

_EXAMPLES, _LOOKED_AT = 5, 100


def _with(query: Query, **options: Any) -> Query:
    return replace(query, options=query.options.model_copy(update=options))


def describe_interests(recommender: Recommender, query: Query, state: UserState) -> InterestsReply:
    """Only the top items depend on the request's rules."""
    plain = replace(_with(query, interests={}, explore=0), n=_LOOKED_AT, diversity=0.0)
    (result,), model, described = recommender.run([plain], [state]), recommender.model, []
    batch, interests, candidates, scores, _ = result.outcome
    if batch.personal:
        past, shown_as, best = nameable_past(model, result), interests.shown_as[0], np.argsort(-scores, kind="stable")
        of_past = shown_as[(model.tables.vectors[past] @ directions(interests.vectors[0]).T).argmax(1)]
        for number, label in labels_for(model, result).items():
            sources = model.catalogue.arrays.first_variant[past[of_past == number]]
            top = candidates.items[best[shown_as[candidates.nearest[best]] == number]]
            interest = Interest(
                interest=number,
                label=label,
                share=round(interests.shares.item(0, number), 3),
                merged=np.flatnonzero(shown_as == number)[1:].tolist(),
                source_items=brief(model, sources[:_EXAMPLES], "category", "image_url"),
                top_items=brief(model, top[:_EXAMPLES], "category", "image_url"),
            )
            described.append(interest)
    described.sort(key=lambda interest: -interest.share)
    return InterestsReply(model_version=recommender.version, strategy=batch.strategies[0], interests=described)


def explain_item(recommender: Recommender, query: Query, state: UserState, item_id: str) -> Explanation:
    inquiry, stages = _Inquiry(recommender, query, state, item_id), []
    for verdict in inquiry.verdicts():
        stages.append(verdict)
        if not verdict.passed:
            break
    return Explanation(item_id=item_id, model_version=recommender.version, position=inquiry.position, stages=stages)


class _Inquiry:
    """Follows one item through one request."""

    def __init__(self, recommender: Recommender, query: Query, state: UserState, item_id: str) -> None:
        self._recommender, self._query, self._state, self._catalogue = recommender, query, state, recommender.catalogue
        self._result: Result = recommender.run([query], [state])[0]
        self._item_id, self._row = item_id, self._catalogue.row_of(item_id)
        self._now, self._listed = self._result.outcome.batch.rules.eligibility.now, self._result.items.tolist()
        self.position = self._listed.index(self._row) if self._row in self._listed else None

    def verdicts(self) -> Iterator[StageVerdict]:
        """Each verdict assumes that the one before passed."""
        (_, _, candidates, scores, _), row, n = self._result.outcome, self._row, self._query.n
        problem = why_unlisted(self._catalogue, row, self._now)
        yield StageVerdict(stage="catalogue", passed=not problem, detail=problem or "It is listed.")
        problem = why_ruled_out(self._catalogue, self._query, row, self._now) or self._why_not_for_this_user()
        yield StageVerdict(stage="eligibility", passed=not problem, detail=problem or "Nothing rules it out.")

        if row not in candidates.items:
            yield StageVerdict(stage="candidates", passed=False, detail=self._why_no_candidate())
        place = candidates.items.tolist().index(row)
        nearest = f", nearest to {self._interest(self._result, place)}" if candidates.nearest[place] >= 0 else ""
        detail = f"It is one of {len(candidates.items)} candidates{nearest}."
        yield StageVerdict(stage="candidates", passed=True, detail=detail)

        rank = int((scores > scores[place]).sum()) + 1
        detail = f"Its score of {scores[place]:.2f} puts it at number {rank}; the list holds {n}."
        detail = " ".join([detail, *self._adjustments(self._result, place)])
        yield StageVerdict(stage="rank", passed=rank <= n or self.position is not None, detail=detail)
        if self.position is None:
            yield StageVerdict(stage="list", passed=False, detail=self._why_displaced(place))
        else:
            detail = f"It is number {self.position + 1} in the list{self._how_placed(self.position)}."
            yield StageVerdict(stage="list", passed=True, detail=detail)

    def _why_not_for_this_user(self) -> str | None:
        catalogue, query, reader = self._catalogue, self._query, self._recommender.reader
        product_of = catalogue.arrays.product_of

        def is_among(keys: np.ndarray) -> bool:
            rows = catalogue.rows_of(keys)
            return product_of[self._row] in product_of[rows[rows >= 0]]

        def is_blocked(query: Query, state: UserState) -> bool:
            return product_of[self._row] in reader.read([query], [state], self._now).blocked

        if (choices := reader.choices(query, self._state)) is not None and self._row not in choices:
            return "The request asks only for items that the user has had."
        if not is_blocked(query, self._state):
            return None
        if is_among(keys_of(query.options.exclude)):
            return "The request excludes it."
        if is_among(catalogue.keys_starting(served_before(query.options.cursor or ""))):
            return "It was on an earlier page."
        if is_blocked(_with(query, include_seen=True), self._state if query.reveal_history else UserState()):
            return "The user disliked it."
        return "The user has seen it." if query.reveal_history else "It is not eligible for this user."

    def _why_no_candidate(self) -> str:
        batch, _, candidates, _, _ = self._result.outcome
        if self._catalogue.arrays.product_of[self._row] in candidates.products:
            return "Another variant of the same product stands in for it."
        (alone,) = self._recommender.run([_with(self._query, filter={"item_id": self._item_id})], [self._state])
        if not len(scores := alone.outcome.candidates.scores):
            return "Its nearest interest is muted."
        measure, typical = "retrieval score" if batch.personal else "log popularity", np.median(candidates.scores)
        detail = f"It was not retrieved: its {measure} is {scores[0]:.2f}, and the median candidate's is {typical:.2f}."
        return " ".join([detail, *self._adjustments(alone, 0)])

    def _interest(self, result: Result, place: int) -> str:
        number = result.outcome.interests.shown_as.item(0, result.outcome.candidates.nearest[place])
        return f"interest {number} ({labels_for(self._recommender.model, result)[number]})"

    def _adjustments(self, result: Result, place: int) -> Iterator[str]:
        if shift := result.outcome.candidates.shifts.item(place):
            yield f"The weight of {self._interest(result, place)} {_change(shift)}."
        named = [(f'The rule "{rule.name}"', rule.boost) for rule in self._query.rules if rule.boost]
        for name, boost in (*(("A boost", boost) for boost in self._query.options.boost), *named):
            if boost.by and passes(self._catalogue, boost.filter, self._row, self._now):
                yield f"{name} {_change(boost.by)}."

    def _how_placed(self, position: int) -> str:
        cause, place = self._result.causes[position], self._result.chosen[position]
        if cause == PINNED:
            return f", pinned by {self._pinner(self._listed[position])}"
        if cause != RESERVED:
            return ""
        if self._result.outcome.candidates.sources[place] & BITS["new_items"]:
            return ", in a place that `explore` keeps for new items"
        return f", in a place kept for {self._interest(self._result, place)}"

    def _pinner(self, row: int) -> str:
        item_id = self._catalogue.item_id(row)
        names = (f'the rule "{rule.name}"' for rule in self._query.rules if rule.pin and rule.pin.item_id == item_id)
        return next(names, "the request")

    def _why_displaced(self, place: int) -> str:
        (batch, _, candidates, scores, _), result = self._result.outcome, self._result
        for field, cap in batch.rules.caps.items():
            own, *others = batch.rules.codes(field, np.append(self._row, result.items)).tolist()
            if own >= 0 and others.count(own) >= cap:
                return f"The list already has {cap} with its {field}, the most that max_per allows."
        if candidates.sources[place] == BITS["new_items"]:
            return "It is new, and the list had no free place for new items."
        for position in np.flatnonzero(result.scores < scores[place]).tolist():
            if how := self._how_placed(position):
                return f"It made way for {self._catalogue.item_id(self._listed[position])}{how}."
        if batch.lambdas[0]:
            return f"At lambda {batch.lambdas[0]:g}, items of other categories took its place."
        return "Equally scored items took its place."


def _change(amount: float) -> str:
    return f"{'raises' if amount > 0 else 'lowers'} its score by {abs(amount):.2f}"
