"""`polyrec backup` and `polyrec restore`."""

import argparse
from pathlib import Path

from polyrec.commands.options import Commands, add_command
from polyrec.core.progress import stage


def register(commands: Commands) -> None:
    saving = add_command(commands, "backup", "Save the home and its store in one file, also while serving.", run_backup)
    saving.add_argument("file", type=Path, metavar="FILE", help="the zip file to write")
    restoring = add_command(commands, "restore", "Replace the home's data and models with a backup's.", run_restore)
    restoring.add_argument("file", type=Path, metavar="FILE", help="a file that `polyrec backup` wrote")


def run_backup(args: argparse.Namespace) -> None:
    from polyrec.core.home import Home
    from polyrec.core.settings import load_settings
    from polyrec.core.store import open_store
    from polyrec.core.syncing.backup import back_up

    home = Home.open(args.home)
    with stage("Writing the backup"), open_store(home, load_settings(home.path)) as store:
        back_up(home, store, args.file)
    print(f"Saved {home.path} in {args.file} ({args.file.stat().st_size / 1e6:,.1f} MB).")


def run_restore(args: argparse.Namespace) -> None:
    from polyrec.core.syncing.backup import restore

    with stage("Restoring the backup"):
        home = restore(args.home, args.file)
    print(f"Restored {home.path} from {args.file}.")
