"""The ranker's training examples: what the serving pipeline retrieved, and which of it the user went on to choose."""

from collections import defaultdict

import numpy as np

from polyrec.core.bundle import RankerInputs
from polyrec.pipeline.batch import Outcome
from polyrec.pipeline.rank.features.definition import Inputs
from polyrec.pipeline.rank.features.table import USER_FEATURES, FeatureTable, candidate_features, names_of
from polyrec.pipeline.recommender import Recommender
from polyrec.training.build.assembly import Assembly
from polyrec.training.data.cases import Cases
from polyrec.training.data.corpus import Corpus
from polyrec.training.evaluation.replay import Replay

EXAMPLE_SIZE = 96  # candidates kept of each list
_MOST_CHOSEN, _HARDEST = 32, 40
_GUIDES = (
    "retrieval",
    "popular_now",
    "follower_lift",
    "own_older",
    "words_mean",
)  # candidates high in any are the hard ones


def fit_ranker(assembly: Assembly, corpus: Corpus, seed: int) -> None:
    """On the first fold's examples, if there are any."""
    split, workspace, rng = corpus.split, assembly.workspace, np.random.default_rng(seed)
    cases, replayed = split.examples.joined(split.late_examples), corpus.replayed_after(split.folds[0])
    names, examples = ranker_examples(Recommender(workspace.fold(0)), corpus.replay, cases, replayed, rng)
    if len(numbers := examples.pop("case", np.zeros(0, np.int64))):
        people, late = cases.users[numbers], numbers >= len(split.examples.users)
        np.savez(workspace.ranker_examples, allow_pickle=False, person=people, late=late, **examples)
        del examples
        workspace.ranker_inputs.write_text(names.model_dump_json())
        workspace.run_stage("fitting.fit_ranker")
        assembly.settle(ranker=RankerInputs.model_validate_json(workspace.ranker_inputs.read_bytes()))


def ranker_examples(
    recommender: Recommender, replay: Replay, cases: Cases, unread: np.ndarray, rng: np.random.Generator
) -> tuple[RankerInputs, dict[str, np.ndarray]]:
    """The features' names, and arrays with a row for every case that has a chosen candidate."""
    model, targets = recommender.model, replay.targets(cases)
    groups, user_groups = (
        [group for group in side if len(unread) or not group.live]
        for side in (candidate_features(model.manifest), USER_FEATURES)
    )
    names = RankerInputs(candidates=names_of(groups), users=names_of(user_groups))
    of_candidates, of_users = FeatureTable(groups, names.candidates), FeatureTable(USER_FEATURES, names.users)
    guides = [names.candidates.index(name) for name in _GUIDES if name in names.candidates]
    features = np.empty((len(targets), EXAMPLE_SIZE, len(names.candidates)), np.float16)
    rows: dict[str, list] = defaultdict(list)

    def tables(outcome: Outcome) -> tuple[np.ndarray, np.ndarray]:
        inputs = Inputs(model, outcome.batch.users, outcome.interests, outcome.candidates)
        return of_candidates.of(inputs, len(outcome.scores)), of_users.of(inputs, len(outcome.batch.sizes))

    for moment in replay.moments(recommender, cases, unread):
        results = moment.ask(quotas={})
        computed = {key: tables(outcome) for key, outcome in {id(r.outcome): r.outcome for r in results}.items()}
        for case, (outcome, user) in zip(moment.numbers.tolist(), results, strict=True):
            own, wanted, (candidates, users) = outcome.candidates.of(user), targets[case], computed[id(outcome)]
            gains = np.array(
                [wanted.get(product, 0) for product in outcome.candidates.products[own].tolist()], np.float32
            )
            if gains.any() and not gains.all():
                kept, stands_for = _sample(gains, candidates[own, guides], rng)
                features[len(rows["case"])] = candidates[own][kept]
                rows["log_weights"].append(np.log(stands_for))
                rows["gains"].append(gains[kept] * stands_for / np.float32(sum(wanted.values())))
                rows["users"].append(users[user].copy())
                rows["attributes"].append(outcome.batch.users.attributes[user])
                rows["context"].append(outcome.batch.users.context[user])
                rows["case"].append(case)
    return names, {"candidates": features[: len(rows["case"])], **{name: np.array(row) for name, row in rows.items()}}


def _sample(gains: np.ndarray, guides: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Candidates, and how many each stands for, so that a softmax over the sample estimates the whole one."""
    chosen, others = rng.permutation(np.flatnonzero(gains)), np.flatnonzero(gains == 0)
    standard = (guides[others] - guides.mean(0)) / (guides.std(0) + 1e-6)
    hard, easy = np.split(others[np.argsort(-standard.max(1))], [min(_HARDEST, len(others) // 2)])
    parts = (
        chosen[:_MOST_CHOSEN],
        hard,
        np.resize(rng.permutation(easy), EXAMPLE_SIZE - len(chosen[:_MOST_CHOSEN]) - len(hard)),
    )
    stands_for = len(chosen) / len(parts[0]), 1, len(easy) / len(parts[2])
    return np.concatenate(parts), np.repeat(np.array(stands_for, np.float32), list(map(len, parts)))
