"""What NDMF's diversity factors are made from: each item's rarity k(i), and the clusters that k(u) counts."""

import warnings
from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.cluster.vq import kmeans2, vq
from scipy.optimize import nnls
from scipy.spatial.distance import cdist

_RATES = 12
_CLUSTER_COUNTS = (2, 4, 6, 8, 12, 16, 24, 32)
_SAMPLE = 1000
_MOST_CATEGORIES = 256


def rarity(counts: np.ndarray) -> np.ndarray:
    """k(i), from 0 for the most popular item to 1: a hyper-exponential fit to the survival curve of popularity."""
    levels, inverse, frequency = np.unique(counts, return_inverse=True, return_counts=True)
    survival = np.cumsum(frequency[::-1])[::-1] / len(counts)
    # With the rates fixed on a grid, the fit is linear, and keeps only a few of them.
    components = np.exp(-np.outer(levels, np.geomspace(1 / max(levels[-1], 1), 1, _RATES)))
    fitted = np.log1p(components @ nnls(components, survival, maxiter=100 * _RATES)[0])
    return ((fitted - fitted.min()) / max(np.ptp(fitted), 1e-9))[inverse].astype(np.float32)


def category_clusters(categories: Sequence[tuple[str, ...]], rng: np.random.Generator) -> np.ndarray:
    """Each item's k-means cluster by its categories, or -1 without any. The silhouette chooses how many there are."""
    kinds = {kind: place for place, kind in enumerate(dict.fromkeys(categories))}
    kind_of = np.array([kinds[kind] for kind in categories])
    common = Counter(name for kind in categories for name in kind).most_common(_MOST_CATEGORIES)
    columns = {name: column for column, (name, _) in enumerate(common)}
    points = np.zeros((len(kinds), len(columns)), np.float32)
    for kind, place in kinds.items():
        points[place, [columns[name] for name in kind if name in columns]] = 1
    described = points.sum(1) > 0
    points[described] /= np.linalg.norm(points[described], axis=1, keepdims=True)

    sampled = rng.permutation(kind_of[described[kind_of]])[:_SAMPLE]
    best, labels, distances = -np.inf, np.zeros(len(kinds), np.int64), cdist(points[sampled], points[sampled])
    for count in (count for count in _CLUSTER_COUNTS if count <= len(np.unique(points[sampled], axis=0))):
        with warnings.catch_warnings(action="ignore"):  # about an empty cluster, which only lowers the silhouette
            centres, sample_labels = kmeans2(points[sampled], count, minit="++", seed=rng)
        if (quality := _silhouette(distances, sample_labels)) > best:
            best, labels = quality, vq(points, centres)[0]
    return np.where(described, labels, -1)[kind_of]


def _silhouette(distances: np.ndarray, labels: np.ndarray) -> float:
    members = labels[:, None] == np.unique(labels)
    sums, sizes = distances @ members, members.sum(0)
    within = (sums / np.maximum(sizes - 1, 1))[members]
    nearest = np.where(members, distances.max(), sums / sizes).min(1)
    return float(np.mean((nearest - within) / np.maximum(np.maximum(nearest, within), 1e-9)))
