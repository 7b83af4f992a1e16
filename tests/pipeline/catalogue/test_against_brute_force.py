"""A snapshot, then random changes and filters, beside a catalogue that is only a dict of records."""

import operator
import random
from datetime import UTC, datetime

import numpy as np
import orjson
import pytest

from polyrec.core.records import FROM_EVENTS, ItemChanges, key_of
from polyrec.core.schema.lists import ListOptions
from polyrec.pipeline.catalogue import stored
from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.catalogue.snapshot import write_snapshot

NOW = 1_700_000_000
TIMES = {datetime.fromtimestamp(NOW + hours * 3600, UTC).isoformat(): NOW + hours * 3600 for hours in (-30, -2, 0, 5)}
# Spellings of one value, and the number that it compares as.
VALUES = [
    ([42, 42.0, "42", "42.0"], 42),
    ([7, "7"], 7),
    (["007"], 7),
    ([9.5, "9.50"], 9.5),
    ([1, 1.0], 1),
    ([0, "0"], 0),
    ([-3], -3),
    ([True, "true"], None),
    ([False, "false"], None),
    (["red"], None),
    (["Red"], None),
    (["a|b"], None),
    (['"é\\'], None),
    *(([text], seconds) for text, seconds in TIMES.items()),
]
MEANING = {repr(value): (kind, number) for kind, (values, number) in enumerate(VALUES) for value in values}
SPELLINGS = [value for values, _ in VALUES for value in values]
BOUNDS = {0: 0, 7: 7, "9.5": 9.5, 42: 42, "now": NOW, "now-2h": NOW - 7200, **TIMES}
COMPARE = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
ATTRIBUTES = ["brand", "price", "../odd name", "rare"]
TEXT_FIELDS = {
    "item_id": ["7", "007", "7.0", "a/b c", "NA", *(f"i{number}" for number in range(150))],
    "group_id": ["7", "7.0", "g1", "g2", "g3"],
    "category": ["a", "b", "c", "d"],
}


def random_record(rng):
    record = {"item_id": rng.choice(TEXT_FIELDS["item_id"])}
    choices = {
        "title": " ".join(rng.sample(["Red", "blue", "Shirt", "shirts", 'ÉTÉ"'], 2)),
        "category": "|".join(rng.sample(TEXT_FIELDS["category"], rng.randint(1, 2))),
        "group_id": rng.choice(TEXT_FIELDS["group_id"]),
        "description": rng.choice(['a,"price":1', "[b\\", ""]),
        "available": rng.random() < 0.6,
        "published_at": rng.choice(list(TIMES)),
        "expires_at": rng.choice(list(TIMES)),
        FROM_EVENTS: True,
    }
    for field in ATTRIBUTES:
        choices[field] = rng.choice(SPELLINGS) if rng.random() < 0.7 else rng.sample(SPELLINGS, rng.randint(0, 3))
    return record | {field: value for field, value in choices.items() if rng.random() < 0.5}


def random_filter(rng):
    rules = {}
    for field in rng.sample([*ATTRIBUTES, *TEXT_FIELDS, "published_at", "unknown"], rng.randint(0, 2)):
        pool = TEXT_FIELDS.get(field, SPELLINGS)
        parts = {part: rng.choice([rng.choice(pool), rng.sample(pool, rng.randint(0, 4))]) for part in ("in", "not")}
        if field not in TEXT_FIELDS:
            parts |= {part: rng.choice(list(BOUNDS)) for part in COMPARE}
        rules[field] = rng.choice([parts["in"], dict(rng.sample(list(parts.items()), rng.randint(0, 2)))])
    return rules


def meanings(field, value):
    values = [] if value is None else value if isinstance(value, list) else [value]
    if field == "category":
        values = [name for text in values for name in text.split("|")]
    return [(value, None) if field in TEXT_FIELDS else MEANING[repr(value)] for value in values]


def passes_all(record, rules, now):
    return all(passes(record, field, rule, now) for field, rule in rules.items())


def passes(record, field, rule, now):
    rule = rule if isinstance(rule, dict) else {"in": rule}
    held = set(meanings(field, record.get(field)))
    numbers = BOUNDS | {"now": now, "now-2h": now - 7200}
    bounds = [(COMPARE[part], numbers[bound]) for part, bound in rule.items() if part in COMPARE]
    in_range = any(number is not None and all(test(number, bound) for test, bound in bounds) for _, number in held)
    return (
        ("in" not in rule or not held.isdisjoint(meanings(field, rule["in"])))
        and held.isdisjoint(meanings(field, rule.get("not")))
        and (not bounds or in_range)
    )


def is_listed(record, imported):
    return (
        record.get("available", True)
        and not (imported and FROM_EVENTS in record)
        and TIMES.get(record.get("published_at"), 0) <= NOW < TIMES.get(record.get("expires_at"), NOW + 1)
    )


def assert_same_partition(codes, labels):
    assert [code < 0 for code in codes] == [label is None for label in labels]
    assert len(set(codes)) == len(set(labels)) == len(set(zip(codes, labels, strict=True)))


