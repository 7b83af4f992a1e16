"""The stage that fits the encoder and the MAIL tower on each fold in turn. A fold's folder appears when it is done."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from polyrec.pipeline.bundle.graphs import COLD_TOWER, ENCODER
from polyrec.training.data.cases import Cases
from polyrec.training.data.events import Histories
from polyrec.training.fitting.checkpoint import restored, save_checkpoint
from polyrec.training.fitting.encoder_trainer import EncoderTrainer
from polyrec.training.fitting.examples import Examples
from polyrec.training.fitting.export import export_encoder, export_tower, shape_of
from polyrec.training.fitting.objective import Retriever
from polyrec.training.fitting.stage import DEVICE, RANK, use_cores
from polyrec.training.fitting.tower_trainer import LEAST_USERS, TowerTrainer
from polyrec.training.fitting.validation import Validation
from polyrec.training.models.encoders import encoder_class
from polyrec.training.models.items import ItemTable
from polyrec.training.models.recipe import recipe_for
from polyrec.training.workspace import CHECKPOINT, FITTED_COUNTS, FITTED_VECTORS, SAMPLE_INTERESTS, Workspace

_SAMPLE_USERS = 250
_EVENTS_FOR_THREADS = 50_000  # a smaller fit is mostly start-up


def fit_encoder(workspace: Workspace) -> None:
    plan, inputs = workspace.read_plan(), workspace.read_arrays()
    events = Histories.from_arrays(inputs)
    folds = [
        Examples(events, inputs["gains"], ends, len(inputs["table_tokens"]), plan.repeats)
        for ends in inputs["fold_ends"]
    ]
    (_go_on if plan.continued else _start_afresh)(workspace, folds, inputs)


def _in_turn(folds: list[Examples]) -> Iterator[tuple[int, Examples]]:
    """After the first fold, the rest of the run goes on beside this stage and needs a core."""
    for number, examples in enumerate(folds):
        if len(examples.events.times) >= _EVENTS_FOR_THREADS:
            use_cores(left_free=min(number, 1))
        yield number, examples


def _start_afresh(workspace: Workspace, folds: list[Examples], inputs: dict[str, np.ndarray]) -> None:
    plan, attributes, first = workspace.read_plan(), inputs["attributes"], folds[0]
    rng, kind = np.random.default_rng(plan.seed), encoder_class(plan.encoder)
    recipe = recipe_for(kind.causal, plan.interests, first.lengths, first.counts)
    items = ItemTable(torch.from_numpy(inputs["table_tokens"]), torch.from_numpy(first.counts), recipe)
    if recipe.spectral_start:
        items.start_from(first.spectral_directions(rng))
    trainer = EncoderTrainer(Retriever(items, kind(recipe)).to(DEVICE), plan.seed)
    cases = Cases(*(inputs[f"validation_{name}"] for name in Cases._fields))
    validation = Validation(first, cases, inputs["gains"], plan.repeats, rng)
    for number, examples in _in_turn(folds):
        if number:
            trainer.continue_on(examples, folds[number - 1], len(folds) - 1)
        else:
            trainer.fit(examples, validation, plan.max_epochs)
        if RANK == 0:
            with workspace.finishing_fold(number, shape_of(trainer.best.encoder)) as folder:
                _save(retriever := trainer.best, examples, folder)
                sample = validation.interests(retriever)[0][:_SAMPLE_USERS]
                np.save(folder / SAMPLE_INTERESTS, sample.flatten(0, 1).cpu().numpy())
                if len(described := np.flatnonzero(attributes.any(1) & (examples.lengths > 0))) >= LEAST_USERS:
                    tower = TowerTrainer(retriever, examples, attributes, plan).fit(described)
                    export_tower(tower, attributes.shape[1], folder / COLD_TOWER)


def _go_on(workspace: Workspace, folds: list[Examples], inputs: dict[str, np.ndarray]) -> None:
    plan, known_ends = workspace.read_plan(), inputs["known_ends"]
    retriever, confidence = restored(
        workspace.start, encoder_class(plan.encoder), inputs["table_tokens"], folds[0].counts
    )
    trainer = EncoderTrainer(retriever.to(DEVICE), plan.seed, resumed_confidence=confidence)
    for number, examples in _in_turn(folds):
        trainer.take_in(examples, known_ends)
        known_ends = examples.ends
        if RANK == 0:
            with workspace.finishing_fold(number, shape_of(trainer.best.encoder)) as folder:
                _save(trainer.best, examples, folder)


def _save(retriever: Retriever, examples: Examples, folder: Path) -> None:
    export_encoder(retriever.requires_grad_(False).encoder, folder / ENCODER)
    np.save(folder / FITTED_VECTORS, retriever.items.everything().cpu().numpy())
    np.save(folder / FITTED_COUNTS, examples.counts)
    save_checkpoint(retriever, folder / CHECKPOINT)
