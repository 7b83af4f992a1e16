"""What people are doing now, counted from the log by one worker and read from a file by all."""

import io
import time
from pathlib import Path

import numpy as np

from polyrec.core.home import Home, write_atomically
from polyrec.core.log.manifest import pinned
from polyrec.core.log.reading import attach_files, connect
from polyrec.core.records import Trends
from polyrec.core.settings import DISLIKE

_WINDOW_SECONDS = 3 * 86_400
_HALF_LIFE_MS = 6 * 3_600_000
_MAX_ITEMS = 10_000
_ROW = np.dtype([("item", "<u8"), ("count", "<f4")])


def trends_path(home: Home) -> Path:
    return home.path / "trends.npy"


def window_start_ms() -> int:
    return int((time.time() - _WINDOW_SECONDS) * 1000)


def read_trends(home: Home) -> Trends:
    rows = np.load(trends_path(home)) if trends_path(home).exists() else np.empty(0, _ROW)
    return Trends(rows["item"].copy(), rows["count"].copy())


def write_trends(home: Home) -> None:
    """A person counts once for an item, at their latest event. An event without an owner counts as a person."""
    with pinned(home) as manifest, connect(background=True) as connection:
        attach_files(connection, home.log_dir, manifest.segments)
        rows = connection.execute(f"""
            WITH people AS (
                SELECT item_id, max(timestamp_ms) AS latest FROM log_rows
                WHERE timestamp_ms > {window_start_ms()} AND type IS DISTINCT FROM '{DISLIKE}'
                GROUP BY item_id, CASE WHEN user_id IS NULL THEN identity ELSE hash(user_id) END)
            SELECT md5_number_lower(item_id) AS item,
                   sum(0.5 ** (greatest({time.time() * 1000} - latest, 0) / {_HALF_LIFE_MS})) AS count
            FROM people GROUP BY item_id ORDER BY count DESC, item LIMIT {_MAX_ITEMS}""").fetchall()
    content = io.BytesIO()
    np.save(content, np.array(rows, _ROW))
    write_atomically(trends_path(home), content.getvalue())
