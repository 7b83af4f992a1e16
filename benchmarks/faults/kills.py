"""SIGKILL at random moments, for the service on two workers and for Redis, while callers retry by event id."""

import itertools
from collections.abc import Iterator

from benchmarks.faults import processes
from benchmarks.faults.audit import audit
from benchmarks.faults.load import NO_REPLY, Load
from benchmarks.faults.rig import Outcome, Rig, Service, each_store
from tests.support.redis import RedisServer

LONGEST_PAUSE_SECONDS = 3.5  # so that a kill can fall anywhere between two archivings


def run(rig: Rig) -> Iterator[Outcome]:
    for name, redis in each_store():
        victims = [{"redis"}, {"service"}, {"redis"}, {"redis", "service"}] if redis else [{"service"}, {"worker"}]
        with rig.service(redis, workers=2) as service:
            with Load(rig.shop, [service.url]) as load:
                for victim in itertools.islice(itertools.cycle(victims), rig.flags.rounds):
                    load.wait_until_healthy()
                    rig.pause(0, LONGEST_PAUSE_SECONDS)
                    _kill_and_restart(rig, service, redis, victim)
                load.wait_until_healthy()
            figures, promises = audit(service.home, load.acknowledged())
            recognised = sum(write.body["duplicates"] for write in load.writes if write.status == 200)
            errors = service.errors()
            yield Outcome(
                name,
                {"kills": rig.flags.rounds, **figures, "retries_recognised": recognised, "errors": errors},
                promises | {"a failure is a 503 or no reply": load.statuses() <= {200, 503, NO_REPLY} and not errors},
            )


def _kill_and_restart(rig: Rig, service: Service, redis: RedisServer | None, victim: set[str]) -> None:
    if "worker" in victim:
        processes.kill([rig.random.choice(service.workers())])
    if "service" in victim:
        service.kill()
    if redis and "redis" in victim:
        redis.kill()
        redis.start()
    if "service" in victim:
        service.start()
    service.wait_until_ready()
