"""`polyrec evaluate`."""

import argparse
import json

from polyrec.commands.options import Commands, add_command


def register(commands: Commands) -> None:
    summary = "Print a model's report, and score it beside the baselines on events that came after it."
    parser = add_command(commands, "evaluate", summary, run)
    parser.add_argument("--version", help="default: the live one")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> None:
    from polyrec.core.home import Home
    from polyrec.core.registry import Registry
    from polyrec.core.settings import load_settings
    from polyrec.training.evaluation.report import PAGE, accuracy_text, read_report, report_text
    from polyrec.training.evaluation.since_training import score_since_training

    home = Home.open(args.home)
    folder = Registry(home).path_or_live(args.version)
    since = score_since_training(home, load_settings(args.home), folder)
    report = read_report(folder)
    if args.json:
        print(json.dumps(report | {"since_training": since}, indent=1))
        return
    later = ["On events that came after training:", *accuracy_text(since)] if since else ["No events have come since."]
    print(report_text(report), *later, f"With plots: {folder / PAGE}", sep="\n\n")
