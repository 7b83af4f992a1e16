"""What a web page can and cannot do. The client plays a trusted proxy, to give each test its own address."""

import hmac
import itertools
import secrets

import httpx
import pytest

from tests.service.calls import EVENTS_PER_MINUTE, TOKEN_SECRET, item_ids, ok, refusal
from tests.support.redis import wait_until

SITE = "https://shop.example"
ROUTES = ["/recommend", "/similar", "/trending", "/rank"]
ASK = {"placement": "shown", "item_ids": ["p0001"]}
addresses = (f"192.0.2.{number}" for number in itertools.count(1))


def token(user_id, secret=TOKEN_SECRET):
    return hmac.new(secret.encode(), user_id.encode(), "sha256").hexdigest()


def new_visitor():
    return f"pv_{secrets.token_hex(16)}"


def view(user_id, **fields):
    return {"user_id": user_id, "item_id": "p0001", "type": "view"} | fields


@pytest.fixture(scope="module")
def admin(production):
    ok(production.put("/placements", json={"name": "private"}))
    shown = {"name": "shown", "public": True, "defaults": {"n": 4, "fields": ["price", "url"]}}
    ok(production.put("/placements", json=shown))
    wait_until(lambda: all(len(item_ids(production.post("/recommend", json=ASK))) == 4 for _ in range(30)))
    return production


@pytest.fixture
def page(admin):
    headers = {"origin": SITE, "host": "recs.example", "x-forwarded-for": next(addresses), "connection": "close"}
    with httpx.Client(base_url=admin.base_url, headers=headers, timeout=30) as client:
        yield lambda path, body, **query: client.post(path, params=query | {"key": "public-secret"}, json=body)


def test_any_site_gets_a_public_placement_and_only_its_fields(page):
    response = page("/recommend", {"placement": "shown"}, user_id=new_visitor())
    assert response.headers["access-control-allow-origin"] == SITE
    assert [item.keys() - {"score", "interest"} for item in ok(response)["items"]] == [
        {"item_id", "title", "category", "price", "url"}
    ] * 4
    assert "warnings" not in ok(response)


def test_a_preflight_passes_only_for_the_public_routes(admin):
    asking = {"origin": SITE, "access-control-request-method": "POST", "authorization": ""}
    assert [admin.options(path, headers=asking).status_code for path in ("/events", "/items")] == [200, 403]


@pytest.mark.parametrize(
    "extra",
    [
        {"placement": "private"},
        {"placement": "unsaved"},
        {"placement": "*"},
        {"filter": {"brand": "Alderby"}},
        {"boost": [{"filter": {"brand": "Alderby"}, "by": 1}]},
        {"rules": [{"name": "r", "hide": {"brand": "Alderby"}}]},
        {"fields": ["brand"]},
        {"max_per": {"brand": 1}},
        {"include_seen": False},
        {"explain": True},
    ],
    ids=str,
)
def test_a_page_adds_nothing_of_its_own(page, extra):
    (field,) = extra
    assert [refusal(page(route, ASK | extra)) for route in ROUTES] == [(403, field)] * 4
    entries = [{"placement": "shown"}, {"placement": "shown"} | extra]
    assert refusal(page("/recommend/batch", {"requests": entries})) == (403, f"requests[1].{field}")


@pytest.mark.parametrize("forged", [None, "", "0" * 64, token("u2"), token("u1", "public-secret"), "é"])
def test_another_persons_id_learns_and_writes_nothing(admin, page, forged):
    before, visitor, signed = ok(admin.get("/users?user_id=u1")), new_visitor(), {"user_token": forged}
    attempts = [page(route, ASK | signed, user_id="u1") for route in ROUTES]
    attempts += [
        page("/recommend/batch", {"requests": [{"placement": "shown", "user_id": "u1"} | signed]}),
        page("/events", {"events": [view(visitor), view("u1")]} | signed),
        page("/events", {"events": [view("u1", **signed)]}),
        page("/events", {"events": [view("u2"), view("u1")], "user_token": token("u2")}),
        page("/events", {"events": [view(None, session_id="s1")]} | signed),
        page("/users/merge", {"from": visitor, "into": "u1"} | signed),
        page("/users/merge", {"from": "u1", "into": visitor} | signed),
        page("/users/merge", {"from": "u1", "into": "u2", "user_token": token("u2")}),
    ]
    assert [(response.status_code, *response.json()) for response in attempts] == [(403, "error")] * len(attempts)
    assert ok(admin.get("/users?user_id=u1")) == before
    assert admin.get(f"/users?user_id={visitor}").status_code == 404


def test_a_visitor_becomes_a_customer_at_login(admin, page):
    visitor, signed = new_visitor(), {"user_token": token("new customer")}
    ok(page("/events", {"events": [view(visitor)]}))
    assert ok(page("/recommend", {"placement": "shown"}, user_id=visitor))["strategy"] == "history"
    ok(page("/users/merge", {"from": visitor, "into": "new customer"} | signed))
    ok(page("/events", {"events": [view("new customer", item_id="p0005", type="purchase", value=9)]} | signed))
    assert ok(page("/recommend", {"placement": "shown"} | signed, user_id="new customer"))["strategy"] == "history"
    history = ok(admin.get("/users?user_id=new customer"))["history"]
    assert [event["item_id"] for event in history] == ["p0001", "p0005"]


def test_events_add_no_item_and_choose_neither_time_nor_a_new_type(admin, page):
    visitor = new_visitor()
    reply = ok(page("/events", {"events": [view(visitor, item_id="invented"), view(visitor, timestamp=1000)]}))
    assert (reply["accepted"], len(reply["warnings"])) == (1, 1)
    assert admin.get("/items?item_id=invented").status_code == 404
    assert ok(admin.get(f"/users?user_id={visitor}"))["history"][0]["timestamp"] > "2020"
    assert refusal(page("/events", {"events": [view(visitor, type="invented")]})) == (403, "events[0].type")


def test_sizes_and_the_rate_of_events_are_limited(admin, page):
    assert refusal(page("/recommend", {"placement": "shown"}, n=101)) == (422, "n")
    assert refusal(page("/recommend", {"context": {"long": "x" * 70_000}})) == (413, None)
    visitor = new_visitor()
    burst = {"events": [view(visitor)] * EVENTS_PER_MINUTE}
    ok(page("/events", burst))
    for _ in range(8):  # on either worker
        refused = page("/events", burst)
        assert (refused.status_code, "retry-after" in refused.headers) == (429, True)
    assert len(ok(admin.get(f"/users?user_id={visitor}"))["history"]) <= EVENTS_PER_MINUTE
    ok(admin.post("/events?key=public-secret", json=burst, headers={"x-forwarded-for": next(addresses)}))
