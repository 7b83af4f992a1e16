"""The way in: every request is admitted, read, routed, answered and counted here."""

import logging
from time import perf_counter

from fastapi import FastAPI
from starlette.types import Message, Receive, Scope, Send

from polyrec.service.http.access import PUBLIC_ROUTES, Guard, Role, role_needed, route_of
from polyrec.service.http.bodies import MAX_BODY_BYTES, BodyReader
from polyrec.service.http.call import Call, new_request_id
from polyrec.service.http.cors import preflight_headers, reply_headers
from polyrec.service.http.direct import described_routes, direct_routes, query_names
from polyrec.service.http.errors import as_request_error
from polyrec.service.http.parsing import parse_json, parse_query
from polyrec.service.http.public import MAX_PUBLIC_BODY_BYTES
from polyrec.service.runtime.worker import Worker

log = logging.getLogger(__name__)

JSON = (b"content-type", b"application/json")


class Gateway:
    def __init__(self, worker: Worker, api: FastAPI) -> None:
        self._worker = worker
        self._api = api
        self._direct = direct_routes(api)
        if unchecked := [route for route in PUBLIC_ROUTES if ("POST", route) not in self._direct]:
            raise TypeError(f"{unchecked} must be direct, since only direct routes check the public key's bounds")
        routes = described_routes(api).items()
        self._query_names = {key: query_names(route) for key, route in routes if role_needed(*key)}
        self._guard = Guard(worker.settings)
        self._bodies = BodyReader()
        self._access_log = worker.settings.access_log

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._api(scope, receive, send)
        started, request_id = perf_counter(), new_request_id()
        method, route, headers = scope["method"], route_of(scope["path"]), dict(scope["headers"])
        body, reply = b"", Reply(send, request_id, headers.get(b"origin"))
        try:
            if method == "OPTIONS" and b"origin" in headers:
                self._guard.admit_preflight(route, headers)
                await reply.send_json(200, b"{}", *preflight_headers(headers))
            else:
                role = self._guard.admit(method, route, headers, scope["query_string"])
                call = Call(self._worker, role, request_id, started, scope)
                if (size := int(headers.get(b"content-length", 0))) or b"transfer-encoding" in headers:
                    limit = MAX_BODY_BYTES if role > Role.PUBLIC else MAX_PUBLIC_BODY_BYTES
                    body = await self._bodies.read(receive, size, limit)
                if direct := self._direct.get((method, route)):
                    await reply.send_json(200, await direct.answer(call, scope["query_string"], body))
                else:
                    await self._ask_fastapi({**scope, "polyrec.call": call}, body, receive, reply)
        except Exception as error:
            failure = as_request_error(error, request_id)
            if not reply.status:
                extra = [(name.encode(), value.encode()) for name, value in failure.headers.items()]
                await reply.send_json(failure.status, failure.as_json(), *extra)
        finally:
            if body:
                self._bodies.release(body)
        seconds = perf_counter() - started
        self._worker.metrics.count_request(route, reply.status, seconds)
        if self._access_log:
            fields = {"request_id": request_id, "method": method, "route": route, "status": reply.status}
            log.info("Answered", extra={"fields": fields | {"ms": round(seconds * 1000, 3)}})

    async def _ask_fastapi(self, scope: Scope, body: bytes, receive: Receive, reply: "Reply") -> None:
        if (names := self._query_names.get((scope["method"], scope["path"]))) is not None:
            parse_query(scope["query_string"], names)
        if body:
            parse_json(body)
            scope["headers"] = [JSON, *scope["headers"]]
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        await self._api(scope, replay, reply.forward)


class Reply:
    """Adds the request id and the CORS headers to what is sent, and remembers the status."""

    __slots__ = ("_headers", "_send", "status")

    def __init__(self, send: Send, request_id: str, origin: bytes | None) -> None:
        self._send = send
        self._headers = [(b"x-request-id", request_id.encode())]
        if origin is not None:
            self._headers += reply_headers(origin)
        self.status = 0

    async def send_json(self, status: int, body: bytes, *extra: tuple[bytes, bytes]) -> None:
        self.status = status
        headers = [JSON, (b"content-length", b"%d" % len(body)), *self._headers, *extra]
        await self._send({"type": "http.response.start", "status": status, "headers": headers})
        await self._send({"type": "http.response.body", "body": body})

    async def forward(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status = message["status"]
            message["headers"] = [*message.get("headers", ()), *self._headers]
        await self._send(message)
