"""The store in Redis. A partition's keys share a hash tag, so one script writes its users and its outbox atomically."""

import itertools
import math
import random
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from hashlib import sha1
from typing import Any

from polyrec.core.errors import StoreUnavailableError
from polyrec.core.home import newer_format
from polyrec.core.store.backend import FORMAT, PARTITIONS, Change, Entry, NotBuiltError, partition_of
from polyrec.core.store.redis_link import Command, RedisLink

_READY = b"%d ready" % FORMAT
_FILLING = b"%d filling" % FORMAT
_WAIT_SECONDS = 3
_PAGE = 5_000  # Redis answers nobody while it runs a command

# Writes unless a value has changed since it was read. KEYS: state, outbox, then the table's own.
# ARGV: the expected state, time, rows, one argument of the table's, then (key, hash of the old value, new value)...
_COMPARE_AND_SET = """
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
for i = 5, #ARGV, 3 do
  if redis.sha1hex(get(ARGV[i]) or '') ~= ARGV[i + 1] then return 0 end
end
if ARGV[3] ~= '' then redis.call('XADD', KEYS[2], '*', 'time', ARGV[2], 'rows', ARGV[3]) end
for i = 5, #ARGV, 3 do set(ARGV[i], ARGV[i + 2]) end
return 1"""
_SET_USERS = """
local function get(number) return redis.call('GET', KEYS[2 + number]) end
local function set(number, value)
  if value == '' then redis.call('DEL', KEYS[2 + number])
  elseif ARGV[4] == '0' then redis.call('SET', KEYS[2 + number], value)
  else redis.call('SET', KEYS[2 + number], value, 'PX', ARGV[4]) end
end"""
_SET_ITEMS = """
local function get(key) return redis.call('HGET', KEYS[3], key) end
local function set(key, record)
  local revision = string.format('%.0f', math.max((redis.call('GET', KEYS[5]) or 0) + 1, ARGV[4]))
  redis.call('HSET', KEYS[3], key, record)
  redis.call('ZADD', KEYS[4], revision, key)
  redis.call('SET', KEYS[5], revision)
end"""
_ITEMS_SINCE = """
local found = redis.call('ZRANGE', KEYS[3], '(' .. ARGV[1], '+inf', 'BYSCORE', 'LIMIT', 0, ARGV[2])
if #found == 0 then return {redis.call('GET', KEYS[1]), {}, ARGV[1]} end
return {redis.call('GET', KEYS[1]), redis.call('HMGET', KEYS[2], unpack(found)),
        redis.call('ZSCORE', KEYS[3], found[#found])}"""

Groups = dict[int, list[bytes]]  # keys by partition
Found = dict[int, Sequence[Any]]  # by partition: its state, then the keys' values


