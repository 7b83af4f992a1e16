"""What those who run Redis do to it, and how they set it up."""

import socket
import threading
from collections import Counter
from contextlib import contextmanager, suppress

import pytest
from redis.crc import key_slot

from polyrec.core.errors import StoreFullError, StoreUnavailableError, UnsafeStoreError
from polyrec.core.home import Home
from polyrec.core.log.manifest import read_manifest
from polyrec.core.store.redis_link import RedisLink
from polyrec.core.store.redis_setup import ACL, partition_prefixes
from polyrec.core.store.users import user_key
from polyrec.core.syncing.backup import back_up, restore
from polyrec.core.syncing.erasure import erase_user
from polyrec.core.syncing.upkeep import Upkeep
from tests.support.redis import SLOTS, running_redis, wait_until
from tests.support.state import event, row

USERS = [f"u{n}" for n in range(300)]


@pytest.fixture
def servers(request, store_url):
    name = request.node.callspec.params["store_url"]
    return request.getfixturevalue("redis_cluster") if name == "cluster" else [request.getfixturevalue("redis_server")]


on_redis = pytest.mark.parametrize("store_url", ["redis", "cluster"], indirect=True)


@contextmanager
def configured(server, name, value):
    before = server.client.config_get(name)[name]
    server.client.config_set(name, value)
    try:
        yield
    finally:
        server.client.config_set(name, before)


@contextmanager
def forwarding(ports):
    """A managed service's endpoint: each new connection goes to the first of `ports`."""

    def relay(source, target):
        with suppress(OSError), source:
            while data := source.recv(65536):
                target.sendall(data)

    def accept():
        with suppress(OSError):
            while True:
                ends = listener.accept()[0], socket.create_connection(("127.0.0.1", ports[0]))
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=relay, args=pair, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"redis://127.0.0.1:{listener.getsockname()[1]}"
        listener.shutdown(socket.SHUT_RDWR)


def populated(site):
    site.store.note_items(["a"])
    site.store.add_events([event(user, "a") for user in USERS])
    return site


def test_writes_follow_a_planned_failover_and_a_lone_replica_counts_as_down(open_site):
    quick = ("--repl-diskless-sync-delay", "0")
    with running_redis(*quick) as old, running_redis(*quick, "--replicaof", "127.0.0.1", str(old.port)) as new:
        ports = [old.port]
        with forwarding(ports) as url:
            site = populated(open_site(url))
            wait_until(lambda: new.client.dbsize() == old.client.dbsize())
            new.client.replicaof("NO", "ONE")
            old.client.replicaof("127.0.0.1", new.port)
            ports[0] = new.port
            assert site.store.add_events([event("u1", "b")]) == 1 and site.history("u1") == ["a", "b"]
        with pytest.raises(StoreUnavailableError, match="replica"):
            open_site(old.url).store.read([])


@on_redis
def test_closed_idle_connections_cost_no_request(site, servers):
    populated(site).store.read(USERS[:1])
    for use in (lambda: len(site.events(USERS[0])), lambda: site.store.add_events([event("v", "b")])):
        for server in servers:
            server.client.client_kill_filter(_type="normal", skipme=True)
        assert use() == 1


def test_users_are_read_while_their_slot_moves(open_site, redis_cluster):
    site = populated(open_site(redis_cluster[0].url))
    prefix = partition_prefixes(site.home)[0]  # with the revision, which every read needs
    moving = [user for user in USERS if user_key(user)[0] % 64 == 0]
    slot = key_slot(prefix)
    source = next(node for node in redis_cluster if node.client.execute_command("CLUSTER COUNTKEYSINSLOT", slot))
    target = next(node for node in redis_cluster if node is not source)

    def set_slot(node, state, other):
        node.client.execute_command("CLUSTER SETSLOT", slot, state, other.client.execute_command("CLUSTER MYID"))

    set_slot(target, "IMPORTING", source)
    set_slot(source, "MIGRATING", target)
    try:
        source.client.migrate("127.0.0.1", target.port, [prefix + user_key(moving[0])], 0, 5000)
        assert [len(site.events(user)) for user in (*moving[:2], "stranger")] == [1, 1, 0]
        with pytest.raises(StoreUnavailableError):
            site.store.add_events([event(moving[0], "b")])
        assert len(site.events(moving[0])) == 1
    finally:
        rest = source.client.execute_command("CLUSTER", "GETKEYSINSLOT", slot, 10_000)
        source.client.migrate("127.0.0.1", target.port, rest, 0, 5000)
        for node in (target, *redis_cluster):
            set_slot(node, "NODE", target)
    assert site.store.add_events([event(moving[0], "b")]) == 1


