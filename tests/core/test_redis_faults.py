from contextlib import suppress

import pytest

from polyrec.core.errors import PolyrecError, StoreUnavailableError
from polyrec.core.syncing.upkeep import Upkeep
from tests.support.redis import running_redis, wait_until
from tests.support.state import event, row

USERS = [f"u{n}" for n in range(30)]


@pytest.fixture(params=["redis", "cluster"])
def server(request):
    """The one server, or one master of the three."""
    if request.param == "cluster":
        return request.getfixturevalue("redis_cluster")[1]
    return request.getfixturevalue("redis_server")


def answers(site):
    with suppress(StoreUnavailableError):
        return all(state.events for state in site.store.read(USERS)[0])


def test_an_emptied_server_gives_no_empty_users_and_is_rebuilt(open_site, server):
    site = open_site(server.url)
    site.store.add_events([event(user, "a") for user in USERS])
    site.sync()
    server.client.flushall()
    with pytest.raises(StoreUnavailableError):
        site.store.read(USERS)
    upkeep = Upkeep(site.home, site.store)
    upkeep.start()
    wait_until(lambda: answers(site))
    upkeep.stop()


def test_a_frozen_server_fails_reads_and_writes_then_recovers(open_site, server):
    site = open_site(server.url)
    site.store.add_events([event(user, "a") for user in USERS])
    with server.frozen():
        assert not answers(site)
        with pytest.raises(StoreUnavailableError, match="POLYREC_STORE_URL"):
            site.store.add_events([event(user, "b") for user in USERS])
    wait_until(lambda: answers(site))
    assert len(site.logged()) == len(USERS)


def test_acknowledged_events_survive_a_kill(open_site):
    with running_redis() as server:
        site = open_site(server.url)
        batch = [event(user, "a", event_id=user) for user in USERS]
        site.store.add_events(batch)
        server.kill()
        started_meanwhile = open_site(server.url)
        assert not answers(site) and not answers(started_meanwhile)
        server.start()
        wait_until(lambda: answers(site) and answers(started_meanwhile))
        assert site.store.add_events(batch) == 0 and len(site.logged()) == len(USERS)


def test_a_home_can_change_its_store_and_change_back(open_site, redis_server):
    sqlite, redis = open_site(), open_site(redis_server.url)
    sqlite.load([row("u", "a")])
    sqlite.store.add_events([event("u", "not archived")])
    assert redis.history("u") == ["a", "not archived"]
    redis.store.add_events([event("u", "c")])
    redis.sync()
    assert sqlite.history("u") == ["a", "not archived", "c"]


def test_homes_do_not_share_keys(open_site, redis_server):
    one, other = open_site(redis_server.url), open_site(redis_server.url, name="other")
    one.store.add_events([event("u", "a")])
    other.rebuild()
    assert (one.history("u"), other.history("u")) == (["a"], [])


def test_a_newer_store_is_left_alone(open_site, redis_server):
    site = open_site(redis_server.url)
    redis_server.client.set(f"polyrec:{{{site.home.id}:0}}:state", "99 ready")
    for call in (site.sync, site.rebuild, lambda: site.store.read([])):
        with pytest.raises(PolyrecError, match=r"format 99.*Upgrade"):
            call()


def test_a_bad_url_is_refused_without_being_shown(open_site):
    with pytest.raises(PolyrecError, match="redis://") as refusal:
        open_site("postgres://user:hunter2@127.0.0.1")
    assert "hunter2" not in str(refusal.value)
