"""The cache's own module, in a package of two tiny kernels."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest

from polyrec.pipeline import kernel_cache

SOURCES = {
    "core/constants.py": "STEP = 1",
    "pipeline/callee.py": "from numba import njit\n@njit\ndef doubled(x): return 2 * x",
    "pipeline/caller.py": """
from numba import njit
from polyrec.core.constants import STEP
from polyrec.pipeline.callee import doubled
from polyrec.pipeline.kernel_cache import enable_cache
@njit(cache=enable_cache())
def answer(x): return doubled(x) + STEP""",
}
PROGRAM = """
import os
for name in [name for name in os.environ if name.startswith("NUMBA_")]: del os.environ[name]
from polyrec.pipeline.caller import answer
print(answer(10), "cached" if answer.stats.cache_hits else "compiled")"""


@pytest.fixture
def package(tmp_path):
    for folder in ("", *kernel_cache.LAYERS):
        (tmp_path / "polyrec" / folder).mkdir()
        (tmp_path / "polyrec" / folder / "__init__.py").touch()
    for name, text in SOURCES.items():
        (tmp_path / "polyrec" / name).write_text(text)
    shutil.copy(kernel_cache.__file__, tmp_path / "polyrec/pipeline")
    return tmp_path / "polyrec"


def answer(package):
    variables = os.environ | {"XDG_CACHE_HOME": str(package.parent / "cache")}
    return subprocess.check_output([sys.executable, "-Bc", PROGRAM], cwd=package.parent, env=variables, text=True)


def test_a_changed_callee_or_constant_is_compiled_again(package):
    assert (answer(package), answer(package)) == ("21 compiled\n", "21 cached\n")
    (package / "pipeline/callee.py").write_text(SOURCES["pipeline/callee.py"].replace("2", "3"))
    assert answer(package) == "31 compiled\n"
    (package / "core/constants.py").write_text("STEP = 2")
    assert answer(package) == "32 compiled\n"
    assert not list(package.rglob("__pycache__"))


def test_kernels_run_where_nothing_can_be_written(package):
    # Files in the place of folders keep out root too.
    (package.parent / "cache").touch()
    (package / "pipeline/__pycache__").touch()
    assert answer(package) == "21 compiled\n"


def test_only_its_own_unused_folders_are_removed(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    current, unused, recent = (f"kernels-{digest}" for digest in (kernel_cache.source_digest(), "0" * 16, "1" * 16))
    for name in (current, unused, recent, "kernels-of-another-program"):
        (tmp_path / name / "pipeline").mkdir(parents=True)
        if name != recent:
            os.utime(tmp_path / name, (0, 0))
    assert kernel_cache.enable_cache()
    assert set(os.listdir(tmp_path)) == {current, recent, "kernels-of-another-program"}


def test_every_kernel_lies_in_a_layer_that_the_key_covers():
    root = Path(kernel_cache.__file__).parents[1]
    layers = [path.parent for path in root.glob("*/__init__.py") if path.parent.name not in kernel_cache.LAYERS]
    sources = [path for layer in layers for path in layer.rglob("*.py")]
    assert sources and not [path for path in sources if "pipeline.kernel import" in path.read_text()]
