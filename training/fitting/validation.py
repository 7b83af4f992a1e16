"""The score that stops an encoder's training."""

import numpy as np
import torch
from torch import Tensor

from polyrec.training.data.cases import Cases
from polyrec.training.data.events import spans
from polyrec.training.evaluation.metrics import ndcg_at_ten
from polyrec.training.fitting.examples import Examples, tensor
from polyrec.training.fitting.objective import Retriever

_FEWEST_CASES, _MOST_CASES, _MOST_SCORES = 400, 4000, 60_000_000
_CHUNK, _WINDOWS_AT_ONCE = 16, 64  # so that their arrays stay in the processor's cache
_SHORTLIST, _LIST = 150, 50


class Validation:
    """Held-out cases, scored over the whole catalogue."""

    def __init__(self, examples: Examples, cases: Cases, gains: np.ndarray, repeats: bool, rng: np.random.Generator):
        events, self._examples, self._repeats = examples.events, examples, repeats
        most = int(np.clip(_MOST_SCORES // len(examples.counts), _FEWEST_CASES, _MOST_CASES))
        self._cases = cases = cases.take(cases.cuts > events.starts[cases.users]).sample(most, rng)
        later, owners = spans(cases.cuts, cases.ends), np.repeat(np.arange(len(cases.cuts)), cases.ends - cases.cuts)
        self._wanted = np.unique(self._pairs(owners, events.products[later])[gains[later] > 0])
        self._sizes = np.bincount(self._wanted // len(examples.counts), minlength=len(cases.cuts)).clip(min=1)

    @torch.no_grad()
    def interests(self, retriever: Retriever) -> tuple[Tensor, Tensor]:
        windows = self._examples.windows_before(self._cases.cuts, retriever.encoder.recipe.window)
        (behaviour,) = retriever.vectors(windows.products)
        parts = (each.split(_WINDOWS_AT_ONCE) for each in (behaviour, windows.signals, windows.owners))
        interests, offsets = zip(*map(retriever.encoder.at_end, *parts), strict=True)
        return torch.cat(interests), torch.cat(offsets)

    @torch.no_grad()
    def score(self, retriever: Retriever) -> tuple[float, float]:
        """Recall@50 and NDCG@10."""
        table, (interests, offsets), lists = retriever.items.everything(), self.interests(retriever), []
        for first in range(0, len(interests), _CHUNK):
            part = slice(first, first + _CHUNK)
            logits = (interests[part] @ table.T).add_(offsets[part, :, None])
            # As in serving, only what some interest likes is scored in full.
            best, products = self._hide_seen(logits.amax(1), self._cases.take(part)).topk(min(_SHORTLIST, len(table)))
            scores = retriever.encoder.scores(logits.gather(2, products[:, None].expand(-1, logits.shape[1], -1)))
            order = scores.masked_fill_(best.isinf(), -torch.inf).argsort(descending=True)
            lists.append(products.gather(1, order[:, :_LIST]))
        hits = np.isin(self._pairs(np.arange(len(interests))[:, None], torch.cat(lists).cpu().numpy()), self._wanted)
        return float((hits.sum(1) / self._sizes).mean()), float(ndcg_at_ten(hits, self._sizes).mean())

    def _hide_seen(self, scores: Tensor, cases: Cases) -> Tensor:
        if not self._repeats:
            events = self._examples.events
            starts = events.starts[cases.users]
            rows = np.repeat(np.arange(len(starts)), cases.cuts - starts)
            scores[tensor(rows), tensor(events.products[spans(starts, cases.cuts)])] = -torch.inf
        return scores

    def _pairs(self, cases: np.ndarray, products: np.ndarray) -> np.ndarray:
        return cases * len(self._examples.counts) + products
