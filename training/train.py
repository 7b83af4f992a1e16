"""One training run, from the log to a promoted model."""

import time
from datetime import UTC, datetime
from typing import Any

import numpy as np

from polyrec.core.bundle import Manifest, write_manifest
from polyrec.core.errors import BundleError
from polyrec.core.home import Home
from polyrec.core.progress import Progress
from polyrec.core.registry import Registry
from polyrec.core.settings import Settings
from polyrec.core.store.store import open_store
from polyrec.core.syncing.sync import sync
from polyrec.pipeline.bundle.graphs import RANKER
from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.catalogue.snapshot import write_snapshot
from polyrec.pipeline.recommender import Recommender
from polyrec.training.build.assembly import assemble_folds
from polyrec.training.build.publishing import publish, work_folder
from polyrec.training.build.ranker_examples import lessons_from
from polyrec.training.data.corpus import Corpus
from polyrec.training.evaluation.effort import choose_effort
from polyrec.training.evaluation.gate import Verdict, better_baselines, judge
from polyrec.training.evaluation.report import read_report, save_report
from polyrec.training.evaluation.scoring import Evaluation
from polyrec.training.workspace import EncoderShape, Workspace

_NOTHING_LISTED = (
    "No held-out event names an item that is listed now. "
    "Check that the catalogue has the events' item ids, and that its items are available."
)


def train(home: Home, settings: Settings, torchrun: str | None = None) -> dict[str, Any]:
    """Adds a model version, promotes it if it passes the gate, and returns its report."""
    registry, progress = Registry(home), Progress()
    with work_folder(home) as folder:
        workspace = Workspace(folder)
        with progress.stage("read", "Reading the log"):
            corpus = _read(home, settings, workspace)
        with progress.stage("encoder", f"Fitting the {settings.encoder} encoder"):
            workspace.run_stage("fit_encoder", torchrun)
        manifest = _manifest(registry, corpus, workspace, settings)
        with progress.stage("index", "Counting neighbours and building the index"):
            index = assemble_folds(workspace, corpus, manifest, settings.shards)
        tested, final = (workspace.fold(len(corpus.split.folds) - back) for back in (2, 1))
        if settings.ranker:
            with progress.stage("ranker", "Fitting the ranker"):
                _fit_ranker(workspace, corpus, settings)
        with progress.stage("evaluate", "Evaluating"):
            candidate = Recommender(tested)
            manifest.effort = choose_effort(candidate, corpus.questions, corpus.split.tuning)
            findings = _evaluate(candidate, corpus, registry)

        report: dict[str, Any] = (
            _facts(manifest, corpus)
            | findings
            | {"index": index, "effort": manifest.effort, "seconds": progress.seconds}
        )
        manifest.suggested_lambda = findings["suggested_lambda"]
        workspace.catalogue.rename(final / "catalogue")
        write_manifest(final, manifest)
        save_report(final, report)
        publish(home, final, manifest)
        if report["gate"]["passed"]:
            registry.promote(manifest.version)
        registry.prune(settings.keep_models)
    return report


def _read(home: Home, settings: Settings, workspace: Workspace) -> Corpus:
    with open_store(home, settings) as store:
        sync(home, store)
        write_snapshot(workspace.catalogue, store.items_since(0))
    corpus = Corpus(home, Catalogue(workspace.catalogue), settings)
    corpus.hand_over(workspace, settings)
    return corpus


def _manifest(registry: Registry, corpus: Corpus, workspace: Workspace, settings: Settings) -> Manifest:
    return Manifest(
        version=registry.next_version(),
        created_at=time.time(),
        log_mark=int(corpus.events.positions.max()),
        encoder=settings.encoder,
        products=corpus.catalogue.product_count,
        items=corpus.catalogue.item_count,
        cutoff=corpus.split.folds[-1].cutoff,
        horizon=corpus.split.horizon,
        clusters=int(corpus.content.clusters.max()) + 1,
        follows_time=corpus.split.kind == "time",
        event_types=corpus.event_types,
        **EncoderShape.model_validate_json(workspace.encoder_shape.read_bytes()).model_dump(),
    )


def _fit_ranker(workspace: Workspace, corpus: Corpus, settings: Settings) -> None:
    rng, split = np.random.default_rng(settings.seed), corpus.split
    tested, final = len(split.folds) - 2, len(split.folds) - 1
    sources = [
        *((number, fold.lessons, False) for number, fold in enumerate(split.folds)),
        (tested, split.late_lessons, True),
    ]
    lessons = [
        lesson | {"late": late}
        for number, cases, late in sources
        if len(cases.users)
        for lesson in lessons_from(Recommender(workspace.fold(number)), corpus.questions, cases, rng)
    ]
    if lessons:
        arrays: dict[str, Any] = {name: np.array([lesson[name] for lesson in lessons]) for name in lessons[0]}
        np.savez(workspace.lessons, **arrays)
        workspace.run_stage("fitting.fit_ranker")
        workspace.ranker(final=False).rename(workspace.fold(tested) / RANKER)
        workspace.ranker(final=True).rename(workspace.fold(final) / RANKER)


def _evaluate(candidate: Recommender, corpus: Corpus, registry: Registry) -> dict[str, Any]:
    overall = Evaluation(candidate, corpus.questions, corpus.split.test)
    try:
        live = Recommender(registry.path_or_live())
    except BundleError:
        verdict = Verdict(True, "There is no working live model to compare it with.")
    else:
        unread = corpus.events.positions > live.model.manifest.log_mark
        recent = Evaluation(candidate, corpus.questions, corpus.split.test, unread)
        verdict = judge(overall, recent, live, read_report(live.model.folder), corpus.split.kind)
    notes = better_baselines(overall) if len(overall.cases.users) else [_NOTHING_LISTED]
    extras = {"interests": overall.interests(), "notes": notes, "gate": verdict._asdict()}
    return overall.accuracy() | overall.trade_off() | extras


def _facts(manifest: Manifest, corpus: Corpus) -> dict[str, Any]:
    events = corpus.events
    present = events.type_names[np.unique(events.types)].tolist()
    return {
        "version": manifest.version,
        "created_at": datetime.fromtimestamp(manifest.created_at, UTC).isoformat(timespec="seconds"),
        "encoder": manifest.encoder,
        "split": corpus.split.kind,
        "data": {"users": events.user_count, "items": manifest.items, "events": len(events.times)},
        "repeats": {name or "untyped": manifest.event_types[name].repeats for name in present},
    }
