"""`polyrec recommend` and `polyrec audience`, run beside a server on the same home."""

import csv
import json
import math
from itertools import groupby

import pyarrow.parquet
import pytest

from polyrec.commands.mailings.lists import lists_job
from polyrec.commands.mailings.output import Output
from polyrec.core.errors import PolyrecError
from polyrec.core.home import Home
from polyrec.core.placements_file import save_placement
from polyrec.core.schema.placements import Placement
from tests.guarantees.shop import COFFEE, YOGA, ids_of
from tests.service.calls import ok
from tests.support.redis import wait_until
from tests.support.server import polyrec

FORMULA = '=HYPERLINK("x"),\nnext line'


def written(home, out, *words):
    polyrec(*words, "--home", home, "--out", out)
    return pyarrow.parquet.read_table(out).to_pylist()


def test_parquet_holds_every_user_with_the_lists_of_http(shop, tmp_path):
    shop.view("007", COFFEE[:2])
    shop.withdraw(shop.ids(user_id="u1", filter={"category": "Baking"})[0])
    options, out = {"filter": {"category": ["Baking", "Baby"]}, "max_per": {"brand": 2}}, tmp_path / "lists.parquet"

    def same_lists():
        flags = "--n", 5, "--lambda", 1, "--options", json.dumps(options), "--processes", 2
        rows = written(shop.home, out, "recommend", *flags)
        lists = {user_id: list(own) for user_id, own in groupby(rows, lambda row: row["user_id"])}
        assert lists.keys() >= {"007", *(f"u{number}" for number in range(1, 601))}
        assert all([row["rank"] for row in own] == [1, 2, 3, 4, 5] for own in lists.values())
        some = ["007", *(f"u{number}" for number in range(1, 601, 15))]
        served = shop.batch([options | {"user_id": user_id, "n": 5, "lambda": 1} for user_id in some])
        return [ids_of(lists[user_id]) for user_id in some] == [ids_of(reply["items"]) for reply in served]

    wait_until(same_lists, 120)  # the server may not have counted the latest events yet


def test_csv_keeps_text_as_text_in_a_spreadsheet(shop, tmp_path):
    shop.put({"item_id": "+44", "title": FORMULA, "category": "@home", "note": "-2+3", "=margin": -5})
    (tmp_path / "users.txt").write_text("u1\r\n\r\n=1+1\r\nu1\r\n", encoding="utf-8-sig")
    options, out = {"filter": {"item_id": "+44"}, "fields": ["note", "=margin", "absent"]}, tmp_path / "lists.csv"
    flags = "--user", "0042", "--user-file", tmp_path / "users.txt", "--options", json.dumps(options)
    assert "No item has the field absent" in polyrec("recommend", "--home", shop.home, "--out", out, *flags).stderr
    with out.open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert header == ["user_id", "rank", "item_id", "title", "category", "note", "'=margin", "absent", "score"]
    cells = ["1", "'+44", f"'{FORMULA}", "'@home", "'-2+3", "-5", ""]
    assert [row[:-1] for row in rows] == [[user_id, *cells] for user_id in ("0042", "u1", "'=1+1")]


def test_a_placement_and_the_rules_for_every_list_apply(home_copy, tmp_path):
    hide, pin = {"hide": {"item_id": COFFEE[1:]}}, {"pin": {"item_id": YOGA[0], "position": 1}}
    ended = {"hide": {"item_id": COFFEE[0]}, "until": "2020-01-01T00:00:00Z"}
    home = Home.open(home_copy)
    save_placement(home, Placement(name="*", rules=[{"name": "recall", **hide}, {"name": "ended", **ended}]))
    defaults = {"n": 2, "filter": {"item_id": [*COFFEE, YOGA[0]]}, "fields": ["price"]}
    save_placement(home, Placement(name="weekly", defaults=defaults, rules=[{"name": "launch", **pin}]))
    rows = written(home_copy, tmp_path / "lists.parquet", "recommend", "--placement", "weekly", "--user", "newcomer")
    assert ids_of(rows) == [COFFEE[0], YOGA[0]] and all(row["price"] for row in rows)
    refusal = polyrec("audience", "--item", COFFEE[1], "--home", home_copy, "--out", tmp_path / "a.csv", check=False)
    assert "hidden by the placement *" in refusal.stderr


def test_a_new_items_audience_likes_its_kind_and_has_not_had_or_disliked_it(shop, tmp_path):
    sibling = ok(shop.api.get("/items", params={"item_id": YOGA[0]}))
    shop.put(sibling | {"item_id": "audience-mat", "group_id": None})
    for user_id in ("mat-fan", "mat-owner", "mat-hater"):
        shop.view(user_id, YOGA[1:6])
    shop.view("mat-stranger", COFFEE[:5])
    shop.send(
        {"user_id": "mat-owner", "item_id": "audience-mat", "type": "view"},
        {"user_id": "mat-hater", "item_id": "audience-mat", "type": "dislike"},
    )
    rows = written(shop.home, tmp_path / "users.parquet", "audience", "--item", "audience-mat", "--n", 100)
    chosen, scores = {row["user_id"] for row in rows}, [row["score"] for row in rows]
    assert chosen & {"mat-fan", "mat-owner", "mat-hater", "mat-stranger"} == {"mat-fan"}
    assert [row["rank"] for row in rows] == list(range(1, 101)) and scores == sorted(scores, reverse=True)


@pytest.mark.parametrize(
    ("n", "diversity", "options", "words"),
    [
        (501, None, "{}", "--n"),
        (None, math.nan, "{}", "--lambda"),
        (None, None, "[1]", "JSON object"),
        (None, None, '{"max_per": {"brand": 0}}', "max_per"),
        (None, None, '{"n": 3}', "--n"),
        (None, None, '{"route": "trending"}', "route"),
        (None, None, '{"item_id": "p0001"}', "item_id"),
    ],
)
def test_a_bad_request_names_its_flag(trained_home, tmp_path, n, diversity, options, words):
    with pytest.raises(PolyrecError, match=words):
        lists_job(Home.open(trained_home), Output(tmp_path / "lists.csv"), n, diversity, None, options)


def test_other_kinds_of_file_are_refused(tmp_path):
    with pytest.raises(PolyrecError, match=r"\.csv or \.parquet"):
        Output(tmp_path / "lists.xlsx")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["recommend", "--placement", "hmoe"], "No placement is saved as hmoe"),
        (["recommend", "--options", '{"filter": {"prise": 5}}', "--processes", 2], "Did you mean price?"),
        (["recommend", "--user-file", "absent.txt"], "absent.txt"),
        (["audience", "--item", "absent"], "No item has the id absent"),
    ],
)
def test_a_bad_flag_gets_one_message_and_leaves_the_old_file(trained_home, tmp_path, flags, words):
    (out := tmp_path / "lists.csv").write_text("old")
    done = polyrec(*flags, "--home", trained_home, "--out", out, check=False)
    assert done.returncode and words in done.stderr.splitlines()[-1]
    assert (list(tmp_path.iterdir()), out.read_text()) == ([out], "old")
