"""Tells the user how their files were read. It quotes no ids."""

from collections.abc import Collection, Iterator
from datetime import UTC, datetime

from polyrec.core.settings import DISLIKE
from polyrec.ingest.layout import CONTEXT, ITEM, USER
from polyrec.ingest.rows import Rows
from polyrec.ingest.skipped import Skipped
from polyrec.ingest.sql import fetch_row

SHOWN_NAMES = 12


def describe_table(rows: Rows, skipped: list[Skipped], known_types: Collection[str]) -> str:
    files = rows.files[0] if len(rows.files) == 1 else f"{len(rows.files)} files"
    lines = [f"{rows.table}: {rows.count:,} rows from {files}", *_columns(rows)]
    if rows.table == "events":
        lines += _events(rows, known_types)
    lines += rows.notes + [describe_skipped(rows, group) for group in skipped]
    return "\n  ".join(lines)


def describe_skipped(rows: Rows, group: Skipped) -> str:
    places = [rows.place(position) for position in group.positions]
    if len(rows.files) == 1:
        places = [place.removeprefix(f"{rows.files[0]}, ") for place in places]
    more = ", ..." if group.count > len(places) else ""
    return f"skipped {group.count:,}: {group.reason} ({', '.join(places)}{more})"


def _columns(rows: Rows) -> Iterator[str]:
    for name, columns in rows.origins.items():
        meaning = name
        for prefix, label in ((ITEM, "item attribute "), (USER, "user attribute "), (CONTEXT, "context ")):
            meaning = label + name.removeprefix(prefix) if name.startswith(prefix) else meaning
        yield f"{_some(columns)} -> {meaning} ({rows.readings.get(name, 'text')})"
    if rows.unused:
        yield f"not used: {_some(rows.unused)}"


def _events(rows: Rows, known_types: Collection[str]) -> Iterator[str]:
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
    known: list[str] = []
    unknown: list[str] = []
    for name, n in types.fetchall():
        (known if name in known_types or name == DISLIKE else unknown).append(f"{name or '(none)'} {n:,}")
    if known:
        yield f"types: {_some(known)}"
    if unknown:
        yield f"missing or unknown types, which weigh 1: {_some(unknown)}"


def _some(names: Collection[str]) -> str:
    more = f" and {len(names) - SHOWN_NAMES:,} more" if len(names) > SHOWN_NAMES else ""
    return ", ".join(name[:80] for name in list(names)[:SHOWN_NAMES]) + more


def _moment(milliseconds: int) -> str:
    return datetime.fromtimestamp(milliseconds // 1000, UTC).strftime("%Y-%m-%d %H:%M:%S")
