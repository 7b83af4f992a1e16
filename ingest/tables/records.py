"""Item and user records, from their own tables and from the columns of a wide table of events.

Records are patches: an empty cell in a table of its own is a null, which removes what an earlier import said.
"""

from collections.abc import Callable

from polyrec.core.event_names import PURCHASE
from polyrec.core.records import FROM_EVENTS
from polyrec.core.user_ids import canonical_user_id_sql
from polyrec.ingest.columns.names import ITEM, ITEM_ROLES, USER, attribute_name
from polyrec.ingest.rows import Rows
from polyrec.ingest.skipped import judge_rows, require_some
from polyrec.ingest.sql import fetch_row, identifier, json_patch, literal, without_nulls
from polyrec.ingest.tables.items import item_problems, item_record
from polyrec.ingest.values.attributes import typed_attributes
from polyrec.ingest.values.ids import id_column, id_problems
from polyrec.ingest.values.spellings import EMAIL, FULL_DATE

CHANGING = ("available", "active", "status", "stock", "backorder", "published_at", "expires_at")
MAX_OWN_PHRASES, ENOUGH_USERS = 0.8, 10
_WHEN = "(coalesce(timestamp_value, 0), position)"


def stage_items(rows: Rows | None, events: Rows | None) -> None:
    own = wide = None
    if rows:
        judge_rows(rows, {"item_id": id_column(rows, "item_id")}, item_problems(rows))
        own = _last_rows(rows, "item_id", item_record)
    if events and events.is_catalogue:
        wide = _usual_values(events)
    elif events and not rows and ("title" in events.fields or {"price", "order_id"} <= set(events.fields)):
        # Such a record gives way to any that a catalogue has, or later brings.
        wide = f"""SELECT * REPLACE (json_merge_patch(value, '{{"{FROM_EVENTS}": true}}') AS value)
            FROM ({_usual_values(events)})"""
    _stage(rows or events, own, wide, "staged_items", "item_id", "record")


def stage_users(rows: Rows | None, events: Rows | None) -> None:
    own = wide = None
    if rows:
        user = id_column(rows, "user_id")
        require_some(rows, "user_id", user)
        _drop_free_text(rows)
        left_out = {f"users without {rows.heading('user_id')}, whom no event can name": "user_id_value IS NULL"}
        judge_rows(rows, {"user_id": canonical_user_id_sql(user)}, id_problems(rows, ["user_id"]), left_out)
        own = _last_rows(rows, "user_id", _user_attributes)
    if events and (fields := events.attributes(USER)):
        user = canonical_user_id_sql("coalesce(user_id_value, visitor_id_value)")
        latest = "".join(f", arg_max({name}, {_WHEN}) AS {name}" for name in map(identifier, fields))
        wide = f"""SELECT id, {without_nulls(_user_attributes(events))} AS value, position FROM (
            SELECT {user} AS id, min(position) AS position, [] AS parts {latest}
            FROM {events.judged} WHERE reason IS NULL AND id IS NOT NULL GROUP BY id)"""
    _stage(rows or events, own, wide, "staged_users", "user_id", "attributes")


def stage_spellings(tables: list[Rows]) -> None:
    """E-mail addresses as they were written, by which older erasures know them."""
    for rows in tables:
        rows.connection.execute("CREATE TABLE IF NOT EXISTS staged_spellings (user_id VARCHAR)")
        for name in {"user_id", "visitor_id"}.intersection(rows.fields):
            differs = f"contains({name}, '@') AND {name} <> {canonical_user_id_sql(name)}"
            rows.connection.execute(
                f"INSERT INTO staged_spellings SELECT DISTINCT {name} FROM {rows.name} WHERE {differs}"
            )


def _stage(rows: Rows | None, own: str | None, wide: str | None, table: str, key: str, column: str) -> None:
    """With both, the table of its own wins over the events, and alone says which items exist."""
    query = own or wide
    if own and wide:
        own_value, wide_value = "coalesce(own.value, '{}')", "coalesce(wide.value, '{}')"
        query = f"""SELECT id, json_merge_patch({own_value}, {wide_value}, {without_nulls(own_value)}) AS value,
            coalesce(own.position, wide.position) AS position
            FROM ({own}) AS own {"LEFT" if key == "item_id" else "FULL"} JOIN ({wide}) AS wide USING (id)"""
    if rows and query:
        rows.connection.execute(
            f"CREATE TABLE {table} AS SELECT id AS {key}, value::VARCHAR AS {column}, position FROM ({query})"
        )


