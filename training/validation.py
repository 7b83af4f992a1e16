"""The score that stops an encoder's training."""

import numpy as np
import torch
from torch import Tensor

from polyrec.training.events import spans
from polyrec.training.examples import Examples, tensor
from polyrec.training.objective import Retriever
from polyrec.training.splits import Cases
from polyrec.training.stage import DEVICE

_MOST_CASES = 4000
_MOST_RIVALS = 20_000
_MOST_SCORES = 40_000_000
_CHUNK = 16


class Validation:
    """Recall@50 plus NDCG@10 on held-out cases, among all products or a large sample of them."""

    def __init__(self, examples: Examples, cases: Cases, gains: np.ndarray, repeats: bool, rng: np.random.Generator):
        events, self._examples = examples.events, examples
        most = min(_MOST_CASES, _MOST_SCORES // min(np.count_nonzero(examples.counts), 2 * _MOST_RIVALS))
        self.cases = cases = cases.take(cases.cuts > events.starts[cases.users]).sample(most, rng)
        later = spans(cases.cuts, cases.ends)
        self._rivals = np.union1d(
            rng.permutation(np.flatnonzero(examples.counts))[:_MOST_RIVALS], events.products[later]
        )
        columns = np.full(len(examples.counts), len(self._rivals))
        columns[self._rivals] = np.arange(len(self._rivals))

        def marks(firsts: np.ndarray, ends: np.ndarray, counts: np.ndarray) -> Tensor:
            at, matrix = spans(firsts, ends), np.zeros((len(firsts), len(self._rivals) + 1), np.bool_)
            matrix[
                np.repeat(np.arange(len(firsts)), ends - firsts)[counts[at]], columns[events.products[at[counts[at]]]]
            ] = True
            return tensor(matrix[:, :-1])

        self._wanted = marks(cases.cuts, cases.ends, gains > 0)
        self._hidden = marks(events.starts[cases.users], cases.cuts, np.full(len(gains), not repeats))

    @torch.no_grad()
    def interests(self, retriever: Retriever) -> tuple[Tensor, Tensor]:
        windows = self._examples.windows_before(self.cases.cuts, retriever.encoder.recipe.window)
        (behaviour,) = retriever.vectors(windows.products)
        return retriever.encoder.at_end(behaviour, windows.signals, windows.owners)

    @torch.no_grad()
    def score(self, retriever: Retriever) -> tuple[float, float]:
        (rivals,), (interests, offsets), hits = retriever.vectors(self._rivals), self.interests(retriever), []
        for first in range(0, len(interests), _CHUNK):
            part = slice(first, first + _CHUNK)
            scores = retriever.encoder.scores((interests[part] @ rivals.T).add_(offsets[part, :, None]))
            best = scores.masked_fill_(self._hidden[part], -torch.inf).topk(min(50, len(rivals))).indices
            hits.append(self._wanted[part].gather(1, best).float())
        found, sizes = torch.cat(hits), self._wanted.sum(1).clamp(min=1)
        discounts = 1 / torch.log2(torch.arange(min(10, len(rivals)), device=DEVICE) + 2.0)
        ideal = discounts.cumsum(0)[sizes.clamp(max=len(discounts)) - 1]
        return (found.sum(1) / sizes).mean().item(), ((found[:, :10] * discounts).sum(1) / ideal).mean().item()
