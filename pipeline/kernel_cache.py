"""Where compiled kernels are kept.

Numba stamps a kernel with its own file only, and so would go on running an old callee or constant after an upgrade.
Each version of the package's source therefore gets a folder of its own.
"""

import hashlib
import os
import shutil
import time
from importlib.util import find_spec
from pathlib import Path

import numba

_LAYERS = ("core", "index", "pipeline", "training")  # those with kernels, and all that they import
_KEEP_UNUSED_SECONDS = 14 * 86_400


def source_digest() -> str:
    digest = hashlib.sha256(f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    for layer in _LAYERS:
        spec = find_spec(f"polyrec.{layer}")
        for path in sorted(Path(spec.origin).parent.rglob("*.py")) if spec and spec.origin else ():
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def enable_cache() -> bool:
    """False if no folder can be written. Each process then compiles for itself."""
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or Path(user_cache, "polyrec"), f"kernels-{source_digest()}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        folder.touch()
        for other in folder.parent.glob("kernels-*"):
            if other.stat().st_mtime < time.time() - _KEEP_UNUSED_SECONDS:
                shutil.rmtree(other, ignore_errors=True)
    except OSError:
        return False
    numba.config.CACHE_DIR = str(folder)
    return os.access(folder, os.W_OK)
