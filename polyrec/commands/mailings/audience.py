"""The users most likely to want an item."""

import heapq
import itertools
import time
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from polyrec.commands.mailings.output import SCORE_DIGITS, Output
from polyrec.commands.mailings.workers import Job, LiveModel
from polyrec.core.errors import PolyrecError
from polyrec.core.home import Home
from polyrec.core.placements import Placements
from polyrec.core.placements_file import read_placements
from polyrec.core.records import UserState
from polyrec.core.schema.batch import ListBody
from polyrec.core.schema.lists import ListOptions
from polyrec.core.schema.placements import EVERY_LIST
from polyrec.core.schema.rules import Rule
from polyrec.pipeline.query import Query

Prospects = list[tuple[str, float]]  # user ids and scores


def audience_job(home: Home, item_id: str) -> Job[Prospects]:
    """Of the rules for every list, only those that hide count: a boost or a pin does not make anybody want an item."""
    rules = Placements(read_placements(home))[EVERY_LIST].resolve(ListBody()).schedule.in_force(time.time())
    return partial(_Scorer, item_id, tuple(rule for rule in rules if rule.hide))


def best_prospects(shares: Iterator[Prospects], n: int, out: Output) -> pa.Table:
    best = heapq.nlargest(n, itertools.chain.from_iterable(shares), key=lambda prospect: prospect[1])
    return pa.table(
        {
            "user_id": pa.array([out.cell(user_id) for user_id, _ in best], pa.string()),
            "rank": np.arange(len(best)) + 1,
            "score": np.round([score for _, score in best], SCORE_DIGITS),
        }
    )


class _Scorer:
    def __init__(self, item_id: str, hides: tuple[Rule, ...], model: LiveModel) -> None:
        if model.recommender.catalogue.row_of(item_id) < 0:
            raise PolyrecError(f"No item has the id {item_id}. Import it, or add it with PUT /items.")
        self._model = model
        self._item = Query(1, 0, ListOptions(filter={"item_id": item_id}, explore=0), rules=hides)
        if not len(model.recommender.run([self._item], [UserState()])[0].items):
            raise PolyrecError(
                f"No list may hold {item_id} now: it is unavailable, unpublished, or hidden by the placement *."
            )

    def __call__(self, users: list[str]) -> Prospects:
        """Without those whose own lists would leave the item out."""
        results = zip(users, self._model.results(self._item, users), strict=True)
        return [(user_id, scores.item()) for user_id, result in results if len(scores := result.scores)]
