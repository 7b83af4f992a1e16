"""The user's own vectors for their items, cut to a size that a request can afford."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from polyrec.pipeline.catalogue.fields import EMBEDDING, Record

EMBEDDING_WIDTH = 64
EMBEDDING_UNIT = 127  # the length of a stored vector
CELLS_PER_PRODUCT = 4


def embedding_of(record: Record) -> np.ndarray:
    """A unit vector; an empty one unless the field is a list of numbers with a direction."""
    try:
        vector = np.array(record.get(EMBEDDING) or (), np.float64)
    except (ValueError, TypeError):
        return np.zeros(0)
    with np.errstate(over="ignore"):
        length = np.linalg.norm(vector)
    return vector / length if vector.ndim == 1 and 0 < length < np.inf else np.zeros(0)


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9)


class Projection(NamedTuple):
    """From embeddings of the catalogue's usual length to their main axes. All are empty if it has no embeddings."""

    mean: np.ndarray
    axes: np.ndarray  # [length, EMBEDDING_WIDTH]
    cells: np.ndarray  # centres of clusters. A product's nearest ones act as its terms, so postings find its like

    def vectors(self, records: Sequence[Record]) -> np.ndarray:
        """Unit vectors, and zeros for the records whose embedding is missing or of another length."""
        given = np.zeros((len(records), len(self.mean)), np.float32)
        for row, vector in enumerate(map(embedding_of, records) if len(self.mean) else ()):
            if len(vector) == len(self.mean):
                given[row] = vector - self.mean
        return unit_rows(given @ self.axes)

    def cell_tokens(self, vectors: np.ndarray) -> list[list[str]]:
        tokens: list[list[str]] = [[] for _ in vectors]
        if count := min(CELLS_PER_PRODUCT, (len(self.cells) + 3) // 4):
            rows = np.flatnonzero(vectors.any(1))
            nearest = np.argpartition(vectors[rows] @ self.cells.T, -count)[:, -count:]
            for row, cells in zip(rows.tolist(), nearest.tolist(), strict=True):
                tokens[row] = [f"{EMBEDDING}={cell}" for cell in cells]
        return tokens


NO_PROJECTION = Projection(np.zeros(0, np.float32), *np.zeros((2, 0, EMBEDDING_WIDTH), np.float32))
