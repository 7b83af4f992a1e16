"""Two services that share a three-master Redis Cluster and a home."""

import time
from collections.abc import Iterator
from itertools import cycle, islice
from typing import Any

from benchmarks.faults.audit import audit
from benchmarks.faults.load import Load, new_event
from benchmarks.faults.outages import ride_out, stopped
from benchmarks.faults.rig import QUICK_TRAINING, Outcome, Rig, Service
from benchmarks.faults.traces import leave_traces, traces
from polyrec.core.bundle import read_manifest
from polyrec.core.home import Home
from polyrec.core.log import open_log
from polyrec.core.registry import Registry
from tests.support.redis import running_cluster, wait_until
from tests.support.server import polyrec

ROUND_TRIPS = 100


def run(rig: Rig) -> Iterator[Outcome]:
    with running_cluster() as nodes, rig.service(nodes[0]) as first, Service(first.home) as second:
        home, replicas = first.home, [first, second]
        with Load(rig.shop, [first.url, second.url]) as load:
            pairs = islice(cycle([replicas, replicas[::-1]]), ROUND_TRIPS)
            seen = sum(_sees_event(rig, writer, reader, f"hopper-{n}") for n, (writer, reader) in enumerate(pairs))
            withdrawn = _sees_withdrawal(first, second) and _sees_withdrawal(second, first)
            leave_traces(rig, replicas, "leaver")
            second.api.delete("/users?user_id=leaver").raise_for_status()
            left = traces(replicas, "leaver")
        lists = sum(answer.status == 200 for answer in load.lists) + len(replicas)
        time.sleep(2)  # each replica writes its impressions twice a second
        counted = [replica.api.get("/stats").json()["totals"][0]["requests"] for replica in replicas]
        trained = _trains_on_everything(home, replicas)
        figures, promises = audit(home, load.acknowledged())
        errors = first.errors() + second.errors()
        yield Outcome(
            "cluster",
            load.figures() | figures | {"seen_by_the_other": seen, "counted": counted, "errors": errors},
            promises
            | {
                "no request fails": load.statuses() == {200} and not errors,
                "each sees the other's events at once": seen == ROUND_TRIPS,
                "each sees the other's withdrawals at once": withdrawn,
                "an erasure covers both": not left,
                "/stats covers both": set(counted) == {lists},
                "training covers both": trained,
                "every master holds users": all(node.client.dbsize() > 100 for node in nodes),
            },
        )
        yield ride_out(rig, replicas, "one master stopped", stopped(nodes[1]))
        yield ride_out(rig, replicas, "one master frozen", nodes[2].frozen())


def _preview(service: Service, user: str) -> dict[str, Any]:
    return service.api.post("/recommend", params={"user_id": user}, json={"preview": True}).json()


def _sees_event(rig: Rig, writer: Service, reader: Service, user: str) -> bool:
    writer.api.post("/events", json={"events": [new_event(*rig.shop.items(1), user)]}).raise_for_status()
    return _preview(reader, user)["strategy"] == "history"


def _sees_withdrawal(writer: Service, reader: Service) -> bool:
    best = _preview(reader, "")["items"][0]["item_id"]
    writer.api.delete("/items", params={"item_id": best}).raise_for_status()
    return best not in [item["item_id"] for item in _preview(reader, "")["items"]]


def _trains_on_everything(home: Home, replicas: list[Service]) -> bool:
    """Whether a new model has read the log to its end. Both replicas must then serve it."""
    polyrec("train", "--home", home.path, *QUICK_TRAINING, check=False)
    registry = Registry(home)
    registry.promote(version := registry.versions()[-1])
    wait_until(lambda: all(replica.api.get("/ready").json()["model_version"] == version for replica in replicas))
    with open_log(home) as log:
        mark = read_manifest(registry.path(version)).log_mark
        return not log.execute("FROM events WHERE position > ?", [mark]).fetchall()
