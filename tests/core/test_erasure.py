import pyarrow.parquet

from polyrec.core.home import SKIPPED_ROWS, TRAINING_LOCK
from polyrec.core.records import UserState
from polyrec.core.syncing.backup import back_up, restore
from polyrec.core.syncing.erasure import erase_user
from tests.support.state import event, now_ms, row

ANN, COOKIE = "ann@example.com", "ann's-cookie"
EXPORT = [row(ANN, "a"), row(ANN, "b", None), row(ANN, "c", now_ms() + 3_600_000), row("bob", "a")]
PEOPLE = {ANN: {"street": "Secret Lane"}, "bob": {"age": 4}}


def populate(site):
    site.load(EXPORT, users=PEOPLE)
    site.store.add_events([event(COOKIE, "d", context={"search": "Secret wish"})])
    site.store.merge_users(COOKIE, ANN)


def assert_gone(site):
    assert site.store.read([ANN, COOKIE])[0] == [UserState()] * 2
    assert site.logged() == [("bob", "a")] and site.history("bob") == ["a"]
    assert site.query("SELECT user_id FROM users") == [("bob",)]
    assert not files_naming(site.home, ANN, COOKIE, "Secret")


def files_naming(home, *texts):
    def content(path):
        return (
            str(pyarrow.parquet.read_table(path).to_pylist()).encode()
            if path.suffix == ".parquet"
            else path.read_bytes()
        )

    files = (path for path in home.path.rglob("*") if path.is_file())
    return [path.name for path in files if any(text.encode() in content(path) for text in texts)]


def test_erasure_holds_through_an_import_a_rebuild_and_a_restore(site, tmp_path):
    populate(site)
    back_up(site.home, site.store, tmp_path / "before.zip")
    site.store.add_events([event(ANN, "still waiting")])
    (site.home.path / SKIPPED_ROWS).write_text(ANN)
    assert files_naming(site.home, COOKIE)
    assert erase_user(site.home, site.store, ANN.upper())
    assert_gone(site)
    assert not erase_user(site.home, site.store, "ann%40example.com")
    assert site.load([*EXPORT, row(COOKIE, "d")], users=PEOPLE).events_erased == 4
    assert_gone(site)
    site.rebuild()
    assert_gone(site)
    restore_with(site, tmp_path / "before.zip")
    assert_gone(site)


def restore_with(site, file):
    url = site.settings.store_url
    (site.home.path / "polyrec.toml").write_text(f'store_url = "{url.get_secret_value()}"' if url else "")
    restore(site.home.path, file)


def test_later_events_start_a_new_user(local, tmp_path):
    local.load([row(ANN, "a")])
    erase_user(local.home, local.store, ANN)
    local.store.add_events([event(ANN, "live")])
    local.store.put_users([{"user_id": ANN, "age": 2}])
    local.load([row(ANN, "a"), row(ANN, "exported", now_ms() + 1000)])
    back_up(local.home, local.store, tmp_path / "after.zip")
    restore(local.home.path, tmp_path / "after.zip")
    assert local.history(ANN) == ["live", "exported"] and local.attributes(ANN) == {"age": 2}
    erase_user(local.home, local.store, ANN)
    restore(local.home.path, tmp_path / "after.zip")
    assert local.logged() == []


def test_a_shared_browser_keeps_the_other_accounts_events(local):
    populate(local)
    local.store.add_events([event(COOKIE, "bob's")])
    local.store.merge_users(COOKIE, "bob")
    erase_user(local.home, local.store, ANN)
    assert local.logged() == [("bob", "a"), ("bob", "bob's")]
    assert not files_naming(local.home, ANN, COOKIE)


def test_the_files_of_a_killed_training_run_go_and_those_of_a_running_one_stay(local):
    local.home.work_dir.mkdir()
    (histories := local.home.work_dir / "events.npz").touch()
    with local.home.lock(TRAINING_LOCK):
        erase_user(local.home, local.store, ANN)
    assert histories.exists()
    erase_user(local.home, local.store, ANN)
    assert not histories.exists()


def test_no_copy_is_left_in_the_pages_of_a_busy_sqlite_file(local):
    users = [f"user-{n:04}" for n in range(3000)]
    for size in (1, 9, 3):
        local.store.put_users([{"user_id": user, "note": f"of {user} " * size} for user in users])
    for user in users[::600]:
        erase_user(local.home, local.store, user)
    assert not files_naming(local.home, *users[::600]) and files_naming(local.home, users[1])


def test_a_store_that_missed_the_erasure_does_not_bring_the_user_back(open_site, redis_server):
    redis, sqlite = open_site(redis_server.url), open_site()
    populate(redis)
    redis.sync()
    redis.store.add_events([event(ANN, "stranded")])
    erase_user(sqlite.home, sqlite.store, ANN)
    redis.sync()
    assert_gone(redis)


def test_erasure_on_redis_also_clears_the_sqlite_file_used_before(open_site, redis_server):
    sqlite, redis = open_site(), open_site(redis_server.url)
    populate(sqlite)
    erase_user(redis.home, redis.store, ANN)
    assert_gone(redis)
