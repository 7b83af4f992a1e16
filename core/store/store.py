"""What can be read from and written to the store, whichever backend holds it."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Self, TypeVar

import orjson

from polyrec.core.events import Event
from polyrec.core.home import LOG_LOCK, LOG_MANIFEST, Home, HomeBusyError
from polyrec.core.patches import Fields, difference, patched_item
from polyrec.core.records import EVENT, FROM_EVENTS, ItemChanges, UserState, key_of, pack_events, type_code
from polyrec.core.settings import Settings
from polyrec.core.store.backend import Backend, NotBuiltError
from polyrec.core.store.outbox import change_row, event_row
from polyrec.core.store.sqlite import SqliteBackend
from polyrec.core.store.users import OWNERLESS_EVENTS, StoredUser, holds, owner_key, unpack_user, user_key, user_state
from polyrec.core.user_ids import canonical_user_id

Result = TypeVar("Result")
Outcome = tuple[bytes | None, list[bytes]]


class Checkpoint(NamedTuple):
    """The store's place in the log."""

    stamps: Sequence[str]  # the log's stamp; while a commit is under way, the old one and the new
    applied: int
    has_catalogue: bool


class _Move(NamedTuple):
    source: str
    target: str
    user: StoredUser  # the source, as it was read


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

    def refuse_unsafe(self) -> None:
        """For a service that is about to start, which it may do while Redis is down."""
        self.backend.refuse_unsafe()

    def read(self, user_ids: Sequence[str]) -> tuple[list[UserState], int]:
        """The users' states and the catalogue's revision, in one round trip."""
        values, revision = self._built(self.backend.read, [user_key(user_id) for user_id in user_ids])
        return [user_state(value) for value in values], revision

    def add_events(self, events: Sequence[Event]) -> int:
        """Gives the number that were new."""
        return sum(self.add_each_event(events))

    def add_each_event(self, events: Sequence[Event]) -> list[bool]:
        """Gives whether each was new, so that the events of several requests can share one write."""
        packed = pack_events(
            [key_of(event.item_id) for event in events],
            [event.timestamp_ms // 1000 for event in events],
            [type_code(event.type) for event in events],
            [event.identity for event in events],
        )
        by_owner, is_new = defaultdict(list), [False] * len(events)
        for number, event in enumerate(events):
            by_owner[owner_key(event)].append(number)

        def append(key: bytes, value: bytes) -> Outcome:
            history, attributes, moved = unpack_user(value)
            rows = []
            for number in by_owner[key]:
                record = packed[number * EVENT.itemsize : (number + 1) * EVENT.itemsize]
                is_new[number] = not (holds(history, record) or holds(moved or b"", record))
                if is_new[number]:
                    history += record
                    rows.append(event_row(events[number]))
            if events[number].user_id is None:
                history = history[-OWNERLESS_EVENTS * EVENT.itemsize :]
            return StoredUser(history, attributes, moved).pack() if rows else None, rows

        self._built(self.backend.update_users, by_owner, append)
        return is_new

    def put_users(self, patches: Sequence[Fields], filling: bool = False) -> None:
        """Each patch has a `user_id` and the attributes to set. Null removes one."""
        by_user = defaultdict(list)
        for patch in patches:
            fields = dict(patch)
            user_id = fields.pop("user_id")
            by_user[user_key(user_id)].append((user_id, fields))

        def apply(key: bytes, value: bytes) -> Outcome:
            rows = [] if filling else [change_row("user", fields, user_id=id) for id, fields in by_user[key]]
            return unpack_user(value).with_attributes(*(fields for _, fields in by_user[key])).pack(), rows

        self._built(self.backend.update_users, by_user, apply, filling)

    def merge_users(self, source: str, target: str) -> None:
        """Moves the source's events to the target, and those attributes that the target lacks."""
        self.merge_all({source: target})

    def merge_all(self, targets: Mapping[str, str]) -> None:
        """From each source to its target, which must be no source itself."""
        sources = {user_key(source): source for source, target in targets.items() if source != target}
        # The two may lie on different Redis nodes, so copy first, and start again if a source changed meanwhile.
        while sources:
            values, _ = self._built(self.backend.read, list(sources))
            found = zip(sources.items(), map(unpack_user, values), strict=True)
            # A site may repeat a merge on every page, and that must cost no write.
            moves = {
                key: _Move(source, targets[source], user)
                for (key, source), user in found
                if user.events or user.attributes or user.moved is None
            }
            if not moves:
                return
            self._receive(moves.values())
            sources = {key: sources[key] for key in self._release(moves)}

    def _receive(self, moves: Iterable[_Move]) -> None:
        by_target = defaultdict(list)
        for move in moves:
            by_target[user_key(move.target)].append(move)

        def receive(key: bytes, value: bytes) -> Outcome:
            user, rows = unpack_user(value), []
            for _, target, moving in by_target[key]:
                own = user.fields()
                if gained := {name: field for name, field in moving.fields().items() if name not in own}:
                    rows.append(change_row("user", gained, user_id=target))
                user = user.with_events(moving.events).with_attributes(gained)
            return user.pack(), rows

        self.backend.update_users(by_target, receive)

    def _release(self, moves: dict[bytes, _Move]) -> list[bytes]:
        """Empties the sources, and gives those that have changed since they were read and so were left alone."""
        changed = {}

        def release(key: bytes, value: bytes) -> Outcome:
            source, target, moving = moves[key]
            changed[key] = unpack_user(value) != moving
            if changed[key]:
                return None, []
            rows = [change_row("merge", target, user_id=source)]
            if moving.attributes:
                rows.append(change_row("user", dict.fromkeys(moving.fields()), user_id=source))
            can_return = source == canonical_user_id(source)
            return StoredUser(moved=moving.moved).with_moved(moving.events).pack() if can_return else b"", rows

        self.backend.update_users(moves, release)
        return [key for key in changed if changed[key]]

    def put_items(self, patches: Sequence[Fields], filling: bool = False) -> None:
        """Each patch has an `item_id` and the fields to set. One that changes nothing leaves no trace."""
        by_item = defaultdict(list)
        for patch in patches:
            by_item[_item_key(key_of(patch["item_id"]))].append(patch)

        def apply(key: bytes, stored: bytes) -> Outcome:
            before = record = orjson.loads(stored) if stored else {}
            for patch in by_item[key]:
                record = patched_item(record, {"item_id": patch["item_id"]} | patch)
            if not difference(before, record):
                return None, []
            rows = [] if filling else [change_row("item", patch, item_id=patch["item_id"]) for patch in by_item[key]]
            return orjson.dumps(record), rows

        self._built(self.backend.update_items, by_item, apply, filling)

    def withdraw_item(self, item_id: str) -> bool:
        """False if there is no such item."""
        if (record := self.get_item(item_id)) is not None:
            self.put_items([{"item_id": item_id, "available": False, FROM_EVENTS: record.get(FROM_EVENTS)}])
        return record is not None

    def note_items(self, item_ids: Iterable[str], filling: bool = False) -> None:
        """Gives a record to items that have none. These are not logged, since the events imply them."""
        ids = {_item_key(key_of(item_id)): item_id for item_id in item_ids}

        def create(key: bytes, record: bytes) -> Outcome:
            return None if record else orjson.dumps({"item_id": ids[key], FROM_EVENTS: True}), []

        self._built(self.backend.update_items, ids, create, filling)

    def get_item(self, item_id: str) -> Fields | None:
        (record,) = self._built(self.backend.items, [_item_key(key_of(item_id))])
        return orjson.loads(record) if record else None

    def item_ids(self, keys: Sequence[int]) -> list[str | None]:
        records = self._built(self.backend.items, [_item_key(int(key)) for key in keys])
        return [orjson.loads(record)["item_id"] if record else None for record in records]

    def items_since(self, revision: int, limit: int | None = None) -> ItemChanges:
        """Everything for revision 0. With a limit, the reply's revision is where to go on from."""
        records, reached = self._built(self.backend.items_since, revision, limit or sys.maxsize)
        if (checkpoint := self.checkpoint()) is None:
            raise NotBuiltError
        return ItemChanges(reached, records, checkpoint.has_catalogue)

    def checkpoint(self) -> Checkpoint | None:
        saved = self.backend.checkpoint()
        return Checkpoint(*orjson.loads(saved)) if saved else None

    def save_checkpoint(self, checkpoint: Checkpoint) -> None:
        self.backend.save_checkpoint(orjson.dumps(list(checkpoint)))

    def _built(self, operation: Callable[..., Result], *arguments: Any) -> Result:
        """Runs the operation. The store of a new home has nothing to be filled with, and so is ready at once."""
        try:
            return operation(*arguments)
        except NotBuiltError:
            with suppress(HomeBusyError), self._home.lock(LOG_LOCK, wait=False):
                if not (self._home.log_dir / LOG_MANIFEST).exists() and self.checkpoint() is None:
                    self.backend.suspend()
                    self.save_checkpoint(Checkpoint([""], 0, False))
                    self.backend.resume()
        return operation(*arguments)


def _item_key(key: int) -> bytes:
    return key.to_bytes(8, "little")


def open_store(home: Home, settings: Settings) -> Store:
    """Connects on first use, so that a server can start while Redis is down."""
    ttl_seconds = (settings.user_ttl_days or 0) * 86_400
    if settings.store_url is None:
        return Store(home, SqliteBackend(home, ttl_seconds))
    from polyrec.core.store.redis import RedisBackend  # the client library is slow to import

    return Store(home, RedisBackend(settings.store_url.get_secret_value(), home, ttl_seconds))
