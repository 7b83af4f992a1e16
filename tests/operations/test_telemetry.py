import os
import subprocess
import sys


def test_telemetry_is_off_before_any_module_can_load_onnx_runtime():
    """benchmarks.isolation watches the real connections."""
    program = "import os, sys, polyrec; print(os.environ['ORT_DISABLE_TELEMETRY'], 'onnxruntime' in sys.modules)"
    variables = os.environ | {"ORT_DISABLE_TELEMETRY": "0"}
    assert subprocess.check_output([sys.executable, "-c", program], env=variables, text=True) == "1 False\n"
