"""`polyrec recommend`, run beside a server on the same home."""

import csv
import json
from itertools import groupby

import numpy as np
import pyarrow.parquet
import pytest

from polyrec.core.home import Home
from polyrec.core.records import key_of
from polyrec.core.trends import trends_path
from tests.guarantees.shop import COFFEE, ids_of
from tests.support.redis import wait_until
from tests.support.server import polyrec

FORMULA = '=HYPERLINK("x"),\nnext line'


def test_parquet_holds_every_user_with_the_lists_of_http(shop, tmp_path):
    shop.view("007", COFFEE[:2])
    shop.withdraw(shop.ids(user_id="u1", filter={"category": "Baking"})[0])
    options, out = {"filter": {"category": ["Baking", "Baby"]}, "max_per": {"brand": 2}}, tmp_path / "lists.parquet"

    def same_lists():
        polyrec(
            "recommend", "--home", shop.home, "--out", out, "--n", 5, "--lambda", 1, "--options", json.dumps(options)
        )
        rows = pyarrow.parquet.read_table(out).to_pylist()
        lists = {user_id: list(own) for user_id, own in groupby(rows, lambda row: row["user_id"])}
        assert lists.keys() >= {"007", *(f"u{number}" for number in range(1, 601))}
        assert all([row["rank"] for row in own] == [1, 2, 3, 4, 5] for own in lists.values())
        some = ["007", *(f"u{number}" for number in range(1, 601, 15))]
        served = shop.batch([options | {"user_id": user_id, "n": 5, "lambda": 1} for user_id in some])
        return [ids_of(lists[user_id]) for user_id in some] == [ids_of(reply["items"]) for reply in served]

    wait_until(same_lists)  # the latest events may still be on their way into the trends


def test_trends_that_a_stopped_server_left_do_not_count(home_copy, tmp_path):
    old_fad, out = np.array([(key_of("p0600"), 1e6)], [("item", "<u8"), ("count", "<f4")]), tmp_path / "lists.parquet"
    np.save(trends_path(Home.open(home_copy)), old_fad)
    polyrec("recommend", "--home", home_copy, "--out", out, "--user", "newcomer", "--n", 1)
    assert ids_of(pyarrow.parquet.read_table(out).to_pylist()) != ["p0600"]


def test_csv_keeps_text_as_text_in_a_spreadsheet(shop, tmp_path):
    shop.put({"item_id": "+44", "title": FORMULA, "category": "@home", "note": "-2+3"})
    (tmp_path / "users.txt").write_text("u1\r\n\r\n=1+1\r\nu1\r\n", encoding="utf-8-sig")
    options, out = {"filter": {"item_id": "+44"}, "fields": ["note"]}, tmp_path / "lists.csv"
    flags = "--user", "0042", "--user-file", tmp_path / "users.txt", "--options", json.dumps(options)
    polyrec("recommend", "--home", shop.home, "--out", out, *flags)
    with out.open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert header == ["user_id", "rank", "item_id", "title", "category", "note", "score"]
    cells = ["1", "'+44", f"'{FORMULA}", "'@home", "'-2+3"]
    assert [row[:-1] for row in rows] == [[user_id, *cells] for user_id in ("0042", "u1", "'=1+1")]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--n", 501], "--n"),
        (["--lambda", "nan"], "--lambda"),
        (["--options", "[1]"], "JSON object"),
        (["--options", '{"max_per": {"brand": 0}}'], "max_per"),
        (["--options", '{"n": 3}'], "--n"),
        (["--user-file", "absent.txt"], "absent.txt"),
        (["--out", "lists.xlsx"], ".csv or .parquet"),
    ],
)
def test_a_bad_flag_gets_one_message_and_leaves_the_old_file(trained_home, tmp_path, flags, words):
    (out := tmp_path / "lists.csv").write_text("old")
    done = polyrec("recommend", "--home", trained_home, "--out", out, *flags, check=False)
    assert done.returncode and words in done.stderr and done.stderr.count("\n") == 1
    assert (list(tmp_path.iterdir()), out.read_text()) == ([out], "old")
