"""A generated shop of any size, and the cost of running a command on it."""

import json
import subprocess
import sys
import time
from pathlib import Path
from subprocess import PIPE, STDOUT

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tests.support.server import POLYREC, environment

SHELF = 200  # items that go together
CATEGORIES = 40
START, DAYS = 1_750_000_000, 120
# A child's peak memory starts from its parent's, so a small process stands between the benchmark and the command.
_MEASURE = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
sys.exit(status)"""


def report(**figures: object) -> None:
    print(json.dumps(figures), flush=True)


def write_shop(folder: Path, items: int, events: int) -> list[str]:
    """Returns the flags that import it. Users u0.. have from 2 to thousands of events, on a few shelves each."""
    rng, shelves = np.random.default_rng(0), items // SHELF
    lengths = np.minimum(2 + rng.lognormal(2.8, 1.1, events // 25).astype(int), 3000)
    users = np.repeat(np.arange(len(lengths)), lengths)[:events]
    regions = rng.integers(12, size=users[-1] + 1)
    tastes = rng.integers(shelves, size=(len(regions), 4))
    tastes[:, 0] = regions % shelves
    chosen = tastes[users, rng.integers(4, size=len(users))] * SHELF + (SHELF * rng.random(len(users)) ** 2).astype(int)
    numbers = np.arange(shelves * SHELF)

    def named(prefix: str, values: np.ndarray) -> pa.ChunkedArray:
        parts = np.array_split(values, 1 + len(values) // 1_000_000)
        return pc.binary_join_element_wise(prefix, pa.chunked_array(parts).cast("string"), "")

    tables = {
        "events": {
            "user_id": named("u", users),
            "item_id": named("i", chosen),
            "timestamp": START + rng.integers(DAYS * 86_400, size=len(users)),
        },
        "items": {
            "item_id": named("i", numbers),
            "title": named("Product number ", numbers),
            "category": named("c", numbers // SHELF % CATEGORIES),
            "brand": rng.integers(1000, size=len(numbers)),
            "price": rng.lognormal(3, 1, len(numbers)).round(2),
        },
        "users": {"user_id": named("u", np.arange(len(regions))), "region": named("r", regions)},
    }
    for name, columns in tables.items():
        pyarrow.csv.write_csv(pa.table(columns), folder / f"{name}.csv")
    return [f"--{name}={folder / name}.csv" for name in tables]


def cost_of(*words: object) -> dict[str, float]:
    """Runs a polyrec command. The peak is that of its largest process."""
    command, moments, lines = [sys.executable, "-c", _MEASURE, *POLYREC, *map(str, words)], [time.perf_counter()], []
    with subprocess.Popen(command, stdout=PIPE, stderr=STDOUT, env=environment(), text=True) as process:
        for line in process.stdout or ():
            moments.append(time.perf_counter())
            lines.append(line)
    if process.returncode:
        sys.exit("".join(lines[:-1]))
    cpu_seconds, peak = map(float, lines[-1].split())
    return {
        "seconds": round(moments[-1] - moments[0], 2),
        "cpu_seconds": round(cpu_seconds, 2),
        "peak_megabytes": round(peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)),
        "longest_silence": round(float(np.diff(moments).max()), 1),
    }
