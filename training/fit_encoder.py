"""The stage that fits the encoder and the MAIL tower on each fold in turn: `python -m` this with a workspace."""

from pathlib import Path

import numpy as np
import torch

from polyrec.pipeline.bundle.graphs import COLD_TOWER, ENCODER
from polyrec.training.data.cases import Cases
from polyrec.training.data.events import Histories
from polyrec.training.fitting.encoder_trainer import EncoderTrainer
from polyrec.training.fitting.examples import Examples
from polyrec.training.fitting.export import export_encoder, export_tower
from polyrec.training.fitting.objective import Retriever
from polyrec.training.fitting.stage import DEVICE, RANK, run_stage
from polyrec.training.fitting.tower_trainer import LEAST_USERS, TowerTrainer
from polyrec.training.fitting.validation import Validation
from polyrec.training.models.encoders import ENCODERS
from polyrec.training.models.items import ItemTable
from polyrec.training.models.recipe import recipe_for
from polyrec.training.workspace import FITTED_COUNTS, FITTED_VECTORS, SAMPLE_INTERESTS, EncoderShape, Workspace

_SAMPLE_USERS = 250


def fit_encoder(workspace: Workspace) -> None:
    plan, events, inputs = (
        workspace.read_plan(),
        Histories.load(workspace.events),
        dict(np.load(workspace.encoder_inputs)),
    )
    gains, tokens, attributes = inputs["gains"], inputs["table_tokens"], inputs["attributes"]
    folds = [Examples(events, gains, ends, len(tokens), plan.repeats) for ends in inputs["fold_ends"]]
    rng, kind = np.random.default_rng(plan.seed), ENCODERS[plan.encoder]
    recipe = recipe_for(kind.causal, plan.interests, folds[0].lengths, folds[0].counts)
    items = ItemTable(torch.from_numpy(tokens), torch.from_numpy(folds[0].counts), recipe)
    if recipe.spectral_start:
        items.start_from(folds[0].spectral_directions(rng))
    trainer = EncoderTrainer(Retriever(items, kind(recipe)).to(DEVICE), plan.seed)
    validation = Validation(
        folds[0], Cases(*(inputs[f"validation_{name}"] for name in Cases._fields)), gains, plan.repeats, rng
    )

    for number, examples in enumerate(folds):
        if number:
            trainer.continue_on(examples, folds[number - 1], len(folds) - 1)
        else:
            trainer.fit(examples, validation, plan.max_epochs)
        if RANK == 0:
            retriever, folder = trainer.best.requires_grad_(False), workspace.fold(number)
            _save(retriever, validation, folder)
            np.save(folder / FITTED_COUNTS, examples.counts)
            if len(described := np.flatnonzero(attributes.any(1) & (examples.lengths > 0))) >= LEAST_USERS:
                tower = TowerTrainer(retriever, examples, attributes, plan).fit(described)
                export_tower(tower, attributes.shape[1], folder / COLD_TOWER)
    if RANK == 0:
        shape = EncoderShape(
            pooling=trainer.best.encoder.pooling, interests_per_level=recipe.interests, window=recipe.window
        )
        workspace.encoder_shape.write_text(shape.model_dump_json())


def _save(retriever: Retriever, validation: Validation, folder: Path) -> None:
    folder.mkdir()
    export_encoder(retriever.encoder, folder / ENCODER)
    np.save(folder / FITTED_VECTORS, retriever.items.everything().cpu().numpy())
    np.save(folder / SAMPLE_INTERESTS, validation.interests(retriever)[0][:_SAMPLE_USERS].flatten(0, 1).cpu().numpy())


if __name__ == "__main__":
    run_stage(fit_encoder)