class RedisBackend:
    """The catalogue and the progress lie in partition 0. Each partition has a state, so an emptied node is noticed."""

    def __init__(self, url: str, home_id: str, ttl_seconds: float) -> None:
        self._link = RedisLink(url)
        self._ttl_ms = math.ceil(ttl_seconds * 1000)
        self._prefix = f"polyrec:{{{home_id}:".encode()
        self._tags = [self._prefix + b"%d}:" % partition for partition in range(PARTITIONS)]
        self._states = [tag + b"state" for tag in self._tags]
        self._outboxes = [tag + b"outbox" for tag in self._tags]
        self._items, self._revisions, self._revision, self._progress = (
            self._tags[0] + name for name in (b"items", b"revisions", b"revision", b"progress")
        )
        self._writing = threading.Lock()  # this process's writes would only make each other start again

    def read(self, user_keys: Sequence[bytes]) -> tuple[Sequence[bytes | None], int]:
        partitions = self._link.partitions
        commands: dict[int, list[Any]] = {0: ["MGET", self._states[0], self._revision]}
        places = []
        for key in user_keys:
            partition = partition_of(key) % partitions
            command = commands.setdefault(partition, ["MGET", self._states[partition]])
            places.append((partition, len(command) - 1))
            command.append(self._tags[partition] + key)
        found = dict(zip(commands, self._link.run_quickly(list(commands.values())), strict=True))
        for reply in found.values():
            _check(reply[0])
        return [found[partition][place] for partition, place in places], int(found[0][1] or 0)

    def update_users(self, keys: Collection[bytes], change: Change, filling: bool = False) -> int:
        def get(groups: Groups) -> Found:
            commands = [["MGET", self._states[p], *(self._tags[p] + key for key in groups[p])] for p in groups]
            return dict(zip(groups, self._link.run(commands), strict=True))

        def script(partition: int, changed: list[bytes]) -> tuple[str, list[bytes], int, Sequence[Any]]:
            return (
                _SET_USERS,
                [self._tags[partition] + key for key in changed],
                self._ttl_ms,
                range(1, len(changed) + 1),
            )

        groups, partitions = defaultdict(list), self._link.partitions
        for key in keys:
            groups[partition_of(key) % partitions].append(key)
        return self._update(groups, change, filling, get, script)

    def update_items(self, keys: Collection[bytes], change: Change, filling: bool = False) -> int:
        def script(_: int, changed: list[bytes]) -> tuple[str, list[bytes], int, Sequence[Any]]:
            return _SET_ITEMS, [self._items, self._revisions, self._revision], time.time_ns() // 1000, changed

        groups = {0: list(keys)} if keys else {}
        return self._update(groups, change, filling, lambda groups: {0: self._state_and_items(groups[0])}, script)

    def items(self, keys: Sequence[bytes]) -> Sequence[bytes | None]:
        state, *records = self._state_and_items(keys)
        _check(state)
        return records

    def items_since(self, revision: int, limit: int) -> tuple[list[bytes], int]:
        records: list[bytes] = []
        keys = (self._states[0], self._items, self._revisions)
        while wanted := min(limit - len(records), _PAGE):
            ((state, page, reached),) = self._link.run([["EVAL", _ITEMS_SINCE, len(keys), *keys, revision, wanted]])
            _check(state)
            records += page
            revision = int(float(reached))
            if len(page) < wanted:
                break
        return records, revision

    def peek(self, limit: int) -> list[list[Entry]]:
        outboxes = self._link.run([["XRANGE", key, "-", "+", "COUNT", limit] for key in self._used(self._outboxes)])
        return [[Entry(id, int(entry[b"time"]), entry[b"rows"]) for id, entry in outbox] for outbox in outboxes]

    def acknowledge(self, archived: Sequence[Sequence[Entry]]) -> None:
        pairs = zip(self._outboxes, archived, strict=False)
        self._link.run([["XDEL", key, *(entry.receipt for entry in entries)] for key, entries in pairs if entries])

    def progress(self) -> bytes | None:
        progress, *states = self._link.run([["GET", key] for key in (self._progress, *self._used(self._states))])
        for state in states:
            _refuse_newer(state)
        return progress if set(states) == {_READY} else None

    def save_progress(self, progress: bytes) -> None:
        self._link.run([["SET", self._progress, progress]])

    def suspend(self) -> None:
        self.progress()  # refuses a newer format
        self._link.run([["SET", key, _FILLING] for key in self._used(self._states)])

    def clear(self) -> None:
        kept = {*self._states, self._revision}
        with self._link.client() as client:
            keys = (key for key in client.scan_iter(self._prefix + b"*", count=_PAGE) if key not in kept)
            while page := list(itertools.islice(keys, _PAGE)):
                client.unlink(*page)

    def resume(self) -> None:
        if not all(self._link.run([["SET", key, _READY, "XX"] for key in self._used(self._states)])):
            raise NotBuiltError

    def scrub(self, user_keys: Collection[bytes]) -> None:
        """Redis drops the traces itself, when it next rewrites its files."""

    def expire_users(self) -> None:
        """Redis expires them itself."""

    def close(self) -> None:
        self._link.close()

    def _used(self, keys: list[bytes]) -> list[bytes]:
        return keys[: self._link.partitions]

    def _state_and_items(self, keys: Sequence[bytes]) -> list[Any]:
        # The state is read last, so that it tells if Redis was emptied first.
        *records, state = self._link.run([*([["HMGET", self._items, *keys]] if keys else []), ["GET", self._states[0]]])
        return [state, *itertools.chain(*records)]

    def _update(
        self,
        groups: Groups,
        change: Change,
        filling: bool,
        get: Callable[[Groups], Found],
        script: Callable[[int, list[bytes]], tuple[str, list[bytes], int, Sequence[Any]]],
    ) -> int:
        """Reads, changes and writes each partition's values, again if another process wrote them in between.

        `script` gives a table's Lua functions, its keys, its argument, and what it calls the changed keys.
        """
        deadline, logged = time.monotonic() + _WAIT_SECONDS, 0
        while groups:
            if time.monotonic() > deadline or not self._writing.acquire(timeout=_WAIT_SECONDS):
                raise StoreUnavailableError("Redis is too busy with other writes. Retry shortly.")
            try:
                commands: dict[int, Command] = {}
                counts = {}
                for partition, (state, *values) in get(groups).items():
                    _check(state, filling)
                    changed, rows = _changed(groups[partition], values, change)
                    if changed:
                        functions, keys, argument, names = script(partition, list(changed))
                        keys = [self._states[partition], self._outboxes[partition], *keys]
                        triples = (
                            part for name, pair in zip(names, changed.values(), strict=True) for part in (name, *pair)
                        )
                        arguments = [state, time.time_ns(), b",".join(rows), argument, *triples]
                        commands[partition] = ["EVAL", functions + _COMPARE_AND_SET, len(keys), *keys, *arguments]
                        counts[partition] = len(rows)
                written = dict(zip(commands, self._link.run(list(commands.values())), strict=True))
            finally:
                self._writing.release()
            logged += sum(counts[partition] for partition in written if written[partition])
            if groups := {partition: groups[partition] for partition in written if not written[partition]}:
                time.sleep(random.random() / 500)
        return logged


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
