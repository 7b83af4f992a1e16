from contextlib import suppress

import pytest

from polyrec.core.errors import StoreUnavailableError
from polyrec.core.events import make_event
from polyrec.core.home import Home
from polyrec.core.settings import Settings
from polyrec.core.store import open_store
from tests.support.redis import running_cluster, running_redis, wait_until
from tests.support.server import free_port

USERS = [f"user-{number}" for number in range(30)]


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
            store.add_events([make_event(user_id=user, item_id="a", timestamp_ms=1000) for user in USERS])
            wait_until(lambda: spare.client.dbsize() == named.client.dbsize())
            named.kill()
            with pytest.raises(StoreUnavailableError):
                store.read(USERS)
            spare.client.execute_command("CLUSTER FAILOVER", "TAKEOVER")

            def read():
                with suppress(StoreUnavailableError):
                    return store.read(USERS)[0]

            assert all(state.events for state in wait_until(read, seconds=15))
