import json
import tracemalloc

import numpy as np
import orjson
import pytest

from polyrec.core.records import FROM_EVENTS, ItemChanges, key_of
from polyrec.core.schema.lists import ListOptions
from polyrec.pipeline.catalogue import codes, search, views
from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.catalogue.snapshot import stream_snapshot, write_snapshot
from polyrec.pipeline.catalogue.table import find_row

NOW = 1_700_000_000
SHOP = [
    {"item_id": "s", "group_id": "shirt", "title": "Linen shirt", "category": "tops|summer", "price": 20},
    {"item_id": "hat", "title": "Straw hat", "category": "summer", "price": 1},
    {"item_id": "m", "group_id": "shirt", "title": "Linen shirt", "category": "tops|summer", "price": True},
]


def changes(*records, imported=True):
    return ItemChanges(1, [orjson.dumps(record) for record in records], imported)


def matching(catalogue, rules, now=NOW):
    return catalogue.matching(ListOptions(filter=rules).filter, now)


@pytest.fixture
def open_with(tmp_path):
    def opened(*records, imported=True):
        write_snapshot(tmp_path, [changes(*records, imported=imported)])
        return Catalogue(tmp_path)

    return opened


def test_rows_follow_the_order_of_the_records(open_with):
    shop = open_with(*SHOP)
    arrays = shop.arrays
    assert (shop.item_count, shop.product_count, shop.category_count) == (3, 2, 2)
    assert [shop.row_of(item_id) for item_id in ("s", "hat", "m", "shirt")] == [0, 1, 2, -1]
    assert find_row(arrays.table_keys, arrays.table_rows, np.uint64(key_of("m"))) == 2
    assert list(shop.records(arrays.first_variant[:2])) == SHOP[:2]
    assert shop.item_id(arrays.next_variant[0]) == "m"


def test_product_keys_do_not_depend_on_rows(open_with):
    reordered = Catalogue()
    reordered.apply(changes(*SHOP[1:]))
    assert reordered.arrays.product_keys[:2].tolist() == open_with(*SHOP).arrays.product_keys[1::-1].tolist()


def test_changes_reach_neither_the_files_nor_another_worker(open_with, tmp_path):
    one, other = open_with(*SHOP), Catalogue(tmp_path)
    files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    arrays = one.arrays
    one.apply(changes({"item_id": "hat", "available": False}, {"item_id": "new"}))
    assert one.arrays is arrays  # both fitted into the spare room
    assert (one.arrays.listed_until[1], one.row_of("new")) == (0, 3)
    assert other.arrays.listed_until[1] > NOW
    assert other.row_of("new") == -1
    assert files == {path: path.read_bytes() for path in tmp_path.iterdir()}


@pytest.mark.parametrize(
    ("records", "products"),
    [
        (SHOP, []),
        ([SHOP[1] | {"available": False, "expires_at": "2020-01-01T00:00:00Z"}], []),
        ([SHOP[1] | {"price": 1.1, "stock": 3, "url": "https://shop.example/hat"}], []),
        ([SHOP[1] | {"price": 2}], [1]),
        ([SHOP[1] | {"description": "Wide brim"}], [1]),
        ([SHOP[1] | {"embedding": [0.5, 1]}], [1]),
        ([{"item_id": "new"}], [2]),
        ([SHOP[0] | {"group_id": "other"}], [0, 2]),
        ([SHOP[1] | {"group_id": "shirt"}], [0]),  # the hat's own product has no variants left
    ],
)
def test_apply_names_the_products_whose_content_changed(open_with, records, products):
    assert open_with(*SHOP).apply(changes(*records)).content.tolist() == products


def test_the_first_imported_catalogue_unlists_items_known_only_from_events(open_with):
    shop = open_with({"item_id": "a", FROM_EVENTS: True}, imported=False)
    assert shop.arrays.listed_until[0] > NOW
    shop.apply(changes(imported=True))
    assert shop.arrays.listed_until[0] == 0


def test_times_beyond_32_bits_do_not_wrap_around(open_with):
    arrays = open_with({"item_id": "a", "published_at": "0001-01-01", "expires_at": "9999-12-31T00:00:00Z"}).arrays
    assert arrays.listed_from[0] <= NOW < arrays.listed_until[0]


def test_a_reply_shows_titles_and_categories_as_text(open_with):
    arrays = open_with({"item_id": "a", "title": 1984, "category": ["books", 7]}).arrays
    assert arrays.json_bytes[: arrays.json_length[0]].tobytes() == b'"item_id":"a","title":"1984","category":"books|7"'


