"""Trains an encoder and its item table, alone or as one of torchrun's processes."""

import itertools
import math
import sys
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, distributed

from polyrec.core.progress import report_progress, say
from polyrec.training.fitting.examples import Examples
from polyrec.training.fitting.objective import Retriever
from polyrec.training.fitting.stage import PROCESSES, RANK, Averaged
from polyrec.training.fitting.validation import Validation

_ROUNDS = 24  # in a recipe's steps; the average of the weights moves after each
_AVERAGE_MEMORY = 0.8
_ROUNDS_PER_CHECK = 2
_MOST_ROUNDS, _MOST_COSTLY_ROUNDS = 2 * _ROUNDS, 18  # further steps do more good on the later folds
_PATIENCE = 4  # rounds
_LEAST_GAIN = 0.002
_CHEAP_STEPS = 1500
_CONTINUATION = 0.8  # of the rounds that the first fit needed, or all of them while that is cheap
_RESUMED_EFFORT = 2.5  # a new event gets this many times the steps that it would in a full run
_RESUMED_RATE, _RESUMED_ROUNDS = 0.5, 8
_CONFIDENCES = (0.75, 0.55, 0.4, 0.3, 0.2)
_SCALAR_RATE, _NETWORK_DECAY, _BETAS = 0.004, 0.05, (0.9, 0.99)

Batches = Iterator[tuple[Examples, np.ndarray]]


def _optimisers(retriever: Retriever) -> list[torch.optim.Optimizer]:
    items, recipe, network = retriever.items, retriever.encoder.recipe, list(retriever.encoder.parameters())
    groups: list[dict] = [
        {"params": [p for p in network if p.dim() > 1], "lr": recipe.network_rate, "weight_decay": _NETWORK_DECAY},
        {"params": [*(p for p in network if p.dim() <= 1), items.popularity_slope], "lr": _SCALAR_RATE},
        {"params": [items.content.weight], "lr": recipe.table_rate, "weight_decay": recipe.weight_decay},
    ]
    ids: dict = {"params": [items.ids.weight], "lr": recipe.table_rate}
    biases: dict = {"params": [items.biases.weight], "lr": _SCALAR_RATE}
    if not items.sparse:
        groups += [ids | {"weight_decay": recipe.weight_decay}, biases]
    dense = torch.optim.AdamW(groups, betas=_BETAS, weight_decay=0, fused=True)
    return [dense, torch.optim.SparseAdam([ids, biases], betas=_BETAS)] if items.sparse else [dense]


