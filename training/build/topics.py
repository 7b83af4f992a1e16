"""Finds topics for the products whose categories are missing or too coarse, from their words and their vectors."""

import math

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.content.embeddings import unit_rows
from polyrec.pipeline.content.groups import NO_TOPICS, Topics
from polyrec.pipeline.content.words import Words, product_records
from polyrec.training.build.topic_names import Titles
from polyrec.training.build.words import cluster_centres, word_vectors

MOST_TOPICS = 40
_COARSE_SHARE = 0.4  # of all products, in one category
_LEAST_TO_SPLIT = 40  # products in such a category
_MISSING_SHARE, _LEAST_MISSING = 0.05, 8
_SAME_TASTE = 0.8  # a cosine between two topics' mean vectors
_SAMPLE, _NAMING_SAMPLE = 50_000, 8000


def _replaced_categories(categories: np.ndarray, can_name: bool) -> np.ndarray:
    codes, counts = np.unique(categories, return_counts=True)
    missing = (codes < 0) & (counts >= max(_MISSING_SHARE * len(categories), _LEAST_MISSING))
    coarse = (counts > _COARSE_SHARE * len(categories)) & (counts >= _LEAST_TO_SPLIT) & can_name
    return np.union1d(codes[coarse], [-1]).astype(np.int32) if (missing | coarse).any() else NO_TOPICS.replaced


def find_topics(catalogue: Catalogue, words: Words, vectors: np.ndarray, rng: np.random.Generator) -> Topics:
    """Every product gets a topic, though only those of the replaced categories go by it."""
    categories = catalogue.arrays.category[catalogue.arrays.first_variant[: catalogue.product_count]]
    if not len(replaced := _replaced_categories(categories, bool(words))):
        return NO_TOPICS
    sample = rng.permutation(np.flatnonzero(np.isin(categories, replaced)))[:_SAMPLE]
    mean = vectors[sample, :-1].mean(0)
    worded = word_vectors(words, len(mean), rng) if words else vectors[:, :0]

    def points(products: np.ndarray) -> np.ndarray:
        return np.hstack([unit_rows(vectors[products, :-1] - mean), worded[products]])

    centres = cluster_centres(points(sample), min(round(math.sqrt(len(sample) / 2)), MOST_TOPICS), rng, tries=3)
    centres = centres[np.unique((points(sample) @ centres.T).argmax(1))]
    parts = np.array_split(np.arange(len(vectors)), -(-len(vectors) // _SAMPLE))
    topic_of = np.concatenate([(points(part) @ centres.T).argmax(1) for part in parts])

    # k-means cuts a large taste into several, which lambda would then count as variety.
    tastes = mean_directions(vectors[sample, :-1] - mean, topic_of[sample], len(centres))
    if len(tastes) > 2:
        distances = (1 - tastes @ tastes.T).clip(0)[np.triu_indices(len(tastes), 1)]
        topic_of = fcluster(linkage(distances, "complete"), 1 - _SAME_TASTE, "distance")[topic_of] - 1
    named = sample[:_NAMING_SAMPLE]
    titles = Titles(product_records(catalogue, named))

    def members() -> list[np.ndarray]:
        return [np.flatnonzero(topic_of[named] == topic) for topic in range(topic_of.max() + 1)]

    leading = list(map(titles.leading_phrase, members()))
    first_alike = [leading.index(phrase) if phrase else topic for topic, phrase in enumerate(leading)]
    topic_of = np.unique(first_alike, return_inverse=True)[1][topic_of].astype(np.int8)
    names = list(map(titles.name, members()))
    return centred(Topics(np.array(names, str), centres, topic_of, replaced), vectors)


def centred(topics: Topics, vectors: np.ndarray) -> Topics:
    """The same topics, for other vectors of their products."""
    step, count = len(topics.of_product) // _SAMPLE + 1, len(topics.names)
    if not count:
        return topics
    return topics._replace(centres=mean_directions(vectors[::step, :-1], topics.of_product[::step], count))


def mean_directions(vectors: np.ndarray, topic_of: np.ndarray, count: int) -> np.ndarray:
    return unit_rows((topic_of == np.arange(count)[:, None]).astype(np.float32) @ vectors)
