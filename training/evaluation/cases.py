"""Puts held-out cases to the serving pipeline, in the form in which a store would."""

from collections.abc import Iterator

import numpy as np
import orjson

from polyrec.core.records import EVENT, UserState, type_code
from polyrec.core.schema.lists import ListOptions
from polyrec.pipeline.batch import Outcome
from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.query import NO_OPTIONS, Query, Route
from polyrec.pipeline.recommender import Recommender
from polyrec.training.data.events import Events, People
from polyrec.training.data.splits import Cases

LIST_LENGTH = 50
_BATCH = 128
_LONGEST_HISTORY = 5000


class Questions:
    def __init__(self, events: Events, people: People, gains: np.ndarray, catalogue: Catalogue) -> None:
        self.events, self.catalogue, self._people, self._gains = events, catalogue, people, gains
        self._type_codes = np.array([type_code(name) for name in events.type_names.tolist()], np.uint32)

    def history_lengths(self, cases: Cases) -> np.ndarray:
        return cases.cuts - self.events.starts[cases.users]

    def targets(self, cases: Cases, counts: np.ndarray | None = None) -> list[dict[int, float]]:
        """For each case, the products that the user went on to choose, and their gains. `counts` masks events."""
        found = []
        for cut, end in zip(cases.cuts.tolist(), cases.ends.tolist(), strict=True):
            at = cut + np.flatnonzero(self._gains[cut:end])
            at = at if counts is None else at[counts[at]]
            found.append(dict(zip(self.events.products[at].tolist(), self._gains[at].tolist(), strict=True)))
        return found

    def ask(
        self, recommender: Recommender, cases: Cases, diversity: float = 0.0, route: Route = "recommend"
    ) -> Iterator[tuple[list[int], Outcome]]:
        """Outcomes, each with the numbers of its cases."""
        for first in range(0, len(cases.users), _BATCH):
            users, cuts, _ = cases.take(slice(first, first + _BATCH))
            queries = [Query(LIST_LENGTH, diversity, self._options(cut), route) for cut in cuts.tolist()]
            for members, outcome in recommender.outcomes(queries, list(map(self._state, users, cuts))):
                yield [first + member for member in members], outcome

    def _options(self, cut: int) -> ListOptions:
        context = self._people.contexts[self.events.contexts[cut]]
        return ListOptions.model_construct(context=orjson.loads(context)) if context else NO_OPTIONS

    def _state(self, user: int, cut: int) -> UserState:
        events = self.events
        past = slice(max(events.starts[user], cut - _LONGEST_HISTORY), cut)
        records = np.zeros(past.stop - past.start, EVENT)
        records["item"], records["time"] = self.catalogue.arrays.item_keys[events.items[past]], events.times[past]
        records["type"] = self._type_codes[events.types[past]]
        return UserState(records.tobytes(), self._people.attributes[user])