class EncoderTrainer:
    def __init__(self, retriever: Retriever, seed: int, resumed_confidence: float | None = None) -> None:
        self._retriever, self._recipe = retriever, retriever.encoder.recipe
        self._average, self._optimisers = Averaged(retriever, _AVERAGE_MEMORY), _optimisers(retriever)
        if resumed_confidence:
            self._average.trust_start()
            self.best.encoder.confidence = resumed_confidence
        self._groups = [group for optimiser in self._optimisers for group in optimiser.param_groups]
        self._rates = [group["lr"] * (_RESUMED_RATE if resumed_confidence else 1) for group in self._groups]
        self._round_steps = math.ceil(retriever.encoder.planned_steps / _ROUNDS)
        # All processes cut the same batches and take a part of each, with their own dropout.
        self._rng = np.random.default_rng(seed)
        torch.manual_seed(seed + RANK)

    @property
    def best(self) -> Retriever:
        return self._average.network

    def fit(self, examples: Examples, validation: Validation, max_epochs: int | None) -> None:
        """Stops when validation no longer improves."""
        epoch_steps = max(1, examples.lengths.sum() / self._recipe.stride / self._recipe.step_examples)
        rounds = int(np.clip(_CHEAP_STEPS // self._round_steps, _MOST_COSTLY_ROUNDS, _MOST_ROUNDS))
        if max_epochs:
            self._round_steps = min(self._round_steps, math.ceil(max_epochs * epoch_steps / _ROUNDS_PER_CHECK))
            rounds = min(rounds, math.ceil(max_epochs * epoch_steps / self._round_steps))
        batches = self._batches(examples, np.flatnonzero(examples.lengths > 1))
        for done in range(1, rounds + 1):
            loss = self._round(batches)
            report_progress(done, max(min(rounds, _ROUNDS), done + 1))
            if done % _ROUNDS_PER_CHECK and done < rounds:
                continue
            recall, ndcg = validation.score(self.best)
            if RANK == 0:
                epoch = done * self._round_steps / epoch_steps
                say(f"  epoch {epoch:5.1f}  loss {loss:.3f}  recall@50 {recall:.4f}  ndcg@10 {ndcg:.4f}")
            if self._average.note(recall + ndcg, _LEAST_GAIN) >= _PATIENCE:
                break
        self._average.restore_best()
        self._calibrate(validation)

    def _calibrate(self, validation: Validation) -> None:
        """Vectors fit their own users better than others, so training trusts them too much against popularity."""
        encoder, best = self.best.encoder, self._average.best_score
        for confidence in _CONFIDENCES:
            before, encoder.confidence = encoder.confidence, confidence
            if (score := sum(validation.score(self.best))) < best + _LEAST_GAIN:
                encoder.confidence = before
                break
            best = score
        if RANK == 0:
            say(f"  confidence {encoder.confidence:g}")

    def continue_on(self, examples: Examples, before: Examples, folds: int) -> None:
        """A short run on the next of `folds` later folds, in which users with new events count twice."""
        for retriever in (self._retriever, self.best):
            retriever.items.recount(torch.from_numpy(examples.counts * before.counts.sum() / examples.counts.sum()))
        changed = np.flatnonzero((examples.lengths > before.lengths) & (examples.lengths > 1))
        batches = self._batches(examples, np.concatenate([np.flatnonzero(examples.lengths > 1), changed]))
        needed = self._average.best_round
        rounds = max(_CONTINUATION * needed, min(needed, _CHEAP_STEPS / self._round_steps))
        for _ in self._settling(max(2, round(rounds / folds))):
            self._round(batches)

    def take_in(self, examples: Examples, known_ends: np.ndarray) -> None:
        """A run in proportion to the events past `known_ends`, half of it on the users who had them."""
        active, new = examples.lengths > 1, (examples.ends - known_ends).clip(min=0)
        everyone, changed = np.flatnonzero(active), np.flatnonzero(active & (new > 0))
        streams = [self._batches(examples, users) for users in (everyone, changed) if len(users)]
        batches = (next(stream) for stream in itertools.cycle(streams))
        steps = _RESUMED_EFFORT * self._retriever.encoder.planned_steps * new.sum() / examples.lengths.sum()
        self._round_steps = math.ceil(steps / _RESUMED_ROUNDS)
        for done in self._settling(_RESUMED_ROUNDS):
            self._round(batches)
            report_progress(done + 1, _RESUMED_ROUNDS)

    def _settling(self, rounds: int) -> Iterator[int]:
        """Counts rounds, and lets the learning rates fall through the second half of them."""
        for done in range(rounds):
            for group, rate in zip(self._groups, self._rates, strict=True):
                group["lr"] = rate * min(1.0, 2 * (rounds - done) / (rounds + 1))
            yield done

    def _batches(self, examples: Examples, users: np.ndarray) -> Batches:
        share, causal = self._recipe.backwards_share, self._retriever.encoder.causal
        sources = [examples, examples.backwards()] if share else [examples]
        streams = [source.batches(users, self._recipe, causal, self._rng) for source in sources]
        while True:
            which = int(self._rng.random() < share)
            at = next(streams[which])
            yield sources[which], at[RANK % len(at) :: PROCESSES]

    def _round(self, batches: Batches) -> float:
        losses = [self._step(*next(batches)) for _ in range(self._round_steps)]
        self._average.update()
        if not math.isfinite(loss := torch.stack(losses).mean().item()):
            sys.exit("The encoder's loss is no longer a number. Train with another --seed.")
        return loss

    def _step(self, examples: Examples, at: np.ndarray) -> Tensor:
        retriever, recipe = self._retriever, self._recipe
        first = (recipe.window - 1) % recipe.stride if retriever.encoder.causal else recipe.window - 1
        places = slice(first, None, recipe.stride)
        later = np.concatenate([at[:, first + 1 :], at[:, -1:] + 1 + np.arange(recipe.targets)], 1)
        windows = examples.windows(at)
        targets = examples.targets(later, at[:, places] + 1, examples.events.users[at[:, places]], recipe, self._rng)
        behaviour, wanted, negatives = retriever.vectors(windows.products, targets.products, targets.negatives)
        interests, offsets, penalty = retriever.encoder(behaviour, windows.signals, windows.owners, places)
        loss = retriever.loss(interests, offsets, targets, wanted, negatives)
        retriever.zero_grad()
        (loss + penalty).backward()
        if PROCESSES > 1:
            # Adam does not depend on the gradients' scale, so their sum serves as their mean.
            gradients = [parameter.grad for parameter in retriever.parameters() if parameter.grad is not None]
            for reduction in [distributed.all_reduce(gradient, async_op=True) for gradient in gradients]:
                reduction.wait()
        for optimiser in self._optimisers:
            optimiser.step()
        return loss.detach()
