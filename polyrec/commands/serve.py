"""`polyrec serve`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from polyrec.commands.options import Commands, add_command

if TYPE_CHECKING:
    from polyrec.core.settings import Settings


def register(commands: Commands) -> None:
    add_server_flags(add_command(commands, "serve", "Serve the promoted model over HTTP", run))


def add_server_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", help="the address to listen on (default: 127.0.0.1)")
    parser.add_argument("--port", type=int, help="default: 8000")
    parser.add_argument("--workers", type=int, metavar="N", help="serving processes, one per core (default: 1)")
    parser.add_argument(
        "--guarded",
        action="store_true",
        default=None,
        help="allow an address other than loopback without a key, because something else controls access",
    )
    parser.add_argument("--access-log", action="store_true", default=None, help="log a line for each request")


def server_settings(args: argparse.Namespace) -> "Settings":
    from polyrec.core.settings import load_settings

    flags = ("host", "port", "workers", "guarded", "access_log")
    return load_settings(args.home, **{flag: getattr(args, flag) for flag in flags})


def run(args: argparse.Namespace) -> None:
    run_server(args.home, server_settings(args))


def run_server(home_path: Path, settings: "Settings") -> None:
    """Serves until SIGINT or SIGTERM."""
    from polyrec.service.server import serve

    serve(home_path, settings)
