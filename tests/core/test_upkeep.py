import json
import sqlite3
from contextlib import closing

import pytest

from polyrec.core.errors import PolyrecError, StoreUnavailableError
from polyrec.core.home import Home, HomeBusyError
from polyrec.core.log import last_position, open_log
from polyrec.core.log.manifest import sweep
from polyrec.core.log.writing import compact
from polyrec.core.store.sqlite import sqlite_path
from polyrec.core.syncing import outboxes
from polyrec.core.syncing import sync as syncing
from polyrec.core.syncing.upkeep import Upkeep
from tests.support.redis import wait_until
from tests.support.state import event, now_ms, row


@pytest.mark.parametrize("step", ["commit", "acknowledge"])
def test_an_interrupted_archiving_loses_and_doubles_nothing(site, monkeypatch, step):
    site.store.add_events([event("cookie", "a")])
    site.store.merge_users("cookie", "u")
    site.store.add_events([event("cookie", "b")])
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(syncing if step == "commit" else site.store.backend, step, lambda *_: 1 / 0)
        site.sync()
    assert not syncing.is_behind(site.home, site.store)
    assert site.logged() == [("u", "a"), ("cookie", "b")]


def test_a_backlog_is_archived_in_order(site, monkeypatch):
    monkeypatch.setattr(outboxes, "_ENTRIES_AT_ONCE", 3)
    site.store.add_events([event("u0", "a")])
    for number in range(8):
        site.store.add_events([event("busy", "b"), event(f"u{number}", "c")])
        site.store.merge_users(f"u{number}", f"u{number + 1}")
    assert site.query("SELECT user_id, count(*) FROM events GROUP BY ALL ORDER BY ALL") == [("busy", 8), ("u8", 9)]


def test_compaction_keeps_positions_and_spares_a_reader(local):
    for number in range(9):
        local.store.add_events([event("u", str(number), request_id="r", context={"device": "phone"})])
        local.sync()
    before = local.query("FROM events ORDER BY position")
    with open_log(local.home) as reader:
        compact(local.home)
        sweep(local.home)
        assert reader.execute("FROM events ORDER BY position").fetchall() == before
    sweep(local.home)
    assert len(list(local.home.log_dir.glob("*.parquet"))) == 1
    assert local.query("FROM events ORDER BY position") == before
    with open_log(local.home, after=last_position(local.home) - 1) as follower:
        assert follower.sql("SELECT item_id, request_id, context FROM events").fetchall() == [
            ("8", "r", '{"device":"phone"}')
        ]


def test_another_workers_upkeep_takes_over(local):
    first, second = Upkeep(local.home, local.store), Upkeep(local.home, local.store)
    local.store.add_events([event("u", "a", now_ms())])
    assert first.archive_lag() > 0
    first.start()
    wait_until(lambda: last_position(local.home) == 1)
    second.start()
    first.stop()
    local.store.add_events([event("u", "b", now_ms())])
    wait_until(lambda: second.archive_lag() == 0)
    second.stop()
    assert last_position(local.home) == 2


def test_a_deleted_sqlite_file_is_rebuilt(local):
    local.load([row("u", "a")])
    local.store.close()
    sqlite_path(local.home).unlink()
    assert local.history("u") == ["a"]


def test_a_full_disk_refuses_the_whole_write_until_there_is_room(local):
    local.store.add_events([event("u", "a")])
    batch = [event("u", "b", event_id=str(number)) for number in range(1000)]
    local.store.backend._file._writer.execute("PRAGMA max_page_count = 1")  # SQLite then fails as on a full disk
    with pytest.raises(StoreUnavailableError, match="disk is full"):
        local.store.add_events(batch)
    assert len(local.events("u")) == 1
    local.store.backend._file._writer.execute("PRAGMA max_page_count = 1000000")
    assert local.store.add_events(batch) == 1000


def test_newer_formats_are_refused(local):
    local.load([row("u", "a")])
    local.store.close()
    with closing(sqlite3.connect(sqlite_path(local.home))) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(PolyrecError, match=r"store\.sqlite has format 99.*Upgrade"):
        local.store.read(["u"])
    for name, read in (("log/manifest.json", last_position), ("home.json", lambda home: Home.open(home.path))):
        (local.home.path / name).write_text(json.dumps({"format": 99}))
        with pytest.raises(PolyrecError, match=f"{name} has format 99.*Upgrade"):
            read(local.home)


def test_a_missing_or_busy_home_names_the_remedy(local, tmp_path):
    with pytest.raises(PolyrecError, match="polyrec train"):
        Home.open(tmp_path / "absent")
    with local.home.lock("job"), pytest.raises(HomeBusyError, match="Wait"), local.home.lock("job", wait=False):
        pass
