import shutil
import time

import pytest

from polyrec.core.home import Home
from polyrec.core.impressions.keys import fingerprints, user_keys
from polyrec.core.impressions.retention import erase_users, restore_impressions
from polyrec.service.analytics import recording


def files_naming(shop, user):
    traces = (user.encode(), fingerprints([user]).tobytes(), user_keys(shop.home, [user]).tobytes())
    files = [path for path in shop.home.impressions_dir.rglob("*") if path.is_file()]
    return {path.name for path in files if any(trace in path.read_bytes() for trace in traces)}


def users_in_experiment(shop):
    return sum(result["users"] for result in shop.report()["results"])


@pytest.fixture
def served(shop):
    shop.start()
    for user in ("bob@example.com", "ann@example.com", "cid@example.com", "ann@example.com"):
        request_id = shop.serve(user)
    shop.roll_up()
    return request_id


def test_only_a_tombstone_is_left_and_the_totals_stand(shop, served):
    shop.serve("ann@example.com")
    shop.flush()
    assert len(files_naming(shop, "ann@example.com")) == 3
    assert not erase_users(shop.home, ["unknown"])
    assert erase_users(shop.home, ["ann@example.com", "unknown"])
    assert files_naming(shop, "ann@example.com") == {"tombstones"}
    assert users_in_experiment(shop) == 2
    shop.post(
        {"item_id": "x", "request_id": served},
        {"item_id": "x", "user_id": "ann@example.com"},
        {"item_id": "x", "user_id": "cid@example.com"},
    )
    shop.roll_up()
    assert (shop.total()["requests"], shop.total()["clicks"]) == (5, 1)


def test_buffered_lists_do_not_bring_a_user_back(shop, served):
    shop.serve("ann@example.com")
    erase_users(shop.home, ["ann@example.com"])
    shop.flush()
    assert files_naming(shop, "ann@example.com") == {"tombstones"}
    assert users_in_experiment(shop) == 2


def test_nor_does_a_file_written_during_the_erasure(shop, served, monkeypatch):
    write_lists = recording.write_lists

    def erase_then_write(*arguments):
        erase_users(shop.home, ["ann@example.com"])
        write_lists(*arguments)

    monkeypatch.setattr(recording, "write_lists", erase_then_write)
    shop.serve("ann@example.com")
    shop.roll_up()
    assert files_naming(shop, "ann@example.com") == {"tombstones"}


def test_nor_does_a_restore(shop, served, tmp_path):
    shutil.copytree(shop.home.impressions_dir, tmp_path / "backup")
    shop.serve("dan@example.com")
    shop.roll_up()
    erase_users(shop.home, ["ann@example.com"])
    restore_impressions(shop.home, tmp_path / "backup")
    assert files_naming(shop, "ann@example.com") == {"tombstones"}
    assert (users_in_experiment(shop), shop.total()["requests"]) == (2, 4)


def test_later_lists_start_a_new_user(shop, served, monkeypatch):
    erase_users(shop.home, ["ann@example.com"])
    later = time.time() + 60
    monkeypatch.setattr(time, "time", lambda: later)
    shop.serve("ann@example.com")
    assert users_in_experiment(shop) == 3
    assert sum(result["lists"] for result in shop.report()["results"]) == 3


def test_a_guessed_id_cannot_be_checked_without_the_homes_secret(shop, served, tmp_path):
    guesses = [fingerprints(["ann@example.com"]), user_keys(Home.create(tmp_path / "other"), ["ann@example.com"])]
    assert user_keys(shop.home, ["ann@example.com"])[0] in shop.stored("user")
    assert not {int(guess[0]) for guess in guesses} & set(shop.stored("user"))


def test_purchases_and_merges_go_too(shop, served):
    shop.post({"user_id": "eve", "item_id": "y", "type": "purchase", "value": 5})
    shop.merge("eves-browser", "eve")
    shop.roll_up()
    assert files_naming(shop, "eve") == files_naming(shop, "eves-browser") == {"totals.sqlite"}
    erase_users(shop.home, ["eve", "eves-browser"])
    assert files_naming(shop, "eve") == files_naming(shop, "eves-browser") == {"tombstones"}
