"""The products that rules ask for, which may be far from the user's tastes."""

import numpy as np

from polyrec.pipeline.batch import Batch
from polyrec.pipeline.bundle.model import Model
from polyrec.pipeline.candidates.search import best_within
from polyrec.pipeline.candidates.source import Proposals, source
from polyrec.pipeline.users.interests import Interests


@source()
def rules(model: Model, batch: Batch, interests: Interests, quotas: np.ndarray) -> list[Proposals]:
    """Pinned products, the best of those that strong boosts favour, and those that full caps still allow."""
    named = [products for products in (batch.rules.pinned_products, *batch.under_caps) if len(products)]
    return [
        *(Proposals(products, np.full(len(quotas), len(products))) for products in named),
        *(best_within(model, batch, interests, selection, 2 * batch.sizes) for selection in batch.rules.favoured),
    ]
