"""Stage 1: stored state and the request's body become histories of products, and products to leave out."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import orjson

from polyrec.core.records import EVENT, UserState, key_of, type_code
from polyrec.core.schema.lists import PastEvent
from polyrec.core.schema.values import LAST_SECOND
from polyrec.core.settings import DISLIKE
from polyrec.pipeline.bundle.model import Model
from polyrec.pipeline.bundle.vocabulary import Vocabularies
from polyrec.pipeline.catalogue.catalogue import CatalogueArrays
from polyrec.pipeline.catalogue.table import find_row
from polyrec.pipeline.kernel import kernel
from polyrec.pipeline.output.cursor import served_before
from polyrec.pipeline.query import NO_OPTIONS, Query

_pack_event = struct.Struct("<QQII").pack
_DISLIKE = type_code(DISLIKE)
_SEEN_BY_TYPE, _HIDE_SEEN, _SHOW_SEEN = range(3)
_SEEN_RULES = {None: _SEEN_BY_TYPE, False: _HIDE_SEEN, True: _SHOW_SEEN}


class Users(NamedTuple):
    """A batch of users. User u's history, oldest first, is products[starts[u] : starts[u + 1]]."""

    starts: np.ndarray
    products: np.ndarray
    times: np.ndarray  # 0 or LAST_SECOND where unknown
    weights: np.ndarray
    blocked_starts: np.ndarray
    blocked: np.ndarray  # seen, disliked, excluded or on an earlier page
    attributes: np.ndarray  # tokens
    context: np.ndarray

    def history(self, user: int) -> np.ndarray:
        return self.products[self.starts[user] : self.starts[user + 1]]

    def blocked_for(self, user: int) -> np.ndarray:
        return self.blocked[self.blocked_starts[user] : self.blocked_starts[user + 1]]


class UserReader:
    def __init__(self, model: Model) -> None:
        self._catalogue = model.catalogue
        self._vocabularies = Vocabularies.load(model.folder)
        types = dict(sorted(model.manifest.event_types.items()))  # so "" is first
        self._type_codes = np.array([type_code(name) for name in types], np.uint32)
        self._type_weights = np.array([kind.weight for kind in types.values()], np.float32)
        self._type_repeats = np.array([kind.repeats for kind in types.values()])

    def read(self, queries: Sequence[Query], states: Sequence[UserState]) -> Users:
        vocabularies = self._vocabularies
        attributes = np.zeros((len(queries), vocabularies.attributes.width), np.int64)
        context = np.zeros((len(queries), vocabularies.context.width), np.int64)
        records: list[bytes] = []
        plans: list[tuple[int, int, int, int, int]] = []
        for user, (query, state) in enumerate(zip(queries, states, strict=True)):
            options = query.options
            if state.attributes or options.attributes:
                stored = orjson.loads(state.attributes) if state.attributes else {}
                attributes[user] = vocabularies.attributes.tokens(stored | options.attributes)
            if options is NO_OPTIONS:
                records.append(state.events)
                plans.append((len(state.events), 0, 0, 0, _SEEN_BY_TYPE))
                continue
            if options.context:
                context[user] = vocabularies.context.tokens(options.context)
            basket = options.item_ids if query.route == "similar" else []
            parts = state.events, _packed(options.history), _packed(basket), self._left_out(query, basket)
            include_seen = True if query.route == "rank" and options.include_seen is None else options.include_seen
            records += parts
            plans.append((len(parts[0]), len(parts[1]), len(parts[2]), len(parts[3]), _SEEN_RULES[include_seen]))
        events = np.frombuffer(b"".join(records), EVENT)
        types = self._type_codes, self._type_weights, self._type_repeats
        return Users._make((*_histories(events, np.array(plans), self._catalogue.arrays, *types), attributes, context))

    def _left_out(self, query: Query, basket: list[str]) -> bytes:
        """As dislikes, which are never listed and are no part of a history."""
        keys = [key_of(item_id) for item_id in (*query.options.exclude, *basket)]
        if query.options.cursor:
            keys += self._catalogue.keys_starting(served_before(query.options.cursor)).tolist()
        return b"".join([_pack_event(key, 0, 0, _DISLIKE) for key in keys])


def _packed(history: Sequence[str | PastEvent]) -> bytes:
    """Entries without a time happen now."""
    return b"".join(
        [
            _pack_event(key_of(entry), 0, LAST_SECOND, 0)
            if isinstance(entry, str)
            else _pack_event(
                key_of(entry.item_id),
                0,
                LAST_SECOND if entry.timestamp is None else int(entry.timestamp),
                type_code(entry.type and entry.type.strip().lower()),
            )
            for entry in history
        ]
    )


@kernel
def _in_time_order(events: np.ndarray, start: int, stored: int, total: int) -> np.ndarray:
    """Positions from `start` on. Only the stored events are sorted: the body's follow them as given."""
    order = np.arange(start, start + total)
    for at in range(start + 1, start + stored):
        if events[at].time < events[at - 1].time:
            times = np.array([np.float64(events[each].time) for each in range(start, start + stored)])
            for place, each in enumerate(np.argsort(times, kind="mergesort")):
                order[place] = start + each
            break
    return order


@kernel
def _histories(
    events: np.ndarray,
    plans: np.ndarray,
    catalogue: CatalogueArrays,
    type_codes: np.ndarray,
    type_weights: np.ndarray,
    type_repeats: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """A plan gives the bytes of a user's stored, sent, basket and left-out events, then the rule for seen items."""
    starts, blocked_starts = np.zeros(len(plans) + 1, np.int64), np.zeros(len(plans) + 1, np.int64)
    products, blocked = np.empty(len(events), np.int32), np.empty(len(events), np.int32)
    times, weights = np.empty(len(events), np.uint32), np.empty(len(events), np.float32)
    table_keys, table_rows, product_of = catalogue.table_keys, catalogue.table_rows, catalogue.product_of
    start = kept = left_out = 0
    for user in range(len(plans)):
        stored, sent = plans[user, 0] // events.itemsize, plans[user, 1] // events.itemsize
        basket, rule = plans[user, 2] // events.itemsize, plans[user, 4]
        total = stored + sent + basket + plans[user, 3] // events.itemsize
        for at in _in_time_order(events, start, stored, total):
            event = events[at]
            item = find_row(table_keys, table_rows, event.item)
            if item < 0:
                continue
            kind = 0
            for known in range(1, len(type_codes)):
                if type_codes[known] == event.type:
                    kind = known
            if event.type == _DISLIKE or rule == _HIDE_SEEN or (rule == _SEEN_BY_TYPE and not type_repeats[kind]):
                blocked[left_out] = product_of[item]
                left_out += 1
            # A basket stands in for the history, which then only says what to leave out.
            if event.type != _DISLIKE and (not basket or at >= start + stored + sent):
                products[kept], times[kept], weights[kept] = product_of[item], event.time, type_weights[kind]
                kept += 1
        start += total
        starts[user + 1], blocked_starts[user + 1] = kept, left_out
    return starts, products, times, weights, blocked_starts, blocked
