"""Gives a product that has no events a vector, from its tokens and from the products that read like it."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from polyrec.core.bundle import WIDTH
from polyrec.core.records import key_of
from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.catalogue.content import content_tokens
from polyrec.pipeline.content.embeddings import unit_rows
from polyrec.pipeline.content.likeness import LAST, ProductHistories, likeness, most_alike
from polyrec.pipeline.content.words import Words, in_batches

_TIE_BREAK = 1e-4
_NEIGHBOURS = 24
_NEIGHBOURS_WEIGHT = 2.5  # beside the direction that the tokens give
_FAINT_LIKENESS = 0.15  # one neighbour that is only this alike has half its say


class WordNeighbours(NamedTuple):
    of: np.ndarray
    products: np.ndarray  # a row for each of those
    weights: np.ndarray  # a row adds up to nearly 1, or less if none is much alike

    def mean_of(self, vectors: np.ndarray) -> np.ndarray:
        return np.einsum("pn,pnw->pw", self.weights, vectors[self.products])


def word_neighbours(words: Words, products: np.ndarray, allowed: np.ndarray, votes: np.ndarray) -> WordNeighbours:
    """The products in the `allowed` bitmap that read most like each of these."""
    if not (words and len(products)):
        return WordNeighbours(
            products, np.zeros((len(products), 0), np.int32), np.zeros((len(products), 0), np.float32)
        )
    each = ProductHistories.of_each(products)
    found = most_alike(words, each, np.full(len(products), _NEIGHBOURS), (each.starts, each.products), allowed, votes)
    alike = np.zeros((found.size, 3), np.float32)
    likeness(alike, words, each, each.starts * _NEIGHBOURS, found.clip(0).ravel())
    weights = alike[:, LAST].reshape(found.shape).clip(0) ** 3 * (found >= 0)
    return WordNeighbours(products, found.clip(0), weights / (weights.sum(1, keepdims=True) + _FAINT_LIKENESS**3))


def product_tokens(catalogue: Catalogue, products: np.ndarray) -> Iterator[list[str]]:
    return (content_tokens(record) for _, records in in_batches(catalogue, products) for record in records)


def token_keys(token_lists: Iterable[list[str]]) -> tuple[np.ndarray, np.ndarray]:
    """Every token's key, and the number of the list that it is in."""
    known: dict[str, int] = {}
    keys, counts = [], []
    for tokens in token_lists:
        keys += [known.get(token) or known.setdefault(token, key_of(token)) for token in tokens]
        counts.append(len(tokens))
    return np.array(keys, np.uint64), np.repeat(np.arange(len(counts)), counts)


class ContentModel(NamedTuple):
    """A linear map from tokens to the directions of trained vectors."""

    keys: np.ndarray  # of the known tokens, ascending
    effects: np.ndarray  # a row for each
    typical: np.ndarray  # the vector of a product of which nothing is known

    def save(self, folder: Path) -> None:
        np.savez(folder / "content.npz", keys=self.keys, effects=self.effects, typical=self.typical)

    @classmethod
    def load(cls, folder: Path) -> Self:
        with np.load(folder / "content.npz") as arrays:
            return cls(**arrays)

    def vectors(self, catalogue: Catalogue, products: np.ndarray, nearby: np.ndarray) -> np.ndarray:
        """`nearby` is the mean vector of each product's word neighbours."""
        keys, owners = token_keys(product_tokens(catalogue, products))
        places = np.searchsorted(self.keys, keys)
        known = places < np.searchsorted(self.keys, keys, "right")
        vectors = np.tile(self.typical, (len(products), 1))
        directions = vectors[:, : WIDTH - 1]
        np.add.at(directions, owners[known], self.effects[places[known]])
        directions[:] = unit_rows(unit_rows(directions) + _NEIGHBOURS_WEIGHT * nearby[:, :-1])
        # Products with the same tokens would tie, and ties would make lists depend on the sharding.
        vectors[:, -1] += _TIE_BREAK * (catalogue.arrays.product_keys[products] / 2.0**64)
        return vectors
