"""Loads all the sources of one table into its `Rows`."""

from contextlib import closing

from duckdb import DuckDBPyConnection

from polyrec.core.errors import PolyrecError
from polyrec.core.schema.values import MAX_ATTRIBUTES
from polyrec.ingest.columns.event_roles import describes_items, find_event_roles
from polyrec.ingest.columns.layout import Layout
from polyrec.ingest.columns.names import OTHER_ID, role_names
from polyrec.ingest.columns.roles import find_roles, take_attributes
from polyrec.ingest.formats.nested import flatten
from polyrec.ingest.formats.source import Source
from polyrec.ingest.options import MAX_COLUMNS, MAX_KEYS, MAX_LIST_ITEMS, ImportOptions
from polyrec.ingest.platforms.events import EVENT_PLATFORMS
from polyrec.ingest.platforms.platform import claim_columns
from polyrec.ingest.platforms.products import PRODUCT_PLATFORMS
from polyrec.ingest.platforms.variants import join_variants
from polyrec.ingest.rows import Part, Rows
from polyrec.ingest.sources.locations import open_sources
from polyrec.ingest.sql import fetch_row, identifier, literal

MAX_NESTED_ATTRIBUTES = 50  # of one column; an object with more stays one text


def load_rows(connection: DuckDBPyConnection, table: str, options: ImportOptions) -> Rows:
    rows = Rows(connection, table, options)
    connection.execute(f"CREATE TABLE {rows.name} (part INT, position BIGINT, problem VARCHAR)")
    names = []
    with closing(open_sources(connection, table, options)) as sources:
        for source in sources:
            names.append(source.name)
            _load(rows, source)
    connection.execute("DROP TABLE IF EXISTS json_lines")
    if "row_kind" in rows.fields:
        join_variants(rows)
    rows.count = fetch_row(connection, f"SELECT count(*) FROM {rows.name}")[0]
    if not rows.count:
        raise PolyrecError(
            f"{', '.join(names[:5])} is empty: it has no rows of {table}. Export it again, or leave out --{table}."
        )
    return rows


def _load(rows: Rows, source: Source) -> None:
    connection, table = rows.connection, rows.table
    if len(source.columns) > MAX_COLUMNS:
        raise PolyrecError(
            f"{source.name} has more than {MAX_COLUMNS:,} columns. Check that each row is on its own line."
        )
    if not any(column.strip() for column in source.columns):
        rows.notes.append(f"{source.name} is empty")
        return
    if table == "events":
        flatten(connection, source, role_names(table, "item_id", rows.options), MAX_KEYS)
    else:
        flatten(connection, source, None, MAX_NESTED_ATTRIBUTES)
    layout = Layout(source, rows.options)
    platform = claim_columns(layout, table, (*EVENT_PLATFORMS, *PRODUCT_PLATFORMS))
    if table == "events":
        find_event_roles(connection, layout)
    else:
        find_roles(layout, table)
        take_attributes(layout, table, platform.left_out if platform else None)
    offset = fetch_row(connection, f"SELECT coalesce(max(position), 0) FROM {rows.name}")[0]
    stride = 1 if layout.item_list() is None else MAX_LIST_ITEMS + 1
    rows.parts.append(Part(source.name, offset, stride, set(layout.fields), platform))
    _describe(rows, layout)
    _append(rows, layout)


def _describe(rows: Rows, layout: Layout) -> None:
    source = layout.source
    rows.separators.add(source.separator)
    rows.is_catalogue |= describes_items(layout)
    rows.unused |= dict.fromkeys(source.columns[place].strip() for place in layout.unused())
    for name, places in sorted(layout.origins.items(), key=lambda origin: (origin[0] == OTHER_ID, origin[1])):
        rows.origins.setdefault(name, {}).update(dict.fromkeys(source.columns[place].strip() for place in places))
    if len(rows.origins) > MAX_ATTRIBUTES:
        raise PolyrecError(f"{source.name} has more than {MAX_ATTRIBUTES} columns to import. Export fewer.")


def _append(rows: Rows, layout: Layout) -> None:
    """Empty rows, and the headers inside files that were joined end to end, are not data."""
    source, part, used = layout.source, rows.parts[-1], layout.used()
    for name in layout.fields:
        rows.add_field(name)
    selected = ", ".join(f"{expression} AS {identifier(name)}" for name, expression in layout.fields.items())
    in_line = "1" if part.stride == 1 else "place_in_list"
    is_header = " AND ".join(f"contains({source.cells[at]}, {literal(layout.columns[at])})" for at in used[:2])
    is_header += "".join(f" AND {layout.text(at)} = {literal(layout.columns[at])}" for at in used[:2])
    statement = f"""INSERT INTO {rows.name} BY NAME
        SELECT {len(rows.parts)} AS part, {part.offset} + (line - 1) * {part.stride} + {in_line} AS position,
            {layout.problem()} AS problem, {selected}
        FROM {source.rows(layout.item_list())}
        WHERE coalesce({", ".join(map(layout.text, used))}, {layout.problem()}) IS NOT NULL
            AND ({is_header}) IS NOT true AND {in_line} <= {part.stride}"""
    for chunk in source.chunks:
        source.run(rows.connection, chunk, statement)
