"""`polyrec demo`."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from polyrec.commands.options import Commands, add_command
from polyrec.commands.serve import THREAD_VARIABLES, add_server_flags, run_server, server_settings
from polyrec.core.errors import PolyrecError

SHOP_FOLDER = "demo-shop"


def register(commands: Commands) -> None:
    summary = "Generate a small shop, train on it and serve it, in a home of its own."
    parser = add_command(commands, "demo", summary, run, home="polyrec-demo")
    parser.add_argument("--no-serve", action="store_true", help="stop after training")
    add_server_flags(parser)


def run(args: argparse.Namespace) -> None:
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    from polyrec.core.home import Home
    from polyrec.core.registry import Registry

    settings, shop = server_settings(args), args.home / SHOP_FOLDER
    if Home.exists(args.home) and not shop.is_dir():
        raise PolyrecError(f"{args.home} holds real data, and the demo would mix with it. Name another --home.")
    if not (Home.exists(args.home) and Registry(Home.open(args.home)).live()):
        _train(args.home, shop)
    if not args.no_serve:
        address = f"http://{settings.host}:{settings.port}"
        print(f"Open {address}, or try: curl -X POST '{address}/recommend?user_id=u1&lambda=0.1'", file=sys.stderr)
        run_server(args.home, settings)


def _train(home: Path, shop: Path) -> None:
    """In another process, so that the server starts in a clean one."""
    from polyrec.commands.demo_shop import write_demo_shop

    if not (shop / "users.csv").exists():
        write_demo_shop(shop)
    tables = [f"--{table}={shop / table}.csv" for table in ("events", "items", "users")]
    if status := subprocess.run([sys.executable, "-m", "polyrec", "train", f"--home={home}", *tables]).returncode:
        sys.exit(status)
