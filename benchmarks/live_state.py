"""The live state's pace and memory over many events: `python -m benchmarks.live_state [--events N]`."""

import argparse
import resource
import time
from types import SimpleNamespace
from typing import Any

import numpy as np

from benchmarks.shop import report
from polyrec.pipeline.live.counting import LiveEvents
from polyrec.pipeline.live.state import LiveState

SLICE, REPORTS, VISIT, CONTEXTS = 250_000, 5, 3, 50


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=100_000_000)
    parser.add_argument("--items", type=int, default=1_000_000)
    args, rng = parser.parse_args(), np.random.default_rng(0)
    manifest: Any = SimpleNamespace(half_life=8192, seconds_per_event=0.01, cutoff=0)
    state, keys = LiveState(manifest, args.items, CONTEXTS), rng.integers(2**63, size=args.items).astype(np.uint64)
    slices = args.events // SLICE
    for number in range(slices):
        # Everybody is new, and the favourites move through the whole catalogue.
        at = number * SLICE + np.arange(SLICE)
        products = (at * args.items // args.events + args.items * rng.random(SLICE) ** 6).astype(np.int32) % args.items
        contexts = rng.integers(1, CONTEXTS, (SLICE, 1))
        state.count(
            LiveEvents((1 + at // VISIT).astype(np.uint64), products, (at // 100).astype(np.uint32), contexts), keys
        )
        if (number + 1) % max(slices // REPORTS, 1) == 0:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
            report(events=(number + 1) * SLICE, peak_megabytes=peak, cpu_seconds=round(time.process_time(), 1))


if __name__ == "__main__":
    main()
