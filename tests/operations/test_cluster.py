from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from polyrec.core.errors import StoreUnavailableError
from polyrec.core.events import make_event
from polyrec.core.home import Home
from polyrec.core.settings import Settings
from polyrec.core.store import open_store
from tests.support.redis import SLOTS, running_cluster, running_redis, wait_until
from tests.support.server import free_port

USERS = [f"user-{number}" for number in range(300)]
EVENTS = [make_event(user_id=user, item_id="a", timestamp_ms=1000) for user in USERS]


def test_the_store_follows_a_failover_of_the_node_that_its_url_names(tmp_path):
    bus = free_port()
    with running_cluster() as nodes, running_redis("--cluster-enabled", "yes", "--cluster-port", str(bus)) as spare:
        named = nodes[0]
        named.client.config_set("repl-diskless-sync-delay", 0)
        for node in nodes:
            node.client.execute_command("CLUSTER MEET", "127.0.0.1", spare.port, bus)
        wait_until(lambda: spare.client.cluster("INFO")["cluster_state"] == "ok")
        spare.client.execute_command("CLUSTER REPLICATE", named.client.execute_command("CLUSTER MYID"))
        with open_store(Home.create(tmp_path), Settings(store_url=named.url)) as store:
            store.add_events(EVENTS)
            wait_until(lambda: spare.client.dbsize() == named.client.dbsize())
            named.kill()
            with pytest.raises(StoreUnavailableError):
                store.read(USERS)
            spare.client.execute_command("CLUSTER FAILOVER", "TAKEOVER")

            def read():
                with suppress(StoreUnavailableError):
                    return store.read(USERS)[0]

            assert all(state.events for state in wait_until(read, seconds=15))


def test_a_write_follows_a_moved_slot_and_gives_up_on_a_frozen_master(tmp_path):
    home = Home.create(tmp_path)
    with running_cluster() as nodes, open_store(home, Settings(store_url=nodes[0].url)) as store:
        assert store.checkpoint() is None  # it now knows the cluster's layout
        slot = nodes[0].client.execute_command("CLUSTER KEYSLOT", f"{{{home.id}:0}}")
        heir = nodes[2 if slot < SLOTS // 2 else 0]
        heir.client.execute_command("CLUSTER BUMPEPOCH")
        for node in nodes:
            node.client.execute_command("CLUSTER SETSLOT", slot, "NODE", heir.client.execute_command("CLUSTER MYID"))
        assert store.add_events(EVENTS) == len(EVENTS)

        # Waiting for each of that master's partitions in turn would take over 40 seconds.
        with ThreadPoolExecutor() as threads, nodes[1].frozen(), pytest.raises(StoreUnavailableError):
            threads.submit(store.add_events, EVENTS).result(timeout=20)
