"""Gives each attribute column one type: numbers, dates, true and false, lists or text."""

from polyrec.ingest.rows import Rows
from polyrec.ingest.sql import fetch_row, identifier, literal
from polyrec.ingest.values.numbers import SPELLINGS, bare_number, number_column
from polyrec.ingest.values.spellings import DATE, DATES, FULL_DATE, LABELS, MONEY
from polyrec.ingest.values.times import SPREADSHEET_DAYS, date_order, iso_text, no_time, time_column, unreadable_time


def typed_attributes(rows: Rows, prefix: str) -> dict[str, str]:
    """SQL for the value of each attribute, by its name without the prefix."""
    kinds = {name: _kind(rows, name) for name in rows.attributes(prefix)}
    for name in (name for name, kind in kinds.items() if kind == "date"):
        date_order(rows, name, insist=False)
    return {name.removeprefix(prefix): _typed(rows, name, kind) for name, kind in kinds.items()}


def _kind(rows: Rows, name: str) -> str:
    either = literal("|".join(SPELLINGS.values()))
    scalars = "len(list_filter(json_type(value, '$[*]'), lambda kind: kind IN ('OBJECT', 'ARRAY', 'NULL'))) = 0"
    date = f"regexp_matches(value, {literal(FULL_DATE)})"
    if DATES.search(name):
        date = f"regexp_matches(value, {literal(DATE)}) OR try_cast(value AS DOUBLE) >= {SPREADSHEET_DAYS[0]}"
    digits, dates, numbers, flags, lists = fetch_row(
        rows.connection,
        f"""SELECT bool_or(regexp_matches(value, '\\d')), bool_and(({date}) IS true) FILTER (NOT {no_time("value")}),
            bool_and(regexp_full_match(value, {either}) AND NOT regexp_matches(value, '^0\\d|^\\+?\\d{{12}}')),
            bool_and(lower(value) IN ('true', 'false')),
            bool_and(CASE WHEN starts_with(value, '[') AND json_valid(value) THEN {scalars} ELSE false END)
        FROM (SELECT DISTINCT {identifier(name)} AS value FROM {rows.name}) WHERE NOT is_placeholder(value)""",
    )
    label = LABELS.search(name)
    fitting = {
        "money": digits and MONEY.search(name),
        "date": dates and not label,
        "number": numbers and not label,
        "true or false": flags,
        "list": lists,
    }
    return next((kind for kind, fits in fitting.items() if fits), "text")


def _typed(rows: Rows, name: str, kind: str) -> str:
    text = identifier(name)
    if kind in ("money", "number"):
        return f"json_number({number_column(rows, name) if kind == 'money' else bare_number(rows, name, text)})"
    if kind == "date" and (date := _date(rows, name)):
        return date
    rows.readings[name] = "text" if kind == "date" else kind
    if kind == "true or false":
        return f"try_cast({text} AS BOOLEAN)"
    return f"json(try_cast({text} AS JSON))" if kind == "list" else f"plain_text({text})"


def _date(rows: Rows, name: str) -> str | None:
    """In ISO 8601, and without the time of day if no value has one. None if some value is no date after all."""
    moment = time_column(rows, name)
    local = "to_timestamp(moment / 1000)"
    unreadable, days = fetch_row(
        rows.connection,
        f"""SELECT bool_or({unreadable_time(rows, name, "moment")}), bool_and({local} = date_trunc('day', {local}))
        FROM (SELECT *, {moment} AS moment FROM (SELECT DISTINCT {identifier(name)} FROM {rows.name}))""",
    )
    if unreadable:
        return None
    return f"strftime(to_timestamp({moment} / 1000), '%Y-%m-%d')" if days else iso_text(moment)