@pytest.mark.parametrize(
    ("policy", "ttl", "is_safe"),
    [("allkeys-lru", None, False), ("volatile-lru", 1, False), ("volatile-lru", None, True)],
)
@on_redis
def test_a_server_that_could_evict_users_is_refused(open_site, store_url, servers, policy, ttl, is_safe):
    with configured(servers[-1], "maxmemory-policy", policy):
        store = open_site(store_url, user_ttl_days=ttl).store
        if is_safe:
            store.refuse_unsafe()
        else:
            with pytest.raises(UnsafeStoreError, match=f"{policy}.*noeviction"):
                store.refuse_unsafe()


def test_a_full_server_still_archives_erases_and_backs_up(open_site, redis_server, tmp_path):
    site = populated(open_site(redis_server.url))
    with configured(redis_server, "maxmemory", 1):
        with pytest.raises(StoreFullError, match="maxmemory"):
            site.store.add_events([event("u1", "refused")])
        assert len(site.logged()) == len(USERS)
        with pytest.raises(StoreFullError):
            site.load([row("u2", "imported")])
        assert erase_user(site.home, site.store, "u1") and not len(site.events("u1"))
        back_up(site.home, site.store, tmp_path / "backup.zip")
    assert site.history("u2") == ["a", "imported"]
    restore(tmp_path / "new", tmp_path / "backup.zip")
    assert len(open_site(name="new").logged()) == len(USERS)


@on_redis
def test_the_stated_acl_and_3999_arguments_are_enough(open_site, store_url, servers, monkeypatch):
    sizes = []
    for name in ("run", "run_quickly"):
        run = getattr(RedisLink, name)
        monkeypatch.setattr(RedisLink, name, lambda link, all, run=run: sizes.extend(map(len, all)) or run(link, all))
    for server in servers:
        server.client.execute_command("ACL SETUSER", "shop", "on", ">word", *ACL.split())
        server.client.execute_command("ACL SETUSER", "blind", "on", ">word", "+@all", "-@dangerous")
    site, users = open_site(store_url.replace("//", "//shop:word@")), [f"u{n}" for n in range(4000)]
    assert site.store.add_events([event(user, user) for user in users]) == len(users)
    site.rebuild()
    assert erase_user(site.home, site.store, "u0") and len(site.store.items_since(0).records) == len(users)
    assert site.history("u1") == ["u1"] and max(sizes) <= 3999
    with pytest.raises(UnsafeStoreError, match=r"\+info"):
        open_site(store_url.replace("//", "//blind:word@")).store.refuse_unsafe()


@pytest.mark.parametrize("masters", [3, 16, 64])
def test_masters_with_equal_slots_get_equal_partitions(tmp_path, masters):
    for id in ("0123456789ab", "another"):
        shares = Counter(key_slot(prefix) * masters // SLOTS for prefix in partition_prefixes(Home(tmp_path, id)))
        assert len(shares) == masters and max(shares.values()) - min(shares.values()) <= 1


def test_a_command_with_another_store_than_the_running_services_is_refused(open_site, redis_server, tmp_path):
    other = populated(open_site())
    back_up(other.home, other.store, tmp_path / "backup.zip")
    stamp, serving = read_manifest(other.home.log_dir).stamp, open_site(redis_server.url)
    upkeep = Upkeep(serving.home, serving.store)
    upkeep.start()
    try:
        wait_until(lambda: read_manifest(other.home.log_dir).stamp != stamp)
        for command in (
            lambda: other.load([row("u1", "b")]),
            lambda: erase_user(other.home, other.store, "u1"),
            lambda: restore(other.home.path, tmp_path / "backup.zip"),
        ):
            with pytest.raises(StoreUnavailableError, match=f"Redis at 127.0.0.1:{redis_server.port}.*not in SQLite"):
                command()
        same_server = open_site(redis_server.url.replace("127.0.0.1", "localhost"))
        assert same_server.load([row("u1", "b")]).events_added == 1
    finally:
        upkeep.stop()
    assert other.history("u1") == ["a", "b"]
