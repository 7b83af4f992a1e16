"""What every command's parser shares."""

import argparse
import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def add_command(
    commands: Commands, name: str, summary: str, run: Callable[[argparse.Namespace], None], home: str | None = None
) -> argparse.ArgumentParser:
    """A `home` given here replaces the usual default, POLYREC_HOME included."""
    parser = commands.add_parser(name, help=summary, description=summary)
    default = home or os.environ.get("POLYREC_HOME") or "polyrec-home"
    parser.add_argument("--home", type=Path, default=default, metavar="DIR", help="default: %(default)s")
    parser.set_defaults(run=run)
    return parser
