"""A news site, trained once: each hour brings new stories, and each story has a sequel that its readers go on to."""

import shutil
import time

import numpy as np
import pytest

from tests.support.shops import train

HOURS, READERS, STORIES = 60, 60, 6  # the last two in each hour


def story(hour, number):
    return f"h{hour}-{number}"


def reading(hour, start, rng):
    """One hour's events. The first story of an hour is its most read."""
    events = []
    for reader in range(READERS):
        at, device = start + 3600 * hour + 55 * reader, "app" if reader % 2 else "web"
        number = min(rng.geometric(0.45) - 1, STORIES // 2 - 1)
        first, sequel = (story(hour - rng.integers(2), number + part) for part in (0, STORIES // 2))
        visit = {"user_id": f"reader {rng.integers(2000)}", "device": device}
        events += [visit | {"item_id": item_id, "timestamp": at + step} for step, item_id in enumerate((first, sequel))]
    return events


@pytest.fixture(scope="package")
def start():
    """The trained hours end three hours ago."""
    return int(time.time()) - 3600 * (HOURS + 3)


@pytest.fixture(scope="package")
def news_home(tmp_path_factory, start):
    home, rng = tmp_path_factory.mktemp("news") / "home", np.random.default_rng(0)
    events = [event for hour in range(HOURS) for event in reading(hour, start, rng)]
    train(home, "--context-columns", "device", "--max-epochs", 6, events=events)
    return home


@pytest.fixture
def home(news_home, tmp_path):
    return shutil.copytree(news_home, tmp_path / "home")
