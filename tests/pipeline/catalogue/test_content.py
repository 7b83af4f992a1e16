import pytest

from polyrec.core.records import FROM_EVENTS
from polyrec.pipeline.catalogue.content import content_tokens


def tokens(**fields):
    return content_tokens({"item_id": "a", **fields})


def test_categories_come_first_and_title_words_last():
    found = tokens(title="Red, red Shirt", brand="X", tags=["new", True], category="tops| summer")
    assert found == ["category=tops", "category=summer", "brand=X", "tags=new", "tags=true", "title=red", "title=shirt"]


def test_ids_links_times_prose_and_availability_are_left_out():
    listing = {"available": True, "published_at": "2024-01-01T00:00:00Z", FROM_EVENTS: True}
    assert not tokens(group_id="g", image_url="a.png", url="https://a.example/b", added="2024-01-01", **listing)
    assert not tokens(description="word " * 50, brand=None, title=None, category="")


@pytest.mark.parametrize(
    ("field", "one", "other", "alike"),
    [
        ("price", 17, "19.90", True),
        ("price", 17, 40, False),
        ("price", 17, -17, False),
        ("price", 0, 0.01, False),
        ("price", 1.7e308, 5e-324, False),
        ("code", "007", "7", False),
        ("brand_id", 17, 18, False),
        ("year", 1995, 1997, True),
        ("year", 1995, 1960, False),
    ],
)
def test_nearby_quantities_share_a_token(field, one, other, alike):
    assert (tokens(**{field: one}) == tokens(**{field: other})) == alike
