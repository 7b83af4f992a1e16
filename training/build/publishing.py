"""How a finished folder becomes a model version."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from polyrec.core.bundle import Manifest, seal
from polyrec.core.errors import BundleError
from polyrec.core.home import TRAINING_LOCK, Home, publish_folder
from polyrec.core.records import UserState
from polyrec.core.schema.lists import ListOptions
from polyrec.pipeline.query import Query
from polyrec.pipeline.recommender import Recommender

_SMOKE_TESTS = 20


@contextmanager
def work_folder(home: Home) -> Iterator[Path]:
    """An empty folder in the home, for the one run at a time that may make a version."""
    folder = home.work_dir
    with home.lock(TRAINING_LOCK, wait=False):
        shutil.rmtree(folder, ignore_errors=True)  # left by a run that was killed
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def publish(home: Home, folder: Path, manifest: Manifest) -> None:
    _smoke_test(Recommender(folder))
    seal(folder, manifest)
    publish_folder(folder, home.models_dir / manifest.version)


def _smoke_test(recommender: Recommender) -> None:
    catalogue = recommender.catalogue
    rows = np.linspace(0, catalogue.item_count - 1, _SMOKE_TESTS).astype(int).tolist()
    queries = [Query(options=ListOptions(history=[catalogue.item_id(row)])) for row in rows]
    if not all(np.isfinite(result.scores).all() for result in recommender.run(queries, [UserState()] * len(queries))):
        raise BundleError(
            "The new model gives scores that are no numbers, so it was dropped. Train with another --seed."
        )