def _last_rows(rows: Rows, key: str, describe: Callable[[Rows], str]) -> str:
    """Each field comes from the id's last row in a source that has the field."""
    usable = f"(SELECT *, [part] AS parts FROM {rows.judged} WHERE reason IS NULL)"
    if repeats := fetch_row(rows.connection, f"SELECT count(*) - count(DISTINCT {key}_value) FROM {usable}")[0]:
        rows.notes.append(f"rows updated by a later row with the same {key}: {repeats:,}")
        last = "".join(
            f", arg_max_null({identifier(name)}, position) FILTER ({rows.is_given(name)}) AS {identifier(name)}"
            for name in rows.fields
            if name != key
        )
        usable = f"""(SELECT {key}_value, max(position) AS position, list(DISTINCT part) AS parts {last}
            FROM {usable} GROUP BY {key}_value)"""
    return f"SELECT {key}_value AS id, {describe(rows)} AS value, position FROM {usable}"


def _usual_values(events: Rows) -> str:
    """What describes an item is its most frequent value among real sales, since write-offs and gifts have their own.

    Other events count only where it has no such sale. What changes by nature, such as the stock, is the latest.
    """
    usable = f"(FROM {events.judged} WHERE reason IS NULL)"
    is_sale = (
        f"coalesce(type_value, '{PURCHASE}') = '{PURCHASE}' AND (coalesce(price_value, value_value) <= 0) IS NOT true"
    )
    fields = [name for name in events.fields if name in ITEM_ROLES or name.startswith(ITEM)]
    cells = {identifier(name): identifier(name) for name in fields} | {"usual_price": "nullif(price_value, 0)"}
    joins = ""
    for name, cell in cells.items():
        rank = "latest" if name.strip('"') in CHANGING else "(sales, others, latest)"
        joins += f"""LEFT JOIN (SELECT item_id_value, arg_max(cell, {rank}) AS {name} FROM (
            SELECT item_id_value, {cell} AS cell, count_if({is_sale}) AS sales, count(*) AS others,
                max({_WHEN}) AS latest
            FROM {usable} WHERE cell IS NOT NULL AND lower(cell::VARCHAR) <> '(not set)' GROUP BY item_id_value, cell
        ) GROUP BY item_id_value) USING (item_id_value)"""
    record = f"json_merge_patch(json_object('price', json_number(usual_price)), {without_nulls(item_record(events))})"
    return f"""SELECT item_id_value AS id, {without_nulls(record)} AS value, position FROM (
        SELECT item_id_value, min(position) AS position, [] AS parts FROM {usable} GROUP BY item_id_value) {joins}"""


def _drop_free_text(rows: Rows) -> None:
    """Whatever its name, a column is personal if it holds an e-mail address, or other words for nearly everyone."""
    asked_for = {USER + attribute_name(name) for name in rows.options.user_attributes}
    for name in set(rows.attributes(USER)) - asked_for:
        text = identifier(name)
        words = f"regexp_matches({text}, '\\pL\\S* +\\S') AND NOT regexp_matches({text}, {literal(FULL_DATE)})"
        addresses, filled, phrases = fetch_row(
            rows.connection,
            f"""SELECT bool_or(contains({text}, '@') AND regexp_matches({text}, {literal(EMAIL)})), count({text}),
                count(DISTINCT {text}) FILTER ({words} AND NOT starts_with({text}, '[')) FROM {rows.name}""",
        )
        if addresses or (filled >= ENOUGH_USERS and phrases > filled * MAX_OWN_PHRASES and "tags" not in name):
            rows.fields.remove(name)
            rows.unused |= rows.origins.pop(name)


def _user_attributes(rows: Rows) -> str:
    fields = typed_attributes(rows, USER)
    return json_patch(fields, {name: rows.is_given(USER + name) for name in fields})
