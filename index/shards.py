"""Searches a bundle's mapped shards, and one more in memory for products that came after it."""

import json
from pathlib import Path

import faiss
import numpy as np

SETTINGS = "index.json"
EMPTY_SHARD = "empty.faiss"
_MOST_EXTRA_EFFORT = 32
_BEATEN = np.finfo(np.float32).min


class Shards:
    def __init__(self, folder: Path) -> None:
        settings = json.loads((folder / SETTINGS).read_text())
        self.exact: bool = settings["kind"] == "exact"
        self.probes: int = settings["probes"]
        self._live = faiss.read_index(str(folder / EMPTY_SHARD))
        self._live.set_direct_map_type(faiss.DirectMap.Hashtable)  # so that removing a row scans nothing
        self._lists: int = self._live.nlist
        # At half the precision, the centroids stay in the processor's cache.
        self._centroids = faiss.index_factory(self._live.d, "SQfp16", faiss.METRIC_INNER_PRODUCT)
        self._centroids.add(self._live.quantizer.reconstruct_n(0, self._lists))
        paths = (folder / f"{number}.faiss" for number in range(settings["shards"]))
        self._shards = [faiss.read_index(str(path), faiss.IO_FLAG_MMAP_IFC) for path in paths]
        self._parameters = faiss.SearchParametersIVF()
        # All shards then fill one heap for each query, which is never sorted: sorting took as long as scanning.
        for shard in (self._live, *self._shards):
            shard.parallel_mode = shard.PARALLEL_MODE_NO_HEAP_INIT

    def add(self, rows: np.ndarray, vectors: np.ndarray) -> None:
        """Replaces what was added for these distinct rows before. A mapped shard keeps its own copy of a row."""
        if not self._live.ntotal and len(rows):
            self._shards.append(self._live)
        self._live.remove_ids(rows.astype(np.int64))
        self._live.add_with_ids(vectors, rows.astype(np.int64))

    def search(
        self, queries: np.ndarray, counts: np.ndarray, allowed: np.ndarray | None = None, effort: float = 1
    ) -> np.ndarray:
        """Each query's best rows by inner product, in no order and with -1 in unused places.

        `allowed` is a little-endian bitmap of rows. `effort` multiplies the number of lists that are probed.
        """
        parameters = self._parameters
        if allowed is not None:
            selector = faiss.IDSelectorBitmap(allowed)
            parameters = faiss.SearchParametersIVF(sel=selector)
        parameters.nprobe = probes = min(round(self.probes * min(effort, _MOST_EXTRA_EFFORT)), self._lists)
        queries = np.ascontiguousarray(queries, np.float32)
        closeness, lists = self._centroids.search(queries, probes)
        width, at = max(counts.tolist()), faiss.swig_ptr
        # A place that starts unbeatable stays unused.
        scores = np.where(np.arange(width) < counts[:, None], _BEATEN, -_BEATEN)
        rows = np.full(scores.shape, -1, np.int64)
        for shard in self._shards:
            # The Python wrapper of this call takes no parameters, so it could not filter.
            shard.search_preassigned_c(
                len(queries), at(queries), width, at(lists), at(closeness), at(scores), at(rows), False, parameters
            )
        return rows
