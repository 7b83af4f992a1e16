"""What can be read from and written to the store, whichever backend holds it."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Self, TypeVar

import orjson

from polyrec.core.events import Event
from polyrec.core.home import Home, HomeBusyError
from polyrec.core.log.manifest import LOG_LOCK, Manifest, read_manifest
from polyrec.core.log.rows import change_row, event_row
from polyrec.core.records import EVENT, FROM_EVENTS, ItemChanges, UserState, key_of
from polyrec.core.settings import Settings
from polyrec.core.store import changes
from polyrec.core.store.backend import Backend, NotBuiltError
from polyrec.core.store.changes import item_key, pack_user, patched, unpack_user, user_key
from polyrec.core.store.sqlite import SqliteBackend

Result = TypeVar("Result")
Outcome = tuple[bytes | None, list[bytes]]


class Progress(NamedTuple):
    """The store's place in the log."""

    stamps: Sequence[str]  # the log's stamp; while a commit is under way, the old one and the new
    applied: int
    catalogue_imported: bool


class Store:
    """Thread-safe. A write that returns is durable and visible; one that raises may be repeated.

    With `filling`, a write comes from the log: it is not logged again, and works while the store is being rebuilt.
    """

    def __init__(self, home: Home, backend: Backend) -> None:
        self._home = home
        self.backend = backend

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.backend.close()

    def read(self, user_ids: Sequence[str]) -> tuple[list[UserState], int]:
        """The users' states and the catalogue's revision, in one round trip."""
        values, revision = self._built(self.backend.read, [user_key(user_id) for user_id in user_ids])
        return [unpack_user(value) for value in values], revision

    def add_events(self, events: Sequence[Event]) -> int:
        """Gives the number that were new."""
        by_owner = defaultdict(list)
        for event in events:
            by_owner[changes.owner_key(event)].append(event)

        def append(key: bytes, value: bytes) -> Outcome:
            history, attributes = unpack_user(value)
            rows = []
            for event in by_owner[key]:
                if not changes.holds(history, packed := changes.pack_event(event)):
                    history += packed
                    rows.append(event_row(event))
            if event.user_id is None:
                history = history[-changes.OWNERLESS_EVENTS * EVENT.itemsize :]
            return pack_user(history, attributes) if rows else None, rows

        return self._built(self.backend.update_users, by_owner, append)

    def put_users(self, patches: Sequence[dict[str, Any]], filling: bool = False) -> None:
        """Each patch has a `user_id` and the attributes to set. Null removes one."""
        by_user = defaultdict(list)
        for patch in patches:
            fields = dict(patch)
            user_id = fields.pop("user_id")
            by_user[user_key(user_id)].append((user_id, fields))

        def apply(key: bytes, value: bytes) -> Outcome:
            rows = [] if filling else [change_row("user", fields, user_id=id) for id, fields in by_user[key]]
            return changes.with_attributes(value, *(fields for _, fields in by_user[key])), rows

        self._built(self.backend.update_users, by_user, apply, filling)

    def merge_users(self, source: str, target: str) -> None:
        """Moves the source's events to the target, and those attributes that the target lacks."""
        if source == target:
            return

        def receive(_: bytes, value: bytes) -> Outcome:
            own = patched(unpack_user(value).attributes)
            gained = {name: field for name, field in patched(moving.attributes).items() if name not in own}
            rows = [change_row("user", gained, user_id=target)] if gained else []
            return changes.with_attributes(changes.with_events(value, moving.events), gained), rows

        def release(_: bytes, value: bytes) -> Outcome:
            if unpack_user(value) != moving:
                return None, []
            cleared = change_row("user", dict.fromkeys(patched(moving.attributes)), user_id=source)
            return b"", [change_row("merge", target, user_id=source), *([cleared] if moving.attributes else [])]

        # The two may lie on different Redis nodes, so copy first, and start again if the source changed meanwhile.
        while True:
            (moving,), _ = self.read([source])
            self.backend.update_users([user_key(target)], receive)
            if self.backend.update_users([user_key(source)], release):
                return

    def put_items(self, patches: Sequence[dict[str, Any]], filling: bool = False) -> None:
        """Each patch has an `item_id` and the fields to set. Null removes one."""
        by_item: dict[bytes, list[dict[str, Any]]] = defaultdict(list)
        for patch in patches:
            by_item[item_key(key_of(patch["item_id"]))].append({"item_id": patch["item_id"], FROM_EVENTS: None} | patch)

        def apply(key: bytes, record: bytes) -> Outcome:
            rows = [] if filling else [change_row("item", patch, item_id=patch["item_id"]) for patch in by_item[key]]
            return orjson.dumps(patched(record, *by_item[key])), rows

        self._built(self.backend.update_items, by_item, apply, filling)

    def withdraw_item(self, item_id: str) -> bool:
        """False if there is no such item."""
        if (record := self.get_item(item_id)) is not None:
            self.put_items([{"item_id": item_id, "available": False, FROM_EVENTS: record.get(FROM_EVENTS)}])
        return record is not None

    def note_items(self, item_ids: Iterable[str], filling: bool = False) -> None:
        """Gives a record to items that have none. These are not logged, since the events imply them."""
        ids = {item_key(key_of(item_id)): item_id for item_id in item_ids}

        def create(key: bytes, record: bytes) -> Outcome:
            return None if record else orjson.dumps({"item_id": ids[key], FROM_EVENTS: True}), []

        self._built(self.backend.update_items, ids, create, filling)

    def get_item(self, item_id: str) -> dict[str, Any] | None:
        (record,) = self._built(self.backend.items, [item_key(key_of(item_id))])
        return orjson.loads(record) if record else None

    def item_ids(self, keys: Sequence[int]) -> list[str | None]:
        records = self._built(self.backend.items, [item_key(int(key)) for key in keys])
        return [orjson.loads(record)["item_id"] if record else None for record in records]

    def items_since(self, revision: int, limit: int | None = None) -> ItemChanges:
        """Everything for revision 0. With a limit, the reply's revision is where to go on from."""
        records, reached = self._built(self.backend.items_since, revision, limit or sys.maxsize)
        if (progress := self.progress()) is None:
            raise NotBuiltError
        return ItemChanges(reached, records, progress.catalogue_imported)

    def progress(self) -> Progress | None:
        saved = self.backend.progress()
        return Progress(*orjson.loads(saved)) if saved else None

    def save_progress(self, progress: Progress) -> None:
        self.backend.save_progress(orjson.dumps(list(progress)))

    def _built(self, operation: Callable[..., Result], *arguments: Any) -> Result:
        """Runs the operation. The store of a new home has nothing to be filled with, and so is ready at once."""
        try:
            return operation(*arguments)
        except NotBuiltError:
            with suppress(HomeBusyError), self._home.lock(LOG_LOCK, wait=False):
                if read_manifest(self._home.log_dir) == Manifest() and self.progress() is None:
                    self.backend.suspend()
                    self.save_progress(Progress([""], 0, False))
                    self.backend.resume()
        return operation(*arguments)


def open_store(home: Home, settings: Settings) -> Store:
    """Connects on first use, so that a server can start while Redis is down."""
    ttl_seconds = (settings.user_ttl_days or 0) * 86_400
    if settings.store_url is None:
        return Store(home, SqliteBackend(home, ttl_seconds))
    from polyrec.core.store.redis import RedisBackend  # the client library is slow to import

    return Store(home, RedisBackend(settings.store_url.get_secret_value(), home.id, ttl_seconds))
