import duckdb
import pytest

from polyrec.core.errors import PolyrecError
from polyrec.core.log import last_position
from polyrec.core.records import FROM_EVENTS
from polyrec.core.syncing import importing
from tests.support.state import event, row, staged

ITEMS = [{"item_id": f"i{n}", "price": n} for n in range(10)]


def test_python_and_sql_agree_on_owner_and_identity():
    rows = [
        row("u", "é", event_id="7"),
        row(None, "é:1", order_id="ø", type="purchase"),
        row(None, "1", order_id="ø", session_id="s"),
    ]
    with staged(rows) as connection:
        in_sql = connection.execute("SELECT user_id, identity FROM staged_events ORDER BY position").fetchall()
    assert in_sql == [(live.user_id, live.identity) for live in (event(**one) for one in rows)]
    assert [owner for owner, _ in in_sql] == ["u", "order:ø", "session:s"]


def test_repeated_and_overlapping_imports_add_nothing_twice(site):
    first = [row("u", "c", None), row("u", "a", None), row("u", "a", None), *2 * [row("v", "b", event_id="1")]]
    assert site.load(first).events_added == 4
    position = last_position(site.home)
    assert site.load(first).events_repeated == 5 and last_position(site.home) == position
    assert site.load([*first, row("u", "a", None), row("u", "d", None)]).events_added == 2
    assert site.history("u") == ["c", "a", "a", "a", "d"]
    assert [item for user, item in site.logged() if user == "u"] == site.history("u")


def test_an_exported_live_event_is_that_event(local):
    local.store.add_events([event("u", "a", 1500), event("cookie", "b", 2000), event("u", "c", order_id="9")])
    local.store.merge_users("cookie", "u")
    counts = local.load([row("u", "a", 1000), row("u", "b", 2000), row("u", "b", 2000), row("u", "c", 7, order_id="9")])
    assert (counts.events_added, counts.events_repeated) == (1, 3)
    assert local.store.add_events([event("u", "c", order_id="9")]) == 0


def test_an_unchanged_row_never_undoes_a_later_change(local):
    titles = [{"item_id": "i1", "title": "One", "available": True}]
    local.load(items=ITEMS, users={"u": {"age": 1}})
    local.load(items=titles)
    local.store.put_items([{"item_id": "i1", "price": 99}])
    local.store.withdraw_item("i1")
    local.store.put_users([{"user_id": "u", "age": 2}])
    counts = local.load(items=ITEMS, users={"u": {"age": 1}})
    assert (counts.items_changed, counts.items_unchanged, counts.users_changed) == (0, 10, 0)
    assert local.load(items=titles).items_changed == 0
    assert local.item("i1") == {"item_id": "i1", "title": "One", "price": 99, "available": False}
    assert local.attributes("u") == {"age": 2}
    assert local.load(items=[{"item_id": "i1", "price": 5, "title": None}]).items_changed == 1
    assert local.item("i1") == {"item_id": "i1", "price": 5, "available": False}


def test_a_full_feed_withdraws_and_brings_back(local):
    local.load(items=ITEMS)
    assert local.load(items=ITEMS[:8], full=True).items_withdrawn == 2
    assert local.load(items=ITEMS[:8], full=True).items_withdrawn == 0
    with pytest.raises(PolyrecError, match=r"2 of 8.*--force"):
        local.load([row("u", "i1")], ITEMS[:6], full=True)
    assert local.logged() == []
    assert local.load(items=ITEMS[:6], full=True, force=True).items_withdrawn == 2
    assert local.store.get_item("i9")["available"] is False
    assert local.load(items=ITEMS, full=True).items_changed == 4
    assert local.store.get_item("i9")["available"] is True
    with pytest.raises(PolyrecError, match="--items"):
        local.load([row("u", "i1")], full=True, force=True)


def test_items_known_only_from_events_are_counted_and_marked(local):
    local.load([row("u", "i1"), row("u", "gone")])
    assert not local.store.items_since(0).catalogue_imported
    assert local.load([row("u", "i1"), row("u", "gone")], ITEMS).items_only_in_events == 1
    assert local.store.items_since(0).catalogue_imported
    assert FROM_EVENTS in local.store.get_item("gone") and FROM_EVENTS not in local.store.get_item("i1")


def test_a_dry_run_counts_the_same_and_writes_nothing(local):
    with staged([row("u", "a")], ITEMS) as connection:
        homeless = importing.commit_import(None, None, connection, full=False, force=False, dry_run=True)
    assert local.load([row("u", "a")], ITEMS, dry_run=True) == homeless
    assert not list(local.home.log_dir.iterdir())
    assert local.load([row("u", "a")], ITEMS) == homeless


@pytest.mark.parametrize(("step", "history"), [("commit", ["a"]), ("catch_up", ["a", "b"])])
def test_an_interrupted_import_is_absent_or_whole(local, monkeypatch, step, history):
    def interrupt(*_):
        raise duckdb.InterruptException

    local.load([row("u", "a")])
    monkeypatch.setattr(importing, step, interrupt)
    with pytest.raises(duckdb.InterruptException):
        local.load([row("u", "b")])
    assert local.history("u") == history
    assert len(list(local.home.log_dir.glob("*.parquet"))) == len(history)


def test_a_withdrawal_during_an_import_holds(local, monkeypatch):
    local.load(items=ITEMS)
    commit = importing.commit
    monkeypatch.setattr(importing, "commit", lambda *arguments: local.store.withdraw_item("i1") and commit(*arguments))
    local.load(items=[{"item_id": "i1", "price": 7, "available": True}])
    assert local.item("i1") == {"item_id": "i1", "price": 7, "available": False}
