"""What every reader gives, and how the header is found among a file's first rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pyarrow as pa

from polyrec.ingest.names import known_names, squeezed
from polyrec.ingest.options import ImportOptions

HEADER_ROWS = 50  # how far down a header is looked for


@dataclass
class Source:
    name: str
    columns: list[str]
    cells: list[str]  # per column, SQL for its text
    chunks: Iterable[pa.Table | str]  # tables or queries that `cells` select from, each with a `line` column
    problem: str = "NULL"  # SQL for the reason why a row is unreadable
    short_width: str = "NULL"  # SQL for the number of cells in a row that ends early
    separator: str | None = None


def find_header(rows: Sequence[Sequence[str]], table: str, options: ImportOptions) -> tuple[int, int]:
    """The place of the first row with the most known column names, and how many it has."""
    known = known_names(table, options)
    scores = [len(known.intersection(squeezed(cell[:200]) for cell in row[:2000])) for row in rows]
    if not any(scores):
        return next((place for place, row in enumerate(rows) if any(row)), 0), 0
    # In a table with one known name, a label above it (`Date: ...`) ties with the header, which is wider.
    best = max(range(len(rows)), key=lambda place: (scores[place], sum(map(bool, rows[place])), -place))
    return best, scores[best]
