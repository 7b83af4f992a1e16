"""Folds the patches of each item and user into one or two rows, so that the log does not grow with every feed."""

import itertools
import math
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from polyrec.core.log.manifest import LogManifest
from polyrec.core.log.writing import SCHEMA, SegmentWriter, is_patch, table_of, with_columns
from polyrec.core.patches import Fields, difference, item_difference, patched, patched_item

Row = dict[str, Any]

PATCH_COLUMNS = ["position", "kind", "live", "user_id", "item_id", "type", "identity", "body"]
BATCH_ROWS = 512  # a record may hold tens of kilobytes
_PATCH_SCHEMA = pa.schema(map(SCHEMA.field, PATCH_COLUMNS))
_GROWTH = 1.5  # since the last folding, at which the next is due
_LEAST_BYTES = 1 << 20
_SHARE_BYTES = 16 << 20
_MOST_SHARES = 200  # each is an open file


def is_folding_due(manifest: LogManifest) -> bool:
    return manifest.patch_size > max(_GROWTH * manifest.folded_size, _LEAST_BYTES)


def with_patches_folded(log_dir: Path, manifest: LogManifest) -> LogManifest:
    """Writes new segments in place of those that hold patches. Only a store that has applied them all stays in step."""
    replaced = [segment for segment in manifest.segments if segment.patch_size]
    others, patches = SegmentWriter(log_dir), SegmentWriter(log_dir)

    def read_patches() -> Iterator[pa.Table]:
        for segment in replaced:
            with pq.ParquetFile(log_dir / segment.name, buffer_size=1 << 20, pre_buffer=False) as file:
                for batch in map(pa.table, file.iter_batches(BATCH_ROWS, use_threads=False)):
                    others.write(batch.filter(~(found := is_patch(batch))))
                    yield batch.filter(found)

    rows = itertools.chain.from_iterable(map(_folded, histories(read_patches(), manifest.patch_size)))
    while batch := list(itertools.islice(rows, BATCH_ROWS)):
        patches.write(table_of(batch))
    manifest = manifest.changed([*others.finish(), *patches.finish()], removed=replaced)
    return replace(manifest, folded_size=manifest.patch_size)


def histories(patches: Iterable[pa.Table], size: int) -> Iterator[list[Row]]:
    """Each item's and user's rows, oldest first. `size` is about their bytes in all.

    They are dealt to temporary files by id, so that only one share is in memory at a time.
    """
    count = min(math.ceil((size + 1) / _SHARE_BYTES), _MOST_SHARES)
    with tempfile.TemporaryDirectory(prefix="polyrec-") as folder:
        paths = [f"{folder}/{number}" for number in range(count)]
        with ExitStack() as stack:
            files = [stack.enter_context(pa.ipc.new_stream(path, _PATCH_SCHEMA)) for path in paths]
            for batch in (with_columns(batch, _PATCH_SCHEMA) for batch in patches if len(batch)):
                ids = zip(batch["user_id"].to_pylist(), batch["item_id"].to_pylist(), strict=True)
                shares = np.array([hash(id) % count for id in ids])
                for share in np.unique(shares):
                    files[share].write(batch.filter(shares == share))
        for path in paths:
            with pa.ipc.open_stream(path) as file:
                rows = [row for batch in file for row in batch.to_pylist()]
            rows.sort(key=lambda row: (_subject(row), row["position"]))
            yield from (list(history) for _, history in itertools.groupby(rows, _subject))
            del rows


def outcome(history: Iterable[Row], fields: Fields | None = None) -> Fields:
    """The record or the attributes that these rows leave."""
    fields = fields or {}
    for row in history:
        fields = (patched_item if row["kind"] == "item" else patched)(fields, orjson.loads(row["body"]))
    return fields


def _subject(row: Row) -> tuple[str, str]:
    return row["kind"], row["item_id"] or row["user_id"]


def _folded(history: list[Row]) -> Iterator[Row]:
    """What imports have said, with which the next is compared, and then how live changes make it differ."""
    if len(history) == 1:
        yield from history
        return
    imports = [row for row in history if not row["live"]]
    imported = outcome(imports)
    current = imported if len(imports) == len(history) else outcome(history)
    if imports:
        yield imports[-1] | {"position": history[-2]["position"], "body": orjson.dumps(imported).decode()}
    if difference(imported, current):
        patch = (item_difference if history[-1]["kind"] == "item" else difference)(imported, current)
        yield history[-1] | {"live": True, "type": None, "identity": None, "body": orjson.dumps(patch).decode()}
