"""The faults that recommendation services are known for, one kind to a test."""

import math
import shutil

import pytest

from polyrec.pipeline.candidates.eligibility import SCAN_UP_TO
from tests.guarantees.shop import AUDIO, COFFEE, LIST_ROUTES, RUNNING, YOGA, ids_of, open_shop, shelf
from tests.service.calls import ok
from tests.support.redis import wait_until
from tests.support.server import polyrec

DEMO_ITEMS = [item_id for number in range(12) for item_id in shelf(number)]
EACH_STRATEGY = [{"history": COFFEE[:3]}, {"attributes": {"age_group": "25-34"}}, {}]


def pages(shop, route="/recommend", **request):
    while True:
        reply = shop.ask(route, **request)
        yield ids_of(reply["items"])
        if not reply["next_cursor"]:
            return
        request["cursor"] = reply["next_cursor"]


@pytest.mark.parametrize(
    ("hidden", "change"),
    [
        (COFFEE[10], {"available": False}),
        (COFFEE[11], {"expires_at": "2020-01-01"}),
        (COFFEE[12], {"published_at": "2099-01-01"}),
    ],
)
def test_a_hidden_item_returns_through_no_cached_or_fallback_list(shop, hidden, change):
    few = {"filter": {"item_id": [hidden, YOGA[0]]}}
    rules = [few, {"pin": [{"item_id": hidden}]}, {"boost": [few | {"by": 1000}]}]
    requests = [who | rule for who in EACH_STRATEGY for rule in rules]

    def showing():
        baskets = {"/similar": [RUNNING[0]], "/rank": [hidden]}
        lists = [shop.ids(route, item_ids=baskets.get(route, []), **each) for route in LIST_ROUTES for each in requests]
        return {hidden in ids for ids in (*lists, *(ids_of(reply["items"]) for reply in shop.batch(requests)))}

    assert showing() == {True}
    shop.put({"item_id": hidden} | change)
    assert showing() == {False}
    assert hidden not in shop.api.post("/interests", json={"history": COFFEE[:3]} | few).text


@pytest.mark.parametrize("who", EACH_STRATEGY)
def test_a_list_is_neither_short_nor_padded_after_filtering(shop, who):
    assert len(set(shop.ids(n=40, filter={"category": "Yoga"}, **who)) & set(YOGA)) == 40
    assert sorted(shop.ids(n=10, filter={"item_id": AUDIO[:3]}, **who)) == AUDIO[:3]
    assert shop.ids(filter={"category": "No such"}, **who) == []


def test_a_user_who_has_seen_nearly_everything_gets_the_rest(shop):
    shop.view("insatiable", set(DEMO_ITEMS) - set(AUDIO[:7]))
    (listed,) = pages(shop, user_id="insatiable", n=500)
    assert set(listed) & set(DEMO_ITEMS) == set(AUDIO[:7])


def test_an_unknown_user_or_item_gives_no_500(shop):
    strangers = {"history": ["nothing"], "exclude": ["nothing"], "pin": [{"item_id": "nothing"}], "explain": True}
    for route in ("/recommend", "/similar", "/trending"):
        assert len(shop.ids(route, user_id="nobody", item_ids=["nothing"], **strangers)) == 10
    assert shop.ids("/rank", user_id="nobody", item_ids=["nothing", YOGA[0]]) == [YOGA[0]]
    assert shop.ask("/interests", user_id="nobody")["interests"] == []
    assert shop.ask("/explain", user_id="nobody", item_id="nothing")["position"] is None
    ok(shop.api.post("/users/merge", json={"from": "nobody", "into": "nobody else"}))


