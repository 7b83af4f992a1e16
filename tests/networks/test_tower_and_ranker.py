import math

import numpy as np
import pytest
import torch

from polyrec.core.bundle import FACTOR_NAMES, RankerInputs
from polyrec.pipeline.bundle.graphs import Graph
from polyrec.training.fitting.export import export_ranker, export_tower
from polyrec.training.models.mail import ZeroShotTower, mmd
from polyrec.training.models.ndmf import RankerNetwork

INPUTS = RankerInputs(
    candidates=["retrieval", *FACTOR_NAMES, "rarity"], users=["cold", "length", *FACTOR_NAMES, "breadth"]
)
CANDIDATE_COLUMNS, USER_COLUMNS = len(INPUTS.candidates), len(INPUTS.users)


def assert_parity(network, path, inputs):
    (served,) = Graph(path).run({name: values.numpy() for name, values in inputs.items()})
    np.testing.assert_allclose(served, network(**inputs).detach(), atol=1e-4)


def test_the_tower_exports(tmp_path):
    torch.manual_seed(0)
    tower = ZeroShotTower(tokens=20, fields=3).eval()
    export_tower(tower, 3, tmp_path / "tower.onnx")
    for users in (1, 2, 40):
        assert_parity(tower, tmp_path / "tower.onnx", {"attributes": torch.randint(20, (users, 3))})


def test_the_ranker_exports(tmp_path):
    torch.manual_seed(0)
    ranker = RankerNetwork(INPUTS, 20, 5, torch.rand(50, CANDIDATE_COLUMNS), torch.rand(50, USER_COLUMNS)).eval()
    for parameter in ranker.requires_grad_(False).parameters():
        parameter += 0.1 * torch.randn_like(parameter)
    export_ranker(ranker, 3, 2, tmp_path / "ranker.onnx")
    for users, candidates in ((1, 1), (1, 200), (17, 3000)):
        inputs = {
            "candidates": torch.rand(candidates, CANDIDATE_COLUMNS),
            "owners": torch.randint(users, (candidates,)),
            "users": torch.rand(users, USER_COLUMNS),
            "attributes": torch.randint(20, (users, 3)),
            "context": torch.randint(5, (users, 2)),
        }
        assert_parity(ranker, tmp_path / "ranker.onnx", inputs)


def test_mmd_by_hand():
    origin, two_away = torch.zeros(3, 2), torch.tensor([[2.0, 0]] * 3)
    assert mmd(origin, origin) == 0
    assert mmd(origin, two_away).item() == pytest.approx(2 - 2 * math.exp(-2))
