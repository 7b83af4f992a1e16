"""Times every command on a small and a large generated shop, and finds how long each keeps silent. It needs Linux.

python -m benchmarks.commands [small] [large] [--items N --events N] [--only NAME ...] [--encoder NAME] [--keep HOME]

benchmarks.importing has the formats and the sources.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

from benchmarks.shop import cost_of, report, write_shop
from tests.support.server import serving

SIZES = {"small": (2000, 100_000), "large": (1_000_000, 10_000_000)}  # items and events


def measure(folder: Path, items: int, events: int, encoder: str, only: list[str] | None) -> None:
    events_file, items_file, users_file = write_shop(folder, items, events)
    home, catalogue_home = f"--home={folder / 'home'}", f"--home={folder / 'catalogue-home'}"
    csv, parquet = f"--out={folder / 'out.csv'}", f"--out={folder / 'out.parquet'}"
    for name, words in {
        "--help": ["--help"],
        "import": ["import", home, events_file, items_file, users_file],
        "import, the same catalogue": ["import", home, items_file],
        "train": ["train", home, f"--encoder={encoder}"],
        "train, a catalogue alone": ["train", catalogue_home, items_file],
        "evaluate": ["evaluate", home],
        "index": ["index", home],
        "models list": ["models", "list", home],
        "models rollback": ["models", "rollback", home],
        "recommend, one user": ["recommend", home, csv, "--user=u0"],
        "recommend, CSV": ["recommend", home, csv],
        "recommend, Parquet, n=50": ["recommend", home, parquet, "--n=50"],
        "audience": ["audience", home, csv, "--item=i1"],
        "backup": ["backup", home, folder / "backup"],
        "restore": ["restore", home, folder / "backup"],
    }.items():
        if not only or name in only:
            report(items=items, command=name, **cost_of(*words))
    start = time.perf_counter()
    with serving(folder / "home") as server:
        seconds, status = round(time.perf_counter() - start, 2), Path(f"/proc/{server.process.pid}/status").read_text()
        peak_kilobytes = int(status.partition("VmHWM:")[2].split()[0])
        report(items=items, command="serve, until ready", seconds=seconds, peak_megabytes=round(peak_kilobytes / 976.6))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sizes", nargs="*", default=list(SIZES), help="default: both")
    parser.add_argument("--items", type=int, help="in place of the size's")
    parser.add_argument("--events", type=int, help="in place of the size's")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="just these commands, such as: import train")
    parser.add_argument("--encoder", default="causal")
    parser.add_argument("--keep", type=Path, help="copy the last trained home here, for benchmarks.routes")
    args = parser.parse_args()
    sizes = [(args.items or items, args.events or events) for items, events in map(SIZES.__getitem__, args.sizes)]
    for size in dict.fromkeys(sizes):
        with tempfile.TemporaryDirectory() as scratch:
            measure(Path(scratch), *size, args.encoder, args.only)
            if args.keep and size == sizes[-1]:
                shutil.copytree(Path(scratch, "home"), args.keep)


if __name__ == "__main__":
    main()
