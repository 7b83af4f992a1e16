"""What every store does: SQLite, a Redis server and a Redis Cluster."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from polyrec.core.errors import StoreUnavailableError
from polyrec.core.records import FROM_EVENTS, WITHDRAWN, UserState, key_of, type_code
from polyrec.core.store.users import MAX_EVENTS
from tests.support.redis import wait_until
from tests.support.state import event, row


def test_events_are_read_back_by_user_whatever_the_id(site):
    ids = ["007", "7", "a/b c", "{x}:é", "NA", "state"]
    assert site.store.add_events([event(id, f"item {id}", 5_999, type="Cart") for id in ids]) == len(ids)
    states, _ = site.store.read(["unknown", *ids, "7"])
    assert states[0] == UserState() and states[2] == states[-1]
    for id in ids:
        assert site.events(id)[["item", "time", "type"]].tolist() == [(key_of(f"item {id}"), 5, type_code("cart"))]


def test_a_retry_counts_once_with_or_without_a_user(site):
    batch = [event("u", "a", event_id="1"), event("u", "a", event_id="1"), event(None, "b", event_id="2")]
    assert site.store.add_events(batch) == 2
    site.sync()
    assert site.store.add_events([*batch, event("u", "a"), event("u", "a")]) == 2
    assert site.logged() == [("u", "a"), (None, "b"), ("u", "a"), ("u", "a")]


def test_replicas_writing_at_once_lose_nothing(site, open_site, store_url):
    site.sync()
    replicas = [site, open_site(store_url), open_site(store_url)]

    def write(number):
        store = replicas[number % 3].store
        store.put_items([{"item_id": "shared", f"field{number}": number}])
        return store.add_events([event("u", "a", event_id=str(number)), event("u", "a", event_id="same")])

    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(write, range(60))) == 61
    assert [len(replica.events("u")) for replica in replicas] == [61] * 3
    assert len(site.store.get_item("shared")) == len(site.logged()) == 61


def test_a_heavy_user_is_bounded_and_keeps_5000_seen_and_disliked_items(site):
    old = [event("u", f"i{n}", 1000 * n, type="view" if n else "dislike") for n in range(5000)]
    site.store.add_events(old)
    site.store.add_events([event("u", "favourite", 10**8 + 1000 * n) for n in range(4000)])
    kept = site.events("u")
    assert len(kept) <= MAX_EVENTS
    assert set(kept["item"].tolist()) == {key_of(one.item_id) for one in old} | {key_of("favourite")}
    assert kept["time"][-1000:].tolist() == list(range(103_000, 104_000))


def test_trimming_keeps_what_decides_a_dislike_and_drops_impressions_first(local):
    opinions = [("kept", "dislike"), ("lifted", "dislike"), ("lifted", "purchase"), ("lifted", "view")]
    local.store.add_events([event("u", item, 1000 * n, type=type) for n, (item, type) in enumerate(opinions)])
    local.store.add_events([event("u", f"i{n}", 10**6 + 1000 * n) for n in range(MAX_EVENTS)])
    local.store.add_events([event("u", f"shown{n}", 10**8, type="impression") for n in range(2000)])
    kept = local.events("u")[["item", "type"]].tolist()
    assert kept[:3] == [(key_of(item), type_code(type)) for item, type in opinions[:3]]
    assert sum(type == type_code("impression") for _, type in kept) < 100


def test_a_repeated_merge_writes_nothing(local):
    local.store.add_events([event("cookie", "a")])
    for _ in range(3):
        local.store.merge_users("cookie", "u")
    assert local.query("SELECT kind FROM log_rows") == [("event",), ("merge",)]


def test_patches_set_and_remove_fields(site):
    site.store.put_users([{"user_id": "u", "age": 30, "city": "Oslo"}, {"user_id": "u", "city": None, "vip": True}])
    site.store.put_items([{"item_id": "a", "title": "A", "price": 2.5}, {"item_id": "a", "price": None}])
    assert site.attributes("u") == {"age": 30, "vip": True}
    assert site.store.get_item("a") == {"item_id": "a", "title": "A"}
    assert json.loads(site.query("SELECT attributes FROM users")[0][0]) == {"age": 30, "vip": True}


def test_items_known_from_events_stay_marked_until_they_are_put(site):
    site.store.put_items([{"item_id": "real"}])
    site.store.note_items(["real", "stub"])
    assert site.store.withdraw_item("stub") and not site.store.withdraw_item("unknown")
    assert site.store.get_item("real") == {"item_id": "real"}
    assert site.store.get_item("stub") == {"item_id": "stub", "available": False, FROM_EVENTS: True, WITHDRAWN: True}
    site.store.put_items([{"item_id": "stub", "available": True}])
    assert site.store.get_item("stub") == {"item_id": "stub", "available": True}
    assert site.store.item_ids([key_of("stub"), 2**64 - 1]) == ["stub", None] and site.store.item_ids([]) == []


def test_catalogue_changes_come_in_pages_and_revisions_only_grow(site):
    site.store.put_items([{"item_id": f"i{n}"} for n in range(5100)])
    first = site.store.items_since(0, 100)
    rest = site.store.items_since(first.revision)
    assert len(first.records) == 100 and len({*first.records, *rest.records}) == 5100
    assert site.store.read([]) == ([], rest.revision)
    assert site.store.items_since(rest.revision) == (rest.revision, [], False)
    site.store.withdraw_item("i0")
    last = site.store.items_since(rest.revision)
    assert last.records == [b'{"item_id":"i0","available":false,"_withdrawn":true}']
    site.rebuild()
    assert len(site.store.items_since(last.revision).records) == 5100


def test_a_merge_moves_what_the_visitor_has_at_that_moment(site):
    site.store.put_users([{"user_id": "cookie", "city": "Oslo", "age": 1}, {"user_id": "ann", "age": 30}])
    for item, account in (("a", "ann"), ("b", "bob")):
        site.store.add_events([event("cookie", item)])
        site.store.merge_users("cookie", account)
    site.store.merge_users("bob", "robert")
    site.store.merge_users("ann", "ann")
    site.store.add_events([event("cookie", "c")])
    assert site.logged() == [("ann", "a"), ("robert", "b"), ("cookie", "c")]
    assert [site.history(user) for user in ("ann", "bob", "robert", "cookie")] == [["a"], [], ["b"], ["c"]]
    assert site.attributes("ann") == {"age": 30, "city": "Oslo"} and site.attributes("cookie") == {}


def test_a_rebuilt_store_equals_the_one_that_took_the_writes(site):
    rng, users, items = random.Random(1), list("abcdef"), list("uvwxyz")
    steps = [
        lambda: site.store.add_events([event(rng.choice(users), rng.choice(items)) for _ in range(3)]),
        lambda: site.store.merge_users(rng.choice(users), rng.choice(users)),
        lambda: site.store.put_users([{"user_id": rng.choice(users), rng.choice("pq"): rng.choice([1, 2, None])}]),
        lambda: site.store.put_items([{"item_id": rng.choice(items[:3]), "price": rng.choice([1, 2, None])}]),
        lambda: site.store.withdraw_item(rng.choice(items)),
    ]
    for number in range(3):
        for _ in range(40):
            rng.choice(steps)()
        site.load([row(rng.choice(users), "z", number)], [{"item_id": "u", "price": number}], {"a": {"p": number}})

    def contents():
        people = [(sorted(site.events(user).tolist()), site.attributes(user)) for user in users]
        return people, [site.store.get_item(item) for item in items], site.store.items_since(0).catalogue_imported

    before = contents()
    site.rebuild()
    assert contents() == before


def test_a_store_that_is_not_built_neither_answers_nor_takes_writes(site):
    site.load([row("u", "a")])
    site.store.backend.suspend()
    for call in (lambda: site.store.read(["u"]), lambda: site.store.add_events([event("u", "b")])):
        with pytest.raises(StoreUnavailableError, match="rebuilt"):
            call()
    assert site.history("u") == ["a"]


def test_users_expire_only_if_a_setting_asks(site, open_site, store_url):
    site.store.add_events([event("stays", "a")])
    site.store.backend.expire_users()
    assert len(site.events("stays")) == 1
    brief = open_site(store_url, user_ttl_days=1e-7)
    brief.store.add_events([event("goes", "a")])
    wait_until(lambda: brief.store.backend.expire_users() or not len(brief.events("goes")))
    assert len(brief.logged()) == 2
