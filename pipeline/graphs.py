"""Opens a bundle's ONNX graphs."""

from pathlib import Path

import onnxruntime

ENCODER = "encoder.onnx"
COLD_TOWER = "cold.onnx"
RANKER = "ranker.onnx"


def open_graph(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    # Workers are the unit of parallelism, and batch shapes vary too much for planned memory to pay.
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
