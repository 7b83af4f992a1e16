"""Interests, reasons and /explain, for a user with two clear tastes."""

import pytest

from tests.guarantees.shop import AUDIO, COFFEE, READER, YOGA, ids_of

PAST = [*COFFEE[:3], *YOGA[:3], *COFFEE[3:6], *YOGA[3:6]]
USER = {"user_id": "two tastes", "lambda": 0}


@pytest.fixture(scope="module", autouse=True)
def history(shop):
    shop.view(USER["user_id"], PAST)
    shop.send({"user_id": USER["user_id"], "item_id": AUDIO[0], "type": "dislike"})


@pytest.fixture
def interests(shop):
    return shop.ask("/interests", user_id=USER["user_id"])["interests"]


def test_interests_are_labelled_from_their_items(interests):
    assert all(any(taste in interest["label"] for interest in interests) for taste in ("Coffee", "Yoga"))
    assert sum(interest["share"] for interest in interests) == pytest.approx(1, abs=0.01)
    numbers = [number for interest in interests for number in (interest["interest"], *interest["merged"])]
    assert len(numbers) == len(set(numbers))
    assert all(set(ids_of(interest["source_items"])) <= set(PAST) for interest in interests)
    assert interests[0]["source_items"] and interests[0]["top_items"]


def test_a_weight_turns_an_interest_up_down_or_off(shop, interests):
    number = interests[1]["interest"]

    def places_won(weight):
        listed = shop.items(n=60, interests={number: weight}, **USER)
        assert len(listed) == 60
        return sum(item["interest"] == number for item in listed)

    assert 0 == places_won(0) <= places_won(0.1) < places_won(1) < places_won(10)


def test_muting_a_taste_takes_its_whole_category_out(shop, interests):
    (coffee,) = (interest["interest"] for interest in interests if interest["label"] == "Coffee")
    assert not set(shop.ids(n=50, interests={coffee: 0}, **USER)) & set(COFFEE)


def test_muting_the_only_interest_gives_a_full_list_of_other_things(shop):
    reply = shop.ask(history=COFFEE[:2], n=50, interests={0: 0})
    assert len(set(ids_of(reply["items"])) - set(COFFEE)) == 50
    assert "muted" in reply["warnings"][0]


def test_a_filter_neither_relabels_nor_reweighs_interests(shop, interests):
    filtered = shop.ask("/interests", user_id=USER["user_id"], filter={"category": "Audio"})["interests"]
    assert [each | {"top_items": []} for each in filtered] == [each | {"top_items": []} for each in interests]
    assert {item["category"] for each in filtered for item in each["top_items"]} == {"Audio"}


def test_an_unrelated_item_names_no_past_item_and_no_interest(shop):
    for item in shop.items(history=COFFEE[:1], filter={"category": "Running"}, explain=True, headers=READER):
        assert (item["reason"]["because_of"], item["reason"]["interest"]) == ([], None)
        assert "Espresso" not in item["reason"]["text"] and "Coffee" not in item["reason"]["text"]


def test_a_later_like_or_purchase_lifts_a_dislike(shop):
    for kind, lifts in {"view": False, "like": True, "purchase": True}.items():
        request = {"user_id": f"thinks again by a {kind}", "include_seen": True, "filter": {"item_id": AUDIO[2]}}
        shop.send(*({"user_id": request["user_id"], "item_id": AUDIO[2], "type": each} for each in ("dislike", kind)))
        assert shop.ids(**request) == [AUDIO[2]] * lifts
        verdict = shop.ask("/explain", item_id=AUDIO[2], **request | {"include_seen": False})["stages"][-1]
        assert verdict["detail"] == ("The user has seen it." if lifts else "The user disliked it.")


def test_reasons_name_the_interest_and_past_items_of_the_same_kind(shop):
    listed = shop.items(explain=True, filter={"item_id": COFFEE + YOGA}, **USER)
    for item in listed:
        reason = item["reason"]
        assert reason["interest"] and set(ids_of(reason["because_of"])) <= set(PAST)
        assert reason["because_of"][0]["title"] in reason["text"]
    alike = [(item["item_id"] in YOGA) == (item["reason"]["because_of"][0]["item_id"] in YOGA) for item in listed]
    assert sum(alike) >= 9


def test_reasons_without_a_history(shop):
    def texts(route="/recommend", n=2, **request):
        return [item["reason"]["text"] for item in shop.items(route, explain=True, n=n, **request)]

    assert texts(pin=[{"item_id": AUDIO[1]}]) == ["Featured", "Popular"]
    assert texts("/trending") == 2 * ["Trending now"]
    assert "Chosen by people like you" in texts(attributes={"area": "city"}, n=10)


