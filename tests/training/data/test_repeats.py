import numpy as np

from polyrec.training.data.floods import without_floods
from polyrec.training.data.pace import DAY
from polyrec.training.data.repeats import Repeats
from tests.support.histories import PRODUCTS, WEIGHTS, events_of


def test_a_funnel_within_one_visit_is_one_target_and_no_return():
    repeats = Repeats(events_of([[(1, 100, "view"), (1, 160, "purchase"), (2, 200, "view")]] * 40), PRODUCTS)
    types = repeats.event_types(WEIGHTS)
    assert not any(kind.repeats for kind in types.values())
    assert repeats.gains(types)[:3].tolist() == [2, 0, 1]


def test_viewed_items_return_while_bought_ones_do_not():
    repeats = Repeats(events_of([[(1, DAY, "view"), (1, 3 * DAY, "purchase")]] * 40), PRODUCTS)
    types = repeats.event_types(WEIGHTS)
    assert (types["view"].repeats, types["purchase"].repeats) == (True, False)
    assert repeats.gains(types)[:2].tolist() == [1, 2]


SHOPPERS = [[(user + step, DAY * step + 1, "view") for step in range(5)] for user in range(40)]


def test_a_crawler_does_not_change_the_rule_for_seen_items():
    crawler = [(step % 10, 3600 * step + 1, "view") for step in range(5000)]
    events = without_floods(events_of([*SHOPPERS, crawler]))
    assert events.lengths.tolist() == [5] * 40 + [50]
    assert not Repeats(events, PRODUCTS).event_types(WEIGHTS)["view"].repeats


def test_a_stuck_page_a_monitor_and_events_without_a_user_count_once():
    stuck, monitor = (
        [(product, pause * step + 1, "view") for step in range(5000)] for product, pause in ((98, 1), (99, 7200))
    )
    events = without_floods(events_of([*SHOPPERS, stuck, monitor], userless=[(97, 5, "view")] * 300))
    assert np.bincount(events.products)[97:].tolist() == [1, 4, 30]
    assert np.bincount(events.products[events.counted])[97:].tolist() == [1, 1, 1]


def test_people_who_never_came_again_do_not_outvote_those_who_did():
    passing = [[(user % 50, 100, "view"), (50, 160, "view")] for user in range(2000)]
    back_for_more = [[(1, 100, "view"), (2, 160, "view"), (1, DAY, "view")]] * 20
    assert Repeats(events_of(passing + back_for_more), PRODUCTS).event_types(WEIGHTS)["view"].repeats
    assert not Repeats(events_of(passing + back_for_more[:1]), PRODUCTS).event_types(WEIGHTS)["view"].repeats
