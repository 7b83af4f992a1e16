"""Opens what `--events`, `--items` or `--users` names."""

import re
from collections.abc import Generator
from pathlib import Path

from duckdb import DuckDBPyConnection

from polyrec.core.errors import PolyrecError
from polyrec.core.progress import stage
from polyrec.ingest.formats.source import Source
from polyrec.ingest.options import ImportOptions
from polyrec.ingest.sources.files import local_files, read_file

BUCKET, DATABASES = "s3", ("postgresql", "postgres")


def open_sources(connection: DuckDBPyConnection, table: str, options: ImportOptions) -> Generator[Source, None, None]:
    """In the order given. Each can be read until the next is asked for."""
    locations = {location: _scheme(location) for location in options.locations[table]}
    if table in options.queries and not any(scheme in DATABASES for scheme in locations.values()):
        raise PolyrecError(f"--{table}-query needs a database. Name it with --{table} postgresql://user@host/name.")
    seen = set()
    for location, scheme in locations.items():
        # These two bring large libraries that most imports never need.
        if scheme in DATABASES:
            from polyrec.ingest.sources.postgres import read_query

            with (
                stage(f"Reading {table} from PostgreSQL"),
                read_query(location, options.queries.get(table), table) as rows,
            ):
                yield rows
            continue
        if scheme == BUCKET:
            from polyrec.ingest.sources.buckets import bucket_files
        for file in bucket_files(location) if scheme else local_files(Path(location)):
            if file.name not in seen:
                seen.add(file.name)
                with stage(f"Reading {file}"):
                    yield read_file(connection, file, table, options)


def _scheme(location: str) -> str | None:
    """None for a path. A location that is refused is not quoted, since it may hold a password."""
    if not (found := re.match(r"([\w+:.-]+)://|(?:\w+=\S+ +)+password=", location)):
        return None
    if found[1] not in (BUCKET, *DATABASES):
        raise PolyrecError(
            "polyrec reads files, folders, s3://bucket/prefix and postgresql://user@host/name. Name one."
        )
    return found[1]
