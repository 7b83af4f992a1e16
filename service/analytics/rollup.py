"""Takes every worker's lists, and the log's events, into the totals.

Each step commits its figures together with a note of what it read, so a kill at any point counts nothing twice.
"""

import time
from collections.abc import Callable, Sequence
from itertools import accumulate

import numpy as np
import orjson
import pyarrow as pa

from polyrec.core.home import Home
from polyrec.core.impressions.database import CREDITED_POSITION, LOG_POSITION, read_mark, transaction, write_mark
from polyrec.core.impressions.files import INCOMING, KEPT, LOCK, ListFile, joined, list_files, read_lists, write_lists
from polyrec.core.impressions.keys import KeySet
from polyrec.core.impressions.migration import locked, migrate
from polyrec.core.impressions.retention import without_erased
from polyrec.core.log import last_position
from polyrec.core.schema.analytics import Experiment
from polyrec.core.settings import Settings
from polyrec.service.analytics.attribution import attribute
from polyrec.service.analytics.counting import count_clicks, count_lists, with_few_placements
from polyrec.service.analytics.logged_events import read_slice
from polyrec.service.analytics.outcomes import add_outcomes, finalize, open_experiments
from polyrec.service.analytics.retention import shrink_database, shrink_files
from polyrec.service.analytics.totals import DAY, HOUR

MAX_BATCH_BYTES = 8_000_000
MAX_BATCH_FILES = 500


class Rollup:
    def __init__(self, home: Home, settings: Settings, new_item_keys: Callable[[], np.ndarray]) -> None:
        self._new_item_keys = new_item_keys
        self._home = home
        self._settings = settings
        # The cap removes whole files, so each is a small part of it.
        self._file_bytes = min(2 * MAX_BATCH_BYTES, settings.impression_megabytes * 10**6 // 16)

    def count_batch(self, wait: bool = True) -> bool:
        """Counts the oldest incoming files. True if there are more."""
        with locked(self._home, wait):
            incoming = list_files(self._home, INCOMING)
            sizes = accumulate(file.size for file in incoming[:MAX_BATCH_FILES])
            batch = incoming[: max(sum(size <= min(MAX_BATCH_BYTES, self._file_bytes) for size in sizes), 1)]
            if batch:
                self._count(batch)
            return len(incoming) > len(batch)

    def follow_log(self, catch_up: Callable[[], bool]) -> bool:
        """Credits lists with the log's next events, and adds them to the experiments. True if there are more.

        An event can reach the log before its list leaves a worker's memory. `catch_up` must wait for such lists, count
        them, and say whether it got to the end.
        """
        home = self._home
        with locked(home), transaction(home) as database:
            after, starts = read_mark(database, LOG_POSITION), [file.first for file in list_files(home, KEPT)[:1]]
            starts += [int(one.started_at.timestamp() * 1000) for one in open_experiments(home, database)]
        if not starts or after == last_position(home):
            return False
        read_at_ms = int(time.time() * 1000)
        logged = read_slice(home, after, min(starts), self._settings.event_weights)
        if len(logged.events.times) and not catch_up():
            return False
        window_ms = int(self._settings.attribution_hours * HOUR * 1000)
        with locked(home), transaction(home) as database:
            if read_mark(database, LOG_POSITION) != after:
                return True  # another thread was faster, or a backup was restored
            events = logged.events
            clicks = events.take(events.clicks & (events.positions > read_mark(database, CREDITED_POSITION)))
            if len(clicks.times) and (credited := attribute(clicks, list_files(home, KEPT), window_ms)):
                count_clicks(database, *credited, self._new_items())
            add_outcomes(home, database, logged, read_at_ms)
            write_mark(database, LOG_POSITION, logged.end)
        return logged.has_more

    def stopped_and_open(self) -> list[Experiment]:
        with transaction(self._home) as database:
            return [experiment for experiment in open_experiments(self._home, database) if experiment.stopped_at]

    def finalize(self, experiments: Sequence[Experiment]) -> None:
        with locked(self._home), transaction(self._home) as database:
            for experiment in experiments:
                finalize(database, experiment)

    def shrink(self, now: float) -> None:
        with self._home.lock(LOCK):
            shrink_files(self._home, self._settings, now)
            migrate(self._home)
            shrink_database(self._home, self._settings, now)

    def _new_items(self) -> KeySet:
        return KeySet(self._new_item_keys().astype(np.uint32))

    def _count(self, batch: Sequence[ListFile]) -> None:
        tables = {file.path.name: read_lists(file.path) for file in batch}
        with transaction(self._home) as database:
            counted = {name for (name,) in database.execute("SELECT name FROM counted_files")}
            old = [table for name, table in tables.items() if len(table) and name in counted]
            new = [table for name, table in tables.items() if len(table) and name not in counted]
            if lists := joined(new + old) if new or old else None:
                lists = with_few_placements(database, without_erased(self._home, lists))
                if new:
                    count_lists(database, lists.slice(0, sum(map(len, new))), self._new_items())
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
