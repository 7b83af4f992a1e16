"""Answers /interests and /explain from the outcome of an ordinary request."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from polyrec.core.records import EVENT, UserState, type_code
from polyrec.core.schema.lists import Explanation, Interest, InterestsReply, StageVerdict
from polyrec.core.settings import DISLIKE
from polyrec.pipeline.batch import Outcome
from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.catalogue.table import keys_of
from polyrec.pipeline.output.cursor import served_before
from polyrec.pipeline.output.reasons import EXAMPLES, Reasons
from polyrec.pipeline.query import Query
from polyrec.pipeline.recommender import Recommender

_SHARE_OF_TOP = 100


def _outcome(recommender: Recommender, query: Query, state: UserState) -> Outcome:
    return recommender.run([query], [state])[0].outcome


def describe_interests(recommender: Recommender, query: Query, state: UserState) -> InterestsReply:
    """An interest's share is its part of the user's best 100 items, before any steering."""
    unsteered = query.options.model_copy(update={"interests": {}})
    outcome = _outcome(recommender, replace(query, n=_SHARE_OF_TOP, diversity=0.0, options=unsteered), state)
    reasons, shown_as, interests = Reasons(recommender.model, outcome, 0), outcome.interests.shown_as[0], []
    for number in np.unique(shown_as).tolist():
        sources, top = reasons.source_items(number), reasons.top_items(number)
        share = float((reasons.interest_of(outcome.lists.places) == number).sum()) / max(len(outcome.lists.places), 1)
        if share or len(sources):
            interest = Interest(
                interest=number,
                label=reasons.labels[number],
                share=round(share, 3),
                merged=np.flatnonzero(shown_as == number)[1:].tolist(),
                source_items=reasons.brief(sources[:EXAMPLES], "category", "image_url"),
                top_items=reasons.brief(top[:EXAMPLES], "category", "image_url"),
            )
            interests.append(interest)
    interests.sort(key=lambda interest: -interest.share)
    return InterestsReply(model_version=recommender.version, strategy=outcome.batch.strategies[0], interests=interests)


def explain_item(recommender: Recommender, query: Query, state: UserState, item_id: str) -> Explanation:
    outcome, row = _outcome(recommender, query, state), recommender.catalogue.row_of(item_id)
    stages = []
    for verdict in _verdicts(recommender, outcome, state, row):
        stages.append(verdict)
        if not verdict.passed:
            break
    listed = outcome.candidates.items[outcome.lists.places].tolist()
    position = listed.index(row) if row in listed else None
    return Explanation(item_id=item_id, model_version=recommender.version, position=position, stages=stages)


def _verdicts(recommender: Recommender, outcome: Outcome, state: UserState, row: int) -> Iterator[StageVerdict]:
    """Each verdict assumes that the one before passed."""
    catalogue, candidates, query = recommender.catalogue, outcome.candidates, outcome.batch.queries[0]
    problem = _why_unlisted(catalogue, row, outcome.batch.rules.eligibility.now)
    yield StageVerdict(stage="catalogue", passed=not problem, detail=problem or "It is listed.")
    problem = _why_ineligible(catalogue, outcome, state, row)
    yield StageVerdict(stage="eligibility", passed=not problem, detail=problem or "Nothing rules it out.")

    if row not in candidates.items:
        yield StageVerdict(stage="candidates", passed=False, detail=_why_no_candidate(recommender, outcome, state, row))
    place = candidates.items.tolist().index(row)
    detail = f"It is one of {len(candidates.items)} candidates"
    if outcome.batch.personal:
        reasons = Reasons(recommender.model, outcome, 0)
        interest = int(reasons.interest_of(np.array(place)))
        detail += f", nearest to interest {interest} ({reasons.labels[interest]})"
    yield StageVerdict(stage="candidates", passed=True, detail=f"{detail}.")

    rank, listed = int((outcome.scores > outcome.scores[place]).sum()) + 1, outcome.lists.places.tolist()
    detail = f"Its score of {outcome.scores[place]:.2f} puts it at number {rank}; the list holds {query.n}."
    yield StageVerdict(stage="rank", passed=rank <= query.n or place in listed, detail=detail)
    if place in listed:
        yield StageVerdict(stage="list", passed=True, detail=f"It is number {listed.index(place) + 1} in the list.")
    else:
        yield StageVerdict(stage="list", passed=False, detail=_why_displaced(catalogue, outcome, row))


def _why_unlisted(catalogue: Catalogue, row: int, now: int) -> str | None:
    if row < 0:
        return "No item has this id."
    if catalogue.is_listed(row, now):
        return None
    if catalogue.record(row).get("available") is False:
        return "It is unavailable or was withdrawn."
    if catalogue.record(row).keys() == {"item_id"}:
        return "It is known only from events, and the imported catalogue lacks it."
    return "It is not published yet." if now < catalogue.arrays.listed_from[row] else "It has expired."


def _why_ineligible(catalogue: Catalogue, outcome: Outcome, state: UserState, row: int) -> str | None:
    query, product_of = outcome.batch.queries[0], catalogue.arrays.product_of

    def includes_it(rows: np.ndarray) -> bool:
        return product_of[row] in product_of[rows[rows >= 0]]

    for field, condition in query.options.filter.items():
        if not catalogue.matching({field: condition}, outcome.batch.rules.eligibility.now)[row]:
            return f"It does not pass the filter on {field}."
    if product_of[row] not in outcome.batch.users.blocked_for(0):
        return None
    if includes_it(catalogue.rows_of(keys_of(query.options.exclude))):
        return "The request excludes it."
    if includes_it(catalogue.rows_of(catalogue.keys_starting(served_before(query.options.cursor or "")))):
        return "It was on an earlier page."
    sent = [entry for entry in query.options.history if not isinstance(entry, str)]
    if includes_it(catalogue.rows_of(keys_of(e.item_id for e in sent if (e.type or "").strip().lower() == DISLIKE))):
        return "The user disliked it."
    if not query.reveal_history:
        return "It is not eligible for this user."
    events = np.frombuffer(state.events, EVENT)
    disliked = includes_it(catalogue.rows_of(events["item"][events["type"] == type_code(DISLIKE)]))
    return "The user disliked it." if disliked else "The user has seen it."


def _why_no_candidate(recommender: Recommender, outcome: Outcome, state: UserState, row: int) -> str:
    catalogue, query = recommender.catalogue, outcome.batch.queries[0]
    if catalogue.arrays.product_of[row] in outcome.candidates.products:
        return "Another variant of the same product stands in for it."
    alone = query.options.model_copy(update={"filter": {"item_id": catalogue.item_id(row)}})
    scores = _outcome(recommender, replace(query, options=alone), state).candidates.scores
    if not len(scores):
        return "Its nearest interest is muted."
    measure = "retrieval score" if outcome.batch.personal else "log popularity"
    typical = np.median(outcome.candidates.scores)
    return f"It was not retrieved: its {measure} is {scores[0]:.2f}, and the median candidate's is {typical:.2f}."


def _why_displaced(catalogue: Catalogue, outcome: Outcome, row: int) -> str:
    options, listed = outcome.batch.queries[0].options, outcome.candidates.items[outcome.lists.places]
    for field, cap in options.max_per.items():
        own, *others = catalogue.value_codes(field, np.append(row, listed)).tolist()
        if own >= 0 and others.count(own) >= cap:
            return f"The list already has {cap} with its {field}, the most that max_per allows."
    if outcome.batch.lambdas[0]:
        return f"At lambda {outcome.batch.lambdas[0]:g}, items of other categories or pinned ones took its place."
    return "Pinned or equally scored items took its place."
