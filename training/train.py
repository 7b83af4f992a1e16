"""One training run, from the log to a promoted model."""

import shutil
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from polyrec.core.bundle import Manifest, RankerInputs, read_manifest, verify, write_manifest
from polyrec.core.errors import BundleError
from polyrec.core.home import Home
from polyrec.core.progress import Progress
from polyrec.core.registry import Registry
from polyrec.core.settings import Settings
from polyrec.core.store import Store, open_store
from polyrec.core.syncing.sync import sync
from polyrec.pipeline.bundle.graphs import RANKER
from polyrec.pipeline.catalogue.catalogue import Catalogue
from polyrec.pipeline.catalogue.snapshot import stream_snapshot
from polyrec.pipeline.recommender import Recommender
from polyrec.training.build import day_one
from polyrec.training.build.assembly import assemble_folds
from polyrec.training.build.publishing import publish, work_folder
from polyrec.training.build.ranker_examples import ranker_examples
from polyrec.training.build.statistics import STATISTICS
from polyrec.training.data.corpus import Corpus
from polyrec.training.evaluation.gate import LEAST_CASES, GateVerdict, Incumbent, better_baselines, judge
from polyrec.training.evaluation.quotas import choose_quotas
from polyrec.training.evaluation.replay import NO_EVENTS
from polyrec.training.evaluation.report import save_report
from polyrec.training.evaluation.scoring import Evaluation
from polyrec.training.evaluation.since_training import as_trained, in_time_order, unread_moments
from polyrec.training.evaluation.trade_off import trade_off
from polyrec.training.workspace import EncoderShape, Workspace


def train(home: Home, settings: Settings, torchrun: str | None = None) -> dict[str, Any]:
    """Adds a model version, promotes it if it passes the gate, and returns its report."""
    registry, progress = Registry(home), Progress()
    with work_folder(home) as folder, open_store(home, settings) as store:
        workspace, live = Workspace(folder), _live_folder(registry)
        with progress.stage("read", "Reading the log"):
            sync(home, store)
            stream_snapshot(workspace.catalogue, store.items_since, live and live / "catalogue")
            corpus = Corpus(
                home, Catalogue(workspace.catalogue), settings, read_manifest(live).log_mark if live else None
            )
            corpus.hand_over(workspace, settings)
        with progress.stage("encoder", f"Fitting the {settings.encoder} encoder"):
            if corpus.split.kind == "none":
                day_one.make_encoder(workspace, corpus)
            else:
                workspace.run_stage("fit_encoder", torchrun)
        manifest = _manifest(registry, corpus, workspace, settings)
        with progress.stage("index", "Counting neighbours and building the index"):
            index = assemble_folds(workspace, corpus, manifest, settings.shards)
        if settings.ranker:
            with progress.stage("ranker", "Fitting the ranker"):
                _fit_ranker(workspace, corpus, settings)
        with progress.stage("evaluate", "Evaluating"):
            overall, findings = _evaluate(workspace, corpus)
            verdict = _gate(overall, workspace, corpus, home, store, live)

        final = workspace.fold(len(corpus.split.folds) - 1)
        report = (
            _facts(manifest, corpus)
            | findings
            | {"gate": verdict._asdict(), "index": index, "seconds": progress.seconds}
        )
        with progress.stage("publish", "Publishing"):
            (final / "catalogue").unlink()
            workspace.catalogue.rename(final / "catalogue")
            save_report(final, report)
            publish(home, final, read_manifest(final))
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
    return Manifest(
        version=registry.next_version(),
        created_at=time.time(),
        log_mark=corpus.log_mark,
        encoder=settings.encoder,
        products=corpus.catalogue.product_count,
        items=corpus.catalogue.item_count,
        cutoff=corpus.split.folds[-1].cutoff,
        horizon=pace.horizon,
        half_life=pace.half_life,
        seconds_per_event=pace.seconds_per_event,
        clusters=0,  # each fold's tables tell
        event_types=corpus.event_types,
        statistics=STATISTICS,
        blend=day_one.BLEND if corpus.split.kind == "none" else {},
        **EncoderShape.model_validate_json(workspace.encoder_shape.read_bytes()).model_dump(),
    )


