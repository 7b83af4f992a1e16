"""An item's record, from the fields of one row."""

from polyrec.core.errors import PolyrecError
from polyrec.core.records import WITHDRAWN
from polyrec.core.schema.writes import MAX_EMBEDDING_LENGTH
from polyrec.ingest.columns.names import ITEM
from polyrec.ingest.rows import Rows
from polyrec.ingest.sql import fetch_row, json_patch
from polyrec.ingest.values.attributes import typed_attributes
from polyrec.ingest.values.ids import id_column, id_problems
from polyrec.ingest.values.numbers import number_column
from polyrec.ingest.values.times import iso_text, time_column, unreadable_time

ITEM_TIMES = ("published_at", "expires_at")
LAST_MILLISECOND = 253_402_300_799_000  # of the year 9999
# As JSON, PostgreSQL and NumPy write a list of numbers.
_VECTOR = r"""CASE WHEN NOT is_placeholder(embedding) THEN [try_cast(number AS DOUBLE)
    FOR number IN regexp_split_to_array(embedding, '[\s,;|"\[\]{}()]+') IF number <> ''] END"""


def item_problems(rows: Rows) -> dict[str, str]:
    available = rows.column("available")
    problems = {
        "no item_id": "item_id_value IS NULL",
        **id_problems(rows, ["item_id", "group_id"]),
        **{f"unreadable {name}": unreadable_time(rows, name, time_column(rows, name)) for name in ITEM_TIMES},
        "available is neither yes nor no": f"yes_or_no({available}) IS NULL AND NOT is_placeholder({available})",
    }
    if "embedding" in rows.fields:
        length = _embedding_length(rows)
        finite = f"len([1 FOR number IN {_VECTOR} IF isfinite(number)])"
        problems[f"embedding is not a list of {length} numbers"] = (
            f"len({_VECTOR}) > 0 AND NOT (len({_VECTOR}) = {length} AND {finite} = {length})"
        )
    return problems


def item_record(rows: Rows) -> str:
    """SQL for a patch. Whether a stock makes an item unavailable is left to the rule that live changes follow too."""
    known = {name: f"plain_text({name})" for name in ("title", "description", "image_url", "status")} | {
        "category": _category(),
        "group_id": id_column(rows, "group_id"),
        "stock": f"json_number({number_column(rows, 'stock')})",
        "backorder": "yes_or_no(backorder)",
        "embedding": f"nullif({_VECTOR}, [])",
    }
    for name in ITEM_TIMES:
        moment = time_column(rows, name)
        known[name] = iso_text(
            f"CASE WHEN {moment} IS NOT NULL THEN least(greatest({moment}, 0), {LAST_MILLISECOND}) END"
        )
    fields = typed_attributes(rows, ITEM)
    conditions = {name: rows.is_given(ITEM + name) for name in fields}
    for name in (name for name in known if name in rows.fields):
        fields[name], conditions[name] = known[name], rows.is_given(name)
    if "base_price" in rows.fields:
        fields |= _prices(rows, fields.get("price", "NULL"))
        conditions |= {
            "price": rows.is_given("base_price", ITEM + "price"),
            "regular_price": rows.is_given("base_price"),
        }
    if {"available", "active", "status"}.intersection(rows.fields):
        rows.readings |= dict.fromkeys(["available", "active", "backorder"], "yes or no")
        draft = f"is_draft({rows.column('active')}, {rows.column('status')})"
        fields |= {"available": f"if({draft}, false, yes_or_no({rows.column('available')}))", WITHDRAWN: "true"}
        conditions |= {"available": rows.is_given("available", "active", "status", "listed"), WITHDRAWN: draft}
    return json_patch(fields | {"item_id": "item_id_value"}, conditions)


def _prices(rows: Rows, stated: str) -> dict[str, str]:
    """A shop platform's `price` is what the shopper pays today."""
    base, surcharge, sale, amount, percent = (
        number_column(rows, name)
        for name in ("base_price", "surcharge", ITEM + "sale_price", "discount_amount", "discount_percent")
    )
    regular = f"({base} + coalesce({surcharge}, 0))"
    now, day = "epoch_ms(now())", 86_400_000
    not_now = f"{time_column(rows, 'sale_from')} > {now} OR {time_column(rows, 'sale_until')} + {day} <= {now}"
    discounted = f"{regular} * (1 - coalesce({percent}, 0) / 100) - coalesce({amount}, 0)"
    reduced = f"coalesce({sale} + coalesce({surcharge}, 0), {discounted})"
    price = f"json_number(round(if({not_now}, {regular}, {reduced}), 4))"
    return {"price": f"coalesce({price}, {stated})", "regular_price": f"json_number(round({regular}, 4))"}


def _embedding_length(rows: Rows) -> int:
    length = fetch_row(rows.connection, f"SELECT mode(nullif(len({_VECTOR}), 0)) FROM {rows.name}")[0] or 0
    if length > MAX_EMBEDDING_LENGTH:
        raise PolyrecError(
            f"{rows.parts[0].name}: the embeddings have {length:,} numbers, and at most {MAX_EMBEDDING_LENGTH:,} are "
            f"taken. Shorten them, or leave them out with --ignore-columns {rows.heading('embedding')!r}."
        )
    rows.readings["embedding"] = f"{length} numbers"
    return int(length)


def _category() -> str:
    """A list, or text with bars, as `a|b`."""
    listed = "CASE WHEN starts_with(category, '[') AND json_valid(category) THEN category ->> '$[*]' END"
    joined = f"coalesce(array_to_string({listed}, '|'), CASE WHEN category <> '[]' THEN category END)"
    return f"plain_text(nullif(trim(regexp_replace({joined}, ' *\\|[ |]*', '|', 'g'), '|'), ''))"
