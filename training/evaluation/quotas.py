"""Finds how many candidates this shop's lists need from each source: the fewest that cost next to no accuracy."""

from collections.abc import Iterator

import numpy as np
from scipy.special import softmax

from polyrec.pipeline.batch import Outcome
from polyrec.pipeline.bundle.model import Model
from polyrec.pipeline.candidates.pool import Candidates
from polyrec.pipeline.candidates.retrieval import SOURCES, retrieve
from polyrec.pipeline.recommender import Recommender
from polyrec.training.data.cases import Cases
from polyrec.training.evaluation.metrics import LIST_LENGTH
from polyrec.training.evaluation.replay import Replay

_AFFORDABLE_LOSS = 0.005
_LEAST_CASES, _MOST_CASES = 200, 1500
_CONSIDERED = 4 * LIST_LENGTH  # of each case's candidates, the best
_MOST, _LEAST = np.array([(each.most, each.least) for each in SOURCES], np.int16).T
_NEVER = np.iinfo(np.int16).max
_PLACES = np.arange(_CONSIDERED + 1)
_WORTH = np.where((_PLACES > 0) & (_PLACES <= LIST_LENGTH), 1 + 4 / _PLACES.clip(1), 0)  # of a hit, by its place from 1


def choose_quotas(recommender: Recommender, replay: Replay, cases: Cases, unread: np.ndarray) -> dict[str, int]:
    """Asks once with every source at its most, and then works out the lists that smaller quotas would give.

    Those are judged by the chances that the ranker gives their products, since real hits are too few to show a loss.
    """
    cases = cases.take(np.flatnonzero(cases.cuts > replay.events.starts[cases.users])[:_MOST_CASES])
    if len(cases.cuts) < _LEAST_CASES:
        return {}
    needs = np.full((len(SOURCES), len(cases.cuts), _CONSIDERED), _NEVER, np.int16)
    chances = np.zeros(needs.shape[1:])
    for moment in replay.moments(recommender, cases, unread):
        results = moment.ask(quotas={})
        outcomes = {id(outcome): outcome for outcome, _ in results if outcome.batch.personal}
        pools = {key: list(_smaller_pools(recommender.model, outcome)) for key, outcome in outcomes.items()}
        for case, (outcome, user) in zip(moment.numbers.tolist(), results, strict=True):
            own = outcome.candidates.of(user)
            best = own.start + np.argsort(-outcome.scores[own], kind="stable")[:_CONSIDERED]
            if len(best) and id(outcome) in pools:
                needs[:, case, : len(best)] = _needs(outcome.candidates.products[best], user, pools[id(outcome)])
                chances[case, : len(best)] = softmax(outcome.scores[best])
    return fewest_quotas(needs, chances) if chances.any() else {}


def _cut(quotas: np.ndarray) -> np.ndarray:
    return np.maximum(quotas - np.maximum(quotas // 3, 4), _LEAST)


def _by_name(quotas: np.ndarray) -> dict[str, int]:
    return {each.name: quota for each, quota in zip(SOURCES, quotas.tolist(), strict=True) if each.most}


def _smaller_pools(model: Model, outcome: Outcome) -> Iterator[tuple[np.ndarray, Candidates]]:
    """The quotas and the candidates at the most, and after each cut of all quotas."""
    yield (quotas := _MOST), outcome.candidates
    while (quotas > _LEAST).any():
        quotas = _cut(quotas)
        yield quotas, retrieve(model, outcome.batch._replace(quotas=_by_name(quotas)), outcome.interests)


def _needs(products: np.ndarray, user: int, pools: list[tuple[np.ndarray, Candidates]]) -> np.ndarray:
    """[sources, products]: the least quota with which the source brings the product."""
    needs, numbers = np.full((len(SOURCES), len(products)), _NEVER), np.arange(len(SOURCES))[:, None]
    for quotas, pool in pools:
        own, tags = pool.of(user), np.zeros(len(products), np.int32)
        _, wanted, found = np.intersect1d(products, pool.products[own], assume_unique=True, return_indices=True)
        tags[wanted] = pool.sources[own][found]
        needs = np.where(tags >> numbers & 1, quotas[:, None], needs)
    return needs


def fewest_quotas(needs: np.ndarray, chances: np.ndarray) -> dict[str, int]:
    """Again and again, cuts the quota whose cut loses the least for each candidate that it saves.

    needs: [sources, cases, candidates], and chances: [cases, candidates], both in the ranker's order.
    """
    quotas, at_most = _MOST, (chances @ _WORTH[1:]).sum()

    def loss(trial: np.ndarray) -> float:
        kept = (needs <= trial[:, None, None]).any(0)
        return float(1 - (chances * _WORTH[kept * kept.cumsum(1, dtype=np.int16)]).sum() / at_most)

    start = present = loss(quotas)
    while True:
        cuts = [cut for cut in quotas - np.diag(quotas - _cut(quotas)) if (cut < quotas).any()]
        options = [
            ((after - present) / (quotas - cut).sum(), -(quotas - cut).sum(), number, after)
            for number, cut in enumerate(cuts)
            if (after := loss(cut)) - start <= _AFFORDABLE_LOSS
        ]
        if not options:
            return _by_name(quotas)
        *_, number, present = min(options)
        quotas = cuts[number]
