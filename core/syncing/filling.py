"""Replays the log into the store. Replaying the same rows again changes nothing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import orjson

from polyrec.core.log.folding import BATCH_ROWS
from polyrec.core.log.reading import count
from polyrec.core.patches import Fields
from polyrec.core.progress import report_progress
from polyrec.core.records import EVENT, pack_events
from polyrec.core.schema.values import LAST_SECOND
from polyrec.core.store import Store
from polyrec.core.store.users import StoredUser, unpack_user, user_key
from polyrec.core.user_ids import canonical_user_id_sql

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# Each write is kept short, because live writes wait for it and Redis answers nobody while it runs.
_EVENTS_AT_ONCE = 50_000
_KEYS_AT_ONCE = 2_000

Addition = Callable[[StoredUser, bytes], StoredUser]


def fill(connection: DuckDBPyConnection, store: Store) -> None:
    """Applies the rows of the attached log. They come in order of key, in which SQLite writes fastest."""
    fill_items(connection, store)
    connection.execute("""
        SELECT item_id FROM (SELECT item_id FROM log_recent WHERE kind = 'event'
                             EXCEPT SELECT item_id FROM log_recent WHERE kind = 'item')
        ORDER BY md5_number_lower(item_id)""")
    while rows := connection.fetchmany(_KEYS_AT_ONCE):
        store.note_items([item_id for (item_id,) in rows], filling=True)
    fill_events(connection, store)
    if count(connection, "log_moves"):
        can_return = f"user_id = {canonical_user_id_sql('user_id')}"
        moved = f"(FROM log_attributed WHERE kind = 'event' AND user_id <> owner AND {can_return})"
        fill_events(connection, store, moved, StoredUser.with_moved)
    for patches in _patches(connection, "user"):
        store.put_users(patches, filling=True)


def fill_items(connection: DuckDBPyConnection, store: Store) -> None:
    for patches in _patches(connection, "item"):
        store.put_items(patches, filling=True)


def fill_events(
    connection: DuckDBPyConnection, store: Store, events: str = "log_events", add: Addition = StoredUser.with_events
) -> None:
    for histories in _histories(connection, events):
        store.backend.update_users(histories, partial(_added, add, histories), filling=True)


def _added(add: Addition, histories: dict[bytes, bytes], key: bytes, value: bytes) -> tuple[bytes, list[bytes]]:
    return add(unpack_user(value), histories[key]).pack(), []


def _patches(connection: DuckDBPyConnection, kind: str) -> Iterator[list[Fields]]:
    connection.execute(f"""
        SELECT {kind}_id, body FROM log_recent WHERE kind = '{kind}' ORDER BY md5_number_lower({kind}_id), position""")
    while rows := connection.fetchmany(BATCH_ROWS):
        yield [{f"{kind}_id": id} | orjson.loads(body) for id, body in rows]


def _histories(connection: DuckDBPyConnection, events: str) -> Iterator[dict[bytes, bytes]]:
    """Packed events by user key. A user's events may go on in the next dictionary."""
    if not (total := count(connection, events)):
        return
    # Hashing each distinct value once halves the time. In one query, the steps together would exceed the memory limit.
    for column in ("user_id", "item_id", "type"):
        connection.execute(f"""
            CREATE OR REPLACE TEMP TABLE {column}_keys AS
            SELECT *, md5_number_lower({column}) AS {column}_key FROM (SELECT DISTINCT {column} FROM {events})""")
    rows = connection.sql(f"""
        SELECT user_id, item_id_key AS item, identity, coalesce(type_key & {2**32 - 1}, 0)::UINTEGER AS type,
               least(greatest(coalesce(timestamp_ms, 0) // 1000, 0), {LAST_SECOND})::UINTEGER AS time
        FROM {events} JOIN user_id_keys USING (user_id) JOIN item_id_keys USING (item_id)
        LEFT JOIN type_keys USING (type) ORDER BY user_id_key, position""")
    for number, batch in enumerate(rows.to_arrow_reader(_EVENTS_AT_ONCE)):
        report_progress(number * _EVENTS_AT_ONCE, total)
        packed = pack_events(*(batch[name].to_numpy() for name in ("item", "time", "type", "identity")))
        starts = np.flatnonzero(np.diff(batch["user_id"].dictionary_encode().indices.to_numpy(), prepend=-1))
        bounds = [*(starts * EVENT.itemsize).tolist(), len(packed)]
        histories: dict[bytes, bytes] = defaultdict(bytes)
        for user_id, start, end in zip(batch["user_id"].take(starts).to_pylist(), bounds, bounds[1:], strict=False):
            histories[user_key(user_id)] += packed[start:end]
            if len(histories) == _KEYS_AT_ONCE:
                yield histories
                histories = defaultdict(bytes)
        yield histories
