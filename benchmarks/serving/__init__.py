"""Throughput and latency of `POST /recommend`, beside a plain stack."""

import polyrec  # noqa: F401  (it turns off ONNX Runtime's telemetry, for the plain stack too)
