"""`polyrec train`."""

import argparse
import re
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

from polyrec.commands.import_ import add_import_flags, run_import
from polyrec.commands.options import Commands, add_command
from polyrec.core.errors import PolyrecError
from polyrec.training.models.encoders import ENCODERS

if TYPE_CHECKING:
    from polyrec.core.settings import Settings

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
GATE_FAILED = 3


def register(commands: Commands) -> None:
    summary = "Import what is given, train a model, and promote it if it passes the gate."
    parser = add_command(commands, "train", summary, run)
    training = parser.add_argument_group("training")
    training.add_argument("--encoder", metavar="NAME", help=f"{', '.join(ENCODERS)} (default: causal)")
    training.add_argument("--interests", type=int, metavar="K", help="per user (default: 4)")
    training.add_argument(
        "--no-ranker", dest="ranker", action="store_false", default=None, help="keep retrieval's order"
    )
    training.add_argument("--seed", type=int, help="default: 0")
    training.add_argument("--max-epochs", type=int, metavar="N", help="default: until validation stops improving")
    training.add_argument("--shards", type=int, metavar="N", help="of the index (default: one per 2,000,000 items)")
    training.add_argument("--from-scratch", action="store_true", help="do not continue from the live model")
    training.add_argument("--every", type=_duration, metavar="TIME", help="repeat, such as every 6h or 1d")
    training.add_argument("--torchrun", metavar="ARGS", help="fit the encoder under torchrun with these arguments")
    add_import_flags(parser)


def run(args: argparse.Namespace) -> None:
    from polyrec.core.settings import load_settings

    flags = ("encoder", "interests", "ranker", "seed", "max_epochs", "shards")
    settings = load_settings(args.home, **{flag: getattr(args, flag) for flag in flags})
    if settings.encoder not in ENCODERS:
        raise PolyrecError(f"There is no encoder {settings.encoder!r}. Choose one of {', '.join(ENCODERS)}.")
    if args.every:
        _repeat(args, settings)
    run_import(args, settings)
    if not train_once(args.home, settings, args.torchrun, args.from_scratch):
        sys.exit(GATE_FAILED)


def train_once(home_path: Path, settings: "Settings", torchrun: str | None = None, from_scratch: bool = False) -> bool:
    """Whether the new model was promoted."""
    from polyrec.core.home import Home
    from polyrec.training.evaluation.report import report_text
    from polyrec.training.train import train

    report = train(Home.open(home_path), settings, torchrun, from_scratch)
    version, passed = report["version"], report["gate"]["passed"]
    print(report_text(report))
    print(
        f"\n{version} is live." if passed else f"\nThe live model stays. To overrule: polyrec models promote {version}"
    )
    return passed


def _repeat(args: argparse.Namespace, settings: "Settings") -> None:
    """Counts from the newest model, so that a restart does not train again at once. A failed run ends nothing."""
    from polyrec.commands.schedule import in_own_process, seconds_until_due

    time.sleep(seconds_until_due(args.home, args.every))
    while True:
        due = time.monotonic() + args.every
        in_own_process(_scheduled_run, args, settings)
        time.sleep(max(due - time.monotonic(), 0))


def _scheduled_run(args: argparse.Namespace, settings: "Settings") -> None:
    try:
        run_import(args, settings)
        train_once(args.home, settings, args.torchrun, args.from_scratch)
    except (PolyrecError, OSError) as error:
        print(f"polyrec: {error}", file=sys.stderr)


def _duration(text: str) -> float:
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?)([smhd])", text)) or not float(match[1]):
        raise argparse.ArgumentTypeError("give a number and a unit, such as 30m, 6h or 1d")
    return float(match[1]) * _UNIT_SECONDS[match[2]]