def test_a_mask_is_the_same_object_until_an_item_passes_or_fails_anew(open_with):
    shop = open_with(*SHOP)
    mask = matching(shop, {"price": 1})
    shop.apply(changes(SHOP[0] | {"price": 21}, SHOP[1] | {"stock": 4}))
    assert matching(shop, {"price": 1}, NOW + 1) is mask
    assert matching(shop, {"price": True}).tolist() == [False, False, True]
    shop.apply(changes(SHOP[0] | {"price": 1}))
    assert matching(shop, {"price": 1}) is not mask
    assert matching(shop, {"price": 1}).tolist() == [True, True, False]


def test_a_relative_time_changes_a_mask_only_when_it_passes_an_item(open_with):
    shop, recent = open_with({"item_id": "a", "added": NOW - 3590}), {"added": {"gte": "now-1h"}}
    shop.apply(changes({"item_id": "b", "added": NOW - 3580}))
    mask = matching(shop, recent)
    assert matching(shop, recent, NOW + 10) is mask
    assert [matching(shop, recent, NOW + later).tolist() for later in (11, 21)] == [[False, True], [False, False]]


def test_any_of_needs_one_of_its_filters_to_pass(open_with):
    shop, either = open_with(*SHOP), [{"price": 20}, {"item_id": "hat"}]
    assert shop.matches([{"category": "summer"}], [], NOW, either).passes.tolist() == [True, True, False]
    shop.apply(changes(SHOP[2] | {"price": 20}))
    assert shop.matches([{"category": "summer"}], [], NOW, either).count == 3


def test_only_recently_used_masks_are_kept(open_with):
    shop = open_with(*SHOP)
    used, unused = matching(shop, {"category": "tops"}), matching(shop, {"category": "summer"})
    for price in range(views.MOST_CACHED):
        matching(shop, {"price": price})
        assert matching(shop, {"category": "tops"}) is used
    assert matching(shop, {"category": "summer"}) is not unused


@pytest.mark.parametrize(
    ("rule", "passing"),
    [
        ("Home", [0, 1, 2]),
        ("Home>Kitchen", [0, 1]),
        ("Home > Kitchen > Mugs", [0]),
        ("Kitchen", []),
        ({"in": "Home", "not": "Home > Kitchen"}, [2]),
        ("> 5 years", [3]),
    ],
)
def test_a_category_passes_the_filters_on_those_above_it(open_with, rule, passing):
    paths = ["Home > Kitchen > Mugs", "Sale|Home>Kitchen", "Home", "Homeware|> 5 years"]
    shop = open_with(*({"item_id": path, "category": path} for path in paths))
    assert np.flatnonzero(matching(shop, {"category": rule})).tolist() == passing
    assert shop.category_name(shop.arrays.category[0]) == paths[0]


def test_fields_are_described_as_they_are_now(open_with):
    shop = open_with(
        {"item_id": "a", "brand": "Éclair", "price": 9.5, "sale": True, "added": "2024-01-02", "gone": 1},
        {"item_id": "b", "brand": "Oak", "price": "20", "added": "2023-05-06T10:00:00Z", "embedding": [1, 2, 3]},
        {"item_id": "c", FROM_EVENTS: True},
    )
    shop.apply(changes({"item_id": "a", "brand": ["Oak", "Éclat"], "price": 4, "sale": False, "added": "2024-01-02"}))
    fields = {field.name: field for field in shop.describe_fields()}
    assert shop.field_names == fields.keys()
    assert {name: (f.kind, f.items, f.distinct, f.min, f.max) for name, f in fields.items()} == {
        "item_id": ("text", 3, 3, None, None),
        "brand": ("text", 2, 2, None, None),
        "price": ("number", 2, 2, 4, 20),
        "added": ("time", 2, 2, "2023-05-06T10:00:00Z", "2024-01-02"),
        "sale": ("boolean", 1, 1, None, None),
        "embedding": ("text", 1, 1, None, None),
    }
    assert [(entry.value, entry.items) for entry in fields["brand"].values] == [("Oak", 2), ("Éclat", 1)]
    assert [[entry.value for entry in field.values] for field in shop.describe_fields("brand", "écl")] == [["Éclat"]]


