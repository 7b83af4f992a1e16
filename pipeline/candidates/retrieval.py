"""The candidates stage: asks every source, and pools what they propose."""

from collections.abc import Sequence

import numpy as np

from polyrec.pipeline.batch import Batch
from polyrec.pipeline.bundle.model import Model
from polyrec.pipeline.candidates.exploring import new_items
from polyrec.pipeline.candidates.followers import context, followers
from polyrec.pipeline.candidates.neighbours import neighbours, together
from polyrec.pipeline.candidates.own import own
from polyrec.pipeline.candidates.pool import Candidates, Offers, Scoring, fill_pool
from polyrec.pipeline.candidates.pooling import POOLINGS
from polyrec.pipeline.candidates.popular import other_categories, popular, rising
from polyrec.pipeline.candidates.ruled import rules
from polyrec.pipeline.candidates.search import search
from polyrec.pipeline.candidates.source import Proposals
from polyrec.pipeline.candidates.words import words
from polyrec.pipeline.kernel import kernel
from polyrec.pipeline.users.interests import Interests

# Source number s sets bit s of `Candidates.sources`.
SOURCES = (
    search,
    own,
    neighbours,
    words,
    followers,
    popular,
    rising,
    context,
    other_categories,
    together,
    rules,
    new_items,
)
BITS = {source.name: 1 << number for number, source in enumerate(SOURCES)}


def retrieve(model: Model, batch: Batch, interests: Interests) -> Candidates:
    return pool_of(model, batch, interests, _propose(model, batch, interests))


def _propose(model: Model, batch: Batch, interests: Interests) -> list[tuple[int, Proposals]]:
    """Proposals with their sources' numbers. Quotas are for a list of 50, and grow at half the rate of its length."""
    for_fifty = [batch.quotas.get(source.name, source.most) for source in SOURCES]
    quotas = _quotas(np.array(for_fifty), batch.sizes)
    return [
        (number, proposals)
        for number, source in enumerate(SOURCES)
        if for_fifty[number] or not source.most
        for proposals in source.propose(model, batch, interests, quotas[number])
    ]


@kernel
def _quotas(for_fifty: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    quotas = np.empty((len(for_fifty), len(sizes)), np.int64)
    for number, quota in enumerate(for_fifty):
        for user, size in enumerate(sizes):
            quotas[number, user] = (quota * (min(size, 500) + 50) + 99) // 100
    return quotas


def pool_of(model: Model, batch: Batch, interests: Interests, proposed: Sequence[tuple[int, Proposals]]) -> Candidates:
    layout, start = [], 0
    for number, (products, _, rule) in proposed:
        width = products.shape[-1]
        layout.append((start, width, width if products.ndim == 2 else 0, rule, 1 << number))
        start += products.size
    offers = Offers(
        np.concatenate([proposals.products for _, proposals in proposed], axis=None),
        np.array(layout),
        np.array([proposals.quotas for _, proposals in proposed]),
    )
    manifest, users, scratch = model.manifest, batch.users, model.scratch
    scoring = Scoring(
        interests.vectors,
        interests.offsets,
        interests.steering,
        POOLINGS.index(manifest.pooling),
        manifest.interests_per_level,
        model.tables.vectors,
        batch.popular.scores,
        interests.shown_as,
        interests.claims,
    )
    asked = batch.sizes, batch.lambdas, users.blocked_starts, users.blocked, batch.rules.eligibility
    return Candidates(*fill_pool(offers, *asked, scoring, model.groups, scratch.slots, scratch.affinity))
