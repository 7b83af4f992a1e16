import numpy as np
import pytest

from polyrec.training.evaluation.metrics import DIVERSITY, NDCG, RECALL, Scores


def test_metrics_by_hand():
    scores = Scores([np.array([0, 1, 2])], [{1, 3}], categories=np.array([7, 7, 8, 9])).per_case
    second = 1 / np.log2(3)
    assert [scores[name][0] for name in (RECALL, NDCG, DIVERSITY)] == pytest.approx(
        [1 / 2, second / (1 + second), 2 / 3]
    )
