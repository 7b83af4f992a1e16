"""How a product's logits under a user's interests become one score. Each encoder names its own way."""

import math
from typing import get_args

import numpy as np

from polyrec.core.bundle import Pooling
from polyrec.pipeline.kernel import kernel

POOLINGS = get_args(Pooling)
_MIXTURE, _ATTENTION = POOLINGS.index("mixture"), POOLINGS.index("attention")
_NEGLIGIBLE = 10  # in log-odds below the best


@kernel
def pooled(logits: np.ndarray, best: np.float32, pooling: int, per_level: int) -> np.float32:
    """One score from a product's logit under each interest; `best` is the largest of them."""
    if pooling == _MIXTURE:
        total = np.float32(0)
        for logit in logits:
            # Most products suit one interest only, and then need no exponential or log.
            total += (
                np.float32(1)
                if logit == best
                else math.exp(logit - best)
                if logit > best - _NEGLIGIBLE
                else np.float32(0)
            )
        return best + np.float32(math.log(total)) if total > 1 else best
    if pooling == _ATTENTION:
        score = np.float32(-np.inf)
        for level in range(0, len(logits), per_level):
            total, weighted = np.float32(1e-30), np.float32(0)
            for interest in range(level, level + per_level):
                attention = math.exp(logits[interest] - best)
                total += attention
                weighted += attention * (logits[interest] - best)
            score = max(score, best + weighted / total)
        return score
    return best
