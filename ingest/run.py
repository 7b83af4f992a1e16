"""One import from files to home: read everything first, then commit it in one step."""

import sys
from contextlib import nullcontext
from pathlib import Path

from polyrec.core.home import SKIPPED_ROWS, Home, write_atomically
from polyrec.core.log.importing import ImportCounts, commit_import
from polyrec.core.settings import Settings
from polyrec.core.store import open_store
from polyrec.ingest.options import ImportOptions
from polyrec.ingest.skipped import save_in_temporary_file
from polyrec.ingest.staging import stage

COUNT_LABELS = {
    "events_added": "events added",
    "events_repeated": "repeated events left out",
    "events_erased": "events of erased users left out",
    "items_changed": "items added or changed",
    "items_unchanged": "items unchanged",
    "items_withdrawn": "items withdrawn",
    "items_only_in_events": "items known only from events",
    "users_changed": "users added or changed",
}


def import_files(
    path: Path, settings: Settings, options: ImportOptions, *, full: bool, force: bool, dry_run: bool
) -> None:
    with stage(options, settings.event_weights) as staged:
        print(staged.summary, file=sys.stderr)
        home = (Home.open(path) if Home.exists(path) else None) if dry_run else Home.create(path)
        with open_store(home, settings) if home and not dry_run else nullcontext() as store:
            counts = commit_import(home, store, staged.connection, full=full, force=force, dry_run=dry_run)
    print(_describe_counts(counts, dry_run), file=sys.stderr)
    if staged.skipped_rows:
        saved = save_in_temporary_file(staged.skipped_rows) if dry_run else path / SKIPPED_ROWS
        if not dry_run:
            write_atomically(saved, staged.skipped_rows)
        print(f"The skipped rows are in {saved}", file=sys.stderr)


def _describe_counts(counts: ImportCounts, dry_run: bool) -> str:
    parts = [f"{getattr(counts, name):,} {label}" for name, label in COUNT_LABELS.items() if getattr(counts, name)]
    return f"{'Dry run, nothing written' if dry_run else 'Imported'}: {', '.join(parts) or 'nothing new'}."
