"""Finds the files behind the given paths and picks each one's reader by its name."""

import re
from collections.abc import Sequence
from pathlib import Path

from duckdb import DuckDBPyConnection

from polyrec.core.errors import PolyrecError
from polyrec.ingest.formats.delimited import read_delimited
from polyrec.ingest.formats.json_lines import read_json_lines
from polyrec.ingest.formats.parquet import read_parquet
from polyrec.ingest.formats.source import Source
from polyrec.ingest.formats.workbook import read_workbook
from polyrec.ingest.options import ImportOptions

DELIMITED = (".csv", ".tsv", ".tab", ".dat", ".psv")
PARQUET = (".parquet", ".pq")
JSON = (".jsonl", ".ndjson", ".json")
WORKBOOK = (".xlsx", ".xlsm")
UNREADABLE = (".zip", ".7z", ".tar", ".tgz", ".bz2", ".xz", ".zst", ".xls", ".ods", ".numbers", ".pdf")


def list_files(paths: Sequence[Path]) -> list[Path]:
    """In the order given; within a folder by name, with `part-2` before `part-10`."""
    files: list[Path] = []
    for path in paths:
        if not path.exists():
            raise PolyrecError(f"{path} does not exist. Check the path.")
        found = sorted(_tables_in(path), key=_natural_order) if path.is_dir() else [path]
        if not found:
            raise PolyrecError(f"{path} holds no CSV, TSV, Parquet, JSON Lines or xlsx file. Name the files instead.")
        files += found
    return list(dict.fromkeys(files))


def open_source(connection: DuckDBPyConnection, path: Path, table: str, options: ImportOptions) -> Source:
    kind = _kind(path)
    if kind in UNREADABLE or (kind in WORKBOOK and path.suffix.lower() == ".gz"):
        raise PolyrecError(f"{path} is of a kind that polyrec does not read. Unpack it, or save it as CSV or xlsx.")
    if kind in PARQUET:
        return read_parquet(connection, path)
    if kind in JSON:
        return read_json_lines(connection, path, options.encoding)
    if kind in WORKBOOK:
        return read_workbook(path, table, options)
    return read_delimited(path, table, options)


def _kind(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _tables_in(folder: Path) -> list[Path]:
    """Leaves out hidden files, warehouses' `_SUCCESS` and `_temporary`, and Excel's `~$` lock files."""
    return [
        path
        for path in folder.rglob("*")
        if _kind(path) in DELIMITED + PARQUET + JSON + WORKBOOK
        and path.is_file()
        and not any(part.startswith((".", "_", "~$")) for part in path.relative_to(folder).parts)
    ]


def _natural_order(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))
