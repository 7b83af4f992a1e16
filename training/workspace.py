"""The files through which the stages of one training run hand over. Torch and Faiss never share a process."""

import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from polyrec.core.errors import PolyrecError
from polyrec.core.settings import EncoderName

FITTED_VECTORS, FITTED_COUNTS = "fitted.npy", "fitted_counts.npy"
SAMPLE_INTERESTS = "sample_interests.npy"  # stays in the bundle, to measure the recall of a rebuilt index


class Plan(BaseModel):
    encoder: EncoderName
    interests: int
    seed: int
    max_epochs: int | None
    split: Literal["users", "time"]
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
    def lessons(self) -> Path:
        return self.path / "lessons.npz"

    @property
    def catalogue(self) -> Path:
        return self.path / "catalogue"

    def ranker(self, final: bool) -> Path:
        return self.path / ("final-ranker.onnx" if final else "tested-ranker.onnx")

    def fit(self, number: int) -> Path:
        """The encoder, the tower and the item vectors after so many refits."""
        return self.path / f"fit-{number}"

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
        # The stage watches this pipe, and so ends if this process is killed.
        with subprocess.Popen(command, stdin=subprocess.PIPE, env=variables) as stage:
            if status := stage.wait():
                raise PolyrecError(
                    f"Training's {module} stage ended with status {status}, and the home is as it was. "
                    "If no message above says why, it probably ran out of memory."
                )
