"""What a row of events means: whose it is, when, of which type, and what makes it the same as another."""

import time

from polyrec.core.errors import PolyrecError
from polyrec.core.event_names import DISLIKE, EVENT_WEIGHTS, PURCHASE
from polyrec.core.events import IDENTITY_SQL, OWNER_SQL
from polyrec.core.schema.writes import MAX_SECONDS_AHEAD, MAX_VALUE
from polyrec.core.user_ids import canonical_user_id_sql
from polyrec.ingest.columns.names import CONTEXT
from polyrec.ingest.options import COLUMN_FLAGS
from polyrec.ingest.rows import Rows
from polyrec.ingest.skipped import judge_rows, require_some
from polyrec.ingest.sql import fetch_row, json_object, one_of, without_nulls
from polyrec.ingest.tables.event_types import type_column
from polyrec.ingest.tables.orders import is_unfinished, share_within_orders, value_column
from polyrec.ingest.values.attributes import typed_attributes
from polyrec.ingest.values.ids import id_column, id_problems
from polyrec.ingest.values.numbers import number_column
from polyrec.ingest.values.times import time_column, unreadable_time

IDS = ("user_id", "visitor_id", "item_id", "session_id", "order_id", "event_id")
MAX_TYPE_LENGTH = 200
MAX_SHARED_IDS = 0.2  # of the rows
MAY_BE_SALE = f"coalesce(type_value, '{PURCHASE}') = '{PURCHASE}'"


def judge_events(rows: Rows) -> None:
    """Makes the view `usable_events`."""
    ids = {name: id_column(rows, name) for name in IDS}
    require_some(rows, "item_id", ids["item_id"])
    for name in ("order_id", "event_id"):
        _check_single_owner(rows, name, ids[name], canonical_user_id_sql(ids["user_id"]))
    share_within_orders(rows, ids)
    numbers = {name: number_column(rows, name) for name in ("price", "quantity")}
    values = ids | numbers
    values["timestamp"] = time_column(rows, "timestamp")
    values["value"] = value_column(rows, ids["order_id"], numbers["price"], numbers["quantity"])
    values["type"] = type_column(rows, ids["order_id"])
    problems = {
        "no item_id": "item_id_value IS NULL",
        **id_problems(rows, IDS),
        "unreadable time": unreadable_time(rows, "timestamp", "timestamp_value"),
        "time before 1970": "timestamp_value < 0",
        "time more than a day ahead": f"timestamp_value > {int(time.time() + MAX_SECONDS_AHEAD) * 1000}",
        f"type longer than {MAX_TYPE_LENGTH} characters": f"length(type_value) > {MAX_TYPE_LENGTH}",
    }
    left_out = {
        "events that name no item, such as page views": f"item_id_value IS NULL AND {_needs_no_item(rows)}",
        "lines of cancelled or failed orders, which are no purchases": f"{is_unfinished(rows)} AND {MAY_BE_SALE}",
        "returns (a quantity of 0 or less), which are not events": f"quantity_value <= 0 AND {MAY_BE_SALE}",
    }
    judge_rows(rows, values, problems, left_out)
    if not {"user_id", "visitor_id"}.intersection(rows.fields):
        rows.notes.append(
            "warning: no user column was found, so each session or order is a user of its own. "
            "If there is one, name it with --user-column NAME"
        )
    fields = typed_attributes(rows, CONTEXT)
    context = f"nullif({without_nulls(json_object(fields))}::VARCHAR, '{{}}')" if fields else "NULL::VARCHAR"
    rows.connection.execute(
        f"""CREATE VIEW usable_events AS
        SELECT part, position, coalesce(user_id_value, visitor_id_value) AS user_id,
            {", ".join(f"{name}_value AS {name}" for name in IDS[2:])},
            timestamp_value AS timestamp_ms, type_value AS type, {context} AS context,
            CASE WHEN abs(value_value) <= {MAX_VALUE} AND {MAY_BE_SALE} THEN value_value END AS value
        FROM {rows.judged} WHERE reason IS NULL"""
    )


def stage_events(rows: Rows) -> None:
    """Gives each usable event its identity. Rows that are otherwise equal differ by their occurrence number."""
    same_row = f"part, {OWNER_SQL}, item_id, type, timestamp_ms"
    # Numbering every row would sort the whole table, so only rows whose hashes collide are numbered.
    # Two lines of an order that name one item are one event, which earned what both did.
    same_line = f"{same_row}, order_id, event_id"
    can_repeat = "if(order_id IS NULL, event_id IS NULL, value IS NOT NULL)"
    rows.connection.execute(
        f"""CREATE TABLE repeated_rows AS
        SELECT position, row_number() OVER (PARTITION BY {same_line} ORDER BY position) - 1 AS occurrence,
            if(order_id IS NULL, value, sum(value) OVER (PARTITION BY {same_line})) AS whole_value
        FROM usable_events WHERE hash({same_line}) IN (
            SELECT hash({same_line}) AS row_hash FROM usable_events WHERE {can_repeat}
            GROUP BY row_hash HAVING count(*) > 1);
        CREATE TABLE staged_events AS
        SELECT {OWNER_SQL} AS user_id, item_id, timestamp_ms, type, {IDENTITY_SQL} AS identity, context,
            coalesce(whole_value, value) AS value, order_id, event_id IS NOT NULL AS has_event_id, position
        FROM (SELECT usable_events.*, coalesce(occurrence, 0) AS occurrence, whole_value
              FROM usable_events LEFT JOIN repeated_rows USING (position));
        DROP TABLE repeated_rows"""
    )


def _needs_no_item(rows: Rows) -> str:
    """An analytics tool records much besides products. Under one of our own names, an event must have its item."""
    if any(platform.tracks_everything for platform in rows.platforms) or any(part.stride > 1 for part in rows.parts):
        return "true"
    return "NOT " + one_of(f"lower({rows.column('type')})", [*EVENT_WEIGHTS, DISLIKE])


def _check_single_owner(rows: Rows, name: str, value: str, user: str) -> None:
    """A rank or a code under such a name would make most rows repeats of a few, and they would be lost."""
    if name not in rows.fields or "user_id" not in rows.fields:
        return
    shared = fetch_row(
        rows.connection,
        f"""SELECT coalesce(sum(size), 0) FROM (
            SELECT count(*) AS size FROM (SELECT {value} AS id, {user} AS owner FROM {rows.name}) WHERE id IS NOT NULL
            GROUP BY hash(id) HAVING min(hash(owner)) FILTER (owner IS NOT NULL)
                < max(hash(owner)) FILTER (owner IS NOT NULL))""",
    )[0]
    if shared > max(rows.count * MAX_SHARED_IDS, 10):
        column = next(iter(rows.origins[name]))
        raise PolyrecError(
            f"{rows.parts[0].name}: column {column!r} is read as the {name}, but different users share its values. "
            f"Leave it out with --ignore-columns {column!r}, or name another with {COLUMN_FLAGS[name]}."
        )
