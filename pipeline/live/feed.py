"""Turns the log's newest rows into what the live state counts."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import orjson

from polyrec.core.bundle import Manifest
from polyrec.core.home import Home
from polyrec.core.log.following import events_after
from polyrec.core.records import key_of
from polyrec.pipeline.bundle.vocabulary import Vocabulary
from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.live.counting import NOBODY, LiveEvents

if TYPE_CHECKING:
    import pyarrow as pa


class KeyedEvents(NamedTuple):
    """Items are still keys, since reading may run in a thread and the catalogue is not thread-safe."""

    position: int  # in the log, up to which they reach
    people: np.ndarray
    item_keys: np.ndarray
    times: np.ndarray
    contexts: np.ndarray

    def known_to(self, catalogue: Catalogue) -> LiveEvents:
        rows = catalogue.rows_of(self.item_keys)
        known = rows >= 0
        products = catalogue.arrays.product_of[rows[known]]
        return LiveEvents(self.people[known], products, self.times[known], self.contexts[known])


def read_events(home: Home, manifest: Manifest, context: Vocabulary, after: int, limit: int) -> KeyedEvents | None:
    """The positive events past a position, or None if the log ends there."""
    rows, position = events_after(home, after, limit)
    if position == after:
        return None
    times = np.clip(rows["timestamp_ms"].fill_null(0).to_numpy() // 1000, 0, int(time.time()))
    # History that is imported late is no news.
    is_news = (times > 0) & (times >= manifest.cutoff - manifest.half_life * manifest.seconds_per_event)
    kept = is_news & _mapped(rows["type"], lambda name: manifest.event_type(name).weight > 0, np.bool_)
    rows = rows.filter(kept)
    contexts = _mapped(rows["context"], lambda text: context.tokens(orjson.loads(text or "{}")), np.int64)
    return KeyedEvents(
        position,
        _mapped(rows["user_id"], lambda user_id: key_of(user_id) if user_id else NOBODY, np.uint64),
        _mapped(rows["item_id"], key_of, np.uint64),
        times[kept].astype(np.uint32),
        contexts.reshape(len(rows), context.width),
    )


def _mapped(column: pa.ChunkedArray, function: Callable[[str], Any], dtype: type) -> np.ndarray:
    """Calls the function once for each distinct text; a missing one is empty."""
    encoded = column.cast("string").fill_null("").combine_chunks().dictionary_encode()
    return np.array(list(map(function, encoded.dictionary.to_pylist())), dtype)[encoded.indices.to_numpy()]
