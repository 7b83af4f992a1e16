"""Finds the files behind a path and picks each one's reader by its name."""

import re
from collections.abc import Iterable
from pathlib import Path, PurePath

from duckdb import DuckDBPyConnection

from polyrec.core.errors import PolyrecError
from polyrec.ingest.formats.delimited import read_delimited
from polyrec.ingest.formats.json_lines import read_json_lines
from polyrec.ingest.formats.parquet import read_parquet
from polyrec.ingest.formats.source import File, Source
from polyrec.ingest.formats.workbook import read_workbook
from polyrec.ingest.formats.xml_feed import read_xml_feed
from polyrec.ingest.options import ImportOptions

DELIMITED = (".csv", ".tsv", ".tab", ".dat", ".psv")
PARQUET = (".parquet", ".pq")
JSON = (".jsonl", ".ndjson", ".json")
WORKBOOK = (".xlsx", ".xlsm")
XML = (".xml", ".rss", ".atom")
UNREADABLE = (".zip", ".7z", ".tar", ".tgz", ".bz2", ".xz", ".zst", ".xls", ".ods", ".numbers", ".pdf")


def local_files(path: Path) -> list[File]:
    if not path.exists():
        raise PolyrecError(f"{path} does not exist. Check the path.")
    if not path.is_dir():
        return [File(path, str(path))]
    names = tables_among((str(found.relative_to(path)) for found in path.rglob("*") if found.is_file()), str(path))
    return [File(path / name, str(path / name)) for name in names]


def tables_among(names: Iterable[str], folder: str) -> list[str]:
    """Those of a folder's files that hold tables, with `part-2` before `part-10`.

    Leaves out hidden files, warehouses' `_SUCCESS` and `_temporary`, and Excel's `~$` lock files.
    """
    tables = [
        name
        for name in names
        if _kind(name) in DELIMITED + PARQUET + JSON + WORKBOOK + XML
        and not any(part.startswith((".", "_", "~$")) for part in PurePath(name).parts)
    ]
    if not tables:
        raise PolyrecError(
            f"{folder} holds no CSV, TSV, Parquet, JSON Lines, XML or xlsx file. Name the files instead."
        )
    return sorted(tables, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))


def read_file(connection: DuckDBPyConnection, file: File, table: str, options: ImportOptions) -> Source:
    kind = _kind(file.path.name)
    if kind in UNREADABLE or (kind in WORKBOOK and file.path.suffix.lower() == ".gz"):
        raise PolyrecError(f"{file} is of a kind that polyrec does not read. Unpack it, or save it as CSV or xlsx.")
    if kind in PARQUET:
        return read_parquet(connection, file)
    if kind in JSON:
        return read_json_lines(connection, file, options.encoding)
    if kind in WORKBOOK:
        return read_workbook(file, table, options)
    if kind in XML:
        return read_xml_feed(connection, file)
    return read_delimited(file, table, options)


def _kind(name: str) -> str:
    return PurePath(name.lower().removesuffix(".gz")).suffix
