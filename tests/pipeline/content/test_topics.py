from itertools import product

import numpy as np
import pytest

from polyrec.training.build.topic_names import Titles

KINDS = [("Espresso Beans", "Grinder"), ("Yoga Mat", "Leggings"), ("Road Shoes", "Socks")]
MAKES = list(product(["Alderby", "Corvane", "Dunmere", "Elmstow"], ["Pro", "Classic", "Mini"]))
TITLES = [f"{brand} {line} {thing}" for kind in KINDS for thing in kind for brand, line in MAKES]
TASTES = np.repeat(range(3), 24)


def names(shop, rows):
    return [shop.groups.name(code) for code in shop.groups.of_item[rows].tolist()]


@pytest.mark.parametrize("category", [None, "All products"])
def test_without_useful_categories_each_taste_is_a_named_topic(bundle, category):
    shop = bundle([{"title": title, "category": category} for title in TITLES], TASTES)
    assert names(shop, slice(72)) == [" & ".join(KINDS[taste]) for taste in TASTES]
    assert len(set(zip(shop.builder.clusters, TASTES, strict=True))) == 3
    assert shop.builder.clusters.min() == 0 < shop.builder.clusters.max()

    shop.put({72: {"title": "Travel yoga mat"}, 73: {"title": "Socks", "category": "Gifts"}, 74: {"group_id": "g"}})
    shop.put({75: {"title": "Hand grinder", "group_id": "h"}, 76: {"group_id": "h", "category": category}})
    assert names(shop, [72, 73, 75, 76]) == ["Yoga Mat & Leggings", "Gifts", *2 * ["Espresso Beans & Grinder"]]
    assert 0 <= shop.groups.of_item[74] < shop.groups.count


def test_good_categories_are_the_groups(bundle):
    records = [{"title": title, "category": f"Home > {taste}"} for title, taste in zip(TITLES, TASTES, strict=True)]
    shop = bundle([*records, {"title": "Gift card"}], [*TASTES, 0])
    assert shop.groups.of_item is shop.catalogue.arrays.category
    assert names(shop, [0, 24, 72]) == ["Home > 0", "Home > 1", ""]


def test_only_the_items_without_a_category_go_by_topics(bundle):
    categories = ["Coffee", None, None]
    shop = bundle(
        [{"title": t, "category": categories[taste]} for t, taste in zip(TITLES, TASTES, strict=True)], TASTES
    )
    assert names(shop, [0, 24, 48]) == ["Coffee", "Yoga Mat & Leggings", "Road Shoes & Socks"]


def test_behaviour_alone_gives_topics_without_names(bundle):
    shop = bundle([{} for _ in TASTES], TASTES)
    groups = shop.groups.of_item[:72]
    assert len(set(zip(groups, TASTES, strict=True))) == len(set(groups)) == 3
    assert set(names(shop, slice(72))) == {""}


@pytest.mark.parametrize(
    ("titles", "name"),
    [
        (["Ash SHAMPOO, 8 fluid ounce (pack of 2)", "Elm SHAMPOO, 6 fluid ounce (pack of 3)"], "Shampoo"),
        (["The Oak tent with pegs", "The Ash tent with poles", "The Elm tent"], "Tent"),
        (["crème pour visage", "crème pour mains", "petite crème"], "Crème"),
        (["有机西湖龙井", "特级西湖龙井", "明前西湖龙井"], "西湖龙井"),
        (["A1", "B2"], ""),
    ],
)
def test_a_name_leaves_out_measures_and_linking_words(titles, name):
    others = [f"Lamp {number}" for number in range(20)]
    assert (
        Titles([{"title": title} for title in [*titles * 4, *others]]).name(np.arange(4 * len(titles))).split(" & ")[0]
        == name
    )
