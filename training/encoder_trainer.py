"""Trains an encoder and its item table, alone or as one of torchrun's processes."""

import itertools
from collections.abc import Iterator

import numpy as np
import torch
from torch import distributed

from polyrec.training.examples import Examples
from polyrec.training.objective import Retriever, Validation
from polyrec.training.progress import say
from polyrec.training.stage import PROCESSES, RANK, Averaged

_AVERAGE_MEMORY = 0.6
_ROUND_STEPS = (40, 600)  # a round is one pass over the events, within these bounds
_MOST_ROUNDS = 40
_PATIENCE = 3
_LEAST_GAIN = 0.001
_CONTINUATION = 0.35  # of the rounds that the first fit needed


class EncoderTrainer:
    def __init__(self, retriever: Retriever, seed: int) -> None:
        self._retriever, self._recipe, self._rng = retriever, retriever.encoder.recipe, np.random.default_rng(seed)
        self._average = Averaged(retriever, _AVERAGE_MEMORY)
        ids = retriever.items.ids
        dense = [parameter for parameter in retriever.parameters() if not (ids.sparse and parameter is ids.weight)]
        groups = [
            {"params": [parameter for parameter in dense if parameter.dim() > 1]},
            {"params": [parameter for parameter in dense if parameter.dim() <= 1], "weight_decay": 0},
        ]
        rate, betas = self._recipe.learning_rate, (0.9, 0.99)
        self._optimisers: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(groups, rate, betas, weight_decay=self._recipe.weight_decay, fused=True),
            *([torch.optim.SparseAdam([ids.weight], 2 * rate, betas)] if ids.sparse else []),
        ]
        # Each process draws its own dropout, from the same starting weights.
        torch.manual_seed(seed + RANK)

    @property
    def best(self) -> Retriever:
        return self._average.network

    def fit(self, examples: Examples, validation: Validation, max_epochs: int | None) -> None:
        """Stops when validation no longer improves."""
        users = np.flatnonzero(examples.lengths > 1)
        pass_steps, batches = self._pass_steps(examples, users), self._endless(examples, users)
        self._round_steps = int(np.clip(pass_steps, *_ROUND_STEPS))
        most_rounds = max(1, max_epochs * pass_steps // self._round_steps) if max_epochs else _MOST_ROUNDS
        for done in range(1, most_rounds + 1):
            loss = self._round(examples, batches)
            recall, ndcg = validation.score(self.best)
            if RANK == 0:
                epoch = done * self._round_steps / pass_steps
                say(f"  epoch {epoch:5.1f}  loss {loss:.3f}  recall@50 {recall:.4f}  ndcg@10 {ndcg:.4f}")
            if self._average.note(recall + ndcg, _LEAST_GAIN) >= _PATIENCE:
                break
        self._average.restore_best()

    def continue_on(self, examples: Examples, before: Examples) -> None:
        """A short run on a later fold, in which users with new events count twice."""
        changed = np.flatnonzero((examples.lengths > before.lengths) & (examples.lengths > 1))
        users = np.concatenate([np.flatnonzero(examples.lengths > 1), changed])
        batches = self._endless(examples, users)
        for _ in range(max(2, round(_CONTINUATION * self._average.best_round))):
            self._round(examples, batches)

    def _pass_steps(self, examples: Examples, users: np.ndarray) -> int:
        return max(1, round(examples.lengths[users].sum() / self._recipe.stride / self._recipe.batch_examples))

    def _endless(self, examples: Examples, users: np.ndarray) -> Iterator[np.ndarray]:
        while True:
            yield from examples.batches(users, self._recipe, self._retriever.encoder.causal, self._rng)

    def _round(self, examples: Examples, batches: Iterator[np.ndarray]) -> float:
        losses = [
            self._step(examples, batch[RANK % len(batch) :: PROCESSES])
            for batch in itertools.islice(batches, self._round_steps)
        ]
        self._average.update()
        return torch.stack(losses).nanmean().item()

    def _step(self, examples: Examples, at: np.ndarray) -> torch.Tensor:
        retriever, recipe = self._retriever, self._recipe
        places = (
            slice((recipe.window - 1) % recipe.stride, None, recipe.stride)
            if retriever.encoder.causal
            else slice(-1, None)
        )
        windows, lasts = examples.windows(at), at[:, places].ravel()
        kept, targets = examples.targets(
            lasts + 1, examples.events.users[lasts], recipe.targets, recipe.target_decay, recipe.negatives, self._rng
        )
        behaviour, wanted, negatives = retriever.vectors(windows.products, targets.products, targets.negatives)
        interests, offsets, penalty = retriever.encoder(behaviour, windows.signals, windows.owners, places)
        rows = torch.from_numpy(kept).to(interests.device)
        chosen = (values.flatten(0, 1).index_select(0, rows) for values in (interests, offsets))
        loss = retriever.loss(*chosen, targets, wanted, negatives)
        retriever.zero_grad()
        (loss + penalty).backward()
        if PROCESSES > 1:
            # Adam does not depend on the gradients' scale, so their sum serves as their mean.
            pending = [
                distributed.all_reduce(p.grad, async_op=True) for p in retriever.parameters() if p.grad is not None
            ]
            for reduction in pending:
                reduction.wait()
        for optimiser in self._optimisers:
            optimiser.step()
        return loss.detach()
