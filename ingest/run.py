"""One import from sources to home: read everything first, then commit it in one step."""

from contextlib import nullcontext
from pathlib import Path

from duckdb import DuckDBPyConnection

from polyrec.core.home import SKIPPED_ROWS, Home, write_atomically
from polyrec.core.progress import say, stage
from polyrec.core.settings import Settings
from polyrec.core.store import open_store
from polyrec.core.syncing.importing import ImportCounts, commit_import
from polyrec.ingest.options import ImportOptions
from polyrec.ingest.skipped import save_in_temporary_file
from polyrec.ingest.sql import fetch_row
from polyrec.ingest.staging import staged_tables

MIN_JOINED_SHARE = 0.5
STILL_LISTED = (
    "Items known only from events are listed too, since the catalogue is small beside them. "
    "To list only a file's items, import it with --full."
)
NOT_LISTED = "Items known only from events train the model, but are not listed."
COUNT_LABELS = {
    "events_added": "events added",
    "events_repeated": "repeated events left out",
    "events_erased": "events of erased users left out",
    "items_changed": "items added or changed",
    "items_unchanged": "items unchanged",
    "items_withdrawn": "items withdrawn",
    "items_described": "items described by their events",
    "items_only_in_events": "items known only from events",
    "users_changed": "users added or changed",
}


def import_files(
    path: Path, settings: Settings, options: ImportOptions, *, full: bool, force: bool, dry_run: bool
) -> None:
    with staged_tables(options, settings.event_weights) as staged:
        say(staged.summary)
        home = (Home.open(path) if Home.exists(path) else None) if dry_run else Home.create(path)
        storing = stage("Comparing with the home" if dry_run else "Storing")
        with storing, open_store(home, settings) if home and not dry_run else nullcontext() as store:
            counts = commit_import(home, store, staged.connection, full=full, force=force, dry_run=dry_run)
        say(_describe_counts(counts, dry_run))
        if counts.catalogue_items and counts.items_joined < counts.items_in_events * MIN_JOINED_SHARE:
            say(_describe_mismatch(staged.connection, counts))
        if counts.catalogue_items and counts.items_only_in_events:
            say(STILL_LISTED if counts.event_items_listed else NOT_LISTED)
    if staged.skipped_rows:
        saved = save_in_temporary_file(staged.skipped_rows) if dry_run else path / SKIPPED_ROWS
        if not dry_run:
            write_atomically(saved, staged.skipped_rows)
        say(f"The skipped rows are in {saved}")


def _describe_counts(counts: ImportCounts, dry_run: bool) -> str:
    parts = [f"{getattr(counts, name):,} {label}" for name, label in COUNT_LABELS.items() if getattr(counts, name)]
    return f"{'Dry run, nothing written' if dry_run else 'Imported'}: {', '.join(parts) or 'nothing new'}."


def _describe_mismatch(connection: DuckDBPyConnection, counts: ImportCounts) -> str:
    in_events, in_catalogue = fetch_row(
        connection,
        """SELECT (SELECT min(item_id) FROM active_items ANTI JOIN catalogue_ids USING (item_id)),
            coalesce(min(item_id) FILTER (item_id NOT IN (SELECT item_id FROM active_items)), min(item_id))
        FROM catalogue_ids""",
    )
    return (
        f"warning: the events' item ids do not join the catalogue's: {counts.items_joined:,} of the "
        f"{counts.items_in_events:,} items in the newest events are in it. The events have ids such as {in_events!r}, "
        f"and the catalogue {in_catalogue!r}. Unless the catalogue is only a part, export both with the same ids, "
        "or name the columns that have them with --item-column."
    )
