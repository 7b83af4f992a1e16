"""Scores a finished model on the events that the log gained after it."""

from pathlib import Path
from typing import Any

import numpy as np

from polyrec.core.home import Home
from polyrec.core.log import last_position
from polyrec.core.settings import Settings
from polyrec.core.store import Store, open_store
from polyrec.core.syncing.sync import sync
from polyrec.pipeline.bundle.following import Follower
from polyrec.pipeline.recommender import Recommender
from polyrec.training.data.cases import cases_between
from polyrec.training.data.events import Histories
from polyrec.training.data.floods import without_floods
from polyrec.training.data.loading import load_events
from polyrec.training.data.pace import pace_of
from polyrec.training.data.repeats import Repeats
from polyrec.training.data.splits import MOST_TEST_CASES, unread_moments
from polyrec.training.evaluation.replay import NO_EVENTS, Replay
from polyrec.training.evaluation.scoring import Evaluation


def as_trained(folder: Path, home: Home, store: Store) -> Recommender:
    """The model with today's catalogue, but with no event counted since its training."""
    recommender = Recommender(folder)
    Follower(recommender.model, home, store).catch_up(with_events=False)
    return recommender


def in_time_order(events: Histories, marked: np.ndarray) -> np.ndarray:
    return events.in_time_order[marked[events.in_time_order]]


def score_since_training(home: Home, settings: Settings, folder: Path) -> dict[str, Any] | None:
    with open_store(home, settings) as store:
        sync(home, store)
        recommender = as_trained(folder, home, store)
    catalogue, manifest = recommender.catalogue, recommender.model.manifest
    if last_position(home) <= manifest.log_mark:
        return None
    events, people = load_events(home, catalogue, settings)
    events = without_floods(events)
    if not (unread := events.positions > manifest.log_mark).any():
        return None
    rng = np.random.default_rng(0)
    if (pace := pace_of(events)).timed:
        cases, to_count = unread_moments(events, unread, pace, rng), in_time_order(events, unread)
    else:
        cases = cases_between(events, events.ends_where(~unread), events.starts[1:])
        cases, to_count = cases.sample(MOST_TEST_CASES, rng), NO_EVENTS
    gains = Repeats(events, catalogue.product_count).gains(manifest.event_types)
    evaluation = Evaluation(Replay(events, people, gains, catalogue), cases, unread)
    evaluation.score_beside_baselines(recommender, to_count)
    return evaluation.accuracy(recommender)
