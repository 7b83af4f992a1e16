import numpy as np
import pytest

from polyrec.index.build import EXACT_UP_TO, build_shards
from polyrec.index.shards import Shards

RNG = np.random.default_rng(0)
CENTRES = RNG.normal(size=(60, 64))


def near_centres(count):
    return (CENTRES[RNG.integers(len(CENTRES), size=count)] + RNG.normal(size=(count, 64))).astype(np.float32)


VECTORS, QUERIES, OTHER_QUERIES = near_centres(2 * EXACT_UP_TO), near_centres(400), near_centres(400)


def built(folder, rows, shards=None):
    return build_shards(folder, VECTORS, rows, QUERIES, shards), Shards(folder)


def search(shards, queries, count, *filtering):
    return shards.search(queries, np.full(len(queries), count), *filtering)


def exactly(queries, rows, count):
    return rows[np.argsort(-queries @ VECTORS[rows].T, axis=1)[:, :count]]


@pytest.mark.parametrize("count", [1, 4])
def test_exact_shards_find_the_true_best(tmp_path, count):
    rows = np.arange(0, 3000, 2)
    facts, shards = built(tmp_path / "index", rows, count)
    assert facts["kind"] == "exact"
    counts = np.arange(1, 21)
    found, truth = shards.search(QUERIES[:20], counts), exactly(QUERIES[:20], rows, 20)
    for own, best, wanted in zip(found, truth, counts, strict=True):
        assert sorted(own[own >= 0]) == sorted(best[:wanted])


def test_the_chosen_effort_holds_its_recall_on_other_queries(tmp_path):
    rows = np.arange(len(VECTORS))
    facts, shards = built(tmp_path / "index", rows, 2)
    found, truth = search(shards, OTHER_QUERIES, 50), exactly(OTHER_QUERIES, rows, 50)
    assert facts["kind"].startswith("IVF") and facts["probes"] < 50
    assert (truth[:, :, None] == found[:, None]).any(2).mean() >= 0.95


def test_a_filtered_search_is_padded_and_takes_in_added_rows(tmp_path):
    _, shards = built(tmp_path / "index", np.arange(100))
    shards.add(np.array([200, 201]), VECTORS[200:202])
    allowed = np.packbits(np.isin(np.arange(202), [3, 201]), bitorder="little")
    assert sorted(search(shards, QUERIES[:1], 4, allowed, 100)[0]) == [-1, -1, 3, 201]


@pytest.mark.parametrize("indexed", [100, EXACT_UP_TO + 1])
def test_a_row_that_is_added_again_is_found_once_and_in_its_new_place(tmp_path, indexed):
    _, shards = built(tmp_path / "index", np.arange(indexed))
    places = np.array([QUERIES[0], -QUERIES[0]])
    for edit in range(20):
        shards.add(np.array([9000, 9001 + edit]), np.array([2 * places[edit // 10], VECTORS[edit]]))
    assert [(found == 9000).sum() for found in search(shards, places, 5)] == [0, 1]
