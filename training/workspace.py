"""The files through which the stages of one training run hand over. Torch and Faiss never share a process."""

import os
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from polyrec.core.errors import PolyrecError
from polyrec.core.progress import run_relayed
from polyrec.core.settings import EncoderName
from polyrec.training.data.splits import SplitKind

FITTED_VECTORS, FITTED_COUNTS = "fitted.npy", "fitted_counts.npy"
SAMPLE_INTERESTS = "sample_interests.npy"  # stays in the bundle, to measure the recall of a rebuilt index


class Plan(BaseModel):
    encoder: EncoderName
    interests: int
    seed: int
    max_epochs: int | None
    split: SplitKind
    repeats: bool
    attribute_tokens: int
    attribute_unknowns: list[int]  # each field's token for an unknown value
    context_tokens: int


class EncoderShape(BaseModel):
    """What the fitting stage tells the manifest."""

    pooling: str
    interests_per_level: int
    window: int


@dataclass(frozen=True)
class Workspace:
    path: Path

    @property
    def plan(self) -> Path:
        return self.path / "plan.json"

    @property
    def events(self) -> Path:
        return self.path / "events.npz"

    @property
    def encoder_inputs(self) -> Path:
        return self.path / "encoder-inputs.npz"

    @property
    def encoder_shape(self) -> Path:
        return self.path / "encoder-shape.json"

    @property
    def ranker_examples(self) -> Path:
        return self.path / "ranker-examples.npz"

    @property
    def ranker_inputs(self) -> Path:
        """The names of the examples' features; after the fit, of those that the ranker takes."""
        return self.path / "ranker-inputs.json"

    @property
    def catalogue(self) -> Path:
        return self.path / "catalogue"

    def ranker(self, final: bool) -> Path:
        return self.path / ("final-ranker.onnx" if final else "tested-ranker.onnx")

    def fold(self, number: int) -> Path:
        return self.path / f"fold-{number}"

    def read_plan(self) -> Plan:
        return Plan.model_validate_json(self.plan.read_bytes())

    def run_stage(self, module: str, torchrun: str | None = None) -> None:
        launcher = ["-m", "torch.distributed.run", *shlex.split(torchrun)] if torchrun else []
        command = [sys.executable, *launcher, "-m", f"polyrec.training.{module}", str(self.path)]
        # Idle OpenMP threads would spin, and cuBLAS repeats exactly only with a fixed workspace.
        variables = {"OMP_WAIT_POLICY": "PASSIVE", "CUBLAS_WORKSPACE_CONFIG": ":4096:8"} | dict(os.environ)
        variables["POLYREC_END_WITH_STDIN"] = "1"
        if status := run_relayed(command, variables):
            raise PolyrecError(
                f"Training's {module} stage ended with status {status}, and the home is as it was. "
                "If no message above says why, it probably ran out of memory."
            )
