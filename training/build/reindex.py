"""Copies a model as a new version with a new index."""

import shutil
from typing import Any

import numpy as np

from polyrec.core.bundle import verify, write_manifest
from polyrec.core.home import Home
from polyrec.core.registry import Registry
from polyrec.core.settings import Settings
from polyrec.index.build import build_shards
from polyrec.training.build.publishing import publish, work_folder
from polyrec.training.evaluation.report import read_report, save_report
from polyrec.training.workspace import SAMPLE_INTERESTS


def reindex(home: Home, settings: Settings, version: str | None) -> dict[str, Any]:
    """Returns the new version's report. It goes live if its source was."""
    registry = Registry(home)
    with work_folder(home) as work:
        source, folder = registry.path_or_live(version), work / "bundle"
        manifest = verify(source).model_copy(update={"version": registry.next_version(), "checksums": {}})
        shutil.copytree(source, folder, ignore=shutil.ignore_patterns("index"))
        vectors, indexed, queries = (
            np.load(folder / name) for name in ("vectors.npy", "indexed.npy", SAMPLE_INTERESTS)
        )
        index = build_shards(folder / "index", vectors, np.flatnonzero(indexed), queries, settings.shards)
        report = read_report(source) | {"version": manifest.version, "index": index}
        save_report(folder, report)
        write_manifest(folder, manifest)
        publish(home, folder, manifest)
        if source.name == registry.live():
            registry.promote(manifest.version, same_model=True)
        registry.prune(settings.keep_models)
    return report
