"""`polyrec recommend`."""

import argparse
import os
import sys
from pathlib import Path

from polyrec.commands.options import Commands, add_command
from polyrec.commands.serve import THREAD_VARIABLES


def register(commands: Commands) -> None:
    parser = add_command(commands, "recommend", "Write lists for all or some users, such as for a mailing.", run)
    parser.add_argument("--out", type=Path, required=True, metavar="F", help="a .csv or .parquet file")
    parser.add_argument("--user", nargs="+", action="extend", metavar="ID", help="default: every known user")
    parser.add_argument("--user-file", type=Path, metavar="F", help="a UTF-8 text file with a user id on each line")
    parser.add_argument("--n", type=int, default=10, help="items per user (default: 10)")
    parser.add_argument("--lambda", dest="diversity", type=float, metavar="L", help="default: the model's suggestion")
    parser.add_argument("--options", default="{}", metavar="JSON", help="the body of POST /recommend, such as a filter")


def run(args: argparse.Namespace) -> None:
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    from polyrec.commands.mailing import mailing_query, read_user_ids, write_lists
    from polyrec.core.home import Home
    from polyrec.core.settings import load_settings

    query = mailing_query(args.n, args.diversity, args.options)
    users = [*(args.user or []), *read_user_ids(args.user_file)] if args.user_file else args.user
    count = write_lists(Home.open(args.home), load_settings(args.home), query, users, args.out)
    print(f"Wrote lists for {count:,} users to {args.out}.", file=sys.stderr)
