"""Writes the networks as ONNX graphs whose first axes are free."""

import copy
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

from polyrec.core.bundle import WIDTH
from polyrec.pipeline.users.window import SIGNALS
from polyrec.training.models.encoder import Encoder
from polyrec.training.models.mail import ZeroShotTower
from polyrec.training.models.ndmf import RankerNetwork
from polyrec.training.workspace import EncoderShape

_EXAMPLE_ROWS = 3  # an axis of length 1 would be frozen


class _Served(nn.Module):
    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, behaviour: Tensor, signals: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        return self.encoder.at_end(behaviour, signals, present)


def shape_of(encoder: Encoder) -> EncoderShape:
    return EncoderShape(
        pooling=encoder.pooling, interests_per_level=encoder.recipe.interests, window=encoder.recipe.window
    )


def export_encoder(encoder: Encoder, path: Path) -> None:
    shape = _EXAMPLE_ROWS, encoder.recipe.window
    inputs = {
        "behaviour": torch.ones(*shape, WIDTH),
        "signals": torch.ones(*shape, SIGNALS),
        "present": torch.ones(shape),
    }
    _export(_Served(encoder), inputs, ["interests", "offsets"], path)


def export_tower(tower: ZeroShotTower, fields: int, path: Path) -> None:
    _export(tower, {"attributes": torch.zeros(_EXAMPLE_ROWS, fields, dtype=torch.int64)}, ["behaviour"], path)


def export_ranker(ranker: RankerNetwork, attribute_fields: int, context_fields: int, path: Path) -> None:
    inputs = {
        "candidates": torch.zeros(_EXAMPLE_ROWS, len(ranker.inputs.candidates)),
        "owners": torch.arange(_EXAMPLE_ROWS),
        "users": torch.zeros(_EXAMPLE_ROWS, len(ranker.inputs.users)),
        "attributes": torch.zeros(_EXAMPLE_ROWS, attribute_fields, dtype=torch.int64),
        "context": torch.zeros(_EXAMPLE_ROWS, context_fields, dtype=torch.int64),
    }
    _export(ranker, inputs, ["scores"], path)


def _export(network: nn.Module, inputs: dict[str, Tensor], outputs: list[str], path: Path) -> None:
    # The tracing exporter takes a tenth of the dynamo one's time, and keeps an LSTM's batch axis free.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            copy.deepcopy(network).cpu().eval(),
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes={name: {0: f"{name}_rows"} for name in (*inputs, *outputs)},
            opset_version=18,
            dynamo=False,
        )
