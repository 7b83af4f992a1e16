"""Refuses to train where the events and the catalogue spell their item ids differently."""

import re

import numpy as np

from polyrec.core.errors import PolyrecError
from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.training.data.events import Histories

_SAMPLE = 2000
_TOLERATED_SHARE = 0.1  # of the events


def _plain(item_id: str) -> str:
    """Without what spreadsheets and databases change: case, padding, leading zeros and a decimal zero."""
    return re.sub(r"^0+(?=.)|\.0+$", "", item_id.strip().casefold())


def check_join(events: Histories, catalogue: Catalogue) -> None:
    sample = events.items[:: max(1, len(events.items) // _SAMPLE)].tolist()
    bare = [record["item_id"] for record in catalogue.records(sample) if record.keys() == {"item_id"}]
    if len(bare) <= _TOLERATED_SHARE * len(sample):
        return
    unchosen = np.flatnonzero(np.bincount(events.items, minlength=catalogue.item_count) == 0)
    spellings = {_plain(item_id): item_id for item_id in map(catalogue.item_id, unchosen.tolist())}
    respelt = [item_id for item_id in bare if _plain(item_id) in spellings]
    if len(respelt) > _TOLERATED_SHARE * len(sample):
        raise PolyrecError(
            f"About {len(respelt) / len(sample):.0%} of the events spell their item's id differently from the "
            f"catalogue, such as {respelt[0]!r} for {spellings[_plain(respelt[0])]!r}. No model was made. "
            "Export both with the ids as text, and import them into a new home."
        )
    if len(bare) == len(sample) and not catalogue.arrays.listed_until[sample].any():
        raise PolyrecError(
            f"No event names an item of the catalogue; one names {bare[0]!r}. No model was made. "
            "Check that the catalogue has the events' item ids."
        )
