"""The history stage: stored state and the request's body become histories of products, and products to leave out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import orjson

from polyrec.core.event_names import DISLIKE, EVENT_WEIGHTS, PURCHASE, canonical_type
from polyrec.core.records import EVENT, UserState, key_of, pack_events, type_code
from polyrec.core.schema.lists import NO_OPTIONS, PastEvent
from polyrec.core.schema.values import LAST_SECOND
from polyrec.pipeline.bundle.model import Model
from polyrec.pipeline.catalogue.table import find_row, keys_of
from polyrec.pipeline.kernel import kernel
from polyrec.pipeline.live.counting import VISIT_SECONDS
from polyrec.pipeline.output.cursor import served_before
from polyrec.pipeline.query import Query

_DISLIKE = type_code(DISLIKE)
_OPINIONS = {DISLIKE: -1, "like": 1, PURCHASE: 1}  # a later good one lifts a dislike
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
    visit_starts: np.ndarray  # where the present visit begins in `products`; at the history's end if there is none
    attributes: np.ndarray  # tokens
    context: np.ndarray
    asked_at: np.ndarray

    def history(self, user: int) -> np.ndarray:
        return self.products[self.starts[user] : self.starts[user + 1]]

    def blocked_for(self, user: int) -> np.ndarray:
        return self.blocked[self.blocked_starts[user] : self.blocked_starts[user + 1]]

    def take(self, users: list[int]) -> "Users":
        (starts, past), (blocked_starts, blocked) = (
            _runs(self.starts, np.array(users)),
            _runs(self.blocked_starts, np.array(users)),
        )
        visit_starts = self.visit_starts[users] - self.starts[users] + starts[:-1]
        events = self.products[past], self.times[past], self.weights[past]
        described = self.attributes[users], self.context[users], self.asked_at[users]
        return Users(starts, *events, blocked_starts, self.blocked[blocked], visit_starts, *described)


class _Types(NamedTuple):
    """The first stands for missing and unknown types."""

    codes: np.ndarray
    weights: np.ndarray
    repeats: np.ndarray
    opinions: np.ndarray


class UserReader:
    def __init__(self, model: Model) -> None:
        self._model, self._catalogue = model, model.catalogue
        self._vocabularies = model.vocabularies
        types = {
            name: model.manifest.event_type(name)
            for name in sorted({*model.manifest.event_types, *EVENT_WEIGHTS, DISLIKE})
        }
        self._types = _Types(
            np.array(list(map(type_code, types)), np.uint32),
            np.array([kind.weight for kind in types.values()], np.float32),
            np.array([kind.repeats for kind in types.values()]),
            np.array([_OPINIONS.get(canonical_type(name) or "", 0) for name in types]),
        )

    def read(self, queries: Sequence[Query], states: Sequence[UserState], now: int) -> Users:
        vocabularies = self._vocabularies
        attributes = np.zeros((len(queries), vocabularies.attributes.width), np.int64)
        context = np.zeros((len(queries), vocabularies.context.width), np.int64)
        records: list[bytes] = []
        plans: list[tuple[int, ...]] = []
        for user, (query, state) in enumerate(zip(queries, states, strict=True)):
            options = query.options
            if state.attributes or options.attributes:
                stored = orjson.loads(state.attributes) if state.attributes else {}
                attributes[user] = vocabularies.attributes.tokens(stored | options.attributes)
            if options is NO_OPTIONS and not query.left_out:
                records.append(state.events)
                plans.append((len(state.events), 0, 0, 0, _SEEN_BY_TYPE, query.at or now))
                continue
            if options.context:
                context[user] = vocabularies.context.tokens(options.context)
            basket = options.item_ids if query.route == "similar" else []
            parts = state.events, _packed(options.history), _packed(basket), self._left_out(query, basket)
            include_seen = options.only_seen or options.include_seen
            include_seen = True if query.route == "rank" and include_seen is None else include_seen
            records += parts
            plans.append((*map(len, parts), _SEEN_RULES[include_seen], query.at or now))
        events, planned, arrays = np.frombuffer(b"".join(records), EVENT), np.array(plans), self._catalogue.arrays
        table = arrays.table_keys, arrays.table_rows, arrays.product_of
        histories = _histories(events, planned, *table, *self._types, self._model.scratch.slots)
        return Users._make((*histories, attributes, context, planned[:, -1].copy()))

    def choices(self, query: Query, state: UserState) -> np.ndarray | None:
        """The only items that the list may hold, where /rank or `only_seen` says so; -1 for unknown ones."""
        options, types = query.options, self._types
        given = self._catalogue.rows_of(keys_of(options.item_ids)) if query.route == "rank" else None
        if not options.only_seen:
            return given
        events = np.frombuffer(state.events + _packed(options.history), EVENT)
        seen = self._catalogue.rows_of(events["item"][~np.isin(events["type"], types.codes[types.weights == 0])])
        return seen if given is None else np.intersect1d(given, seen)

    def _left_out(self, query: Query, basket: list[str]) -> bytes:
        """As dislikes, which are never listed and are no part of a history."""
        keys = [key_of(item_id) for item_id in (*query.options.exclude, *basket)]
        if query.left_out:
            keys += np.frombuffer(query.left_out, np.uint64).tolist()
        if query.options.cursor:
            keys += self._catalogue.keys_starting(served_before(query.options.cursor)).tolist()
        return pack_events(keys, 0, _DISLIKE) if keys else b""


def _packed(history: Sequence[str | PastEvent]) -> bytes:
    """Entries without a time happen now."""
    if not history:
        return b""
    events = [
        (key_of(entry), LAST_SECOND, 0)
        if isinstance(entry, str)
        else (
            key_of(entry.item_id),
            LAST_SECOND if entry.timestamp is None else int(entry.timestamp),
            type_code(canonical_type(entry.type)),
        )
        for entry in history
    ]
    return pack_events(*map(list, zip(*events, strict=True)))


@kernel
def _runs(starts: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The chosen runs laid end to end: where each starts, and where their entries come from."""
    ends = np.zeros(len(chosen) + 1, np.int64)
    for at, run in enumerate(chosen):
        ends[at + 1] = ends[at] + starts[run + 1] - starts[run]
    places = np.empty(ends[-1], np.int64)
    for at, run in enumerate(chosen):
        for place in range(ends[at], ends[at + 1]):
            places[place] = starts[run] + place - ends[at]
    return ends, places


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
    table_keys: np.ndarray,
    table_rows: np.ndarray,
    product_of: np.ndarray,
    type_codes: np.ndarray,
    type_weights: np.ndarray,
    repeats: np.ndarray,
    opinions: np.ndarray,
    is_disliked: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """A plan gives the bytes of a user's stored, sent, basket and left-out events, the rule for seen items, and now."""
    starts, blocked_starts = np.zeros(len(plans) + 1, np.int64), np.zeros(len(plans) + 1, np.int64)
    products, blocked = np.empty(len(events), np.int32), np.empty(len(events), np.int32)
    times, weights = np.empty(len(events), np.uint32), np.empty(len(events), np.float32)
    disliked, visit_starts = np.empty(len(events), np.int32), np.empty(len(plans), np.int64)
    start = kept = left_out = 0
    for user in range(len(plans)):
        stored, sent = plans[user, 0] // events.itemsize, plans[user, 1] // events.itemsize
        basket, rule, dislikes = plans[user, 2] // events.itemsize, plans[user, 4], 0
        total = stored + sent + basket + plans[user, 3] // events.itemsize
        for at in _in_time_order(events, start, stored, total):
            event = events[at]
            item = find_row(table_keys, table_rows, event.item)
            if item < 0:
                continue
            product, kind = product_of[item], 0
            for known in range(1, len(type_codes)):
                if type_codes[known] == event.type:
                    kind = known
            if opinions[kind] < 0:
                disliked[dislikes], dislikes, is_disliked[product] = product, dislikes + 1, 1
            elif dislikes and opinions[kind] > 0:
                is_disliked[product] = 0
            if not type_weights[kind]:
                continue
            if rule == _HIDE_SEEN or (rule == _SEEN_BY_TYPE and not repeats[kind]):
                blocked[left_out], left_out = product, left_out + 1
            # A basket stands in for the history, which then only says what to leave out.
            if not basket or at >= start + stored + sent:
                products[kept], times[kept], weights[kept], kept = product, event.time, type_weights[kind], kept + 1
        for product in disliked[:dislikes]:
            if is_disliked[product]:
                blocked[left_out], left_out, is_disliked[product] = product, left_out + 1, 0
        start += total
        starts[user + 1], blocked_starts[user + 1] = kept, left_out
        visit_starts[user] = visit_start(times, starts[user], kept, plans[user, 5])
    return starts, products[:kept], times[:kept], weights[:kept], blocked_starts, blocked[:left_out], visit_starts


@kernel
def visit_start(times: np.ndarray, start: int, end: int, now: int) -> int:
    """Where the visit that is going on now began among a user's events; `end` if none is."""
    later = now
    while end > start and times[end - 1] and later - min(times[end - 1], now) <= VISIT_SECONDS:
        end, later = end - 1, min(times[end - 1], now)
    return end
