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

_AFFORDABLE_LOSS = 0.005
_DOUBT = 0.05  # of the hits that a cut loses, which count although others replace them: that may be luck
_LEAST_HITS = 200
_MOST_CASES = 4000
_CONSIDERED = 4 * LIST_LENGTH  # of each case's candidates, the best
_NEVER = np.iinfo(np.int16).max
_PLACES = np.arange(_CONSIDERED + 1)
_WORTH = np.where(_PLACES <= LIST_LENGTH, 1 + 4 / _PLACES.clip(1), 0)  # of a hit, by its place from 1


def choose_quotas(recommender: Recommender, replay: Replay, cases: Cases, unread: np.ndarray) -> dict[str, int]:
    """Asks once with every source at its most, and then works out the lists that smaller quotas would give."""
    cases = cases.take(np.flatnonzero(cases.cuts > replay.events.starts[cases.users])[:_MOST_CASES])
    targets = replay.targets(cases)
    needs = np.full((len(SOURCES), len(targets), _CONSIDERED), _NEVER, np.int16)
    gains = np.zeros(needs.shape[1:])
    for moment in replay.moments(recommender, cases, unread):
        proposed: dict[int, list[tuple[int, Proposals]]] = {}
        for case, result in zip(moment.numbers.tolist(), moment.ask(quotas={}), strict=True):
            outcome, own = result.outcome, result.outcome.candidates.of(result.user)
            best = own.start + np.argsort(-outcome.scores[own], kind="stable")[:_CONSIDERED]
            hits = np.isin(outcome.candidates.products[best], list(targets[case]))
            if hits.any() and outcome.batch.personal:
                if id(outcome) not in proposed:
                    proposed[id(outcome)] = propose(recommender.model, outcome.batch, outcome.interests)
                needs[:, case, : len(best)] = _needs(result, best, proposed[id(outcome)])
                gains[case, : len(best)] = hits / len(targets[case])
    return fewest_quotas(needs, gains) if np.count_nonzero(gains[:, :LIST_LENGTH]) >= _LEAST_HITS else {}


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


def fewest_quotas(needs: np.ndarray, gains: np.ndarray) -> dict[str, int]:
    """Again and again, cuts the quota whose cut loses the least for each candidate that it saves.

    needs: [sources, cases, candidates], and gains: [cases, candidates], both in the ranker's order.
    """
    quotas, least = np.array([each.most for each in SOURCES]), np.array([each.least for each in SOURCES])
    hits = np.nonzero(gains)
    at_most = gains[hits] * _WORTH[hits[1] + 1]

    def loss(trial: np.ndarray) -> float:
        kept = (needs <= trial.astype(np.int16)[:, None, None]).any(0)
        left = (gains[hits] * kept[hits] * _WORTH[kept.cumsum(1, dtype=np.int16)[hits]]).sum()
        return float((_DOUBT * at_most[~kept[hits]].sum() - left) / at_most.sum())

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
