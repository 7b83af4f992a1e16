"""What impressions cost, and how fast /stats answers: python -m benchmarks.stats --home TRAINED_HOME [--lists N]

It works on a copy of the home. Ten million lists need about 3 GB of disk.
"""

import argparse
import json
import resource
import shutil
import tempfile
import threading
import time
import uuid
from pathlib import Path

import httpx
import numpy as np
import pyarrow as pa

from polyrec.core.experiment_file import start_experiment
from polyrec.core.home import Home
from polyrec.core.impressions.files import INCOMING, SCHEMA, Label, write_lists
from polyrec.core.schema.analytics import NewExperiment, Variant
from polyrec.core.settings import Settings
from polyrec.core.store import open_store
from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.service.analytics.assignment import arms_in
from polyrec.service.analytics.facade import FLUSH_SECONDS, ROLLUP_SECONDS, Analytics
from tests.support.server import serving

LISTS_A_SECOND = 5000
LIST_LENGTH = 50
ITEMS = USERS = 1_000_000
PLACEMENTS = ("home", "product", "basket", "search", "mail")
STRATEGIES = ("history", "cold_start", "popular")
EXPERIMENT = NewExperiment(name="benchmark", variants=[Variant(name="a"), Variant(name="b")])
QUERIES = (
    "/stats",
    "/stats?by=placement",
    "/stats?by=placement&step=1m&format=csv",
    "/stats?from=now-30d",
    "/stats?from=now-30d&step=1h&by=placement",
    "/stats?from=now-30d&step=6h&by=variant",
    "/stats?from=0&by=strategy",
    "/experiments",
)

random = np.random.default_rng(0)


def report(**figures: object) -> None:
    print(json.dumps(figures), flush=True)


def analytics_of(home: Home) -> Analytics:
    catalogue = Catalogue()
    return Analytics(home, Settings(), open_store(home, Settings()), lambda: catalogue)


def measure_recording(home: Home, seconds: int, with_experiment: bool) -> None:
    """CPU time from assignment to totals, with flushes and roll-ups as far apart as at 5,000 lists a second."""
    if with_experiment:
        start_experiment(home, EXPERIMENT)
    analytics = analytics_of(home)
    analytics.load_experiments()
    keys = random.integers(2**64, size=ITEMS, dtype=np.uint64)
    per_flush, flushes = int(LISTS_A_SECOND * FLUSH_SECONDS), int(seconds / FLUSH_SECONDS)
    spent, peaks = dict.fromkeys(("request", "flush", "rollup"), 0.0), []
    for flush in range(1, flushes + 1):
        shown = keys[random.integers(ITEMS, size=(per_flush, LIST_LENGTH))]
        lists = [
            (uuid.uuid4().hex, f"u{user}", PLACEMENTS[user % 5], STRATEGIES[user % 3], items.tobytes())
            for user, items in zip(random.integers(USERS, size=per_flush).tolist(), shown, strict=True)
        ]
        marks = [time.process_time()]
        for request_id, user_id, placement, strategy, items in lists:
            assignment = analytics.assign(user_id, placement)
            analytics.record(request_id, user_id, placement, "v1", strategy, False, 0.001, items, assignment)
        marks.append(time.process_time())
        analytics.flush()
        analytics.load_experiments()
        marks.append(time.process_time())
        if flush % (ROLLUP_SECONDS / FLUSH_SECONDS) == 0:
            analytics.roll_up()
        for part, taken in zip(spent, np.diff([*marks, time.process_time()]), strict=True):
            spent[part] += taken * 1e6 / (per_flush * flushes)
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    report(
        measure="recording",
        experiment=with_experiment,
        lists=per_flush * flushes,
        cpu_us_per_list=round(sum(spent.values()), 2),
        parts={part: round(taken, 2) for part, taken in spent.items()},
        peak_memory_growth_in_second_half=round(peaks[-1] / peaks[len(peaks) // 2] - 1, 3),
    )


def fill(home: Home, lists: int, days: float) -> None:
    """Spreads lists evenly over the last days, and has the service's roll-up count them."""
    experiment, analytics = start_experiment(home, EXPERIMENT), analytics_of(home)
    labels = [
        Label(placement, "v1", strategy, False, experiment.name, variant.name, arm).encode()
        for placement in PLACEMENTS
        for strategy in STRATEGIES
        for variant, arm in zip(experiment.variants, arms_in(experiment), strict=True)
    ]
    items = random.integers(2**32, size=ITEMS, dtype=np.uint32)
    users = random.integers(2**64, size=USERS, dtype=np.uint64)
    now, size = time.time(), 20_000
    analytics.roll_up()
    for first in range(0, lists, size):
        who = random.integers(USERS, size=size)
        columns = [
            ((now - days * 86_400 * (1 - np.arange(first, first + size) / lists)) * 1000).astype(np.int64),
            users[who],
            random.integers(2**64, size=size, dtype=np.uint64),
            random.lognormal(-7, 0.5, size).astype(np.float32),
            pa.DictionaryArray.from_arrays((random.integers(15, size=size) * 2 + who % 2).astype(np.int32), labels),
            pa.ListArray.from_arrays(np.arange(size + 1) * LIST_LENGTH, random.choice(items, size * LIST_LENGTH)),
        ]
        write_lists(home, INCOMING, pa.table(columns, schema=SCHEMA))
        analytics.roll_up()


def list_latencies(url: str, going_on: threading.Event, latencies: list[float]) -> None:
    with httpx.Client(base_url=url, trust_env=False) as http:
        while going_on.is_set():
            reply = http.post("/recommend", params={"user_id": f"u{len(latencies) % 1000}", "n": LIST_LENGTH})
            latencies.append(reply.raise_for_status().elapsed.total_seconds() * 1000)


def measure_queries(url: str, **case: object) -> None:
    """Each query is timed while a client asks for one list after another. The first line is that client alone."""
    for query in (None, *QUERIES):
        going_on, latencies, seconds = threading.Event(), [], []
        going_on.set()
        asker = threading.Thread(target=list_latencies, args=(url, going_on, latencies))
        asker.start()
        with httpx.Client(base_url=url, trust_env=False, timeout=60) as http:
            try:
                for _ in range(3):
                    time.sleep(0.05 if query else 1)
                    if query:
                        seconds.append(http.get(query).raise_for_status().elapsed.total_seconds())
            finally:
                going_on.clear()
                asker.join()
        p50, p99, worst = np.percentile(latencies, [50, 99, 100]).round(1).tolist()
        report(
            measure="query",
            **case,
            query=query,
            slowest_seconds=round(max(seconds), 3) if query else None,
            recommend_ms={"p50": p50, "p99": p99, "max": worst},
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--home", type=Path, required=True, help="a trained home with no running experiment")
    parser.add_argument("--lists", type=int, default=10_000_000)
    parser.add_argument("--days", type=float, nargs="+", default=[1, 30], help="the times that the lists span")
    parser.add_argument("--seconds", type=int, default=120, help="of simulated recording")
    arguments = parser.parse_args()
    for with_experiment in (False, True):
        with tempfile.TemporaryDirectory() as folder:
            measure_recording(Home.create(folder), arguments.seconds, with_experiment)
    for days in arguments.days:
        with tempfile.TemporaryDirectory() as folder:
            home = Home.open(shutil.copytree(arguments.home, Path(folder) / "home"))
            fill(home, arguments.lists, days)
            with serving(home.path) as server:
                measure_queries(server.url, lists=arguments.lists, days=days)


if __name__ == "__main__":
    main()
