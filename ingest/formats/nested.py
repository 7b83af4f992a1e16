"""Turns the JSON in a source's cells into columns with dotted names, such as `properties.products.sku`."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import orjson
from duckdb import DuckDBPyConnection

from polyrec.ingest.columns.names import squeezed
from polyrec.ingest.formats.source import Source
from polyrec.ingest.options import MAX_KEYS
from polyrec.ingest.sql import json_pointer, literal

MAX_SHAPES = 100_000
MAX_DEPTH = 8
# How GA4 and others hold the value in a list of {"key": ..., "value": ...}.
KEYED_VALUES = ("/value/string_value", "/value/int_value", "/value/double_value", "/value/float_value")

Keys = tuple[str, ...]


class _Leaf(NamedTuple):
    path: Keys
    in_element: Keys | None = None  # if `path` leads to a list: the way on from each of its elements


def flatten(connection: DuckDBPyConnection, source: Source, item_names: Collection[str] | None, most: int) -> None:
    """Replaces each column of objects that has at most `most` fields. Lists are opened only with `item_names`.

    A list of plain values is opened only if it has one of those names, since it then names an event's items.
    """
    places = range(len(source.columns)) if source.may_hold_json is None else source.may_hold_json
    if not places:
        return
    opens = ", ".join(f"bool_or(unicode({source.cells[place]}) IN (91, 123))" for place in places)  # [ and {
    found = source.peek(connection, f"SELECT [{opens}] FROM chunk")
    for place in [place for (flags,) in found for place, flag in zip(places, flags, strict=True) if flag]:
        name, cell = source.columns[place], source.cells[place]
        json = f"(CASE WHEN json_valid({cell}) THEN {cell} ELSE to_json({cell})::VARCHAR END)"
        shapes = source.peek(connection, f"SELECT DISTINCT json_structure({json}) FROM chunk LIMIT {MAX_SHAPES}")
        leaves = {leaf for (shape,) in shapes if shape for leaf in _leaves(orjson.loads(shape))}
        opened = {_kept(leaf, name, item_names) for leaf in leaves}
        # A value that is null or empty in one row may have fields in another.
        parents = {leaf.path[:n] for leaf in opened for n in range(len(leaf.path) + (leaf.in_element is not None))}
        opened -= {_Leaf(path) for path in parents}
        if opened and opened != {_Leaf(())} and len(opened) <= most:
            source.columns[place] = ""
            _add_columns(connection, source, name, json, sorted(opened, key=lambda leaf: _dotted(name, leaf)))


def _leaves(shape: Any, path: Keys = ()) -> Iterator[_Leaf]:
    if isinstance(shape, dict) and len(path) < MAX_DEPTH:
        for key, inner in shape.items():
            yield from _leaves(inner, (*path, key))
    elif isinstance(shape, list) and shape != ["NULL"]:
        yield from (_Leaf(path, inner.path) for inner in _leaves(shape[0]))
    else:
        yield _Leaf(path)


def _kept(leaf: _Leaf, name: str, item_names: Collection[str] | None) -> _Leaf:
    names = squeezed(_dotted(name, leaf)), squeezed((name, *leaf.path)[-1])
    opened = item_names is not None and (leaf.in_element or any(name in item_names for name in names))
    return leaf if opened else _Leaf(leaf.path)


def _dotted(name: str, leaf: _Leaf) -> str:
    return ".".join((name, *leaf.path, *(leaf.in_element or ())))


def _add_columns(connection: DuckDBPyConnection, source: Source, name: str, json: str, leaves: list[_Leaf]) -> None:
    for path in dict.fromkeys(leaf.path for leaf in leaves):
        inner = [leaf.in_element for leaf in leaves if leaf.path == path and leaf.in_element is not None]
        value = f"json_extract({json}, {json_pointer(path)})"
        if not inner:
            _add(source, (name, *path), f"json_extract_string({json}, {json_pointer(path)})")
        elif {keys[:1] for keys in inner} - {("id",)} == {("key",), ("value",)}:
            _add_keyed(connection, source, (name, *path), f"json_extract({value}, '$[*]')")
        else:
            source.lists.append(f"json_elements({value})")
            for keys in inner:
                source.list_of[len(source.columns)] = len(source.lists) - 1
                _add(source, (name, *path, *keys), f"(element{len(source.lists) - 1} ->> {json_pointer(keys)})")


def _add_keyed(connection: DuckDBPyConnection, source: Source, names: Keys, pairs: str) -> None:
    keys = source.peek(
        connection,
        f"SELECT DISTINCT pair ->> 'key' AS key FROM (SELECT unnest({pairs}) AS pair FROM chunk) "
        f"WHERE key IS NOT NULL ORDER BY key LIMIT {MAX_KEYS}",
    )
    typed = ", ".join(f"pair ->> '{pointer}'" for pointer in KEYED_VALUES)
    value = f"CASE WHEN json_type(pair, '/value') = 'OBJECT' THEN coalesce({typed}) ELSE pair ->> '/value' END"
    for (key,) in keys:
        _add(source, (*names, key), f"[{value} FOR pair IN {pairs} IF (pair ->> 'key') = {literal(key)}][1]")


def _add(source: Source, names: Keys, cell: str) -> None:
    source.columns.append(".".join(names))
    source.cells.append(cell)
