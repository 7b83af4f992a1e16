"""The stage that stands in for fitting where there are too few events: its interests are clusters of the history."""

import torch

from polyrec.pipeline.bundle.graphs import ENCODER
from polyrec.training.fitting.export import export_encoder, shape_of
from polyrec.training.fitting.stage import run_stage
from polyrec.training.models.causal import Causal
from polyrec.training.models.recipe import recipe_without_events
from polyrec.training.workspace import Workspace


def export_unfitted(workspace: Workspace) -> None:
    recipe = recipe_without_events(workspace.read_plan().interests)
    encoder = Causal(recipe)
    for layer in (encoder.signals, encoder.salience, encoder.adjustment):
        for parameter in layer.parameters():
            torch.nn.init.zeros_(parameter)
    with workspace.finishing_fold(0, shape_of(encoder)) as folder:
        export_encoder(encoder, folder / ENCODER)


if __name__ == "__main__":
    run_stage(export_unfitted)
