"""Decides what each column of one file is for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from polyrec.core.errors import PolyrecError
from polyrec.ingest.formats.source import Source
from polyrec.ingest.names import REQUIRED, ROLES, attribute_name, find_column, matching, squeezed
from polyrec.ingest.options import COLUMN_FLAGS, ImportOptions
from polyrec.ingest.sql import literal

# Attributes are fields named `item.price`, `user.age` or `context.device`.
ITEM, USER, CONTEXT = "item.", "user.", "context."
ESSENTIAL = ("user_id", "item_id", "timestamp", "type")

_PERSONAL = re.compile(
    r"^((first|last|full|given|family|sur|user|customer|display)_?)?name$|(^|_)(e_?mail|phone|telephone|mobile|password"
    r"|address\d?|street)(_|$)"
)


@dataclass
class Layout:
    source: Source
    fields: dict[str, str] = field(default_factory=dict)  # role or attribute -> SQL over the source's cells
    origins: dict[str, list[int]] = field(default_factory=dict)  # role or attribute -> places of its columns
    shopify: bool = False

    def text(self, place: int) -> str:
        """SQL for a cell: trimmed, and NULL if empty."""
        return f"cell_text({self.source.cells[place]})"

    def take(self, name: str, place: int) -> None:
        self.derive(name, self.text(place), [place])

    def derive(self, name: str, expression: str, places: Sequence[int]) -> None:
        self.fields[name], self.origins[name] = expression, list(places)

    def problem(self) -> str:
        """SQL for why a row is unreadable. Some programs leave out empty cells at its end, but never these."""
        essential = (place for role in ESSENTIAL for place in self.origins.get(role, ()))
        cut_short = f"{self.source.short_width} <= {max(1, *essential)}"
        return f"coalesce({self.source.problem}, CASE WHEN {cut_short} THEN 'fewer cells than the header has' END)"

    def unused(self) -> list[int]:
        used = {place for places in self.origins.values() for place in places}
        return [place for place, column in enumerate(self.source.columns) if place not in used and squeezed(column)]


def complete_layout(layout: Layout, table: str, options: ImportOptions) -> None:
    """Finds the roles that are still open, then the attributes."""
    columns = visible_columns(layout.source, options)
    if table == "events":
        _join_date_and_time(layout, columns, options)
    if table != "users" and (flags := matching(columns, options.category_flags)):
        members = (f"CASE WHEN yes_or_no({layout.text(place)}) THEN {literal(columns[place])} END" for place in flags)
        layout.derive("category", f"nullif(concat_ws('|', {', '.join(members)}), '')", flags)
    _find_roles(layout, columns, table, list(ROLES[table]), options)
    _require_ids(layout, table)
    if table == "events":
        _add_wide_columns(layout, columns, options)
        return
    named = matching(columns, options.item_attributes if table == "items" else options.user_attributes)
    for place in layout.unused():
        name = attribute_name(columns[place])
        unwanted = layout.shopify or (table == "users" and _PERSONAL.search(name))
        if name and name not in ROLES[table] and (place in named or not unwanted):
            _take_attribute(layout, ITEM if table == "items" else USER, place)


def visible_columns(source: Source, options: ImportOptions) -> list[str]:
    """Ignored columns lose their names, and so do the row numbers that data frames write."""
    ignored = matching(source.columns, [*options.ignored, "Unnamed: 0", "__index_level_0__"])
    return ["" if place in ignored else column.strip() for place, column in enumerate(source.columns)]


def _find_roles(layout: Layout, columns: list[str], table: str, roles: Sequence[str], options: ImportOptions) -> None:
    for role in roles:
        if role not in layout.fields or matching(columns, options.columns.get(role, ())):
            place = find_column(columns, table, role, options, layout.source.name)
            if place is not None:
                layout.take(role, place)


def _join_date_and_time(layout: Layout, columns: list[str], options: ImportOptions) -> None:
    places = matching(columns, ["date"]) + matching(columns, ["time"])
    if len(places) == 2 and not matching(columns, ["timestamp"]):
        # A workbook gives a date as its midnight, and a time of day on the day that its calendar starts.
        date = f"regexp_replace({layout.text(places[0])}, ' 00:00:00$', '')"
        clock = f"regexp_replace({layout.text(places[1])}, '^1899-12-3. ', '')"
        layout.derive("timestamp", f"{date} || coalesce(' ' || {clock}, '')", places)


def _require_ids(layout: Layout, table: str) -> None:
    missing = REQUIRED[table] if REQUIRED[table] not in layout.fields else None
    if not missing and table == "events" and not layout.fields.keys() & {"user_id", "session_id", "order_id"}:
        missing = "user_id"
    if missing:
        found = ", ".join(repr(column[:320]) for column in layout.source.columns[:30])
        raise PolyrecError(
            f"{layout.source.name} has no {missing} column; its header is {found}. Name the column with "
            f"{COLUMN_FLAGS[missing]} NAME or, if the file has no header, name them all with --{table}-header."
        )


def _add_wide_columns(layout: Layout, columns: list[str], options: ImportOptions) -> None:
    """Only flags make an events table describe items or users, since that changes the catalogue."""
    named = [role for role in ROLES["items"] if role != "item_id" and matching(columns, options.columns.get(role, ()))]
    if named or matching(columns, options.item_attributes):
        unused = set(layout.unused())
        free = [column if place in unused else "" for place, column in enumerate(columns)]
        _find_roles(layout, columns, "items", named, options)
        _find_roles(layout, free, "items", ["title", "category"], options)
    taken = {place for role in ROLES["items"] for place in layout.origins.get(role, ())}
    for prefix, names in ((ITEM, options.item_attributes), (USER, options.user_attributes), (CONTEXT, options.context)):
        for place in matching(columns, names):
            if prefix != ITEM or place not in taken:
                _take_attribute(layout, prefix, place)


def _take_attribute(layout: Layout, prefix: str, place: int) -> None:
    columns = layout.source.columns
    name = prefix + attribute_name(columns[place])
    if layout.origins.get(name, [place]) != [place]:
        raise PolyrecError(
            f"{layout.source.name}: the columns {columns[layout.origins[name][0]]!r} and {columns[place]!r} "
            "have the same name. Rename or remove one."
        )
    layout.take(name, place)
