"""Gives the columns their roles: as flags say, else as the platform has them, else by their usual names."""

import re
from collections.abc import Iterable

from duckdb import DuckDBPyConnection

from polyrec.core.errors import PolyrecError
from polyrec.ingest.columns import names
from polyrec.ingest.columns.layout import Layout
from polyrec.ingest.columns.names import CONTEXT, ITEM, REQUIRED, ROLES, USER, attribute_name, first_named, matching
from polyrec.ingest.columns.personal import is_personal
from polyrec.ingest.options import COLUMN_FLAGS
from polyrec.ingest.sql import literal
from polyrec.ingest.values.spellings import DATE, LABELS

# Fields that are no role and no attribute.
OTHER_ID, SOME_TOTAL, CANCELLED = "other_id", "some_total", "cancelled_at"
SAMPLE_ROWS = 2000
_NESTED_ANYWHERE = ("item_id", "user_id", "visitor_id", "order_id", "session_id")
_EPOCH = r"(9[4-9]\d{7}|[12]\d{9})(\d{3}){0,3}(\.\d+)?"  # from the year 2000, in any unit


def find_roles(connection: DuckDBPyConnection, layout: Layout, table: str, left_out: str | None) -> None:
    """Finds the roles that are still open, then the attributes whose names do not match `left_out`."""
    options = layout.options
    if table == "events" and "timestamp" not in layout.fields:
        _join_date_and_time(layout)
    if table != "users" and (flags := matching(layout.columns, options.category_flags)):
        members = (f"CASE WHEN yes_or_no({layout.text(at)}) THEN {literal(layout.columns[at])} END" for at in flags)
        layout.derive("category", f"nullif(concat_ws('|', {', '.join(members)}), '')", flags)
    _take_flagged(layout, ROLES[table])
    _take_usual(layout, table, sorted(ROLES[table], key=lambda role: role != REQUIRED[table]))
    _require_ids(layout, table)
    if table == "events":
        _complete_events(connection, layout)
    else:
        _take_attributes(layout, table, left_out)
    if layout.source.columns[layout.origins.get("category", [0])[0]].endswith(":token_seq") and "category" in layout.fields:
        layout.fields["category"] = f"replace({layout.fields['category']}, ' ', '|')"


def _take_flagged(layout: Layout, roles: Iterable[str], prefix: str = "") -> None:
    for role in roles:
        if places := matching(layout.columns, layout.options.columns.get(role, ())):
            if len(places) > 1:
                both = " and ".join(repr(layout.columns[place]) for place in places)
                raise PolyrecError(f"{layout.source.name}: {COLUMN_FLAGS[role]} fits both {both}. Keep only one of them.")
            if layout.origins.get(prefix + role) != places:  # else the platform knows better how to read it
                layout.take(prefix + role, places[0])


def _take_usual(layout: Layout, table: str, roles: Iterable[str]) -> None:
    for role in roles:
        if role not in layout.fields:
            places = names.usual_column(layout.free_columns(), table, role)
            if not places and table == "events":
                places = names.usual_column(_nested_names(layout, role in _NESTED_ANYWHERE), table, role)
            if not places and role == REQUIRED[table] == "item_id":
                places = matching(_nested_names(layout, True, depth=2), ["itemsid", "productsid", "productid", "itemid"])
            if places:
                layout.take(role, names.only_column(places, layout.columns, role, layout.source.name))


def _nested_names(layout: Layout, anywhere: bool, depth: int = 1) -> list[str]:
    """The ends of the free dotted names. `device.type` is no event's type, so most must lie beside the item's id."""
    beside = {layout.columns[place].rpartition(".")[0] for place in layout.origins.get("item_id", ())}
    return [
        ".".join(column.split(".")[-depth:]) if "." in column and (anywhere or column.rpartition(".")[0] in beside) else ""
        for column in layout.free_columns()
    ]


def _join_date_and_time(layout: Layout) -> None:
    places = matching(layout.columns, ["date"]) + matching(layout.columns, ["time"])
    if len(places) == 2 and not matching(layout.columns, ["timestamp"]):
        # A workbook gives a date as its midnight, and a time of day on the day that its calendar starts.
        date = f"regexp_replace({layout.text(places[0])}, ' 00:00:00$', '')"
        clock = f"regexp_replace({layout.text(places[1])}, '^1899-12-3. ', '')"
        layout.derive("timestamp", f"{date} || coalesce(' ' || {clock}, '')", places)


