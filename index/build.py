"""Builds Faiss shards that share one set of centroids, and measures how many lists a search must probe."""

import json
import math
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from polyrec.index.shards import EMPTY_SHARD, SETTINGS, Shards

EXACT_UP_TO = 5000
SHARD_SIZE = 2_000_000
TARGET_RECALL = 0.96  # a margin over the promised 0.95, for users who were not in the sample
RECALL_DEPTH = 50
_POINTS_PER_CENTROID = 50


def empty_index(vectors: np.ndarray, exact: bool) -> faiss.IndexIVF:
    """An exact index is the same structure with one list of whole vectors, so both are searched alike."""
    lists = 1 if exact else round(math.sqrt(len(vectors)) * (1 if len(vectors) < 200_000 else 2))
    codes = "Flat" if exact else "SQ8"
    index = faiss.index_factory(vectors.shape[1], f"IVF{lists},{codes}", faiss.METRIC_INNER_PRODUCT)
    index.cp.min_points_per_centroid = 1
    sample = np.random.default_rng(0).permutation(len(vectors))[: max(lists * _POINTS_PER_CENTROID, 20_000)]
    index.train(vectors[sample])
    return index


def build_shards(
    folder: Path, vectors: np.ndarray, rows: np.ndarray, queries: np.ndarray, shards: int | None = None
) -> dict[str, Any]:
    """Indexes `vectors[rows]` under their row numbers. `queries` are real interests, on which recall is measured."""
    folder.mkdir()
    exact = len(rows) <= EXACT_UP_TO
    shards = shards or max(1, math.ceil(len(rows) / SHARD_SIZE))
    # A search that meets the likeliest rows first, those with the highest bias, seldom has to replace a result.
    rows = rows[np.argsort(-vectors[rows, -1], kind="stable")]
    indexed = vectors[rows]
    empty = empty_index(indexed if len(rows) else vectors, exact)
    faiss.write_index(empty, str(folder / EMPTY_SHARD))
    for number in range(shards):
        shard = faiss.clone_index(empty)
        shard.add_with_ids(np.ascontiguousarray(indexed[number::shards]), rows[number::shards].astype(np.int64))
        faiss.write_index(shard, str(folder / f"{number}.faiss"))
    settings = {"kind": "exact" if exact else f"IVF{empty.nlist},SQ8", "shards": shards, "probes": 1, "recall": 1.0}
    (folder / SETTINGS).write_text(json.dumps(settings))
    if not exact:
        truth = rows[faiss.knn(queries, indexed, RECALL_DEPTH, faiss.METRIC_INNER_PRODUCT)[1]]
        settings |= _least_effort(Shards(folder), queries, truth, empty.nlist)
        (folder / SETTINGS).write_text(json.dumps(settings))
    return settings


def _least_effort(shards: Shards, queries: np.ndarray, truth: np.ndarray, lists: int) -> dict[str, float]:
    while True:
        found = shards.search(queries, np.full(len(queries), RECALL_DEPTH))
        recall = float((truth[:, :, None] == found[:, None, :]).any(2).mean())
        if recall >= TARGET_RECALL or shards.probes == lists:
            return {"probes": shards.probes, "recall": round(recall, 4)}
        shards.probes = min(lists, math.ceil(shards.probes * 1.2))
