"""JSON Lines, and JSON files that hold one array of objects."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from polyrec.core.errors import PolyrecError
from polyrec.ingest.formats.source import File, Source
from polyrec.ingest.formats.text import text_blocks
from polyrec.ingest.options import MAX_KEYS
from polyrec.ingest.sql import fetch_row, json_pointer

LINES = pa.schema({"line": pa.int64(), "text": pa.string()})


def read_json_lines(connection: DuckDBPyConnection, file: File, encoding: str) -> Source:
    return read_json_texts(connection, file, _lines(file, encoding))


def read_json_texts(connection: DuckDBPyConnection, file: File, batches: Iterable[pa.Table]) -> Source:
    """Values are taken as they are written, so no id is mistaken for a number or a date."""
    connection.execute("CREATE OR REPLACE TABLE json_lines (line BIGINT, text VARCHAR)")
    for lines in batches:
        connection.from_arrow(lines).filter("trim(text, e' \\t') <> ''").insert_into("json_lines")
    if fetch_row(connection, "SELECT starts_with(ltrim(first(text)), '[') FROM json_lines")[0]:
        _split_array(connection, file)
    objects = """SELECT line, CASE WHEN json_valid(text) AND starts_with(ltrim(text), '{') THEN text END AS object
        FROM json_lines"""
    keys = connection.execute(
        f"SELECT DISTINCT unnest(json_keys(object)) AS key FROM ({objects}) ORDER BY key LIMIT {MAX_KEYS + 1}"
    ).fetchall()
    columns = [key for (key,) in keys]
    if len(columns) > MAX_KEYS:
        raise PolyrecError(f"{file} has more than {MAX_KEYS:,} different keys. Export one object per row.")
    count, nested = fetch_row(
        connection, "SELECT count(*), bool_or(contains(text, '[') OR contains(ltrim(text)[2:], '{')) FROM json_lines"
    )
    if count and not columns:
        raise PolyrecError(f"{file} is not JSON Lines. Export it with one object on each line.")
    pointers = ", ".join(json_pointer([key]) for key in columns)
    return Source(
        name=file.name,
        columns=columns,
        cells=[f"cells[{place + 1}]" for place in range(len(columns))],
        chunks=[f"SELECT *, json_extract_string(object, [{pointers}]) AS cells FROM ({objects})"],
        problem="CASE WHEN object IS NULL THEN 'not a JSON object' END",
        may_hold_json=None if nested else (),
    )


def _lines(file: File, encoding: str) -> Iterator[pa.Table]:
    lines_read = 0
    for block in text_blocks(file, encoding):
        lines = block.removesuffix("\n").split("\n")
        yield pa.table([np.arange(len(lines)) + lines_read + 1, lines], schema=LINES)
        lines_read += len(lines)


def _split_array(connection: DuckDBPyConnection, file: File) -> None:
    """Each element's place in the array stands for its line."""
    whole = "SELECT string_agg(text, ' ' ORDER BY line) AS whole FROM json_lines"
    if not fetch_row(connection, f"SELECT json_valid(whole) FROM ({whole})")[0]:
        raise PolyrecError(f"{file} is not valid JSON. Export it again, with one object on each line.")
    connection.execute(
        f"""CREATE OR REPLACE TABLE json_lines AS
        SELECT generate_subscripts(elements, 1) AS line, unnest(elements) AS text
        FROM (SELECT json_extract(whole, '$[*]')::VARCHAR[] AS elements FROM ({whole}))"""
    )
