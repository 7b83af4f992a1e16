"""The live state of one model. It starts from the bundle's copy and takes in the log since, so workers agree."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from polyrec.core.bundle import Manifest
from polyrec.pipeline.catalogue.growing import load_shared, with_room
from polyrec.pipeline.live.counting import Activity, LiveEvents, count_events, empty_memory
from polyrec.pipeline.live.counts import COUNT_COLUMNS, FIRST_CHOSEN, HALF_LIVES, LEVELS, Counts
from polyrec.pipeline.live.pairs import empty_table

FOLDER = "live"
_FOLLOWER_ROWS, _FOLLOWERS = (2**11, 2**16), 64
_CONTEXT_ROWS, _CONTEXT_CHOICES = 2**10, 256
_LATEST_EVENTS = 2**14
_LONGEST_TREND_SECONDS = 6 * 3600
_BUSIEST_PACE = 4  # times the usual one


class LiveState:
    def __init__(self, manifest: Manifest, products: int, context_tokens: int) -> None:
        """Empty. `products` includes the room for new ones."""
        self._manifest, self._memory = manifest, empty_memory()
        people, ticks = np.zeros((products, COUNT_COLUMNS), np.float32), np.zeros((products, 2))
        self.counts = Counts(people, ticks, np.append(np.full(COUNT_COLUMNS, 1e-9), 1.0), float(manifest.half_life))
        trend_seconds = min(manifest.half_life * manifest.seconds_per_event, _LONGEST_TREND_SECONDS)
        self.activity = Activity(np.zeros(_LATEST_EVENTS, np.int32), np.zeros((products, 2)), float(trend_seconds))
        self.followers = empty_table(products, int(np.clip(2 * products, *_FOLLOWER_ROWS)), _FOLLOWERS)
        self.contexts = empty_table(context_tokens, min(context_tokens, _CONTEXT_ROWS), _CONTEXT_CHOICES)
        self._trained_at, self._last_time = self.tick, manifest.cutoff

    @property
    def tick(self) -> float:
        return self.counts.totals.item(COUNT_COLUMNS)

    def assume_steady(self, popularity: np.ndarray) -> None:
        """As if products had always been chosen in these proportions: the start for a log whose order says nothing."""
        people, ticks, totals, half_life = self.counts
        totals[:LEVELS] = np.array(HALF_LIVES) * half_life / math.log(2)
        people[: len(popularity), :LEVELS] = np.outer(popularity / max(popularity.sum(), 1e-9), totals[:LEVELS])
        ticks[: len(popularity)] = 1
        ticks[: len(popularity), FIRST_CHOSEN] = popularity > 0

    def count(self, events: LiveEvents, product_keys: np.ndarray) -> None:
        count_events(events, product_keys, self._memory, self.counts, self.activity, self.followers, self.contexts)
        self._last_time = int(events.times.max(initial=self._last_time))

    def model_time(self, now: np.ndarray) -> np.ndarray:
        """The time from which past events' ages count. It moves on only with events, so that an export never ages."""
        manifest = self._manifest
        reached = manifest.cutoff + _BUSIEST_PACE * (self.tick - self._trained_at) * manifest.seconds_per_event
        return np.minimum(now, int(min(reached, self._last_time) + manifest.half_life * manifest.seconds_per_event))

    def make_room(self, products: int) -> None:
        counts, activity = self.counts, self.activity
        self.counts = counts._replace(
            people=with_room(counts.people, products), ticks=with_room(counts.ticks, products)
        )
        self.activity = activity._replace(trends=with_room(activity.trends, products))
        self.followers = self.followers._replace(row_of=with_room(self.followers.row_of, products))

    def save(self, bundle: Path) -> None:
        (bundle / FOLDER).mkdir()
        for part, fields in self._parts().items():
            for name, value in fields._asdict().items():
                if isinstance(value, np.ndarray):
                    np.save(bundle / FOLDER / f"{part}.{name}.npy", value)

    def load(self, bundle: Path) -> None:
        for part, fields in self._parts().items():
            files = (bundle / FOLDER).glob(f"{part}.*.npy")
            setattr(self, part, fields._replace(**{path.name.split(".")[1]: load_shared(path) for path in files}))
        self._trained_at = self.tick

    def _parts(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("counts", "activity", "followers", "contexts")}
