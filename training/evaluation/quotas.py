"""Finds how many candidates this shop's lists need from each source: the fewest that cost next to no accuracy."""

import numpy as np
from scipy.special import softmax

from polyrec.pipeline.batch import Result
from polyrec.pipeline.candidates.pool import BEST
from polyrec.pipeline.candidates.retrieval import SOURCES, propose
from polyrec.pipeline.candidates.source import Proposals
from polyrec.pipeline.recommender import Recommender
from polyrec.training.data.cases import Cases
from polyrec.training.evaluation.metrics import LIST_LENGTH
from polyrec.training.evaluation.replay import Replay

_AFFORDABLE_LOSS = 0.005
_LEAST_CASES, _MOST_CASES = 200, 1500
_CONSIDERED = 4 * LIST_LENGTH  # of each case's candidates, the best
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
        proposed: dict[int, list[tuple[int, Proposals]]] = {}
        for case, result in zip(moment.numbers.tolist(), moment.ask(quotas={}), strict=True):
            outcome, own = result.outcome, result.outcome.candidates.of(result.user)
            best = own.start + np.argsort(-outcome.scores[own], kind="stable")[:_CONSIDERED]
            if len(best) and outcome.batch.personal:
                if id(outcome) not in proposed:
                    proposed[id(outcome)] = propose(recommender.model, outcome.batch, outcome.interests)
                needs[:, case, : len(best)] = _needs(result, best, proposed[id(outcome)])
                chances[case, : len(best)] = softmax(outcome.scores[best])
    return fewest_quotas(needs, chances) if chances.any() else {}


def _needs(result: Result, places: np.ndarray, proposed: list[tuple[int, Proposals]]) -> np.ndarray:
    """[sources, places]: the least quota with which the source brings that candidate."""
    pool, user, needs = result.outcome.candidates, result.user, np.full((len(SOURCES), len(places)), _NEVER)
    for number, (products, _, rule) in proposed:
        if not len(brought := np.flatnonzero(pool.sources[places] >> number & 1)):
            continue
        if not SOURCES[number].most:
            needs[number, brought] = 0
        elif rule == BEST:
            needs[number, brought] = (pool.scores[pool.of(user)] >= pool.scores[places[brought], None]).sum(
                1
            ) - LIST_LENGTH
        else:
            row, blocked = (
                products[user] if products.ndim == 2 else products,
                result.outcome.batch.users.blocked_for(user),
            )
            row = row[: 2 * SOURCES[number].most + len(blocked)]
            found = row[~np.isin(row, blocked)] == pool.products[places[brought], None]
            needs[number, brought] = np.where(found.any(1), 1 + found.argmax(1), SOURCES[number].most)
    return needs


def fewest_quotas(needs: np.ndarray, chances: np.ndarray) -> dict[str, int]:
    """Again and again, cuts the quota whose cut loses the least for each candidate that it saves.

    needs: [sources, cases, candidates], and chances: [cases, candidates], both in the ranker's order.
    """
    quotas, least = np.array([each.most for each in SOURCES]), np.array([each.least for each in SOURCES])
    at_most = (chances @ _WORTH[1:]).sum()

    def loss(trial: np.ndarray) -> float:
        kept = (needs <= trial.astype(np.int16)[:, None, None]).any(0)
        return float(1 - (chances * _WORTH[kept * kept.cumsum(1, dtype=np.int16)]).sum() / at_most)

    start = present = loss(quotas)
    while True:
        cuts = [cut for cut in np.maximum(quotas - np.diag(np.maximum(quotas // 3, 4)), least) if (cut < quotas).any()]
        options = [
            ((after - present) / (quotas - cut).sum(), -(quotas - cut).sum(), number, after)
            for number, cut in enumerate(cuts)
            if (after := loss(cut)) - start <= _AFFORDABLE_LOSS
        ]
        if not options:
            return {each.name: quota for each, quota in zip(SOURCES, quotas.tolist(), strict=True) if each.most}
        *_, number, present = min(options)
        quotas = cuts[number]
