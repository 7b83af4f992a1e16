import pytest

from polyrec.service.analytics import facade
from tests.service.analytics.shop_floor import ShopFloor


@pytest.fixture
def open_shop(tmp_path, monkeypatch):
    monkeypatch.setattr(facade, "FLUSH_SECONDS", 0.01)
    return lambda **settings: ShopFloor(tmp_path / "home", **settings)


@pytest.fixture
def shop(open_shop):
    return open_shop()
