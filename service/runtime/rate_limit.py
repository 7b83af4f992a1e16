"""A limit on each client's rate, which the workers of a server share through a mapped file."""

import mmap
from hashlib import blake2b
from pathlib import Path
from time import monotonic

BUCKETS = 2**18  # clients that hash alike share one, so the memory is the same however many come
MINUTE = 60


class RateLimit:
    """The generic cell rate algorithm: a bucket holds the time at which its client will have a whole allowance again.

    There is no lock. Two workers that meet in one bucket at the same instant let one request too many through.
    """

    def __init__(self, folder: Path, per_minute: int) -> None:
        self.per_minute = per_minute
        self._salt = folder.name.encode()  # random, so that nobody can aim at another's bucket
        with (folder / "rates").open("a+b") as file:
            file.truncate(8 * BUCKETS)
            self._full_at = memoryview(mmap.mmap(file.fileno(), 0)).cast("d")

    def take(self, client: str, count: int) -> float:
        """0 if the client may; otherwise nothing is taken, and this gives the seconds to wait."""
        bucket = int.from_bytes(blake2b(self._salt + client.encode(), digest_size=4).digest()) % BUCKETS
        now = monotonic()
        owed = max(self._full_at[bucket] - now, 0) + count * MINUTE / self.per_minute
        if owed > MINUTE:
            return owed - MINUTE
        self._full_at[bucket] = now + owed
        return 0
