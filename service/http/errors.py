"""Turns every failure into one JSON reply that names the field and the remedy."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field, ValidationError
from starlette.exceptions import HTTPException

from polyrec.core.errors import BundleError, PolyrecError, StoreUnavailableError
from polyrec.core.home import HomeBusyError

log = logging.getLogger(__name__)

RETRY_SECONDS = 1
MAX_PROBLEMS = 20_000
MAX_SHOWN_NAME = 100
QUERY_FIELDS = {"user_id", "item_id", "lambda", "n", "kind"}


class Problem(BaseModel):
    message: str = Field(description="The cause and the remedy")
    field: str | None = Field(description="The field at fault, such as `lambda` or `events[3].item_id`")
    needs: str | None = Field(None, description="Present if a stronger key would do: the weakest such, as `read`")


class ErrorReply(BaseModel):
    error: Problem


class RequestError(PolyrecError):
    def __init__(
        self,
        status: int,
        message: str,
        field: str | None = None,
        headers: Mapping[str, str] | None = None,
        needs: str | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.field = field
        self.headers = headers or {}
        self.needs = needs

    def as_json(self) -> bytes:
        problem = Problem(message=str(self), field=self.field, needs=self.needs)
        return ErrorReply(error=problem).model_dump_json(exclude_defaults=True).encode()


def try_later(message: str) -> RequestError:
    return RequestError(503, message, headers={"retry-after": str(RETRY_SECONDS)})


def overloaded() -> RequestError:
    return try_later("The service is overloaded. Retry in a moment, or add workers.")


def invalid(error: ValidationError, given: Any) -> RequestError:
    if error.error_count() > MAX_PROBLEMS:
        return RequestError(422, "Thousands of values in the body are invalid. Send a few to learn why, or see /docs.")
    return _first_problem(error.errors(include_url=False, include_context=False, include_input=False), given)


def as_request_error(error: Exception, request_id: str) -> RequestError:
    match error:
        case RequestError():
            return error
        case RequestValidationError():
            problems = [problem | {"loc": problem["loc"][1:]} for problem in error.errors()]
            first = error.errors()[0]["loc"]
            return _first_problem(problems, error.body if first[0] == "body" else dict.fromkeys(first[1:2]))
        case HTTPException(status_code=404 | 405, detail="Not Found" | "Method Not Allowed"):
            message = "No route has this method and path. See /docs; ids go in the query or the body."
            return RequestError(error.status_code, message, headers=error.headers)
        case HTTPException():
            return RequestError(error.status_code, str(error.detail), headers=error.headers)
        case StoreUnavailableError() | HomeBusyError():
            return try_later(str(error))
        case BundleError():
            return RequestError(409, str(error))
        case PolyrecError():
            return RequestError(400, str(error))
    log.error("A request failed", exc_info=error, extra={"fields": {"request_id": request_id}})
    if isinstance(error, OSError):
        return try_later(f"The home folder cannot be used ({error.strerror}). Check its disk, then retry.")
    return RequestError(500, f"polyrec failed. Its log has the details under request id {request_id}.")


def _first_problem(problems: Sequence[Mapping[str, Any]], given: Any) -> RequestError:
    """Each alternative of a union reports its own problem. The one that got furthest is what the caller meant."""
    paths = [_path(problem, given) for problem in problems[:50]]
    related = [
        (path, problem) for path, problem in zip(paths, problems, strict=False) if path[: len(paths[0])] == paths[0]
    ]
    path, problem = max(related, key=lambda pair: (len(pair[0]), not pair[1]["type"].endswith("_type")))
    field = "".join(f"[{part}]" if isinstance(part, int) else f".{part[:MAX_SHOWN_NAME]}" for part in path)[1:] or None
    return RequestError(422, _sentence(field, problem), field)


def _path(problem: Mapping[str, Any], given: Any) -> list[str | int]:
    """The problem's location, without the names of union alternatives that pydantic mixes into it."""
    path = []
    for part in problem["loc"]:
        if (isinstance(given, dict) and part in given) or (isinstance(given, list) and isinstance(part, int)):
            path.append(part)
            given = given[part]
    if problem["type"] == "missing" and problem["loc"] and path[-1:] != [problem["loc"][-1]]:
        path.append(problem["loc"][-1])
    return path


def _sentence(field: str | None, problem: Mapping[str, Any]) -> str:
    if field is None and problem["type"] != "value_error":
        return "The body should be a JSON object. See /docs for its fields."
    match problem["type"]:
        case "missing":
            return f"{field} is missing. Add it."
        case "extra_forbidden" if field in QUERY_FIELDS:
            return f"{field} is not a field of this body. List routes take it in the query, as ?{field}=."
        case "extra_forbidden":
            return f"{field} is not a known field. Correct its spelling or remove it; /docs lists the fields."
        case "model_type":
            return f"{field} should be a JSON object."
        case "too_long":
            return f"{field}: {problem['msg'].partition(' after validation')[0]}. Send fewer in one request."
    text = problem["msg"].removeprefix("Value error, ")
    if text.startswith("Input should"):
        return f"{field}{text.removeprefix('Input')}."
    return f"{field or 'The body'}: {text}."
