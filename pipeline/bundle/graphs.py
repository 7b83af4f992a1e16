"""A bundle's ONNX graphs."""

from pathlib import Path

import numpy as np
import onnxruntime

ENCODER = "encoder.onnx"
COLD_TOWER = "cold.onnx"
RANKER = "ranker.onnx"


class Graph:
    def __init__(self, path: Path, few_shapes: bool = True) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # workers are the unit of parallelism
        options.enable_mem_pattern = few_shapes  # it keeps a memory plan for every shape that it sees
        self._session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
        self._inputs = [node.name for node in self._session.get_inputs()]
        self._outputs = [node.name for node in self._session.get_outputs()]

    def run(self, inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
        """An export drops the inputs that its network does not use, and so does this."""
        return self._session.run(self._outputs, {name: inputs[name] for name in self._inputs})
