"""The products whose words and embeddings are most like those of the user's recent ones."""

import numpy as np

from polyrec.pipeline.batch import Batch
from polyrec.pipeline.bundle.model import Model
from polyrec.pipeline.candidates.source import Proposals, source
from polyrec.pipeline.content.likeness import EVERY_PRODUCT, ProductHistories, most_alike
from polyrec.pipeline.users.interests import Interests

_SPARE = 8  # for products that are not listed now; the filter is applied here


@source(most=128, least=8)
def words(model: Model, batch: Batch, interests: Interests, quotas: np.ndarray) -> list[Proposals]:
    if not (batch.personal and model.content.words):
        return []
    users, bitmap = batch.users, batch.rules.selection.bitmap
    histories, blocked = (
        ProductHistories(users.starts, users.products, users.weights),
        (users.blocked_starts, users.blocked),
    )
    allowed = EVERY_PRODUCT if bitmap is None else bitmap
    found = most_alike(model.content.words, histories, quotas + _SPARE, blocked, allowed, model.scratch.votes)
    return [Proposals(found, quotas)]
