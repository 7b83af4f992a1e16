"""What browsers load: the console, the API reference, the script for sites, and the demo's storefront."""

from pathlib import Path

from fastapi import FastAPI, Request, Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from polyrec.core.settings import Settings

STATIC = Path(__file__).parent / "static"

# Only pictures may come from another host, since the catalogue names them.
CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data: http: https:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
HEADERS = {
    "Content-Security-Policy": CONTENT_SECURITY_POLICY,
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    # Browsers revalidate each file, so that an upgrade never mixes old and new modules.
    "Cache-Control": "no-cache",
}


class ConsoleFiles(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(HEADERS)
        return response


def add_pages(app: FastAPI, settings: Settings) -> None:
    files = ConsoleFiles(directory=STATIC)

    @app.get("/", include_in_schema=False)
    async def console(request: Request) -> Response:
        return await files.get_response("index.html", request.scope)

    @app.get("/docs", include_in_schema=False)
    async def reference(request: Request) -> Response:
        return await files.get_response("docs.html", request.scope)

    @app.get("/polyrec.js", include_in_schema=False)
    async def script(request: Request) -> Response:
        response = await files.get_response("polyrec.js", request.scope)
        response.headers["Cache-Control"] = "public, max-age=3600"  # a site loads it on every page
        return response

    app.mount("/static", files)
    if settings.storefront:
        from polyrec.service.storefront.pages import add_storefront  # only the demo loads a template engine

        add_storefront(app)
