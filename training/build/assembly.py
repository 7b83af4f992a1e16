"""Makes each fold's encoder and item vectors into a folder that the pipeline can serve."""

import shutil
import time
from pathlib import Path
from typing import Any

import numpy as np

from polyrec.core.bundle import FACTOR_NAMES, WIDTH, Manifest, read_manifest, write_manifest
from polyrec.index.build import build_shards
from polyrec.pipeline.bundle.graphs import RANKER
from polyrec.pipeline.bundle.model import PER_PRODUCT, Tables
from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.catalogue.growing import load_shared, save_with_spare
from polyrec.pipeline.live.popularity import TREND_SECONDS
from polyrec.pipeline.live.state import LiveState
from polyrec.training.build.baskets import find_baskets
from polyrec.training.build.links import find_links
from polyrec.training.build.segments import FAVOURITES, segment_lifts
from polyrec.training.build.statistics import STATISTICS, product_statistics
from polyrec.training.data.corpus import Corpus
from polyrec.training.data.events import places_in_runs
from polyrec.training.data.splits import Fold
from polyrec.training.workspace import FITTED_COUNTS, FITTED_VECTORS, SAMPLE_INTERESTS, Workspace

_MOST_COUNTED = 3_000_000  # events; older ones have all but faded from the live state


class Assembly:
    """Builds the folds one at a time, as the encoder finishes them. What a stage settles holds for all of them."""

    def __init__(self, workspace: Workspace, corpus: Corpus, manifest: Manifest, shards: int | None) -> None:
        self.workspace, self._corpus, self._manifest, self._shards = workspace, corpus, manifest, shards
        parent = corpus.parent
        self._basis = parent.recommender.model.tables.basis if parent else _principal_axes(workspace.fold(0))
        self._built = 0
        self.index: dict[str, Any] = {}  # what the latest fold's index measured

    def add_fold(self) -> None:
        corpus, folder = self._corpus, self.workspace.fold(self._built)
        fold = corpus.split.folds[self._built]
        final = fold is corpus.split.folds[-1]
        if corpus.parent:
            corpus.parent.bequeath(folder)
        # What has sold out since could be chosen at the time of an earlier fold.
        indexed = _worth_indexing(corpus.catalogue) | (not final)
        vectors, popular = _save_tables(folder, corpus, fold, self._basis, indexed)
        if final:
            find_baskets(corpus.events, corpus.catalogue.product_count).save(folder)
        self._manifest.clusters = int(corpus.content.clusters.max()) + 1
        self._built += 1
        self.settle()
        _save_live_state(folder, corpus, fold, read_manifest(folder), popular)
        corpus.vocabularies.save(folder)
        (folder / "catalogue").symlink_to(self.workspace.catalogue)
        interests = np.load(folder / SAMPLE_INTERESTS)
        self.index = build_shards(folder / "index", vectors, np.flatnonzero(indexed), interests, self._shards)

    def settle(self, **findings: Any) -> None:
        """Writes these fields, and the ranker once there is one, into the folds that are built."""
        self._manifest, folds = self._manifest.model_copy(update=findings), self._corpus.split.folds
        for number, fold in enumerate(folds[: self._built]):
            write_manifest(
                folder := self.workspace.fold(number), self._manifest.model_copy(update={"cutoff": fold.cutoff})
            )
            if (ranker := self.workspace.ranker(final=fold is folds[-1])).exists():
                shutil.copy(ranker, folder / RANKER)


def _worth_indexing(catalogue: Catalogue) -> np.ndarray:
    """The products that are listed now or will be. Any other that comes back joins the index then."""
    arrays = catalogue.arrays
    return np.bincount(arrays.product_of[arrays.listed_until > time.time()], minlength=catalogue.product_count) > 0


def _principal_axes(folder: Path) -> np.ndarray:
    """NDMF's factors. Every fold uses the first one's, so that the ranker's inputs keep their meaning."""
    vectors = np.load(folder / FITTED_VECTORS, mmap_mode="r")
    sample = vectors[:: max(1, len(vectors) // 50_000), :-1]
    basis = np.zeros((WIDTH, len(FACTOR_NAMES)), np.float32)
    basis[:-1] = np.linalg.eigh(sample.T @ sample)[1][:, ::-1][:, : len(FACTOR_NAMES)]
    return basis


def _save_tables(
    folder: Path, corpus: Corpus, fold: Fold, basis: np.ndarray, indexed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the products' vectors and popular counts.

    A product without events looks the same whether it is here now or comes later, as it did to the ranker's examples.
    """
    events, catalogue, count = corpus.events, corpus.catalogue, corpus.catalogue.product_count
    vectors, counts = np.load(folder / FITTED_VECTORS), np.load(folder / FITTED_COUNTS)
    for name in (FITTED_VECTORS, FITTED_COUNTS):
        (folder / name).unlink()
    corpus.content.save(folder, vectors, counts)

    columns, popular = product_statistics(events, corpus.is_return, fold, count)
    popular += corpus.split.kind == "none"  # or one click would make a bestseller
    favourites, places = np.argsort(-popular, kind="stable")[:FAVOURITES], np.full(count, -1)
    places[favourites] = np.arange(len(favourites))
    columns |= dict(
        zip(FACTOR_NAMES, (vectors @ basis).T, strict=True), cluster=corpus.content.clusters, favourite=places
    )
    stats = np.stack([columns[name] for name in STATISTICS], axis=1, dtype=np.float32)
    without_events = {"rarity": 1, "cluster": -1, "favourite": -1}
    np.save(folder / "typical_stats.npy", np.array([without_events.get(name, 0) for name in STATISTICS], np.float32))

    lifts = segment_lifts(
        events, corpus.attributes, corpus.vocabularies.attributes.size, corpus.split, fold, favourites
    )
    tables = Tables(vectors, stats, counts > 0, indexed, *find_links(events, fold.ends, count), lifts, basis)
    for name, array in tables._asdict().items():
        (save_with_spare if name in PER_PRODUCT else np.save)(folder / f"{name}.npy", array)
    _save_popular(folder, popular, corpus.content.groups.of_item[catalogue.arrays.first_variant[:count]])
    return vectors, popular


def _save_popular(folder: Path, counts: np.ndarray, categories: np.ndarray) -> None:
    order = np.argsort(-counts, kind="stable").astype(np.int32)
    by_category = np.argsort(categories[order], kind="stable")
    rounds = np.empty(len(order), np.int64)
    rounds[by_category] = places_in_runs(categories[order][by_category])
    for name, array in {"counts": counts, "order": order, "spread": order[np.argsort(rounds, kind="stable")]}.items():
        np.save(folder / f"popular_{name}.npy", array)


def _save_live_state(folder: Path, corpus: Corpus, fold: Fold, manifest: Manifest, popular: np.ndarray) -> None:
    """Where the log's order foretells nothing, only the last days' events are counted, on top of steady counts."""
    events, context = corpus.events, corpus.vocabularies.context
    state = LiveState(manifest, len(load_shared(folder / "trained.npy")), context.size)
    counted = events.in_time_order[: fold.read][-_MOST_COUNTED:]
    if corpus.split.kind != "time":
        state.assume_steady(popular)
    if corpus.split.kind == "users":
        # Held-out users' own events would show them their future.
        counted = counted[(events.times[counted] > time.time() - TREND_SECONDS) & (fold is corpus.split.folds[-1])]
    state.count(corpus.replay.logged(counted, context).known_to(corpus.catalogue), corpus.catalogue.arrays.product_keys)
    state.save(folder)
