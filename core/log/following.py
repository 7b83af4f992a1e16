"""The events past a position, for a reader that keeps up with the log and so asks often."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from polyrec.core.home import Home
from polyrec.core.log.manifest import LogManifest, read_manifest
from polyrec.core.log.writing import SCHEMA

_STORED = ["position", "user_id", "item_id", "timestamp_ms", "type", "body", "live"]
_NAMES = ["context" if name == "body" else name for name in _STORED]
_NO_EVENTS = SCHEMA.empty_table().select(_STORED)
_EVENT = pa.scalar("event")
_POSITION_AND_KIND = SCHEMA.names.index("position"), SCHEMA.names.index("kind")
_LEAST_SPAN = 4_096


def events_after(home: Home, position: int, limit: int) -> tuple[pa.Table, int]:
    """At most `limit` events in order of position, and the position to go on from. Fewer mean that the log ends there.

    The rows are as stored: merges are not applied, and the rare repeats are not dropped.
    """
    while True:
        manifest = read_manifest(home.log_dir)
        try:
            events, reached = _page(home.log_dir, manifest, position, limit)
            if reached >= manifest.last:
                _row_group.cache_clear()
            return events.rename_columns(_NAMES), reached
        except FileNotFoundError:
            # Starting again after a sweep is cheaper than pinning the log at every call.
            if read_manifest(home.log_dir) == manifest:
                raise


def _page(log_dir: Path, manifest: LogManifest, position: int, limit: int) -> tuple[pa.Table, int]:
    """Reads a span of positions at a time, which bounds the memory however the segments overlap."""
    parts: list[pa.Table] = []
    while sum(map(len, parts)) < limit and (ahead := [one for one in manifest.segments if one.last > position]):
        position = max(position, min(segment.first for segment in ahead) - 1)
        end = position + max(limit, _LEAST_SPAN)
        for segment in ahead:
            if segment.first <= end:
                parts += _events_between(log_dir / segment.name, position, end)
        position = min(end, manifest.last)
    events = pa.concat_tables(parts) if parts else _NO_EVENTS
    positions = events["position"].to_numpy()
    if (np.diff(positions) < 0).any():
        events = events.take(np.argsort(positions, kind="stable"))
    if len(events) > limit:
        return events[:limit], events["position"][limit - 1].as_py()
    return events, position if len(events) == limit else max(position, manifest.last)


def _events_between(path: Path, after: int, end: int) -> Iterator[pa.Table]:
    file = pq.read_metadata(path)
    for number in range(file.num_row_groups):
        span, kinds = (file.row_group(number).column(column).statistics for column in _POSITION_AND_KIND)
        if span.max > after and span.min <= end and kinds.min == "event":
            events = _row_group(path, number)
            positions = events["position"].to_numpy()
            wanted = (positions > after) & (positions <= end)
            yield events if wanted.all() else events.filter(wanted)


@lru_cache(maxsize=16)  # until the end is reached, since many pages of an import lie in the same few groups
def _row_group(path: Path, number: int) -> pa.Table:
    with pq.ParquetFile(path) as file:
        rows = file.read_row_group(number, [*_STORED, "kind"], use_threads=False)
    is_event = pc.equal(rows["kind"], _EVENT)
    return rows.select(_STORED) if pc.all(is_event).as_py() else rows.select(_STORED).filter(is_event)
