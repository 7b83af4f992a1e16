"""What a table of events holds besides the usual roles: its time, its orders' state and totals, and its items."""

import re

from duckdb import DuckDBPyConnection

from polyrec.ingest.columns import names
from polyrec.ingest.columns.layout import Layout
from polyrec.ingest.columns.names import CANCELLED, CONTEXT, ITEM, ITEM_ROLES, SOME_TOTAL, USER, first_named, matching
from polyrec.ingest.columns.roles import find_roles, take_flagged, take_usual
from polyrec.ingest.sql import literal
from polyrec.ingest.values.spellings import DATE, LABELS

SAMPLE_ROWS = 2000
_TIME_NUMBER = r"^((9[4-9]\d{7}|1\d{9})(\d{3}){0,3}(\.\d+)?|20\d\d(0\d|1[012])[0-3]\d(\d{6})?)$"  # from about 2000


def find_event_roles(connection: DuckDBPyConnection, layout: Layout) -> None:
    _join_date_and_time(layout)
    _join_statuses(layout)
    find_roles(layout, "events")
    _take_first(layout, CANCELLED, names.CANCELLED_AT)
    _take_total(layout)
    _take_wide_columns(layout)
    if "timestamp" not in layout.fields:
        _take_lone_time(connection, layout)


def describes_items(layout: Layout) -> bool:
    """Whether a flag makes this table of events a catalogue too."""
    options = layout.options
    flagged = [name for role in ITEM_ROLES for name in options.columns.get(role, ())]
    return bool(matching(layout.columns, [*flagged, *options.item_attributes, *options.category_flags]))


def _join_date_and_time(layout: Layout) -> None:
    places = matching(layout.columns, ["date"]) + matching(layout.columns, ["time"])
    if len(places) == 2 and "timestamp" not in layout.fields and not matching(layout.columns, ["timestamp"]):
        # A workbook gives a date as its midnight, and a time of day on the day that its calendar starts.
        date = f"regexp_replace({layout.text(places[0])}, ' 00:00:00$', '')"
        clock = f"regexp_replace({layout.text(places[1])}, '^1899-12-3. ', '')"
        layout.derive("timestamp", f"{date} || coalesce(' ' || {clock}, '')", places)


def _join_statuses(layout: Layout) -> None:
    """An order may be open and its payment failed."""
    places = matching(layout.free_columns(), names.ROLES["events"]["order_status"][0].split())
    if places and "order_status" not in layout.fields:
        layout.derive("order_status", f"nullif(concat_ws('|', {', '.join(map(layout.text, places))}), '')", places)


def _take_total(layout: Layout) -> None:
    priced = "price" in layout.fields
    if "value" not in layout.fields:
        _take_first(layout, SOME_TOTAL, names.TOTALS if priced else f"{names.TOTALS} {names.LAST_RESORT_TOTALS}")
    for name in ("value", SOME_TOTAL):
        # Beside a list of items, a total is that of them all.
        places = layout.origins.get(name)
        if places and layout.item_list() not in (None, layout.source.list_of.get(places[0])):
            layout.drop(name)
            if not priced and "order_id" in layout.fields:
                layout.take(SOME_TOTAL, places[0])


def _take_wide_columns(layout: Layout) -> None:
    """Without an item flag, only a title and a category are taken, and only if no catalogue comes along."""
    options = layout.options
    take_flagged(layout, ITEM_ROLES)
    if describes_items(layout):
        take_usual(layout, "items", ["title", "category"])
    if describes_items(layout) or not options.locations.get("items"):
        for role, usual in names.ITEM_IN_EVENTS.items():
            _take_first(layout, role, usual, nested=f"{usual} name" if role == "title" else usual)
    taken = {place for role in ("item_id", *ITEM_ROLES) for place in layout.origins.get(role, ())}
    flags = {ITEM: options.item_attributes, USER: options.user_attributes, CONTEXT: options.context}
    for prefix, flagged in flags.items():
        for place in matching(layout.columns, flagged):
            if prefix != ITEM or place not in taken:
                layout.take_attribute(prefix, place)


def _take_first(layout: Layout, name: str, usual: str, nested: str = "") -> None:
    places = first_named(layout.free_columns(), usual) or first_named(layout.nested_names(anywhere=False), nested)
    if places and name not in layout.fields:
        layout.take(name, places[0])


def _take_lone_time(connection: DuckDBPyConnection, layout: Layout) -> None:
    free = {place: "." + names.attribute_name(column) for place, column in enumerate(layout.free_columns()) if column}
    places = [place for place, name in free.items() if not (LABELS.search(name) or re.search("birth|dob|phone", name))]
    if not places:
        return
    pattern = literal(f"{DATE}|{_TIME_NUMBER}")
    shares = ", ".join(f"count_if(regexp_matches({layout.text(place)}, {pattern})) / count(*)" for place in places)
    found = layout.source.peek(connection, f"SELECT [{shares}] FROM (FROM {layout.source.rows()} LIMIT {SAMPLE_ROWS})")
    if times := [place for (row,) in found for place, share in zip(places, row, strict=True) if (share or 0) > 0.5]:
        layout.take("timestamp", names.only_column(times, layout.columns, "timestamp", layout.source.name))
