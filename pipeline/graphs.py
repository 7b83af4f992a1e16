"""A bundle's ONNX graphs."""

from pathlib import Path

import numpy as np
import onnxruntime

ENCODER = "encoder.onnx"
COLD_TOWER = "cold.onnx"
RANKER = "ranker.onnx"


class Graph:
    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        # Workers are the unit of parallelism, and batch shapes vary too much for planned memory to pay.
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False
        self._session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
        self._inputs = [node.name for node in self._session.get_inputs()]
        self._outputs = [node.name for node in self._session.get_outputs()]

    def run(self, inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
        """An export drops the inputs that its network does not use, and so does this."""
        return self._session.run(self._outputs, {name: inputs[name] for name in self._inputs})
