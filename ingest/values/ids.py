"""What makes an id, and which texts only stand for a missing one."""

from collections.abc import Sequence

from polyrec.core.schema.values import MAX_ID_LENGTH
from polyrec.ingest.rows import Rows
from polyrec.ingest.sql import fetch_row, identifier, literal, one_of
from polyrec.ingest.values.cells import PLACEHOLDERS

NO_ITEM = ("null", "(null)", "undefined", "(not set)", "<na>", "#n/a")
NOBODY = (
    *NO_ITEM,
    *PLACEHOLDERS.split(),
    *("(none)", "not set", "(other)", "unknown", "anonymous", "guest", "false", "[object object]"),
    "00000000-0000-0000-0000-000000000000",
)
# These are someone's id in some shops, and everyone's who has none in others.
DOUBTFUL = ("0", "0.0", "-1", "-1.0", "na")
# From wide to narrow: a user has several browsers, and a browser several sessions.
OWNERS = ("user_id", "visitor_id", "session_id", "order_id", "event_id")
# How many times more of these than anyone else an id must have to be taken for a crowd, and at least how many.
CROWD = {"order_id": (2.5, 3), "visitor_id": (3, 3), "session_id": (3, 3), "position": (4, 10)}


def id_column(rows: Rows, name: str) -> str:
    """SQL for an id. A data frame writes every whole number as `7.0` once one is missing; that is undone."""
    if name not in rows.fields:
        return rows.column(name)
    column = identifier(name)
    if placeholders := _placeholders(rows, name):
        column = f"(CASE WHEN NOT {one_of(column, placeholders)} THEN {column} END)"
    some = f"SELECT 1 FROM {rows.name} WHERE {column} IS NOT NULL LIMIT 1"
    other = f"SELECT 1 FROM {rows.name} WHERE NOT regexp_full_match({column}, '\\d+\\.0') LIMIT 1"
    if not rows.connection.execute(other).fetchall() and rows.connection.execute(some).fetchall():
        rows.readings[name] = "text, without the .0 that every value ends in"
        column += "[:-3]"
    if placeholders:
        rows.readings[name] = f"{rows.readings.get(name, 'text')}; none where it is {' or '.join(placeholders)}"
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


def _placeholders(rows: Rows, name: str) -> list[str]:
    """Taken as an id, one of these would make one user, order or product of all the rows that have none."""
    words = NO_ITEM if name == "item_id" else (*NOBODY, *DOUBTFUL)
    found = rows.connection.execute(
        f"FROM (SELECT DISTINCT {name} AS id FROM {rows.name} WHERE {one_of(f'lower({name})', words)}) ORDER BY id"
    ).fetchall()
    texts = [text for (text,) in found]
    certain = [text for text in texts if text.lower() not in DOUBTFUL or (text.isalpha() and name not in OWNERS[:2])]
    return [text for text in texts if text in certain or _is_crowd(rows, name, text, texts)]


def _is_crowd(rows: Rows, name: str, text: str, suspects: list[str]) -> bool:
    """Whether an id has several owners, or far more orders, sessions or rows than any other."""
    if name == "group_id" or rows.table != "events":
        return name == "group_id" and _stands_out(rows, name, text, suspects, "position", 1.01, 2)
    wider = [other for other in OWNERS[: OWNERS.index(name)] if other in rows.fields]
    signs = dict.fromkeys(wider, (1.01, 2)) | {
        other: limits
        for other, limits in CROWD.items()
        if other in (*rows.fields, "position") and other not in (name, *wider)
    }
    if name == "user_id" and "visitor_id" in rows.fields:
        signs["if(contains(visitor_id, '@'), lower(visitor_id), NULL)"] = (1.01, 2)
    mine, most = fetch_row(
        rows.connection,
        f"""SELECT max(size) FILTER (id = {literal(text)}), max(size)
        FROM (SELECT {name} AS id, count(*) AS size FROM {rows.name} WHERE {name} IS NOT NULL GROUP BY id)""",
    )
    # Counting the distinct values of every id is slow, and a crowd has many rows.
    is_large = bool(wider) or mine * 10 >= most
    return is_large and any(_stands_out(rows, name, text, suspects, sign, *limits) for sign, limits in signs.items())


def _stands_out(rows: Rows, name: str, text: str, suspects: list[str], sign: str, factor: float, least: int) -> bool:
    count = "count(*)" if sign == "position" else f"count(DISTINCT hash({sign})) FILTER ({sign} IS NOT NULL)"
    mine = fetch_row(rows.connection, f"SELECT {count} FROM {rows.name} WHERE {name} = {literal(text)}")[0]
    others = f"SELECT {count} AS size FROM {rows.name} WHERE NOT {one_of(name, suspects)} GROUP BY {name}"
    return mine >= least and mine >= factor * (fetch_row(rows.connection, f"SELECT max(size) FROM ({others})")[0] or 0)
