"""The few operations in which SQLite and Redis differ. A backend never looks inside a value."""

import sys
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple, Protocol, TypeAlias

from polyrec.core.errors import StoreUnavailableError

FORMAT = 1
PARTITIONS = 64

# Takes a key and its value (empty if absent). Gives the new value (None keeps it, empty deletes it) and the rows for
# the outbox. It may run more than once, so it must have no other effect.
Change: TypeAlias = Callable[[bytes, bytes], tuple[bytes | None, Sequence[bytes]]]


class NotBuiltError(StoreUnavailableError):
    def __init__(self) -> None:
        super().__init__("The store is being rebuilt from the log. Retry shortly.")


class Entry(NamedTuple):
    """One write, waiting in an outbox to be archived."""

    receipt: bytes | int
    time_ns: int
    rows: bytes  # JSON objects with commas between them


def partition_of(user_key: bytes) -> int:
    return user_key[0] % PARTITIONS


class Backend(Protocol):
    """User keys are 16 bytes of a hash and item keys 8. Every failure is a StoreUnavailableError.

    A store is ready, being filled or empty. Unless it is ready, all but `filling` updates raise NotBuiltError.
    """

    address: str  # without credentials

    def read(self, user_keys: Sequence[bytes]) -> tuple[Sequence[bytes | None], int]:
        """Users' values and the catalogue's revision, quickly or not at all."""

    def update_users(self, keys: Collection[bytes], change: Change, filling: bool = False) -> int:
        """Each value and its outbox rows are written atomically and durably. Gives the number of rows."""

    def update_items(self, keys: Collection[bytes], change: Change, filling: bool = False) -> int:
        """The same, and each changed item gets the next revision: at least the time in microseconds."""

    def items(self, keys: Sequence[bytes]) -> Sequence[bytes | None]: ...

    def items_since(self, revision: int, limit: int) -> tuple[list[bytes], int]:
        """Records in order of revision, and the revision of the last (the given one if there are none)."""

    def peek(self, limit: int, enough_bytes: int = sys.maxsize) -> list[list[Entry]]:
        """The oldest entries of each outbox. It may stop short of `limit` once it has `enough_bytes` from one."""

    def acknowledge(self, archived: Sequence[Sequence[Entry]]) -> None:
        """Drops a leading part of what `peek` gave."""

    def checkpoint(self) -> bytes | None:
        """What was last saved about the store's place in the log; None unless the store is ready."""

    def save_checkpoint(self, checkpoint: bytes) -> None: ...

    def suspend(self) -> None:
        """From any state to being filled, keeping the contents."""

    def clear(self) -> None:
        """Deletes the users, items and outboxes of a suspended store."""

    def resume(self) -> None:
        """To ready, unless the store was emptied while it was being filled."""

    def refuse_unsafe(self) -> None:
        """Raises UnsafeStoreError if it can tell that the server would lose data, and nothing else."""

    def scrub(self, user_keys: Collection[bytes]) -> None:
        """Removes whatever traces deleted users and archived entries have left."""

    def expire_users(self) -> None: ...

    def close(self) -> None: ...
