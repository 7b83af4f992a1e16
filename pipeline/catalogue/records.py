"""The items' records as JSON. Long fields lie apart, so that a change of stock or price never moves them."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson

from polyrec.core.records import MARKS
from polyrec.pipeline.catalogue.fields import EMBEDDING, Record
from polyrec.pipeline.catalogue.ragged import open_texts
from polyrec.pipeline.kernel import inlined, kernel, prefetch

_LONG_FIELDS = ("description", EMBEDDING)
_QUOTE, _BACKSLASH, _COMMA, _OPEN_LIST, _CLOSE_LIST, _OPEN_OBJECT, _CLOSE_OBJECT = b'"\\,[]{}'
_NULL = np.array(list(b"null"), np.uint8)

Texts = tuple[np.ndarray, np.ndarray, np.ndarray]


class EncodedRecord(NamedTuple):
    short: bytes
    long: bytes  # empty if the record has no such field


def encode(record: Record) -> EncodedRecord:
    long = {field: record[field] for field in _LONG_FIELDS if field in record}
    short = {field: value for field, value in record.items() if field not in long} if long else record
    return EncodedRecord(orjson.dumps(short), orjson.dumps(long) if long else b"")


def _patch_between(before: Record, after: Record) -> Record:
    """The fields that differ, with None for those that are gone. Unlike in Python, true is not 1."""
    return dict.fromkeys(before.keys() - after.keys()) | {
        field: value
        for field, value in after.items()
        if value != (old := before.get(field)) or (type(value) is not str and repr(value) != repr(old))
    }


@inlined
def _find_member(data: np.ndarray, at: int, end: int, key: np.ndarray) -> tuple[int, int]:
    """Where the value after `key` lies in the compact JSON object data[at:end]; nowhere if it has no such member."""
    at, end = at + 1, end - 1
    while at < end:
        same = 0
        while same < len(key) and at + same < end and data[np.uint64(at + same)] == key[same]:
            same += 1
        member, depth = at, 0
        while at < end and (depth or data[np.uint64(at)] != _COMMA):
            byte = data[np.uint64(at)]
            at += 1
            if byte == _QUOTE:
                while data[np.uint64(at)] != _QUOTE:
                    at += 1 + (data[np.uint64(at)] == _BACKSLASH)
                at += 1
            else:
                depth += int((byte == _OPEN_LIST) | (byte == _OPEN_OBJECT))
                depth -= int((byte == _CLOSE_LIST) | (byte == _CLOSE_OBJECT))
        if same == len(key):
            return member + same, at
        at += 1
    return 0, 0


@kernel
def _members(
    rows: np.ndarray, keys: np.ndarray, key_ends: np.ndarray, is_long: np.ndarray, short: Texts, long: Texts
) -> tuple[np.ndarray, np.ndarray]:
    prefetch(short[0], short[1][rows])
    spans, ends = np.empty((len(rows), len(is_long), 2), np.int64), np.zeros(len(rows) + 1, np.int64)
    for field in range(len(is_long)):
        data, start, length = long if is_long[field] else short
        key = keys[key_ends[field] + 1 : key_ends[field + 1]]
        for at, row in enumerate(rows):
            first, end = _find_member(data, start[row], start[row] + length[row], key)
            spans[at, field, 0], spans[at, field, 1] = first, end
            ends[at + 1] += 1 + len(key) + (end - first if end else len(_NULL))
    ends = np.cumsum(ends)
    text, size = np.empty(ends[-1], np.uint8), 0
    for at in range(len(rows)):
        for field in range(len(is_long)):
            for place in range(key_ends[field], key_ends[field + 1]):
                text[size] = keys[place]
                size += 1
            data, first, end = long[0] if is_long[field] else short[0], spans[at, field, 0], spans[at, field, 1]
            for place in range(end - first if end else len(_NULL)):
                text[size] = data[first + place] if end else _NULL[place]
                size += 1
    return text, ends


@functools.lru_cache(maxsize=256)
def _keys(names: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    keys = [b",%s:" % orjson.dumps(name) for name in names if name not in MARKS]
    is_long = np.array([name in _LONG_FIELDS for name in names if name not in MARKS], np.bool_)
    return np.frombuffer(b"".join(keys), np.uint8), np.cumsum([0, *map(len, keys)]), is_long


class Records:
    def __init__(self, folder: Path | None, spool: Path | None) -> None:
        self._short, self._long = open_texts(folder, "records", spool), open_texts(folder, "long_fields", spool)

    def compare(self, row: int, record: Record, encoded: EncodedRecord) -> tuple[Record, Record] | None:
        """The record that is held, or enough of it, and the patch from it to this one. None if they are the same."""
        if encoded.long != self._long[row]:
            return (held := self.whole(row)), _patch_between(held, record)
        if encoded.short != (short := self._short[row]):
            return (held := orjson.loads(short)), _patch_between(held, orjson.loads(encoded.short))
        return None

    def short(self, row: int) -> Record:
        """Without its description and embedding."""
        return orjson.loads(self._short[row])

    def whole(self, row: int) -> Record:
        long = self._long[row]
        return self.short(row) | orjson.loads(long) if long else self.short(row)

    def sizes(self, rows: np.ndarray) -> np.ndarray:
        return self._short.arrays[2][rows] + self._long.arrays[2][rows]

    def members(self, rows: np.ndarray, names: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
        return _members(np.array(rows, np.int32), *_keys(names), self._short.arrays, self._long.arrays)

    def put(self, rows: np.ndarray, records: Sequence[EncodedRecord]) -> None:
        self._short.put_bytes(rows, [record.short for record in records])
        self._long.put_bytes(rows, [record.long for record in records])

    def save(self, folder: Path) -> None:
        self._short.save(folder)
        self._long.save(folder)
