"""Times `polyrec import` into a new home, and again with the same file.

python -m benchmarks.importing [--events 1000000 10000000] [--formats csv parquet postgres]

For `postgres`, it starts a server on loopback that holds the rows of the CSV file.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path

EVENTS_PER_USER = 50
EVENTS_PER_ITEM = 100
FORMATS = ("csv", "csv.gz", "parquet", "jsonl", "postgres")


def write_events(path: Path, count: int) -> None:
    """A year of events in time order, with ISO times, text ids and a long tail of items."""
    import duckdb

    users, items = max(count // EVENTS_PER_USER, 1), max(count // EVENTS_PER_ITEM, 1)
    duckdb.sql("SET enable_progress_bar = false")
    duckdb.execute(
        f"""COPY (
            SELECT 'user-' || hash(n) % {users} AS user_id,
                'SKU-' || floor({items} * (hash(n + {count}) / 2 ** 64) ** 3)::BIGINT AS item_id,
                TIMESTAMP '2024-01-01' + to_seconds(n * 365 * 86400 // {count}) AS timestamp,
                ['view', 'view', 'view', 'cart', 'purchase'][1 + n % 5] AS type
            FROM range({count}) AS numbers(n)
        ) TO '{path}'"""
    )


@contextmanager
def events_in(kind: str, folder: str, count: int) -> Iterator[str]:
    """What to give to --events."""
    path = Path(folder, f"events.{'csv' if kind == 'postgres' else kind}")
    # A child's peak memory starts from its parent's, so the parent stays small.
    with get_context("spawn").Pool(1) as pool:
        pool.apply(write_events, (path, count))
    if kind != "postgres":
        yield str(path)
        return
    from tests.ingest.servers import running_postgres

    with running_postgres() as server:
        server.run("CREATE UNLOGGED TABLE events (user_id text, item_id text, timestamp timestamp, type text)")
        server.run(f"\\copy events FROM '{path}' CSV HEADER")
        server.run("VACUUM events")
        yield server.url()


def time_import(events: str, home: Path) -> dict[str, float]:
    command = [sys.executable, "-m", "polyrec", "import", "--home", str(home), "--events", events]
    start = time.perf_counter()
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    messages = process.stderr.read() if process.stderr else ""
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(messages)
    return {
        "seconds": round(time.perf_counter() - start, 2),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 2),
        "peak_megabytes": round(usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, nargs="+", default=[10_000, 1_000_000, 10_000_000])
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=["csv"])
    parser.add_argument("--once", action="store_true", help="leave out the repeated import")
    args = parser.parse_args()
    for count in args.events:
        for suffix in args.formats:
            with tempfile.TemporaryDirectory() as folder, events_in(suffix, folder, count) as events:
                for run in ("first",) if args.once else ("first", "repeated"):
                    figures = time_import(events, Path(folder, "home"))
                    print(json.dumps({"events": count, "format": suffix, "import": run, **figures}), flush=True)


if __name__ == "__main__":
    main()
