"""What the first release stored opens whole. make_format_1.py says what the archive holds."""

import json
import tarfile
from pathlib import Path

import httpx
import pytest

from polyrec.core.home import Home
from polyrec.core.log.following import events_after
from polyrec.core.registry import Registry
from polyrec.core.settings import load_settings
from polyrec.core.syncing.backup import restore
from polyrec.core.syncing.erasure import erase_user
from tests.support.redis import redis_server, wait_until  # noqa: F401
from tests.support.server import polyrec, serving
from tests.support.state import Site

ANN, LATE = "ann@example.com", "late@example.com"
IMPORTED, SENT = 62 * 6, 5  # without the erased user's
ORDERS = "user_id,item_id,order_id,timestamp\nbuyer,p02,1001,1703456000\n"


@pytest.fixture
def shop(tmp_path):
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


@pytest.fixture
def open_site(shop, request):
    sites = []

    def open_one(name):
        if name == "redis":
            server = request.getfixturevalue("redis_server")
            server.client.flushall()
            for key, value in json.loads((shop / "redis-keys.json").read_text()).items():
                server.client.restore(bytes.fromhex(key), 0, bytes.fromhex(value))
            (shop / name / "polyrec.toml").write_text(f'store_url = "{server.url}"')
        sites.append(Site(Home.open(shop / name), load_settings(shop / name)))
        return sites[-1]

    yield open_one
    for site in sites:
        site.store.close()


def assert_whole(site, has_late_event=True):
    assert len(site.logged()) == IMPORTED + SENT + has_late_event
    assert site.history("first") == site.history("second") == ["p01"]
    assert site.history(LATE) == ["p05"] * has_late_event
    assert len(site.history(ANN)) == 13 and "p29" in site.history(ANN) and site.attributes(ANN) == {"area": "city"}
    assert site.query("SELECT DISTINCT user_id FROM events WHERE user_id ILIKE '%ann%' OR user_id ILIKE 'gone%'") == [
        (ANN,)
    ]
    assert site.query("SELECT count(*) FROM events WHERE type = 'cart'") == [(62,)]
    assert [site.item(id).get("available", True) for id in ("new", "p02", "p03", "p04")] == [True, True, False, False]
    assert site.store.items_since(0).catalogue_imported


def import_again(shop, site):
    (shop / "orders.csv").write_text(ORDERS)
    tables = [f"--{table}={shop / table}.csv" for table in ("items", "users")]
    polyrec("import", "--home", site.home.path, "--events", shop / "events.csv", shop / "orders.csv", *tables)


@pytest.mark.parametrize("store", ["sqlite", "redis"])
def test_a_home_serves_at_once_and_takes_its_exports_again(shop, open_site, store):
    site = open_site(store)
    (before,) = json.loads((shop / "experiments.json").read_text())[store]["experiments"]
    assert len(events_after(site.home, 0, 1000)[0]) == IMPORTED + SENT
    with serving(site.home.path) as server, httpx.Client(base_url=server.url, trust_env=False) as http:
        (after,) = http.get("/experiments").json()["experiments"]
        for was, now in zip(before["results"], after["results"], strict=True):
            assert (now["users"], now["lists"]) == (was["users"], was["lists"])
            assert now["metrics"]["click_through"]["value"] == was["metrics"]["click_through"]["value"]
        assert sum(result["users"] for result in after["results"]) == 10

        reply = http.post("/recommend?user_id=u1&n=3").json()
        assert (reply["strategy"], reply["degraded"], reply["experiment"]) == ("history", False, "trial")
        assert len(reply["items"]) == 3
        wait_until(lambda: http.get("/users?user_id=LATE@example.com").is_success)
        history = http.get("/users?user_id=Ann@Example.com").json()["history"]
        assert sum(one["type"] == "cart" for one in history) == 2
    assert_whole(site)
    import_again(shop, site)
    assert_whole(site)
    site.rebuild()
    assert_whole(site)
    assert erase_user(site.home, site.store, ANN)
    assert not site.query("FROM log_rows WHERE concat(user_id, body) ILIKE '%ann@%' OR user_id = 'cookie'")


def test_a_backup_is_restored_and_trained_on(shop, open_site):
    home = restore(shop / "new", shop / "backup.zip")
    assert_whole(open_site("new"), has_late_event=False)
    (old,) = Registry(home).versions()
    polyrec("train", "--home", home.path, "--max-epochs", 1, "--no-ranker", check=False)
    assert Registry(home).versions()[:-1] == [old]


def test_a_restore_keeps_out_whoever_was_erased_since_in_any_spelling(shop, open_site):
    site = open_site("sqlite")
    erase_user(site.home, site.store, ANN)
    restore(site.home.path, shop / "backup.zip")
    assert len(site.logged()) == IMPORTED + SENT - 13 and not site.history(ANN)
