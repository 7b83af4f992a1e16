"""A backup, an erasure and a restore of that backup, all while serving."""

import time
from collections.abc import Iterator

from benchmarks.faults.audit import audit, in_log
from benchmarks.faults.load import Load, new_event
from benchmarks.faults.rig import Outcome, Rig, each_store
from benchmarks.faults.traces import EVERYWHERE, leave_traces, traces
from tests.support.server import polyrec


def run(rig: Rig) -> Iterator[Outcome]:
    for name, redis in each_store():
        with rig.service(redis, workers=2) as service:
            home, file = service.home, service.home.path.with_name("backup.zip")
            undone = [new_event(item) for item in rig.shop.items(5)]
            with Load(rig.shop, [service.url]) as load:
                for user in ("leaver", "stayer"):
                    leave_traces(rig, [service], user)
                saved, counted = load.acknowledged(), service.api.get("/stats").json()["totals"][0]["requests"]
                polyrec("backup", file, "--home", home.path)
                undisturbed = load.statuses() == {200}
                service.api.post("/events", json={"events": undone}).raise_for_status()
                service.api.delete("/users?user_id=leaver").raise_for_status()
                polyrec("restore", file, "--home", home.path)
                restored = time.monotonic()
                load.wait_until_healthy()
                rig.pause(4, 5)
            later = [event for w in load.writes if w.status == 200 and w.began > restored for event in w.asked]
            figures, promises = audit(home, saved + later)
            left, recounted = traces([service], "leaver"), service.api.get("/stats").json()["totals"][0]["requests"]
            yield Outcome(
                name,
                load.figures() | figures | {"traces_left": sorted(left), "errors": service.errors()},
                promises
                | {
                    "a backup fails no request": undisturbed,
                    "a restore fails no list": all(answer.status == 200 for answer in load.lists),
                    "a write that fails gets a 503": load.statuses() <= {200, 503} and not service.errors(),
                    "writes since the backup are undone": not any(in_log(home, undone)),
                    "the erasure holds": not left,
                    "other users keep everything": traces([service], "stayer") == EVERYWHERE,
                    "/stats goes on from the backup": counted < recounted <= len(load.lists) + 2,
                },
            )
