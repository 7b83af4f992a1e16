import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from polyrec.pipeline.diversify.aggregator import UNCONSTRAINED, UNRESERVED, Constraints, aggregate
from polyrec.pipeline.diversify.reserving import NEW_ITEM, reserve
from polyrec.pipeline.kernel import best_first, kth_largest


def run(scores, categories, n, weight, constraints=UNCONSTRAINED, reservations=UNRESERVED):
    counts = np.zeros((8, 3), np.float32)
    candidates = np.array(scores, np.float32), np.array(categories, np.int32)
    chosen, _ = aggregate(*candidates, n, weight, constraints, reservations, counts)
    assert not counts.any()
    return chosen.tolist()


def papers_loop(scores, categories, n, weight):
    """ComiRec's Algorithm 2: f(u, i) + lambda * (the number of chosen items whose category differs from i's)."""
    chosen = []

    def value(item):
        differing = sum(categories[item] != categories[other] for other in chosen)
        return scores[item] + weight * differing, scores[item], -item

    while len(chosen) < min(n, len(scores)):
        chosen.append(max((item for item in range(len(scores)) if item not in chosen), key=value))
    return chosen


# Eighths add up exactly, so ties are frequent and real.
eighths = st.integers(-40, 40).map(lambda number: number / 8)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.tuples(eighths, st.integers(0, 5)), max_size=40), st.integers(1, 50), eighths.map(abs))
def test_it_equals_the_papers_literal_loop(candidates, n, weight):
    scores, categories = [score for score, _ in candidates], [category for _, category in candidates]
    assert run(scores, categories, n, weight) == papers_loop(scores, categories, n, weight)


def test_items_without_a_category_pay_nothing():
    assert run([3, 2.5, 2, 1], [-1, -1, 0, 1], 3, 10.0) == [0, 1, 2]


def test_a_pin_outranks_a_cap_and_counts_against_it():
    brands = np.array([[0, 0, 1, 0]])
    assert run([4, 3, 2, 1], [0] * 4, 3, 0.0, Constraints(np.array([-1, 3, -1]), brands, np.array([1]))) == [2, 3]


def run_reserving(scores, labels, new_items, claims):
    reservations = reserve(10, UNCONSTRAINED.pinned, np.array(labels), new_items, np.array(claims, np.float32))
    return run(scores, [-1] * len(scores), 10, 0.0, reservations=reservations)


def test_a_taste_gets_its_places_in_the_first_ten_unless_it_is_far_behind():
    labels, claims = 10 * [NEW_ITEM << 1] + 3 * [NEW_ITEM << 2], [0.6, 0.4]
    assert run_reserving(10 * [5] + [3, 2, 1], labels, 0, claims) == [0, 1, 2, 3, 4, 5, 10, 6, 7, 11]
    assert run_reserving(10 * [5] + [6, 2, 1], labels, 0, claims) == [10, 0, 1, 2, 3, 4, 5, 6, 7, 11]
    assert run_reserving(10 * [50] + [3, 2, 1], labels, 0, claims) == list(range(10))


def test_new_items_are_spread_below_the_top_three():
    assert run_reserving(10 * [5] + [-99, -98], 10 * [0] + 2 * [NEW_ITEM], 2, []) == [0, 1, 2, 3, 11, 4, 5, 6, 10, 7]


@settings(derandomize=True, deadline=None)
@given(st.lists(eighths, min_size=1), st.data())
def test_kth_largest_agrees_with_sorting(values, data):
    k = data.draw(st.integers(1, len(values)))
    assert kth_largest(np.array(values, np.float32), k) == sorted(values)[-k]


@pytest.mark.parametrize("size", [0, 1, 97, 513])
def test_best_first_is_a_stable_descending_order(size):
    values = np.random.default_rng(size).integers(-9, 9, size).astype(np.float32)
    assert best_first(values).tolist() == sorted(range(size), key=lambda at: -values[at])
