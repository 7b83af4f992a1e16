"""Reads a column of times. What its values mean is decided once, for the whole column."""

from polyrec.core.errors import PolyrecError
from polyrec.ingest.rows import Rows
from polyrec.ingest.sql import fetch_row, identifier, literal

NUMERIC_DATE = r"^(\d{1,2})[/.-](\d{1,2})[/.-](\d{4}|\d{2})\b"
NUMERIC_FORMATS = {"day-first": ("%d %m %y", "%d %m %Y"), "month-first": ("%m %d %y", "%m %d %Y")}
MONTH_NAME_FORMATS = ("%d %b %y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
SPELLED_TIME = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(\w+[ /.-]+\w+[ ,/.-]+\d+)"
    r"(?:(?:T|,? +(?:at )?)(\d{1,2})(:\d\d)(:\d\d(?:[.,]\d+)?)?[ \x{202f}]?([ap]m)?"
    r" ?(Z|UTC|GMT)? ?([+-]\d\d?(?::?\d\d)?)?( ?[\[(]?[a-z][\w/ +-]*[\])]?)?)?$"
)
SPREADSHEET_DAYS = (25_569, 73_051)  # the years 1970 to 2100, as spreadsheets count days


def time_column(rows: Rows, name: str) -> str:
    """SQL for milliseconds since 1970; NULL where the cell is empty or unreadable."""
    if name not in rows.fields:
        return "NULL::BIGINT"
    text = identifier(name)
    number = f"coalesce(try_cast({text} AS DOUBLE), try_cast(replace({text}, ',', '.') AS DOUBLE))"
    # The cast alone would also take 01/02/03 and `epoch`, and would drop the minutes of UTC+05:30.
    is_iso = (
        f"regexp_matches({text}, '^[1-9]\\d{{3}}[-/]') AND NOT contains({text}, 'C+') AND NOT contains({text}, 'C-')"
    )
    iso = f"CASE WHEN {is_iso} THEN epoch_ms(try_cast({text} AS TIMESTAMPTZ)) END"
    numbers, lowest, highest, isos, others = fetch_row(
        rows.connection,
        f"""SELECT count_if(isfinite(number)), min(number) FILTER (isfinite(number)),
            max(number) FILTER (isfinite(number)), count(iso), count_if(number IS NULL AND iso IS NULL)
        FROM (SELECT {iso} AS iso, CASE WHEN iso IS NULL THEN {number} END AS number
              FROM {rows.name} WHERE {text} IS NOT NULL)""",
    )
    readings: dict[str, str] = {}
    if numbers:
        readings |= _numbers(text, number, lowest, highest)
    if isos:
        readings["ISO 8601"] = iso
    if others:
        readings |= _spelled_times(rows, name)
    rows.readings[name] = " or ".join(readings) or "time"
    return f"coalesce({', '.join(readings.values())})" if readings else "NULL::BIGINT"


def unreadable_time(rows: Rows, name: str, parsed: str) -> str:
    """SQL for whether a cell holds something that is not a time."""
    return f"{parsed} IS NULL AND NOT {no_time(rows.column(name))}"


def no_time(text: str) -> str:
    """Databases write a missing date as zeros, and Go as the first day of the year 1."""
    return f"(is_placeholder({text}) OR starts_with({text}, '000'))"


def _numbers(text: str, number: str, lowest: float, highest: float) -> dict[str, str]:
    for scale, pattern in ((1, "%Y%m%d"), (10**6, "%Y%m%d%H%M%S")):
        if 1970_01_01 * scale <= lowest and highest < 2100_01_01 * scale:
            return {"dates such as 20240131": f"epoch_ms(try_strptime({text}, '{pattern}')::TIMESTAMPTZ)"}
    if SPREADSHEET_DAYS[0] <= lowest and highest < SPREADSHEET_DAYS[1]:
        seconds = f"try_cast(({number} - {SPREADSHEET_DAYS[0]}) * 86400 AS BIGINT)"
        return {"spreadsheet day numbers": f"epoch_ms(make_timestamp({seconds} * 1000000)::TIMESTAMPTZ)"}
    # The sizes that part the units are those of live events (`epoch_seconds`), and no real time is near them.
    units = {"nanoseconds": (1e17, 1e-6), "microseconds": (1e14, 1e-3), "milliseconds": (1e11, 1), "seconds": (0, 1e3)}
    factor = " ".join(f"WHEN abs({number}) >= {size} THEN {factor}" for size, factor in units.values())
    unit = next(unit for unit, (size, _) in units.items() if abs(lowest) >= size)
    # A microsecond is added so that rounding error never takes a whole millisecond off.
    return {f"{unit} since 1970": f"try_cast(floor({number} * CASE {factor} END + 0.0007) AS BIGINT)"}