def _require_ids(layout: Layout, table: str) -> None:
    missing = REQUIRED[table] if REQUIRED[table] not in layout.fields else None
    if not missing and table == "events" and not layout.fields.keys() & {"user_id", "visitor_id", "session_id", "order_id"}:
        missing = "user_id"
    if missing:
        found = ", ".join([repr(column[:320]) for column in layout.source.columns if column][:60])
        given = layout.options.columns.get(missing)
        remedy = f"It lacks {given[-1]!r}; give one of those to" if given else "Name the column with"
        header = f" or, if the file has no header, name them all with --{table}-header"
        raise PolyrecError(
            f"{layout.source.name} has no {missing} column; its columns are {found}. "
            f"{remedy} {COLUMN_FLAGS[missing]} NAME{header if layout.source.separator else ''}."
        )


def _take_attributes(layout: Layout, table: str, left_out: str | None) -> None:
    options = layout.options
    if table == "items":
        _take_flagged(layout, ["price"], ITEM)
    prefix, flagged = (ITEM, options.item_attributes) if table == "items" else (USER, options.user_attributes)
    named = matching(layout.columns, flagged)
    for place in dict.fromkeys([*layout.unused(), *named]):
        name = attribute_name(layout.columns[place])
        unwanted = (left_out and re.fullmatch(left_out, name)) or (table == "users" and is_personal(name))
        if name and name not in ROLES[table] and (place in named or not unwanted):
            if layout.origins.get(prefix + name) is None or place not in layout.used():
                layout.take_attribute(prefix, place)
    others = ["" if [place] == layout.origins[REQUIRED[table]] else name for place, name in enumerate(layout.columns)]
    if table == "items" and (places := names.usual_column(others, table, "item_id")):
        layout.take(OTHER_ID, places[0])  # to be suggested, should the ids be missing


def _complete_events(connection: DuckDBPyConnection, layout: Layout) -> None:
    """Without an item flag, only the title, category and price describe the item, and only where no catalogue does."""
    options = layout.options
    totals = names.TOTALS if "price" in layout.fields else f"{names.TOTALS} amount"
    for name, usual in ((SOME_TOTAL, totals), (CANCELLED, names.CANCELLED_AT)):
        if not (name == SOME_TOTAL and "value" in layout.fields) and name not in layout.fields:
            _take_first(layout, name, usual)
    _take_flagged(layout, (role for role in ROLES["items"] if role != "item_id"))
    if describes_items(layout):
        _take_usual(layout, "items", ["title", "category"])
    if describes_items(layout) or not options.locations.get("items"):
        for role, usual in names.ITEM_IN_EVENTS.items():
            if role not in layout.fields:
                _take_first(layout, role, usual, nested=f"{usual} name" if role == "title" else usual)
    taken = {place for role in ROLES["items"] for place in layout.origins.get(role, ())}
    for prefix, flagged in ((ITEM, options.item_attributes), (USER, options.user_attributes), (CONTEXT, options.context)):
        for place in matching(layout.columns, flagged):
            if prefix != ITEM or place not in taken:
                layout.take_attribute(prefix, place)
    if "timestamp" not in layout.fields:
        _take_lone_time(connection, layout)


def describes_items(layout: Layout) -> bool:
    """Whether a flag makes this table of events a catalogue too."""
    options = layout.options
    flagged = [name for role in ROLES["items"] if role != "item_id" for name in options.columns.get(role, ())]
    return bool(matching(layout.columns, [*flagged, *options.item_attributes, *options.category_flags]))


def _take_first(layout: Layout, name: str, usual: str, nested: str | None = None) -> None:
    place = first_named(layout.free_columns(), usual)
    if place is None and nested:
        place = first_named(_nested_names(layout, anywhere=False), nested)
    if place is not None:
        layout.take(name, place)


def _take_lone_time(connection: DuckDBPyConnection, layout: Layout) -> None:
    free = {place: "." + attribute_name(column) for place, column in enumerate(layout.free_columns()) if column}
    places = [place for place, name in free.items() if not (LABELS.search(name) or re.search("birth|dob|phone", name))]
    if not places:
        return
    shares = ", ".join(
        f"count_if(regexp_matches({layout.text(place)}, {literal(f'{DATE}|^{_EPOCH}$')})) / count(*)" for place in places
    )
    found = layout.source.peek(connection, f"SELECT [{shares}] FROM (FROM {layout.source.rows()} LIMIT {SAMPLE_ROWS})")
    times = [place for (row,) in found for place, share in zip(places, row, strict=True) if (share or 0) > 0.5]
    if times:
        layout.take("timestamp", names.only_column(times, layout.columns, "timestamp", layout.source.name))
