"""What the lines of one order share, whether it went through, and what each line earned."""

from collections.abc import Mapping

from polyrec.ingest.columns.names import CANCELLED, SOME_TOTAL
from polyrec.ingest.rows import Rows
from polyrec.ingest.sql import fetch_row, identifier
from polyrec.ingest.values.numbers import number_column
from polyrec.ingest.values.times import no_time

# Matched in a status without case, spacing and punctuation, and without WooCommerce's `wc-`.
UNFINISHED = (
    r"cancel|void|fail|declin|denied|reject|abandon|storniert|annul|error"
    r"|\b(expired|trash|fraud|(checkout|auto)?draft)\b"
)
SHARED = ("user_id", "visitor_id", "session_id", "timestamp", "order_status", CANCELLED)


def share_within_orders(rows: Rows, ids: Mapping[str, str]) -> None:
    """Exports often give an order's customer, time and status only on its first line."""
    order = ids["order_id"]
    for name in SHARED if "order_id" in rows.fields else ():
        if name in rows.fields:
            value = ids.get(name, identifier(name))
            rows.connection.execute(
                f"""UPDATE {rows.name} SET "{name}" = orders.shared FROM (
                    SELECT {order} AS id, arg_min("{name}", position) FILTER ({value} IS NOT NULL) AS shared
                    FROM {rows.name} GROUP BY id HAVING count({value}) BETWEEN 1 AND count(*) - 1
                ) AS orders WHERE {order} = orders.id AND {value} IS NULL"""
            )


def is_unfinished(rows: Rows) -> str:
    """SQL for whether a row's order was cancelled, voided or never paid for."""
    word = f"regexp_replace(lower({rows.column('order_status')}), '\\bwc-|[ _-]', '', 'g')"
    cancelled = rows.column(CANCELLED)
    return f"(regexp_matches({word}, '{UNFINISHED}') OR coalesce(yes_or_no({cancelled}), NOT {no_time(cancelled)}))"


def value_column(rows: Rows, order: str, price: str, quantity: str) -> str:
    """SQL for what a line earned: its total, else its price times its quantity, else its share of the order's total."""
    by_price = f"{price} * coalesce({quantity}, 1)"
    values = [number_column(rows, "value"), by_price]
    if SOME_TOTAL in rows.fields:
        total = number_column(rows, SOME_TOTAL)
        if _belongs_to_orders(rows, order):
            rows.readings[SOME_TOTAL] = "the order's total, shared evenly among its lines that have no price"
            lines = f"OVER (PARTITION BY part, {order})"
            values.append(f"if({order} IS NULL, {total}, max({total}) {lines} / count(*) {lines})")
        else:
            values.insert(1, total)
    elif "price" not in rows.fields and "value" not in rows.fields:
        return "NULL::DOUBLE"
    return f"round(coalesce({', '.join(values)}), 6)"


def _belongs_to_orders(rows: Rows, order: str) -> bool:
    """Whether the lines of nearly every order with several have one and the same total."""
    several, alike = fetch_row(
        rows.connection,
        f"""SELECT count(*), count_if(alike) FROM (
            SELECT min({SOME_TOTAL}) = max({SOME_TOTAL}) AS alike FROM {rows.name} WHERE {order} IS NOT NULL
            GROUP BY {order} HAVING min(item_id) < max(item_id) AND count({SOME_TOTAL}) > 0)""",
    )
    return bool(several) and alike >= several * 0.9
