"""Breaks a service under steady load on loopback, and exits with 1 if it breaks a promise. Needs Linux and Redis.

python -m benchmarks.faults [SCENARIO ...] [--home HOME]
"""

import argparse
import importlib
import os
import signal
import sys
import tempfile
import traceback
from collections.abc import Iterator
from pathlib import Path

from benchmarks.faults.rig import Outcome, Rig, trained_shop
from benchmarks.shop import report
from tests.support.server import environment

SCENARIOS = ("swaps", "kills", "interruptions", "outages", "shutdown", "restore", "replicas", "memory", "year")


def outcomes(scenario: str, rig: Rig) -> Iterator[Outcome]:
    try:
        yield from importlib.import_module(f"benchmarks.faults.{scenario}").run(rig)
    except Exception:
        traceback.print_exc()
        yield Outcome("all", {}, {"it runs to its end": False})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=f"{', '.join(SCENARIOS)} (default: all)")
    parser.add_argument("--home", type=Path, help="a trained home to work on copies of (default: a generated shop)")
    parser.add_argument("--rounds", type=int, default=20, help="of swaps, and of kills on each store")
    parser.add_argument("--requests", type=int, default=1_000_000, help="in the memory scenario")
    parser.add_argument("--days", type=int, default=365, help="in the year scenario, each with a feed")
    parser.add_argument("--feed-items", type=int, default=5_000, help="in each feed; at least the home's own")
    parser.add_argument("--days-between-trainings", type=int, default=30, metavar="DAYS", help="in the year scenario")
    parser.add_argument("--seed", type=int, default=0, help="of the pauses before faults")
    args = parser.parse_args()
    if unknown := set(args.scenarios) - set(SCENARIOS):
        parser.error(f"there is no scenario {min(unknown)}. Choose from {', '.join(SCENARIOS)}")

    # The audits read settings as the commands do, and must not be pointed at a store that is in real use.
    for name in os.environ.keys() - environment().keys():
        del os.environ[name]
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that its servers end with it
    kept = True
    with tempfile.TemporaryDirectory(prefix="polyrec-faults-") as folder:
        rig = Rig(args.home or trained_shop(Path(folder)), Path(folder), args)
        for scenario in args.scenarios or SCENARIOS:
            for case, figures, promises in outcomes(scenario, rig):
                broken = [promise for promise, holds in promises.items() if not holds]
                report(scenario=scenario, case=case, **figures, broken=broken)
                kept &= not broken
    sys.exit(not kept)


if __name__ == "__main__":
    main()
