"""Finds how many candidates this shop's lists need from each source: the fewest that cost next to no accuracy."""

import numpy as np

from polyrec.pipeline.batch import Result
from polyrec.pipeline.candidates.pool import BEST
from polyrec.pipeline.candidates.retrieval import SOURCES, propose
from polyrec.pipeline.candidates.source import Proposals
from polyrec.pipeline.recommender import Recommender
from polyrec.training.data.cases import Cases
from polyrec.training.evaluation.metrics import LIST_LENGTH
from polyrec.training.evaluation.replay import Replay

_AFFORDABLE_LOSS = 0.01  # of the hits; the products that take the lost ones' places win about half of it back
_LEAST_HITS = 200
_MOST_CASES = 4000
_NEVER = 10**6


def choose_quotas(recommender: Recommender, replay: Replay, cases: Cases, unread: np.ndarray) -> dict[str, int]:
    """Asks once with every source at its most, and then works out which hits smaller quotas would lose."""
    cases = cases.take(np.flatnonzero(cases.cuts > replay.events.starts[cases.users])[:_MOST_CASES])
    targets, needs, weights = replay.targets(cases), [], []
    for moment in replay.moments(recommender, cases, unread):
        proposed: dict[int, list[tuple[int, Proposals]]] = {}
        for case, result in zip(moment.numbers.tolist(), moment.ask(quotas={}), strict=True):
            outcome = result.outcome
            for place, product in enumerate(result.products.tolist()):
                if product in targets[case] and outcome.batch.personal:
                    if id(outcome) not in proposed:
                        proposed[id(outcome)] = propose(recommender.model, outcome.batch, outcome.interests)
                    needs.append(_needs(result, result.chosen[place], proposed[id(outcome)]))
                    weights.append((1 + 4 / (1 + place)) / len(targets[case]))
    return _fewest(np.array(needs), np.array(weights)) if len(needs) >= _LEAST_HITS else {}


def _needs(result: Result, place: int, proposed: list[tuple[int, Proposals]]) -> np.ndarray:
    """For each source, the least quota with which it brings this candidate."""
    pool, needs = result.outcome.candidates, np.full(len(SOURCES), _NEVER)
    for number, (products, _, rule) in proposed:
        if pool.sources[place] >> number & 1:
            if not SOURCES[number].most:
                needs[number] = 0
            elif rule == BEST:
                needs[number] = (pool.scores[pool.of(result.user)] >= pool.scores[place]).sum() - LIST_LENGTH
            else:
                row = products[result.user] if products.ndim == 2 else products
                before = row[: (row == pool.products[place]).argmax()]
                needs[number] = (
                    1 + len(before) - np.isin(before, result.outcome.batch.users.blocked_for(result.user)).sum()
                )
    return needs


def _fewest(needs: np.ndarray, weights: np.ndarray) -> dict[str, int]:
    """Again and again, cuts the quota whose cut loses the least for each candidate that it saves."""
    quotas, least = np.array([each.most for each in SOURCES]), np.array([each.least for each in SOURCES])

    def loss(trial: np.ndarray) -> float:
        return float(weights[(needs > trial).all(1)].sum() / weights.sum())

    start = loss(quotas)
    while True:
        cuts = np.maximum(quotas - np.diag(np.maximum(quotas // 3, 4)), least)
        options = [
            ((loss(cut) - loss(quotas)) / (quotas - cut).sum(), -(quotas - cut).sum(), number)
            for number, cut in enumerate(cuts)
            if (cut < quotas).any() and loss(cut) - start <= _AFFORDABLE_LOSS
        ]
        if not options:
            return {each.name: quota for each, quota in zip(SOURCES, quotas.tolist(), strict=True) if each.most}
        quotas = cuts[min(options)[2]]
