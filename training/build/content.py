"""What the catalogue says of each product, and the fit from that to trained vectors."""

import time
from pathlib import Path

import numpy as np
from scipy import sparse

from polyrec.core.bundle import WIDTH
from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.content.embeddings import unit_rows
from polyrec.pipeline.content.groups import NO_TOPICS, Groups
from polyrec.pipeline.content.vectors import ContentModel, product_tokens, token_keys, word_neighbours
from polyrec.pipeline.content.words import Words
from polyrec.training.build.diversity_factors import category_clusters
from polyrec.training.build.topics import centred, find_topics
from polyrec.training.build.words import fit_words, has_text, word_vectors
from polyrec.training.data.events import places_in_runs

TABLE_TOKENS = 4  # per product, added to its id's embedding
_LEAST_PRODUCTS = 5  # that share a token, for it to enter the item table
_MOST_FITTED = 100_000
_RIDGE = 3.0
_ITERATIONS = 20
_BATCH = 5000
_UNSEEN_BIAS_QUANTILE = 0.05


class ContentBuilder:
    """`groups` and `clusters` go by the categories alone until the first `save` has looked for topics."""

    def __init__(self, catalogue: Catalogue, rng: np.random.Generator) -> None:
        self._catalogue, self._rng, count = catalogue, rng, catalogue.product_count
        shared: dict[tuple[str, ...], tuple[str, ...]] = {}
        categories, described = [], []

        def note(tokens: list[str]) -> list[str]:
            kind = tuple(token for token in tokens if token.startswith("category="))
            categories.append(shared.setdefault(kind, kind))
            described.append(sum(not token.startswith("title=") for token in tokens))
            return tokens

        keys, owners = token_keys(map(note, product_tokens(catalogue, np.arange(count))))
        self._keys, columns, uses = np.unique(keys, return_inverse=True, return_counts=True)
        self._matrix = sparse.csr_array((np.ones(len(keys), np.float32), (owners, columns)), (count, len(self._keys)))
        self._categories, self.clusters = categories, category_clusters(categories, rng)
        self.words = self._fit_words() if has_text(catalogue) else Words()
        self.groups = Groups(catalogue, NO_TOPICS)
        self._looked_for_topics = False

        kept = (places_in_runs(owners) < np.array(described)[owners]) & (uses[columns] >= _LEAST_PRODUCTS)
        owners, numbers = owners[kept], np.unique(columns[kept], return_inverse=True)[1] + 1
        places = places_in_runs(owners)
        self.table_tokens = np.zeros((count, TABLE_TOKENS), np.int64)  # 0 is none
        self.table_tokens[owners[places < TABLE_TOKENS], places[places < TABLE_TOKENS]] = numbers[places < TABLE_TOKENS]

    def vectors_without_events(self) -> np.ndarray:
        """For a catalogue with no events: unit directions from words, attributes and embeddings, and no bias."""
        directions = word_vectors(self.words or self._fit_words(), WIDTH - 1, self._rng)
        # Without this, products of which the same is known, or nothing, would tie.
        directions += self._rng.standard_normal(directions.shape, np.float32) * 1e-3
        return np.pad(unit_rows(directions), ((0, 0), (0, 1)))

    def save(self, folder: Path, vectors: np.ndarray, counts: np.ndarray) -> None:
        """Writes what `Content` opens, after filling in the vectors of the products whose count of events is 0.

        Topics are found in the first call and kept, so that every fold of a run has the same groups.
        """
        model = self._fit(vectors, counts)
        trained, unseen = np.packbits(counts > 0, bitorder="little"), np.flatnonzero(counts == 0)
        votes = np.zeros(len(vectors), np.float32)
        for products in (unseen[at : at + _BATCH] for at in range(0, len(unseen), _BATCH)):
            nearby = word_neighbours(self.words, products, trained, votes).mean_of(vectors)
            vectors[products] = model.vectors(self._catalogue, products, nearby)
        model.save(folder)
        if not self._looked_for_topics:
            self._looked_for_topics = True
            self._find_groups(vectors)
        if len(self.groups.topics.names):
            centred(self.groups.topics, vectors).save(folder)
        if self.words:
            self.words.save(folder)

    def _fit_words(self) -> Words:
        arrays, count = self._catalogue.arrays, self._catalogue.product_count
        listed = np.bincount(arrays.product_of[arrays.listed_until > time.time()], minlength=count) > 0
        return fit_words(self._catalogue, listed, self._rng)

    def _find_groups(self, vectors: np.ndarray) -> None:
        topics = find_topics(self._catalogue, self.words, vectors, self._rng)
        self.groups = Groups(self._catalogue, topics)
        if len(topics.names):
            codes = self.groups.of_item[self._catalogue.arrays.first_variant[: len(vectors)]].tolist()
            by_topic = {code: (f"topic={code}",) for code in range(len(topics.names))}
            self.clusters = category_clusters(list(map(by_topic.get, codes, self._categories)), self._rng)

    def _fit(self, vectors: np.ndarray, counts: np.ndarray) -> ContentModel:
        """Ridge regression by conjugate gradients, trusting a product's vector more the more events it has."""
        rows = np.sort(self._rng.permutation(np.flatnonzero(counts))[:_MOST_FITTED])
        trust = (counts[rows] / (counts[rows] + 5)).astype(np.float32)[:, None]
        bias = np.quantile(vectors[rows, -1], _UNSEEN_BIAS_QUANTILE)
        typical = np.append(np.average(vectors[rows, :-1], 0, trust[:, 0]), bias)
        used = np.flatnonzero(self._matrix[rows].sum(0))
        tokens = self._matrix[rows][:, used]
        diagonal = tokens.T @ trust + _RIDGE

        residual = tokens.T @ (trust * (vectors[rows, :-1] - typical[:-1]))
        effects, direction = np.zeros_like(residual), residual / diagonal
        progress = (residual * direction).sum(0) + 1e-20
        for _ in range(_ITERATIONS):
            image = tokens.T @ (trust * (tokens @ direction)) + _RIDGE * direction
            step = progress / ((direction * image).sum(0) + 1e-12)
            effects, residual = effects + step * direction, residual - step * image
            before, progress = progress, (residual**2 / diagonal).sum(0) + 1e-20
            direction = residual / diagonal + progress / before * direction
        return ContentModel(self._keys[used], effects.astype(np.float32), typical.astype(np.float32))
