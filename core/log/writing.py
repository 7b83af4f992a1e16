"""Writes and compacts segments. A segment counts only once a manifest names it; callers hold LOG_LOCK."""

from __future__ import annotations

import math
import uuid
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from polyrec.core.home import Home, flush_to_disk
from polyrec.core.log.manifest import Segment, commit, read_manifest
from polyrec.core.log.rows import COLUMNS, PATCH_KINDS

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_ARROW_TYPES = {"BIGINT": "int64", "UBIGINT": "uint64", "DOUBLE": "double", "BOOLEAN": "bool", "VARCHAR": "string"}
SCHEMA = pa.schema({name: _ARROW_TYPES[type] for name, type in COLUMNS.items()})

# A row group is what a reader holds in memory, and a segment what an erasure rewrites.
GROUP_ROWS = 65_536
GROUP_BYTES = 8 << 20
SEGMENT_ROWS = 8 * GROUP_ROWS
SEGMENT_BYTES = 8 * GROUP_BYTES
_FAN_IN = 8
_ROW = pa.struct(SCHEMA)
_PATCH_KINDS = pa.array(PATCH_KINDS)


def with_columns(rows: pa.Table, schema: pa.Schema = SCHEMA) -> pa.Table:
    """Exactly the schema's columns. Those that the rows lack are null."""
    present = set(rows.column_names)
    columns = [rows[field.name] if field.name in present else pa.nulls(len(rows), field.type) for field in schema]
    return pa.Table.from_arrays(columns, schema=schema)


def table_of(rows: list[dict[str, Any]]) -> pa.Table:
    return pa.Table.from_struct_array(pa.array(rows, _ROW))


def is_patch(rows: pa.Table) -> np.ndarray:
    return pc.is_in(rows["kind"], _PATCH_KINDS).to_numpy()


def numbered(rows: pa.Table, after: int, live: bool) -> pa.Table:
    """The rows with the positions that follow `after`."""
    added = {"position": np.arange(after + 1, after + 1 + len(rows)), "live": np.full(len(rows), live)}
    return pa.table(dict(zip(rows.column_names, rows.columns, strict=True)) | added)


class SegmentWriter:
    """Cuts a stream of rows into row groups and segments of bounded size."""

    def __init__(self, log_dir: Path) -> None:
        self._log_dir = log_dir
        self._segments: list[Segment] = []
        self._file: pq.ParquetWriter | None = None
        self._group: list[pa.Table] = []
        self._group_rows = self._group_size = 0

    def write(self, rows: pa.Table) -> None:
        if not len(rows):
            return
        self._group.append(with_columns(rows))
        self._group_rows += len(rows)
        self._group_size += self._group[-1].nbytes
        if self._group_rows >= GROUP_ROWS or self._group_size >= GROUP_BYTES:
            self._write_group()

    def finish(self) -> list[Segment]:
        if self._group:
            self._write_group()
        if self._file:
            self._close_file(self._file)
        return self._segments

    def _write_group(self) -> None:
        group = pa.concat_tables(self._group)
        positions = group["position"].to_numpy()
        first, last = int(positions.min()), int(positions.max())
        if self._file is None:
            self._segments.append(Segment(f"{uuid.uuid4().hex}.parquet", rows=0, last=last, first=first))
            self._file = pq.ParquetWriter(
                self._log_dir / self._segments[-1].name,
                SCHEMA,
                compression="zstd",
                use_dictionary=["kind", "type"],
                column_encoding=dict.fromkeys(["position", "timestamp_ms"], "DELTA_BINARY_PACKED"),
                write_statistics=["position", "kind", "live", "timestamp_ms"],
            )
        self._file.write_table(group)
        so_far, patches = self._segments[-1], is_patch(group)
        self._segments[-1] = segment = Segment(
            so_far.name,
            rows=so_far.rows + len(group),
            last=max(so_far.last, last),
            first=min(so_far.first, first),
            size=so_far.size + self._group_size,
            patch_size=so_far.patch_size + (group.filter(patches).nbytes if patches.any() else 0),
        )
        self._group, self._group_rows, self._group_size = [], 0, 0
        if segment.rows >= SEGMENT_ROWS or segment.size >= SEGMENT_BYTES:
            self._close_file(self._file)

    def _close_file(self, file: pq.ParquetWriter) -> None:
        file.close()
        flush_to_disk(self._log_dir / self._segments[-1].name)
        self._file = None


def write_segments(connection: DuckDBPyConnection, log_dir: Path, rows: str) -> list[Segment]:
    """`rows` is a query that gives some of the log's columns by name; the others are null."""
    writer = SegmentWriter(log_dir)
    for batch in connection.sql(f"FROM ({rows}) ORDER BY position").to_arrow_reader(2048):
        writer.write(pa.table(batch))
    return writer.finish()


def compact(home: Home) -> None:
    """Joins small segments of like size, so that a row is rewritten only a few times in its life."""
    manifest = read_manifest(home.log_dir)
    tiers = defaultdict(list)
    for segment in manifest.segments:
        if (fullness := max(segment.rows / SEGMENT_ROWS, segment.size / SEGMENT_BYTES)) < 0.5:
            tiers[math.floor(math.log(fullness, _FAN_IN))].append(segment)
    for tier in tiers.values():
        if len(tier) >= _FAN_IN:
            writer = SegmentWriter(home.log_dir)
            for segment in sorted(tier, key=lambda segment: segment.last):
                with pq.ParquetFile(home.log_dir / segment.name) as file:
                    for group in range(file.num_row_groups):
                        writer.write(file.read_row_group(group, use_threads=False))
            manifest = manifest.changed(writer.finish(), removed=tier)
            commit(home, manifest)
