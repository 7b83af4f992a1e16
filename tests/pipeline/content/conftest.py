import numpy as np
import orjson
import pytest

from polyrec.core.records import ItemChanges
from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.content.content import Content
from polyrec.pipeline.content.likeness import EVERY_PRODUCT, ProductHistories, likeness, most_alike
from polyrec.training.build.content import ContentBuilder

ROOM = 2000


class Bundle:
    """The content's part of a bundle, opened. Item i is product i; `tastes` plants what events would have taught."""

    def __init__(self, folder, records, tastes=None):
        self.catalogue, rng = Catalogue(), np.random.default_rng(0)
        self._apply(dict(enumerate(records)))
        self.builder, count = ContentBuilder(self.catalogue, rng), len(records)
        self.vectors, self.trained = np.zeros((ROOM, 64), np.float32), np.arange(ROOM) < count
        if tastes is None:
            self.vectors[:count] = self.builder.vectors_without_events()
        else:
            self.vectors[:count, :-1] = np.eye(63)[tastes] + rng.normal(0, 0.05, (count, 63))
        self.builder.save(folder, self.vectors[:count], np.full(count, 10))
        self.content, self.votes = Content(folder, self.catalogue), np.zeros(ROOM, np.float32)
        self.words, self.groups = self.content.words, self.content.groups

    def _apply(self, records):
        texts = [orjson.dumps({"item_id": str(row)} | record) for row, record in records.items()]
        return self.catalogue.apply(ItemChanges(1, texts, True)).content

    def put(self, records):
        self.content.update(self._apply(records), self.vectors, self.trained, self.votes)

    def most_alike(self, history, count=10, allowed=EVERY_PRODUCT):
        past = self._history(history)
        (found,) = most_alike(self.words, past, np.array([count]), (past.starts, past.products), allowed, self.votes)
        assert not self.votes.any()
        return found[found >= 0].tolist()

    def likeness(self, history, products):
        out = np.zeros((len(products), 3), np.float32)
        likeness(out, self.words, self._history(history), np.array([0, len(products)]), np.array(products, np.int32))
        return out

    def _history(self, products):
        return ProductHistories(
            np.array([0, len(products)]), np.array(products, np.int32), np.ones(len(products), np.float32)
        )


@pytest.fixture
def bundle(tmp_path):
    return lambda records, tastes=None: Bundle(tmp_path, records, tastes)
