"""Shrinks old impressions to daily totals, by age and by the size cap. The caller holds the impressions' lock."""

import sqlite3

from polyrec.core.home import Home
from polyrec.core.impressions.database import database_path, transaction
from polyrec.core.impressions.files import INCOMING, KEPT, list_files
from polyrec.core.settings import Settings
from polyrec.service.analytics import totals
from polyrec.service.analytics.totals import DAY, HOUR, MINUTE

MINUTE_DAYS = 2


def shrink_files(home: Home, settings: Settings, now: float) -> None:
    """Needs no free space and no database, so it works when the roll-up does not. Uncounted files go last."""
    kept, incoming = list_files(home, KEPT), list_files(home, INCOMING)
    database = database_path(home)
    cap = settings.impression_megabytes * 10**6
    room = cap - min(database.stat().st_size if database.exists() else 0, cap // 2)
    size = sum(file.size for file in kept + incoming)
    for file in kept + incoming:
        expired = file.path.parent.name == KEPT and file.last / 1000 < now - settings.impression_days * DAY
        if expired or size > room:
            file.path.unlink()
            size -= file.size
    for abandoned in home.impressions_dir.glob("*/.*.tmp"):
        try:
            if abandoned.stat().st_mtime < now - HOUR:
                abandoned.unlink()
        except FileNotFoundError:
            continue  # it was being written, and has its final name now


def shrink_database(home: Home, settings: Settings, now: float) -> None:
    today = int(now - now % DAY)
    horizon = today - settings.impression_days * DAY
    kept = list_files(home, KEPT)
    with transaction(home) as database:
        totals.drop_before(database, MINUTE, max(horizon, today - MINUTE_DAYS * DAY))
        totals.drop_before(database, HOUR, horizon)
        database.execute("DELETE FROM clicked_lists WHERE time < ?", (kept[0].first if kept else now * 1000,))
        for unit in (MINUTE, HOUR):
            while _size(database) > settings.impression_megabytes * 10**6 / 2:
                if (oldest := totals.oldest_start(database, unit)) is None:
                    break
                totals.drop_before(database, unit, oldest - oldest % HOUR + HOUR)


def _size(database: sqlite3.Connection) -> int:
    pages, free, page_size = (
        database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
    )
    return (pages - free) * page_size
