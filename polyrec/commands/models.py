"""`polyrec models`."""

import argparse
from typing import TYPE_CHECKING

from polyrec.commands.options import Commands, add_command
from polyrec.core.errors import PolyrecError

if TYPE_CHECKING:
    from polyrec.core.registry import Registry


def register(commands: Commands) -> None:
    parser = add_command(commands, "models", "List model versions, promote one, or roll back.", run)
    parser.add_argument("action", nargs="?", default="list", choices=["list", "promote", "rollback"])
    parser.add_argument("version", nargs="?", default="", help="the one to promote")


def run(args: argparse.Namespace) -> None:
    from polyrec.core.home import Home
    from polyrec.core.registry import Registry

    if bool(args.version) != (args.action == "promote"):
        raise PolyrecError("Name a version with promote, and only there: `polyrec models promote VERSION`.")
    registry = Registry(Home.open(args.home))
    if args.action == "list":
        print(_listing(registry))
        return
    if args.action == "promote":
        registry.promote(args.version)
    else:
        registry.rollback()
    print(f"{registry.live()} is live. Running servers switch to it within seconds.")


def _listing(registry: "Registry") -> str:
    lines = [f"{'version':<24}{'state':<10}{'encoder':<12}{'recall@50':<11}gate"]
    for model in registry.describe():
        state = "live" if model["live"] else "previous" if model["previous"] else ""
        rows, gate = model["report"]["rows"], model["report"]["gate"]
        recall = f"{rows[0]['metrics']['recall@50']['value']:.3f}" if rows else ""
        verdict = "passed" if gate["passed"] else f"failed: {gate['reason']}"
        lines.append(f"{model['version']:<24}{state:<10}{model['encoder']:<12}{recall:<11}{verdict}")
    return "\n".join(lines)
