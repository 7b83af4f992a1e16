"""What everybody is choosing, what is rising, and each category's favourites."""

import numpy as np

from polyrec.pipeline.batch import Batch
from polyrec.pipeline.bundle.model import Model
from polyrec.pipeline.candidates.pool import LEAST_PENALTY, LIFTABLE
from polyrec.pipeline.candidates.search import SPARE_WITHOUT_HISTORY
from polyrec.pipeline.candidates.source import Proposals, source
from polyrec.pipeline.users.interests import Interests

_LONGEST_WALK = 5000  # down a list of optional candidates, most of which a filter may reject


@source(most=128, least=6)
def popular(model: Model, batch: Batch, interests: Interests, quotas: np.ndarray) -> list[Proposals]:
    if not batch.personal:
        return []
    if "cold_start" in batch.strategies:
        quotas = np.where(np.diff(batch.users.starts), quotas, batch.sizes + SPARE_WITHOUT_HISTORY)
    return [Proposals(batch.popular.leaders[:_LONGEST_WALK], quotas)]


@source(most=24, least=6)
def rising(model: Model, batch: Batch, interests: Interests, quotas: np.ndarray) -> list[Proposals]:
    products = model.popularity.rising
    return [Proposals(products, quotas)] if len(products) and batch.mode in ("personal", "anonymous") else []


@source()
def other_categories(model: Model, batch: Batch, interests: Interests, quotas: np.ndarray) -> list[Proposals]:
    """In rounds: each category's most popular product, then each one's second, and so on."""
    penalties = batch.lambdas * batch.sizes
    if max(penalties.tolist()) < LEAST_PENALTY:
        return []
    quotas = (batch.sizes * (1 + np.minimum(penalties, 16) / 8)).astype(np.int64) + 20
    return [Proposals(model.popularity.spread[:_LONGEST_WALK], quotas, LIFTABLE)]
