"""`polyrec models`."""

import argparse
from typing import TYPE_CHECKING, Any

from polyrec.commands.options import Commands, add_command
from polyrec.core.errors import PolyrecError

if TYPE_CHECKING:
    from polyrec.core.registry import Registry


def register(commands: Commands) -> None:
    parser = add_command(commands, "models", "List model versions, promote one, or roll back.", run)
    parser.add_argument("action", nargs="?", default="list", choices=["list", "promote", "rollback"])
    parser.add_argument(
        "version", nargs="?", default="", help="the one to promote, or the one that a rollback is expected to serve"
    )


def run(args: argparse.Namespace) -> None:
    from polyrec.core.home import Home
    from polyrec.core.registry import Registry

    if args.action != "rollback" and bool(args.version) != (args.action == "promote"):
        raise PolyrecError("promote needs a version, and list takes none: `polyrec models promote VERSION`.")
    registry = Registry(Home.open(args.home))
    if args.action == "list":
        print(_listing(registry))
        return
    stopped = registry.promote(args.version) if args.action == "promote" else registry.rollback(args.version)
    print(f"{registry.live()} is live. Running servers switch to it within seconds.")
    for name, reason in stopped.items():
        print(f"Experiment {name!r} is stopped. {reason}")


def _listing(registry: "Registry") -> str:
    lines = [f"{'version':<24}{'state':<10}{'encoder':<12}{'accuracy':<18}gate"]
    for model in registry.describe():
        state = "live" if model["live"] else "previous" if model["previous"] else ""
        findings = model.get("problem") or _findings(model["report"])
        lines.append(f"{model['version']:<24}{state:<10}{model.get('encoder', ''):<12}{findings}")
    return "\n".join(lines)


def _findings(report: dict[str, Any]) -> str:
    """The model's own accuracy, and the gate's verdict."""
    from polyrec.core.report.page import headline_metric

    accuracy = ""
    if rows := report["rows"]:
        accuracy = f"{(name := headline_metric(rows))} {rows[0]['metrics'][name]['value']:.3f}"
    gate = report["gate"]
    return f"{accuracy:<18}" + ("passed" if gate["passed"] else f"failed: {gate['reason']}")
