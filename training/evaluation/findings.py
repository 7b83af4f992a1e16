"""A run's evaluation: what it finds for the manifest and the report, and how the new model stands to the live one."""

from typing import Any

from polyrec.core.registry import Registry
from polyrec.pipeline.recommender import Recommender
from polyrec.training.build.assembly import Assembly
from polyrec.training.continuation import Parent
from polyrec.training.data.corpus import Corpus
from polyrec.training.evaluation.gate import LEAST_CASES, GateVerdict, Incumbent, better_baselines, judge
from polyrec.training.evaluation.quotas import choose_quotas
from polyrec.training.evaluation.replay import NO_EVENTS
from polyrec.training.evaluation.report import read_report
from polyrec.training.evaluation.scoring import Evaluation
from polyrec.training.evaluation.since_training import in_time_order
from polyrec.training.evaluation.trade_off import trade_off
from polyrec.training.workspace import Workspace

_INHERITED = "It continues from an earlier model. The tables are those of the last full run, "


def evaluate(assembly: Assembly, corpus: Corpus) -> tuple[Evaluation | None, dict[str, Any]]:
    """Each replay moves a model's live state on, so each opens the first fold anew."""
    split, folder, replayed = corpus.split, assembly.workspace.fold(0), corpus.replayed_after(corpus.split.folds[0])
    assembly.settle(quotas=choose_quotas(Recommender(folder), corpus.replay, split.examples, replayed))
    overall = Evaluation(corpus.replay, split.test)
    overall.score_beside_baselines(tested := Recommender(folder), replayed)
    curve = trade_off(overall, Recommender(folder), replayed)
    assembly.settle(**{name: curve[name] for name in ("suggested_lambda", "suggested_lambda_at_50")})
    extras = {
        "interests": overall.interests(),
        "notes": better_baselines(overall),
        "quotas": tested.model.manifest.quotas,
    }
    findings = overall.accuracy(tested) | curve | extras
    overall.results.clear()
    return overall, findings


def inherited_findings(parent: Parent) -> tuple[Evaluation | None, dict[str, Any]]:
    report = read_report(parent.recommender.model.folder)
    notes = [note for note in report["notes"] if not note.startswith(_INHERITED)]
    return None, report | {"notes": [*notes, f"{_INHERITED}{parent.lineage.full_run}."]}


def gate(
    overall: Evaluation | None, workspace: Workspace, corpus: Corpus, live: Recommender | None, registry: Registry
) -> GateVerdict:
    """The fold before the last meets the live model, on events that neither has read."""
    if live is None or corpus.unread is None:
        return GateVerdict(True, "There is no working live model to compare it with.")
    split, number = corpus.split, max(len(corpus.split.folds) - 2, 0)
    recent, scores = Evaluation(corpus.replay, split.gate, corpus.unread), None
    if len(recent.warm) >= LEAST_CASES:
        recent.score_beside_baselines(Recommender(workspace.fold(number)), corpus.replayed_after(split.folds[number]))
        scores = recent.score_rival(
            live, in_time_order(corpus.events, corpus.unread) if split.kind == "time" else NO_EVENTS
        )
    incumbent = Incumbent(registry.report(live.version), bool(registry.rolled_back_to()), scores)
    return judge(overall or recent, recent, incumbent, split.kind)
