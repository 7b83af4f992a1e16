"""`polyrec import`, whose flags `polyrec train` shares."""

import argparse
import math
from typing import TYPE_CHECKING

from polyrec.commands.options import Commands, add_command
from polyrec.core.errors import PolyrecError
from polyrec.ingest.options import COLUMN_FLAGS, MAX_SKIPPED_PERCENT, TABLES, ImportOptions

if TYPE_CHECKING:
    from polyrec.core.settings import Settings

_LOCATIONS = "files, folders, s3://bucket/prefix or postgresql://user@host/name"


def register(commands: Commands) -> None:
    parser = add_command(commands, "import", "Load events, items and users from files, S3 or PostgreSQL.", run)
    add_import_flags(parser)
    parser.add_argument("--dry-run", action="store_true", help="only report what would be imported")


def run(args: argparse.Namespace) -> None:
    from polyrec.core.settings import load_settings

    if not any(getattr(args, table) for table in TABLES):
        raise PolyrecError("There is nothing to import. Name a file with --events, --items or --users.")
    run_import(args, load_settings(args.home))


def add_import_flags(parser: argparse.ArgumentParser) -> None:
    files = parser.add_argument_group("sources", "CSV, TSV, JSON Lines or XML (each may be gzipped), Parquet or xlsx.")
    for table in TABLES:
        files.add_argument(f"--{table}", nargs="+", action="extend", metavar="F", help=_LOCATIONS)
    for table in TABLES:
        files.add_argument(f"--{table}-query", metavar="SQL", help=f"for a database (default: SELECT * FROM {table})")
    files.add_argument("--full", action="store_true", help="withdraw the items that --items lacks")
    files.add_argument("--force", action="store_true", help="let --full withdraw over 20%% of the catalogue")
    files.add_argument("--encoding", default="utf-8", help="of text files, such as cp1252 (default: utf-8)")
    files.add_argument("--separator", type=_separator, metavar="TEXT", help="if not one of , ; | :: and tab")
    for table in TABLES:
        files.add_argument(f"--{table}-header", type=_names, metavar="A,B", help="column names for a file without any")
    for table in TABLES:
        files.add_argument(f"--{table}-sheet", metavar="NAME", help="the sheet of a workbook")
    files.add_argument(
        "--max-skipped",
        type=_not_negative,
        default=MAX_SKIPPED_PERCENT,
        metavar="PERCENT",
        help="share of unusable rows above which the import fails (default: %(default)g)",
    )

    columns = parser.add_argument_group(
        "columns",
        "Usual names are recognised. Nested ones are dotted, as in properties.sku. Repeat a flag if the tables differ.",
    )
    for role, flag in COLUMN_FLAGS.items():
        columns.add_argument(flag, dest=f"{role}_column", action="append", metavar="NAME")
    for flag, text in {
        "--item-attributes": "columns of the events that describe the item",
        "--user-attributes": "columns of the events that describe the user",
        "--context-columns": "columns of the events that describe the moment, such as the device",
        "--category-flags": "yes-or-no columns, each named after a category",
        "--ignore-columns": "columns to leave out",
    }.items():
        columns.add_argument(flag, type=_names, action="extend", default=[], metavar="A,B", help=text)

    values = parser.add_argument_group("values")
    values.add_argument("--event-type", metavar="TYPE", help="the type of events that have none")
    values.add_argument("--date-order", choices=["day-first", "month-first"], help="for dates such as 01/02/2024")
    values.add_argument(
        "--time-zone",
        default="UTC",
        metavar="ZONE",
        help="of times that name none, as Europe/Berlin or +01:00 (default: UTC)",
    )
    values.add_argument("--decimal", choices=["point", "comma"], help="for numbers such as 1,234")
    values.add_argument("--rating-scale", type=_not_negative, metavar="N", help="the highest possible rating")


def run_import(args: argparse.Namespace, settings: "Settings") -> None:
    """Imports the tables that the flags name, if any."""
    if args.full and not args.items:
        raise PolyrecError("--full withdraws the items that a catalogue lacks. Name the catalogue with --items.")
    if any(getattr(args, table) for table in TABLES):
        from polyrec.ingest.run import import_files

        dry_run = getattr(args, "dry_run", False)
        import_files(args.home, settings, import_options(args), full=args.full, force=args.force, dry_run=dry_run)


def import_options(args: argparse.Namespace) -> ImportOptions:
    given = {name: value for name, value in vars(args).items() if value}
    return ImportOptions(
        locations={table: given[table] for table in TABLES if table in given},
        queries={table: given[f"{table}_query"] for table in TABLES if f"{table}_query" in given},
        headers={table: given[f"{table}_header"] for table in TABLES if f"{table}_header" in given},
        sheets={table: given[f"{table}_sheet"] for table in TABLES if f"{table}_sheet" in given},
        columns={role: given[f"{role}_column"] for role in COLUMN_FLAGS if f"{role}_column" in given},
        ignored=args.ignore_columns,
        item_attributes=args.item_attributes,
        user_attributes=args.user_attributes,
        context=args.context_columns,
        category_flags=args.category_flags,
        encoding=args.encoding,
        separator=args.separator,
        date_order=args.date_order,
        time_zone=args.time_zone,
        decimal=args.decimal,
        event_type=args.event_type,
        rating_scale=args.rating_scale,
        max_skipped=args.max_skipped,
    )


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _separator(text: str) -> str:
    if not text or any(character in text for character in '"\r\n'):
        raise argparse.ArgumentTypeError("give one or more characters other than quotes and line breaks")
    return "\t" if text in ("tab", "\\t") else text


def _not_negative(text: str) -> float:
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise argparse.ArgumentTypeError("give a number of 0 or more")
    return number
