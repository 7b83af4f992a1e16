"""The store in Redis. A partition's keys share a hash tag, so one script writes its users and its outbox atomically."""

import itertools
import math
import random
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from hashlib import sha1
from typing import Any

from polyrec.core.errors import StoreUnavailableError
from polyrec.core.home import Home, newer_format
from polyrec.core.store import redis_scripts as scripts
from polyrec.core.store.backend import FORMAT, Change, Entry, NotBuiltError, partition_of
from polyrec.core.store.redis_link import RedisLink
from polyrec.core.store.redis_servers import Command
from polyrec.core.store.redis_setup import key_prefix, partition_prefixes

_READY = b"%d ready" % FORMAT
_FILLING = b"%d filling" % FORMAT
_WAIT_SECONDS = 3
# Of one command. Redis answers nobody while it runs, and managed services refuse over 3,999 arguments, four to a key.
_MOST_KEYS = 900
_FIRST_ENTRIES = 16

Group = tuple[int, list[bytes]]  # a partition, and at most _MOST_KEYS keys in it
# For a partition and its changed keys: a table's script, keys and argument, and what it calls the changed keys.
Script = Callable[[int, list[bytes]], tuple[str, list[bytes], int, Sequence[Any]]]


class RedisBackend:
    """The catalogue and the checkpoint lie in partition 0. Each partition has a state, to show an emptied node."""

    def __init__(self, url: str, home: Home, ttl_seconds: float) -> None:
        self._link = RedisLink(url, users_expire=ttl_seconds > 0)
        self.address = self._link.address
        self._ttl_ms = math.ceil(ttl_seconds * 1000)
        self._prefix, self._tags = key_prefix(home), partition_prefixes(home)
        self._states = [tag + b"state" for tag in self._tags]
        self._outboxes = [tag + b"outbox" for tag in self._tags]
        self._items, self._revisions, self._revision, self._checkpoint = (
            self._tags[0] + name for name in (b"items", b"revisions", b"revision", b"progress")
        )
        self._writing = threading.Lock()  # this process's writes would only make each other start again

    def read(self, user_keys: Sequence[bytes]) -> tuple[Sequence[bytes | None], int]:
        groups = sorted(self._grouped(user_keys))
        if not groups or groups[0][0] != 0:
            groups.insert(0, (0, []))  # for the revision
        commands = [self._get_users(group) for group in groups]
        commands[0].append(self._revision)
        replies, found = self._link.run_quickly(commands), dict[bytes, bytes | None]()
        for (_, keys), (state, *values) in zip(groups, replies, strict=True):
            _check(state)
            found.update(zip(keys, values, strict=False))
        return [found[key] for key in user_keys], int(replies[0][-1] or 0)

    def update_users(self, keys: Collection[bytes], change: Change, filling: bool = False) -> int:
        def get(groups: list[Group]) -> list[Any]:
            return self._link.run([self._get_users(group) for group in groups])

        def script(partition: int, changed: list[bytes]) -> tuple[str, list[bytes], int, Sequence[Any]]:
            keys = [self._tags[partition] + key for key in changed]
            return scripts.SET_USERS, keys, self._ttl_ms, range(1, len(changed) + 1)

        return self._update(self._grouped(keys), change, filling, get, script)

    def update_items(self, keys: Collection[bytes], change: Change, filling: bool = False) -> int:
        def get(groups: list[Group]) -> list[Any]:
            return [self._state_and_items(keys) for _, keys in groups]

        def script(_: int, changed: list[bytes]) -> tuple[str, list[bytes], int, Sequence[Any]]:
            return scripts.SET_ITEMS, [self._items, self._revisions, self._revision], time.time_ns() // 1000, changed

        return self._update([(0, page) for page in _pages(keys)], change, filling, get, script)

    def items(self, keys: Sequence[bytes]) -> Sequence[bytes | None]:
        state, *records = self._state_and_items(keys)
        _check(state)
        return records

    def items_since(self, revision: int, limit: int) -> tuple[list[bytes], int]:
        records: list[bytes] = []
        keys = (self._states[0], self._items, self._revisions)
        while wanted := min(limit - len(records), _MOST_KEYS):
            command = ["EVAL", scripts.ITEMS_SINCE, len(keys), *keys, revision, wanted]
            ((state, page, reached),) = self._link.run([command])
            _check(state)
            records += page
            revision = int(float(reached))
            if len(page) < wanted:
                break
        return records, revision

    def peek(self, limit: int, enough_bytes: int = sys.maxsize) -> list[list[Entry]]:
        outboxes: dict[bytes, list[Entry]] = {key: [] for key in self._used(self._outboxes)}
        starts, held = dict.fromkeys(outboxes, b"-"), 0
        # An entry may have a hundred bytes or megabytes, so the pages start small.
        while starts and (count := min(limit - held, max(held, _FIRST_ENTRIES))):
            pages = self._link.run([["XRANGE", key, start, "+", "COUNT", count] for key, start in starts.items()])
            for key, page in zip(list(starts), pages, strict=True):
                outboxes[key] += (Entry(id, int(entry[b"time"]), entry[b"rows"]) for id, entry in page)
                if len(page) == count and sum(len(entry.rows) for entry in outboxes[key]) < enough_bytes:
                    starts[key] = b"(" + page[-1][0]
                else:
                    del starts[key]
            held += count
        return list(outboxes.values())

    def acknowledge(self, archived: Sequence[Sequence[Entry]]) -> None:
        receipts = zip(self._outboxes, ([entry.receipt for entry in entries] for entries in archived), strict=False)
        self._link.run([["XDEL", key, *page] for key, all_of_one in receipts for page in _pages(all_of_one)])

    def checkpoint(self) -> bytes | None:
        checkpoint, *states = self._link.run([["GET", key] for key in (self._checkpoint, *self._used(self._states))])
        for state in states:
            _refuse_newer(state)
        return checkpoint if set(states) == {_READY} else None

    def save_checkpoint(self, checkpoint: bytes) -> None:
        self._link.run([["EVAL", scripts.SET_ALWAYS, 1, self._checkpoint, checkpoint]])

    def suspend(self) -> None:
        self.checkpoint()  # refuses a newer format
        self._link.run([["EVAL", scripts.SET_ALWAYS, 1, key, _FILLING] for key in self._used(self._states)])

    def clear(self) -> None:
        kept = {*self._states, self._revision}
        with self._link.client() as client:
            keys = (key for key in client.scan_iter(self._prefix + b"*", count=_MOST_KEYS) if key not in kept)
            for page in _pages(keys):
                client.unlink(*page)

    def resume(self) -> None:
        commands = [["EVAL", scripts.SET_IF_PRESENT, 1, key, _READY] for key in self._used(self._states)]
        if not all(self._link.run(commands)):
            raise NotBuiltError

    def refuse_unsafe(self) -> None:
        self._link.refuse_unsafe()

    def scrub(self, user_keys: Collection[bytes]) -> None:
        """Redis drops the traces itself, when it next rewrites its files."""

    def expire_users(self) -> None:
        """Redis expires them itself."""

    def close(self) -> None:
        self._link.close()

    def _used(self, keys: list[bytes]) -> list[bytes]:
        return keys[: self._link.partitions]

    def _grouped(self, user_keys: Iterable[bytes]) -> list[Group]:
        by_partition, partitions = defaultdict(list), self._link.partitions
        for key in user_keys:
            by_partition[partition_of(key) % partitions].append(key)
        return [(partition, page) for partition, keys in by_partition.items() for page in _pages(keys)]

    def _get_users(self, group: Group) -> list[Any]:
        partition, keys = group
        return ["MGET", self._states[partition], *[self._tags[partition] + key for key in keys]]

    def _state_and_items(self, keys: Sequence[bytes]) -> list[Any]:
        # The state is read last, so that it tells if Redis was emptied first.
        commands = [["HMGET", self._items, *page] for page in _pages(keys)]
        *records, state = self._link.run([*commands, ["GET", self._states[0]]])
        return [state, *itertools.chain(*records)]

    def _update(
        self,
        groups: list[Group],
        change: Change,
        filling: bool,
        get: Callable[[list[Group]], list[Any]],
        script: Script,
    ) -> int:
        """Reads, changes and writes each group's values, again if another process wrote them in between.

        For each group, `get` gives its partition's state and then its values.
        """
        deadline, logged = time.monotonic() + _WAIT_SECONDS, 0
        while groups:
            if time.monotonic() > deadline or not self._writing.acquire(timeout=_WAIT_SECONDS):
                raise StoreUnavailableError("Redis is too busy with other writes. Retry shortly.")
            try:
                writes = []
                for group, (state, *values) in zip(groups, get(groups), strict=True):
                    _check(state, filling)
                    changed, rows = _changed(group[1], values, change)
                    if changed:
                        writes.append((group, len(rows), self._write(script, group[0], state, changed, rows)))
                written = self._link.run([command for _, _, command in writes])
            finally:
                self._writing.release()
            logged += sum(count for (_, count, _), done in zip(writes, written, strict=True) if done)
            if groups := [group for (group, _, _), done in zip(writes, written, strict=True) if not done]:
                time.sleep(random.random() / 500)
        return logged

    def _write(
        self, script: Script, partition: int, state: bytes, changed: dict[bytes, tuple[str, bytes]], rows: list[bytes]
    ) -> Command:
        source, keys, argument, names = script(partition, list(changed))
        keys = [self._states[partition], self._outboxes[partition], *keys]
        triples = (part for name, pair in zip(names, changed.values(), strict=True) for part in (name, *pair))
        return ["EVAL", source, len(keys), *keys, state, time.time_ns(), b",".join(rows), argument, *triples]


def _pages(keys: Iterable[Any]) -> Iterator[list[Any]]:
    remaining = iter(keys)
    while page := list(itertools.islice(remaining, _MOST_KEYS)):
        yield page


def _changed(
    keys: Sequence[bytes], values: Sequence[bytes | None], change: Change
) -> tuple[dict[bytes, tuple[str, bytes]], list[bytes]]:
    """For each key that changes, the hash of its old value and its new one; and the rows for the outbox."""
    changed, rows = {}, list[bytes]()
    for key, old in zip(keys, values, strict=True):
        new, logged = change(key, old or b"")
        if new is not None:
            changed[key] = sha1(old or b"", usedforsecurity=False).hexdigest(), new
            rows += logged
    return changed, rows


def _check(state: bytes | None, filling: bool = False) -> None:
    if state != _READY and not (filling and state == _FILLING):
        _refuse_newer(state)
        raise NotBuiltError


def _refuse_newer(state: bytes | None) -> None:
    if state and (found := int(state.split()[0])) > FORMAT:
        raise StoreUnavailableError(newer_format("The store in Redis", found, FORMAT))
