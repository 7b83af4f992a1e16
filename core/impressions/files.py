"""The files that hold served lists, one row a list.

Workers add files to incoming/ with no lock. Everything else happens under LOCK: the roll-up counts those files and
joins them into kept/, where clicks are looked up. The files are uncompressed Arrow, so a scan maps only the column
that it needs, and an erasure overwrites only a few bytes.
"""

import os
import re
import uuid
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson
import pyarrow as pa

from polyrec.core.home import Home, write_atomically

LOCK = "impressions"
INCOMING = "incoming"
KEPT = "kept"
SUFFIX = ".v2.arrow"  # names the format

SCHEMA = pa.schema(
    {
        "time": pa.int64(),  # milliseconds
        "user": pa.uint64(),  # a keyed hash; 0 if anonymous or erased
        "request": pa.uint64(),  # a fingerprint; 0 if erased
        "seconds": pa.float32(),
        "label": pa.dictionary(pa.int32(), pa.binary()),
        "items": pa.list_(pa.uint32()),  # the low half of each key_of(item_id)
    }
)

_NAME = re.compile(r"(\d+)-(\d+)-[\w.]+\.arrow")


class Label(NamedTuple):
    """What many lists have in common."""

    placement: str
    model_version: str
    strategy: str
    degraded: bool
    experiment: str | None = None
    variant: str | None = None
    arm: str | None = None  # tells a variant from all others, even if its names are used again
    holdout: bool = False  # no list was given, but the user is in the experiment from now on
    overridden: Sequence[str] = ()  # the fields that the experiment tests and the request set for itself

    def encode(self) -> bytes:
        return orjson.dumps(tuple(self))


class ListFile(NamedTuple):
    first: int  # the times of its oldest and newest lists
    last: int
    size: int
    path: Path


def labels_of(lists: pa.Table) -> tuple[np.ndarray, list[Label]]:
    """Each row's index into the labels, and the labels."""
    encoded = lists["label"].chunk(0)
    return encoded.indices.to_numpy(), [Label(*orjson.loads(label)) for label in encoded.dictionary.to_pylist()]


def arms_of(lists: pa.Table) -> Iterator[tuple[str, np.ndarray]]:
    """Each arm that has some of the lists, with their rows."""
    codes, labels = labels_of(lists)
    for arm in {label.arm for label in labels if label.arm}:
        if len(rows := np.flatnonzero(np.array([label.arm == arm for label in labels])[codes])):
            yield arm, rows


def with_column(lists: pa.Table, name: str, values: np.ndarray | pa.Array) -> pa.Table:
    return lists.set_column(lists.schema.get_field_index(name), name, [values])


def joined(tables: Iterable[pa.Table]) -> pa.Table:
    return pa.concat_tables(tables).unify_dictionaries().combine_chunks()


def list_files(home: Home, folder: str) -> list[ListFile]:
    """Oldest first."""
    files, parent = [], home.impressions_dir / folder
    for name in os.listdir(parent) if parent.exists() else ():
        if times := _NAME.fullmatch(name):
            path = parent / name
            files.append(ListFile(int(times[1]), int(times[2]), path.stat().st_size, path))
    return sorted(files)


def write_lists(home: Home, folder: str, lists: pa.Table) -> None:
    times = lists["time"].to_numpy()
    write_file(home.impressions_dir / folder / f"{times.min()}-{times.max()}-{uuid.uuid4().hex}{SUFFIX}", lists)


def write_file(path: Path, lists: pa.Table) -> None:
    contents = pa.BufferOutputStream()
    with pa.ipc.new_file(contents, SCHEMA) as writer:
        writer.write_table(lists)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, contents.getvalue())


def read_lists(path: Path) -> pa.Table:
    return _parse(_mapped(path))


def blank_rows(path: Path, rows: np.ndarray) -> None:
    """Overwrites these rows' user and request in place: a loyal user is in every file, and they are gigabytes."""
    contents = _mapped(path)
    lists = _parse(contents)
    with path.open("r+b") as file:
        for name in ("request", "user"):  # in this order, an interrupted erasure finds its rows again
            column = lists[name].to_numpy().copy()
            column[rows] = 0
            file.seek(lists[name].chunk(0).buffers()[1].address - contents.address + rows.min() * column.itemsize)
            file.write(column[rows.min() : rows.max() + 1].data)
        file.flush()
        os.fsync(file.fileno())


def _mapped(path: Path) -> pa.Buffer:
    with pa.memory_map(str(path)) as file:
        return file.read_buffer()


def _parse(contents: pa.Buffer) -> pa.Table:
    """A damaged file reads as empty, so that it cannot hold up the figures or an erasure."""
    try:
        return pa.ipc.open_file(contents, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()
    except (pa.ArrowInvalid, OSError):
        return SCHEMA.empty_table()
