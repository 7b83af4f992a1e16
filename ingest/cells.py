"""The spellings of nothing, yes and no, and what makes an id."""

from collections.abc import Sequence

from duckdb import DuckDBPyConnection

from polyrec.core.schema.values import MAX_ID_LENGTH, MAX_TEXT_LENGTH
from polyrec.ingest.rows import Rows
from polyrec.ingest.sql import fetch_row, one_of

BLANK = r"[\pZ\p{Cc}\x{feff}]"
YES = "1 1.0 true t yes y on x ja oui si sí wahr vrai available instock active enabled published continue notify"
YES_SOON = "preorder backorder onbackorder limitedavailability"
NO = "0 0.0 false f no n off nein non falsch faux unavailable notavailable outofstock soldout deny"
WITHDRAWN = "draft archived inactive disabled unpublished unlisted hidden private deleted discontinued trash"
# What stands for a missing number or time. User ids, item ids and other text keep these as they are.
PLACEHOLDERS = "na n/a nan null none nil nat - – — ? inf -inf infinity #n/a #value! #div/0! #ref! #name? #num!"  # noqa: RUF001


def define_cell_macros(connection: DuckDBPyConnection) -> None:
    word = "regexp_replace(lower(text), '[ _-]', '', 'g')"
    connection.execute(
        f"""
        CREATE MACRO cell_text(cell) AS CASE
            WHEN unicode(cell) BETWEEN 33 AND 126 AND unicode(cell[-1]) BETWEEN 33 AND 126 AND cell <> '\\N' THEN cell
            WHEN cell <> '\\N' THEN nullif(regexp_replace(cell, '^{BLANK}+|{BLANK}+$', '', 'g'), '') END;
        CREATE MACRO plain_text(text) AS replace(nfc_normalize(left(text, {MAX_TEXT_LENGTH})), chr(160), ' ');
        CREATE MACRO is_placeholder(text) AS {one_of("lower(text)", PLACEHOLDERS.split())};
        CREATE MACRO is_withdrawn(text) AS {one_of(word, [*WITHDRAWN.split(), "soldout", "outofstock", "unavailable"])};
        CREATE MACRO json_number(number) AS regexp_replace(number::VARCHAR, '\\.0$', '')::JSON;
        CREATE MACRO yes_or_no(text) AS CASE
            WHEN {one_of(word, f"{YES} {YES_SOON}".split())} THEN true
            WHEN {one_of(word, f"{NO} {WITHDRAWN}".split())} THEN false
            WHEN regexp_full_match(text, '-?\\d+(\\.0)?') THEN text::DOUBLE > 0 END;
        """
    )


def id_column(rows: Rows, name: str) -> str:
    """SQL for an id. A data frame writes every whole number as `7.0` once one is missing; that is undone."""
    column = rows.column(name)
    if name in rows.fields and name not in ("user_id", "item_id"):
        # Taken as an id, NULL or NaN would make one order, or one product, of all the rows that have none.
        column = f"(CASE WHEN NOT is_placeholder({column}) THEN {column} END)"
    some = f"SELECT 1 FROM {rows.name} WHERE {column} IS NOT NULL LIMIT 1"
    other = f"SELECT 1 FROM {rows.name} WHERE NOT regexp_full_match({column}, '\\d+\\.0') LIMIT 1"
    if name in rows.fields and fetch_row(rows.connection, f"SELECT exists({some}) AND NOT exists({other})")[0]:
        rows.readings[name] = "text, without the .0 that every value ends in"
        return f"{column}[:-3]"
    return column


def id_problems(rows: Rows, names: Sequence[str]) -> dict[str, str]:
    problems = {}
    for name in names:
        if name in rows.fields:
            too_long = f"strlen({name}) > {MAX_ID_LENGTH} AND length({name}) > {MAX_ID_LENGTH}"
            problems[f"{name} longer than {MAX_ID_LENGTH} characters"] = too_long
            problems[f"{name} rounded by a spreadsheet, as in 4.71E+12"] = (
                f"contains({name}, 'E+') AND regexp_full_match({name}, '\\d[.,]\\d+E\\+\\d\\d')"
            )
    return problems
