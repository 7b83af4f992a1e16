import zipfile

import httpx
import pytest

from polyrec.core.errors import PolyrecError
from polyrec.core.home import Home
from polyrec.core.placements_file import PLACEMENTS_FILE
from polyrec.core.records import FROM_EVENTS
from polyrec.core.registry import Registry
from polyrec.core.syncing.backup import back_up, restore
from polyrec.core.syncing.erasure import erase_user
from tests.support.redis import wait_until
from tests.support.server import polyrec, serving
from tests.support.state import event, row


@pytest.fixture
def backup(local, tmp_path):
    local.load([row("u", "a"), row("erased", "a")], [{"item_id": "a"}])
    erase_user(local.home, local.store, "erased")
    local.store.add_events([event("u", "not archived")])
    (local.home.path / "polyrec.toml").write_text("seed = 1")
    (local.home.path / PLACEMENTS_FILE).write_text("saved")
    local.home.secret()
    back_up(local.home, local.store, tmp_path / "backup.zip")
    return tmp_path / "backup.zip"


def test_a_new_home_gets_the_data_settings_and_tombstones(local, backup, open_site):
    restore(backup.parent / "new", backup)
    new = open_site(name="new")
    assert new.history("u") == ["a", "not archived"] and new.home.id != local.home.id
    assert (new.home.path / "polyrec.toml").read_text() == "seed = 1"
    assert (new.home.path / PLACEMENTS_FILE).read_text() == "saved" and new.home.secret() == local.home.secret()
    assert new.load([row("erased", "a")]).events_erased == 1
    assert backup.stat().st_mode & 0o077 == 0


def test_a_restore_undoes_later_changes_but_not_settings(local, backup):
    local.store.add_events([event("u", "later")])
    local.store.put_items([{"item_id": "new", "title": "New"}])
    (local.home.path / "polyrec.toml").write_text("seed = 2")
    revision = local.store.read([])[1]
    restore(local.home.path, backup)
    assert local.history("u") == ["a", "not archived"]
    assert b'{"item_id":"new","%b":true}' % FROM_EVENTS.encode() in local.store.items_since(revision).records
    assert (local.home.path / "polyrec.toml").read_text() == "seed = 2"


def test_a_restore_repairs_a_damaged_log(local, backup):
    for segment in local.home.log_dir.glob("*.parquet"):
        segment.write_bytes(b"not Parquet at all")
    with pytest.raises(PolyrecError, match="polyrec restore"):
        local.logged()
    restore(local.home.path, backup)
    assert len(local.logged()) == 2


def test_a_bad_file_changes_nothing(local, backup, tmp_path):
    content = backup.read_bytes()
    (tmp_path / "cut").write_bytes(content[: len(content) // 2])
    (tmp_path / "flipped").write_bytes(content.replace(b"PAR1", b"PAR2", 1))
    with zipfile.ZipFile(tmp_path / "newer", "w") as archive:
        archive.writestr("backup.json", '{"format": 99}')
    local.store.add_events([event("u", "later")])
    for name, message in {"cut": "damaged", "flipped": "damaged", "newer": "Upgrade", "absent": "not exist"}.items():
        with pytest.raises(PolyrecError, match=message):
            restore(local.home.path, tmp_path / name)
    assert local.history("u") == ["a", "not archived", "later"]


def test_backup_and_restore_while_serving(home_copy, tmp_path):
    with serving(home_copy) as server, httpx.Client(base_url=server.url, trust_env=False) as http:

        def click(item_id, user_id="new"):
            http.post("/events", json={"events": [{"user_id": user_id, "item_id": item_id}]}).raise_for_status()

        def trending():
            return http.post("/trending?lambda=0").json()["items"][0]["item_id"]

        click("p0001")
        polyrec("backup", "--home", home_copy, tmp_path / "backup.zip")
        for user_id in ("new", *map(str, range(50))):
            click("p0002", user_id)
        wait_until(lambda: trending() == "p0002")
        http.delete("/items", params={"item_id": "p0003"}).raise_for_status()
        polyrec("restore", "--home", home_copy, tmp_path / "backup.zip")
        assert [one["item_id"] for one in http.get("/users?user_id=new").json()["history"]] == ["p0001"]
        wait_until(lambda: http.post("/rank?user_id=new", json={"item_ids": ["p0003"]}).json()["items"])
        wait_until(lambda: trending() != "p0002")
        assert not http.post("/recommend?user_id=new").json()["degraded"]
    moved = restore(tmp_path / "moved", tmp_path / "backup.zip")
    assert Registry(moved).describe() == Registry(Home.open(home_copy)).describe() != []
