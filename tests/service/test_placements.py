import time

import pytest

from polyrec.core.home import Home
from polyrec.core.placements import Placements
from polyrec.core.placements_file import EditConflictError, read_placements, remove_placement, save_placement
from polyrec.core.schema.batch import ListBody
from polyrec.core.schema.lists import NO_OPTIONS
from polyrec.core.schema.placements import Placement
from tests.service.calls import item_ids, ok, refusal


def placement(name, **fields):
    return Placement.model_validate({"name": name} | fields)


def hide(name, item_id, **dates):
    return {"name": name, "hide": {"item_id": item_id}} | dates


def save(api, name, **fields):
    return api.put("/placements", json={"name": name} | fields)


@pytest.fixture
def every_list(api):
    """Saves `*`, and removes it before another test can meet it."""
    yield lambda **fields: ok(save(api, "*", **fields))
    ok(api.delete("/placements?name=*"))


def test_a_rule_is_in_force_from_its_start_until_just_before_its_end():
    saved = [
        placement("*", rules=[hide("always", "a")]),
        placement(
            "home", rules=[hide("sale", "b", **{"from": 100, "until": 200}), hide("later", "c", **{"from": 150})]
        ),
    ]
    schedule = Placements(saved)["home"].resolve(ListBody()).schedule
    names = {now: [rule.name for rule in schedule.in_force(now)][1:] for now in (99, 100, 150, 199.9, 200, 100.5)}
    assert names == {
        99: [],
        100: ["sale"],
        150: ["sale", "later"],
        199.9: ["sale", "later"],
        200: ["later"],
        100.5: ["sale"],
    }
    assert schedule.in_force(300) is schedule.in_force(400)
    assert [rule.name for rule in Placements(saved)["unsaved"].resolve(ListBody()).schedule.in_force(0)] == ["always"]


def test_the_same_request_gets_the_same_objects_until_its_placement_changes():
    home, body = placement("home", defaults={"novelty": 0.5}), ListBody(fields=["price"])
    placements = Placements([home])
    resolved = placements["home"].resolve(body)
    assert Placements([home, placement("other")], placements)["home"].resolve(body) is resolved
    assert Placements([placement("home")], placements)["home"].resolve(body).options.novelty == 0
    signed = [placements["home"].resolve(ListBody(user_token=token)).options for token in "ab"]
    assert signed[0] is signed[1]
    assert placements["unsaved"].resolve(ListBody(placement="unsaved", preview=True)).options is NO_OPTIONS


def test_a_body_never_gets_what_was_resolved_for_one_that_had_its_address():
    resolver = Placements()["home"]
    assert [resolver.resolve(ListBody(novelty=n / 100)).options.novelty for n in range(100)] == [
        n / 100 for n in range(100)
    ]


def test_a_name_that_is_removed_and_saved_again_repeats_no_revision(tmp_path):
    home = Home.create(tmp_path)
    first = save_placement(home, placement("home"))
    remove_placement(home, "home")
    second = save_placement(home, placement("home", revision=0))
    with pytest.raises(EditConflictError):
        save_placement(home, placement("home", public=True, revision=first.revision))
    assert [saved.as_json() for saved in read_placements(home)] == [second.as_json()]


def test_two_editors_do_not_overwrite_each_other(api):
    read = ok(save(api, "edited", revision=0, defaults={"n": 3}))
    assert refusal(save(api, "edited", revision=0)) == (409, "revision")
    ours, theirs = read | {"defaults": {"n": 4}}, read | {"defaults": {"n": 5}}
    saved = ok(api.put("/placements", json=ours))
    assert ok(api.put("/placements", json=ours)) == saved, "a retry is no conflict"
    assert refusal(api.put("/placements", json=theirs)) == (409, "revision")
    assert refusal(api.delete(f"/placements?name=edited&revision={read['revision']}")) == (409, "revision")
    assert saved in ok(api.get("/placements"))["placements"]
    ok(api.delete(f"/placements?name=edited&revision={saved['revision']}"))
    assert refusal(api.delete("/placements?name=edited")) == (404, "name")
    assert len(item_ids(api.post("/recommend", json={"placement": "edited"}))) == 10


