"""Views of the log in DuckDB, with repeated rows dropped and merges resolved."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from polyrec.core.errors import PolyrecError
from polyrec.core.event_names import canonical_type_sql
from polyrec.core.home import Home
from polyrec.core.log.manifest import LogManifest, Segment, pinned
from polyrec.core.log.rows import NO_ROWS

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_MOVED = "user_id = source AND position > since AND position < until"
_FOLD_SQL = "list_reduce(list(body ORDER BY position), lambda a, b: json_merge_patch(a, b)::VARCHAR, '{}')"


@contextmanager
def open_log(home: Home, after: int = 0) -> Iterator[DuckDBPyConnection]:
    """The views `events` and `users`, as the log stands on entry.

    A reader that follows the log gives the last position it saw as `after`, and pays only for the events since.
    """
    with pinned(home) as manifest, connect(background=after > 0) as connection:
        attach(connection, home.log_dir, manifest, after)
        connection.execute("CREATE TEMP VIEW events AS FROM log_events")
        connection.execute(f"""
            CREATE TEMP VIEW users AS
            SELECT user_id, {_FOLD_SQL} AS attributes FROM log_rows WHERE kind = 'user'
            GROUP BY user_id HAVING attributes <> '{{}}'""")
        yield connection


@contextmanager
def connect(background: bool = False) -> Iterator[DuckDBPyConnection]:
    """In the `background` of a serving process, DuckDB gets one thread and less memory."""
    import duckdb  # most serving workers never need it

    limits = {"threads": "1", "memory_limit": "512MB"} if background else {"memory_limit": "1500MB"}
    with (
        tempfile.TemporaryDirectory(prefix="polyrec-") as spill,
        duckdb.connect(
            config={"temp_directory": spill, "autoinstall_known_extensions": "false", **limits}
        ) as connection,
    ):
        connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        try:
            yield connection
        except (duckdb.IOException, duckdb.InvalidInputException) as error:
            if ".parquet" not in str(error):
                raise
            raise PolyrecError(
                f"The log is damaged: {str(error).splitlines()[0]}. Restore a backup with `polyrec restore`."
            ) from error


def attach_files(connection: DuckDBPyConnection, log_dir: Path, segments: Iterable[Segment]) -> None:
    """The view `log_rows`: the segments' rows as they are stored, each with its `filename`."""
    if not (paths := [str(log_dir / segment.name) for segment in segments]):
        connection.execute(f"CREATE OR REPLACE TEMP VIEW log_rows AS SELECT *, '' AS filename FROM ({NO_ROWS})")
        return
    # DuckDB reads each name as a pattern, in which a class of one character stands for that character.
    escapes = str.maketrans({"'": "''", "[": "[[]", "*": "[*]", "?": "[?]"})
    names = ", ".join(f"'{path.translate(escapes)}'" for path in paths)
    connection.execute(f"""
        CREATE OR REPLACE TEMP VIEW log_rows AS
        ({NO_ROWS}) UNION ALL BY NAME
        FROM read_parquet([{names}], filename = true, hive_partitioning = false, union_by_name = true)""")


def attach(connection: DuckDBPyConnection, log_dir: Path, manifest: LogManifest, after: int = 0) -> None:
    """Adds views of the rows past position `after`.

    log_recent      as they are stored
    log_attributed  with today's `type`, and the `owner` that merges have given an event
    log_changes     the same without repeats
    log_events      its events, each under its owner
    """
    attach_files(connection, log_dir, manifest.segments)
    _resolve_merges(connection)
    type = f"CASE WHEN position <= {manifest.format_1_until} THEN {canonical_type_sql('type')} ELSE type END"
    connection.execute(f"""
        CREATE OR REPLACE TEMP VIEW log_recent AS FROM log_rows WHERE position > {after};

        CREATE OR REPLACE TEMP VIEW log_attributed AS
        SELECT log_recent.* REPLACE ({type if after < manifest.format_1_until else "type"} AS type),
               type AS stored_type, coalesce(owner, user_id) AS owner
        FROM log_recent LEFT JOIN log_moves ON {_MOVED}""")
    _find_repeats(connection, after)
    connection.execute("""
        CREATE OR REPLACE TEMP VIEW log_changes AS FROM log_attributed ANTI JOIN log_repeats USING (position);

        CREATE OR REPLACE TEMP VIEW log_events AS
        SELECT owner AS user_id, item_id, timestamp_ms, type, identity, request_id, body AS context, live, position,
               value, order_id
        FROM log_changes WHERE kind = 'event'""")


def _find_repeats(connection: DuckDBPyConnection, after: int) -> None:
    """The table `log_repeats`. As in the store, events are one if they share an identity, an item and an owner.

    That owner is the one who sent them, or the one who has them after merges. An import adds no repeats by itself.
    """
    connection.execute(f"""
        CREATE OR REPLACE TEMP TABLE log_repeats AS
        WITH suspects AS (
            SELECT identity FROM log_recent WHERE live
            UNION ALL SELECT identity FROM log_recent WHERE NOT live AND user_id IN (SELECT source FROM log_moves)),
        shared AS (SELECT identity FROM log_rows SEMI JOIN suspects USING (identity) GROUP BY ALL HAVING count(*) > 1),
        sent AS (
            SELECT position, identity, item_id, coalesce(owner, user_id) AS owner,
                   position > min(position) OVER (PARTITION BY identity, item_id, user_id) AS is_retry
            FROM log_rows SEMI JOIN shared USING (identity) LEFT JOIN log_moves ON {_MOVED}
            WHERE kind IN ('event', 'merge'))
        SELECT position FROM sent
        QUALIFY is_retry OR position > min(position) OVER (PARTITION BY identity, item_id, owner, is_retry)""")


def _resolve_merges(connection: DuckDBPyConnection) -> None:
    """The table `log_moves`: who now owns what `source` did between two positions.

    A merge moves the events that its source has at that moment, so a shared browser can serve two accounts in turn.
    """
    connection.execute("""
        CREATE OR REPLACE TEMP TABLE log_moves AS
        SELECT user_id AS source, body ->> '$' AS owner, position AS until,
               lag(position, 1, 0) OVER (PARTITION BY user_id ORDER BY position) AS since
        FROM (FROM log_rows WHERE kind = 'merge' QUALIFY position = min(position) OVER (PARTITION BY identity))""")
    chained = connection.execute("""
        SELECT source, owner, until FROM log_moves
        WHERE owner IN (SELECT source FROM log_moves) OR source IN (SELECT owner FROM log_moves)
        ORDER BY until DESC""").fetchall()
    if not chained:
        return
    next_owner: dict[str, str] = {}
    owners = []
    for source, target, _ in chained:
        next_owner[source] = next_owner.get(target, target)
        owners.append(next_owner[source])
    connection.execute(
        """UPDATE log_moves SET owner = last.owner
        FROM (SELECT unnest(?) AS until, unnest(?) AS owner) last WHERE log_moves.until = last.until""",
        [[until for _, _, until in chained], owners],
    )


def count(connection: DuckDBPyConnection, rows: str) -> int:
    return int(connection.execute(f"SELECT count(*) FROM {rows}").fetchall()[0][0])
