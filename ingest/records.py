"""Item and user records, from their own tables and from the columns of a wide table of events.

Records are patches: an empty cell in a table of its own is a null, which removes what an earlier import said.
"""

from collections.abc import Callable

from polyrec.ingest.attributes import number_column, typed_attributes
from polyrec.ingest.cells import id_column, id_problems
from polyrec.ingest.layout import ITEM, USER
from polyrec.ingest.names import ROLES
from polyrec.ingest.rows import Rows
from polyrec.ingest.skipped import judge_rows
from polyrec.ingest.sql import fetch_row, identifier, json_object, without_nulls
from polyrec.ingest.times import time_column, unreadable_time

ITEM_TIMES = ("published_at", "expires_at")
ITEM_ROLES = [role for role in ROLES["items"] if role != "item_id"]
LAST_MILLISECOND = 253_402_300_799_000  # of the year 9999


def stage_items(rows: Rows | None, events: Rows | None) -> None:
    sources = []
    if rows:
        available = rows.column("available")
        problems = {
            "no item_id": "item_id IS NULL",
            **id_problems(rows, ["item_id", "group_id"]),
            **{f"unreadable {name}": unreadable_time(rows, name, time_column(rows, name)) for name in ITEM_TIMES},
            "available is neither yes nor no": f"yes_or_no({available}) IS NULL AND NOT is_placeholder({available})",
        }
        judge_rows(rows, {"item_id": id_column(rows, "item_id")}, problems)
        sources.append(_last_rows(rows, "item_id", _item_record))
    if events and (wide := [name for name in events.fields if name in ITEM_ROLES or name.startswith(ITEM)]):
        sources.append(_last_values(events, "item_id", wide, _item_record))
    _stage(rows or events, sources, "staged_items", "item_id", "record")


def stage_users(rows: Rows | None, events: Rows | None) -> None:
    sources = []
    if rows:
        problems = {"no user_id": "user_id IS NULL", **id_problems(rows, ["user_id"])}
        judge_rows(rows, {"user_id": id_column(rows, "user_id")}, problems)
        sources.append(_last_rows(rows, "user_id", _user_attributes))
    if events and (wide := events.attributes(USER)):
        sources.append(_last_values(events, "user_id", wide, _user_attributes))
    _stage(rows or events, sources, "staged_users", "user_id", "attributes")


def _stage(rows: Rows | None, sources: list[str], table: str, key: str, column: str) -> None:
    """With two sources, the table of its own wins over the events, and alone says which items exist."""
    if not rows or not sources:
        return
    query = sources[0]
    if len(sources) > 1:
        own, wide = "coalesce(own.value, '{}')", "coalesce(wide.value, '{}')"
        query = f"""SELECT id, json_merge_patch({own}, {wide}, {without_nulls(own)}) AS value,
            coalesce(own.position, wide.position) AS position
            FROM ({sources[0]}) AS own
            {"LEFT" if key == "item_id" else "FULL"} JOIN ({sources[1]}) AS wide USING (id)"""
    rows.connection.execute(
        f"CREATE TABLE {table} AS SELECT id AS {key}, value::VARCHAR AS {column}, position FROM ({query})"
    )


def _last_rows(rows: Rows, key: str, describe: Callable[[Rows], str]) -> str:
    usable = f"{rows.judged} WHERE reason IS NULL"
    repeats = fetch_row(rows.connection, f"SELECT count(*) - count(DISTINCT {key}_value) FROM {usable}")[0]
    query = f"SELECT {key}_value AS id, {describe(rows)} AS value, position FROM {usable}"
    if not repeats:
        return query
    rows.notes.append(f"rows replaced by a later row with the same {key}: {repeats:,}")
    return f"{query} AND position IN (SELECT max(position) FROM {usable} GROUP BY {key}_value)"


def _last_values(events: Rows, key: str, fields: list[str], describe: Callable[[Rows], str]) -> str:
    """Each field's latest value that is not empty."""
    latest = "".join(
        f", arg_max({name}, (coalesce(timestamp_value, 0), position)) AS {name}" for name in map(identifier, fields)
    )
    return f"""SELECT {key}_value AS id, {without_nulls(describe(events))} AS value, position FROM (
        SELECT {key}_value, min(position) AS position {latest} FROM {events.judged}
        WHERE reason IS NULL AND {key}_value IS NOT NULL GROUP BY {key}_value)"""


def _user_attributes(rows: Rows) -> str:
    return json_object(typed_attributes(rows, USER))


def _item_record(rows: Rows) -> str:
    texts = {name: f"plain_text({name})" for name in ("title", "image_url", "status")}
    stock = number_column(rows, "stock")
    known = texts | {"category": _category(), "group_id": id_column(rows, "group_id"), "stock": f"json_number({stock})"}
    for name in ITEM_TIMES:
        moment = time_column(rows, name)
        bounded = f"CASE WHEN {moment} IS NOT NULL THEN least(greatest({moment}, 0), {LAST_MILLISECOND}) END"
        known[name] = f"strftime(make_timestamp_ms({bounded}), '%Y-%m-%dT%H:%M:%SZ')"
    fields = {"item_id": "item_id_value"} | {name: value for name, value in known.items() if name in rows.fields}
    if {"available", "active", "status", "stock"}.intersection(rows.fields):
        rows.readings |= dict.fromkeys(["available", "active", "backorder"], "yes or no")
        in_stock = f"{stock} > 0 OR yes_or_no({rows.column('backorder')}) IS true"
        fields["available"] = f"""coalesce(yes_or_no({rows.column("available")}), {in_stock}, true)
            AND yes_or_no({rows.column("active")}) IS NOT false AND is_withdrawn({rows.column("status")}) IS NOT true"""
    return json_object(typed_attributes(rows, ITEM) | fields)


def _category() -> str:
    """A list, or text with bars, as `a|b`."""
    listed = "CASE WHEN starts_with(category, '[') AND json_valid(category) THEN category ->> '$[*]' END"
    joined = f"coalesce(array_to_string({listed}, '|'), CASE WHEN category <> '[]' THEN category END)"
    return f"plain_text(nullif(trim(regexp_replace({joined}, ' *\\|[ |]*', '|', 'g'), '|'), ''))"
