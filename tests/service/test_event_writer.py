import asyncio
from unittest.mock import Mock

import pytest

from polyrec.core.errors import StoreUnavailableError
from polyrec.core.home import Home
from polyrec.core.schema.writes import NewEvent
from polyrec.core.settings import Settings
from polyrec.core.store import open_store
from polyrec.service.runtime.event_writer import EventWriter
from polyrec.service.runtime.limits import BoundedExecutor


@pytest.fixture
def store(tmp_path):
    with open_store(Home.create(tmp_path), Settings()) as store:
        yield Mock(wraps=store)


async def together(writer, *requests):
    """Each request is a text, whose letters are its events' ids."""
    events = [[NewEvent(user_id="ann", item_id="a", event_id=letter) for letter in letters] for letters in requests]
    return await asyncio.gather(*(writer.write(own, []) for own in events), return_exceptions=True)


def test_requests_share_a_write_and_each_learns_its_own_count(store):
    writer = EventWriter(store, BoundedExecutor("write", 1, 1))
    assert asyncio.run(together(writer, "ab", "", "bcd", "a")) == [2, 0, 2, 0]
    assert store.add_each_event.call_count == 1


def test_a_failed_write_acknowledges_nobody_and_the_next_goes_ahead(store):
    async def twice():
        writer = EventWriter(store, BoundedExecutor("write", 1, 1))
        store.add_each_event.side_effect = StoreUnavailableError
        failed = await together(writer, "a", "b")
        store.add_each_event.side_effect = None
        return list(map(type, failed)), await together(writer, "a", "b")

    assert asyncio.run(twice()) == ([StoreUnavailableError] * 2, [1, 1])
