"""The stage that fits the ranker to its examples: `python -m` this with a workspace."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from polyrec.core.bundle import FACTOR_NAMES, RankerInputs
from polyrec.core.progress import report_progress, say
from polyrec.training.fitting.export import export_ranker
from polyrec.training.fitting.stage import DEVICE, Averaged, run_stage
from polyrec.training.models.ndmf import RankerNetwork
from polyrec.training.workspace import Workspace

_BATCH = 64
_ROUND_STEPS, _MOST_ROUNDS, _PATIENCE = 60, 40, 5
_AVERAGE_MEMORY = 0.8
_VALIDATION_SHARE, _MOST_VALIDATED = 0.15, 3000
_LEARNING_RATE, _WEIGHT_DECAY = 0.004, 0.1
_LEAST_PEOPLE = 10  # with fewer, the ranker stays at its prior
_LEAST_VARIED = 0.002  # of the rows; a feature that differs in fewer is not learned
_NEEDED = {*FACTOR_NAMES, "rarity", "breadth"}  # by NDMF's own structure

Examples = dict[str, Tensor]


def listwise_loss(ranker: RankerNetwork, examples: Examples, rows: Tensor) -> Tensor:
    """The cross-entropy of a softmax over each list's candidates."""
    batch = {name: values[rows] for name, values in examples.items()}
    lists, size = batch["gains"].shape
    owners = torch.arange(lists, device=rows.device).repeat_interleave(size)
    candidates = batch["candidates"].flatten(0, 1).float()
    scores = ranker(candidates, owners, batch["users"], batch["attributes"], batch["context"]).view(lists, size)
    log_chances = scores - (scores + batch["log_weights"]).logsumexp(1, keepdim=True)
    return -(log_chances * batch["gains"]).sum() / batch["gains"].sum()


def fit_ranker(workspace: Workspace) -> None:
    """First without the late examples, for a ranker that can be tested, and then on with them."""
    plan, arrays = workspace.read_plan(), dict(np.load(workspace.ranker_examples))
    inputs = _drop_constants(RankerInputs.model_validate_json(workspace.ranker_inputs.read_bytes()), arrays)
    workspace.ranker_inputs.write_text(inputs.model_dump_json())
    examples = {name: torch.from_numpy(values).to(DEVICE) for name, values in arrays.items()}
    people, late = examples.pop("person"), examples.pop("late")
    sample = examples["candidates"][:: max(1, len(people) // 1000)].flatten(0, 1).float().cpu()
    ranker = RankerNetwork(inputs, plan.attribute_tokens, plan.context_tokens, sample, examples["users"].cpu()).to(
        DEVICE
    )
    optimiser = torch.optim.AdamW(ranker.parameters(), _LEARNING_RATE, weight_decay=_WEIGHT_DECAY, fused=True)
    average = Averaged(ranker, _AVERAGE_MEMORY)
    fields = examples["attributes"].shape[1], examples["context"].shape[1]

    def run_round(rows: Tensor) -> None:
        for _ in range(min(_ROUND_STEPS, 1 + len(rows) // _BATCH)):
            optimiser.zero_grad()
            listwise_loss(ranker, examples, rows[torch.randint(len(rows), (_BATCH,))]).backward()
            optimiser.step()
        average.update()

    distinct = people[~late].unique()
    count = round(len(distinct) * min(_VALIDATION_SHARE, _MOST_VALIDATED / len(people)))
    held_out = torch.isin(people, distinct[torch.randperm(len(distinct))[: max(count, 1)]])
    if len(distinct) >= _LEAST_PEOPLE:
        _until_no_better(average, lambda: run_round(_rows(~held_out & ~late)), examples, _rows(held_out & ~late))
    export_ranker(average.network, *fields, workspace.ranker(final=False))
    for _ in range(average.best_round // 2):
        run_round(torch.arange(len(people), device=DEVICE))
    export_ranker(average.network, *fields, workspace.ranker(final=True))


def _drop_constants(inputs: RankerInputs, arrays: dict[str, np.ndarray]) -> RankerInputs:
    """Serving then need not work them out, and gives those that have one their unlearned weight."""
    kept = {}
    for side in ("candidates", "users"):
        names, rows = (
            getattr(inputs, side),
            arrays[side][:: max(1, len(arrays[side]) // 2000)].reshape(-1, arrays[side].shape[-1]),
        )
        varies = (rows != np.median(rows[:2001], axis=0)).mean(0) > _LEAST_VARIED
        columns = [column for column, name in enumerate(names) if varies[column] or name in _NEEDED]
        kept[side], arrays[side] = [names[column] for column in columns], arrays[side].take(columns, axis=-1)
    return RankerInputs(candidates=kept["candidates"], users=kept["users"])


def _rows(marked: Tensor) -> Tensor:
    return marked.nonzero()[:, 0]


def _until_no_better(
    average: Averaged[RankerNetwork], run_round: Callable[[], None], examples: Examples, held_out: Tensor
) -> None:
    @torch.no_grad()
    def score() -> float:
        return -listwise_loss(average.network, examples, held_out).item()

    average.note(prior := score())
    for done in range(_MOST_ROUNDS):
        run_round()
        report_progress(done + 1, _MOST_ROUNDS)
        if average.note(score(), least_gain=0.0005) >= _PATIENCE:
            break
    average.restore_best()
    say(f"  {len(examples['gains']):,} lists: validation loss from {-prior:.3f} to {-average.best_score:.3f}")


if __name__ == "__main__":
    run_stage(fit_ranker)
