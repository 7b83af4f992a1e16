"""Makes format-1.tar.xz: a tiny shop's homes on SQLite and on Redis, and a backup, as commit 0ea79c0 leaves them.

Run it with the Python of an installation of that commit, from that checkout's root, with redis-server on the path:

    PYTHONPATH=. .venv/bin/python PATH/TO/tests/upgrade/make_format_1.py
"""

import json
import random
import shutil
import tarfile
import tempfile
import time
from pathlib import Path

import httpx

from polyrec.core.events import make_event
from polyrec.core.home import FORMAT, Home
from polyrec.core.settings import Settings
from polyrec.core.store import open_store
from tests.support.redis import running_redis, wait_until
from tests.support.server import polyrec, serving

USERS = [*(f"u{n}" for n in range(1, 61)), "Ann@Example.com", "ann@example.com", "Gone@Example.com"]
START = 1_700_000_000
ORDERED = START + 40 * 86_400


def write_shop(folder):
    """Three tastes of ten items each."""
    rng = random.Random(0)
    events = [
        (START + rng.randrange(30 * 86_400), user, f"p{number % 3}{item}", "addtocart" if place == 0 else "view")
        for number, user in enumerate(USERS)
        for place, item in enumerate(rng.sample(range(10), 6))
    ]
    tables = {
        "events": [("timestamp", "user_id", "item_id", "type"), *sorted(events)],
        "items": [("item_id", "title", "category", "stock")]
        + [(f"p{n:02}", f"Thing {n}", f"Kind {n // 10}", 5) for n in range(30)],
        "users": [("user_id", "area"), *((user, "city") for user in USERS if user != "ann@example.com")],
    }
    for name, rows in tables.items():
        (folder / f"{name}.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))


def use(home, store_url, backup=None):
    variables = {"POLYREC_STORE_URL": store_url} if store_url else None
    with serving(home, env=variables) as server, httpx.Client(base_url=server.url, trust_env=False) as http:

        def call(method, path, body=None):
            return http.request(method, path, json=body).raise_for_status().json()

        def send(*events):
            call("POST", "/events", {"events": events})

        wait_until(lambda: not call("GET", "/ready")["degraded"])
        call("POST", "/experiments", {"name": "trial", "variants": [{"name": "a"}, {"name": "b", "lambda": 0.3}]})
        lists = [call("POST", f"/recommend?user_id={user}") for user in [*USERS[10:20], "Gone@Example.com"]]
        send({"user_id": USERS[10], "item_id": lists[0]["items"][0]["item_id"], "request_id": lists[0]["request_id"]})
        send(*({"user_id": user, "item_id": "p01", "event_id": "1"} for user in ("first", "second")))
        send({"user_id": "buyer", "item_id": "p02", "type": "purchase", "event_id": "2", "timestamp": ORDERED + 3})
        send({"user_id": "cookie", "item_id": "p29"})
        call("POST", "/users/merge", {"from": "cookie", "into": "Ann@Example.com"})
        call("PUT", "/items", {"items": [{"item_id": "new", "title": "New"}, {"item_id": "p03", "stock": 0}]})
        call("DELETE", "/items?item_id=p04")
        call("DELETE", "/users?user_id=Gone@Example.com")
        time.sleep(20)  # for the impressions to be written and counted
        experiments = call("GET", "/experiments")
    if backup:
        polyrec("backup", "--home", home, backup)
    with open_store(Home.open(home), Settings(store_url=store_url)) as store:
        store.add_events([make_event(user_id="Late@Example.com", item_id="p05", timestamp_ms=ORDERED * 1000)])
    shutil.rmtree(home / "locks")
    return experiments


def without_owner(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def main():
    assert FORMAT == 1, "this is not the release that wrote format 1"
    with tempfile.TemporaryDirectory() as temporary, running_redis() as redis:
        folder = Path(temporary)
        write_shop(folder)
        polyrec(
            "train", "--home", folder / "sqlite", *(f"--{t}={folder / t}.csv" for t in ("events", "items", "users"))
        )
        shutil.copytree(folder / "sqlite", folder / "redis")
        experiments = {"sqlite": use(folder / "sqlite", None, folder / "backup.zip")}
        experiments["redis"] = use(folder / "redis", redis.url)
        keys = {key.hex(): redis.client.dump(key).hex() for key in redis.client.scan_iter()}
        (folder / "redis-keys.json").write_text(json.dumps(keys))
        (folder / "experiments.json").write_text(json.dumps(experiments))
        with tarfile.open(Path(__file__).with_name("format-1.tar.xz"), "w:xz") as archive:
            for path in sorted(folder.iterdir()):
                archive.add(path, path.name, filter=without_owner)


if __name__ == "__main__":
    main()
