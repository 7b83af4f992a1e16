"""Times every command on a generated shop.

python -m benchmarks.commands [--items 2000 --events 100000] [--encoder NAME] [--keep HOME]
"""

import argparse
import shutil
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.shop import cost_of, report, write_shop
from tests.support.server import serving


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--items", type=int, default=2000)
    parser.add_argument("--events", type=int, default=100_000)
    parser.add_argument("--encoder", default="causal")
    parser.add_argument("--keep", type=Path, help="copy the trained home here, for benchmarks.routes")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # A child's peak memory starts from its parent's, so this process stays small.
        with ProcessPoolExecutor(1) as pool:
            files = pool.submit(write_shop, folder, args.items, args.events).result()
        home = f"--home={folder / 'home'}"
        report(command="--help", **cost_of("--help"))
        for words in (
            ["import", *files],
            ["train", f"--encoder={args.encoder}"],
            ["evaluate"],
            ["index"],
            ["models", "rollback"],
            ["recommend", f"--out={folder / 'lists.csv'}"],
            ["backup", folder / "backup"],
            ["restore", folder / "backup"],
        ):
            report(command=words[0], **cost_of(*words, home))
        start = time.perf_counter()
        with serving(folder / "home"):
            report(command="serve, until ready", seconds=round(time.perf_counter() - start, 2))
        if args.keep:
            shutil.copytree(folder / "home", args.keep)


if __name__ == "__main__":
    main()
