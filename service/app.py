"""Puts the routes, the console and the gateway together."""

from importlib.metadata import version
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from polyrec.service.analytics.routes import build_router
from polyrec.service.console.pages import add_pages
from polyrec.service.http.errors import ErrorReply
from polyrec.service.http.gateway import Gateway
from polyrec.service.openapi import Api
from polyrec.service.routes import batch, events, insight, items, lists, models, placements, status, users
from polyrec.service.runtime.worker import Worker

ROUTERS = [module.router for module in (lists, batch, insight, placements, events, items, users, models, status)]
FAILURES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": ErrorReply, "description": "The request is refused; the message names the remedy"},
    503: {"model": ErrorReply, "description": "Overload, or the store is down. Retry after `Retry-After` seconds"},
}


def create_app(worker: Worker) -> ASGIApp:
    api = Api(
        title="polyrec",
        version=version("polyrec"),
        description="Ids travel in the query or the body. Keys are needed only once the server has any.",
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        responses=FAILURES,
        lifespan=lambda _: worker.running(),
        exception_handlers=dict.fromkeys((Exception, HTTPException, RequestValidationError), _leave_to_gateway),
        generate_unique_id_function=lambda route: route.name,
    )
    for router in (*ROUTERS, build_router(worker.analytics)):
        api.include_router(router)
    add_pages(api, worker.settings)
    return Gateway(worker, api)


async def _leave_to_gateway(request: Request, error: Exception) -> Response:
    raise error
