"""Loads one worker and the plain stack in turns, each on one core with wrk on another, and then times a mailing.

python -m benchmarks.serving [--items 20000 --events 500000] [--n 50] [--keep DIR]

Throughput is at 32 connections and latency at one; each is the median of the rounds. `on_topic` is the share of listed
items from shelves that the user has visited, so that speed is not bought with worse lists.
Needs wrk, redis-server and two idle cores.
"""

import argparse
import json
import multiprocessing
import os
import random
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from statistics import fmean, median

import duckdb
import httpx

from benchmarks.serving import plain_stack
from benchmarks.shop import SHELF, cost_of, report, write_shop
from tests.support.redis import running_redis, wait_until
from tests.support.server import free_port, is_ready, serving

SERVER_CORE, CLIENT_CORE = sorted(os.sched_getaffinity(0))[:2]
EVENTS_PER_WRITE, WRITES_PER_SECOND = 100, 10
HIDDEN, BOOST = ["c0", "c1"], {"filter": {"category": ["c2", "c3"]}, "by": 0.3}
DEFAULTS = {"max_per": {"brand": 3}, "fields": ["brand"]}
PAGE = DEFAULTS | {"filter": {"category": {"not": HIDDEN}}, "boost": [BOOST]}
RULES = [{"name": "hidden", "hide": {"category": HIDDEN}}, {"name": "season", "boost": BOOST}]
SCRIPT = """
function request()
  return wrk.format("POST", "/recommend?lambda=0.1&n={n}&user_id=u" .. math.random({users}) - 1, nil, {body})
end
function done(run, latency)
  local errors = run.errors.connect + run.errors.read + run.errors.status + run.errors.timeout
  print(errors, 1e6 * run.requests / run.duration, latency:percentile(50) / 1e3, latency:percentile(99) / 1e3)
end"""


def wrk(url: str, script: Path, connections: int, seconds: int) -> list[float]:
    """Requests a second, and the median and p99 in milliseconds."""
    command = f"taskset -c {CLIENT_CORE} wrk -t1 -c{connections} -d{seconds}s".split()
    errors, *figures = map(float, subprocess.check_output([*command, "-s", script, url]).splitlines()[-1].split())
    if errors:
        raise SystemExit(f"{errors:.0f} requests to {url} failed.")
    return figures


@contextmanager
def plain_server(events: Path, items: int) -> Iterator[str]:
    port = free_port()
    with running_redis("--appendonly", "no") as redis:
        arguments = (events, items, redis.url, port)
        process = multiprocessing.get_context("spawn").Process(target=plain_stack.serve, args=arguments, daemon=True)
        with pinned(SERVER_CORE):  # its libraries then start one thread
            process.start()
        try:
            wait_until(lambda: is_ready(f"http://127.0.0.1:{port}"), 600)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()
            process.join()


@contextmanager
def pinned(core: int) -> Iterator[None]:
    """Threads and processes that start in the block stay on that core."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {core})
    yield
    os.sched_setaffinity(0, cores)


@contextmanager
def events_arriving(api: httpx.Client, users: int, items: int) -> Iterator[None]:
    ended, sent = threading.Event(), []

    def write() -> None:
        due = time.monotonic()
        while not ended.wait((due := due + 1 / WRITES_PER_SECOND) - time.monotonic()):
            pairs = [(random.randrange(users), random.randrange(items)) for _ in range(EVENTS_PER_WRITE)]
            events = [{"user_id": f"u{user}", "item_id": f"i{item}"} for user, item in pairs]
            sent.append(api.post("/events", json={"events": events}))

    writer = threading.Thread(target=write, daemon=True)
    with pinned(CLIENT_CORE):
        writer.start()
    yield
    ended.set()
    writer.join()
    for reply in sent:
        reply.raise_for_status()


def on_topic(api: httpx.Client, events: Path, n: int) -> float:
    query = f"SELECT user_id, list(item_id[2:]::INT // {SHELF}) FROM read_csv(?) GROUP BY 1 ORDER BY 1 LIMIT 200"
    return fmean(
        int(item["item_id"][1:]) // SHELF in shelves
        for user_id, shelves in duckdb.execute(query, [str(events)]).fetchall()
        for item in api.post("/recommend", params={"user_id": user_id, "n": n, "lambda": 0}).json()["items"]
    )


def measure(args: argparse.Namespace, shop: Path, scratch: Path) -> None:
    users, script = len((shop / "users.csv").read_bytes().splitlines()) - 1, scratch / "requests.lua"
    home = shutil.copytree(shop / "home", scratch / "served")
    with (
        plain_server(shop / "events.csv", args.items) as plain,
        serving(home, launcher=["taskset", "-c", str(SERVER_CORE)]) as ours,
        httpx.Client(base_url=ours.url, timeout=60, trust_env=False) as api,
    ):
        api.put("/placements", json={"name": "saved", "defaults": DEFAULTS, "rules": RULES}).raise_for_status()
        report(items=args.items, n=args.n, on_topic=round(on_topic(api, shop / "events.csv", args.n), 3))
        loads = {"plain": None, "bare": None, "ruled": PAGE, "placement": {"placement": "saved"}, "with events": None}
        rounds: dict[str, list[list[float]]] = {name: [] for name in loads}
        for name, body in list(loads.items()) * args.rounds:
            script.write_text(SCRIPT.format(n=args.n, users=users, body=f"'{json.dumps(body)}'" if body else "nil"))
            with events_arriving(api, users, args.items) if name == "with events" else nullcontext():
                busy, alone = (wrk(plain if name == "plain" else ours.url, script, c, args.seconds) for c in (32, 1))
            rounds[name].append([busy[0], *alone[1:]])
    medians = {name: [median(column) for column in zip(*runs, strict=True)] for name, runs in rounds.items()}

    def ratios(rate: float) -> dict[str, float]:
        return {f"over_{name}": round(rate / medians[name][0], 2) for name in ("plain", "bare")}

    for name, (rate, p50, p99) in medians.items():
        report(load=name, per_second=round(rate), **ratios(rate), p50_ms=p50, p99_ms=p99)
    mailing = ["recommend", f"--home={shop / 'home'}", f"--n={args.n}", "--lambda=0.1", f"--out={scratch}/lists.csv"]
    start_up, cost = cost_of(*mailing, "--user=u0")["seconds"], cost_of(*mailing)
    for name, seconds in {"mailing": cost["seconds"], "mailing, less start-up": cost["seconds"] - start_up}.items():
        report(load=name, per_second=round(users / seconds), **ratios(users / seconds), lists=users, **cost)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for flag, default in {"items": 20_000, "events": 500_000, "n": 50, "rounds": 3, "seconds": 4}.items():
        parser.add_argument(f"--{flag}", type=int, default=default, help="default: %(default)s")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the shop and its home here, or use those found")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        shop = args.keep or Path(folder)
        if not (shop / "home").exists():
            shop.mkdir(parents=True, exist_ok=True)
            report(training=cost_of("train", f"--home={shop / 'home'}", *write_shop(shop, args.items, args.events)))
        measure(args, shop, Path(folder))


if __name__ == "__main__":
    main()
