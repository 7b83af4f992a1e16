from polyrec.pipeline.bundle.new_items import ENOUGH_SHOWINGS
from tests.guarantees.shop import AUDIO, COFFEE, YOGA
from tests.support.redis import wait_until


def test_a_new_item_is_recommended_at_once_to_those_whom_it_suits(shop):
    fan = {"history": AUDIO[:4], "n": 60, "lambda": 0}
    shop.ids(**fan)
    shop.put(
        {"item_id": "new turntable", "title": "Alderby Pro Turntable", "category": "Audio", "brand": "Alderby"},
        {"item_id": "new cream", "title": "Elmstow Pro Face Cream", "category": "Skincare", "brand": "Elmstow"},
    )
    assert {"new turntable", "new cream"} & set(shop.ids(**fan)) == {"new turntable"}


def test_a_new_items_events_count_at_once(shop):
    shop.put({"item_id": "new mat", "title": "Corvane Classic Yoga Mat", "category": "Yoga", "brand": "Corvane"})
    shop.view("first to look", ["new mat"])
    reply = shop.ask(user_id="first to look", **{"lambda": 0})
    assert reply["strategy"] == "history"
    assert sum(item["item_id"] in YOGA for item in reply["items"]) >= 5


def test_a_fifth_of_the_hours_clicks_enters_the_top_ten_and_one_click_does_not(shop):
    shop.put(*({"item_id": name, "category": "News"} for name in ("story", "aside", "one fan's")))
    background = [COFFEE[number % 8] for number in range(599)]
    clicks = [*enumerate(["aside", *200 * ["story"], *background]), *200 * [("fan", "one fan's")]]
    shop.send(*({"user_id": f"reader {who}", "item_id": item_id, "type": "click"} for who, item_id in clicks))
    wait_until(lambda: "story" in shop.ids(), seconds=120)
    assert not {"aside", "one fan's"} & set(shop.ids())
    assert shop.ids("/trending")[0] == "story"
    shop.withdraw("story")
    assert "story" not in shop.ids() + shop.ids("/trending")


def test_a_new_items_chance_ends_once_it_has_been_shown_enough(shop):
    shop.put({"item_id": "new kite", "category": "Kites"}, {"item_id": "old kite", "category": "Kites"})
    flier = {"history": ["old kite"], "explore": 1, "filter": {"item_id": ["new kite", *YOGA]}, "explain": True}
    flier["boost"] = [{"filter": {"category": "Yoga"}, "by": 100}]

    def reasons():
        return [item["reason"]["text"] for item in shop.items(**flier) if item["item_id"] == "new kite"]

    assert reasons() == ["New in Kites"]
    shop.batch(ENOUGH_SHOWINGS * [flier | {"preview": False}])
    wait_until(lambda: not reasons(), seconds=120)


def test_an_old_item_that_joins_a_new_items_group_takes_no_place_kept_for_new_ones(shop):
    shop.put({"item_id": "new drum", "category": "Drums", "group_id": "kit"}, {"item_id": "stick", "category": "Drums"})
    drummer = {"history": ["stick"], "explore": 1, "filter": {"item_id": ["new drum", COFFEE[-1], *YOGA]}}
    drummer["boost"] = [{"filter": {"category": "Yoga"}, "by": 100}]
    assert "new drum" in shop.ids(**drummer)
    shop.put({"item_id": COFFEE[-1], "group_id": "kit"})
    shop.withdraw("new drum")
    assert COFFEE[-1] not in shop.ids(**drummer)
