"""What the torch stages share: start-up, the device, and early stopping."""

import copy
import gc
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

import torch
from torch import distributed, nn

from polyrec.core.cores import usable_cores
from polyrec.training.workspace import Workspace

DEVICE = torch.device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu")
# Without the hardware for it, bfloat16 is far slower than float32.
HAS_BFLOAT16 = (
    torch.cuda.is_bf16_supported(including_emulation=False)
    if DEVICE.type == "cuda"
    else torch.cpu._is_avx512_bf16_supported()
)
RANK, PROCESSES = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
_LOCAL_PROCESSES = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
_MOST_THREADS = 8  # a step is too small for more

Network = TypeVar("Network", bound=nn.Module)


def run_stage(work: Callable[[Workspace], None]) -> None:
    """The main function of a stage, whose one argument is the workspace."""
    workspace = Workspace(Path(sys.argv[1]))
    gc.freeze()  # or each full collection, and the exit, would walk torch's objects
    if os.environ.get("POLYREC_END_WITH_STDIN"):
        threading.Thread(target=_end_with_stdin, daemon=True).start()
    torch.manual_seed(workspace.read_plan().seed)
    torch.set_float32_matmul_precision("medium" if HAS_BFLOAT16 else "highest")
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    if DEVICE.type == "cuda":
        torch.cuda.set_device(DEVICE)
        torch.use_deterministic_algorithms(True)
        # cuDNN's LSTM gives no gradients in evaluation mode, which the MAIL tower needs of MGNM.
        torch.backends.cudnn.enabled = False
    if PROCESSES > 1:
        distributed.init_process_group("gloo")  # the one backend that sums sparse gradients
    try:
        work(workspace)
    except KeyboardInterrupt:
        sys.exit(130)
    if PROCESSES > 1:
        distributed.destroy_process_group()


def use_cores(left_free: int = 0) -> None:
    torch.set_num_threads(max(1, min((usable_cores() - left_free) // _LOCAL_PROCESSES, _MOST_THREADS)))


def _end_with_stdin() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


class Averaged(Generic[Network]):
    """A running average of a network's weights, which scores better than the network does, and its best state."""

    def __init__(self, network: Network, memory: float) -> None:
        self._live, self._memory, self._updates = network, memory, 0
        self.network = copy.deepcopy(network).eval()
        self.best_score, self.best_round, self._best_state = -float("inf"), 0, self.network.state_dict()

    def trust_start(self) -> None:
        """The weights that it starts from are an average already, and are not to be forgotten at once."""
        self._updates = 1000

    @torch.no_grad()
    def update(self) -> None:
        memory = min(self._memory, self._updates / (self._updates + 3))
        for average, live in zip(self.network.parameters(), self._live.parameters(), strict=True):
            average.lerp_(live, 1 - memory)
        self._updates += 1

    def note(self, score: float, least_gain: float = 0.0) -> int:
        """Keeps the average if its score is the best yet. Returns how many updates ago the last real gain was."""
        if score > self.best_score + least_gain:
            self.best_round = self._updates
        if score > self.best_score:
            self.best_score, self._best_state = score, copy.deepcopy(self.network.state_dict())
        return self._updates - self.best_round

    def restore_best(self) -> None:
        self.network.load_state_dict(self._best_state)
        self._live.load_state_dict(self._best_state)
