"""One table's rows in DuckDB, as text, so that each column can be judged as a whole."""

from bisect import bisect_left
from dataclasses import dataclass, field

from duckdb import DuckDBPyConnection

from polyrec.ingest.options import ImportOptions
from polyrec.ingest.platforms.platform import Platform
from polyrec.ingest.sql import fetch_row, identifier


@dataclass
class Part:
    """What one source gave. Its lines follow position `offset`, and each takes `stride` positions."""

    name: str
    offset: int
    stride: int  # above 1 if a line can hold a list of events
    fields: set[str]
    platform: Platform | None


@dataclass
class Rows:
    """A table of `part`, `position`, `problem` and one text column per field, and what was learnt in reading it."""

    connection: DuckDBPyConnection
    table: str
    options: ImportOptions
    count: int = 0
    parts: list[Part] = field(default_factory=list)  # the column `part` counts them from 1
    fields: list[str] = field(default_factory=list)
    origins: dict[str, dict[str, None]] = field(default_factory=dict)  # field -> its columns' names, in order
    unused: dict[str, None] = field(default_factory=dict)
    separators: set[str | None] = field(default_factory=set)
    is_catalogue: bool = False  # whether flags make a table of events describe the items too
    date_order: str | None = None  # as some column has shown it
    readings: dict[str, str] = field(default_factory=dict)  # field -> how its values were understood
    left_out: list[str] = field(default_factory=list)  # the reasons for which a sound row is not used
    notes: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return f"{self.table}_text"

    @property
    def judged(self) -> str:
        """The view that `judge_rows` makes."""
        return f"{self.table}_judged"

    @property
    def platforms(self) -> list[Platform]:
        return [part.platform for part in self.parts if part.platform]

    def column(self, name: str) -> str:
        """SQL for a field that the sources may lack."""
        return identifier(name) if name in self.fields else "NULL::VARCHAR"

    def is_given(self, *names: str) -> str:
        """SQL for whether a record says anything of these fields. It reads `parts`, the sources that it comes from."""
        having = [number for number, part in enumerate(self.parts, 1) if part.fields.intersection(names)]
        filled = "".join(f" OR {self.column(name)} IS NOT NULL" for name in names)
        return "true" if len(having) == len(self.parts) else f"(list_has_any(parts, {having}::INT[]){filled})"

    def add_field(self, name: str) -> None:
        if name not in self.fields:
            self.connection.execute(f"ALTER TABLE {self.name} ADD COLUMN IF NOT EXISTS {identifier(name)} VARCHAR")
            self.fields.append(name)

    def attributes(self, prefix: str) -> list[str]:
        return sorted(name for name in self.fields if name.startswith(prefix))

    def heading(self, name: str) -> str:
        """What the sources call a field."""
        return ", ".join(self.origins.get(name) or [name])

    def file_and_line(self, position: int) -> tuple[str, int]:
        part = self.parts[bisect_left(self.parts, position, key=lambda part: part.offset) - 1]
        return part.name, -((part.offset - position) // part.stride)

    def place(self, position: int) -> str:
        return "{}, line {}".format(*self.file_and_line(position))

    def example(self, name: str, condition: str) -> str:
        """The first cell of a field that meets a condition, for a message."""
        position, value = fetch_row(
            self.connection,
            f"SELECT min(position), arg_min({identifier(name)}, position) FROM {self.name} WHERE {condition}",
        )
        return f"{self.place(position)}: {value[:60]!r} in column {self.heading(name)}"
