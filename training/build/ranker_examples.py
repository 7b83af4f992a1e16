"""The ranker's training examples: what the serving pipeline retrieved, and which of it the user went on to choose."""

from collections.abc import Iterator

import numpy as np

from polyrec.core.schema.values import LAST_SECOND
from polyrec.pipeline.recommender import Recommender
from polyrec.training.data.splits import Cases
from polyrec.training.evaluation.cases import Questions

LESSON_SIZE = 96  # candidates kept of each list
_EFFORT = 1.5  # near the most that serving may use, so that the ranker knows such candidates
_MOST_CHOSEN = 32


def lessons_from(
    recommender: Recommender, questions: Questions, cases: Cases, rng: np.random.Generator
) -> Iterator[dict[str, np.ndarray]]:
    """A row of each array in lessons.npz, for every case with a chosen candidate."""
    # What has sold out or expired since could be chosen at the time. Only this process sees the change.
    recommender.catalogue.arrays.listed_from[:], recommender.catalogue.arrays.listed_until[:] = 0, LAST_SECOND
    recommender.model.manifest.effort = _EFFORT
    targets = questions.targets(cases)
    for members, outcome in questions.ask(recommender, cases):
        if not outcome.batch.personal:
            continue
        users, candidates = outcome.batch.users, outcome.candidates
        features = recommender.ranker.features(users, outcome.interests, candidates)
        for user, case in enumerate(members):
            own, wanted = candidates.of(user), targets[case]
            gains = np.array([wanted.get(product, 0) for product in candidates.products[own].tolist()], np.float32)
            chosen, others = rng.permutation(np.flatnonzero(gains)), rng.permutation(np.flatnonzero(gains == 0))
            if not len(chosen) or not len(others):
                continue
            kept = min(len(chosen), _MOST_CHOSEN)
            rows = np.concatenate([chosen[:kept], np.resize(others, LESSON_SIZE - kept)])
            # Each sampled candidate stands for several, so the softmax over the sample estimates the whole one.
            stands_for = np.where(gains[rows] > 0, len(chosen) / kept, len(others) / (LESSON_SIZE - kept))
            yield {
                "candidates": features.candidates[own][rows].astype(np.float16),
                "log_weights": np.log(stands_for, dtype=np.float32),
                "gains": gains[rows] * np.float32(len(chosen) / kept / len(wanted)),
                "users": features.users[user],
                "attributes": users.attributes[user],
                "context": users.context[user],
                "person": cases.users[case],
            }
