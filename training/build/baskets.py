"""Finds what is chosen together, for /similar's `kind`."""

from dataclasses import replace

import numpy as np

from polyrec.core.event_names import PURCHASE, canonical_type
from polyrec.pipeline.bundle.baskets import Baskets, Links
from polyrec.pipeline.live.counting import VISIT_SECONDS
from polyrec.training.build.links import find_links
from polyrec.training.data.events import Histories

_FEWEST_BASKETS = 20


def find_baskets(events: Histories, product_count: int) -> Baskets:
    """A basket is a visit's purchases; in a log with few of those its carted items too, and else all its events."""
    types = np.array([canonical_type(name) or "" for name in events.type_names.tolist()])
    for kinds in ([PURCHASE], [PURCHASE, "cart"]):
        baskets = _by_visit(events.only(np.isin(types, kinds)[events.types]))
        if np.count_nonzero(baskets.lengths > 1) >= _FEWEST_BASKETS:
            return Baskets(_links(baskets, product_count), bought=True)
    return Baskets(_links(_by_visit(events), product_count), bought=False)


def _by_visit(events: Histories) -> Histories:
    """With each visit as a user of its own."""
    pauses = np.flatnonzero(np.diff(events.times[: events.starts[-1]].astype(np.int64)) > VISIT_SECONDS) + 1
    return replace(events, starts=np.union1d(events.starts, pauses))


def _links(baskets: Histories, product_count: int) -> Links:
    return Links(*find_links(baskets, baskets.starts[1:], product_count))
