"""The `polyrec` command."""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Sequence

from polyrec.commands import backup, demo, evaluate, import_, index, models, recommend, serve, train
from polyrec.core.errors import PolyrecError

COMMANDS = (demo, import_, train, index, evaluate, serve, recommend, models, backup)
INTERRUPTED = 130


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="polyrec", description="A self-hosted recommendation service.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in COMMANDS:
        command.register(commands)
    return parser


def main(words: Sequence[str] | None = None) -> int:
    # Idle threads of Faiss and BLAS spin. Both read these once, when they load; work that gains from more asks for it.
    for variable in ("OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ.setdefault(variable, "1")
    atexit.register(gc.freeze)  # or the exit would walk all the libraries' objects, several times
    args = build_parser().parse_args(words)
    try:
        args.run(args)
    except (PolyrecError, OSError) as error:
        print(f"polyrec: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0
