"""One server as an operator would set it up: two workers, keys, a dashboard's origin and an access log."""

import json

import pytest

from tests.service.calls import DASHBOARD, item_ids, key, metric, ok, refusal
from tests.support.redis import wait_until


@pytest.fixture
def api(production):
    return production


def log_line(log, response):
    request_id = f'"{response.headers["x-request-id"]}"'
    wait_until(lambda: request_id in log.read_text())
    return next(json.loads(line) for line in log.read_text().splitlines() if request_id in line)


def from_each_worker(ask):
    """Every response until both workers have given one. A request id starts with its worker's mark."""
    responses = []

    def both_answered():
        responses.extend(ask() for _ in range(4))
        return len({response.headers["x-request-id"].partition("-")[0] for response in responses}) == 2

    wait_until(both_answered)
    return responses


def test_only_the_admin_key_shows_stored_history(api):
    past = {event["item_id"] for event in ok(api.get("/users?user_id=u1"))["history"]}

    def shown(role):
        reasons = api.post("/recommend?user_id=u1", json={"explain": True, "include_seen": False}, headers=key(role))
        interests = ok(api.get("/interests?user_id=u1", headers=key(role)))["interests"]
        sources = [item["item_id"] for interest in interests for item in interest["source_items"]]
        return [item_id for item_id in past if item_id in reasons.text], sources

    assert all(shown("admin"))
    assert shown("write") == ([], [])


def test_origins(api):
    asking = {"origin": DASHBOARD, "access-control-request-method": "POST", "authorization": ""}
    preflight = api.options("/recommend", headers=asking | {"access-control-request-headers": "authorization"})
    assert (preflight.status_code, preflight.headers["access-control-allow-origin"]) == (200, DASHBOARD)
    assert api.post("/recommend?n=0", headers={"origin": DASHBOARD}).headers["access-control-allow-origin"] == DASHBOARD

    events = {"events": [{"user_id": "forged", "item_id": "p0001"}]}
    assert refusal(api.post("/events", json=events, headers={"origin": "https://other.example"})) == (403, "Origin")
    assert api.get("/users?user_id=forged").status_code == 404


def test_writes_count_at_once_on_every_worker(api):
    from_each_worker(lambda: api.get("/ready"))
    ok(api.post("/events", json={"events": [{"user_id": "roamer", "item_id": "p0001"}]}))
    ok(api.delete("/items?item_id=p0002"))
    pinned = {"pin": [{"item_id": "p0002"}]}
    for response in from_each_worker(lambda: api.post("/recommend?user_id=roamer", json=pinned)):
        assert ok(response)["strategy"] == "history"
        assert "p0002" not in item_ids(response)


def test_metrics_cover_every_worker(api):
    def count():
        return metric(api, "polyrec_requests_total", route="/trending", status="200")

    before, responses = count(), from_each_worker(lambda: api.post("/trending"))
    wait_until(lambda: count() == before + len(responses))


def test_a_saved_placement_reaches_every_worker(api):
    ok(api.put("/placements", json={"name": "spread", "defaults": {"n": 3}}))

    def lengths():
        responses = from_each_worker(lambda: api.post("/recommend", json={"placement": "spread"}))
        return {len(item_ids(response)) for response in responses}

    wait_until(lambda: lengths() == {3})


def test_the_log_has_request_ids_and_nothing_personal(api, production_log):
    log = production_log
    api.get("/ann@example.com")
    response = api.post("/recommend?user_id=ann@example.com", json={"attributes": {"area": "Marsh Lane"}})
    assert log_line(log, response).items() >= {"method": "POST", "route": "/recommend", "status": 200}.items()
    assert not any(word in log.read_text() for word in ("ann@", "Marsh", "secret"))
