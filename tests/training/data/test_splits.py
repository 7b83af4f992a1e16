from dataclasses import replace

import numpy as np
import pytest

from polyrec.training.build.links import find_links
from polyrec.training.build.statistics import product_statistics
from polyrec.training.data.cases import FIRST_CLICK, IN_A_VISIT, RETURNING, cases_at, moments_of
from polyrec.training.data.events import spans
from polyrec.training.data.pace import DAY, Pace, pace_of
from polyrec.training.data.splits import split_events
from tests.support.histories import PRODUCTS, events_of, random_histories


def split_of(events, repeats=False, unread=None):
    return split_events(events, np.ones(len(events.users)), pace_of(events), repeats, unread, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("drifting", "repeats", "length", "kind"),
    [(False, False, 20, "users"), (False, True, 20, "time"), (True, False, 20, "time"), (False, False, 4, "time")],
)
def test_no_target_reaches_the_first_folds_tables(drifting, repeats, length, kind):
    events = events_of(random_histories(drifting, length))
    split = split_of(events, repeats)
    fold, products = split.folds[0], events.products.copy()
    assert split.kind == kind and len(split.test.users) and not set(split.test.users) & set(split.examples.users)
    assert all((cases.cuts >= fold.ends[cases.users]).all() for cases in (split.examples, split.test))
    products[spans(fold.ends, events.starts[1:])] = 0

    def tables(version):
        columns, popular = product_statistics(version, np.zeros(len(products), np.bool_), fold, PRODUCTS)
        return *columns.values(), popular, *find_links(version, fold.ends, PRODUCTS)

    assert all(map(np.array_equal, tables(events), tables(replace(events, products=products))))


def test_the_gates_fold_knows_just_what_the_live_model_knew():
    events = events_of(random_histories(drifting=True))
    assert [fold.read for fold in split_of(events, unread=events.ranks >= 7600).folds] == [4000, 7600, 8000]


def test_the_half_life_follows_the_log_and_a_late_event_does_not_stretch_it():
    histories = random_histories(drifting=True)
    news, steady = pace_of(events_of(histories)), pace_of(events_of(random_histories()))
    assert news.drifts and not steady.drifts and news.half_life < steady.half_life / 4
    late = pace_of(events_of([*histories, [(1, 5000 * DAY, "view")]]))
    assert (late.half_life, late.horizon) == (news.half_life, news.horizon)


def test_inside_a_visit_the_targets_are_the_next_few_and_at_its_start_what_follows_soon():
    times = [100, 200, 300, 400, 500, DAY, DAY + 100, 9 * DAY]
    events = events_of([[(product, time, "view") for product, time in enumerate(times)]])
    cases = cases_at(events, np.array([0, 1, 4, 5]), Pace(True, True, 2, DAY, DAY))
    assert cases.ends.tolist() == [7, 4, 5, 7]
    assert moments_of(events, cases.cuts, cases.times).tolist() == [FIRST_CLICK, IN_A_VISIT, IN_A_VISIT, RETURNING]
