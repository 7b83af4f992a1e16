import shutil

import pytest

from tests.guarantees.shop import open_shop


@pytest.fixture(scope="package")
def shop(trained_home, tmp_path_factory):
    """One server for many tests. Each writes under ids of its own, and none relies on what else is listed."""
    with open_shop(shutil.copytree(trained_home, tmp_path_factory.mktemp("guarantees") / "home")) as shop:
        yield shop
