"""Each product's strongest terms by TF-IDF, and its embedding: mapped from the bundle, and kept up as items change."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.catalogue.fields import Record
from polyrec.pipeline.catalogue.growing import load_shared, save_with_spare, with_room
from polyrec.pipeline.catalogue.table import KeyedRows
from polyrec.pipeline.content.embeddings import EMBEDDING_UNIT, EMBEDDING_WIDTH, NO_PROJECTION, Projection
from polyrec.pipeline.content.postings import (
    RECENT_BUCKETS,
    WEIGHT_BITS,
    WEIGHT_MASK,
    WEIGHT_UNIT,
    Postings,
    empty_recent,
    post_recent,
)
from polyrec.pipeline.content.terms import Terms, terms_of
from polyrec.pipeline.kernel import kernel

FOLDER = "words"
TERMS_PER_PRODUCT = 32  # two cache lines
MOST_NEW_TERMS = 500_000  # that a worker learns between trainings
_BATCH = 500
_UNSHARED_WEIGHT = 0.3  # of a term that no other product has yet
_RARE_ENOUGH = 7.0  # an IDF. A still rarer term seldom finds a match, so it has no better claim to a place


@kernel
def _strongest(
    terms: np.ndarray, emphasis: np.ndarray, ends: np.ndarray, holders: np.ndarray, products: int, typical_length: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each product's row of terms, and the length that its weights had. A term of -1 is unknown."""
    rows, lengths = np.zeros((len(ends) - 1, TERMS_PER_PRODUCT), np.uint32), np.zeros(len(ends) - 1)
    room = TERMS_PER_PRODUCT + 1
    claims, weights, kept = np.empty(room), np.empty(room), np.empty(room, np.int64)
    for product in range(len(rows)):
        size = 0
        for at in range(ends[product], ends[product + 1]):
            if terms[at] < 0:
                continue
            shared = 1.0 if holders[terms[at]] > 1 else _UNSHARED_WEIGHT
            idf = np.log((products + 1) / min(max(holders[terms[at]], 1), products))
            claim, place = (emphasis[at] * shared) ** 2 * min(idf, _RARE_ENOUGH), size
            while place and claims[place - 1] < claim:
                claims[place], weights[place], kept[place] = claims[place - 1], weights[place - 1], kept[place - 1]
                place -= 1
            claims[place], weights[place], kept[place] = claim, emphasis[at] * shared * idf, terms[at]
            size = min(size + 1, TERMS_PER_PRODUCT)
        squares = 0.0
        for place in range(size):
            squares += weights[place] ** 2
        # Pivoted normalisation. A plain cosine would make a product with a two-word title like too many others.
        lengths[product], scale = np.sqrt(squares), WEIGHT_UNIT / np.sqrt((squares + typical_length**2) / 2)
        for place in range(size):
            rows[product, place] = kept[place] << WEIGHT_BITS | min(int(weights[place] * scale) + 1, WEIGHT_MASK)
    return rows, lengths


def product_records(catalogue: Catalogue, products: np.ndarray) -> list[Record]:
    """Each product's first variant speaks for it."""
    return [catalogue.record(row) if row >= 0 else {} for row in catalogue.arrays.first_variant[products].tolist()]


def in_batches(catalogue: Catalogue, products: np.ndarray) -> Iterator[tuple[np.ndarray, list[Record]]]:
    for at in range(0, len(products), _BATCH):
        yield products[at : at + _BATCH], product_records(catalogue, products[at : at + _BATCH])


class Words:
    """False, and of no cost, for a bundle without words. Arrays may be longer than the catalogue."""

    def __init__(self, bundle: Path | None = None) -> None:
        folder = bundle / FOLDER if bundle and (bundle / FOLDER).exists() else None
        self.dictionary = KeyedRows(folder, "dictionary", holders=np.int32)  # how many products have each term
        self.recent, self._most_terms = empty_recent(0), self.dictionary.count + MOST_NEW_TERMS
        if folder:
            self.product_count, self.typical_length = json.loads((folder / "sizes.json").read_text())
            self.terms, self.embeddings = (load_shared(folder / f"{name}.npy") for name in ("terms", "embeddings"))
            self.postings = Postings(*(load_shared(folder / f"postings.{name}.npy") for name in Postings._fields))
            self.projection = Projection(*(load_shared(folder / f"{name}.npy") for name in Projection._fields))
        else:
            self.product_count, self.typical_length = 0, 1.0
            self.terms = np.zeros((0, TERMS_PER_PRODUCT), np.uint32)
            self.embeddings = np.zeros((0, EMBEDDING_WIDTH), np.int8)  # stays empty without a projection
            self.postings = Postings(np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.uint8))
            self.projection = NO_PROJECTION

    def __bool__(self) -> bool:
        return self.product_count > 0

    def update(self, catalogue: Catalogue, products: np.ndarray) -> None:
        """Reads these products, which are new or changed. The others keep the weights that they have."""
        if not self:
            return
        known = self.product_count
        self.grow_to(catalogue.product_count)
        if len(products) and not len(self.recent):
            self.recent = empty_recent(RECENT_BUCKETS)
        for batch, records in in_batches(catalogue, products):
            before, terms = self.terms[batch], self.read(batch, records)
            if self.dictionary.count < self._most_terms:
                self.count(terms, batch >= known)
            self.terms[batch] = self.weigh(terms)[0]
            post_recent(batch.astype(np.int64), before, self.terms[batch], self.recent)

    def load_kernels(self, catalogue: Catalogue) -> None:
        self.weigh(terms_of([catalogue.record(0)], [[]]))
        post_recent(np.zeros(0, np.int64), self.terms[:0], self.terms[:0], self.recent)

    def grow_to(self, product_count: int) -> None:
        self.product_count, self.terms = product_count, with_room(self.terms, product_count)
        if len(self.projection.mean):
            self.embeddings = with_room(self.embeddings, product_count)

    def read(self, products: np.ndarray, records: Sequence[Record]) -> Terms:
        """Stores the products' embeddings, and returns their terms."""
        vectors = self.projection.vectors(records)
        if len(self.embeddings):
            self.embeddings[products] = np.rint(vectors * EMBEDDING_UNIT)
        return terms_of(records, self.projection.cell_tokens(vectors))

    def count(self, terms: Terms, uncounted: np.ndarray) -> None:
        """Adds the terms to the dictionary, and counts those of the products that are marked."""
        numbers = self.dictionary.add(terms.keys)
        np.add.at(self.dictionary["holders"], numbers, np.repeat(uncounted.astype(np.int32), np.diff(terms.ends)))

    def weigh(self, terms: Terms) -> tuple[np.ndarray, np.ndarray]:
        numbers, holders = self.dictionary.rows_of(terms.keys), self.dictionary["holders"]
        return _strongest(numbers, terms.emphasis, terms.ends, holders, self.product_count, self.typical_length)

    def save(self, bundle: Path) -> None:
        (folder := bundle / FOLDER).mkdir()
        (folder / "sizes.json").write_text(json.dumps([self.product_count, self.typical_length]))
        self.dictionary.save(folder)
        save_with_spare(folder / "terms.npy", self.terms[: self.product_count])
        save = save_with_spare if len(self.embeddings) else np.save
        save(folder / "embeddings.npy", self.embeddings[: self.product_count])
        for name, array in self.postings._asdict().items():
            np.save(folder / f"postings.{name}.npy", array)
        for name, array in self.projection._asdict().items():
            np.save(folder / f"{name}.npy", array)
