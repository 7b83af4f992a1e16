"""Takes every worker's lists, and the log's events, into the totals.

Each step commits its figures together with a note of what it read, so a kill at any point counts nothing twice.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate

import orjson
import pyarrow as pa

from polyrec.core.home import Home
from polyrec.core.impressions.database import read_mark, transaction, write_mark
from polyrec.core.impressions.files import INCOMING, KEPT, LOCK, ListFile, joined, list_files, read_lists, write_lists
from polyrec.core.impressions.retention import without_erased
from polyrec.core.log import last_position
from polyrec.core.settings import Settings
from polyrec.service.analytics.attribution import attribute
from polyrec.service.analytics.counting import count_clicks, count_lists, with_few_placements
from polyrec.service.analytics.logged_events import MAX_EVENTS, read_events
from polyrec.service.analytics.retention import shrink_database, shrink_files
from polyrec.service.analytics.totals import DAY, HOUR

MAX_BATCH_BYTES = 8_000_000
MAX_BATCH_FILES = 500

_POSITION = "log position"


class Rollup:
    def __init__(self, home: Home, settings: Settings) -> None:
        self._home = home
        self._settings = settings
        # The cap removes whole files, so each is a small part of it.
        self._file_bytes = min(2 * MAX_BATCH_BYTES, settings.impression_megabytes * 10**6 // 16)

    def count_batch(self, wait: bool = True) -> bool:
        """Counts the oldest incoming files. True if there are more."""
        with self._home.lock(LOCK, wait):
            incoming = list_files(self._home, INCOMING)
            sizes = accumulate(file.size for file in incoming[:MAX_BATCH_FILES])
            batch = incoming[: max(sum(size <= min(MAX_BATCH_BYTES, self._file_bytes) for size in sizes), 1)]
            if batch:
                self._count(batch)
            return len(incoming) > len(batch)

    def attribute_batch(self, catch_up: Callable[[], bool]) -> bool:
        """Credits lists with the log's next events. True if there are more.

        An event can reach the log before its list leaves a worker's memory. `catch_up` must wait for such lists, count
        them, and say whether it got to the end.
        """
        with self._home.lock(LOCK), transaction(self._home) as database:
            after, kept = read_mark(database, _POSITION), list_files(self._home, KEPT)
        if not kept or after == last_position(self._home):
            return False
        events, position = read_events(self._home, after, kept[0].first)
        if len(events.times) and not catch_up():
            return False
        window_ms = int(self._settings.attribution_hours * HOUR * 1000)
        with self._home.lock(LOCK), transaction(self._home) as database:
            if read_mark(database, _POSITION) != after:
                return False  # a backup was restored meanwhile
            if len(events.times) and (credited := attribute(events, list_files(self._home, KEPT), window_ms)):
                count_clicks(database, *credited)
            write_mark(database, _POSITION, position)
        return len(events.times) == MAX_EVENTS

    def shrink(self, now: float) -> None:
        with self._home.lock(LOCK):
            shrink_files(self._home, self._settings, now)
            shrink_database(self._home, self._settings, now)

    def _count(self, batch: Sequence[ListFile]) -> None:
        tables = {file.path.name: read_lists(file.path) for file in batch}
        with transaction(self._home) as database:
            counted = {name for (name,) in database.execute("SELECT name FROM counted_files")}
            old = [table for name, table in tables.items() if len(table) and name in counted]
            new = [table for name, table in tables.items() if len(table) and name not in counted]
            if lists := joined(new + old) if new or old else None:
                lists = with_few_placements(database, without_erased(self._home, lists))
                if new:
                    count_lists(database, lists.slice(0, sum(map(len, new))))
            waiting = {name for name in counted if (self._home.impressions_dir / INCOMING / name).exists()}
            names = orjson.dumps([*waiting | tables.keys()]).decode()
            database.execute("DELETE FROM counted_files")
            database.execute("INSERT INTO counted_files SELECT value FROM json_each(?)", (names,))
        if lists:
            self._keep(lists, batch[-1].last)
        for file in batch:
            file.path.unlink()

    def _keep(self, lists: pa.Table, time_ms: int) -> None:
        """Joins the day's files of like size. If a kill leaves a list in two files, a click still finds only one."""
        size, absorbed = lists.nbytes, []
        for file in reversed(list_files(self._home, KEPT)):
            same_day = file.first // (DAY * 1000) == time_ms // (DAY * 1000)
            if not same_day or file.size > max(1.5 * size, 50_000) or size + file.size > self._file_bytes:
                break
            absorbed.append(file)
            size += file.size
        write_lists(
            self._home, KEPT, joined([*(read_lists(file.path) for file in absorbed), lists]) if absorbed else lists
        )
        for file in absorbed:
            file.path.unlink()
