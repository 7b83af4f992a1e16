"""Loads all the files of one table into DuckDB as text, so that each column can be judged as a whole."""

from bisect import bisect_left
from dataclasses import dataclass, field

import duckdb

from polyrec.core.errors import PolyrecError
from polyrec.core.schema.values import MAX_ATTRIBUTES
from polyrec.ingest import shopify
from polyrec.ingest.formats.files import list_files, open_source
from polyrec.ingest.layout import Layout, complete_layout, visible_columns
from polyrec.ingest.options import MAX_COLUMNS, ImportOptions
from polyrec.ingest.sql import fetch_row, identifier, literal


@dataclass
class Rows:
    """A table of `file`, `position`, `problem` and one text column per field, and what was learnt in reading it."""

    connection: duckdb.DuckDBPyConnection
    table: str
    options: ImportOptions
    count: int = 0
    files: list[str] = field(default_factory=list)
    offsets: list[int] = field(default_factory=list)  # per file; a row's position is this plus its line
    fields: list[str] = field(default_factory=list)
    origins: dict[str, dict[str, None]] = field(default_factory=dict)  # field -> its columns' names, in order
    unused: dict[str, None] = field(default_factory=dict)
    separators: set[str | None] = field(default_factory=set)
    readings: dict[str, str] = field(default_factory=dict)  # field -> how its values were understood
    notes: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return f"{self.table}_text"

    @property
    def judged(self) -> str:
        """The view that `judge_rows` makes."""
        return f"{self.table}_judged"

    def column(self, name: str) -> str:
        """SQL for a field that the files may lack."""
        return identifier(name) if name in self.fields else "NULL::VARCHAR"

    def attributes(self, prefix: str) -> list[str]:
        return sorted(name for name in self.fields if name.startswith(prefix))

    def file_and_line(self, position: int) -> tuple[str, int]:
        number = bisect_left(self.offsets, position) - 1
        return self.files[number], position - self.offsets[number]

    def place(self, position: int) -> str:
        return "{}, line {}".format(*self.file_and_line(position))

    def example(self, name: str, condition: str) -> str:
        """The first cell of a field that meets a condition, for a message."""
        position, value = fetch_row(
            self.connection,
            f"SELECT min(position), arg_min({identifier(name)}, position) FROM {self.name} WHERE {condition}",
        )
        return f"{self.place(position)}: {value[:60]!r} in column {', '.join(self.origins.get(name, [name]))}"


def load_rows(connection: duckdb.DuckDBPyConnection, table: str, options: ImportOptions) -> Rows:
    rows = Rows(connection, table, options)
    connection.execute(f"CREATE TABLE {rows.name} (file INT, position BIGINT, problem VARCHAR)")
    paths = list_files(options.paths[table])
    from_shopify = False
    for path in paths:
        source = open_source(connection, path, table, options)
        if len(source.columns) > MAX_COLUMNS:
            raise PolyrecError(f"{path} has more than {MAX_COLUMNS:,} columns. Check that each row is on its own line.")
        if not any(column.strip() for column in source.columns):
            rows.notes.append(f"{path} is empty")
            continue
        layout, columns = Layout(source), visible_columns(source, options)
        layout.shopify = shopify.claim_columns(layout, columns, table)
        from_shopify |= layout.shopify
        complete_layout(layout, table, options)
        _describe(rows, layout)
        _append(rows, layout)
        _drop_fillers(rows, layout)
    connection.execute("DROP TABLE IF EXISTS json_lines")
    if from_shopify and table == "events":
        shopify.complete_orders(connection, rows.name, rows.fields)
    elif from_shopify:
        rows.fields = shopify.complete_products(connection, rows.name, rows.fields)
    rows.count = fetch_row(connection, f"SELECT count(*) FROM {rows.name}")[0]
    if not rows.count:
        names = ", ".join(map(str, options.paths[table]))
        raise PolyrecError(f"{names} is empty: it has no rows of {table}. Export it again, or leave out --{table}.")
    return rows


def _describe(rows: Rows, layout: Layout) -> None:
    source = layout.source
    rows.files.append(source.name)
    rows.offsets.append(fetch_row(rows.connection, f"SELECT coalesce(max(position), 0) FROM {rows.name}")[0])
    rows.separators.add(source.separator)
    rows.unused |= dict.fromkeys(source.columns[place].strip() for place in layout.unused())
    for name, places in sorted(layout.origins.items(), key=lambda origin: origin[1]):
        rows.origins.setdefault(name, {}).update(dict.fromkeys(source.columns[place].strip() for place in places))
    if len(rows.origins) > MAX_ATTRIBUTES:
        raise PolyrecError(f"{source.name} has more than {MAX_ATTRIBUTES} columns to import. Export fewer.")


def _append(rows: Rows, layout: Layout) -> None:
    connection, source = rows.connection, layout.source
    for name in layout.fields:
        if name not in rows.fields:
            connection.execute(f"ALTER TABLE {rows.name} ADD COLUMN {identifier(name)} VARCHAR")
            rows.fields.append(name)
    selected = ", ".join(f"{expression} AS {identifier(name)}" for name, expression in layout.fields.items())
    for chunk in source.chunks:
        try:
            relation = connection.sql(chunk) if isinstance(chunk, str) else connection.from_arrow(chunk)
            relation.query(
                "chunk",
                f"""INSERT INTO {rows.name} BY NAME SELECT {len(rows.files)} AS file,
                {rows.offsets[-1]} + line AS position, {layout.problem()} AS problem, {selected} FROM chunk""",
            )
        except (duckdb.InvalidInputException, duckdb.IOException) as error:
            raise PolyrecError(
                f"{source.name} could not be read to its end. If the disk is not full, export or copy it again."
            ) from error
    connection.execute("DROP VIEW IF EXISTS chunk")


def _drop_fillers(rows: Rows, layout: Layout) -> None:
    """Empty rows, and the headers inside files that were joined end to end, are not data."""
    names = list(map(identifier, layout.fields))
    headers = [literal(layout.source.columns[places[0]].strip()) for places in layout.origins.values()]
    is_header = " AND ".join(f"{name} = {header}" for name, header in zip(names[:2], headers, strict=False))
    rows.connection.execute(
        f"""DELETE FROM {rows.name} WHERE position > {rows.offsets[-1]}
        AND (coalesce(problem, {", ".join(names)}) IS NULL OR ({is_header}))"""
    )
