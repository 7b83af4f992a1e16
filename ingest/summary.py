"""Tells the user how their files were read. It quotes no ids."""

from collections.abc import Collection, Iterator, Mapping
from datetime import UTC, datetime

from polyrec.core.event_names import DISLIKE
from polyrec.ingest.columns.names import CANCELLED, CONTEXT, ITEM, ROLES, SOME_TOTAL, USER
from polyrec.ingest.rows import Rows
from polyrec.ingest.skipped import Skipped
from polyrec.ingest.sql import fetch_row

SHOWN_NAMES = 12
# Other fields only help to work these out.
MEANINGS = {role: role for roles in ROLES.values() for role in roles} | {
    "base_price": "price",
    SOME_TOTAL: "value",
    CANCELLED: "order_status",
    **dict.fromkeys(["picture", "cover"], "image_url"),
    "listed": "active",
}


def describe_table(rows: Rows, skipped: list[Skipped], weights: Mapping[str, float]) -> str:
    files = rows.parts[0].name if len(rows.parts) == 1 else f"{len(rows.parts)} files"
    platforms = " and ".join(dict.fromkeys(platform.name for platform in rows.platforms))
    lines = [f"{rows.table}: {rows.count:,} rows from {files}{platforms and f', read as {platforms}'}", *_columns(rows)]
    if rows.table == "events":
        lines += _events(rows, weights)
    lines += rows.notes + [describe_skipped(rows, group) for group in skipped]
    return "\n  ".join(lines)


def describe_skipped(rows: Rows, group: Skipped) -> str:
    places = [rows.place(position) for position in group.positions]
    if len(rows.parts) == 1:
        places = [place.removeprefix(f"{rows.parts[0].name}, ") for place in places]
    more = ", ..." if group.count > len(places) else ""
    return f"skipped {group.count:,}: {group.reason} ({', '.join(places)}{more})"


def _columns(rows: Rows) -> Iterator[str]:
    for name, columns in rows.origins.items():
        meaning = MEANINGS.get(name)
        for prefix, label in ((ITEM, "item attribute "), (USER, "user attribute "), (CONTEXT, "context ")):
            meaning = label + name.removeprefix(prefix) if name.startswith(prefix) else meaning
        if meaning and columns:
            yield f"{_some(columns)} -> {meaning} ({rows.readings.get(name, 'text')})"
    if rows.unused:
        yield f"not used: {_some(rows.unused)}"


def _events(rows: Rows, weights: Mapping[str, float]) -> Iterator[str]:
    count, users, items, ownerless, timeless, first, last = fetch_row(
        rows.connection,
        """SELECT count(*), count(DISTINCT hash(user_id)) FILTER (user_id IS NOT NULL), count(DISTINCT hash(item_id)),
            count(*) - count(user_id), count(*) - count(timestamp_ms), min(timestamp_ms), max(timestamp_ms)
        FROM staged_events""",
    )
    span = f"from {_moment(first)} to {_moment(last)} UTC" if first is not None else "in file order, without times"
    yield f"{count:,} events of {users:,} users and {items:,} items, {span}"
    if ownerless:
        yield f"events without a user, session or order, which count towards popularity only: {ownerless:,}"
    if 0 < timeless < count:
        yield f"events without a time: {timeless:,}"
    types = rows.connection.execute("SELECT type, count(*) AS n FROM staged_events GROUP BY ALL ORDER BY n DESC, type")
    labels = ("types", "types of weight 0, which are no positive examples", "missing or unknown types, which weigh 1")
    groups: dict[str, list[str]] = {label: [] for label in labels}
    for name, n in types.fetchall():
        label = labels[0 if name == DISLIKE or weights.get(name) else 1 if name in weights else 2]
        groups[label].append(f"{name or '(none)'} {n:,}")
    yield from (f"{label}: {_some(names)}" for label, names in groups.items() if names)


def _some(names: Collection[str]) -> str:
    more = f" and {len(names) - SHOWN_NAMES:,} more" if len(names) > SHOWN_NAMES else ""
    return ", ".join(name[:80] for name in list(names)[:SHOWN_NAMES]) + more


def _moment(milliseconds: int) -> str:
    return datetime.fromtimestamp(milliseconds // 1000, UTC).strftime("%Y-%m-%d %H:%M:%S")
