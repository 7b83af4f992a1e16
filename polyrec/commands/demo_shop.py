"""A generated shop with readable products, in which every customer has a few distinct tastes."""

import csv
import time
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import product
from pathlib import Path

import numpy as np

DAY = 86_400
DAYS = 60
STRAY_SHARE = 0.05  # of visits that ignore the customer's tastes

# Category: typical price, then its products.
CATEGORIES = {
    "Coffee": (28, "Espresso Beans", "Burr Grinder", "Pour-Over Kettle", "French Press", "Milk Jug"),
    "Baking": (19, "Loaf Tin", "Rolling Pin", "Proving Basket", "Piping Set", "Cooling Rack"),
    "Running": (48, "Road Shoes", "Running Socks", "Hydration Vest", "Wind Jacket", "Running Shorts"),
    "Camping": (70, "Two-Person Tent", "Sleeping Bag", "Camp Stove", "Head Torch", "Folding Chair"),
    "Cycling": (42, "Bike Helmet", "Pannier Bag", "Track Pump", "Bike Lights", "Padded Gloves"),
    "Yoga": (26, "Yoga Mat", "Cork Block", "Stretch Strap", "Bolster", "Leggings"),
    "Gardening": (22, "Pruning Shears", "Watering Can", "Seed Tray", "Hand Trowel", "Planter"),
    "Audio": (95, "Headphones", "Turntable", "Bookshelf Speakers", "Earbuds", "Amplifier"),
    "Gaming": (60, "Controller", "Mechanical Keyboard", "Gaming Mouse", "Headset", "Desk Mat"),
    "Stationery": (12, "Notebook", "Fountain Pen", "Weekly Planner", "Ink Bottle", "Pencil Case"),
    "Skincare": (21, "Face Cream", "Cleanser", "Sunscreen", "Night Serum", "Lip Balm"),
    "Baby": (30, "Baby Carrier", "Swaddle Blanket", "Stacking Toy", "Feeding Set", "Changing Bag"),
}
BRANDS = ("Alderby", "Brightmoor", "Corvane", "Dunmere", "Elmstow")
EDITIONS = ("Classic", "Pro")
CATEGORY_SIZE = 5 * len(BRANDS) * len(EDITIONS)

# The categories that each value of an attribute leans towards.
AGE_GROUPS = {
    "18-24": ("Gaming", "Audio", "Stationery"),
    "25-34": ("Running", "Coffee", "Skincare"),
    "35-49": ("Baby", "Cycling", "Yoga"),
    "50+": ("Gardening", "Baking", "Camping"),
}
AREAS = {"city": ("Coffee", "Cycling"), "suburb": ("Baking", "Baby"), "country": ("Camping", "Gardening")}


def write_demo_shop(folder: Path, users: int = 1500, seed: int = 0) -> None:
    """Writes events.csv, items.csv and users.csv. The events span the 60 days before now."""
    random = np.random.default_rng(seed)
    now = int(time.time())
    items = list(_items(random))
    appeal = random.lognormal(0, 0.8, (len(CATEGORIES), CATEGORY_SIZE))
    people = [(f"u{n}", random.choice([*AGE_GROUPS]), random.choice([*AREAS])) for n in range(1, users + 1)]
    events = sorted(
        (now - age, user_id, items[row][0], kind)
        for user_id, age_group, area in people
        for age, row, kind in _behaviour(random, appeal, AGE_GROUPS[age_group] + AREAS[area])
    )
    folder.mkdir(parents=True, exist_ok=True)
    _write(folder / "items.csv", ("item_id", "title", "category", "brand", "price"), items)
    _write(folder / "users.csv", ("user_id", "age_group", "area"), people)
    _write(
        folder / "events.csv",
        ("timestamp", "user_id", "item_id", "type"),
        ((datetime.fromtimestamp(second, UTC).isoformat(), *rest) for second, *rest in events),
    )


def _items(random: np.random.Generator) -> Iterator[tuple[str, str, str, str, str]]:
    for number, (category, (typical_price, *names)) in enumerate(CATEGORIES.items()):
        for place, (brand, name, edition) in enumerate(product(BRANDS, names, EDITIONS)):
            price = typical_price * random.lognormal(0.4 if edition == "Pro" else 0, 0.25)
            item_id = f"p{number * CATEGORY_SIZE + place + 1:04}"
            yield item_id, f"{brand} {edition} {name}", category, brand, f"{round(price) - 0.01:.2f}"


def _behaviour(
    random: np.random.Generator, appeal: np.ndarray, leanings: Sequence[str]
) -> Iterator[tuple[int, int, str]]:
    """One customer's events as (seconds ago, item row, type). A taste is a category with a favourite brand."""
    pull = np.array([1 + 8 * leanings.count(category) for category in CATEGORIES])
    tastes = random.choice(len(CATEGORIES), random.integers(2, 4), replace=False, p=pull / pull.sum())
    favourite_brands = random.integers(len(BRANDS), size=len(CATEGORIES))
    brand_of_place = np.arange(CATEGORY_SIZE) * len(BRANDS) // CATEGORY_SIZE
    unseen = np.ones_like(appeal)
    for visit in range(len(tastes) + random.poisson(3)):
        stray = visit >= len(tastes) and random.random() < STRAY_SHARE
        category = random.integers(len(CATEGORIES)) if stray else tastes[visit % len(tastes)]
        odds = appeal[category] * unseen[category] * np.where(brand_of_place == favourite_brands[category], 8, 1)
        age = int(random.integers(3600, DAYS * DAY))
        for place in random.choice(CATEGORY_SIZE, random.integers(2, 5), replace=False, p=odds / odds.sum()):
            unseen[category, place] = 0.02
            for kind in ("view", "cart", "purchase")[: random.choice([1, 2, 3], p=[0.75, 0.1, 0.15])]:
                age -= int(random.integers(20, 240))
                yield age, category * CATEGORY_SIZE + place, kind


def _write(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
