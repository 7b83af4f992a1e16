"""Every feature there is, and tables of those that are asked for by name."""

from collections.abc import Sequence

import numpy as np

from polyrec.core.bundle import Manifest
from polyrec.pipeline.kernel import lean
from polyrec.pipeline.rank.features import history, likeness, live, product, user, words
from polyrec.pipeline.rank.features.definition import Features, Inputs

USER_FEATURES = (user.timing, user.staleness, user.taste)


def candidate_features(manifest: Manifest) -> tuple[Features, ...]:
    return (
        likeness.likeness,
        history.links,
        history.categories,
        product.segments,
        history.own_events,
        product.statistics(manifest.statistics),
        words.words,
        live.counts,
        live.surges,
        live.followers,
        live.context,
    )


def names_of(groups: Sequence[Features]) -> list[str]:
    return [name for group in groups for name in group.names]


class FeatureTable:
    """Works out only the groups that hold one of the names."""

    def __init__(self, groups: Sequence[Features], names: Sequence[str]) -> None:
        columns = {name: column for column, name in enumerate(names)}
        placed = ((group, np.array([columns.get(name, -1) for name in group.names])) for group in groups)
        self._groups, self._width = [(group, own) for group, own in placed if own.max() >= 0], len(names)

    def of(self, inputs: Inputs, rows: int) -> np.ndarray:
        table = np.empty((rows, self._width), np.float32)
        for group, columns in self._groups:
            group.fill(block := np.zeros((rows, len(columns)), np.float32), inputs)
            _place(block, columns, table)
        return table


@lean
def _place(block: np.ndarray, columns: np.ndarray, table: np.ndarray) -> None:
    for row in range(len(block)):
        for at, column in enumerate(columns):
            if column >= 0:
                table[row, column] = block[row, at]
