"""Gives a product that has no events a vector, from its category, attributes and title."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from polyrec.core.bundle import WIDTH
from polyrec.core.records import key_of
from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.catalogue.content import content_tokens

_TIE_BREAK = 1e-4


def product_tokens(catalogue: Catalogue, products: np.ndarray) -> Iterator[list[str]]:
    return map(content_tokens, catalogue.records(catalogue.arrays.first_variant[products].tolist()))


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

    def vectors(self, catalogue: Catalogue, products: np.ndarray) -> np.ndarray:
        keys, owners = token_keys(product_tokens(catalogue, products))
        known = np.isin(keys, self.keys)
        vectors = np.tile(self.typical, (len(products), 1))
        directions = vectors[:, : WIDTH - 1]
        np.add.at(directions, owners[known], self.effects[np.searchsorted(self.keys, keys[known])])
        directions /= np.linalg.norm(directions, axis=1, keepdims=True) + 1e-9
        # Products with the same tokens would tie, and ties would make lists depend on the sharding.
        vectors[:, -1] += _TIE_BREAK * (catalogue.arrays.product_keys[products] / 2.0**64)
        return vectors
