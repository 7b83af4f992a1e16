import numpy as np
import pytest

from polyrec.pipeline.live.counting import NOBODY, VISIT_SECONDS
from polyrec.pipeline.live.counts import COUNT_COLUMNS, LEVELS, UPDATED, read_counts
from polyrec.pipeline.live.pairs import SIZE, units
from tests.support.histories import count, live_state

AGES = 10**9  # a half-life at which nothing fades


def people(state, product):
    faded, (counts, ticks, _, half_life) = np.empty(COUNT_COLUMNS), state.counts
    read_counts.py_func(counts, product, (state.tick - ticks[product, UPDATED]) / half_life, faded)
    return faded


def followers(state, product):
    """Each one's slow count after the product, and before it."""
    table = state.followers
    row = table.row_of[product] - 1
    unit = units.py_func(table.totals, row, state.tick, state.counts.half_life)[1]
    members = table.members[row, : table.heads[row, SIZE] if row >= 0 else 0].tolist()
    return {member: (table.weights[row, at, 1::2] / unit).round(3).tolist() for at, member in enumerate(members)}


def test_a_count_halves_in_each_of_its_half_lives():
    state = count(live_state(64), [(1, 7), *((person, 8) for person in range(2, 130))])
    assert people(state, 7)[:LEVELS] == pytest.approx([2**-16, 2**-4, 2**-1, 2**-0.25, 2**-0.0625], rel=1e-4)


def test_a_person_counts_once_for_a_product():
    state = count(live_state(AGES), [(1, 7), (1, 8)] * 2500 + [(2, 7)])
    assert (people(state, 7)[0], people(state, 8)[0], state.tick) == pytest.approx((2, 1, 4))
    assert followers(state, 7) == {8: [1, 0]}


def test_events_without_an_owner_are_one_person_and_age_nothing():
    state = count(live_state(), [(NOBODY, 7)] * 300)
    assert (people(state, 7)[0], state.tick) == (1, 1)


def test_a_crawler_stops_counting():
    crawl = [(1, product) for product in range(1000)]
    assert [count(live_state(half_life, 1000), crawl).tick for half_life in (AGES, 256)] == [201, 33]


def test_nearer_followers_and_those_of_one_visit_count_more():
    state = count(live_state(AGES), [(1, 5), (1, 6), (1, 7)])
    count(state, [(1, 8)], time=1001 + VISIT_SECONDS)
    assert followers(state, 6) == {5: [0, 1], 7: [1, 0], 8: pytest.approx([0.15, 0])}
    assert followers(state, 5)[7] == [0.5, 0]
    assert [people(state, product)[LEVELS] for product in (5, 6, 7, 8)] == pytest.approx([1, 0, 0, 1])


def test_a_full_row_keeps_its_frequent_followers_and_takes_in_a_new_favourite():
    rng, state = np.random.default_rng(0), live_state(800, products=3000)
    for first, favourite in ((1, 1), (3001, 2)):
        nexts = np.where(rng.random(3000) < 0.1, favourite, rng.integers(3, 3000, 3000))
        count(state, [(first + person, product) for person, other in enumerate(nexts) for product in (0, other)])

    assert min(followers(state, 0)[favourite][0] for favourite in (1, 2)) > 80


def test_busy_products_keep_their_rows_when_rows_run_out():
    state = live_state(4000, products=10_000)
    state.followers = state.followers._replace(
        **{name: getattr(state.followers, name)[:64] for name in ("heads", "members", "weights", "totals")}
    )
    pairs = [(0, 1) if person % 3 == 0 else (2 * person, 2 * person + 1) for person in range(1, 3000)]
    count(state, [(person, product) for person, pair in enumerate(pairs, 1) for product in pair])
    assert np.count_nonzero(state.followers.row_of) == 64 and followers(state, 0)[1][0] > 800


def test_the_state_does_not_depend_on_how_events_are_sliced_and_survives_saving(tmp_path):
    events = np.random.default_rng(0).integers(1, 150, (3000, 2))
    whole, sliced, opened = count(live_state(), events, context=2), live_state(), live_state()
    for part in np.array_split(events, 7):
        count(sliced, part, context=2)
    sliced.save(tmp_path)
    opened.load(tmp_path)
    for part in ("counts", "activity", "followers", "contexts"):
        assert all(map(np.array_equal, getattr(whole, part), getattr(opened, part)))


def test_an_old_export_ages_only_as_events_arrive():
    state, years_later = live_state(64), np.array([10**9])
    assert state.model_time(years_later) == 1000 + 64
    assert count(state, [(person, 1) for person in range(1, 11)], time=10**9).model_time(years_later) == 1000 + 64 + 40
    assert state.model_time(np.array([1010])) == 1010
