import pytest

from polyrec.core.home import Home
from polyrec.core.settings import Settings
from tests.support.redis import redis_cluster, redis_server  # noqa: F401
from tests.support.state import Site


@pytest.fixture
def open_site(tmp_path):
    """The folder's name has characters that mean something in SQL and in file patterns."""
    sites = []

    def open_one(store_url=None, name="it's [a]=home", **settings):
        sites.append(Site(Home.create(tmp_path / name), Settings(store_url=store_url, **settings)))
        return sites[-1]

    yield open_one
    for site in sites:
        site.store.close()


@pytest.fixture(params=["sqlite", "redis", "cluster"])
def store_url(request):
    if request.param == "cluster":
        return request.getfixturevalue("redis_cluster")[0].url
    return request.getfixturevalue("redis_server").url if request.param == "redis" else None


@pytest.fixture
def site(open_site, store_url):
    """On each kind of store in turn."""
    return open_site(store_url)


@pytest.fixture
def local(open_site):
    return open_site()
