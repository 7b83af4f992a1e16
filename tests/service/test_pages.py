"""A whole page in one call."""

import pytest

from polyrec.service.routes.batch import MAX_REPLY_BYTES
from tests.service.calls import item_ids, ok, refusal
from tests.support.redis import wait_until

BASKET = ["p0001", "p0003", "p0110"]


def page(api, *entries, **fields):
    results = ok(api.post("/recommend/batch", json={"requests": entries} | fields))["results"]
    return [[item["item_id"] for item in result["items"]] for result in results]


def test_an_entry_gives_the_list_of_its_route(api):
    def agree():
        return page(
            api,
            {"route": "similar", "item_id": "p0001", "kind": "alike", "n": 4},
            {"route": "similar", "item_ids": BASKET, "user_id": "u1"},
            {"route": "trending", "n": 3},
            {"route": "rank", "item_ids": BASKET, "user_id": "u2"},
        ) == [
            item_ids(api.post("/similar?item_id=p0001&kind=alike&n=4")),
            item_ids(api.post("/similar?user_id=u1", json={"item_ids": BASKET})),
            item_ids(api.post("/trending?n=3")),
            item_ids(api.post("/rank?user_id=u2", json={"item_ids": BASKET})),
        ]

    wait_until(agree)


def test_a_distinct_page_has_full_lists_and_no_product_twice(api):
    entries = [{"user_id": "u1", "placement": "distinct"}] * 2 + [{"route": "trending"}] * 2
    entries.append({"route": "similar", "item_id": "p0001"})
    assert len({item for items in page(api, *entries, distinct=True) for item in items}) == 50
    assert len({item for items in page(api, *entries) for item in items}) < 50

    def recorded():
        return {row["placement"]: row["requests"] for row in ok(api.get("/stats?by=placement"))["totals"]}

    wait_until(lambda: recorded().get("distinct") == 2)


@pytest.mark.parametrize(
    "entry",
    [{"item_ids": BASKET}, {"item_id": "p0001"}, {"kind": "alike"}, {"route": "similar"}, {"route": "rank"}],
)
def test_fields_of_another_route_are_refused(api, entry):
    assert refusal(api.post("/recommend/batch", json={"requests": [{}, entry]})) == (422, "requests[1]")


def test_a_reply_past_the_limit_is_refused(api):
    ok(api.put("/items", json={"items": [{"item_id": "wordy", "manual": "x" * 100_000}]}))
    entry = {"route": "rank", "item_ids": ["wordy"], "fields": ["manual"]}
    assert page(api, entry) == [["wordy"]]
    too_many = [entry] * (MAX_REPLY_BYTES // 100_000 + 1)
    assert refusal(api.post("/recommend/batch", json={"requests": too_many})) == (422, "requests")
    ok(api.delete("/items?item_id=wordy"))


def test_variants_get_bestsellers_or_no_list(api):
    variants = [{"name": "none", "holdout": True}, {"name": "top", "strategy": "popular"}]
    api.post("/experiments", json={"name": "held", "variants": variants, "placements": ["held"]}).raise_for_status()
    entries = [{"user_id": f"u{number}", "placement": "held"} for number in range(1, 41)]
    replies = ok(api.post("/recommend/batch", json={"requests": entries}))["results"]
    replies += [ok(api.post(f"/similar?item_id=p0001&user_id=u{n}", json={"placement": "held"})) for n in range(1, 9)]
    seen = {(one["variant"], one.get("holdout"), one["strategy"], len(one["items"])) for one in replies}
    assert seen == {("none", True, "popular", 0), ("top", None, "popular", 10)}