def test_a_snapshot_is_written_without_holding_its_long_fields(tmp_path):
    def items_since(revision, limit):
        numbers = range(revision, min(revision + limit // 100, 1000))
        records = [{"item_id": str(n), "description": f"{n:20000}", "embedding": [n + 0.5, 0.25]} for n in numbers]
        return changes(*records)._replace(revision=revision + len(records))

    write_snapshot(tmp_path / "warm", [items_since(990, 1000)])
    tracemalloc.start()
    stream_snapshot(tmp_path, items_since)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    shop = Catalogue(tmp_path)
    assert (shop.item_count, shop.revision, shop.record(7)["description"]) == (1000, 1000, f"{7:20000}")
    assert peak < 1000 * 20000 / 2
    assert sum(path.stat().st_size for path in tmp_path.glob("value*")) < 1000 * 300


def test_items_added_after_the_first_snapshot_stay_new_in_later_ones(tmp_path):
    earlier = None
    for count, new in ((1, []), (2, ["hat"]), (3, ["m", "hat"])):
        write_snapshot(folder := tmp_path / str(count), [changes(*SHOP[:count][::-1])], earlier)
        shop, earlier = Catalogue(folder), folder
        shop.apply(changes({"item_id": "put"}, SHOP[0] | {"price": 3}))
        assert list(map(shop.item_id, shop.new_item_rows())) == [*new, "put"]


def test_a_snapshot_of_an_earlier_layout_is_read_from_its_records(open_with, tmp_path):
    rows = open_with(*SHOP).arrays.product_of[:3].tolist()
    for path in tmp_path.iterdir():
        if not path.name.startswith("records"):
            path.unlink()
    (tmp_path / "catalogue.json").write_text(json.dumps({"revision": 7, "imported": True}))
    shop = Catalogue(tmp_path)
    assert (shop.revision, shop.arrays.product_of[:3].tolist(), list(shop.records(range(3)))) == (7, rows, SHOP)
    assert matching(shop, {"category": "tops"}).tolist() == [True, False, True]


def test_a_field_costs_nothing_for_the_items_that_lack_it(open_with, tmp_path):
    shop = open_with(*({"item_id": str(row), f"../field {row}": row} for row in range(3000)))
    assert np.flatnonzero(matching(shop, {"../field 12": {"gte": 0}})).tolist() == [12]
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 3000 * 600


def test_replaced_text_is_given_back(open_with):
    shop = open_with(*SHOP)
    for number in range(300):
        shop.apply(changes(SHOP[1] | {"title": f"Straw hat {number}"}))
    assert len(shop.arrays.json_bytes) < 1000
    assert list(shop.records(range(3))) == [SHOP[0], SHOP[1] | {"title": "Straw hat 299"}, SHOP[2]]


@pytest.mark.parametrize(
    ("text", "limit", "found"),
    [
        ("shirt", 9, ["shirt", "SHIRT", "2", "1", "3", "4"]),  # the id, a word, a word's start, inside a word
        ("shirt", 3, ["shirt", "SHIRT", "2"]),
        (" SHIRT  lin ", 9, ["1"]),
        ("strasse", 9, ["a/b c"]),
        ("a/b c", 9, ["a/b c"]),
        ("帽", 9, ["5"]),
        ("shirt nothing", 9, []),
        (".*", 9, []),
        (" ", 9, []),
    ],
)
def test_search_puts_the_best_matches_first(open_with, monkeypatch, text, limit, found):
    monkeypatch.setattr(search, "ROWS_PER_STEP", 3)
    titles = {"4": "Tshirt", "3": "Shirts", "1": "Linen shirt, blue", "2": "Red shirt", "SHIRT": None}
    titles |= {"shirt": "Gift card", "a/b c": "Straße", "5": "草帽子"}
    shop = open_with(*({"item_id": item_id, "title": title, "available": False} for item_id, title in titles.items()))
    assert [shop.item_id(row) for row in list(shop.search(text, limit))[-1]] == found


@pytest.mark.parametrize(
    ("text", "found"),
    [("tents", [0, 1]), ("coffee", [4, 3]), ("batteries", [5]), ("torches", [5]), ("coffee mugs", [3]), ("berry", [6])],
)
def test_search_finds_plurals_and_categories(open_with, text, found):
    items = [("Dome tent", ""), ("Peg", "Tents"), ("Tentacle", ""), ("Mug", "Coffee"), ("Coffee beans", "Food")]
    items += [("Torch battery", ""), ("Dried berries", "")]
    shop = open_with(*({"item_id": str(row), "title": t, "category": c} for row, (t, c) in enumerate(items)))
    assert list(shop.search(text, 9))[-1] == found


def test_no_kind_of_bound_makes_a_request_wait_for_a_compilation(open_with):
    shop = open_with(*SHOP)
    for bounds in ({"gte": "now-1h"}, {"lte": "now"}, {"gt": 1}):
        matching(shop, {"price": bounds})
    assert len(codes.mark_items.signatures) == len(codes.find_first_codes.signatures) == 1
