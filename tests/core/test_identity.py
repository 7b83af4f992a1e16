"""What makes two events one, in the store, in the log and in an import."""

import sys

import duckdb
import pytest

from polyrec.core.user_ids import canonical_user_id, canonical_user_id_sql
from tests.support.state import event, row

NOON, MINUTE, DAY = 1_700_049_601_000, 60_000, 86_400_000
MIDNIGHT = NOON // DAY * DAY


def bought(user_id, item_id, timestamp_ms=NOON, **ids):
    return row(user_id, item_id, timestamp_ms, type="purchase", **ids)


def test_shared_ids_never_drop_another_users_or_items_event(local):
    live = [row(user, item, event_id="1") for user in "uv" for item in "ab"]
    live += [bought(user, "c", order_id="9") for user in "uv"]
    assert local.store.add_events([event(**one) for one in 2 * live]) == 6
    assert local.load([*live, *(row("w", item, event_id="1") for item in "aab")]).events_added == 2
    local.rebuild()
    assert [local.history(user) for user in "uvw"] == [list("abc"), list("abc"), list("ab")]
    assert len(local.logged()) == 8


def test_a_retry_after_a_login_counts_once_also_after_a_rebuild(local):
    click = event("cookie", "a", event_id="1")
    local.store.add_events([click, event("u", "a", event_id="1")])
    local.store.merge_users("cookie", "u")
    assert local.store.add_events([click]) == 0
    local.rebuild()
    assert local.store.add_events([click]) == 0
    assert local.logged() == [("u", "a")] and (local.history("u"), local.history("cookie")) == (["a"], [])


def test_an_order_export_adds_only_the_purchases_that_were_not_sent_live(local):
    live = {
        "by event id": bought("u", "a", NOON + 4_321, event_id="e1"),
        "by no id": bought("u", "b", NOON - 5 * MINUTE),
        "by both ids, much later": bought("u", "c", NOON + 3 * DAY, event_id="e2", order_id="1"),
        "without a customer": bought(None, "d", order_id="1"),
        "before the login": bought("cookie", "e", NOON + 999),
        "another order": bought("u", "f", order_id="7"),
        "another day": bought("u", "g", NOON + DAY),
        "another user": bought("v", "h"),
        "only viewed": row("u", "i", NOON, type="view"),
    }
    local.store.add_events([event(**one) for one in live.values()])
    local.store.merge_users("cookie", "u")
    export = [*(bought("u", item, order_id="1") for item in "abcdefghi"), bought("u", "a", NOON + MINUTE, order_id="2")]
    assert [local.load(export).events_added for _ in range(2)] == [5, 0]
    assert local.query("SELECT item_id FROM events WHERE NOT live ORDER BY 1") == [(item,) for item in "afghi"]


@pytest.mark.parametrize(("exported", "added"), [(MIDNIGHT, 0), (None, 0), (MIDNIGHT - DAY, 1)])
def test_an_export_with_dates_alone_or_no_times_is_matched_as_far_as_it_can_be(local, exported, added):
    local.store.add_events([event(**bought("u", "a"))])
    assert local.load([bought("u", "a", exported, order_id="1")]).events_added == added


def test_an_address_is_one_id_in_any_case_and_other_ids_keep_theirs(local):
    local.store.add_events([event("Ann@Example.COM", "a"), event("Ann", "b"), event("@Ann", "c")])
    local.load([row("ANN@example.com", "d")])
    assert local.logged() == [("ann@example.com", "a"), ("Ann", "b"), ("@Ann", "c"), ("ann@example.com", "d")]


def test_python_and_sql_agree_on_every_letter():
    letters = [letter for letter in map(chr, range(sys.maxunicode)) if letter.lower() != letter]
    ids = [*(f"A{letter}@x.no" for letter in letters), "A B@x.no", "A@b", "A@b@x.no", "A\n@x.no", "A@x.no\n"]
    in_sql = duckdb.execute(f"SELECT {canonical_user_id_sql('id')} FROM (SELECT unnest(?) AS id)", [ids]).fetchall()
    assert [id for (id,) in in_sql] == list(map(canonical_user_id, ids))
