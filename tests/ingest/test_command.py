"""`polyrec import` from files to home."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from polyrec.commands.demo_shop import write_demo_shop

HOME = Path("polyrec-home")
EVENTS = "user_id,item_id,timestamp\nu,a,2024-01-01 10:00\nu,a,2024-01-01 10:00\nv,b,2024-01-02 10:00\n"


def test_the_demo_shop_loads_without_flags(imported):
    write_demo_shop(Path("shop"), users=30)
    result = imported(*(f"--{table}=shop/{table}.csv" for table in ("events", "items", "users")))
    assert "skipped" not in result.messages
    assert "warning" not in result.messages
    assert "600 items added or changed, 30 users added or changed" in result.messages
    assert len(result.events) == Path("shop/events.csv").read_text().count("\n") - 1


def test_repeated_and_overlapping_imports_add_nothing_twice(imported):
    first = imported(events=EVENTS).events
    assert len(first) == 3
    assert imported(events=EVENTS).events == first
    result = imported(events="Customer ID;SKU;Date\nv;b;02.01.2024 10:00\nv;c;13.01.2024\n")
    assert [event[:2] for event in result.events[3:]] == [("v", "c")]
    assert "1 events added, 1 repeated" in result.messages


def test_rows_that_share_an_event_id_keep_their_items(imported):
    assert len(imported(events="event_id,user_id,item_id\ne,u,a\ne,u,b\ne,u,b\n").events) == 2


@pytest.mark.parametrize(("flags", "items", "status"), [(["--dry-run"], "item_id\na\n", 0), ([], "title\nMug\n", 1)])
def test_a_dry_run_or_a_bad_file_makes_no_home(imported, flags, items, status):
    result = imported(*flags, events=EVENTS, items=items)
    assert result.status == status
    assert not HOME.exists()
    assert ("3 events added" in result.messages) == (status == 0)


def test_an_interrupted_import_leaves_the_home_as_it_was(imported, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = imported(events=EVENTS)
    monkeypatch.setattr("polyrec.core.syncing.importing.commit", interrupt)
    after = imported(events=EVENTS + "w,c,2024-02-01\n", items="item_id,title\na,Mug\n")
    assert (after.status, after.events, after.items) == (130, before.events, before.items)


def test_a_later_feed_clears_emptied_cells_and_can_withdraw(imported):
    imported(items="item_id,title,sale_price\na,Mug,5\nb,Cap,\n")
    feed = "item_id,title,sale_price\na,Mug,\n"
    assert "--force" in imported("--full", items=feed).messages
    items = imported("--full", "--force", items=feed).items
    assert items["a"] == {"item_id": "a", "title": "Mug"}
    assert (items["b"]["title"], items["b"]["available"]) == ("Cap", False)


def test_skipped_rows_are_saved_in_the_home(imported):
    assert str(HOME / "skipped-rows.csv") in imported(events=EVENTS + "u,,\n").messages
    assert "5,no item_id" in (HOME / "skipped-rows.csv").read_text()


def test_a_catalogue_alone_is_imported_and_ids_that_do_not_join_it_are_named(imported):
    assert imported(items="item_id,title\n007,Mug\n008,Cap\n").status == 0
    assert "do not join" not in imported("--dry-run", events="user_id,item_id\nu,007\n").messages
    messages = imported(events="user_id,item_id\nu,7\nu,8\n").messages
    assert "do not join the catalogue's: 0 of the 2 items" in messages
    assert "such as '7', and the catalogue '007'" in messages
    assert "but are not listed" in messages


def test_the_machines_zone_and_locale_change_nothing(imported):
    Path("events.csv").write_text(EVENTS.replace("v,b", "é,b"), encoding="utf-8")
    environment = os.environ | {"TZ": "Asia/Bangkok", "LC_ALL": "th_TH", "PYTHONUTF8": "0"}
    subprocess.run([sys.executable, "-m", "polyrec", "import", "--events", "events.csv"], env=environment, check=True)
    assert imported("--events", "events.csv").events[2:] == [("é", "b", 1_704_189_600_000)]
