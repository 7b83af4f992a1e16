"""Retries, timeouts and errors, against a scripted transport."""

import asyncio
import json
from datetime import UTC, datetime

import httpx
import pytest

from polyrec import ApiError, AsyncClient, Client, NoReplyError
from polyrec.core.schema.writes import ItemPatch

ACCEPTED = httpx.Response(200, json={"accepted": 1, "duplicates": 0})
LIVE = httpx.Response(200, json={"live": "v1"})


def refusal(status, **headers):
    return httpx.Response(status, json={"error": {"message": "The cause. The remedy.", "field": "n"}}, headers=headers)


class Script:
    """A client whose server gives these outcomes in turn."""

    def __init__(self, kind, outcomes, **options):
        self.outcomes, self.requests = list(outcomes), []
        self.client = kind(transport=httpx.MockTransport(self.answer), **options)

    def answer(self, request):
        self.requests.append(request)
        if isinstance(outcome := self.outcomes.pop(0), Exception):
            raise outcome
        return httpx.Response(outcome.status_code, headers=outcome.headers, content=outcome.content)

    def call(self, method, *args, **kwargs):
        result = getattr(self.client, method)(*args, **kwargs)
        return asyncio.run(result) if isinstance(self.client, AsyncClient) else result


@pytest.fixture
def pauses(monkeypatch):
    taken = []

    async def pause(seconds):
        taken.append(seconds)

    monkeypatch.setattr("polyrec.client.clients.sleep", taken.append)
    monkeypatch.setattr("polyrec.client.clients.sleep_async", pause)
    return taken


@pytest.fixture(params=[Client, AsyncClient])
def script(request, pauses):
    return lambda *outcomes, **options: Script(request.param, outcomes, **options)


def test_every_attempt_carries_the_same_event_ids(script):
    server = script(httpx.ReadTimeout("slow"), refusal(503), ACCEPTED)
    event = {"user_id": "u", "item_id": "a"}
    assert server.call("send_events", (event for _ in range(2))).accepted == 1
    assert len(server.requests) == 3
    (body,) = {request.content for request in server.requests}
    assert len({sent["event_id"] for sent in json.loads(body)["events"]}) == 2
    assert event == {"user_id": "u", "item_id": "a"}


def test_an_events_own_identity_is_kept(script):
    server = script(ACCEPTED)
    events = [{"item_id": "a", "event_id": 0}, {"item_id": "a", "order_id": "o"}, {"item_id": "a", "event_id": ""}]
    server.call("send_events", events)
    sent = json.loads(server.requests[0].content)["events"]
    assert sent[:2] == events[:2]
    assert sent[2]["event_id"]


@pytest.mark.parametrize("outcome", [httpx.ReadTimeout("slow"), refusal(504)])
def test_a_rollback_that_may_have_happened_is_not_repeated(script, outcome):
    server = script(outcome, LIVE)
    with pytest.raises((NoReplyError, ApiError)):
        server.call("rollback")
    assert len(server.requests) == 1


def test_a_rollback_that_never_left_is_repeated(script):
    assert script(httpx.ConnectError("refused"), LIVE).call("rollback").live == "v1"


def test_retries_back_off_and_end(script, pauses):
    server = script(*[httpx.ConnectError("refused")] * 4, retries=3)
    with pytest.raises(NoReplyError, match="polyrec serve is running"):
        server.call("health")
    assert len(server.requests) == 4
    assert pauses == sorted(pauses)


def test_retry_after_is_honoured_within_a_limit(script, pauses):
    script(refusal(503, **{"retry-after": "2"}), refusal(503, **{"retry-after": "3600"}), LIVE).call("promote", "v1")
    assert 2 <= pauses[0] <= 3
    assert 5 <= pauses[1] <= 7.5


def test_a_refusal_carries_the_servers_message_and_is_final(script):
    with pytest.raises(ApiError) as caught:
        script(refusal(422), LIVE).call("recommend", n=0)
    assert (str(caught.value), caught.value.status, caught.value.field) == ("The cause. The remedy.", 422, "n")


@pytest.mark.parametrize("status", [200, 301, 500])
@pytest.mark.parametrize("body", [b"<html>a proxy</html>", b"[]", b'{"error": "no"}'])
def test_another_servers_reply_names_the_url_as_the_remedy(script, status, body):
    with pytest.raises(ApiError, match="Check the client's url"):
        script(httpx.Response(status, content=body)).call("models")


def test_only_slow_routes_outwait_the_timeout(script):
    server = script(LIVE, ACCEPTED, timeout=0.5)
    server.call("promote", "v1")
    server.call("send_events", [])
    assert [request.extensions["timeout"]["read"] for request in server.requests] == [120, 0.5]


def test_the_request_keeps_the_prefix_the_key_and_the_values(script):
    server = script(httpx.Response(200, json={"updated": 2}), url="http://127.0.0.1/recs", key="secret\n")
    dated = {"item_id": "a", "published_at": datetime(2026, 1, 2, tzinfo=UTC), "brand": None}
    server.call("put_items", [dated, ItemPatch(item_id="b")])
    (request,) = server.requests
    assert (request.url.path, request.headers["authorization"]) == ("/recs/items", "Bearer secret")
    assert json.loads(request.content)["items"] == [dated | {"published_at": "2026-01-02T00:00:00Z"}, {"item_id": "b"}]
