"""Which events of an import the log lacks.

An export seldom names an event as the site did when it sent it live. So a row is looked for by its ids, then by its
second, and a purchase at last by being near in time. By time, a logged event stands for at most one row.
"""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator

import pyarrow as pa
from duckdb import DuckDBPyConnection

from polyrec.core.event_names import PURCHASE
from polyrec.core.log.manifest import LogManifest
from polyrec.core.log.reading import count
from polyrec.core.user_ids import canonical_user_id_sql

_HOUR_MS = 3_600_000  # by which a shop's clock of an order and the arrival of its event may differ
_DAY_MS = 24 * _HOUR_MS
_FOREVER_MS = 2**60

# Who is named in an owner's id: a user, a session, an order or nobody.
_OWNER_KIND = """CASE WHEN user_id = '' THEN 0 WHEN starts_with(user_id, 'order:') THEN 1
    WHEN starts_with(user_id, 'session:') THEN 2 ELSE 3 END"""


def find_new_events(connection: DuckDBPyConnection, manifest: LogManifest) -> None:
    """The view `new_events`, from `kept_events` and the attached log."""
    connection.execute("""
        CREATE OR REPLACE TEMP TABLE found AS
        SELECT position, NULL::BIGINT AS logged FROM kept_events
        WHERE identity IN (SELECT identity FROM kept_events GROUP BY identity HAVING count(*) > 1)
        QUALIFY position > min(position) OVER (PARTITION BY identity, user_id, item_id);

        CREATE OR REPLACE TEMP VIEW new_events AS FROM kept_events ANTI JOIN found USING (position)""")
    if not manifest.segments or not count(connection, "new_events"):
        return
    # An export may name an event's visitor, or the user into whom they were merged. Format 1 took a visitor's id for
    # a session's.
    connection.execute(f"""
        CREATE OR REPLACE TEMP VIEW logged AS
        WITH events AS NOT MATERIALIZED (FROM log_changes WHERE kind = 'event')
        SELECT * REPLACE (coalesce(owner, '') AS user_id) FROM events
        UNION ALL FROM events WHERE user_id <> owner
        UNION ALL SELECT * REPLACE ({canonical_user_id_sql("user_id[9:]")} AS user_id) FROM events
        WHERE position <= {manifest.format_1_until} AND starts_with(user_id, 'session:');

        CREATE OR REPLACE TEMP VIEW sought AS SELECT * REPLACE (coalesce(user_id, '') AS user_id) FROM new_events""")
    has_orders = count(connection, "staged_events WHERE order_id IS NOT NULL") > 0
    _find_by_ids(connection, has_orders)
    # Two different orders are never one event.
    connection.execute(f"""
        CREATE OR REPLACE TEMP VIEW unclaimed AS
        FROM logged ANTI JOIN found ON logged.position = found.logged WHERE order_id IS NULL OR NOT {has_orders}""")
    _find_by_second(connection, "live", "has_event_id IS NOT true AND timestamp_ms IS NOT NULL")
    if manifest.format_1_until:
        # Its identities were made from ids and types in other spellings.
        certain = "timestamp_ms IS NOT NULL OR (order_id IS NULL AND has_event_id IS NOT true)"
        _find_by_second(connection, f"NOT live AND position <= {manifest.format_1_until}", certain)
    _find_purchases(connection)


def _find_by_ids(connection: DuckDBPyConnection, has_orders: bool) -> None:
    """An order is also the same one where only one side knows its customer."""
    searches = ["sought JOIN logged USING (identity, item_id, user_id)"]
    if has_orders:
        sought, logged = (f"(SELECT *, {_OWNER_KIND} AS kind_ FROM {side}) {side}" for side in ("sought", "logged"))
        searches += [
            f"{sought} JOIN {logged} USING (identity, item_id) "
            "WHERE sought.order_id IS NOT NULL AND sought.kind_ <> logged.kind_",
            f"{sought} JOIN {logged} USING (order_id, item_id, type) "
            "WHERE live AND (sought.user_id = logged.user_id OR sought.kind_ <> logged.kind_)",
        ]
    for search in searches:
        connection.execute(f"INSERT INTO found SELECT sought.position, logged.position FROM {search}")


def _find_by_second(connection: DuckDBPyConnection, logged_if: str, sought_if: str) -> None:
    same = "user_id, item_id, type_, second"
    columns = "position, user_id, item_id, coalesce(type, '') AS type_, coalesce(timestamp_ms // 1000, -1) AS second"
    numbered = f"SELECT *, row_number() OVER (PARTITION BY {same} ORDER BY position) AS occurrence"
    connection.execute(f"""
        INSERT INTO found
        WITH rows AS NOT MATERIALIZED (SELECT {columns} FROM sought WHERE {sought_if}),
        events AS MATERIALIZED (
            FROM (SELECT {columns} FROM unclaimed WHERE {logged_if}) SEMI JOIN rows USING ({same}))
        SELECT row.position, event.position
        FROM ({numbered} FROM rows SEMI JOIN events USING ({same})) row
        JOIN ({numbered} FROM events) event USING ({same}, occurrence)""")


def _find_purchases(connection: DuckDBPyConnection) -> None:
    """A row with only a date may be any purchase of that day, and one without a time any purchase at all."""
    # Dates are at midnight in some zone, which has a summer and a winter time.
    times_of_day = connection.execute(f"""
        SELECT DISTINCT timestamp_ms % {_DAY_MS} FROM staged_events
        WHERE type = '{PURCHASE}' AND timestamp_ms IS NOT NULL LIMIT 3""").fetchall()
    only_dates = len(times_of_day) < 3 and not any(time % (_HOUR_MS // 4) for (time,) in times_of_day)
    connection.execute(f"""
        WITH rows AS NOT MATERIALIZED (FROM sought WHERE type = '{PURCHASE}' AND user_id <> ''),
        events AS MATERIALIZED (
            SELECT user_id, item_id, position, timestamp_ms FROM unclaimed SEMI JOIN rows USING (user_id, item_id)
            WHERE live AND type = '{PURCHASE}')
        SELECT user_id, item_id, position, timestamp_ms AS latest, NULL AS earliest FROM events
        UNION ALL
        SELECT user_id, item_id, position,
               coalesce(timestamp_ms + {_DAY_MS if only_dates else _HOUR_MS}, {_FOREVER_MS}),
               coalesce(timestamp_ms - {0 if only_dates else _HOUR_MS}, -1)
        FROM rows SEMI JOIN events USING (user_id, item_id)
        ORDER BY user_id, item_id, latest, earliest NULLS LAST, position""")
    rows = itertools.chain.from_iterable(iter(lambda: connection.fetchmany(10_000), []))
    paired = pa.table({"position": pa.array(_paired(rows), pa.int64())})
    connection.from_arrow(paired).project("position, NULL").insert_into("found")


def _paired(rows: Iterable[tuple[str, str, int, int, int | None]]) -> Iterator[int]:
    """Each row takes the oldest free event in its span of time, which pairs as many as can be paired."""
    for _, group in itertools.groupby(rows, lambda row: row[:2]):
        free: deque[int] = deque()
        for _, _, position, latest, earliest in group:
            if earliest is None:  # a live event
                free.append(latest)
                continue
            while free and free[0] < earliest:
                free.popleft()
            if free:
                free.popleft()
                yield position
