"""What the catalogue says of each product, and the fit from that to trained vectors."""

import numpy as np
from scipy import sparse

from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.content.vectors import ContentModel, product_tokens, token_keys
from polyrec.training.build.diversity_factors import category_clusters
from polyrec.training.data.events import places_in_runs

TABLE_TOKENS = 4  # per product, added to its id's embedding
_LEAST_PRODUCTS = 5  # that share a token, for it to enter the item table
_MOST_FITTED = 100_000
_RIDGE = 3.0
_ITERATIONS = 20


class Content:
    def __init__(self, catalogue: Catalogue, rng: np.random.Generator) -> None:
        self._rng, count = rng, catalogue.product_count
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
        self.clusters = category_clusters(categories, rng)

        kept = (places_in_runs(owners) < np.array(described)[owners]) & (uses[columns] >= _LEAST_PRODUCTS)
        owners, numbers = owners[kept], np.unique(columns[kept], return_inverse=True)[1] + 1
        places = places_in_runs(owners)
        self.table_tokens = np.zeros((count, TABLE_TOKENS), np.int64)  # 0 is none
        self.table_tokens[owners[places < TABLE_TOKENS], places[places < TABLE_TOKENS]] = numbers[places < TABLE_TOKENS]

    def fit(self, vectors: np.ndarray, counts: np.ndarray) -> ContentModel:
        """Ridge regression by conjugate gradients, trusting a product's vector more the more events it has."""
        rows = np.sort(self._rng.permutation(np.flatnonzero(counts))[:_MOST_FITTED])
        trust = (counts[rows] / (counts[rows] + 5)).astype(np.float32)[:, None]
        typical = np.append(np.average(vectors[rows, :-1], 0, trust[:, 0]), np.median(vectors[rows, -1]))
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
