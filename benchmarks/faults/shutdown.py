"""SIGTERM while long batches are running and while the bodies of writes are still arriving."""

import json
import time
from collections.abc import Iterator
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

from benchmarks.faults import processes
from benchmarks.faults.audit import audit
from benchmarks.faults.load import NO_REPLY, Load, new_event
from benchmarks.faults.rig import Outcome, Rig

EACH = 8


def run(rig: Rig) -> Iterator[Outcome]:
    for workers in (1, 2):
        events = [new_event(item) for item in rig.shop.items(EACH)]
        batch = {"requests": [{"user_id": rig.shop.user(), "n": 50} for _ in range(1000)]}
        with rig.service(workers=workers) as service:
            family = processes.family(service.process.pid)
            with Load(rig.shop, [service.url]) as load:
                load.wait_until_healthy()
                writes = [_begin(service.url, "/events", {"events": [event]}) for event in events]
                batches = [_begin(service.url, "/recommend/batch", batch) for _ in range(EACH)]
                time.sleep(0.5)
                for connection in batches:
                    connection.send(b" ")
                service.process.terminate()
                began = time.monotonic()
                time.sleep(1)
                for connection in writes:
                    connection.send(b" ")
                statuses = [_status(connection) for connection in writes + batches]
                status = service.process.wait(60)
                seconds = round(time.monotonic() - began, 2)
                processes.kill(strays := processes.survivors(family, seconds=5))
                service.start()  # for the callers who are retrying
            figures, promises = audit(service.home, load.acknowledged() + events)
            yield Outcome(
                f"{workers} worker{'s' * (workers > 1)}",
                {"in_flight": len(statuses), "answered": statuses.count(200), "exit_s": seconds, **figures},
                promises
                | {
                    "requests in flight are answered": set(statuses) == {200},
                    "no other request gets an error": load.statuses() <= {200, NO_REPLY},
                    "it exits cleanly": status == 0 and not strays and not service.errors(),
                },
            )


def _begin(url: str, path: str, body: object) -> HTTPConnection:
    """Sends all but the request's last byte, which is a space."""
    connection, content = HTTPConnection(urlsplit(url).netloc, timeout=60), json.dumps(body).encode()
    connection.request("POST", path, content, {"Content-Length": str(len(content) + 1)})
    return connection


def _status(connection: HTTPConnection) -> int:
    try:
        reply = connection.getresponse()
        reply.read()
        return reply.status
    except (OSError, HTTPException):
        return NO_REPLY
    finally:
        connection.close()
