"""One suite for every encoder. These tests load torch, so they run apart from those that load Faiss."""

import numpy as np
import pytest
import torch

from polyrec.core.bundle import WIDTH
from polyrec.pipeline.bundle.graphs import Graph
from polyrec.pipeline.candidates.pooling import POOLINGS, pooled
from polyrec.pipeline.users.window import SIGNALS
from polyrec.training.fitting.export import export_encoder
from polyrec.training.models.encoders import ENCODERS, encoder_class
from polyrec.training.models.items import as_item
from polyrec.training.models.recipe import recipe_for

# Logits reach about 10, and the two runtimes sum float32 in different orders.
CLOSE = {"atol": 2e-3, "rtol": 1e-3}


def untrained(name, events_each):
    kind, events = encoder_class(name), np.full(100, events_each)
    return kind(recipe_for(kind.causal, 4, events, events)).eval()


@pytest.fixture(scope="module", params=[*((name, 300) for name in ENCODERS), ("causal", 8)], ids=str)
def encoder(request):
    torch.manual_seed(0)
    network = untrained(*request.param)
    for parameter in network.requires_grad_(False).parameters():
        parameter += 0.02 * torch.randn_like(parameter)  # so that nothing that starts at zero goes untested
    return network


def windows(encoder, lengths):
    window = encoder.recipe.window
    present = (torch.arange(window) >= window - torch.tensor(lengths)[:, None]).float()
    raw = torch.randn(len(lengths), window, WIDTH)
    behaviour = as_item(raw[..., :-1], raw[..., -1:] / 10) * present[..., None]
    return {
        "behaviour": behaviour,
        "signals": torch.rand(*present.shape, SIGNALS) * present[..., None],
        "present": present,
    }


def test_onnx_matches_torch_at_several_shapes(encoder, tmp_path):
    export_encoder(encoder, tmp_path / "encoder.onnx")
    graph = Graph(tmp_path / "encoder.onnx")
    for lengths in ([1], [999], [2, 7], [1, 3, 5, 9, 20, 999] * 6):
        inputs = windows(encoder, lengths)
        served = graph.run({name: values.numpy() for name, values in inputs.items()})
        for got, expected in zip(served, encoder.at_end(**inputs), strict=True):
            np.testing.assert_allclose(got, expected, **CLOSE)


def test_other_users_and_padding_change_nothing(encoder):
    inputs = windows(encoder, [5, 12, 1])
    alone = {name: values[:1].clone() for name, values in inputs.items()}
    alone["behaviour"][:, :-5] = torch.randn(encoder.recipe.window - 5, WIDTH) / 8
    for together, single in zip(encoder.at_end(**inputs), encoder.at_end(**alone), strict=True):
        np.testing.assert_allclose(together[:1], single, **CLOSE)


def test_an_empty_history_gives_numbers(encoder):
    assert all(values.isfinite().all() for values in encoder.at_end(**windows(encoder, [0])))


def test_serving_pools_interests_as_training_does(encoder):
    logits = 3 * torch.randn(20, encoder.at_end(**windows(encoder, [3]))[1].shape[1])
    served = [pooled(row, row.max(), POOLINGS.index(encoder.pooling), 4) for row in logits.numpy()]
    np.testing.assert_allclose(served, encoder.scores(logits[..., None])[:, 0], **CLOSE)


def test_a_place_of_the_causal_encoder_cannot_see_later_events():
    encoder = untrained("causal", 300)
    first, second = windows(encoder, [999]), windows(encoder, [999])
    for name in ("behaviour", "signals"):
        second[name][:, :10] = first[name][:, :10]
    with torch.no_grad():
        one, other = (encoder(*inputs.values(), slice(None)).interests for inputs in (first, second))
    np.testing.assert_allclose(one[:, :10], other[:, :10], **CLOSE)
    assert not np.allclose(one[:, 10:], other[:, 10:], **CLOSE)
