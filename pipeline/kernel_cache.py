"""Where compiled kernels are kept.

Numba stamps a kernel with its own file only, and so would go on running an old callee or constant after an upgrade.
Each version of the package's source therefore gets a folder of its own.
"""

import hashlib
import os
import shutil
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import numba

LAYERS = ("core", "index", "pipeline", "training")  # those with kernels, and all that they import
_KEEP_UNUSED_SECONDS = 14 * 86_400
_DIGITS = 16


def source_digest() -> str:
    digest = hashlib.sha256(f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    for layer in LAYERS:
        spec = find_spec(f"polyrec.{layer}")
        for path in sorted(Path(spec.origin).parent.rglob("*.py")) if spec and spec.origin else ():
            digest.update(path.read_bytes())
    return digest.hexdigest()[:_DIGITS]


def enable_cache() -> bool:
    """False if no folder can be written. Each process then compiles for itself.

    The temporary folder is no fallback: the cache holds code, which other users could replace there.
    """
    try:
        folder = cache_root() / f"kernels-{source_digest()}"
        folder.mkdir(parents=True, exist_ok=True)
        os.utime(folder)
    except (OSError, RuntimeError):  # the latter for a user without a home
        return False
    _remove_unused(folder.parent)
    numba.config.CACHE_DIR = str(folder)
    return os.access(folder, os.W_OK)


def cache_root() -> Path:
    if named := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(named)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "polyrec")


def _remove_unused(root: Path) -> None:
    for folder in root.glob("kernels-" + "[0-9a-f]" * _DIGITS):
        with suppress(OSError):  # another process may be removing it too
            if folder.stat().st_mtime < time.time() - _KEEP_UNUSED_SECONDS:
                shutil.rmtree(folder)
