"""Takes the writes that wait in a store's outboxes, in the order in which they were made."""

import heapq
import time
from collections.abc import Iterator

from polyrec.core.store.backend import Backend, Entry

_ENTRIES_AT_ONCE = 2_000  # from each outbox
_BYTES_AT_ONCE = 4 << 20


def waiting(backend: Backend) -> Iterator[list[Entry]]:
    """Batches of the entries written before the call. Each is acknowledged when the caller asks for the next."""
    started = time.time_ns()
    while any(outboxes := backend.peek(_ENTRIES_AT_ONCE, _BYTES_AT_ONCE)):
        taken: list[list[Entry]] = [[] for _ in outboxes]
        batch, size = [], 0
        for number, entry in by_time(outboxes):
            taken[number].append(entry)
            batch.append(entry)
            size += len(entry.rows)
            # Past the end of one outbox's share, the others' entries would overtake those that were not read.
            if is_full := size >= _BYTES_AT_ONCE or len(taken[number]) == _ENTRIES_AT_ONCE:
                break
        yield batch
        backend.acknowledge(taken)
        if not is_full or entry.time_ns > started + 10**9:  # the second allows for other machines' clocks
            return


def by_time(outboxes: list[list[Entry]]) -> Iterator[tuple[int, Entry]]:
    """Each entry with the number of its outbox. An outbox keeps its own order, whatever the clocks said."""
    numbered = ([(number, entry) for entry in outbox] for number, outbox in enumerate(outboxes))
    return heapq.merge(*numbered, key=lambda pair: pair[1].time_ns)
