"""`polyrec demo`."""

import argparse
import secrets
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from polyrec.commands.options import Commands, add_command
from polyrec.commands.serve import add_server_flags, run_server, server_settings
from polyrec.core.errors import PolyrecError
from polyrec.core.progress import say, stage

if TYPE_CHECKING:
    from polyrec.core.settings import Settings

SHOP_FOLDER = "demo-shop"


def register(commands: Commands) -> None:
    summary = "Generate a small shop, train on it and serve it with a storefront, in a home of its own."
    parser = add_command(commands, "demo", summary, run, home="polyrec-demo")
    parser.add_argument("--no-serve", action="store_true", help="stop after training")
    add_server_flags(parser)


def run(args: argparse.Namespace) -> None:
    from polyrec.core.home import Home
    from polyrec.core.registry import Registry

    settings, shop = server_settings(args), args.home / SHOP_FOLDER
    if Home.exists(args.home) and not shop.is_dir():
        raise PolyrecError(f"{args.home} holds real data, and the demo would mix with it. Name another --home.")
    if not (Home.exists(args.home) and Registry(Home.open(args.home)).live()):
        _train(args.home, shop)
    _save_placements(args.home)
    if not args.no_serve:
        address = f"http://{settings.host}:{settings.port}"
        say(f"The shop is at {address}/shop/ and the console at {address}/")
        say(f"Or try: curl -X POST '{address}/recommend?user_id=u1&lambda=0.1'")
        run_server(args.home, _with_storefront(settings))


def _save_placements(home: Path) -> None:
    from polyrec.core.home import Home
    from polyrec.core.placements_file import EditConflictError, save_placement
    from polyrec.service.storefront.placements import PLACEMENTS

    for placement in PLACEMENTS:
        with suppress(EditConflictError):  # the user has edited it
            save_placement(Home.open(home), placement)


def _with_storefront(settings: "Settings") -> "Settings":
    """The storefront signs its customers in. It needs a public key only where other keys have closed the server."""
    from pydantic import SecretStr

    has_keys = settings.monitor_key or settings.read_key or settings.write_key or settings.admin_key
    needed = ["token_secret", "public_key"] if has_keys else ["token_secret"]
    made_up = {name: SecretStr(secrets.token_hex()) for name in needed if not getattr(settings, name)}
    return settings.model_copy(update={"storefront": True, **made_up})


def _train(home: Path, shop: Path) -> None:
    """In another process, so that the server starts in a clean one."""
    from polyrec.commands.demo_shop import write_demo_shop

    if not (shop / "users.csv").exists():
        with stage("Generating the shop"):
            write_demo_shop(shop)
    tables = [f"--{table}={shop / table}.csv" for table in ("events", "items", "users")]
    if status := subprocess.run([sys.executable, "-m", "polyrec", "train", f"--home={home}", *tables]).returncode:
        sys.exit(status)
