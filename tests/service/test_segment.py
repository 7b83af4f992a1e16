from tests.service.calls import ok


def history(api, user_id):
    return [(event["item_id"], event["type"]) for event in ok(api.get(f"/users?user_id={user_id}"))["history"]]


def track(event, message_id, who, **properties):
    return {"type": "track", "event": event, "messageId": message_id, "properties": properties} | who


def test_a_visit_a_login_and_an_order_count_once(api):
    visitor = {"anonymousId": "segment-visitor"}
    customer = visitor | {"userId": "segment-customer"}
    products = [{"product_id": "p0002", "price": 5, "quantity": 2}, {"sku": "p0003", "price": 7}]
    order = track("Order Completed", "m2", customer, order_id="o1", products=products)

    assert ok(api.post("/events/segment", json=track("Product Viewed", "m1", visitor, product_id="p0001")))["accepted"]
    assert ok(api.post("/events/segment", json=[{"type": "identify"} | customer, order]))["accepted"] == 2
    assert ok(api.post("/events/segment", json={"batch": [order]})) == {"accepted": 0, "duplicates": 2}
    assert sorted(history(api, "segment-customer")) == [("p0001", "view"), ("p0002", "purchase"), ("p0003", "purchase")]


def test_a_bad_message_loses_no_other(api):
    who = {"userId": "segment-mixed"}
    bad = track("Product Viewed", "m3", who, product_id="p0001") | {"timestamp": "soon"}
    good, page = track("Product Added", "m4", who, product_id="p0002"), {"type": "page", "name": "Home"} | who
    assert "timestamp" in ok(api.post("/events/segment", json=[bad, page, good]))["warnings"][0]
    assert history(api, "segment-mixed") == [("p0002", "cart")]
    assert ok(api.post("/events/segment", json=page)) == {"accepted": 0, "duplicates": 0}
    assert api.post("/events/segment", json=bad).status_code == 422