def _settle(workspace: Workspace, corpus: Corpus, **findings: Any) -> None:
    """Writes what a stage found into every fold's manifest."""
    for folder in map(workspace.fold, range(len(corpus.split.folds))):
        write_manifest(folder, read_manifest(folder).model_copy(update=findings))


def _fit_ranker(workspace: Workspace, corpus: Corpus, settings: Settings) -> None:
    split, rng = corpus.split, np.random.default_rng(settings.seed)
    cases, replayed = split.examples.joined(split.late_examples), corpus.replayed_after(split.folds[0])
    names, examples = ranker_examples(Recommender(workspace.fold(0)), corpus.replay, cases, replayed, rng)
    if not len(numbers := examples.pop("case")):
        return
    np.savez(
        workspace.ranker_examples, person=cases.users[numbers], late=numbers >= len(split.examples.users), **examples
    )
    del examples
    workspace.ranker_inputs.write_text(names.model_dump_json())
    workspace.run_stage("fitting.fit_ranker")
    for number in range(len(split.folds)):
        shutil.copy(workspace.ranker(final=number == len(split.folds) - 1), workspace.fold(number) / RANKER)
    _settle(workspace, corpus, ranker=RankerInputs.model_validate_json(workspace.ranker_inputs.read_bytes()))


def _evaluate(workspace: Workspace, corpus: Corpus) -> tuple[Evaluation, dict[str, Any]]:
    """Each replay moves a model's live state on, so each opens the first fold anew."""
    split, folder, replayed = corpus.split, workspace.fold(0), corpus.replayed_after(corpus.split.folds[0])
    quotas = choose_quotas(Recommender(folder), corpus.replay, split.examples, replayed)
    _settle(workspace, corpus, quotas=quotas)
    overall = Evaluation(corpus.replay, split.test)
    overall.score_beside_baselines(tested := Recommender(folder), replayed)
    curve = trade_off(overall, Recommender(folder), replayed)
    _settle(workspace, corpus, **{name: curve[name] for name in ("suggested_lambda", "suggested_lambda_at_50")})
    extras = {"interests": overall.interests(), "notes": better_baselines(overall), "quotas": quotas}
    return overall, overall.accuracy(tested) | curve | extras


def _gate(
    overall: Evaluation, workspace: Workspace, corpus: Corpus, home: Home, store: Store, live: Path | None
) -> GateVerdict:
    if live is None or corpus.unread is None:
        return GateVerdict(True, "There is no working live model to compare it with.")
    split, events, unread, registry = corpus.split, corpus.events, corpus.unread, Registry(home)
    number, cases, to_count = max(len(split.folds) - 2, 0), split.test, NO_EVENTS
    if split.kind == "time":
        cases = unread_moments(events, unread & (events.ranks >= split.folds[number].read), split.pace)
        to_count = in_time_order(events, unread)
    recent, scores = Evaluation(corpus.replay, cases, unread), None
    if len(recent.warm) >= LEAST_CASES:
        recent.score_beside_baselines(Recommender(workspace.fold(number)), corpus.replayed_after(split.folds[number]))
        scores = recent.score_rival(as_trained(live, home, store), to_count)
    return judge(
        overall, recent, Incumbent(registry.report(live.name), bool(registry.rolled_back_to()), scores), split.kind
    )


def _facts(manifest: Manifest, corpus: Corpus) -> dict[str, Any]:
    events = corpus.events
    present = events.type_names[np.unique(events.types)].tolist()
    return {
        "version": manifest.version,
        "created_at": datetime.fromtimestamp(manifest.created_at, UTC).isoformat(timespec="seconds"),
        "encoder": manifest.encoder,
        "split": corpus.split.kind,
        "data": {"users": events.user_count, "items": manifest.items, "events": len(events.times)},
        "half_life_seconds": round(manifest.half_life * manifest.seconds_per_event),
        "topics": corpus.content.groups.topics.names.tolist(),
        "repeats": {name or "untyped": manifest.event_types[name].repeats for name in present},
    }
