"""Scores a finished model on the events that the log gained after it."""

from pathlib import Path
from typing import Any

import numpy as np

from polyrec.core.home import Home
from polyrec.core.log.reading import open_log
from polyrec.core.settings import Settings
from polyrec.core.store.store import open_store
from polyrec.core.syncing.sync import sync
from polyrec.pipeline.recommender import Recommender
from polyrec.training.data.loading import load_events
from polyrec.training.data.repeats import Repeats
from polyrec.training.data.splits import MOST_TEST_CASES, cases_between, ends_where
from polyrec.training.evaluation.cases import Questions
from polyrec.training.evaluation.scoring import Evaluation


def score_since_training(home: Home, settings: Settings, folder: Path) -> dict[str, Any] | None:
    recommender = Recommender(folder)
    catalogue, manifest = recommender.catalogue, recommender.model.manifest
    with open_store(home, settings) as store:
        sync(home, store)
        recommender.apply_changes(store.items_since(catalogue.revision))
    with open_log(home, after=manifest.log_mark) as log:
        if not log.execute("SELECT 1 FROM events WHERE position > ? LIMIT 1", [manifest.log_mark]).fetchall():
            return None
    events, people = load_events(home, catalogue, settings.event_weights)
    unread = events.positions > manifest.log_mark
    cases = cases_between(events, ends_where(events, ~unread), events.starts[1:])
    questions = Questions(
        events, people, Repeats(events, catalogue.product_count).gains(manifest.event_types), catalogue
    )
    return Evaluation(
        recommender, questions, cases.sample(MOST_TEST_CASES, np.random.default_rng(0)), unread
    ).accuracy()
