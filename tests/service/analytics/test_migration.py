"""Impressions and experiments as format 1 stored them, written here byte for byte."""

import shutil
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import orjson
import pyarrow as pa
import pytest

from polyrec.core.impressions import migration
from polyrec.core.impressions.files import SCHEMA, write_file
from polyrec.core.impressions.keys import fingerprints
from polyrec.core.impressions.retention import erase_users, restore_impressions
from polyrec.core.log import last_position
from polyrec.core.records import key_of

TABLES = """
CREATE TABLE marks (name TEXT PRIMARY KEY, value INTEGER);
CREATE TABLE counted_files (name TEXT PRIMARY KEY);
CREATE TABLE clicked_lists (time INTEGER, request INTEGER, PRIMARY KEY (time, request)) WITHOUT ROWID;
CREATE TABLE totals (
    unit INTEGER, dimension TEXT, start INTEGER, value BLOB, counts BLOB, items BLOB,
    PRIMARY KEY (unit, dimension, start, value)
);
CREATE TABLE tallies (arm TEXT, shard INTEGER, users BLOB);
CREATE TABLE final_moments (arm TEXT PRIMARY KEY, moments BLOB);
PRAGMA user_version = 1;
"""


def write_old_list(shop, folder, user, arm, ago):
    at = int((time.time() - ago) * 1000)
    label = pa.array([orjson.dumps(["home", "v1", "history", False, "running", arm[-1], arm])]).dictionary_encode()
    columns = [[at], fingerprints([user]), fingerprints([f"for {user}"]), [0.001], label, [[key_of("x") & 0xFFFFFFFF]]]
    write_file(shop.home.impressions_dir / folder / f"{at}-{at}-{user}.arrow", pa.table(columns, schema=SCHEMA))
    return f"{at}-{at}-{user}.arrow"


@pytest.fixture
def old(shop):
    """Ann and Bob are counted, and so is Ann's purchase. Cid's and erased Eve's lists still wait."""
    now = int(time.time())
    long_ago, started = (datetime.fromtimestamp(now - ago, UTC).isoformat() for ago in (10**7, 1000))
    common = {"variants": [{"name": "a"}, {"name": "b", "lambda": 0.3}], "metric": "conversion"}
    retired = {"name": "retired", "started_at": long_ago, "stopped_at": long_ago, **common}
    running = {"name": "running", "started_at": started, "stopped_at": None, **common}
    (shop.home.path / "experiments.json").write_bytes(orjson.dumps([retired, running]))
    shop.post(
        {"user_id": "ann", "item_id": "x", "type": "purchase", "ago": 400},
        {"user_id": "bob", "item_id": "y", "type": "purchase", "ago": 600},
        {"user_id": "cid", "item_id": "y", "type": "purchase", "ago": 100},
    )
    write_old_list(shop, "kept", "ann", f"{started} a", 500)
    write_old_list(shop, "kept", "bob", f"{started} a", 500)
    counted = write_old_list(shop, "incoming", "bob", f"{started} a", 500)  # as a killed roll-up leaves it
    for user in ("cid", "eve"):
        write_old_list(shop, "incoming", user, f"{started} b", 200)
    (shop.home.impressions_dir / "erased").write_bytes(fingerprints(["eve"]).tobytes() + np.int64(now * 1000).tobytes())

    counts = np.zeros(8 + 256, np.int64)
    counts[[0, 1, 5, 6, 7, 8 + 67]] = [2, 2, 1, 1, 1, 2]
    with closing(sqlite3.connect(shop.home.impressions_dir / "totals.sqlite")) as database, database:
        database.executescript(TABLES)
        database.execute("INSERT INTO marks VALUES ('log position', ?)", (last_position(shop.home),))
        database.execute("INSERT INTO counted_files VALUES (?)", (counted,))
        cell = ((now - 500) // 60 * 60, b"[]", counts.tobytes())
        database.execute("INSERT INTO totals VALUES (60, '', ?, ?, ?, x'')", cell)
        for user, tally in zip(fingerprints(["ann", "bob"]).tolist(), ([1, 1, 1, 1], [1, 0, 0, 0]), strict=True):
            row = (f"{started} a", user % 16, np.array([user, *tally], np.uint64).tobytes())
            database.execute("INSERT INTO tallies VALUES (?, ?, ?)", row)
        for variant, buyers in (("a", 10), ("b", 200)):
            moments = orjson.dumps([1000, 3000, [100, 300, buyers], [50, 900, buyers]])
            database.execute("INSERT INTO final_moments VALUES (?, ?)", (f"{long_ago} {variant}", moments))
    return shop


def assert_whole(shop):
    shop.post({"user_id": "cid", "item_id": "x"})
    assert shop.figures("conversion") == [0.5, 1]
    assert (shop.figures("credited_conversion"), shop.figures("clicks_per_user")) == ([0.5, 0], [0.5, 1])
    total = shop.total()
    assert [total[name] for name in ("requests", "clicks", "purchases", "revenue")] == [4, 2, 1, 0]
    assert total["latency_p50_ms"] == pytest.approx(1, rel=0.03)
    stored = b"".join(path.read_bytes() for path in shop.home.impressions_dir.rglob("*") if path.is_file())
    assert not any(fingerprints([user]).tobytes() in stored for user in ("ann", "bob", "cid", "eve"))

    retired = shop.http.get("/experiments").json()["experiments"][1]
    assert retired["summary"].startswith("On credited conversion, b is better than a. That is credit")
    figures = retired["results"][1]["metrics"]
    assert [figure["value"] for figure in figures.values()] == [0.1, 0.3, None, None, 0.2]


def test_everything_opens_and_outcomes_are_counted_afresh(old):
    assert old.total()["requests"] == 4
    assert_whole(old)


@pytest.mark.parametrize("step", ["add_tombstones", "write_file", "_migrate_tallies"])
def test_an_interrupted_migration_goes_on(old, monkeypatch, step):
    done = getattr(migration, step)

    def then_fail(*arguments):
        done(*arguments)
        raise OSError

    with monkeypatch.context() as patch:
        patch.setattr(migration, step, then_fail)
        old.roll_up()
    assert_whole(old)


def test_an_old_backup_keeps_a_later_erasure(old, tmp_path):
    shutil.copytree(old.home.impressions_dir, tmp_path / "backup")
    erase_users(old.home, ["bob"])
    restore_impressions(old.home, tmp_path / "backup")
    assert old.figures("conversion") == [1, 1]
