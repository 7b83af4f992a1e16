"""What a row of events means: whose it is, when, of which type, and what makes it the same as another."""

import time

from polyrec.core.errors import PolyrecError
from polyrec.core.events import IDENTITY_SQL, OWNER_SQL
from polyrec.core.schema.writes import MAX_SECONDS_AHEAD
from polyrec.core.settings import DISLIKE
from polyrec.ingest.attributes import number_column, typed_attributes
from polyrec.ingest.cells import id_column, id_problems
from polyrec.ingest.layout import CONTEXT
from polyrec.ingest.options import COLUMN_FLAGS
from polyrec.ingest.rows import Rows
from polyrec.ingest.skipped import judge_rows
from polyrec.ingest.sql import fetch_row, json_object, literal, without_nulls
from polyrec.ingest.times import time_column, unreadable_time

IDS = ("user_id", "item_id", "session_id", "order_id", "event_id")
MAX_TYPE_LENGTH = 200
MAX_SHARED_IDS = 0.2  # of the rows
RATING_SCALES = (1, 5, 10, 100)


def judge_events(rows: Rows) -> None:
    """Makes the view `usable_events`."""
    ids = {name: id_column(rows, name) for name in IDS}
    for name in ("order_id", "event_id"):
        _check_single_owner(rows, name, ids[name])
    _share_within_orders(rows, ids["order_id"])
    values = ids | {
        "timestamp": time_column(rows, "timestamp"),
        "type": _type(rows, ids["order_id"]),
        "quantity": number_column(rows, "quantity"),
    }
    problems = {
        "no item_id": "item_id IS NULL",
        **id_problems(rows, IDS),
        "unreadable time": unreadable_time(rows, "timestamp", "timestamp_value"),
        "time before 1970": "timestamp_value < 0",
        "time more than a day ahead": f"timestamp_value > {int(time.time() + MAX_SECONDS_AHEAD) * 1000}",
        f"type longer than {MAX_TYPE_LENGTH} characters": f"length(type_value) > {MAX_TYPE_LENGTH}",
    }
    judge_rows(rows, values, problems)
    fields = typed_attributes(rows, CONTEXT)
    context = f"nullif({without_nulls(json_object(fields))}::VARCHAR, '{{}}')" if fields else "NULL::VARCHAR"
    rows.connection.execute(
        f"""CREATE VIEW usable_events AS
        SELECT file, position, {", ".join(f"{name}_value AS {name}" for name in IDS)},
            timestamp_value AS timestamp_ms, type_value AS type,
            {context} AS context
        FROM {rows.judged} WHERE reason IS NULL AND (quantity_value <= 0) IS NOT true"""
    )
    if "quantity" in rows.fields:
        returns = fetch_row(
            rows.connection, f"SELECT count(*) FROM {rows.judged} WHERE reason IS NULL AND quantity_value <= 0"
        )
        if returns[0]:
            rows.notes.append(f"returns (a quantity of 0 or less), which are not events: {returns[0]:,}")


def stage_events(rows: Rows) -> None:
    """Gives each usable event its identity. Rows that are otherwise equal differ by their occurrence number."""
    same_row = f"file, {OWNER_SQL}, item_id, type, timestamp_ms"
    # Numbering every row would sort the whole table, so only rows whose hashes collide are numbered.
    rows.connection.execute(
        f"""CREATE TABLE later_occurrences AS
        SELECT position, row_number() OVER (PARTITION BY {same_row} ORDER BY position) - 1 AS occurrence
        FROM usable_events WHERE hash({same_row}) IN (
            SELECT hash({same_row}) AS row_hash FROM usable_events WHERE event_id IS NULL AND order_id IS NULL
            GROUP BY row_hash HAVING count(*) > 1
        ) QUALIFY occurrence > 0;
        CREATE TABLE staged_events AS
        SELECT {OWNER_SQL} AS user_id, item_id, timestamp_ms, type, {IDENTITY_SQL} AS identity, context, position
        FROM (SELECT usable_events.*, coalesce(occurrence, 0) AS occurrence
              FROM usable_events LEFT JOIN later_occurrences USING (position));
        DROP TABLE later_occurrences"""
    )


def _check_single_owner(rows: Rows, name: str, value: str) -> None:
    """A rank or a code under such a name would make most rows repeats of a few, and they would be lost."""
    if name not in rows.fields or "user_id" not in rows.fields:
        return
    shared = fetch_row(
        rows.connection,
        f"""SELECT coalesce(sum(size), 0) FROM (
            SELECT count(*) AS size FROM {rows.name} WHERE {value} IS NOT NULL
            GROUP BY hash({value}) HAVING min(hash(user_id)) FILTER (user_id IS NOT NULL)
                < max(hash(user_id)) FILTER (user_id IS NOT NULL))""",
    )[0]
    if shared > max(rows.count * MAX_SHARED_IDS, 10):
        column = next(iter(rows.origins[name]))
        raise PolyrecError(
            f"{rows.files[0]}: column {column!r} is read as the {name}, but different users share its values. "
            f"Leave it out with --ignore-columns {column!r}, or name another with {COLUMN_FLAGS[name]}."
        )


def _share_within_orders(rows: Rows, order: str) -> None:
    """Exports often give an order's customer and time only on its first line."""
    for name in ("user_id", "session_id", "timestamp"):
        if name in rows.fields and "order_id" in rows.fields:
            rows.connection.execute(
                f"""UPDATE {rows.name} SET "{name}" = orders.value FROM (
                    SELECT {order} AS id, arg_min("{name}", position) AS value FROM {rows.name} GROUP BY id
                    HAVING count("{name}") BETWEEN 1 AND count(*) - 1
                ) AS orders WHERE {order} = orders.id AND "{name}" IS NULL"""
            )


def _type(rows: Rows, order: str) -> str:
    """The row's own type, else the one given for the file, else what its rating or its order implies."""
    stated = f"lower({rows.column('type')})"
    if rows.options.event_type:
        return f"coalesce({stated}, {literal(rows.options.event_type.strip().lower())})"
    # Beside a type column, a row that has neither a type nor an order is just of no type.
    in_order = f"{order} IS NOT NULL" if "type" in rows.fields else "true"
    purchase = f"CASE WHEN {in_order} THEN 'purchase' END" if "order_id" in rows.fields else "NULL"
    if "rating" not in rows.fields:
        return f"coalesce({stated}, {purchase})"
    opinion = _opinion(rows)
    return f"""CASE WHEN {stated} IN ('rating', 'rate', 'review') THEN coalesce({opinion}, 'view')
        ELSE coalesce({stated}, {opinion}, {purchase}) END"""


def _opinion(rows: Rows) -> str:
    rating = number_column(rows, "rating")
    # A high quantile, since one mistyped rating must not change what all the others mean.
    highest = fetch_row(rows.connection, f"SELECT quantile_disc({rating}, 0.99) FROM {rows.name}")[0] or 0
    scale = rows.options.rating_scale or next((top for top in RATING_SCALES if highest <= top), highest)
    liked, disliked = scale * 4 / 5, scale * 2 / 5
    rows.readings["rating"] = f"out of {scale:g}: like from {liked:g}, dislike up to {disliked:g}, view between"
    # On a scale of stars, 0 stands for no rating; on one of 0 and 1, it is a no.
    unrated = f"WHEN {rating} = 0 THEN 'view'" if scale > 1 else ""
    return f"""CASE WHEN {rating} >= {liked} THEN 'like' WHEN {rating} > {disliked} THEN 'view' {unrated}
        WHEN {rating} <= {disliked} THEN '{DISLIKE}' END"""
