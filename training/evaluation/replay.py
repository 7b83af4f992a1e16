"""Replays the log to a model through the serving code, and asks it at the moments when people chose something."""

import time
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import orjson

from polyrec.core.progress import tracked
from polyrec.core.records import EVENT, UserState, pack_events, type_code
from polyrec.core.schema.lists import NO_OPTIONS, ListOptions
from polyrec.pipeline.batch import Replayed, Result
from polyrec.pipeline.bundle.vocabulary import Vocabulary
from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.live.counting import NOBODY
from polyrec.pipeline.live.feed import KeyedEvents
from polyrec.pipeline.query import Query
from polyrec.pipeline.recommender import Recommender
from polyrec.training.data.cases import Cases
from polyrec.training.data.events import Histories, People, spans
from polyrec.training.evaluation.metrics import LIST_LENGTH

NO_EVENTS = np.zeros(0, np.int64)
_BATCH = 128
_LONGEST_HISTORY = 5000
_STEP_HALF_LIVES = 0.5  # a list is looked at for a while after it is made, so the ranker must not trust the last second
_FEWEST_STEPS, _MOST_STEPS = 24, 400


class Moment(NamedTuple):
    """Cases that can be asked now: the model has counted no event of theirs that lies past a cut."""

    numbers: np.ndarray  # among all the cases
    recommender: Recommender
    options: list[ListOptions]
    states: list[UserState]
    times: list[int]
    now: int

    def ask(
        self, diversity: float = 0.0, quotas: Mapping[str, int] | None = None, bestsellers: bool = False
    ) -> list[Result]:
        queries = [
            Query(LIST_LENGTH, diversity, options, bestsellers=bestsellers, at=at)
            for options, at in zip(self.options, self.times, strict=True)
        ]
        quotas = self.recommender.model.manifest.quotas if quotas is None else quotas
        return self.recommender.run(queries, self.states, Replayed(self.now, quotas))


class Replay:
    def __init__(self, events: Histories, people: People, gains: np.ndarray, catalogue: Catalogue) -> None:
        self.events, self.catalogue, self._people, self._gains = events, catalogue, people, gains
        self._type_codes = np.array([type_code(name) for name in events.type_names.tolist()], np.uint32)
        self._options = cache(self._options_for)

    def targets(self, cases: Cases, counts: np.ndarray | None = None) -> list[dict[int, float]]:
        """For each case, the products that the user went on to choose, and their gains. `counts` masks events."""
        at, owners = spans(cases.cuts, cases.ends), np.repeat(np.arange(len(cases.cuts)), cases.ends - cases.cuts)
        kept = (self._gains[at] > 0) & (True if counts is None else counts[at])
        gains = self._gains[at] * cases.fadings[owners] ** (at - cases.cuts[owners])
        found: list[dict[int, float]] = [{} for _ in cases.cuts]
        for case, product, gain in zip(
            *(a[kept].tolist() for a in (owners, self.events.products[at], gains)), strict=True
        ):
            found[case].setdefault(product, gain)
        return found

    def logged(self, at: np.ndarray, context: Vocabulary) -> KeyedEvents:
        """These events, as a worker would read them from the log."""
        events = self.events
        people = np.where(at < len(events.users), np.searchsorted(events.starts, at, "right"), NOBODY).astype(np.uint64)
        distinct, places = np.unique(events.contexts[at], return_inverse=True)
        tokens = [context.tokens(self._options(number).context) for number in distinct.tolist()]
        contexts = np.array(tokens, np.int64).reshape(-1, context.width)[places]
        return KeyedEvents(0, people, self.catalogue.arrays.item_keys[events.items[at]], events.times[at], contexts)

    def moments(self, recommender: Recommender, cases: Cases, unread: np.ndarray) -> Iterator[Moment]:
        """`unread` are the events that the model has yet to count, in order of time. It counts them as it goes."""
        model, events, counted, now = recommender.model, self.events, 0, int(time.time())
        step = (
            int(
                np.clip(
                    _STEP_HALF_LIVES * model.manifest.half_life, len(unread) / _MOST_STEPS, len(unread) / _FEWEST_STEPS
                )
            )
            + 1
        )
        known = np.searchsorted(events.ranks[unread], cases.ranks) // step * step if len(unread) else 0 * cases.cuts
        batches = [
            part
            for due in (np.flatnonzero(known == count) for count in np.unique(known))
            for part in np.split(due, np.arange(_BATCH, len(due), _BATCH))
        ]
        for numbers in tracked(batches):
            if len(unread):
                if (due := known[numbers[0]]) > counted:
                    model.count(self.logged(unread[counted:due], model.vocabularies.context).known_to(model.catalogue))
                counted, now = due, int(events.times[unread[min(due, len(unread) - 1)]])
            part = cases.take(numbers)
            options = list(map(self._options, events.contexts[part.cuts].tolist()))
            yield Moment(numbers, recommender, options, self._states(part), part.times.tolist(), now)

    def _options_for(self, context: int) -> ListOptions:
        text = self._people.contexts[context]
        return NO_OPTIONS.model_copy(update={"context": orjson.loads(text) if text else {}, "explore": 0.0})

    def _states(self, cases: Cases) -> list[UserState]:
        events = self.events
        firsts = np.maximum(events.starts[cases.users], cases.cuts - _LONGEST_HISTORY)
        past = spans(firsts, cases.cuts)
        keys, types = self.catalogue.arrays.item_keys[events.items[past]], self._type_codes[events.types[past]]
        packed, ends = pack_events(keys, events.times[past], types), np.cumsum(cases.cuts - firsts) * EVENT.itemsize
        return [
            UserState(packed[start:end], self._people.attributes[user])
            for (start, end), user in zip(pairwise([0, *ends.tolist()]), cases.users.tolist(), strict=True)
        ]
