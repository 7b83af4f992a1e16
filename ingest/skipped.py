"""Rows that cannot be used: how many, why, and a file that lists them."""

import csv
import io
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from polyrec.core.errors import PolyrecError
from polyrec.core.spreadsheet import as_text_cell
from polyrec.ingest.columns.names import ITEM, ROLES
from polyrec.ingest.options import COLUMN_FLAGS
from polyrec.ingest.rows import Rows
from polyrec.ingest.sql import fetch_row, first_that_holds, identifier
from polyrec.ingest.values.spellings import EMAIL

EXAMPLES = 5
MAX_SAVED_ROWS = 100_000
SAVED_CELL_CHARACTERS = 1000
# Nothing that says who someone is, so that an erasure leaves nothing here and a later import brings nothing back.
SAVED_FIELDS = ("timestamp", "type", "rating", "quantity", "price", "value", *ROLES["items"])


@dataclass
class Skipped:
    reason: str
    count: int
    positions: list[int]  # of the first few


def require_some(rows: Rows, name: str, value: str) -> None:
    if not rows.connection.execute(f"SELECT 1 FROM {rows.name} WHERE {value} IS NOT NULL LIMIT 1").fetchall():
        raise PolyrecError(
            f"{rows.parts[0].name}: no row has an id in {rows.heading(name)}, which is read as the {name}. "
            f"Name another column with {COLUMN_FLAGS[name]} NAME."
        )


def judge_rows(
    rows: Rows, values: dict[str, str], problems: dict[str, str], left_out: dict[str, str] | None = None
) -> None:
    """Makes a table in which parsed `values` replace their text, as `<name>_value`, with each row's first problem.

    A row that is `left_out` has a reason too, but nothing is wrong with it.
    """
    rows.left_out = list(left_out or ())
    first = identifier(next(name for name, columns in rows.origins.items() if columns))
    last_row = fetch_row(rows.connection, f"SELECT max(position) FROM {rows.name}")[0]
    total = {"a row of totals": f"position = {last_row} AND lower({first}) IN ('total', 'totals', 'grand total')"}
    parsed = "".join(f", {expression} AS {identifier(name + '_value')}" for name, expression in values.items())
    replaced = [name for name in values if name in rows.fields]
    # Even a column of NULLs takes memory, so those are left to the view.
    constants = {f"{name}_value": value for name, value in values.items() if value.startswith("NULL::")}
    rows.connection.execute(
        f"""CREATE TABLE {rows.judged}_stored AS
        SELECT * EXCLUDE ({", ".join(map(identifier, ["problem", *replaced, *constants]))}),
            coalesce(problem, {first_that_holds(total | (left_out or {}) | problems)}) AS reason
        FROM (SELECT * {parsed} FROM {rows.name});
        CREATE VIEW {rows.judged} AS
        SELECT * {"".join(f", {value} AS {name}" for name, value in constants.items())} FROM {rows.judged}_stored"""
    )


def count_skipped(rows: Rows) -> list[Skipped]:
    """Rows that are merely left out are counted in the notes."""
    found = rows.connection.execute(
        f"""SELECT reason, count(*), min(position, {EXAMPLES}) FROM {rows.judged} WHERE reason IS NOT NULL
        GROUP BY reason ORDER BY count(*) DESC, reason"""
    ).fetchall()
    rows.notes += [f"{reason}: {count:,}" for reason, count, _ in found if reason in rows.left_out]
    return [Skipped(*row) for row in found if row[0] not in rows.left_out]


def skipped_csv(tables: list[Rows]) -> bytes:
    """Each skipped row's place and reason, with its impersonal cells unless they may have slipped."""
    text = io.StringIO()
    found_fields = dict.fromkeys(name for rows in tables for name in rows.origins)
    fields = [name for name in found_fields if name in SAVED_FIELDS or name.startswith(ITEM)]
    writer = csv.writer(text)
    writer.writerow(["file", "line", "reason", *fields])
    for rows in tables:
        cells = "".join(
            f", if(problem IS NULL, left({rows.column(name)}, {SAVED_CELL_CHARACTERS}), '')" for name in fields
        )
        found = rows.connection.execute(
            f"""SELECT position, reason {cells} FROM {rows.name}
            JOIN (SELECT position, reason FROM {rows.judged} WHERE reason IS NOT NULL) USING (position)
            WHERE NOT list_contains(?::VARCHAR[], reason) ORDER BY position LIMIT {MAX_SAVED_ROWS}""",
            [rows.left_out],
        )
        for position, *rest in found.fetchall():
            file, line = rows.file_and_line(position)
            writer.writerow([_as_text(file), line, *map(_as_text, rest)])
    return text.getvalue().encode("utf-8-sig", "replace")


def save_in_temporary_file(content: bytes) -> Path:
    """For a run that leaves the home alone. Only its owner can read the file."""
    with tempfile.NamedTemporaryFile(prefix="polyrec-skipped-", suffix=".csv", delete=False) as file:
        file.write(content)
    return Path(file.name)


def without_emails(text: str) -> str:
    return re.sub(EMAIL, "[e-mail]", text) if "@" in text else text


def _as_text(cell: str | None) -> str:
    return as_text_cell(without_emails(cell or ""))
