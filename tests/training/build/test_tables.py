import numpy as np

from polyrec.pipeline.bundle.model import LINKS
from polyrec.training.build.diversity_factors import category_clusters, rarity
from polyrec.training.build.links import find_links
from tests.support.histories import PRODUCTS, events_of


def test_links_know_their_direction():
    events = events_of([[(5, 1, "view"), (6, 2, "view")]] * 3)
    ends, linked, weights = find_links(events, events.starts[1:], PRODUCTS)
    (link,) = range(*ends[5])
    assert linked[link] == 6 and weights[link, LINKS.index("after")] > 0 == weights[link, LINKS.index("before")]


def test_rarity_falls_from_one_to_zero_with_popularity():
    factors = rarity(np.sort(np.random.default_rng(0).zipf(1.6, 2000)))
    assert (factors[0], factors[-1]) == (1, 0) and (np.diff(factors) <= 0).all()


def test_items_with_like_categories_share_a_cluster():
    kinds = [("a", "b"), ("a", "b", "c"), ("x", "y"), ()]
    one, like_it, other, none = category_clusters(kinds * 30, np.random.default_rng(0))[:4]
    assert one == like_it != other and none == -1
