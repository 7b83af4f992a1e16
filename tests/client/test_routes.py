"""The clients against a real server."""

import asyncio
import inspect
import shutil
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from polyrec import ApiError, AsyncClient, Client
from polyrec.client.binding import route
from polyrec.client.routes import Routes
from tests.support.server import serving

KEY = "the-admin-key-of-the-tests"
ODD_ID = "a/b c:007?&=+é"


@pytest.fixture(scope="module")
def url(trained_home, tmp_path_factory):
    home = shutil.copytree(trained_home, tmp_path_factory.mktemp("client") / "home")
    with serving(home, env={"POLYREC_ADMIN_KEY": KEY}) as server:
        yield server.url


@pytest.fixture(scope="module")
def client(url):
    with Client(url, key=KEY) as client:
        yield client


def ids(reply):
    return [item.item_id for item in reply.items]


def test_every_route_has_a_method(url):
    paths = httpx.get(f"{url}/openapi.json").json()["paths"]
    served = {(method.upper(), path) for path, operations in paths.items() for method in operations}
    described = set()
    for name, member in inspect.getmembers_static(Routes):
        if isinstance(member, route):
            parameters = inspect.signature(getattr(Echo(), name)).parameters.values()
            required = {each.name: [] for each in parameters if each.default is each.empty and each.name != "options"}
            call = getattr(Echo(), name)(**required)
            described.add((call.method, call.path))
    assert served - {("GET", "/interests")} == described


class Echo(Routes):
    def _send(self, call):
        return call


def test_lists(client):
    reply = client.recommend("u1", n=6, diversity=0.25, fields=["price"], filter={"price": {"lte": 50}})
    assert (len(reply.items), reply.diversity, reply.strategy) == (6, 0.25, "history")
    assert all(item.price <= 50 for item in reply.items)
    assert (
        client.explain(reply.items[2].item_id, "u1", n=6, diversity=0.25, filter={"price": {"lte": 50}}).position == 2
    )

    batch = client.recommend_batch([{"user_id": "u2", "n": 3, "diversity": 1}, {}])
    assert ids(batch.results[0]) == ids(client.recommend("u2", n=3, diversity=1))
    assert batch.results[1].strategy == "popular"
    assert ids(client.similar("p0001")) == ids(client.similar(["p0001"]))
    assert sorted(ids(client.rank(["p0002", "p0001"], "nobody"))) == ["p0001", "p0002"]
    assert len(client.trending(n=4).items) == 4
    assert client.interests(history=["p0001"]).interests


def test_a_placement_is_read_edited_and_used(client):
    client.put_placement("rail", defaults={"n": 3, "diversity": 0.5}, rules=[{"name": "r", "hide": {"brand": "x"}}])
    (read,) = client.placements().placements
    saved = client.put_placement("rail", defaults=read.defaults, rules=read.rules, public=True, revision=read.revision)
    assert (saved.defaults, saved.rules, saved.warnings) == (read.defaults, read.rules, ["Rule 'r' matches no item."])
    entries = [{"placement": "rail"}, {"placement": "rail", "route": "similar", "item_id": "p0001", "kind": "alike"}]
    page = client.recommend_batch(entries, distinct=True).results
    assert [(len(reply.items), reply.diversity) for reply in page] == [(3, 0.5)] * 2
    assert len(client.similar("p0001", kind="together", placement="rail").items) == 3
    assert client.delete_placement("rail", revision=saved.revision).removed == "rail"


def test_fields_key_and_segment(client):
    assert [field.name for field in client.item_fields("brand").fields] == ["brand"]
    assert client.key().role == "admin"
    viewed = {"event": "Product Viewed", "userId": "tracked", "properties": {"product_id": "p0001"}}
    assert client.send_segment([viewed]).accepted == 1


def test_items_and_users_with_an_odd_id(client):
    assert client.put_items([{"item_id": ODD_ID, "title": "Zyzzyva lamp", "price": 3}]).updated == 1
    assert ids(client.search_items("zyzzyva")) == [ODD_ID]
    client.withdraw_item(ODD_ID)
    assert not client.get_item(ODD_ID).listed

    client.put_users([{"user_id": ODD_ID, "area": "city"}])
    client.send_events([{"user_id": "visitor", "item_id": ODD_ID, "timestamp": datetime.now(UTC)}])
    client.merge_users("visitor", into=ODD_ID)
    user = client.get_user(ODD_ID)
    assert (user.attributes, [event.item_id for event in user.history]) == ({"area": "city"}, [ODD_ID])
    client.erase_user(ODD_ID)
    with pytest.raises(ApiError) as caught:
        client.get_user(ODD_ID)
    assert (caught.value.status, caught.value.field) == (404, "user_id")


def test_models_figures_and_experiments(client):
    live = client.models().live
    assert client.promote(live).live == client.ready()["model_version"] == live
    assert live in client.model_report()
    assert client.health() == {"status": "ok"}
    assert "polyrec_requests_total" in client.metrics()
    stats = client.stats(start=datetime.now(UTC) - timedelta(hours=2), step="1h")
    assert stats.step_seconds == 3600

    variants = [{"name": "a"}, {"name": "b", "lambda": 0.5}]
    assert client.start_experiment("trial", variants, placements=["trial"]).variants[1].diversity == 0.5
    assert not client.stop_experiment("trial").running
    assert [experiment.name for experiment in client.experiments().experiments] == ["trial"]


class LosesTheFirstReply(httpx.HTTPTransport):
    lost = False

    def handle_request(self, request):
        response = super().handle_request(request)
        if not self.lost:
            self.lost = True
            response.close()
            raise httpx.ReadTimeout("lost on the way back")
        return response


def test_events_whose_reply_was_lost_count_once(url, client):
    events = [{"user_id": "unlucky", "item_id": "p0001"}, {"user_id": "unlucky", "item_id": "p0002", "order_id": "1"}]
    with Client(url, key=KEY, transport=LosesTheFirstReply()) as lossy:
        reply = lossy.send_events(events)
    assert (reply.accepted, reply.duplicates) == (0, 2)
    assert len(client.get_user("unlucky").history) == 2


def test_the_async_client_gives_the_same_lists_and_errors(url, client):
    async def ask(key):
        async with AsyncClient(url, key=key) as twin:
            return await asyncio.gather(twin.recommend("u3"), twin.recommend("u4"))

    assert [ids(reply) for reply in asyncio.run(ask(KEY))] == [ids(client.recommend(user)) for user in ("u3", "u4")]
    with pytest.raises(ApiError, match="key is missing"):
        asyncio.run(ask(None))
