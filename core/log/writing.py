"""Writes and compacts segments. A segment counts only once a manifest names it; callers hold LOG_LOCK."""

from __future__ import annotations

import itertools
import math
import uuid
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

from polyrec.core.home import Home, flush_to_disk
from polyrec.core.log.manifest import Segment, commit, read_manifest
from polyrec.core.log.reading import attach_files, connect
from polyrec.core.log.rows import NO_ROWS

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# Segments are kept small because an erasure rewrites each one that holds the user.
_GROUP_ROWS = 65_536
_GROUPS_PER_SEGMENT = 8
_FAN_IN = 8


def write_segments(connection: DuckDBPyConnection, log_dir: Path, rows: str, order: str = "position") -> list[Segment]:
    """`rows` is a query that gives some of the log's columns by name; the others are NULL."""
    import pyarrow.parquet  # most serving workers never need it

    query = f"FROM (({NO_ROWS}) UNION ALL BY NAME ({rows})) ORDER BY {order}"
    groups = iter(connection.sql(query).to_arrow_reader(_GROUP_ROWS))
    segments = []
    for first in groups:
        path, size, last = log_dir / f"{uuid.uuid4().hex}.parquet", 0, 0
        repetitive = ["kind", "user_id", "type"]
        with pyarrow.parquet.ParquetWriter(path, first.schema, compression="zstd", use_dictionary=repetitive) as writer:
            for group in itertools.chain([first], itertools.islice(groups, _GROUPS_PER_SEGMENT - 1)):
                writer.write_batch(group)
                size, last = size + len(group), max(last, int(group["position"].to_numpy().max()))
        flush_to_disk(path)
        segments.append(Segment(path.name, size, last))
    return segments


def compact(home: Home) -> None:
    """Joins small segments of like size, so that a row is rewritten only a few times in its life."""
    manifest = read_manifest(home.log_dir)
    tiers = defaultdict(list)
    for segment in manifest.segments:
        if segment.rows < _GROUP_ROWS * _GROUPS_PER_SEGMENT // 2:
            tiers[int(math.log(segment.rows, _FAN_IN))].append(segment)
    for tier in tiers.values():
        if len(tier) >= _FAN_IN:
            with connect(background=True) as connection:
                attach_files(connection, home.log_dir, tier)
                joined = write_segments(connection, home.log_dir, "SELECT * EXCLUDE (filename) FROM log_rows")
            manifest = manifest.changed(joined, removed=tier)
            commit(home, manifest)
