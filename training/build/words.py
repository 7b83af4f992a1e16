"""Reads the whole catalogue into Words, and makes dense vectors of them."""

from collections import Counter

import faiss
import numpy as np
from scipy import linalg, sparse

from polyrec.core.progress import report_progress
from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.catalogue.fields import EMBEDDING
from polyrec.pipeline.content.embeddings import (
    EMBEDDING_UNIT,
    EMBEDDING_WIDTH,
    NO_PROJECTION,
    Projection,
    embedding_of,
    unit_rows,
)
from polyrec.pipeline.content.postings import LONGEST_POSTING, WEIGHT_BITS, WEIGHT_MASK, WEIGHT_UNIT, Postings
from polyrec.pipeline.content.words import Words, in_batches
from polyrec.pipeline.kernel import kernel

MOST_TERMS = 2_000_000  # beyond this, the rarest are forgotten
_SAMPLED_EMBEDDINGS = 10_000
_PRODUCTS_PER_CELL = 8
_SAMPLED_PRODUCTS = 50_000
_POWER_ITERATIONS = 4


def has_text(catalogue: Catalogue) -> bool:
    return not catalogue.field_names.isdisjoint({"title", "description", EMBEDDING})


def fit_words(catalogue: Catalogue, listed: np.ndarray, rng: np.random.Generator) -> Words:
    """Reads the catalogue twice, so that memory does not follow the length of its texts."""
    words, products = Words(), np.arange(catalogue.product_count)
    words.projection = _fit_projection(catalogue, rng)
    words.grow_to(len(products))
    for batch, records in in_batches(catalogue, products):
        words.count(words.read(batch, records), np.ones(len(batch)))
        if words.dictionary.count > 2 * MOST_TERMS:
            _keep_commonest(words)
        report_progress(int(batch[-1]), 2 * len(products))
    _keep_commonest(words)

    batch, records = next(in_batches(catalogue, rng.permutation(products)))
    words.typical_length = float(np.median(words.weigh(words.read(batch, records))[1]))
    for batch, records in in_batches(catalogue, products):
        words.terms[batch] = words.weigh(words.read(batch, records))[0]
        report_progress(len(products) + int(batch[-1]), 2 * len(products))
    # Equally strong products come in the order of their keys, which favours no part of the catalogue's file.
    order = np.argsort(catalogue.arrays.product_keys[: len(products)])
    words.postings = Postings(*_postings(words.terms, order, listed, words.dictionary.count))
    return words


def _keep_commonest(words: Words) -> None:
    """Also numbers the terms from the most common down."""
    holders = words.dictionary["holders"][: words.dictionary.count]
    words.dictionary.reorder(np.argsort(-holders, kind="stable")[:MOST_TERMS])


@kernel
def _postings(terms: np.ndarray, order: np.ndarray, listed: np.ndarray, term_count: int) -> tuple[np.ndarray, ...]:
    """The fields of Postings. Products that are not listed get only the room that the others leave."""
    starts, level_starts = np.zeros(term_count + 1, np.int64), np.zeros(2 * WEIGHT_MASK + 2, np.int64)
    for product in order:
        for entry in terms[product]:
            if entry:
                starts[(entry >> WEIGHT_BITS) + 1] += 1
                level_starts[WEIGHT_MASK * (2 - listed[product]) - (entry & WEIGHT_MASK) + 1] += 1
    starts, level_starts = np.cumsum(np.minimum(starts, LONGEST_POSTING)), np.cumsum(level_starts)
    strongest_first = np.empty((level_starts[-1], 2), np.uint32)
    for product in order:
        for entry in terms[product]:
            if entry:
                level = WEIGHT_MASK * (2 - listed[product]) - (entry & WEIGHT_MASK)
                strongest_first[level_starts[level], 0], strongest_first[level_starts[level], 1] = entry, product
                level_starts[level] += 1
    products, weights, ends = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.uint8), starts.copy()
    for at in range(len(strongest_first)):
        term = strongest_first[at, 0] >> WEIGHT_BITS
        if ends[term] < starts[term + 1]:
            products[ends[term]], weights[ends[term]] = strongest_first[at, 1], strongest_first[at, 0] & WEIGHT_MASK
            ends[term] += 1
    return starts, products, weights


