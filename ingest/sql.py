"""Small helpers for writing DuckDB statements."""

from collections.abc import Iterable, Mapping
from typing import Any

from duckdb import DuckDBPyConnection


def literal(text: str) -> str:
    return "'" + text.replace("\0", "").replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def one_of(expression: str, words: Iterable[str]) -> str:
    return f"{expression} IN ({', '.join(map(literal, words))})"


def first_that_holds(conditions: Mapping[str, str]) -> str:
    """The key of the first true condition, else NULL."""
    branches = " ".join(f"WHEN {condition} THEN {literal(key)}" for key, condition in conditions.items())
    return f"CASE {branches} END" if branches else "NULL::VARCHAR"


def json_object(fields: Mapping[str, str]) -> str:
    pairs = ", ".join(f"{literal(name)}, {value}" for name, value in fields.items())
    return f"json_object({pairs})"


def without_nulls(json: str) -> str:
    return f"json_merge_patch('{{}}', {json})"


def fetch_row(connection: DuckDBPyConnection, query: str) -> tuple[Any, ...]:
    return connection.execute(query).fetchall()[0]


def json_pointer(keys: Iterable[str]) -> str:
    pointer = "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys)
    return literal(pointer or "$")


def json_patch(fields: Mapping[str, str], conditions: Mapping[str, str]) -> str:
    """An object that has a key with a condition only where that holds."""
    if set(conditions.values()) <= {"true"}:
        return json_object(fields)
    pairs = (
        f"CASE WHEN {conditions.get(name, 'true')} THEN (json_object({literal(name)}, {value})::VARCHAR)[2:-2] END"
        for name, value in fields.items()
    )
    return f"('{{' || concat_ws(',', {', '.join(pairs)}) || '}}')::JSON"
