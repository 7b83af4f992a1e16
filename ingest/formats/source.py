"""What every reader gives, and how the header is found among a file's first rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeAlias

import duckdb
import pyarrow as pa

from polyrec.core.errors import PolyrecError
from polyrec.ingest.columns.names import known_names, squeezed
from polyrec.ingest.options import ImportOptions

HEADER_ROWS = 50  # how far down a header is looked for

Chunk: TypeAlias = pa.Table | str  # a table or a query, with a `line` column


@dataclass(frozen=True)
class File:
    path: Path
    name: str  # for messages; a copy of an object has the object's URL

    def __str__(self) -> str:
        return self.name


@dataclass
class Source:
    name: str
    columns: list[str]
    cells: list[str]  # per column, SQL for its text
    chunks: Iterable[Chunk]  # what `cells` select from
    problem: str = "NULL"  # SQL for the reason why a row is unreadable
    short_width: str = "NULL"  # SQL for the number of cells in a row that ends early
    separator: str | None = None
    may_hold_json: Sequence[int] | None = None  # places of columns; None for all
    lists: list[str] = field(default_factory=list)  # SQL for lists of JSON values; cells call one of list 0 `element0`
    list_of: dict[int, int] = field(default_factory=dict)  # a column's place -> the number of its list

    def rows(self, expanded: int | None = None) -> str:
        """SQL for the rows of `chunk`: one per element of the `expanded` list, with the first of each other list."""
        elements = [f"{sql}[1] AS element{n}" for n, sql in enumerate(self.lists) if n != expanded]
        if expanded is not None:
            padded = f"CASE WHEN len({self.lists[expanded]}) > 0 THEN {self.lists[expanded]} ELSE [NULL] END"
            elements += [f"unnest({padded}) AS element{expanded}", f"generate_subscripts({padded}, 1) AS place_in_list"]
        return f"(SELECT {', '.join(['*', *elements])} FROM chunk)"

    def peek(self, connection: duckdb.DuckDBPyConnection, query: str) -> list[tuple[Any, ...]]:
        """Runs a query on the first chunk, which stays unread."""
        rest = iter(self.chunks)
        first = list(islice(rest, 1))
        self.chunks = chain(first, rest)
        return self.run(connection, first[0], query) if first else []

    def run(self, connection: duckdb.DuckDBPyConnection, chunk: Chunk, statement: str) -> list[tuple[Any, ...]]:
        """The statement knows the chunk as `chunk`."""
        try:
            (connection.sql(chunk) if isinstance(chunk, str) else connection.from_arrow(chunk)).create_view("chunk")
            result = connection.execute(statement).fetchall()
        except (duckdb.InvalidInputException, duckdb.IOException) as error:
            raise PolyrecError(
                f"{self.name} could not be read to its end. If the disk is not full, export or copy it again."
            ) from error
        connection.execute("DROP VIEW chunk")
        return result


def find_header(rows: Sequence[Sequence[str]], table: str, options: ImportOptions) -> tuple[int, int]:
    """The place of the first row with the most known column names, and how many it has."""
    known = known_names(table, options)
    scores = [len(known.intersection(squeezed(cell[:200]) for cell in row[:2000])) for row in rows]
    if not any(scores):
        return next((place for place, row in enumerate(rows) if any(row)), 0), 0
    # In a table with one known name, a label above it (`Date: ...`) ties with the header, which is wider.
    best = max(range(len(rows)), key=lambda place: (scores[place], sum(map(bool, rows[place])), -place))
    return best, scores[best]
