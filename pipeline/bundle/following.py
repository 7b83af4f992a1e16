"""The one way to bring an opened model level with the store's catalogue, the log's events and the impressions."""

import time
from typing import NamedTuple

import numpy as np

from polyrec.core.home import Home
from polyrec.core.impressions.new_items import times_shown
from polyrec.core.records import ItemChanges
from polyrec.core.store import Store
from polyrec.pipeline.bundle.model import Model
from polyrec.pipeline.live.feed import KeyedEvents, read_events

# A slice takes a few milliseconds to apply, so that requests can be served between slices.
ITEMS_PER_SLICE, EVENTS_PER_SLICE = 500, 4000
_SLICES_AT_ONCE = 100  # where nobody waits
_SHOWINGS_SECONDS = 2


class News(NamedTuple):
    items: ItemChanges
    events: KeyedEvents | None
    showings: tuple[np.ndarray, np.ndarray] | None  # the new items, and how often each was shown


class Follower:
    def __init__(self, model: Model, home: Home, store: Store) -> None:
        self._model, self._home, self._store = model, home, store
        self._imported: bool | None = None
        self._showings_read = -1

    def catch_up(self, with_events: bool = True) -> None:
        while self.apply(self.read(with_events, _SLICES_AT_ONCE)):
            pass

    def read(self, with_events: bool = True, slices: int = 1) -> News:
        """The next slice. It may run in a thread, while the model serves."""
        model, events = self._model, None
        if with_events:
            context, limit = model.vocabularies.context, slices * EVENTS_PER_SLICE
            events = read_events(self._home, model.manifest, context, model.log_position, limit)
        # An item is in the store before its events are in the log. So events wait until the catalogue is level.
        items = self._store.items_since(model.catalogue.revision, slices * ITEMS_PER_SLICE)
        return News(items, events if len(items.records) < slices * ITEMS_PER_SLICE else None, self._showings())

    def _showings(self) -> tuple[np.ndarray, np.ndarray] | None:
        """By the clock, so that all workers read them at about the same moments."""
        if (period := int(time.time() // _SHOWINGS_SECONDS)) == self._showings_read:
            return None
        catalogue, self._showings_read = self._model.catalogue, period
        rows = catalogue.new_item_rows()
        return (rows, times_shown(self._home, catalogue.arrays.item_keys[rows])) if len(rows) else None

    def apply(self, news: News) -> bool:
        """Whether there was any."""
        model, (items, events, showings) = self._model, news
        new_items = items.revision > model.catalogue.revision or items.catalogue_imported != self._imported
        if new_items:
            self._imported = items.catalogue_imported
            model.apply(items)
        if events:
            model.count(events.known_to(model.catalogue))
            model.log_position = events.position
        if showings:
            model.new_items.take_showings(*showings)
        return new_items or events is not None
