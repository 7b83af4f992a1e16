import shutil

import httpx
import pytest

from tests.support.server import serving


@pytest.fixture(scope="package")
def api(trained_home, tmp_path_factory):
    """A client of one server with default settings. Tests share it, so each writes under ids of its own."""
    home = shutil.copytree(trained_home, tmp_path_factory.mktemp("service") / "home")
    with serving(home) as server, httpx.Client(base_url=server.url, timeout=30) as client:
        yield client
