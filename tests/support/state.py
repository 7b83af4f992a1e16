"""A home with its store, and short ways to write to it and look into it."""

import json
import time

import duckdb
import numpy as np
import pyarrow as pa

from polyrec.core.events import IDENTITY_SQL, OWNER_SQL, make_event
from polyrec.core.log import open_log
from polyrec.core.records import EVENT, MARKS
from polyrec.core.store import open_store
from polyrec.core.syncing.importing import commit_import
from polyrec.core.syncing.sync import sync

TEXT_COLUMNS = ("user_id", "item_id", "type", "event_id", "order_id", "session_id")


def now_ms():
    return time.time_ns() // 10**6


def event(user_id, item_id, timestamp_ms=1_000_000, **fields):
    return make_event(user_id=user_id, item_id=item_id, timestamp_ms=timestamp_ms, **fields)


def row(user_id, item_id, timestamp_ms=1_000_000, **fields):
    return {"user_id": user_id, "item_id": item_id, "timestamp_ms": timestamp_ms, **fields}


def staged(events=(), items=(), users=()):
    """A connection with the tables that the importer hands over."""
    connection = duckdb.connect()
    if events:
        schema = pa.schema([*((name, pa.string()) for name in TEXT_COLUMNS), ("timestamp_ms", pa.int64())])
        table = pa.Table.from_pylist(list(events), schema).append_column("position", pa.array(range(len(events))))
        connection.register("given", table)
        connection.execute(f"""
            CREATE TABLE staged_events AS
            SELECT {OWNER_SQL} AS user_id, item_id, timestamp_ms, type, {IDENTITY_SQL} AS identity,
                   NULL::VARCHAR AS context, position, order_id, event_id IS NOT NULL AS has_event_id
            FROM (SELECT *, row_number() OVER (PARTITION BY user_id, item_id, type, timestamp_ms ORDER BY position) - 1
                         AS occurrence FROM given)""")
    if items:
        rows = [{"item_id": item["item_id"], "record": json.dumps(item), "position": n} for n, item in enumerate(items)]
        connection.from_arrow(pa.Table.from_pylist(rows)).create("staged_items")
    if users:
        rows = [{"user_id": user_id, "attributes": json.dumps(attributes)} for user_id, attributes in users.items()]
        connection.from_arrow(pa.Table.from_pylist(rows)).create("staged_users")
    return connection


class Site:
    def __init__(self, home, settings):
        self.home, self.settings = home, settings
        self.store = open_store(home, settings)

    def load(self, events=(), items=(), users=(), full=False, force=False, dry_run=False):
        with staged(events, items, users) as connection:
            return commit_import(self.home, self.store, connection, full=full, force=force, dry_run=dry_run)

    def sync(self):
        sync(self.home, self.store)

    def rebuild(self):
        self.store.backend.suspend()
        self.sync()

    def events(self, user_id):
        return np.frombuffer(self.store.read([user_id])[0][0].events, EVENT)

    def history(self, user_id):
        """Item ids. An item is named once its event has been archived."""
        self.sync()
        return self.store.item_ids(self.events(user_id)["item"])

    def item(self, item_id):
        """As users see it."""
        return {name: value for name, value in self.store.get_item(item_id).items() if name not in MARKS}

    def attributes(self, user_id):
        return json.loads(self.store.read([user_id])[0][0].attributes or "{}")

    def query(self, sql):
        self.sync()
        with open_log(self.home) as connection:
            return connection.execute(sql).fetchall()

    def logged(self):
        return self.query("SELECT user_id, item_id FROM events ORDER BY position")
