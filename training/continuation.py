"""Retraining that goes on from the live model: when it may, and what it takes over."""

import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, ValidationError

from polyrec.core.bundle import WIDTH
from polyrec.core.settings import Settings
from polyrec.pipeline.bundle.graphs import COLD_TOWER, RANKER
from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.catalogue.table import KeyedRows
from polyrec.pipeline.recommender import Recommender
from polyrec.training.workspace import CHECKPOINT, SAMPLE_INTERESTS, Workspace

_LINEAGE = "lineage.json"
_SHAPING_SETTINGS = {"encoder", "interests", "ranker", "seed", "max_epochs", "event_weights"}
_MOST_NEW = 0.25  # of the events, in one run
_MOST_RUNS = 30
_INHERITED = {"ranker", "quotas", "suggested_lambda", "suggested_lambda_at_50", "horizon", "half_life"}


class Lineage(BaseModel):
    """A model's descent from the last full run."""

    full_run: str  # its version
    split: str
    settings: dict
    events: int  # that the full run read
    events_since: int = 0
    runs_since: int = 0

    @classmethod
    def begin(cls, version: str, split: str, settings: Settings, events: int) -> "Lineage":
        return cls(
            full_run=version, split=split, settings=settings.model_dump(include=_SHAPING_SETTINGS), events=events
        )

    def save(self, folder: Path) -> None:
        (folder / _LINEAGE).write_text(self.model_dump_json())


def lineage_after(live: Path, settings: Settings, new_events: int) -> Lineage | None:
    """None where a full run is due: nothing is new, too much is, the settings changed, or the log has doubled."""
    try:
        before = Lineage.model_validate_json((live / _LINEAGE).read_bytes())
    except (FileNotFoundError, ValidationError):
        return None
    after = before.model_copy(
        update={"events_since": before.events_since + new_events, "runs_since": before.runs_since + 1}
    )
    may_continue = (
        (live / CHECKPOINT).exists()
        and before.settings == settings.model_dump(include=_SHAPING_SETTINGS)
        and 0 < new_events <= _MOST_NEW * (before.events + before.events_since)
        and after.events_since <= after.events
        and after.runs_since <= _MOST_RUNS
    )
    return after if may_continue else None


class Parent(NamedTuple):
    """The live model, with today's catalogue, from which a run continues."""

    recommender: Recommender
    lineage: Lineage  # of the new model

    def findings(self) -> dict:
        """The fields of the manifest that go with the inherited ranker."""
        manifest = self.recommender.model.manifest
        return {name: getattr(manifest, name) for name in _INHERITED}

    def hand_over(self, workspace: Workspace, catalogue: Catalogue) -> None:
        """The checkpoint, with the item table in the new catalogue's rows. A new product starts from its content."""
        model, known = self.recommender.model, KeyedRows(None, "products")
        known.add(model.catalogue.arrays.product_keys[: model.catalogue.product_count])
        rows = known.rows_of(catalogue.arrays.product_keys[: catalogue.product_count])
        checkpoint = dict(np.load(model.folder / CHECKPOINT))
        lengths = np.append(checkpoint["lengths"], np.median(checkpoint["lengths"]))
        vectors = np.where(rows[:, None] >= 0, model.tables.vectors[rows], np.eye(1, WIDTH, dtype=np.float32))
        trained = (rows >= 0) & model.tables.trained[rows]
        np.savez(
            workspace.start,
            allow_pickle=False,
            **checkpoint | {"vectors": vectors, "lengths": lengths[np.where(trained, rows, -1)], "trained": trained},
        )

    def bequeath(self, folder: Path) -> None:
        """The files that a fold takes over as they are."""
        for name in (RANKER, COLD_TOWER, SAMPLE_INTERESTS):
            if (source := self.recommender.model.folder / name).exists():
                shutil.copy(source, folder / name)
