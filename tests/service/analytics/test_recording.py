import errno
import logging
import threading
import time
from pathlib import Path

import pytest

from polyrec.core.impressions import files as impression_files
from polyrec.core.impressions.database import database_path
from polyrec.core.impressions.files import INCOMING, KEPT, list_files
from polyrec.service.analytics import facade, rollup
from tests.service.analytics.shop_floor import keys_of

DAY = 86_400


def record(analytics, lists=1):
    for number in range(lists):
        analytics.record(f"r{number}", "ann", "home", "v1", "history", False, 0.001, keys_of(["x"]), None)


def disk_full(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_running_workers_count_every_list_once(shop, monkeypatch):
    monkeypatch.setattr(facade, "ROLLUP_SECONDS", 0.01)
    workers = [shop.new_worker() for _ in range(3)]

    def work(analytics):
        analytics.start()
        for _ in range(20):
            record(analytics, 100)
            time.sleep(0.005)
        analytics.stop()

    threads = [threading.Thread(target=work, args=(worker,)) for worker in workers]
    for thread in threads:
        thread.start()
    for thread in threads:
        shop.stats()
        thread.join()
    assert shop.total()["requests"] == len(shop.stored("user")) == 6000


def test_nothing_is_recorded_when_impressions_are_off(open_shop):
    shop = open_shop(impressions=False)
    record(shop.analytics)
    assert shop.total()["requests"] == 0
    assert "POLYREC_IMPRESSIONS" in shop.start().json()["error"]["message"]


def test_the_buffer_is_bounded(open_shop, monkeypatch):
    monkeypatch.setattr(facade, "MAX_BUFFERED", 10)
    shop = open_shop()
    record(shop.analytics, 25)
    assert shop.total()["requests"] == 10


def test_a_full_disk_drops_new_lists_and_is_logged_once(shop, monkeypatch, caplog):
    shop.serve("ann")
    shop.flush()
    with monkeypatch.context() as patch, caplog.at_level(logging.WARNING):
        patch.setattr(impression_files, "write_atomically", disk_full)
        for _ in range(3):
            record(shop.analytics)
            assert shop.total()["requests"] == 1
    assert caplog.text.count("No space left") == 1
    record(shop.analytics)
    assert shop.total()["requests"] == len(shop.stored("user")) == 2


@pytest.mark.parametrize(("target", "name"), [(rollup, "count_lists"), (rollup, "write_lists"), (Path, "unlink")])
def test_an_interrupted_rollup_counts_nothing_twice(shop, monkeypatch, target, name):
    request_id = shop.serve("ann")
    shop.flush()
    with monkeypatch.context() as patch:
        patch.setattr(target, name, disk_full)
        shop.roll_up()
    shop.serve("bob")
    shop.post({"item_id": "x", "request_id": request_id})
    shop.roll_up()
    assert (shop.total()["requests"], shop.total()["clicks"]) == (2, 1)


def test_a_damaged_file_does_not_hold_up_the_rest(shop):
    for user in ("ann", "bob", "cid"):
        shop.serve(user)
        shop.flush()
    first, second, _ = list_files(shop.home, INCOMING)
    first.path.write_bytes(first.path.read_bytes()[:100])
    second.path.write_bytes(b"")
    assert shop.total()["requests"] == 1
    assert not list_files(shop.home, INCOMING)


def test_a_damaged_database_names_the_remedy(shop):
    database_path(shop.home).write_bytes(b"not a database" * 100)
    shop.serve("ann")
    shop.roll_up()
    reply = shop.http.get("/stats")
    assert reply.status_code == 503
    assert "remove it" in reply.json()["error"]["message"]
    database_path(shop.home).unlink()
    assert shop.total()["requests"] == 1


def test_small_files_are_joined(shop):
    for _ in range(20):
        shop.serve("ann")
        shop.roll_up()
    assert len(list_files(shop.home, KEPT)) <= 2  # the test may span midnight


def test_old_lists_shrink_to_daily_totals(open_shop):
    shop = open_shop(impression_days=7)
    for days in (20, 5, 0):
        shop.serve("ann", [f"item-{days}"], ago=days * DAY + 10)
        shop.roll_up()
    assert len(shop.stored("user")) == 2
    for start, step, lists in (("now-1h", 60, 1), ("now-6d", 3600, 2), ("now-30d", DAY, 3)):
        reply = shop.stats(step="1m", **{"from": start})
        assert reply["step_seconds"] == step
        assert reply["totals"][0]["requests"] == reply["totals"][0]["distinct_items"] == lists


def test_the_size_cap_drops_the_oldest_detail_and_keeps_the_totals(open_shop):
    shop = open_shop(impression_megabytes=1)
    items = [f"item-{number}" for number in range(200)]
    for batch in range(30):
        for number in range(60):
            shop.serve("ann", items, ago=(30 - batch) * 600 - number * 10 + 10)
        shop.roll_up()
    assert sum(path.stat().st_size for path in shop.home.impressions_dir.rglob("*") if path.is_file()) <= 10**6
    assert 0 < len(shop.stored("time")) < 1800
    assert max(shop.stored("time")) > (time.time() - 600) * 1000
    assert shop.total()["requests"] == 1800
