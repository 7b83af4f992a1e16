import shutil

import httpx
import pytest

from tests.service.calls import DASHBOARD, EVENTS_PER_MINUTE, ROLES, TOKEN_SECRET, key
from tests.support.server import serving


@pytest.fixture(scope="package")
def api(trained_home, tmp_path_factory):
    """A client of one server with default settings. Tests share it, so each writes under ids of its own."""
    home = shutil.copytree(trained_home, tmp_path_factory.mktemp("service") / "home")
    with serving(home) as server, httpx.Client(base_url=server.url, timeout=30) as client:
        yield client


@pytest.fixture(scope="package")
def production_log(tmp_path_factory):
    return tmp_path_factory.mktemp("production") / "log"


@pytest.fixture(scope="package")
def production(trained_home, production_log):
    """The admin of a server with two workers and every key. Each request connects anew, so both workers get some."""
    home = shutil.copytree(trained_home, production_log.with_name("home"))
    env = {f"POLYREC_{role.upper()}_KEY": f"{role}-secret" for role in ROLES} | {
        "POLYREC_ALLOWED_ORIGINS": DASHBOARD,
        "POLYREC_TOKEN_SECRET": TOKEN_SECRET,
        "POLYREC_TRUSTED_PROXIES": "127.0.0.1",
        "POLYREC_PUBLIC_EVENTS_PER_MINUTE": str(EVENTS_PER_MINUTE),
    }
    with (
        production_log.open("w") as stderr,
        serving(home, "--workers", 2, "--access-log", env=env, stderr=stderr) as server,
        httpx.Client(base_url=server.url, headers=key("admin") | {"connection": "close"}, timeout=30) as client,
    ):
        yield client
