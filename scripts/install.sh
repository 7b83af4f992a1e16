#!/bin/sh
# Installs polyrec with the given Python and pip arguments: scripts/install.sh .venv/bin/python -e ".[dev]"
# On Linux, PyPI's torch brings gigabytes of CUDA libraries, so without a GPU this takes the CPU build first.
set -eu
python=$1
shift
# Older ones, such as Debian 12's, reject the wheels on PyTorch's index.
"$python" -m pip install --quiet "pip>=23.2.1"
cpu_torch="torch==2.13.0+cpu"
if [ "$(uname)" = Linux ] && ! nvidia-smi >/dev/null 2>&1; then
  # A mirror that pip is set up for may have it; otherwise PyTorch's own index does.
  "$python" -m pip install --quiet "$cpu_torch" 2>/dev/null ||
    "$python" -m pip install --quiet "$cpu_torch" --index-url https://download.pytorch.org/whl/cpu
fi
"$python" -m pip install --quiet "$@"
