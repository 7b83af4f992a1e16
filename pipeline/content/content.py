"""All that a bundle knows of products from the catalogue, kept level with it."""

from pathlib import Path

import numpy as np

from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.content.groups import Groups, Topics
from polyrec.pipeline.content.vectors import ContentModel, word_neighbours
from polyrec.pipeline.content.words import Words


class Content:
    def __init__(self, bundle: Path, catalogue: Catalogue) -> None:
        self._catalogue, self._model = catalogue, ContentModel.load(bundle)
        self.words = Words(bundle)
        self.groups = Groups(catalogue, Topics.load(bundle))
        self._trained = np.zeros(0, np.uint8)

    def load_kernels(self, votes: np.ndarray) -> None:
        """Runs those that a change needs, so that no request waits behind one while Numba loads it."""
        if self.words:
            self.words.load_kernels(self._catalogue)
            word_neighbours(self.words, np.zeros(1, np.int32), self._trained, votes)

    def update(self, changed: np.ndarray, vectors: np.ndarray, trained: np.ndarray, votes: np.ndarray) -> np.ndarray:
        """Reads new and changed products. Writes the vectors of those that are not trained, and returns them."""
        self.words.update(self._catalogue, changed)
        if len(untrained := changed[~trained[changed]]) and 8 * len(self._trained) < len(trained):
            self._trained = np.packbits(trained, bitorder="little")
        if len(changed):
            neighbours = word_neighbours(self.words, untrained, self._trained, votes)
            vectors[untrained] = self._model.vectors(self._catalogue, untrained, neighbours.mean_of(vectors))
            self.groups.update(changed, neighbours, vectors)
        return untrained