def test_ids_with_slashes_or_colons_or_that_look_like_numbers_stay_apart(shop):
    names = ["007", "7", "7.0", "1e3", "1000", "NA", "true", "a/b c", "a:b", "a|b", "..", "%2F", 'q"\\']
    shop.put(*({"item_id": name, "kind": "oddly named"} for name in names))
    odd = {"filter": {"kind": "oddly named"}, "n": 20}
    for name in names:
        others = sorted(set(names) - {name})
        shop.view(name, [name])
        assert sorted(shop.ids(user_id=name, **odd)) == others
        assert sorted(shop.ids("/similar", item_id=name, **odd)) == others
        assert shop.ids(filter={"item_id": name}) == [name]


@pytest.mark.parametrize("who", EACH_STRATEGY)
def test_pages_never_overlap_though_the_user_moves_on(shop, who):
    served, user_id = [], f"leafing {who}"
    for page in pages(shop, user_id=user_id, n=40, filter={"item_id": YOGA + AUDIO}, pin=[{"item_id": YOGA[0]}], **who):
        served += page
        shop.view(user_id, page[:1])
    assert sorted(served) == YOGA + AUDIO


@pytest.mark.parametrize("value", ["unheard of", "", None, "25", 1e308, -1, True, [], ["a", 2], "nan", "\0"])
def test_an_unknown_attribute_value_does_not_crash_the_encoder(shop, value):
    odd = {"age_group": value, "no such attribute": value}
    reply = shop.ask(attributes=odd | {"area": "city"}, context=odd)
    assert (reply["strategy"], len(reply["items"])) == ("cold_start", 10)


@pytest.mark.parametrize("history", [[], ["nothing"], [{"item_id": YOGA[0], "type": "dislike"}]])
@pytest.mark.parametrize("attributes", [{}, {"area": "city"}])
def test_an_empty_history_gives_real_scores(shop, history, attributes):
    scores = [item["score"] for item in shop.items(history=history, attributes=attributes, novelty=1, n=50)]
    assert len(set(scores)) > 25 and all(math.isfinite(score) and abs(score) < 100 for score in scores)


@pytest.fixture(scope="module")
def own_shop(trained_home, tmp_path_factory):
    with open_shop(shutil.copytree(trained_home, tmp_path_factory.mktemp("faults") / "home")) as shop:
        yield shop


def test_seen_items_stay_out_after_a_model_swap(own_shop):
    own_shop.put({"item_id": "after training", "category": "Coffee"})
    seen = {*COFFEE[:20], "after training"}
    own_shop.view("loyal", seen)
    before = own_shop.ask(user_id="loyal")["model_version"]
    polyrec("index", "--home", own_shop.home, "--shards", 2)
    (other,) = {model["version"] for model in ok(own_shop.api.get("/models"))["models"]} - {before}
    ok(own_shop.api.post("/models/promote", params={"version": other}))
    reply = own_shop.ask(user_id="loyal", n=500, filter={"category": "Coffee"})
    assert (reply["model_version"], sorted(ids_of(reply["items"]))) == (other, COFFEE[20:])


def test_a_searchs_padding_is_not_read_as_an_item(own_shop):
    """The filter is wide enough to go through the index, which holds too few of its items to fill a search."""
    wide = [{"item_id": f"size {size}", "group_id": f"coat {size % 5}", "wide": True} for size in range(SCAN_UP_TO + 1)]
    own_shop.put(*wide[:9000])
    own_shop.put(*wide[9000:], {"item_id": "the last row"})
    wait_until(lambda: not own_shop.ask()["degraded"])
    listed = own_shop.items(history=COFFEE[:3], n=50, filter={"wide": True}, fields=["group_id"])
    assert sorted(item["group_id"] for item in listed) == [f"coat {number}" for number in range(5)]


def test_a_capped_list_is_full_though_the_best_candidates_share_one_value(own_shop):
    own_shop.put(*({"item_id": f"lot {number}", "seller": number // 150} for number in range(3000)))
    wait_until(lambda: not own_shop.ask()["degraded"])
    listed = own_shop.items(n=20, filter={"seller": {"gte": 0}}, max_per={"seller": 1}, fields=["seller"])
    assert sorted(item["seller"] for item in listed) == list(range(20))