def test_the_request_outranks_the_variant_which_outranks_the_placement(api, every_list):
    def shown(query="", **body):
        reply = ok(api.post(f"/recommend?{query}", json={"placement": "ranked", "preview": True} | body))
        return len(reply["items"]), reply["lambda"], {item["category"] for item in reply["items"]}

    every_list(defaults={"n": 2, "lambda": 0.125})
    assert shown()[:2] == (2, 0.125)
    ok(save(api, "ranked", defaults={"lambda": 0.25, "filter": {"category": "Coffee"}}))
    variants = [
        {"name": name, "lambda": value, "options": {"filter": {"category": "Yoga"}}}
        for name, value in [("a", 0.5), ("b", 0.6)]
    ]
    api.post("/experiments", json={"name": "ranked", "variants": variants, "placements": ["ranked"]}).raise_for_status()
    assert shown() == (2, 0.25, {"Coffee"})
    assert shown("user_id=u1") in [(2, 0.5, {"Yoga"}), (2, 0.6, {"Yoga"})]
    assert shown("user_id=u1&n=3&lambda=0", filter={"category": "Baby"}) == (3, 0, {"Baby"})


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"defaults": {"filter": {"Price": 3}}}, "defaults.filter.Price"),
        ({"defaults": {"max_per": {"maker": 3}}}, "defaults.max_per.maker"),
        ({"defaults": {"fields": ["prise"]}}, "defaults.fields[0]"),
        ({"defaults": {"history": ["p0001"]}}, "defaults.history"),
        ({"rules": [{"name": "r", "hide": {"colour": "red"}}]}, "rules[0].hide.colour"),
        ({"rules": [{"name": "r", "pin": {"item_id": "nothing"}}]}, "rules[0].pin.item_id"),
        ({"rules": [hide("twice", "a"), hide("twice", "b")]}, "rules"),
        ({"rules": [hide("r", "a", **{"from": 2, "until": 1})]}, "rules[0]"),
        ({"rules": [{"name": str(n), "boost": {"filter": {"price": n}, "by": 1}} for n in range(21)]}, None),
        ({"rules": [hide(str(n), "a", until=2e9 + n) for n in range(41)]}, None),
    ],
)
def test_a_mistake_is_not_saved(api, fields, field):
    assert refusal(save(api, "mistaken", **fields)) == (422, field)
    assert "mistaken" not in api.get("/placements").text


def test_rules_that_take_turns_are_not_counted_together():
    weekly = [hide(str(week), "a", **{"from": 10 * week, "until": 10 * week + 10}) for week in range(52)]
    assert len(placement("calendar", rules=weekly).rules) == 52


def test_what_has_no_effect_today_is_saved_with_a_warning(api):
    rules = [
        hide("fees", "delivery-fee"),
        hide("beans", "p0001"),
        {"name": "promoted", "pin": {"item_id": "p0001"}},
        {"name": "launch", "pin": {"item_id": "coming"}, "from": time.time() + 3600},
        hide("old", "p0002", until=1),
    ]
    warnings = ok(save(api, "idle", defaults={"fields": ["url"]}, rules=rules))["warnings"]
    assert [word for word in ("url", "fees", "p0001", "coming", "old") if word not in str(warnings)] == []
    assert len(warnings) == 5


def test_rules_add_to_the_request_and_keep_their_dates(api):
    later = time.time() + 3600
    rules = [{"name": "launch", "pin": {"item_id": "p0300"}}, hide("coming", "p0400", **{"from": later})]
    ok(save(api, "dated", rules=rules))
    body = {"placement": "dated", "pin": [{"item_id": "p0400", "position": 1}]}
    assert item_ids(api.post("/recommend", json=body))[:2] == ["p0300", "p0400"]
    assert "p0300" not in item_ids(api.post("/recommend", json=body | {"rules": [hide("draft", "p0300")]}))


def test_nothing_in_a_request_lifts_a_hide_on_any_route(api, every_list):
    every_list(rules=[{"name": "no coffee", "hide": {"category": "Coffee"}}])
    ok(save(api, "hiding", rules=[{"name": "no yoga", "hide": {"category": "Yoga"}}]))
    lifting = {
        "placement": "hiding",
        "history": ["p0001", "p0002"],
        "include_seen": True,
        "filter": {"category": ["Coffee", "Yoga", "Baby"]},
        "boost": [{"filter": {"category": ["Coffee", "Yoga"]}, "by": 1000}],
        "rules": [{"name": "no coffee", "pin": {"item_id": "p0003"}}],
        "pin": [{"item_id": "p0004"}],
    }
    everything = {"item_ids": [f"p{number:04}" for number in range(1, 601)]}
    asked = {"recommend": lifting, "trending": lifting, "similar": lifting | {"item_ids": ["p0005"]}}
    asked["rank"] = lifting | everything
    lists = [ok(api.post(f"/{route}", json=body))["items"] for route, body in asked.items()]
    batch = ok(
        api.post("/recommend/batch", json={"requests": [body | {"route": route} for route, body in asked.items()]})
    )
    lists += [reply["items"] for reply in batch["results"]]
    interests = ok(api.post("/interests", json=lifting))["interests"]
    lists.append([item for interest in interests for item in interest["top_items"]])
    assert [{item["category"] for item in items} for items in lists] == [{"Baby"}] * 9

    explanation = ok(api.post("/explain?item_id=p0004", json=lifting))
    assert explanation["position"] is None
    assert "no coffee" in explanation["stages"][-1]["detail"]
