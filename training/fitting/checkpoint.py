"""What a bundle keeps, beside its item vectors, so that a later run can go on from it. It holds no pickle."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from polyrec.training.fitting.objective import Retriever
from polyrec.training.models.encoder import Encoder
from polyrec.training.models.items import ItemTable
from polyrec.training.models.recipe import Recipe

_ENCODER = "encoder."


def save_checkpoint(retriever: Retriever, path: Path) -> None:
    encoder, items = retriever.encoder, retriever.items
    weights = {_ENCODER + name: values.cpu().numpy() for name, values in encoder.state_dict().items()}
    facts: dict = {"recipe": json.dumps(asdict(encoder.recipe)), "confidence": encoder.confidence}
    table = {"lengths": items.lengths().cpu().numpy(), "slope": items.popularity_slope.detach().cpu().numpy()}
    np.savez(path, allow_pickle=False, **weights, **facts, **table)


def restored(path: Path, kind: type[Encoder], tokens: np.ndarray, counts: np.ndarray) -> tuple[Retriever, float]:
    """From a checkpoint that `Parent.hand_over` has put into the new rows. Also gives the encoder's confidence."""
    saved = dict(np.load(path))
    encoder = kind(Recipe(**json.loads(saved["recipe"].item())))
    encoder.load_state_dict({name: torch.from_numpy(saved[_ENCODER + name]) for name in encoder.state_dict()})
    items = ItemTable(torch.from_numpy(tokens), torch.from_numpy(counts), encoder.recipe)
    items.resume(*(torch.from_numpy(saved[name]) for name in ("vectors", "lengths", "trained", "slope")))
    return Retriever(items, encoder), saved["confidence"].item()
