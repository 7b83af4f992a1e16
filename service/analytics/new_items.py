"""The part of /stats that follows single new items."""

import sqlite3
from typing import Any

import numpy as np

from polyrec.core.impressions.new_items import FIGURES, read_figures
from polyrec.core.schema.analytics import MAX_NEW_ITEMS
from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.catalogue.fields import shown


class NewItemShowings:
    """Made on the event loop, which alone may read the catalogue's records."""

    def __init__(self, catalogue: Catalogue, is_listed: np.ndarray) -> None:
        rows = catalogue.new_item_rows()
        rows = rows[is_listed[rows]][::-1]
        self._keys = catalogue.arrays.item_keys[rows]
        self._newest = list(catalogue.records(rows[:MAX_NEW_ITEMS].tolist()))

    def figures(self, database: sqlite3.Connection) -> dict[str, Any]:
        counts = read_figures(database, self._keys)
        newest = [
            {"item_id": record["item_id"], "title": shown(record.get("title"))}
            | {name: int(row[name]) for name in FIGURES}
            for record, row in zip(self._newest, counts, strict=False)
        ]
        return {"listed": len(counts), "never_shown": int(np.sum(counts["shown"] == 0)), "newest": newest}
