"""The stage that fits the ranker to the lessons: `python -m` this with a workspace."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from polyrec.core.progress import say
from polyrec.training.fitting.export import export_ranker
from polyrec.training.fitting.stage import DEVICE, Averaged, run_stage
from polyrec.training.models.ndmf import Ranker
from polyrec.training.workspace import Workspace

_BATCH = 64
_ROUND_STEPS, _MOST_ROUNDS, _PATIENCE = 60, 40, 5
_AVERAGE_MEMORY = 0.8
_VALIDATION_SHARE = 0.15
_LEARNING_RATE, _WEIGHT_DECAY = 0.004, 0.1
_LEAST_PEOPLE = 10  # with fewer, the ranker stays at its prior


def listwise_loss(ranker: Ranker, lessons: dict[str, Tensor], rows: Tensor) -> Tensor:
    """The cross-entropy of a softmax over each list's candidates."""
    lesson = {name: values[rows] for name, values in lessons.items()}
    lists, size = lesson["gains"].shape
    owners = torch.arange(lists, device=rows.device).repeat_interleave(size)
    candidates = lesson["candidates"].flatten(0, 1).float()
    scores = ranker(candidates, owners, lesson["users"], lesson["attributes"], lesson["context"]).view(lists, size)
    log_chances = scores - (scores + lesson["log_weights"]).logsumexp(1, keepdim=True)
    return -(log_chances * lesson["gains"]).sum() / lesson["gains"].sum()


def fit_ranker(workspace: Workspace) -> None:
    """First without the late lessons, for a ranker that can be tested, and then on with them."""
    plan = workspace.read_plan()
    lessons = {name: torch.from_numpy(values).to(DEVICE) for name, values in np.load(workspace.lessons).items()}
    people, late = lessons.pop("person"), lessons.pop("late")
    sample = lessons["candidates"][:: max(1, len(people) // 1000)].flatten(0, 1).float()
    ranker = Ranker(plan.attribute_tokens, plan.context_tokens, sample.cpu(), lessons["users"].cpu()).to(DEVICE)
    optimiser = torch.optim.AdamW(ranker.parameters(), _LEARNING_RATE, weight_decay=_WEIGHT_DECAY, fused=True)
    average, fields = Averaged(ranker, _AVERAGE_MEMORY), (lessons["attributes"].shape[1], lessons["context"].shape[1])

    def run_round(rows: Tensor) -> None:
        for _ in range(min(_ROUND_STEPS, 1 + len(rows) // _BATCH)):
            optimiser.zero_grad()
            listwise_loss(ranker, lessons, rows[torch.randint(len(rows), (_BATCH,))]).backward()
            optimiser.step()
        average.update()

    distinct = people[~late].unique()
    held_out = torch.isin(people, distinct[torch.randperm(len(distinct))[: round(_VALIDATION_SHARE * len(distinct))]])
    if len(distinct) >= _LEAST_PEOPLE:
        _until_no_better(average, lambda: run_round(_rows(~held_out & ~late)), lessons, _rows(held_out & ~late))
    export_ranker(average.network, *fields, workspace.ranker(final=False))
    for _ in range(average.best_round // 2):
        run_round(torch.arange(len(people), device=DEVICE))
    export_ranker(average.network, *fields, workspace.ranker(final=True))


def _rows(marked: Tensor) -> Tensor:
    return marked.nonzero()[:, 0]


def _until_no_better(
    average: Averaged[Ranker], run_round: Callable[[], None], lessons: dict[str, Tensor], held_out: Tensor
) -> None:
    @torch.no_grad()
    def score() -> float:
        return -listwise_loss(average.network, lessons, held_out).item()

    average.note(prior := score())
    for _ in range(_MOST_ROUNDS):
        run_round()
        if average.note(score(), least_gain=0.0005) >= _PATIENCE:
            break
    average.restore_best()
    say(f"  {len(lessons['gains']):,} lists: validation loss from {-prior:.3f} to {-average.best_score:.3f}")


if __name__ == "__main__":
    run_stage(fit_ranker)
