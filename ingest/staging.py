"""Reads the named sources into the tables staged_events, staged_items and staged_users. Nothing touches the home."""

import math
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import duckdb

from polyrec.core.errors import PolyrecError
from polyrec.core.log.reading import connect
from polyrec.core.progress import stage
from polyrec.ingest.columns.names import OTHER_ID, squeezed
from polyrec.ingest.loading import load_rows
from polyrec.ingest.options import COLUMN_FLAGS, TABLES, ImportOptions
from polyrec.ingest.platforms.platform import define_platform_macros
from polyrec.ingest.rows import Rows
from polyrec.ingest.skipped import Skipped, count_skipped, save_in_temporary_file, skipped_csv, without_emails
from polyrec.ingest.sql import fetch_row, literal
from polyrec.ingest.summary import describe_skipped, describe_table
from polyrec.ingest.tables.events import judge_events, stage_events
from polyrec.ingest.tables.records import stage_items, stage_spellings, stage_users
from polyrec.ingest.values.cells import define_cell_macros

MEMORY_LIMIT = "1GB"  # beyond it DuckDB works from a temporary folder


@dataclass
class Staged:
    connection: duckdb.DuckDBPyConnection
    summary: str
    skipped_rows: bytes | None  # a CSV file


@contextmanager
def staged_tables(options: ImportOptions, weights: Mapping[str, float]) -> Iterator[Staged]:
    with connect() as connection:
        connection.execute(f"SET memory_limit = '{MEMORY_LIMIT}'")
        try:
            with stage("Checking the rows"):
                staged = _read(connection, options, weights)
        except PolyrecError as error:
            # A message may quote a cell, or a first row that was taken for the header.
            raise PolyrecError(without_emails(str(error))) from None
        yield staged


def _read(connection: duckdb.DuckDBPyConnection, options: ImportOptions, weights: Mapping[str, float]) -> Staged:
    _set_time_zone(connection, options.time_zone)
    define_cell_macros(connection)
    define_platform_macros(connection)
    tables = {table: load_rows(connection, table, options) for table in TABLES if options.locations.get(table)}
    _check_named_columns(list(tables.values()), options)
    events = tables.get("events")
    if events:
        judge_events(events)
    stage_items(tables.get("items"), events)
    stage_users(tables.get("users"), events)
    stage_spellings(list(tables.values()))

    skipped = {table: count_skipped(rows) for table, rows in tables.items()}
    saved = skipped_csv([rows for table, rows in tables.items() if skipped[table]]) if any(skipped.values()) else None
    for table, rows in tables.items():
        _check_skipped_share(rows, skipped[table], saved or b"")
        connection.execute(f"DROP TABLE {rows.name}")  # makes room for the largest step
    if events:
        stage_events(events)
    summary = "\n".join(describe_table(rows, skipped[table], weights) for table, rows in tables.items())
    for rows in tables.values():
        connection.execute(f"DROP TABLE {rows.judged}_stored")
    _set_time_zone(connection, "UTC")
    return Staged(connection, without_emails(summary), saved)


def _set_time_zone(connection: duckdb.DuckDBPyConnection, name: str) -> None:
    # DuckDB reads an offset's minutes only after GMT.
    zone = re.sub(r"(?i)^(utc|gmt)? ?(?=[+-]\d)", "GMT", name)
    try:
        # The machine's locale may choose another calendar.
        connection.execute(f"SET Calendar = 'gregorian'; SET TimeZone = {literal(zone)}")
    except duckdb.Error:
        raise PolyrecError(
            f"--time-zone {name} is unknown. Give a name such as Europe/Berlin, or an offset such as +01:00."
        ) from None


def _check_named_columns(tables: list[Rows], options: ImportOptions) -> None:
    """A misspelt name in a flag would otherwise be passed over in silence."""
    used = {squeezed(column) for rows in tables for columns in rows.origins.values() for column in columns}
    flags = {COLUMN_FLAGS[role]: names for role, names in options.columns.items()} | {
        "--item-attributes": options.item_attributes,
        "--user-attributes": options.user_attributes,
        "--context-columns": options.context,
        "--category-flags": options.category_flags,
    }
    for flag, names in flags.items():
        for name in names:
            if squeezed(name) not in used:
                free = ", ".join(repr(column) for rows in tables for column in rows.unused) or "none"
                raise PolyrecError(
                    f"{flag} names {name!r}, but no file has such a column for it. Unused columns: {free}."
                )


def _check_skipped_share(rows: Rows, skipped: list[Skipped], saved: bytes) -> None:
    """One row is always forgiven, so that a line of totals does not fail a short table."""
    count, total, percent = sum(group.count for group in skipped), rows.count, rows.options.max_skipped
    if count == total or count > max(total * percent / 100, 1 if percent else 0):
        reasons = "".join(f"\n  {describe_skipped(rows, group)}" for group in skipped)
        more = f", or allow them with --max-skipped {math.ceil(100 * count / total)}" if count < total else ""
        raise PolyrecError(
            f"{count:,} of {total:,} rows of {rows.table} in {rows.parts[0].name} cannot be used, which is more than "
            f"{percent:g}%, so nothing was imported. {_other_id(rows, skipped)}Correct them "
            f"(see {save_in_temporary_file(saved)}){more}.{reasons}"
        )


def _other_id(rows: Rows, skipped: list[Skipped]) -> str:
    """Advice, if ids are missing and another column has one in every row."""
    if skipped[0].reason != "no item_id" or OTHER_ID not in rows.fields:
        return ""
    if fetch_row(rows.connection, f"SELECT count(*) > count({OTHER_ID}) FROM {rows.name} WHERE problem IS NULL")[0]:
        return ""
    return (
        f"The item_id is read from {rows.heading('item_id')}, but every row has {rows.heading(OTHER_ID)}: "
        f"if your events name items by that, add --item-column {shlex.quote(rows.heading(OTHER_ID))}. "
    )