def _fit_projection(catalogue: Catalogue, rng: np.random.Generator) -> Projection:
    if EMBEDDING not in catalogue.field_names:
        return NO_PROJECTION
    firsts = catalogue.arrays.first_variant[: catalogue.product_count]
    firsts = firsts[(firsts >= 0) & (catalogue.value_codes(EMBEDDING, firsts.clip(0)) >= 0)]
    records = catalogue.records(rng.permutation(firsts)[:_SAMPLED_EMBEDDINGS].tolist())
    vectors = [vector.astype(np.float32) for vector in map(embedding_of, records) if len(vector)]
    if len(vectors) < 2:
        return NO_PROJECTION
    [(length, _)] = Counter(map(len, vectors)).most_common(1)
    sample = np.array([vector for vector in vectors if len(vector) == length])
    mean = sample.mean(0)  # many models put all their vectors in one narrow cone
    sample -= mean
    axes = main_axes(sample, EMBEDDING_WIDTH, rng)
    cells = cluster_centres(unit_rows(sample @ axes), -(-len(sample) // _PRODUCTS_PER_CELL), rng)
    return Projection(mean, axes, cells)


def cluster_centres(points: np.ndarray, count: int, rng: np.random.Generator, tries: int = 1) -> np.ndarray:
    """Spherical k-means."""
    options = {"niter": 15, "nredo": tries, "min_points_per_centroid": 1, "seed": int(rng.integers(2**31))}
    clustering = faiss.Kmeans(points.shape[1], count, spherical=True, **options)
    clustering.train(np.ascontiguousarray(points, np.float32))
    return clustering.centroids


def main_axes(matrix: np.ndarray | sparse.csr_array, count: int, rng: np.random.Generator) -> np.ndarray:
    """[columns, count]: the leading right singular vectors, by a randomised SVD. Zeros make up for a lower rank."""
    span = matrix @ rng.standard_normal((matrix.shape[1], count + 16), np.float32)
    for _ in range(_POWER_ITERATIONS):
        span = matrix @ (matrix.T @ linalg.qr(span, mode="economic")[0])
    found = linalg.svd(matrix.T @ linalg.qr(span, mode="economic")[0], full_matrices=False)[0][:, :count]
    return np.pad(found, ((0, 0), (0, count - found.shape[1])))


def term_matrix(words: Words, products: np.ndarray, term_count: int) -> sparse.csr_array:
    """The products' weights for the most common terms."""
    entries = words.terms[products]
    kept = (entries > 0) & (entries >> WEIGHT_BITS < term_count)
    weights, terms = (entries[kept] & WEIGHT_MASK).astype(np.float32) / WEIGHT_UNIT, entries[kept] >> WEIGHT_BITS
    return sparse.csr_array((weights, terms, np.append(0, kept.sum(1).cumsum())), (len(products), term_count))


def word_vectors(words: Words, width: int, rng: np.random.Generator) -> np.ndarray:
    """A unit vector for each product, near those of products with like words and embeddings; zeros if it has none."""
    shared = int(np.count_nonzero(words.dictionary["holders"][:_SAMPLED_PRODUCTS] > 1)) or 1

    def features(products: np.ndarray) -> sparse.csr_array:
        terms = term_matrix(words, products, shared)
        if not len(words.embeddings):
            return terms
        embeddings = words.embeddings[products].astype(np.float32) / EMBEDDING_UNIT
        return sparse.hstack([terms, sparse.csr_array(embeddings)], "csr")

    products = np.arange(words.product_count)
    axes = main_axes(features(rng.permutation(products)[:_SAMPLED_PRODUCTS]), width, rng)
    parts = np.array_split(products, -(-len(products) // _SAMPLED_PRODUCTS))
    return np.concatenate([unit_rows(features(part) @ axes) for part in parts])
