import pytest

from tests.service.calls import item_ids, ok, refusal


def send(api, *events):
    return api.post("/events", json={"events": events})


def test_an_event_changes_the_next_list(api):
    assert ok(api.post("/recommend?user_id=newcomer"))["strategy"] == "popular"
    ok(send(api, {"user_id": "newcomer", "item_id": "p0001"}))
    reply = ok(api.post("/recommend?user_id=newcomer"))
    assert reply["strategy"] == "history"
    disliked = reply["items"][0]["item_id"]
    ok(send(api, {"user_id": "newcomer", "item_id": disliked, "type": "Dislike"}))
    assert disliked not in item_ids(api.post("/recommend?user_id=newcomer&n=50", json={"include_seen": True}))


def test_a_retry_counts_once(api):
    event = {"user_id": "retrier", "item_id": "p0001", "event_id": "once", "type": "cart", "timestamp": 1700000000000}
    assert ok(send(api, event)) == {"accepted": 1, "duplicates": 0}
    assert ok(send(api, event)) == {"accepted": 0, "duplicates": 1}
    history = [{"item_id": "p0001", "timestamp": "2023-11-14T22:13:20Z", "type": "cart"}]
    assert ok(api.get("/users?user_id=retrier"))["history"] == history


def test_a_bad_event_refuses_its_whole_request(api):
    response = send(api, {"user_id": "careless", "item_id": "p0001"}, {"user_id": "careless"})
    assert refusal(response) == (422, "events[1].item_id")
    assert refusal(api.get("/users?user_id=careless")) == (404, "user_id")


@pytest.mark.parametrize("name", ["007", "7", "NA", "a/b c:+&é%20"])
def test_ids_stay_text(api, name):
    ok(send(api, {"user_id": name, "item_id": f"{name}"}))
    assert [event["item_id"] for event in ok(api.get("/users", params={"user_id": name}))["history"]] == [name]
    assert ok(api.get("/items", params={"item_id": name})) == {"item_id": name, "listed": False}
    assert ok(api.post("/recommend", params={"user_id": name}))["items"]


def test_an_item_from_creation_to_withdrawal(api):
    def put(**fields):
        return ok(api.put("/items", json={"items": [{"item_id": "new/1", **fields}]}))

    def shown():
        return "new/1" in item_ids(api.post("/recommend?user_id=u1", json={"pin": [{"item_id": "new/1"}]}))

    assert put(title="Quince Press", category=["Baking", "Coffee"], colour="red", size=3) == {"updated": 1}
    assert shown()
    put(size=None, published_at=1700000000)
    assert ok(api.get("/items/search?q=quince"))["items"] == [ok(api.get("/items?item_id=new/1"))]
    assert ok(api.get("/items?item_id=new/1")) == {
        "item_id": "new/1",
        "title": "Quince Press",
        "category": "Baking|Coffee",
        "colour": "red",
        "published_at": "2023-11-14T22:13:20Z",
        "listed": True,
    }
    ok(api.delete("/items?item_id=new/1"))
    assert not shown() and not ok(api.get("/items?item_id=new/1"))["listed"]
    put(available=True)
    assert shown()
    put(expires_at="2024-01-01")
    assert not shown()
    assert refusal(api.delete("/items?item_id=never")) == refusal(api.get("/items?item_id=never")) == (404, "item_id")


def test_the_last_item_of_a_large_feed_counts_at_once(api):
    feed = [{"item_id": f"feed{number}", "serial": number, "available": number == 1999} for number in range(2000)]
    ok(api.put("/items", json={"items": feed}))
    assert item_ids(api.post("/recommend", json={"filter": {"serial": {"gte": 0}}})) == ["feed1999"]


def test_a_user_from_attributes_to_erasure(api):
    ok(api.put("/users", json={"users": [{"user_id": "member", "age_group": "25-34", "area": "suburb"}]}))
    assert ok(api.post("/recommend?user_id=member"))["strategy"] == "cold_start"
    ok(api.put("/users", json={"users": [{"user_id": "member", "area": None}]}))
    ok(send(api, {"user_id": "cookie", "item_id": "p0002"}))
    ok(api.post("/users/merge", json={"from": "cookie", "into": "member"}))
    user = ok(api.get("/users?user_id=member"))
    assert (user["attributes"], user["history"][0]["item_id"]) == ({"age_group": "25-34"}, "p0002")
    ok(api.delete("/users?user_id=member"))
    assert refusal(api.get("/users?user_id=member")) == (404, "user_id")
    assert ok(api.post("/recommend?user_id=member"))["strategy"] == "popular"
