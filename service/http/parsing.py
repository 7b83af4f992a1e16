"""Parses a request's query and body, and refuses what is past a limit before any work is spent on it."""

from collections.abc import Set
from typing import Any, TypeVar
from urllib.parse import unquote_plus

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from polyrec.core.spelling import likely_name
from polyrec.service.http.access import KEY_PARAMETER
from polyrec.service.http.errors import MAX_SHOWN_NAME, QUERY_FIELDS, RequestError, invalid

MAX_DEPTH = 10
MAX_VALUES = 300_000
# What other APIs call our parameters.
SYNONYMS = {
    **dict.fromkeys(("user", "uid", "customer_id", "visitor_id"), "user_id"),
    **dict.fromkeys(("item", "product_id", "sku"), "item_id"),
    **dict.fromkeys(("limit", "count", "size", "k", "top_k", "num", "numresults"), "n"),
    **dict.fromkeys(("offset", "page", "skip"), "cursor"),
    "diversity": "lambda",
    "query": "q",
}

Model = TypeVar("Model", bound=BaseModel)


def parse_query(query_string: bytes, known: Set[str], body_fields: Set[str] = frozenset()) -> dict[str, str]:
    """A faster parse_qsl that refuses unknown names. An empty value is a missing one, and the last of a name counts."""
    values = {}
    for pair in query_string.decode(errors="replace").split("&"):
        name, _, value = pair.partition("=")
        if name not in known and (name := unquote_plus(name)) not in known and pair and name != KEY_PARAMETER:
            raise _unknown_parameter(name[:MAX_SHOWN_NAME], known, body_fields)
        if value:
            values[name] = unquote_plus(value) if "%" in value or "+" in value else value
    return values


def parse_json(body: bytes) -> Any:
    """Whatever the Content-Type says, since `curl -d` calls JSON a form."""
    try:
        value = from_json(body, allow_inf_nan=False)
    except ValueError as error:
        raise RequestError(400, f"The body is not valid UTF-8 JSON: {error}. Correct it and send it again.") from None
    _check_shape(value)
    return value


def validate(model: type[Model], given: Any) -> Model:
    try:
        return model.__pydantic_validator__.validate_python(given)
    except ValidationError as error:
        raise invalid(error, given) from None


def _unknown_parameter(name: str, known: Set[str], body_fields: Set[str]) -> RequestError:
    meant = name if name in body_fields else SYNONYMS.get(name.lower()) or likely_name(name, {*known, *body_fields})
    if name in QUERY_FIELDS:  # right for another route, so no slip of the pen
        meant = None
    if meant in known:
        remedy = f"Did you mean {meant}?"
    elif meant in body_fields:
        remedy = f"Send {meant} in the JSON body."
    else:
        remedy = f"This route takes {', '.join(sorted(known)) or 'none'}."
        remedy += " Conditions on items go in the JSON body's filter." if "filter" in body_fields else ""
    return RequestError(422, f"{name} is not a query parameter. {remedy}", name)


def _check_shape(value: Any) -> None:
    level, count = [value], 0
    for _ in range(MAX_DEPTH + 1):
        containers = [part.values() if type(part) is dict else part for part in level if type(part) in (dict, list)]
        if not containers:
            return
        count += sum(map(len, containers))
        if count > MAX_VALUES:
            raise RequestError(413, f"The body holds over {MAX_VALUES:,} values. Split it into several requests.")
        level = [child for container in containers for child in container]
    raise RequestError(400, f"The body nests deeper than {MAX_DEPTH} levels. Flatten it; /docs gives its shape.")
