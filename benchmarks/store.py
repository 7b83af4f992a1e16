"""Speed and size of each store: python -m benchmarks.store [--users 2000 100000] [--stores sqlite redis cluster]"""

import argparse
import json
import random
import resource
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from polyrec.core.events import Event, make_event
from polyrec.core.home import Home
from polyrec.core.log import last_position
from polyrec.core.log.following import events_after
from polyrec.core.log.manifest import sweep
from polyrec.core.log.reading import connect
from polyrec.core.log.writing import compact
from polyrec.core.settings import Settings
from polyrec.core.store import Store, open_store
from polyrec.core.store.sqlite import sqlite_path
from polyrec.core.syncing.backup import back_up
from polyrec.core.syncing.erasure import erase_user
from polyrec.core.syncing.importing import commit_import
from polyrec.core.syncing.sync import sync
from tests.support.redis import RedisServer, running_cluster, running_redis

BATCH, BATCHES, READS = 100, 300, 3_000


@contextmanager
def servers_of(kind: str) -> Iterator[list[RedisServer]]:
    if kind == "cluster":
        with running_cluster() as nodes:
            yield nodes
    elif kind == "redis":
        with running_redis() as server:
            yield [server]
    else:
        yield []


def seconds(action: Callable[..., object], *arguments: Any) -> float:
    started = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - started


def import_people(home: Home, store: Store, users: int, events_per_user: int, items: int) -> None:
    """Each has three attributes, and events over the last 60 days."""
    with connect() as connection:
        connection.execute(f"""
            CREATE TABLE staged_events AS
            SELECT 'user-' || n % {users} AS user_id, 'item-' || hash(n) % {items} AS item_id, 'view' AS type,
                   epoch_ms(now()) - (hash(-n) % 5184000000)::BIGINT AS timestamp_ms, hash(n) AS identity,
                   NULL::VARCHAR AS context, n AS position
            FROM range({users * events_per_user}) numbers(n);
            CREATE TABLE staged_users AS
            SELECT 'user-' || n AS user_id, json_object('age', n % 70, 'country', 'NO', 'plan', 'free') AS attributes
            FROM range({users}) numbers(n)""")
        commit_import(home, store, connection, full=False, force=False, dry_run=False)


def import_items(home: Home, store: Store, items: int) -> None:
    with connect() as connection:
        connection.execute(f"""
            CREATE TABLE staged_items AS
            SELECT 'item-' || n AS item_id, json_object('item_id', item_id, 'price', n) AS record, n AS position
            FROM range({items}) numbers(n)""")
        commit_import(home, store, connection, full=False, force=False, dry_run=False)


def store_bytes(home: Home, store: Store, servers: list[RedisServer]) -> int:
    store.backend.scrub(())  # empties SQLite's write-ahead file
    return sum(server.client.info("memory")["used_memory"] for server in servers) or sqlite_path(home).stat().st_size


def cpu_share_of_live_events(home: Home, store: Store, batches: list[list[Event]]) -> float:
    """Of one core, to store, archive, compact and follow them, ten to a write."""
    events = [replace(event, identity=event.identity ^ 1) for batch in batches for event in batch]
    position, started = last_position(home), time.process_time()
    for first in range(0, len(events), 1000):
        for start in range(first, first + 1000, 10):
            store.add_events(events[start : start + 10])
        sync(home, store)
        compact(home)
        sweep(home)
        _, position = events_after(home, position, 4000)
    return (time.process_time() - started) / (len(events) / 1000)


def follow_whole_log(home: Home) -> None:
    position, end = 0, last_position(home)
    while position < end:
        _, position = events_after(home, position, 4000)


def measure(
    home: Home, store: Store, servers: list[RedisServer], users: int, events_per_user: int, items: int
) -> dict[str, float]:
    rng = random.Random(0)

    def people(count: int) -> list[str]:
        return [f"user-{rng.randrange(users)}" for _ in range(count)]

    import_items(home, store, items)
    without_people = store_bytes(home, store, servers)
    figures = {"import_s": seconds(import_people, home, store, users, events_per_user, items)}
    figures["bytes_per_user"] = (store_bytes(home, store, servers) - without_people) / users
    log_bytes = sum(path.stat().st_size for path in home.log_dir.iterdir())
    figures["log_bytes_per_event"] = log_bytes / (users * events_per_user)
    for size in (1, 32):
        times = [seconds(store.read, people(size)) for _ in range(READS // size)]
        figures[f"read_{size}_us"] = statistics.median(times) * 1e6

    now = time.time_ns() // 10**6
    batches = [
        [make_event(user_id=user, item_id=f"item-{rng.randrange(items)}", timestamp_ms=now) for user in people(BATCH)]
        for _ in range(BATCHES)
    ]
    figures["events_per_s"] = BATCH * BATCHES / sum(seconds(store.add_events, batch) for batch in batches)
    figures["archived_per_s"] = BATCH * BATCHES / seconds(sync, home, store)
    figures["cpu_share_at_1000_events_per_s"] = cpu_share_of_live_events(home, store, batches)
    figures["follow_idle_us"] = 1e6 * min(seconds(events_after, home, last_position(home), 4000) for _ in range(100))
    figures["merge_ms"] = 1e3 * statistics.median(seconds(store.merge_users, user, "user-1") for user in people(21))
    figures["followed_per_s"] = users * events_per_user / seconds(follow_whole_log, home)
    figures["erase_s"] = seconds(erase_user, home, store, "user-0")
    figures["backup_s"] = seconds(back_up, home, store, home.path / "backup.zip")
    store.backend.suspend()
    figures["rebuild_s"] = seconds(sync, home, store)
    figures["peak_mb"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6  # on Linux, of all runs so far
    return {name: round(value, 3) for name, value in figures.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, nargs="+", default=[2_000, 100_000])
    parser.add_argument("--events-per-user", type=int, default=20)
    parser.add_argument("--items", type=int, default=20_000)
    parser.add_argument("--stores", nargs="+", choices=(kinds := ["sqlite", "redis", "cluster"]), default=kinds)
    args = parser.parse_args()
    for users in args.users:
        for kind in args.stores:
            with tempfile.TemporaryDirectory() as folder, servers_of(kind) as servers:
                home = Home.create(Path(folder))
                with open_store(home, Settings(store_url=servers[0].url if servers else None)) as store:
                    figures = measure(home, store, servers, users, args.events_per_user, args.items)
            print(
                json.dumps({"store": kind, "users": users, "events_per_user": args.events_per_user} | figures),
                flush=True,
            )


if __name__ == "__main__":
    main()
