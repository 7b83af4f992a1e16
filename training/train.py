"""One training run, from the log to a promoted model."""

import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from polyrec.core.bundle import Manifest, read_manifest, verify
from polyrec.core.errors import BundleError
from polyrec.core.home import Home
from polyrec.core.progress import Progress
from polyrec.core.registry import Registry
from polyrec.core.settings import Settings
from polyrec.core.store import open_store
from polyrec.core.syncing.sync import sync
from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.catalogue.snapshot import stream_snapshot
from polyrec.training.build import day_one
from polyrec.training.build.assembly import Assembly
from polyrec.training.build.publishing import publish, work_folder
from polyrec.training.build.ranker_examples import fit_ranker
from polyrec.training.build.statistics import STATISTICS
from polyrec.training.continuation import Lineage
from polyrec.training.data.corpus import Corpus
from polyrec.training.evaluation.findings import evaluate, gate, inherited_findings
from polyrec.training.evaluation.report import save_report
from polyrec.training.evaluation.since_training import as_trained
from polyrec.training.workspace import EncoderShape, Workspace


def train(home: Home, settings: Settings, torchrun: str | None = None, from_scratch: bool = False) -> dict[str, Any]:
    """Adds a model version, promotes it if it passes the gate, and returns its report.

    The encoder goes on to the later folds in its own process, while this one ranks and evaluates with the first.
    """
    registry, progress = Registry(home), Progress()
    with work_folder(home) as folder, open_store(home, settings) as store:
        workspace, live_folder = Workspace(folder), _live_folder(registry)
        with progress.stage("read", "Reading the log"):
            sync(home, store)
            stream_snapshot(workspace.catalogue, store.items_since, live_folder / "catalogue" if live_folder else None)
            live = as_trained(live_folder, home, store) if live_folder else None
            corpus = Corpus(home, Catalogue(workspace.catalogue), settings, live, from_scratch)
            corpus.hand_over(workspace, settings)
        parent, folds = corpus.parent, len(corpus.split.folds)

        with progress.stage("encoder", f"{'Continuing' if parent else 'Fitting'} the {settings.encoder} encoder"):
            if corpus.split.kind == "none":
                encoder = day_one.start_encoder(workspace, corpus)
            else:
                encoder = workspace.start_stage("fit_encoder", torchrun)
            encoder.wait_for(workspace.fold(0))
        with progress.stage("index", "Counting neighbours and building the index"):
            assembly = Assembly(workspace, corpus, _manifest(registry, corpus, workspace, settings), settings.shards)
            assembly.add_fold()
        if settings.ranker and not parent:
            with progress.stage("ranker", "Fitting the ranker"):
                fit_ranker(assembly, corpus, settings.seed)
        with progress.stage("evaluate", "Evaluating"):
            overall, findings = inherited_findings(parent) if parent else evaluate(assembly, corpus)
        with progress.stage("finish", "Taking in the held-out events"):
            for number in range(1, folds):
                encoder.wait_for(workspace.fold(number))
                assembly.add_fold()
            encoder.wait()
            verdict = gate(overall, workspace, corpus, live, registry)

        with progress.stage("publish", "Publishing"):
            final = workspace.fold(folds - 1)
            manifest = read_manifest(final)
            report = findings | _facts(manifest, corpus) | {"gate": verdict._asdict(), "index": assembly.index}
            (final / "catalogue").unlink()
            workspace.catalogue.rename(final / "catalogue")
            lineage = Lineage.begin(manifest.version, corpus.split.kind, settings, len(corpus.events.times))
            (parent.lineage if parent else lineage).save(final)
            save_report(final, report := report | {"seconds": progress.seconds})
            publish(home, final, manifest)
        if verdict.passed:
            registry.promote(manifest.version)
        registry.prune(settings.keep_models)
    return report


def _live_folder(registry: Registry) -> Path | None:
    """None if there is no live model, or it is damaged."""
    with suppress(BundleError):
        verify(folder := registry.path_or_live())
        return folder
    return None


def _manifest(registry: Registry, corpus: Corpus, workspace: Workspace, settings: Settings) -> Manifest:
    pace = corpus.split.pace
    manifest = Manifest(
        version=registry.next_version(),
        created_at=time.time(),
        log_mark=corpus.log_mark,
        encoder=settings.encoder,
        products=corpus.catalogue.product_count,
        items=corpus.catalogue.item_count,
        cutoff=0,  # this and the clusters are each fold's own
        clusters=0,
        horizon=pace.horizon,
        half_life=pace.half_life,
        seconds_per_event=pace.seconds_per_event,
        event_types=corpus.event_types,
        statistics=STATISTICS,
        blend=day_one.BLEND if corpus.split.kind == "none" else {},
        **EncoderShape.model_validate_json(workspace.encoder_shape.read_bytes()).model_dump(),
    )
    return manifest.model_copy(update=corpus.parent.findings()) if corpus.parent else manifest


def _facts(manifest: Manifest, corpus: Corpus) -> dict[str, Any]:
    events = corpus.events
    present = events.type_names[np.flatnonzero(np.bincount(events.types))].tolist()
    return {
        "version": manifest.version,
        "created_at": datetime.fromtimestamp(manifest.created_at, UTC).isoformat(timespec="seconds"),
        "encoder": manifest.encoder,
        "split": corpus.split.kind,
        "data": {"users": events.user_count, "items": manifest.items, "events": len(events.times)},
        "half_life_seconds": round(manifest.half_life * manifest.seconds_per_event),
        "topics": corpus.content.groups.topics.names.tolist(),
        "repeats": {name or "untyped": manifest.event_type(name).repeats for name in present},
    }
