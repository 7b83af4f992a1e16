"""The way in: every request is admitted, read, routed, answered and counted here."""

import logging
from collections.abc import Mapping
from time import perf_counter

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from polyrec.service.http.access import Guard, route_of
from polyrec.service.http.call import Call, new_request_id
from polyrec.service.http.direct import DirectRoute
from polyrec.service.http.errors import as_request_error
from polyrec.service.http.parsing import parse_json, read_body
from polyrec.service.runtime.limits import Slots
from polyrec.service.runtime.worker import Worker

log = logging.getLogger(__name__)

MAX_BYTES_IN_PROGRESS = 64 * 2**20
JSON = (b"content-type", b"application/json")


class Gateway:
    def __init__(self, worker: Worker, api: ASGIApp, direct: Mapping[tuple[str, str], DirectRoute]) -> None:
        self._worker = worker
        self._api = api
        self._direct = direct
        self._guard = Guard(worker.settings)
        self._room_for_bodies = Slots(MAX_BYTES_IN_PROGRESS)
        self._access_log = worker.settings.access_log

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._api(scope, receive, send)
        started, request_id = perf_counter(), new_request_id()
        method, route, headers = scope["method"], route_of(scope["path"]), dict(scope["headers"])
        body, reply = b"", Reply(send, request_id)
        try:
            call = Call(self._worker, self._guard.admit(method, route, headers), request_id, started)
            if (size := int(headers.get(b"content-length", 0))) or b"transfer-encoding" in headers:
                body = await read_body(receive, size, self._room_for_bodies)
            if direct := self._direct.get((method, route)):
                await reply.send_json(200, await direct.answer(call, scope["query_string"], body))
            else:
                await self._ask_fastapi({**scope, "polyrec.call": call}, body, receive, reply)
        except Exception as error:
            failure = as_request_error(error, request_id)
            if not reply.status:
                extra = [(name.encode(), value.encode()) for name, value in failure.headers.items()]
                await reply.send_json(failure.status, failure.reply().model_dump_json().encode(), *extra)
        finally:
            self._room_for_bodies.give_back(len(body))
        seconds = perf_counter() - started
        self._worker.metrics.count_request(route, reply.status, seconds)
        if self._access_log:
            fields = {"request_id": request_id, "method": method, "route": route, "status": reply.status}
            log.info("Answered", extra={"fields": fields | {"ms": round(seconds * 1000, 3)}})

    async def _ask_fastapi(self, scope: Scope, body: bytes, receive: Receive, reply: "Reply") -> None:
        if body:
            parse_json(body)
            scope["headers"] = [JSON, *scope["headers"]]
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        await self._api(scope, replay, reply.forward)


class Reply:
    """Adds the request id to what is sent, and remembers the status."""

    __slots__ = ("_request_id", "_send", "status")

    def __init__(self, send: Send, request_id: str) -> None:
        self._send = send
        self._request_id = (b"x-request-id", request_id.encode())
        self.status = 0

    async def send_json(self, status: int, body: bytes, *extra: tuple[bytes, bytes]) -> None:
        self.status = status
        headers = [JSON, (b"content-length", b"%d" % len(body)), self._request_id, *extra]
        await self._send({"type": "http.response.start", "status": status, "headers": headers})
        await self._send({"type": "http.response.body", "body": body})

    async def forward(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status = message["status"]
            message["headers"] = [*message.get("headers", ()), self._request_id]
        await self._send(message)
