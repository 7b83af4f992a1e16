"""`polyrec recommend` and `polyrec audience`."""

import argparse
from pathlib import Path

from polyrec.commands.options import Commands, add_command
from polyrec.core.progress import say, stage


def register(commands: Commands) -> None:
    lists = add_command(commands, "recommend", "Write lists for all or some users, such as for a mailing.", run_lists)
    lists.add_argument("--n", type=int, help="items per user (default: the placement's, else 10)")
    lists.add_argument("--lambda", dest="diversity", type=float, metavar="L", help="default: the model's suggestion")
    lists.add_argument("--placement", metavar="NAME", help="a saved placement, whose defaults and rules apply")
    lists.add_argument("--options", default="{}", metavar="JSON", help="the body of POST /recommend, such as a filter")
    audience = add_command(commands, "audience", "Write the users most likely to want an item.", run_audience)
    audience.add_argument("--item", required=True, metavar="ID", help="it may be newer than the model")
    audience.add_argument("--n", type=_count, default=1000, help="users at most (default: %(default)s)")
    for parser in (lists, audience):
        parser.add_argument("--out", type=Path, required=True, metavar="F", help="a .csv or .parquet file")
        parser.add_argument("--user", nargs="+", action="extend", metavar="ID", help="default: every known user")
        parser.add_argument("--user-file", type=Path, metavar="F", help="a UTF-8 text file with a user id on each line")
        parser.add_argument("--processes", type=_count, metavar="N", help="default: one per core, given enough users")


def run_lists(args: argparse.Namespace) -> None:
    with stage("Writing lists"):
        from polyrec.commands.mailings import lists, output, recipients, workers
        from polyrec.core.home import Home
        from polyrec.core.settings import load_settings

        home, settings, out = Home.open(args.home), load_settings(args.home), output.Output(args.out)
        job = lists.lists_job(home, out, args.n, args.diversity, args.placement, args.options)
        users = recipients.recipients(home, settings, args.user, args.user_file)
        out.write(lists.saying_warnings(workers.answers(home, settings, job, users, args.processes)))
    say(f"Wrote lists for {len(users):,} users to {args.out}.")


def run_audience(args: argparse.Namespace) -> None:
    with stage("Scoring users"):
        from polyrec.commands.mailings import audience, output, recipients, workers
        from polyrec.core.home import Home
        from polyrec.core.settings import load_settings

        home, settings, out = Home.open(args.home), load_settings(args.home), output.Output(args.out)
        users = recipients.recipients(home, settings, args.user, args.user_file)
        shares = workers.answers(home, settings, audience.audience_job(home, args.item), users, args.processes)
        best = audience.best_prospects(shares, args.n, out)
        out.write(iter([best]))
    say(f"Wrote {len(best):,} of {len(users):,} users to {args.out}.")


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError("give a whole number of 1 or more")
    return int(text)