def check_items(catalogue, records, imported):
    arrays, count = catalogue.arrays, len(records)
    assert catalogue.item_count == count
    keys = np.array([key_of(record["item_id"]) for record in records], np.uint64)
    assert catalogue.rows_of(keys).tolist() == list(range(count))
    assert np.array_equal(arrays.item_keys[:count], keys)
    for row, (record, held) in enumerate(zip(records, catalogue.records(range(count)), strict=True)):
        assert held == {field: value for field, value in record.items() if field != FROM_EVENTS}
        assert (arrays.listed_from[row] <= NOW < arrays.listed_until[row]) == is_listed(record, imported)
        piece = arrays.json_bytes[arrays.json_start[row] :][: arrays.json_length[row]].tobytes()
        assert orjson.loads(b"{%s}" % piece) == {name: record.get(name) for name in ("item_id", "title", "category")}
    for field in [*ATTRIBUTES, *TEXT_FIELDS]:
        firsts = [next(iter(meanings(field, record.get(field))), None) for record in records]
        assert_same_partition(catalogue.value_codes(field, np.arange(count)).tolist(), firsts)
        assert np.array_equal(catalogue.code_column(field), catalogue.value_codes(field, np.arange(count)))
        assert (field in catalogue.field_names) == any(firsts)
        if field == "category":
            assert_same_partition(arrays.category[:count].tolist(), firsts)
    names = [*ATTRIBUTES, "description", "title", "pric"]
    text, ends = catalogue.fields_json(np.arange(count), names)
    for row, record in enumerate(records):
        members = text[ends[row] + 1 : ends[row + 1]].tobytes()
        assert orjson.loads(b"{%s}" % members) == {name: record.get(name) for name in names}
    titles = [record.get("title", "").lower() for record in records]
    expected = [row for row, title in enumerate(titles) if "shirt" in title and "été" in title]
    assert sorted(list(catalogue.search("SHIRT Été", 1000))[-1]) == expected


def check_products(catalogue, records):
    arrays = catalogue.arrays
    product_of = arrays.product_of[: len(records)]
    assert_same_partition(product_of.tolist(), [record.get("group_id", (record["item_id"],)) for record in records])
    for product in range(catalogue.product_count):
        chain = [arrays.first_variant[product]]
        while chain[-1] >= 0 and len(chain) <= len(records):
            chain.append(arrays.next_variant[chain[-1]])
        assert sorted(chain) == [-1, *np.flatnonzero(product_of == product)]


@pytest.mark.parametrize("seed", range(12))
def test_snapshot_and_live_changes_match_a_dict_of_records(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(stored, "BATCH", 16)
    rng = random.Random(seed)
    model = {}

    def changes(revision, count, imported):
        records = [random_record(rng) for _ in range(count)] + rng.sample(list(model.values()), min(len(model), 2))
        for record in rng.sample(list(model.values()), min(len(model), count, 3)):  # edits of a single field
            field = rng.choice([*ATTRIBUTES, "title", "description", "group_id", "available", "category"])
            edited = {name: value for name, value in record.items() if name != field}
            records.append(edited | {name: value for name, value in random_record(rng).items() if name == field})
        records = records[-1:] if count == 1 else records
        rng.shuffle(records)
        model.update((record["item_id"], record) for record in records)
        return ItemChanges(revision, [orjson.dumps(record) for record in records], imported)

    write_snapshot(tmp_path, [changes(1, [0, 5, 200][seed % 3], imported=seed % 2 == 0)])
    catalogue = Catalogue(tmp_path)
    filters = [random_filter(rng) for _ in range(25)]
    for revision in range(2, 30):
        imported = rng.random() < 0.7
        catalogue.apply(changes(revision, rng.choice([0, 1, 1, 3, 40]), imported))
        records = list(model.values())
        assert catalogue.revision == revision
        check_items(catalogue, records, imported)
        check_products(catalogue, records)
        for at in rng.sample(range(len(filters)), 8):  # some are new, and some were cached several changes ago
            rules, now = filters[at], NOW + 3600 * rng.choice([-30, -2, 0, 0, 2, 7])
            hidden = [filters[at - 1]] if at % 3 == 0 else []
            wanted = [passes_all(record, rules, now) for record in records]
            expected = [
                passed and not any(passes_all(record, hide, now) for hide in hidden)
                for passed, record in zip(wanted, records, strict=True)
            ]
            required, *forbidden = (ListOptions(filter=filter).filter for filter in (rules, *hidden))
            matches = catalogue.matches([required], forbidden, now)
            assert (matches.passes.tolist(), matches.count) == (expected, sum(expected)), rules
            products = catalogue.arrays.product_of[np.flatnonzero(expected)]
            assert np.unpackbits(matches.product_bitmap, bitorder="little")[products].all()
            assert catalogue.passing(required, np.arange(len(records)), now).tolist() == wanted
