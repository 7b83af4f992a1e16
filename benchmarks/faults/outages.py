"""A Redis that is stopped, frozen or emptied. The service is never restarted."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from benchmarks.faults.audit import audit, in_log
from benchmarks.faults.load import Answer, Load, slowest_ms
from benchmarks.faults.rig import Outcome, Rig, Service
from tests.support.redis import RedisServer, running_redis

OUTAGE_SECONDS = 6
NOTICED_SECONDS = 0.5
DEGRADED_WITHIN_MS = 250
ARCHIVED_WITHIN_SECONDS = 5


def run(rig: Rig) -> Iterator[Outcome]:
    with running_redis() as redis, rig.service(redis) as service:
        yield ride_out(rig, [service], "stopped", stopped(redis))
        yield ride_out(rig, [service], "frozen", redis.frozen())
        yield _emptied(rig, service, redis)


def ride_out(rig: Rig, services: list[Service], name: str, outage: AbstractContextManager[None]) -> Outcome:
    with Load(rig.shop, [service.url for service in services]) as load:
        load.wait_until_healthy()
        rig.pause(1, 3)
        with outage:
            began = time.monotonic()
            time.sleep(OUTAGE_SECONDS)
            ended = time.monotonic()
        recovery = load.wait_until_healthy()
        for service in services:
            service.wait_until_ready()
    # A cluster's other masters may answer until the first request has met the one that is out.
    lists, writes = (_within(answers, began + NOTICED_SECONDS, ended) for answers in (load.lists, load.writes))
    figures, promises = audit(services[0].home, load.acknowledged())
    errors = [line for service in services for line in service.errors()]
    return Outcome(
        name,
        load.figures() | figures | {"recovery_s": recovery, "errors": errors},
        promises
        | _lists_go_on(load, errors)
        | {
            "lists are marked degraded": {answer.degraded for answer in lists} == {True},
            "lists come within 250 ms": slowest_ms(load.lists) < DEGRADED_WITHIN_MS,
            "writes get a 503": {answer.status for answer in writes} == {503},
            "no write waits for the outage to end": slowest_ms(load.writes) < 1000 * (OUTAGE_SECONDS - 1),
        },
    )


def _emptied(rig: Rig, service: Service, redis: RedisServer) -> Outcome:
    """What had not reached the log is lost with Redis's data, so that is counted apart."""
    with Load(rig.shop, [service.url]) as load:
        time.sleep(2 * ARCHIVED_WITHIN_SECONDS)
        before = time.monotonic()
        redis.client.flushall()
        after = time.monotonic()
        recovery = load.wait_until_healthy()
        time.sleep(1)
    safe, exposed = list[dict[str, str]](), list[dict[str, str]]()
    for write in load.writes:
        if write.status == 200:
            (exposed if before - ARCHIVED_WITHIN_SECONDS < write.began < after else safe).extend(write.asked)
    figures, promises = audit(service.home, safe)
    figures["lost_unarchived"] = in_log(service.home, exposed).count(0)
    strategies = {answer.body["strategy"] for answer in load.lists if answer.status == 200 and not answer.degraded}
    return Outcome(
        "emptied",
        load.figures() | figures | {"recovery_s": recovery, "errors": service.errors()},
        promises | _lists_go_on(load, service.errors()) | {"no user is taken for a new one": strategies == {"history"}},
    )


def _lists_go_on(load: Load, errors: list[str]) -> dict[str, bool]:
    full = all(answer.status == 200 and len(answer.body["items"]) == 10 for answer in load.lists)
    return {"every list is full": full, "the service logs no error": not errors}


def _within(answers: list[Answer], began: float, ended: float) -> list[Answer]:
    return [answer for answer in answers if began < answer.began < ended - answer.seconds]


@contextmanager
def stopped(redis: RedisServer) -> Iterator[None]:
    redis.process.terminate()
    redis.process.wait()
    yield
    redis.start()
