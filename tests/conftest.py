import os
import shutil

import pytest
from filelock import FileLock

from polyrec.commands.demo_shop import write_demo_shop
from tests.support.server import polyrec


@pytest.fixture(scope="session")
def trained_home(tmp_path_factory):
    """A small demo shop, trained once for all of xdist's workers. Its files lie beside it. Do not change it."""
    base = tmp_path_factory.getbasetemp()
    shop = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "shop"
    with FileLock(shop.with_suffix(".lock")):
        if not shop.exists():
            write_demo_shop(shop, users=600)
            polyrec("train", "--home", shop / "home", *(f"--{t}={shop / t}.csv" for t in ("events", "items", "users")))
    return shop / "home"


@pytest.fixture
def home_copy(trained_home, tmp_path):
    return shutil.copytree(trained_home, tmp_path / "home")
