import pytest

from polyrec.core.log import following, last_position
from polyrec.core.log.following import events_after
from polyrec.core.log.manifest import sweep
from polyrec.core.log.writing import compact
from polyrec.core.syncing import importing
from tests.support.state import event, row


def pages(home, limit, position=0):
    while True:
        events, position = events_after(home, position, limit)
        yield events.to_pylist()
        if len(events) < limit:
            assert position == last_position(home)
            return


@pytest.mark.parametrize("limit", [1, 7, 1000])
def test_pages_give_each_event_once_with_imports_in_order_of_time(local, monkeypatch, limit):
    monkeypatch.setattr(importing, "SEGMENT_ROWS", 10)
    monkeypatch.setattr(following, "_LEAST_SPAN", 3)
    export = [row(f"u{n % 9}", f"i{n}", n * 7 % 10) for n in range(40)]
    local.load(export, [{"item_id": "i1"}])
    local.store.add_events([event("cookie", "live", type="cart", context={"page": 2}, value=1.5)])
    local.store.merge_users("cookie", "u1")
    assert local.query("SELECT value FROM events WHERE live") == [(1.5,)]
    *imported, live = (one for page in pages(local.home, limit) for one in page)
    in_time = sorted(export, key=lambda one: one["timestamp_ms"])
    assert [one["item_id"] for one in imported] == [one["item_id"] for one in in_time]
    assert live.pop("position") > imported[-1]["position"]
    assert live == row("cookie", "live", type="cart", context='{"page":2}', live=True)


def test_a_sweep_during_a_read_loses_nothing(local, monkeypatch):
    for number in range(8):
        local.store.add_events([event("u", str(number))])
        local.sync()
    read = following._events_between
    monkeypatch.setattr(
        following, "_events_between", lambda *span: compact(local.home) or sweep(local.home) or read(*span)
    )
    assert events_after(local.home, 2, 100)[0]["item_id"].to_pylist() == list("234567")
