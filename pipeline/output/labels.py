"""Puts a user's interests into words. No filter changes a label, and none names a past item."""

import numpy as np

from polyrec.pipeline.batch import Result
from polyrec.pipeline.bundle.model import Model
from polyrec.pipeline.catalogue.fields import shown
from polyrec.pipeline.output.obstacles import passes

_EXAMPLES_TRIED = 20


def labels_for(model: Model, result: Result) -> dict[int, str]:
    """For each interest that is shown: its category or topic or, where that has no name, a product near it."""
    interests, user, labels = result.outcome.interests, result.user, dict[int, str]()
    for interest in sorted(set(interests.shown_as[user].tolist())):
        label = model.content.groups.name(interests.groups.item(user, interest)) or _example(model, result, interest)
        labels[interest] = label if label and label not in labels.values() else f"{label or 'Interest'} {interest}"
    return labels


def _example(model: Model, result: Result, interest: int) -> str:
    (batch, interests, *_), user, catalogue = result.outcome, result.user, model.catalogue
    past, now = batch.users.history(user), batch.rules.eligibility.now
    vector = interests.vectors[user, interest]
    (near,) = model.shards.search(vector[None], np.array([_EXAMPLES_TRIED + len(past[-500:])]))
    near = np.setdiff1d(near[near >= 0], past)
    near = near[np.argsort(-model.tables.vectors[near] @ vector, kind="stable")]
    hides = [rule.hide for rule in batch.queries[user].rules if rule.hide]
    for row in catalogue.arrays.first_variant[near[:_EXAMPLES_TRIED]].tolist():
        if row >= 0 and catalogue.is_listed(row, now) and not any(passes(catalogue, hide, row, now) for hide in hides):
            return f"Like {shown(catalogue.record(row).get('title')) or catalogue.item_id(row)}"
    return ""
