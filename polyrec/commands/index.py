"""`polyrec index`."""

import argparse

from polyrec.commands.options import Commands, add_command
from polyrec.core.progress import stage


def register(commands: Commands) -> None:
    parser = add_command(commands, "index", "Rebuild a model's shards as a new version, without training.", run)
    parser.add_argument("--version", help="default: the live one, which the new version then replaces")
    parser.add_argument("--shards", type=int, metavar="N", help="default: one per 2,000,000 items")


def run(args: argparse.Namespace) -> None:
    with stage("Rebuilding the index"):
        from polyrec.core.home import Home
        from polyrec.core.settings import load_settings
        from polyrec.training.build.reindex import reindex

        report = reindex(Home.open(args.home), load_settings(args.home, shards=args.shards), args.version)
    index = report["index"]
    print(f"{report['version']}: {index['kind']} index, shards {index['shards']}, recall {index['recall']:.3f}")
