import pytest

from polyrec.service.analytics import facade
from tests.service.analytics.shop_floor import ShopFloor


@pytest.fixture
def open_shop(tmp_path, monkeypatch):
    monkeypatch.setattr(facade, "FLUSH_SECONDS", 0.01)
    opened = []

    def open_one(**settings):
        opened.append(ShopFloor(tmp_path / "home", **settings))
        return opened[-1]

    yield open_one
    for shop in opened:
        shop.store.close()


@pytest.fixture
def shop(open_shop):
    return open_shop()
