"""Why each item is in a list, in words for a shopper. A past item or an interest is named only if it is related."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from polyrec.pipeline.batch import Result
from polyrec.pipeline.bundle.model import Model
from polyrec.pipeline.candidates.retrieval import BITS
from polyrec.pipeline.catalogue.fields import PATH_STEP, shown
from polyrec.pipeline.catalogue.table import keys_of
from polyrec.pipeline.diversify.aggregator import PINNED, RESERVED
from polyrec.pipeline.output.labels import labels_for
from polyrec.pipeline.users.interests import belonging
from polyrec.pipeline.users.tastes import RELATED, directions

_RECENT_EVENTS = 100
_RECENCY_BONUS = 0.1  # in cosine, for the newest past item over the oldest
_STRONG_LINK = 0.5  # of the past product's strongest
_MOST_NAMED = 2
_PHRASES = {None: "Because of", "alike": "Similar to", "together": "Often chosen with"}
# By the first of these sources that proposed the item.
_BY_SOURCE = (
    (BITS["rising"], "Trending now"),
    (BITS["followers"] | BITS["neighbours"], "Chosen by people like you"),
    (BITS["popular"] | BITS["context"], "Popular"),
)


def reasons_for(model: Model, result: Result) -> Iterator[dict[str, Any]]:
    (batch, interests, candidates, *_), user, products = result.outcome, result.user, result.products
    past, tastes, labels = nameable_past(model, result), [-1] * len(products), labels_for(model, result)
    if batch.personal:
        nearest = candidates.nearest[result.chosen]
        belongs = belonging(model, interests, user, products)[np.arange(len(products)), nearest]
        tastes = np.where(belongs, interests.shown_as[user, nearest], -1).tolist()
    briefs, had = brief(model, model.catalogue.arrays.first_variant[past]), set(past.tolist())
    facts = (products, result.causes, candidates.sources[result.chosen], model.groups[result.items])
    for taste, related, product, cause, sources, group in zip(
        tastes, _related(model, result, past), *(each.tolist() for each in facts), strict=True
    ):
        because_of = []
        if cause == PINNED:
            text, taste = "Featured", -1
        elif cause == RESERVED and sources & BITS["new_items"]:
            text = _within("New", model, group)
        elif product in had or batch.queries[user].options.only_seen:
            text = "You chose this before"
        elif related:
            because_of = [briefs[at] for at in related]
            text = f"{_PHRASES[batch.kind]} {shown(because_of[0]['title']) or because_of[0]['item_id']}"
        elif batch.mode == "trending":
            text = "Trending now"
        elif taste >= 0 and batch.strategies[user] == "cold_start":
            text = "Chosen by people like you"
        elif taste >= 0 and not batch.kind and (name := _name(model, interests.groups.item(user, taste))):
            text = f"For your interest in {name}"
        else:
            text = _by_source(model, result, sources, group) if taste < 0 else "Picked for you"
        yield {"text": text, "interest": labels.get(taste), "because_of": because_of}


def brief(model: Model, items: np.ndarray, *fields: str) -> list[dict[str, Any]]:
    records = model.catalogue.records(items.tolist())
    return [{name: record.get(name) for name in ("item_id", "title", *fields)} for record in records]


def nameable_past(model: Model, result: Result) -> np.ndarray:
    """Distinct past products, newest first. A caller who may not see stored history sees only what they sent."""
    batch, catalogue = result.outcome.batch, model.catalogue
    query, past = batch.queries[result.user], batch.users.history(result.user)[::-1][:_RECENT_EVENTS]
    if not query.reveal_history and len(past):
        sent = [each if isinstance(each, str) else each.item_id for each in query.options.history[-_RECENT_EVENTS:]]
        rows = catalogue.rows_of(
            keys_of(query.options.item_ids[-_RECENT_EVENTS:] if query.route == "similar" else sent)
        )
        past = past[np.isin(past, catalogue.arrays.product_of[rows[rows >= 0]])]
    return np.array(list(dict.fromkeys(past.tolist())), np.int32)


def _related(model: Model, result: Result, past: np.ndarray) -> list[list[int]]:
    """For each listed product, the places among the past of those that it goes with best."""
    products, kind, vectors = result.products, result.outcome.batch.kind, model.tables.vectors
    if not (len(past) and result.outcome.batch.personal):
        return [[]] * len(products)
    closeness = directions(vectors[products]) @ directions(vectors[past]).T
    groups = model.groups[result.items][:, None]
    related = (closeness >= RELATED) | (
        (groups == model.groups[model.catalogue.arrays.first_variant[past]]) & (groups >= 0)
    )
    if kind == "together":
        related = _linked(model, products, past)
    closeness = np.where(related, closeness + np.linspace(_RECENCY_BONUS, 0, len(past)), -np.inf)
    best = np.argsort(-closeness, axis=1, kind="stable")[:, :_MOST_NAMED]
    return [[at for at in row if at >= 0] for row in np.where(np.take_along_axis(related, best, 1), best, -1).tolist()]


def _linked(model: Model, products: np.ndarray, past: np.ndarray) -> np.ndarray:
    """[products, past]: whether the two are often in one basket."""
    (ends, linked, weights), found = model.baskets.links, np.zeros((len(products), len(past)), np.bool_)
    for at, (start, end) in enumerate(ends[past].tolist()):
        strengths = weights[start:end].sum(1)
        found[:, at] = np.isin(products, linked[start:end][strengths >= _STRONG_LINK * strengths.max(initial=0)])
    return found


def _by_source(model: Model, result: Result, sources: int, group: int) -> str:
    batch = result.outcome.batch
    if not batch.personal:
        return "Popular"
    if sources & BITS["other_categories"]:
        return _within("Popular", model, group)
    return next((text for bits, text in _BY_SOURCE if sources & bits), None) or _within(
        "More to discover", model, group
    )


def _name(model: Model, group: int) -> str:
    return model.content.groups.name(group).rpartition(PATH_STEP)[2]


def _within(text: str, model: Model, group: int) -> str:
    return f"{text} in {name}" if (name := _name(model, group)) else text
