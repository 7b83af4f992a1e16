"""Makes each fold's encoder and item vectors into a folder that the pipeline can serve."""

import shutil
import time
from pathlib import Path
from typing import Any

import numpy as np

from polyrec.core.bundle import WIDTH, Manifest, write_manifest
from polyrec.index.build import build_shards
from polyrec.pipeline.bundle.model import PER_PRODUCT, Tables
from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.catalogue.growing import save_with_spare
from polyrec.pipeline.rank.layout import FACTORS, STAT_CLUSTER, STAT_FACTORS, STAT_FAVOURITE, STAT_RARITY
from polyrec.training.build.links import find_links
from polyrec.training.build.segments import FAVOURITES, segment_lifts
from polyrec.training.build.statistics import product_statistics
from polyrec.training.data.corpus import Corpus
from polyrec.training.data.events import places_in_runs
from polyrec.training.data.splits import Fold
from polyrec.training.workspace import FITTED_COUNTS, FITTED_VECTORS, SAMPLE_INTERESTS, Workspace


def assemble_folds(workspace: Workspace, corpus: Corpus, manifest: Manifest, shards: int | None) -> dict[str, Any]:
    """Returns what the last fold's index measured."""
    basis, fit, folds = _principal_axes(workspace.fit(0)), -1, corpus.split.folds
    for number, fold in enumerate(folds):
        fit += fold.refits
        folder, final = shutil.copytree(workspace.fit(fit), workspace.fold(number)), number == len(folds) - 1
        # What has sold out since could be chosen at the time of an earlier fold.
        indexed = _worth_indexing(corpus.catalogue) | (not final)
        index = _assemble(folder, corpus, fold, manifest, basis, indexed, shards)
        if not final:
            (folder / "catalogue").symlink_to(workspace.catalogue)
    return index


def _worth_indexing(catalogue: Catalogue) -> np.ndarray:
    """The products that are listed now or will be. Any other that comes back joins the index then."""
    arrays = catalogue.arrays
    return np.bincount(arrays.product_of[arrays.listed_until > time.time()], minlength=catalogue.product_count) > 0


def _principal_axes(folder: Path) -> np.ndarray:
    """NDMF's factors. Every fold uses the first one's, so that the ranker's inputs keep their meaning."""
    vectors = np.load(folder / FITTED_VECTORS, mmap_mode="r")
    sample = vectors[:: max(1, len(vectors) // 50_000), :-1]
    basis = np.zeros((WIDTH, FACTORS), np.float32)
    basis[:-1] = np.linalg.eigh(sample.T @ sample)[1][:, ::-1][:, :FACTORS]
    return basis


def _assemble(
    folder: Path,
    corpus: Corpus,
    fold: Fold,
    manifest: Manifest,
    basis: np.ndarray,
    indexed: np.ndarray,
    shards: int | None,
) -> dict[str, Any]:
    events, catalogue, count = corpus.events, corpus.catalogue, corpus.catalogue.product_count
    vectors = np.load(folder / FITTED_VECTORS)
    counts = np.load(folder / FITTED_COUNTS)
    for name in (FITTED_VECTORS, FITTED_COUNTS):
        (folder / name).unlink()
    content = corpus.content.fit(vectors, counts)
    unseen = np.flatnonzero(counts == 0)
    vectors[unseen] = content.vectors(catalogue, unseen)
    # Unlike a product that arrives later, these have had their chance.
    vectors[unseen, -1] += np.quantile(vectors[counts > 0, -1], 0.05) - content.typical[-1]

    stats, popular = product_statistics(events, corpus.is_return, corpus.split, fold, count)
    stats[:, STAT_FACTORS:STAT_RARITY], stats[:, STAT_CLUSTER] = vectors @ basis, corpus.content.clusters
    typical_stats = np.median(stats[counts > 0][:: max(1, count // 50_000)], axis=0)
    typical_stats[[STAT_CLUSTER, STAT_FAVOURITE]] = stats[:, STAT_FAVOURITE] = -1
    favourites = np.argsort(-popular, kind="stable")[:FAVOURITES]
    stats[favourites, STAT_FAVOURITE] = np.arange(len(favourites))
    lifts = segment_lifts(
        events, corpus.attributes, corpus.vocabularies.attributes.size, corpus.split, fold, favourites
    )
    tables = Tables(vectors, stats, counts > 0, indexed, *find_links(events, fold.ends, count), lifts, basis)
    for name, array in tables._asdict().items():
        (save_with_spare if name in PER_PRODUCT else np.save)(folder / f"{name}.npy", array)
    np.save(folder / "typical_stats.npy", typical_stats)
    _save_popular(folder, popular, catalogue.arrays.category[catalogue.arrays.first_variant[:count]])
    content.save(folder)
    corpus.vocabularies.save(folder)
    write_manifest(folder, manifest.model_copy(update={"cutoff": fold.cutoff}))
    return build_shards(folder / "index", vectors, np.flatnonzero(indexed), np.load(folder / SAMPLE_INTERESTS), shards)


def _save_popular(folder: Path, counts: np.ndarray, categories: np.ndarray) -> None:
    order = np.argsort(-counts, kind="stable").astype(np.int32)
    by_category = np.argsort(categories[order], kind="stable")
    rounds = np.empty(len(order), np.int64)
    rounds[by_category] = places_in_runs(categories[order][by_category])
    for name, array in {"counts": counts, "order": order, "spread": order[np.argsort(rounds, kind="stable")]}.items():
        np.save(folder / f"popular_{name}.npy", array)
