from concurrent.futures import ThreadPoolExecutor

import pytest

from polyrec.core.schema.lists import ListReply
from polyrec.service.http.bodies import MAX_BODY_BYTES, MAX_BYTES_IN_PROGRESS
from tests.service.calls import item_ids, metric, ok, refusal
from tests.support.redis import wait_until


def test_a_list_needs_no_body(api):
    response = api.post("/recommend?user_id=u1&lambda=0.25&n=7")
    reply = ListReply.model_validate(ok(response))
    assert (reply.strategy, reply.diversity, reply.degraded, len(reply.items)) == ("history", 0.25, False, 7)
    assert reply.request_id == response.headers["x-request-id"]


@pytest.mark.parametrize("query", ["", "?user_id=&lambda=&n=", "?user_id=nobody%2F:%20007"])
def test_visitors_and_unknown_users_get_popular_items(api, query):
    reply = ok(api.post("/recommend" + query))
    assert (reply["strategy"], len(reply["items"])) == ("popular", 10)


def test_a_body_is_json_whatever_its_content_type(api):
    form = {"content-type": "application/x-www-form-urlencoded"}
    assert item_ids(api.post("/recommend", content='{"filter": {"item_id": "p0007"}}', headers=form)) == ["p0007"]
    assert item_ids(api.post("/recommend", content=iter([b'{"filter": ', b'{"item_id": "p0007"}}']))) == ["p0007"]


def test_requests_that_share_a_batch_each_get_their_own_list(api):
    def ask(path):
        return item_ids(api.post(path))

    paths = [f"/recommend?user_id={f'u{number}' if number % 3 else ''}&n={number}" for number in range(1, 25)]
    with ThreadPoolExecutor(24) as threads:
        # New trends may arrive between the two sides, so they get another try.
        wait_until(lambda: list(map(ask, paths)) == list(threads.map(ask, paths)))


def test_a_batch_gives_the_lists_of_single_requests_in_order(api):
    entries = [{"user_id": f"u{number}", "n": 3, "lambda": 0.1} for number in range(1, 41)]

    def agree():
        results = ok(api.post("/recommend/batch", json={"requests": entries}))["results"]
        assert len({result["request_id"] for result in results}) == len(entries)
        singles = [item_ids(api.post("/recommend", params=entry)) for entry in entries]
        return [[item["item_id"] for item in result["items"]] for result in results] == singles

    wait_until(agree)


def test_the_other_list_routes(api):
    similar = item_ids(api.post("/similar?item_id=p0001&n=20", json={"item_ids": ["p0002"]}))
    assert len(similar) == 20 and not {"p0001", "p0002"} & set(similar)
    assert len(item_ids(api.post("/similar?item_id=unknown"))) == 10
    assert len(item_ids(api.post("/trending?n=4"))) == 4
    offered = [f"p{number:04}" for number in range(1, 31)]
    assert sorted(item_ids(api.post("/rank", json={"item_ids": offered}))) == offered
    assert item_ids(api.post("/rank", json={"item_ids": []})) == []


def test_interests_and_explanations(api):
    assert ok(api.get("/interests?user_id=u1"))["interests"][0]["source_items"]
    assert ok(api.post("/interests", json={"history": ["p0001"]}))["strategy"] == "history"
    path, pin = (
        "/explain?user_id=u1&item_id=p0007",
        {"pin": [{"item_id": "p0007", "position": 1}], "include_seen": True},
    )
    assert ok(api.post(path, json=pin))["position"] == 1
    assert ok(api.post(path, json=pin | {"exclude": ["p0007"]}))["position"] is None


@pytest.mark.parametrize(
    ("method", "path", "body", "expected"),
    [
        ("POST", "/recommend?lambda=-1", None, (422, "lambda")),
        ("POST", "/recommend?lambda=nan", None, (422, "lambda")),
        ("POST", "/recommend?n=501", None, (422, "n")),
        ("POST", "/recommend?include_seen=true", None, (422, "include_seen")),
        ("POST", "/recommend", [], (422, None)),
        ("POST", "/similar", None, (422, "item_id")),
        ("POST", "/rank", None, (422, "item_ids")),
        ("POST", "/explain", None, (422, "item_id")),
        ("POST", "/recommend/batch", {"requests": [{}] * 1001}, (422, "requests")),
        ("POST", "/recommend/batch", {"requests": [{"n": 500}] * 201}, (422, "requests")),
        ("POST", "/events", None, (422, "events")),
        ("POST", "/experiments", {"name": "x"}, (422, "variants")),
        ("GET", "/items", None, (422, "item_id")),
        ("GET", "/items/search?n=0", None, (422, "n")),
        ("GET", "/recommend", None, (405, None)),
        ("GET", "/items/p0001", None, (404, None)),
        ("GET", "/models/report?version=..", None, (404, "version")),
        ("POST", "/models/promote?version=..", None, (404, "version")),
    ],
)
def test_bad_requests(api, method, path, body, expected):
    assert refusal(api.request(method, path, json=body)) == expected


def test_a_body_past_the_limit_is_refused_with_or_without_a_length(api):
    body = b" " * (MAX_BODY_BYTES + 1)
    assert refusal(api.post("/events", content=body)) == (413, None)
    assert refusal(api.post("/events", content=iter([body]))) == (413, None)


def test_bodies_give_their_room_back(api):
    for _ in range(MAX_BYTES_IN_PROGRESS // MAX_BODY_BYTES + 1):
        assert api.post("/recommend", content=b"{}".ljust(MAX_BODY_BYTES)).status_code == 200
        assert api.post("/recommend", content=iter([bytes(MAX_BODY_BYTES + 1)])).status_code == 413


def test_metrics_count_lists_and_stages(api):
    before = metric(api, "polyrec_lists_total", strategy="history")
    ok(api.post("/recommend?user_id=u1"))
    assert metric(api, "polyrec_lists_total", strategy="history") == before + 1
    assert metric(api, "polyrec_stage_seconds_count") > metric(api, "polyrec_stage_seconds_count", stage="store") > 0


def test_previews_and_batches_record_no_impression(api):
    api.post("/recommend", json={"placement": "unrecorded", "preview": True})
    entries = [{"placement": "unrecorded"}, {"placement": "recorded", "preview": False}]
    api.post("/recommend/batch", json={"requests": entries})
    api.post("/recommend", json={"placement": "recorded"})

    def counts():
        return {row["placement"]: row["requests"] for row in ok(api.get("/stats?by=placement"))["totals"]}

    wait_until(lambda: counts().get("recorded") == 2)
    assert "unrecorded" not in counts()


def test_a_variant_sets_defaults_and_is_named(api):
    variants = [{"name": name, "lambda": 0.75, "options": {"filter": {"category": "Yoga"}}} for name in "ab"]
    api.post("/experiments", json={"name": "yoga", "variants": variants, "placements": ["tested"]}).raise_for_status()
    reply = ok(api.post("/recommend?user_id=u1", json={"placement": "tested"}))
    assert (reply["experiment"], reply["lambda"], reply["items"][0]["category"]) == ("yoga", 0.75, "Yoga")
    own = ok(api.post("/recommend?user_id=u1&lambda=0", json={"placement": "tested", "filter": {"category": "Baby"}}))
    assert (own["variant"], own["lambda"], own["items"][0]["category"]) == (reply["variant"], 0, "Baby")
    assert "variant" not in ok(api.post("/recommend", json={"placement": "tested"}))