def _spelled_times(rows: Rows, name: str) -> dict[str, str]:
    order = date_order(rows, name)
    formats = ", ".join(map(literal, (*NUMERIC_FORMATS[order], *MONTH_NAME_FORMATS) if order else MONTH_NAME_FORMATS))
    parts = ["date", "hour", "minute", "second", "half", "utc", "shift", "zone"]
    date = "regexp_replace(p.date, '[ ,/.-]+', ' ', 'g')"
    day = f"""CASE WHEN starts_with(p.date, '000') THEN NULL
        WHEN regexp_matches(p.date, '^\\d{{4}}') THEN try_strptime({date}, '%Y %m %d')
        ELSE try_strptime({date}, [{formats}]) END"""
    hour = "coalesce(try_cast(p.hour AS INT), 0)"
    as_iso = f"""strftime({day}, '%Y-%m-%d ')
        || CASE lower(p.half) WHEN 'am' THEN {hour} % 12 WHEN 'pm' THEN {hour} % 12 + 12 ELSE {hour} END
        || coalesce(nullif(p.minute, ''), ':00') || coalesce(nullif(replace(p.second, ',', '.'), ''), ':00')
        || CASE WHEN p.shift <> '' THEN regexp_replace(p.shift, '^(.)(\\d)(:|$)', '\\10\\2\\3')
            WHEN p.utc <> '' THEN 'Z' ELSE ' ' || trim(p.zone, ' []()') END"""
    extracted = f"regexp_extract({identifier(name)}, {literal(SPELLED_TIME)}, {parts})"
    parsed = f"list_transform([{extracted}], lambda p: epoch_ms(try_cast(trim({as_iso}) AS TIMESTAMPTZ)))[1]"
    return {f"{order} dates" if order else "written dates": parsed}


def date_order(rows: Rows, name: str, insist: bool = True) -> str | None:
    """None if no value is written like 01/02/2024. A column that settles it does so for those that cannot."""
    text = identifier(name)
    first, second = (f"try_cast(regexp_extract(date, '{NUMERIC_DATE}', {group}) AS INT)" for group in (1, 2))
    dates, day_first, month_first, either = fetch_row(
        rows.connection,
        f"""SELECT count(a), min(date) FILTER (a BETWEEN 13 AND 31 AND b <= 12),
            min(date) FILTER (b BETWEEN 13 AND 31 AND a <= 12),
            min(date) FILTER (a <> b AND a BETWEEN 1 AND 12 AND b BETWEEN 1 AND 12)
        FROM (SELECT date, {first} AS a, {second} AS b FROM (SELECT DISTINCT {text}[:10] AS date FROM {rows.name}))""",
    )
    if not dates or rows.options.date_order:
        return rows.options.date_order if dates else None

    def example(date: str) -> str:
        return rows.example(name, f"starts_with({text}, {literal(date)})")

    remedy = "Say which is meant with --date-order day-first or --date-order month-first."
    if day_first and month_first:
        raise PolyrecError(f"{example(day_first)} is day-first, but {example(month_first)} is month-first. {remedy}")
    if day_first or month_first:
        rows.date_order = "month-first" if month_first else "day-first"
    order = rows.date_order or next((platform.date_order for platform in rows.platforms), None)
    if either and insist and not order:
        raise PolyrecError(f"{example(either)} could be day-first or month-first, as could all the others. {remedy}")
    return order or "day-first"


def iso_text(milliseconds: str) -> str:
    return f"strftime(make_timestamp_ms({milliseconds}), '%Y-%m-%dT%H:%M:%SZ')"
