"""Gives the columns their roles: as flags say, else as the platform has them, else by their usual names."""

import re
from collections.abc import Iterable

from polyrec.core.errors import PolyrecError
from polyrec.ingest.columns.layout import Layout
from polyrec.ingest.columns.names import (
    ITEM,
    OTHER_ID,
    REQUIRED,
    ROLES,
    USER,
    attribute_name,
    matching,
    only_column,
    usual_column,
)
from polyrec.ingest.columns.personal import is_personal
from polyrec.ingest.options import COLUMN_FLAGS
from polyrec.ingest.sql import literal

_OWNERS = ("user_id", "visitor_id", "session_id", "order_id")
_LISTED_ITEM = ("items.id", "products.id", "item.id", "product.id")


def find_roles(layout: Layout, table: str) -> None:
    if table != "users" and (flags := matching(layout.columns, layout.options.category_flags)):
        members = (f"CASE WHEN yes_or_no({layout.text(at)}) THEN {literal(layout.columns[at])} END" for at in flags)
        layout.derive("category", f"nullif(concat_ws('|', {', '.join(members)}), '')", flags)
    take_flagged(layout, ROLES[table])
    # The item comes first, since other nested columns are looked for beside it.
    take_usual(layout, table, sorted(ROLES[table], key=lambda role: role != REQUIRED[table]))
    _require(layout, table, [REQUIRED[table]])
    if table == "events":
        _require(layout, table, _OWNERS)
    if any(layout.columns[place].endswith(":token_seq") for place in layout.origins.get("category", ())):
        layout.fields["category"] = f"replace({layout.fields['category']}, ' ', '|')"  # as RecBole lists them


def take_attributes(layout: Layout, table: str, left_out: str | None) -> None:
    """The other columns of items or users, except those whose names match `left_out`."""
    options = layout.options
    if table == "items":
        take_flagged(layout, ["price"], ITEM)
    prefix, flagged = (ITEM, options.item_attributes) if table == "items" else (USER, options.user_attributes)
    named, taken = matching(layout.columns, flagged), set(layout.fields)
    for place in dict.fromkeys([*layout.unused(), *named]):
        name = attribute_name(layout.columns[place])
        unwanted = (left_out and re.fullmatch(left_out, name)) or (table == "users" and is_personal(name))
        if name and name not in ROLES[table] and prefix + name not in taken and (place in named or not unwanted):
            layout.take_attribute(prefix, place)
    others = ["" if [place] == layout.origins[REQUIRED[table]] else name for place, name in enumerate(layout.columns)]
    if table == "items" and (places := usual_column(others, table, "item_id")):
        layout.take(OTHER_ID, places[0])


def take_flagged(layout: Layout, roles: Iterable[str], prefix: str = "") -> None:
    for role in roles:
        places = matching(layout.columns, layout.options.columns.get(role, ()))
        if len(places) > 1:
            both = " and ".join(repr(layout.columns[place]) for place in places)
            raise PolyrecError(f"{layout.source.name}: {COLUMN_FLAGS[role]} fits both {both}. Keep only one of them.")
        if places and layout.origins.get(prefix + role) != places:  # else the platform knows best how to read it
            for other in _OWNERS:
                if layout.origins.get(other) == places and other not in layout.options.columns:
                    layout.drop(other)
            layout.take(prefix + role, places[0])


def take_usual(layout: Layout, table: str, roles: Iterable[str]) -> None:
    for role in (role for role in roles if role not in layout.fields):
        places = usual_column(layout.free_columns(), table, role)
        if not places and table == "events":
            places = usual_column(layout.nested_names(anywhere=role in ("item_id", *_OWNERS)), table, role)
        if not places and role == "item_id":
            places = matching(layout.nested_names(anywhere=True, depth=2), _LISTED_ITEM)
        if places:
            layout.take(role, only_column(places, layout.columns, role, layout.source.name))


def _require(layout: Layout, table: str, roles: Iterable[str]) -> None:
    role, *others = roles
    if layout.fields.keys() & {role, *others}:
        return
    found = ", ".join([repr(column[:320]) for column in layout.source.columns if column][:60])
    given = layout.options.columns.get(role)
    remedy = f"It lacks {given[-1]!r}; give one of those to" if given else "Name the column with"
    header = f" or, if the file has no header, name them all with --{table}-header" if layout.source.separator else ""
    raise PolyrecError(
        f"{layout.source.name} has no {role} column; its columns are {found}. "
        f"{remedy} {COLUMN_FLAGS[role]} NAME{header}."
    )
