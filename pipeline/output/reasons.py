"""Puts one user's interests into words, and names the past items behind each result."""

from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np

from polyrec.pipeline.batch import Outcome
from polyrec.pipeline.bundle.model import Model
from polyrec.pipeline.catalogue.fields import members, shown

EXAMPLES = 5
_RECENT_EVENTS = 100
_LABEL_ITEMS = 10
_SECOND_CATEGORY_SHARE = 0.3
_RECENCY_BONUS = 0.1  # in cosine, for the newest past item over the oldest


class Reasons:
    def __init__(self, model: Model, outcome: Outcome, user: int) -> None:
        self._model, self._outcome, self._user = model, outcome, user
        self._query, self._strategy = outcome.batch.queries[user], outcome.batch.strategies[user]
        self._shown_as = outcome.interests.shown_as[user]

    def interest_of(self, places: np.ndarray) -> np.ndarray:
        return self._shown_as[self._outcome.candidates.nearest[places]]

    def top_items(self, interest: int) -> np.ndarray:
        """The item rows of the best candidates that are nearest to the interest."""
        own = self._outcome.candidates.of(self._user)
        places = own.start + np.argsort(-self._outcome.scores[own], kind="stable")
        return self._outcome.candidates.items[places[self.interest_of(places) == interest]]

    def source_items(self, interest: int) -> np.ndarray:
        """The item rows of the past products that are nearest to the interest and may be named, newest first."""
        interests, past = self._outcome.interests, self._nameable_past
        logits = self._model.tables.vectors[past] @ interests.vectors[self._user].T + interests.offsets[self._user]
        return self._model.catalogue.arrays.first_variant[past[self._shown_as[logits.argmax(1)] == interest]]

    @cached_property
    def labels(self) -> dict[int, str]:
        """All different, and from the interests' recommendations, so that they give away no stored history."""
        labels: dict[int, str] = {}
        for interest in np.unique(self._shown_as).tolist():
            records = list(self._model.catalogue.records(self.top_items(interest)[:_LABEL_ITEMS].tolist()))
            label = _leading_categories(records)
            if records and (not label or label in labels.values()):
                example = shown(records[0].get("title")) or records[0]["item_id"]
                label = f"{label}, like {example}" if label else f"Like {example}"
            labels[interest] = label or f"Interest {interest}"
        return labels

    def for_candidate(self, place: int) -> dict[str, Any]:
        if self._outcome.candidates.items.item(place) in self._pinned:
            return {"text": "Pinned", "interest": None, "because_of": []}
        if self._strategy == "popular":
            text = "Trending now" if self._query.route == "trending" else "Popular"
            return {"text": text, "interest": None, "because_of": []}
        label, sources = self.labels[int(self.interest_of(np.array(place)))], self._closest_past(place)
        if self._strategy == "cold_start":
            text = "Chosen by people like you"
        elif not sources:
            text = f"For your interest in {label}"
        elif self._outcome.candidates.products[place] in self._nameable_past:
            text = "You chose this before"
        else:
            text = f"Because of {sources[0]['title'] or sources[0]['item_id']}"
        return {"text": text, "interest": label, "because_of": sources}

    def brief(self, items: np.ndarray, *fields: str) -> list[dict[str, Any]]:
        records = self._model.catalogue.records(items.tolist())
        return [{name: record.get(name) for name in ("item_id", "title", *fields)} for record in records]

    @cached_property
    def _pinned(self) -> set[int]:
        return {item for item, position in self._outcome.batch.rules.pins.tolist() if position < self._query.n}

    @cached_property
    def _nameable_past(self) -> np.ndarray:
        """Distinct past products, newest first. A caller who may not see stored history sees only what they sent."""
        past = self._outcome.batch.users.history(self._user)[::-1][:_RECENT_EVENTS]
        if not self._query.reveal_history:
            options, catalogue = self._query.options, self._model.catalogue
            sent = [entry if isinstance(entry, str) else entry.item_id for entry in options.history]
            basket = options.item_ids if self._query.route == "similar" else []
            rows = [row for row in map(catalogue.row_of, (*sent, *basket)) if row >= 0]
            past = past[np.isin(past, catalogue.arrays.product_of[rows])]
        return np.array(list(dict.fromkeys(past.tolist())), np.int32)

    def _closest_past(self, place: int) -> list[dict[str, Any]]:
        vectors, past = self._model.tables.vectors[:, :-1], self._nameable_past
        closeness = vectors[past] @ vectors[self._outcome.candidates.products[place]]
        closeness += np.linspace(_RECENCY_BONUS, 0, len(past), dtype=np.float32)
        best = np.argsort(-closeness, kind="stable")[:2]
        return self.brief(self._model.catalogue.arrays.first_variant[past[best[closeness[best] > _RECENCY_BONUS]]])


def _leading_categories(records: list[dict[str, Any]]) -> str:
    firsts = [name for record in records for name in list(members("category", record.get("category")))[:1]]
    leading = enumerate(Counter(firsts).most_common(2))
    return " and ".join(
        name for at, (name, count) in leading if not at or count >= _SECOND_CATEGORY_SHARE * len(records)
    )
