"""Reads a request's query and body, and refuses what is past a limit before any work is spent on it."""

import asyncio
from typing import Any, TypeVar
from urllib.parse import unquote_plus

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json
from starlette.types import Receive

from polyrec.service.http.errors import RequestError, invalid
from polyrec.service.runtime.limits import Slots

MAX_BODY_BYTES = 8 * 2**20
MAX_BODY_SECONDS = 30
MAX_DEPTH = 10
MAX_VALUES = 300_000

Model = TypeVar("Model", bound=BaseModel)


def parse_query(query_string: bytes) -> dict[str, str]:
    """A faster parse_qsl. An empty value is a missing one, and the last of a name counts."""
    values = {}
    for pair in query_string.decode(errors="replace").split("&"):
        name, _, value = pair.partition("=")
        if value:
            values[name] = unquote_plus(value) if "%" in value or "+" in value else value
    return values


async def read_body(receive: Receive, declared_size: int, room: Slots) -> bytes:
    """Takes one of `room` for each byte. The caller gives them back when it is done with the body."""
    _check_size(declared_size)
    body = bytearray()
    try:
        async with asyncio.timeout(MAX_BODY_SECONDS):
            while (message := await receive())["type"] == "http.request":
                _check_size(len(body) + len(message["body"]))
                room.take(len(message["body"]))
                body += message["body"]
                if not message["more_body"]:
                    whole, body = bytes(body), bytearray()
                    return whole
        raise RequestError(400, "The connection closed before the body ended. Send the request again.")
    except TimeoutError:
        raise RequestError(408, f"The body took over {MAX_BODY_SECONDS} seconds to arrive. Send it again.") from None
    finally:
        room.give_back(len(body))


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


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise RequestError(413, f"The body is larger than {MAX_BODY_BYTES >> 20} MiB. Split it into several requests.")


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
