"""Parquet files. Their typed values become the text that a CSV export of them would hold."""

import glob

import duckdb

from polyrec.core.errors import PolyrecError
from polyrec.ingest.formats.source import File, Source
from polyrec.ingest.sql import literal

JSON_KINDS = ("]", ")", "VARCHAR", "JSON")  # how the names of lists, structs, maps and text end


def read_parquet(connection: duckdb.DuckDBPyConnection, file: File) -> Source:
    scan = f"read_parquet({literal(glob.escape(str(file.path.absolute())))}, hive_types_autocast = false)"
    try:
        schema = [row[:2] for row in connection.execute(f"DESCRIBE FROM {scan}").fetchall()]
    except duckdb.Error:
        raise PolyrecError(f"{file} is not a complete Parquet file. Export or copy it again.") from None
    aliases = [f"c{place}" for place in range(len(schema))]
    return Source(
        name=file.name,
        columns=[name for name, _ in schema],
        cells=[_as_text(alias, kind) for alias, (_, kind) in zip(aliases, schema, strict=True)],
        chunks=[f"FROM {scan} WITH ORDINALITY AS file({', '.join(aliases)}, line)"],
        may_hold_json=[place for place, (_, kind) in enumerate(schema) if kind.endswith(JSON_KINDS)],
    )


def _as_text(column: str, kind: str) -> str:
    if kind.endswith("]") or kind.startswith(("STRUCT", "MAP")):
        return f"to_json({column})::VARCHAR"
    if kind in ("FLOAT", "DOUBLE"):
        # Data frames hold whole numbers as floats once one is missing, and mark that one with NaN.
        return f"nullif(regexp_replace({column}::VARCHAR, '\\.0$', ''), 'nan')"
    return f"{column}::VARCHAR"
