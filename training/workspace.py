"""The files through which the stages of one training run hand over. Torch and Faiss never share a process."""

import os
import shlex
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from polyrec.core.errors import PolyrecError
from polyrec.core.progress import run_relayed
from polyrec.pipeline.catalogue.growing import load_shared
from polyrec.training.data.splits import SplitKind

FITTED_VECTORS, FITTED_COUNTS = "fitted.npy", "fitted_counts.npy"
CHECKPOINT = "checkpoint.npz"
SAMPLE_INTERESTS = "sample_interests.npy"  # stays in the bundle, to measure the recall of a rebuilt index
_STAGE_VARIABLES = {
    # Threads that sleep between a step's small operations are slower than one; those that spin long waste a busy core.
    "GOMP_SPINCOUNT": "2000",
    "CUBLAS_WORKSPACE_CONFIG": ":4096:8",  # without which a GPU does not repeat exactly
}


class Plan(BaseModel):
    encoder: str
    interests: int
    seed: int
    max_epochs: int | None
    split: SplitKind
    repeats: bool
    attribute_tokens: int
    attribute_unknowns: list[int]  # each field's token for an unknown value
    context_tokens: int
    continued: bool


class EncoderShape(BaseModel):
    """What the fitting stage tells the manifest."""

    pooling: str
    interests_per_level: int
    window: int


class RunningStage:
    """A stage that runs beside its caller. It ends with this process, so a failed run need not wait for it."""

    def __init__(self, run: Callable[[], None]) -> None:
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._run, args=(run,), daemon=True)
        self._thread.start()

    def wait_for(self, path: Path) -> None:
        while self._thread.is_alive() and not path.exists():
            self._thread.join(0.05)
        if not path.exists():
            self.wait()

    def wait(self) -> None:
        self._thread.join()
        if self._failure:
            raise self._failure

    def _run(self, run: Callable[[], None]) -> None:
        try:
            run()
        except Exception as error:
            self._failure = error


@dataclass(frozen=True)
class Workspace:
    path: Path

    @property
    def plan(self) -> Path:
        return self.path / "plan.json"

    @property
    def start(self) -> Path:
        """The checkpoint that a continued run starts from."""
        return self.path / "start.npz"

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

    def unfinished_fold(self, number: int) -> Path:
        return self.path / f"unfinished-{number}"

    @contextmanager
    def finishing_fold(self, number: int, shape: EncoderShape) -> Iterator[Path]:
        """A folder to fill, which then appears as the fold."""
        (folder := self.unfinished_fold(number)).mkdir(exist_ok=True)
        yield folder
        if not number:
            self.encoder_shape.write_text(shape.model_dump_json())
        folder.rename(self.fold(number))

    def read_plan(self) -> Plan:
        return Plan.model_validate_json(self.plan.read_bytes())

    def write_arrays(self, **arrays: np.ndarray) -> None:
        (self.path / "arrays").mkdir()
        for name, array in arrays.items():
            np.save(self.path / "arrays" / name, array)

    def read_arrays(self) -> dict[str, np.ndarray]:
        """Mapped, so that a machine holds them once however many of torchrun's processes it runs."""
        return {path.stem: load_shared(path) for path in (self.path / "arrays").iterdir()}

    def start_stage(self, module: str, torchrun: str | None = None) -> "RunningStage":
        return RunningStage(partial(self.run_stage, module, torchrun))

    def run_stage(self, module: str, torchrun: str | None = None) -> None:
        launcher = ["-m", "torch.distributed.run", *shlex.split(torchrun)] if torchrun else []
        command = [sys.executable, *launcher, "-m", f"polyrec.training.{module}", str(self.path)]
        variables = _STAGE_VARIABLES | dict(os.environ) | {"POLYREC_END_WITH_STDIN": "1"}
        if status := run_relayed(command, variables):
            raise PolyrecError(
                f"Training's {module} stage ended with status {status}, and the home is as it was. "
                "If no message above says why, it probably ran out of memory."
            )
