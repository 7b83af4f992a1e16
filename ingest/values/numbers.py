"""Reads a column of numbers, with a decimal point or comma and perhaps a currency."""

from polyrec.core.errors import PolyrecError
from polyrec.ingest.rows import Rows
from polyrec.ingest.sql import fetch_row, identifier, literal

SPACES = r"[ '’\x{a0}\x{202f}]"  # noqa: RUF001
CURRENCY = r"(?i:[a-z]{0,2}\p{Sc}|[a-z]{3}|rs\.?|kr\.?|zł|kč)"
TYPED_DIGITS = "".join(map(chr, range(0xFF10, 0xFF1A))) + "\uff0e\uff0c\u2212"  # at full width, and a true minus
SPELLINGS = {
    "point": rf"[+-]?((\d+|[1-9]\d{{0,2}}(,\d\d)*((,|{SPACES})\d{{3}})+)(\.\d+)?|\.\d+)([eE][+-]\d\d?)?",
    "comma": rf"[+-]?(\d+|[1-9]\d{{0,2}}((\.|{SPACES})\d{{3}})+)(,\d+)?",
}


def number_column(rows: Rows, name: str) -> str:
    """SQL for a column that must hold numbers, perhaps with a currency; NULL where a cell holds none."""
    if name not in rows.fields:
        return "NULL::DOUBLE"
    text = f"regexp_replace({identifier(name)}, {literal(rf'^{CURRENCY}{SPACES}?|{SPACES}?{CURRENCY}$')}, '', 'g')"
    signed = (
        f"regexp_replace(translate({text}, '{TYPED_DIGITS}', '0123456789.,-'), '^\\((.*)\\)$|^(.*\\d)-$', '-\\1\\2')"
    )
    cleaned = f"CASE WHEN regexp_full_match({identifier(name)}, '[\\d.,]+') THEN {identifier(name)} ELSE {signed} END"
    return bare_number(rows, name, cleaned)


def bare_number(rows: Rows, name: str, text: str) -> str:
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
    if any_unreadable and name not in rows.readings:
        rows.notes.append(f"{rows.example(name, unreadable)} is not a number; such cells count as empty")
    prefer_comma = commas if points != commas else rows.options.decimal == "comma"
    rows.readings[name] = "number with a decimal comma" if prefer_comma else "number"
    if all_plain and not prefer_comma:
        return f"{identifier(name)}::DOUBLE"
    branches = [f"WHEN {point} THEN {with_point}", f"WHEN {comma} THEN {with_comma}"]
    number = f"CASE {' '.join(reversed(branches) if prefer_comma else branches)} END"
    return f"CASE WHEN strlen({identifier(name)}) < 60 THEN {number} END"
