"""Trains the MAIL tower against an encoder and its item table, which it leaves unchanged."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from polyrec.pipeline.users.window import SIGNALS
from polyrec.training.data.cases import NEWCOMER_EVENTS
from polyrec.training.fitting.examples import Examples, tensor
from polyrec.training.fitting.objective import Retriever
from polyrec.training.fitting.stage import DEVICE, Averaged
from polyrec.training.models.mail import VIRTUAL_EVENTS, ZeroShotTower
from polyrec.training.workspace import Plan

LEAST_USERS = 10
_BATCH = 128
_ROUND_STEPS, _MOST_ROUNDS, _PATIENCE = 15, 40, 4
_NEGATIVES = 1024
_UNKNOWN_RATE = 0.05  # so that unknown and missing values mean something when they come
_MAIL_WEIGHT = 0.1


class TowerTrainer:
    def __init__(self, retriever: Retriever, examples: Examples, attributes: np.ndarray, plan: Plan) -> None:
        self._retriever, self._examples, self._attributes = retriever, examples, attributes
        self._unknowns, self._rng = np.array(plan.attribute_unknowns), np.random.default_rng(plan.seed)
        self._tower = ZeroShotTower(plan.attribute_tokens, attributes.shape[1]).to(DEVICE)
        self._imputer_optimiser = torch.optim.AdamW(
            self._tower.imputer.parameters(), 0.002, weight_decay=0.05, fused=True
        )
        self._embedding_optimiser = torch.optim.AdamW(
            self._tower.attributes.parameters(), 0.01, weight_decay=0.2, fused=True
        )
        # What a user would choose with their history erased: their first events or, where time matters, their last.
        starts = examples.events.starts[:-1]
        self._firsts = np.maximum(starts, examples.ends - NEWCOMER_EVENTS) if plan.split == "time" else starts

    def fit(self, users: np.ndarray) -> ZeroShotTower:
        users = self._rng.permutation(users)
        held_out, taught = np.split(users, [min(max(2, len(users) // 8), 2000)])
        average = Averaged(self._tower, memory=0.7)
        for _ in range(_MOST_ROUNDS):
            for _ in range(_ROUND_STEPS):
                self._step(self._rng.choice(taught, _BATCH))
            average.update()
            with torch.no_grad():
                loss = self._retrieval_loss(
                    average.network, held_out, self._attributes[held_out], np.random.default_rng(0)
                )
            if average.note(-loss.item(), least_gain=0.001) >= _PATIENCE:
                break
        average.restore_best()
        return average.network

    def _step(self, users: np.ndarray) -> None:
        """MAIL's own loss reaches only the imputer; the attribute embeddings learn from retrieval alone."""
        tower, draws = self._tower, self._rng.random(self._attributes[users].shape)
        tokens = np.where(draws < _UNKNOWN_RATE, self._unknowns * (draws < _UNKNOWN_RATE / 2), self._attributes[users])
        at = self._firsts[users, None] + np.arange(VIRTUAL_EVENTS)
        present = at < self._examples.ends[users, None]
        (behaviour,) = self._retriever.vectors(self._examples.events.products[at * present])
        imputing = tower.imputer.loss(
            tower.attributes(tensor(tokens)).detach(), behaviour, tensor(present).float()[..., None]
        )
        tower.zero_grad()
        (_MAIL_WEIGHT * imputing + self._retrieval_loss(tower, users, tokens, self._rng)).backward()
        self._imputer_optimiser.step()
        self._embedding_optimiser.step()

    def _retrieval_loss(
        self, tower: ZeroShotTower, users: np.ndarray, tokens: np.ndarray, rng: np.random.Generator
    ) -> Tensor:
        encoder, firsts = self._retriever.encoder, self._firsts[users, None]
        recipe = replace(encoder.recipe, target_decay=1.0, heavy_user_discount=0.0, negatives=_NEGATIVES)
        targets = self._examples.targets(firsts + np.arange(NEWCOMER_EVENTS), firsts, users[:, None], recipe, rng)
        padding = recipe.window - VIRTUAL_EVENTS
        behaviour = functional.pad(tower(tensor(tokens)), (0, 0, padding, 0))
        present = functional.pad(torch.ones(len(users), VIRTUAL_EVENTS, device=DEVICE), (padding, 0))
        interests, offsets, _ = encoder(
            behaviour, torch.zeros(*present.shape, SIGNALS, device=DEVICE), present, slice(-1, None)
        )
        wanted, negatives = self._retriever.vectors(targets.products, targets.negatives)
        return self._retriever.loss(interests, offsets, targets._replace(unseen=None), wanted, negatives)
