"""Calls the routes that take a body without FastAPI's per-request machinery, which would cost as much as a list.

Such a route is declared as usual, and so appears in OpenAPI. Its parameters are `call`, `query` (a model; optional) and
`body` (a model). It returns a model, or JSON that is already bytes.
"""

import inspect
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, get_type_hints

from fastapi import APIRouter
from fastapi.routing import APIRoute
from pydantic import BaseModel

from polyrec.service.http.call import Call
from polyrec.service.http.errors import RequestError
from polyrec.service.http.parsing import parse_json, parse_query, validate

LARGE_BODY_BYTES = 2**16  # larger ones are parsed off the loop


class DirectRoute:
    def __init__(self, endpoint: Callable[..., Awaitable[bytes | BaseModel]]) -> None:
        hints = get_type_hints(endpoint)
        self._endpoint = endpoint
        self._query_model: type[BaseModel] | None = hints.get("query")
        self._body_model: type[BaseModel] = hints["body"]
        self._body_fields = frozenset(self._body_model.model_fields)
        self._default_body = inspect.signature(endpoint).parameters["body"].default

    async def answer(self, call: Call, query_string: bytes, body: bytes) -> bytes:
        if len(body) > LARGE_BODY_BYTES:
            parsed = await call.worker.parses.run(self._parse_body, body)
        else:
            parsed = self._parse_body(body)
        if self._query_model is None:
            reply = await self._endpoint(call, parsed)
        else:
            query = parse_query(query_string)
            if not self._body_fields.isdisjoint(query):
                name = min(self._body_fields.intersection(query))
                raise RequestError(422, f"{name} is not a query parameter. Send it in the JSON body.", name)
            reply = await self._endpoint(call, validate(self._query_model, query), parsed)
        return reply if isinstance(reply, bytes) else reply.model_dump_json().encode()

    def _parse_body(self, body: bytes) -> Any:
        given = parse_json(body) if body else None
        if not given and type(given) in (dict, type(None)) and self._default_body is not inspect.Parameter.empty:
            return self._default_body
        return validate(self._body_model, {} if given is None else given)


def direct_routes(routers: Iterable[APIRouter]) -> dict[tuple[str, str], DirectRoute]:
    return {
        (method, route.path): DirectRoute(route.endpoint)
        for router in routers
        for route in router.routes
        if isinstance(route, APIRoute) and "body" in inspect.signature(route.endpoint).parameters
        for method in route.methods or ()
    }
