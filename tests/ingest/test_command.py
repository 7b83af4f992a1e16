"""`polyrec import` from files to home."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from polyrec.cli import main
from polyrec.commands.demo_shop import write_demo_shop
from polyrec.core.home import Home
from polyrec.core.log.reading import open_log
from polyrec.core.settings import Settings
from polyrec.core.store import open_store

HOME = Path("polyrec-home")
EVENTS = "user_id,item_id,timestamp\nu,a,2024-01-01 10:00\nu,a,2024-01-01 10:00\nv,b,2024-01-02 10:00\n"


def run_import(*flags, **texts):
    for table, text in texts.items():
        Path(f"{table}.csv").write_text(text)
    return main(["import", *flags, *(f"--{table}={table}.csv" for table in texts)])


def logged():
    with open_log(Home.open(HOME)) as log:
        return log.execute("SELECT user_id, item_id, timestamp_ms FROM events ORDER BY position").fetchall()


def stored_items():
    with open_store(Home.open(HOME), Settings()) as store:
        return {record["item_id"]: record for record in map(json.loads, store.items_since(0).records)}


def test_the_demo_shop_loads_without_flags(capsys):
    write_demo_shop(Path("shop"), users=30)
    assert main(["import", *(f"--{table}=shop/{table}.csv" for table in ("events", "items", "users"))]) == 0
    summary = capsys.readouterr().err
    assert "skipped" not in summary
    assert "600 items added or changed, 30 users added or changed" in summary
    assert len(logged()) == Path("shop/events.csv").read_text().count("\n") - 1


def test_repeated_and_overlapping_imports_add_nothing_twice(capsys):
    run_import(events=EVENTS)
    first = logged()
    run_import(events=EVENTS)
    assert len(first) == 3
    assert logged() == first
    run_import(events="Customer ID;SKU;Date\nv;b;02.01.2024 10:00\nv;c;13.01.2024\n")
    assert [event[:2] for event in logged()[3:]] == [("v", "c")]
    assert "1 events added, 1 repeated" in capsys.readouterr().err


@pytest.mark.parametrize(("flags", "items", "status"), [(["--dry-run"], "item_id\na\n", 0), ([], "title\nMug\n", 1)])
def test_a_dry_run_or_a_bad_file_makes_no_home(capsys, flags, items, status):
    assert run_import(*flags, events=EVENTS, items=items) == status
    assert not HOME.exists()
    assert ("3 events added" in capsys.readouterr().err) == (status == 0)


def test_an_interrupted_import_leaves_the_home_as_it_was(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    run_import(events=EVENTS)
    before = logged(), stored_items()
    monkeypatch.setattr("polyrec.core.log.importing.commit", interrupt)
    assert run_import(events=EVENTS + "w,c,2024-02-01\n", items="item_id,title\na,Mug\n") == 130
    assert (logged(), stored_items()) == before


def test_a_later_feed_clears_emptied_cells_and_can_withdraw(capsys):
    run_import(items="item_id,title,sale_price\na,Mug,5\nb,Cap,\n")
    feed = "item_id,title,sale_price\na,Mug,\n"
    assert run_import("--full", items=feed) == 1
    assert "--force" in capsys.readouterr().err
    assert run_import("--full", "--force", items=feed) == 0
    assert stored_items() == {
        "a": {"item_id": "a", "title": "Mug"},
        "b": {"item_id": "b", "title": "Cap", "available": False},
    }


def test_skipped_rows_are_saved_in_the_home(capsys):
    run_import(events=EVENTS + "u,,\n")
    assert str(HOME / "skipped-rows.csv") in capsys.readouterr().err
    assert "5,no item_id" in (HOME / "skipped-rows.csv").read_text()


def test_the_machines_zone_and_locale_change_nothing():
    Path("events.csv").write_text(EVENTS.replace("v,b", "é,b"), encoding="utf-8")
    environment = os.environ | {"TZ": "Asia/Bangkok", "LC_ALL": "th_TH", "PYTHONUTF8": "0"}
    subprocess.run([sys.executable, "-m", "polyrec", "import", "--events", "events.csv"], env=environment, check=True)
    assert logged()[2] == ("é", "b", 1_704_189_600_000)
