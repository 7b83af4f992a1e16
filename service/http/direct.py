"""Calls the routes marked `@direct` without FastAPI's per-request machinery, which would cost as much as a list."""

import inspect
from collections.abc import Awaitable, Callable
from functools import lru_cache
from typing import Any, TypeVar, get_type_hints

from fastapi import FastAPI
from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import RouteContext, iter_route_contexts
from pydantic import BaseModel

from polyrec.core.schema.batch import BatchBody, ListBody
from polyrec.service.http.access import Role
from polyrec.service.http.call import Call, current_call
from polyrec.service.http.parsing import parse_json, parse_query, validate
from polyrec.service.http.public import check_public

LARGE_BODY_BYTES = 2**14  # larger ones are parsed off the loop
# A page sends the same body for every visitor, and what is prepared for it is found again by its identity.
CACHED_MODELS = (ListBody, BatchBody)
CACHED_BODY_BYTES = 2**12
CACHED_BODIES = 256

Endpoint = TypeVar("Endpoint", bound=Callable[..., Awaitable[bytes | BaseModel]])

_marked: set[Callable[..., Any]] = set()


def direct(endpoint: Endpoint) -> Endpoint:
    """Goes below the router's decorator, so that the route is in OpenAPI as usual.

    The endpoint takes `call`, `query` (a model; optional) and `body` (a model, which it must not change). It returns
    JSON that is already bytes, or a model, of which the fields that were set are sent.
    """
    _marked.add(endpoint)
    return endpoint


class DirectRoute:
    def __init__(self, route: RouteContext) -> None:
        self._path, self._endpoint = str(route.path), route.dependant.call
        parameters, hints = inspect.signature(self._endpoint).parameters, get_type_hints(self._endpoint)
        if any(needed.call is not current_call for needed in route.dependant.dependencies):
            raise TypeError(f"{self._path} has dependencies, which a direct route would skip")
        if list(parameters) not in (["call", "body"], ["call", "query", "body"]) or route.status_code:
            raise TypeError(f"{self._path} is direct, so it takes only call, query and body, and answers with 200")
        self._query_model: type[BaseModel] | None = hints.get("query")
        self._query_names = query_names(route)
        self._body_model: type[BaseModel] = hints["body"]
        self._body_fields = frozenset(self._body_model.model_fields)
        self._default_body = parameters["body"].default
        self._cached_bytes = CACHED_BODY_BYTES if issubclass(self._body_model, CACHED_MODELS) else -1
        self._parse_cached = lru_cache(CACHED_BODIES)(self._parse_body)

    async def answer(self, call: Call, query_string: bytes, text: bytes) -> bytes:
        given = parse_query(query_string, self._query_names, self._body_fields)
        query = self._query_model and validate(self._query_model, given)
        if len(text) <= self._cached_bytes:
            body = self._parse_cached(text)
        elif len(text) <= LARGE_BODY_BYTES:
            body = self._parse_body(text)
        else:
            body = await call.worker.parses.run(self._parse_body, text)
        if call.role is Role.PUBLIC:
            check_public(call, self._path, query, body)
        reply = await (self._endpoint(call, body) if query is None else self._endpoint(call, query, body))
        return reply if isinstance(reply, bytes) else reply.model_dump_json(by_alias=True, exclude_unset=True).encode()

    def _parse_body(self, text: bytes) -> Any:
        given = parse_json(text) if text else None
        if not given and type(given) in (dict, type(None)) and self._default_body is not inspect.Parameter.empty:
            return self._default_body
        return validate(self._body_model, {} if given is None else given)


def described_routes(api: FastAPI) -> dict[tuple[str, str], RouteContext]:
    """By method and path: those in OpenAPI, so not the pages."""
    routes = [route for route in iter_route_contexts(api.routes) if getattr(route, "include_in_schema", False)]
    return {(method, str(route.path)): route for route in routes for method in route.methods or ()}


def direct_routes(api: FastAPI) -> dict[tuple[str, str], DirectRoute]:
    return {key: DirectRoute(route) for key, route in described_routes(api).items() if route.endpoint in _marked}


def query_names(route: RouteContext) -> frozenset[str]:
    return frozenset(parameter.alias for parameter in get_flat_params(route.dependant))
