"""Gives each attribute column one type: numbers, true and false, lists or text."""

import re

from polyrec.core.errors import PolyrecError
from polyrec.ingest.rows import Rows
from polyrec.ingest.sql import fetch_row, identifier, literal

# Names of columns whose digits are labels, and of those that hold money however they are written.
LABELS = re.compile(
    r"[._](ids?|code|no|number|zip|zipcode|postcode|sku|ean|gtin|upc|isbn|barcode|brand|vendor|category|subcategory"
    r"|class|subclass|department|group|type|area|region|store|occupation)$"
)
MONEY = re.compile(r"[._](price|cost|msrp|rrp)(_(usd|eur|gbp|net|gross))?$")

SPACES = r"[ '’\x{a0}\x{202f}]"  # noqa: RUF001
CURRENCY = r"(?i:[a-z]{0,2}\p{Sc}|[a-z]{3}|rs\.?|kr\.?|zł|kč)"
SPELLINGS = {
    "point": rf"[+-]?((\d+|[1-9]\d{{0,2}}(,\d\d)*((,|{SPACES})\d{{3}})+)(\.\d+)?|\.\d+)([eE][+-]\d\d?)?",
    "comma": rf"[+-]?(\d+|[1-9]\d{{0,2}}((\.|{SPACES})\d{{3}})+)(,\d+)?",
}


def typed_attributes(rows: Rows, prefix: str) -> dict[str, str]:
    """SQL for the value of each attribute, by its name without the prefix."""
    return {name.removeprefix(prefix): _typed(rows, name) for name in rows.attributes(prefix)}


def number_column(rows: Rows, name: str) -> str:
    """SQL for a column that must hold numbers, perhaps with a currency; NULL where a cell holds none."""
    if name not in rows.fields:
        return "NULL::DOUBLE"
    text = f"regexp_replace({identifier(name)}, {literal(rf'^{CURRENCY}{SPACES}?|{SPACES}?{CURRENCY}$')}, '', 'g')"
    signed = f"regexp_replace(replace({text}, '\u2212', '-'), '^\\((.*)\\)$|^(.*\\d)-$', '-\\1\\2')"
    cleaned = f"CASE WHEN regexp_full_match({identifier(name)}, '[\\d.,]+') THEN {identifier(name)} ELSE {signed} END"
    return _number(rows, name, cleaned)


def _typed(rows: Rows, name: str) -> str:
    text = identifier(name)
    either = literal("|".join(SPELLINGS.values()))
    scalars = "len(list_filter(json_type(value, '$[*]'), lambda kind: kind IN ('OBJECT', 'ARRAY', 'NULL'))) = 0"
    digits, numbers, flags, lists = fetch_row(
        rows.connection,
        f"""SELECT bool_or(regexp_matches(value, '\\d')),
            bool_and(regexp_full_match(value, {either}) AND NOT regexp_matches(value, '^0\\d|^\\+?\\d{{12}}')),
            bool_and(lower(value) IN ('true', 'false')),
            bool_and(CASE WHEN starts_with(value, '[') AND json_valid(value) THEN {scalars} ELSE false END)
        FROM (SELECT DISTINCT {text} AS value FROM {rows.name}) WHERE NOT is_placeholder(value)""",
    )
    money = digits and MONEY.search(name)
    if money or (numbers and not LABELS.search(name)):
        number = number_column(rows, name) if money else _number(rows, name, text)
        return f"json_number({number})"
    if flags:
        rows.readings[name] = "true or false"
        return f"try_cast({text} AS BOOLEAN)"
    if lists:
        rows.readings[name] = "list"
        return f"json(try_cast({text} AS JSON))"
    return f"plain_text({text})"


def _number(rows: Rows, name: str, text: str) -> str:
    point, comma = (f"regexp_full_match({text}, {literal(pattern)})" for pattern in SPELLINGS.values())
    with_point = f"try_cast(regexp_replace({text}, {literal(f',|{SPACES}')}, '', 'g') AS DOUBLE)"
    with_comma = f"try_cast(replace(regexp_replace({text}, {literal(f'[.]|{SPACES}')}, '', 'g'), ',', '.') AS DOUBLE)"
    unreadable = f"NOT ({point} OR {comma} OR is_placeholder({identifier(name)}))"
    # 1,234 fits both readings. So does 1.234, but only a file with semicolons is likely to mean thousands by it.
    unclear = f"{point} AND {comma} AND regexp_matches({text}, '{'[.,]' if ';' in rows.separators else ','}')"
    plain = f"regexp_full_match({identifier(name)}, '-?\\d{{1,20}}(\\.\\d{{1,20}})?')"
    all_plain, points, commas, any_unclear, any_unreadable = fetch_row(
        rows.connection,
        f"""SELECT bool_and({plain}), bool_or({point} AND NOT {comma}), bool_or({comma} AND NOT {point}),
            bool_or({unclear}), bool_or({unreadable}) FROM (SELECT DISTINCT {identifier(name)} FROM {rows.name})""",
    )
    if any_unclear and points == commas and not rows.options.decimal:
        raise PolyrecError(
            f"{rows.example(name, unclear)} could have a decimal point or a decimal comma. "
            "Say which with --decimal point or --decimal comma."
        )
    if any_unreadable:
        rows.notes.append(f"{rows.example(name, unreadable)} is not a number; such cells count as empty")
    prefer_comma = commas if points != commas else rows.options.decimal == "comma"
    rows.readings[name] = "number with a decimal comma" if prefer_comma else "number"
    if all_plain and not prefer_comma:
        return f"{identifier(name)}::DOUBLE"
    branches = [f"WHEN {point} THEN {with_point}", f"WHEN {comma} THEN {with_comma}"]
    number = f"CASE {' '.join(reversed(branches) if prefer_comma else branches)} END"
    return f"CASE WHEN strlen({identifier(name)}) < 60 THEN {number} END"
