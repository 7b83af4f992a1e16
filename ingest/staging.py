"""Reads the named files into the tables staged_events, staged_items and staged_users. Nothing touches the home."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import duckdb

from polyrec.core.errors import PolyrecError
from polyrec.core.log.reading import connect
from polyrec.ingest.cells import define_cell_macros
from polyrec.ingest.events import judge_events, stage_events
from polyrec.ingest.names import squeezed
from polyrec.ingest.options import COLUMN_FLAGS, TABLES, ImportOptions
from polyrec.ingest.records import stage_items, stage_users
from polyrec.ingest.rows import Rows, load_rows
from polyrec.ingest.skipped import Skipped, count_skipped, save_in_temporary_file, skipped_csv, without_emails
from polyrec.ingest.sql import literal
from polyrec.ingest.summary import describe_skipped, describe_table

MEMORY_LIMIT = "1GB"  # beyond it DuckDB works from a temporary folder


@dataclass
class Staged:
    connection: duckdb.DuckDBPyConnection
    summary: str
    skipped_rows: bytes | None  # a CSV file


@contextmanager
def stage(options: ImportOptions, known_types: Collection[str]) -> Iterator[Staged]:
    with connect() as connection:
        connection.execute(f"SET memory_limit = '{MEMORY_LIMIT}'")
        try:
            staged = _read(connection, options, known_types)
        except PolyrecError as error:
            # A message may quote a cell, or a first row that was taken for the header.
            raise PolyrecError(without_emails(str(error))) from None
        yield staged


def _read(connection: duckdb.DuckDBPyConnection, options: ImportOptions, known_types: Collection[str]) -> Staged:
    _set_time_zone(connection, options.time_zone)
    define_cell_macros(connection)
    tables = {table: load_rows(connection, table, options) for table in TABLES if options.paths.get(table)}
    _check_named_columns(list(tables.values()), options)
    events = tables.get("events")
    if events:
        judge_events(events)
    stage_items(tables.get("items"), events)
    stage_users(tables.get("users"), events)

    skipped = {table: count_skipped(rows) for table, rows in tables.items()}
    saved = skipped_csv([rows for table, rows in tables.items() if skipped[table]]) if any(skipped.values()) else None
    for table, rows in tables.items():
        _check_skipped_share(rows, skipped[table], saved or b"")
        connection.execute(f"DROP TABLE {rows.name}")  # makes room for the largest step
    if events:
        stage_events(events)
    summary = "\n".join(describe_table(rows, skipped[table], known_types) for table, rows in tables.items())
    for rows in tables.values():
        connection.execute(f"DROP TABLE {rows.judged}_stored")
    _set_time_zone(connection, "UTC")
    return Staged(connection, without_emails(summary), saved)


def _set_time_zone(connection: duckdb.DuckDBPyConnection, name: str) -> None:
    try:
        # The machine's locale may choose another calendar.
        connection.execute(f"SET Calendar = 'gregorian'; SET TimeZone = {literal(name)}")
    except duckdb.Error:
        raise PolyrecError(f"--time-zone {name} is unknown. Give a name such as UTC or Europe/Berlin.") from None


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
        raise PolyrecError(
            f"{count:,} of {total:,} rows of {rows.table} in {rows.files[0]} cannot be used, which is more than "
            f"{percent:g}%, so nothing was imported. Correct them (see {save_in_temporary_file(saved)}), "
            f"or allow more with --max-skipped PERCENT.{reasons}"
        )
