"""The queue and the catch-up, with a real store and catalogue but no model."""

import asyncio
from unittest.mock import Mock

import pytest

from polyrec.core.home import Home
from polyrec.core.settings import Settings
from polyrec.core.store import open_store
from polyrec.pipeline.bundle.following import Follower
from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.query import Query
from polyrec.service.http.errors import RequestError
from polyrec.service.runtime import served_model
from polyrec.service.runtime.batching import MAX_BATCH_SIZE, MAX_WAITING, MicroBatcher
from polyrec.service.runtime.limits import Slots
from polyrec.service.runtime.metrics import Metrics

UNLUCKY = 13


class EchoRecommender:
    """Answers each query with its n, its user's attributes and the size of the catalogue."""

    def __init__(self, folder):
        self.version, self.catalogue, self.stage_seconds, self.batch_sizes = "1", Catalogue(), {}, []
        self.model = Mock(catalogue=self.catalogue, apply=self.catalogue.apply)

    def recommend(self, queries, states):
        if any(query.n == UNLUCKY for query in queries):
            raise ValueError
        self.batch_sizes.append(len(queries))
        return [
            (query.n, state.attributes, self.catalogue.item_count) for query, state in zip(queries, states, strict=True)
        ]


class CatalogueFollower(Follower):
    """Without a model, there is nothing to count events for."""

    def read(self, with_events=False, slices=1):
        return super().read(False, slices)


@pytest.fixture
def home(tmp_path):
    return Home.create(tmp_path / "home")


@pytest.fixture
def store(home):
    with open_store(home, Settings()) as store:
        yield store


@pytest.fixture
def model(home, store, monkeypatch):
    monkeypatch.setattr(served_model, "Recommender", EchoRecommender)
    monkeypatch.setattr(served_model, "Follower", CatalogueFollower)
    return served_model.ServedModel(home.path, home, store)


@pytest.fixture
def batcher(store, tmp_path):
    return MicroBatcher(store, Metrics(tmp_path))


async def ask(batcher, model, requests):
    async def one(user_id, n):
        batcher.admit()
        return await batcher.submit(model, user_id, Query(n))

    return await asyncio.gather(*(one(*request) for request in requests), return_exceptions=True)


def test_waiting_requests_share_a_batch_and_keep_their_users(store, batcher, model):
    store.put_users([{"user_id": "a", "x": 1}, {"user_id": "b", "x": 2}])
    answers = asyncio.run(ask(batcher, model, [("", 1), ("b", 2), ("", 3), ("a", 4)]))
    assert [ranked[:2] for ranked, _ in answers] == [(1, b""), (2, b'{"x":2}'), (3, b""), (4, b'{"x":1}')]
    assert model.recommender.batch_sizes == [4]


def test_a_request_that_fails_takes_no_other_with_it(batcher, model):
    before, failed, after = asyncio.run(ask(batcher, model, [("", 1), ("", UNLUCKY), ("", 3)]))
    assert isinstance(failed, ValueError)
    assert (before[0][0], after[0][0]) == (1, 3)


def test_overload_is_refused_with_a_time_to_retry(batcher, model):
    answers = asyncio.run(ask(batcher, model, [("", 1)] * (MAX_WAITING + 5)))
    refused = [answer for answer in answers if isinstance(answer, RequestError)]
    assert [(error.status, error.headers["retry-after"]) for error in refused] == [(503, "1")] * 5
    assert model.recommender.batch_sizes == [MAX_BATCH_SIZE] * (MAX_WAITING // MAX_BATCH_SIZE)


def test_a_slot_is_free_again_after_a_failure():
    slots = Slots(1)
    with pytest.raises(RequestError), slots, slots:
        pass
    with slots:
        pass


def test_a_batch_waits_for_every_slice_of_a_change(store, batcher, model, monkeypatch):
    monkeypatch.setattr(served_model, "PATIENCE_SECONDS", 60)
    store.put_items([{"item_id": str(number)} for number in range(1200)])
    assert asyncio.run(ask(batcher, model, [("", 1)])) == [((1, b"", 1200), False)]


def test_lists_are_degraded_while_the_catalogue_is_far_behind(store, batcher, model, monkeypatch):
    monkeypatch.setattr(served_model, "PATIENCE_SECONDS", 0)
    store.put_items([{"item_id": str(number)} for number in range(1200)])

    async def before_and_after():
        before = await ask(batcher, model, [("", 1)])
        await model.catch_up()
        return before + await ask(batcher, model, [("", 1)])

    assert [degraded for _, degraded in asyncio.run(before_and_after())] == [True, False]
