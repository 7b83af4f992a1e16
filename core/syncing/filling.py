"""Replays the log into the store. Replaying the same rows again changes nothing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import orjson

from polyrec.core.records import EVENT
from polyrec.core.schema.values import LAST_SECOND
from polyrec.core.store import Store
from polyrec.core.store.changes import user_key, with_events

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# Each write is kept short, because live writes wait for it and Redis answers nobody while it runs.
_EVENTS_AT_ONCE = 50_000
_KEYS_AT_ONCE = 2_000


def fill(connection: DuckDBPyConnection, store: Store) -> None:
    """Applies the rows of the attached log. They come in order of key, in which SQLite writes fastest."""
    for patches in _patches(connection, "item"):
        store.put_items(patches, filling=True)
    connection.execute("""
        SELECT item_id FROM (SELECT item_id FROM log_changes WHERE kind = 'event'
                             EXCEPT SELECT item_id FROM log_changes WHERE kind = 'item')
        ORDER BY md5_number_lower(item_id)""")
    while rows := connection.fetchmany(_KEYS_AT_ONCE):
        store.note_items([item_id for (item_id,) in rows], filling=True)
    for histories in _histories(connection):
        _add_histories(store, histories)
    for patches in _patches(connection, "user"):
        store.put_users(patches, filling=True)


def _patches(connection: DuckDBPyConnection, kind: str) -> Iterator[list[dict[str, Any]]]:
    connection.execute(f"""
        SELECT {kind}_id, body FROM log_changes WHERE kind = '{kind}' ORDER BY md5_number_lower({kind}_id), position""")
    while rows := connection.fetchmany(_KEYS_AT_ONCE):
        yield [orjson.loads(body) | {f"{kind}_id": id} for id, body in rows]


def _histories(connection: DuckDBPyConnection) -> Iterator[dict[bytes, bytes]]:
    """Packed events by user key. A user's events may go on in the next dictionary."""
    # Hashing each distinct value once halves the time. In one query, the steps together would exceed the memory limit.
    for column in ("user_id", "item_id", "type"):
        connection.execute(f"""
            CREATE OR REPLACE TEMP TABLE {column}_keys AS
            SELECT *, md5_number_lower({column}) AS {column}_key FROM (SELECT DISTINCT {column} FROM log_events)""")
    rows = connection.sql(f"""
        SELECT user_id, item_id_key AS item, identity,
               least(greatest(coalesce(timestamp_ms, 0) // 1000, 0), {LAST_SECOND})::UINTEGER AS time,
               coalesce(type_key & {2**32 - 1}, 0)::UINTEGER AS type
        FROM log_events JOIN user_id_keys USING (user_id) JOIN item_id_keys USING (item_id)
        LEFT JOIN type_keys USING (type) ORDER BY user_id_key, position""")
    for batch in rows.to_arrow_reader(_EVENTS_AT_ONCE):
        events = np.empty(len(batch), EVENT)
        for name in EVENT.names or ():
            events[name] = batch[name].to_numpy()
        users = batch["user_id"].dictionary_encode()
        starts = np.flatnonzero(np.diff(users.indices.to_numpy(), prepend=-1))
        histories: dict[bytes, bytes] = defaultdict(bytes)
        for user_id, run in zip(batch["user_id"].take(starts).to_pylist(), np.split(events, starts[1:]), strict=True):
            histories[user_key(user_id)] += run.tobytes()
            if len(histories) == _KEYS_AT_ONCE:
                yield histories
                histories = defaultdict(bytes)
        yield histories


def _add_histories(store: Store, histories: dict[bytes, bytes]) -> None:
    store.backend.update_users(histories, lambda key, value: (with_events(value, histories[key]), ()), filling=True)