def test_stored_history_is_named_only_to_the_admin_key(shop):
    titles = [item["title"] for item in shop.items(n=20, filter={"item_id": PAST})]
    request = {"headers": READER, "user_id": USER["user_id"], "explain": True, "history": [AUDIO[5]]}
    lists = [shop.items(route, item_ids=[AUDIO[5]], **request) for route in ("/recommend", "/similar", "/trending")]
    lists += [shop.items(include_seen=True, n=100, **request), shop.items("/rank", item_ids=PAST, **request)]
    reasons = [item["reason"] for items in lists for item in items if item["item_id"] != AUDIO[5]]
    assert {item_id for reason in reasons for item_id in ids_of(reason["because_of"])} == {AUDIO[5]}
    assert not any(word in reason["text"] for reason in reasons for word in (*titles, "before"))
    interests = shop.ask("/interests", **request)["interests"]
    assert [item_id for interest in interests for item_id in ids_of(interest["source_items"])] == [AUDIO[5]]
    seen, disliked = (shop.ask("/explain", item_id=item_id, **request)["stages"] for item_id in (PAST[0], AUDIO[0]))
    assert seen == disliked and "seen" not in seen[-1]["detail"]


def last_verdict(shop, item_id, **request):
    *earlier, last = shop.ask("/explain", item_id=item_id, **USER | request)["stages"]
    assert all(stage["passed"] for stage in earlier) and not last["passed"]
    return f"{last['stage']}: {last['detail']}"


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"available": False}, "withdrawn"),
        ({"published_at": "2099-01-01"}, "not published"),
        ({"expires_at": 5}, "expired"),
    ],
)
def test_explain_says_why_an_item_is_not_listed(shop, fields, words):
    shop.put({"item_id": words} | fields)
    assert last_verdict(shop, words).startswith("catalogue") and words in last_verdict(shop, words)


@pytest.mark.parametrize(
    ("item_id", "request_fields", "verdict"),
    [
        ("never heard of", {}, "catalogue: No item has this id"),
        (PAST[0], {}, "eligibility: The user has seen it"),
        (AUDIO[0], {"include_seen": True}, "eligibility: The user disliked it"),
        (AUDIO[1], {"history": [{"item_id": AUDIO[1], "type": "Dislike"}]}, "eligibility: The user disliked it"),
        (AUDIO[1], {"exclude": [AUDIO[1]]}, "eligibility: The request excludes it"),
        (
            AUDIO[1],
            {"filter": {"category": "Audio", "brand": "x"}},
            "eligibility: It does not pass the filter on brand",
        ),
        (YOGA[20], {"interests": dict.fromkeys(range(64), 0)}, "candidates: Its nearest interest is muted"),
    ],
)
def test_explain_says_what_rules_an_item_out(shop, item_id, request_fields, verdict):
    assert last_verdict(shop, item_id, **request_fields) == f"{verdict}."


def test_explain_names_the_weight_pin_or_rule_that_acted(shop):
    listed = shop.items(**USER)
    first, last = listed[0], listed[-1]["item_id"]
    launch = {"rules": [{"name": "launch", "pin": {"item_id": AUDIO[1]}}]}
    lowered = {"rules": [{"name": "old stock", "boost": {"filter": {"item_id": last}, "by": -50}}]}
    assert f"weight of interest {first['interest']}" in last_verdict(
        shop, first["item_id"], interests={first["interest"]: 0.001}
    )
    assert f'{AUDIO[1]}, pinned by the rule "launch"' in last_verdict(shop, last, **launch)
    assert 'The rule "old stock" lowers its score by 50' in last_verdict(shop, last, **lowered)
    assert 'pinned by the rule "launch"' in shop.ask("/explain", item_id=AUDIO[1], **launch)["stages"][-1]["detail"]


def test_explain_follows_an_item_through_the_later_stages(shop):
    yoga = {"filter": {"item_id": YOGA}}
    order = shop.ids(n=50, **yoga, **USER)
    entered = shop.ask("/explain", item_id=order[0], **yoga, **USER)
    assert [stage["stage"] for stage in entered["stages"]] == ["catalogue", "eligibility", "candidates", "rank", "list"]
    assert entered["position"] is not None
    assert last_verdict(shop, order[12], **yoga).startswith("rank: Its score")
    assert "max_per" in last_verdict(shop, order[4], max_per={"category": 1}, **yoga)
    assert "earlier page" in last_verdict(shop, order[0], cursor=shop.ask(**yoga, **USER)["next_cursor"], **yoga)
    far = shop.ids(n=500, **USER)[-1]
    assert last_verdict(shop, far).startswith("candidates: It was not retrieved")
