from collections import Counter

import pytest

from polyrec.core.experiment_file import start_experiment, stop_experiment, versions_in_use
from polyrec.core.impressions.database import transaction
from polyrec.core.schema.analytics import ExperimentReport, NewExperiment
from polyrec.core.schema.lists import Pin
from tests.service.analytics.shop_floor import keys_of

USERS = [f"u{number}" for number in range(4000)]


def variants_of(analytics, placement="home"):
    return [analytics.assign(user, placement).variant for user in USERS]


def test_assignment_is_stable_and_follows_the_weights(shop):
    assert shop.analytics.assign("ann", "home") is None
    assert shop.start(variants=[{"name": "a", "weight": 3}, {"name": "b"}]).status_code == 201
    restarted = shop.new_worker()
    restarted.load_experiments()
    assert variants_of(shop.analytics) == variants_of(restarted) == variants_of(restarted, "basket")
    assert Counter(variants_of(restarted))["b"] == pytest.approx(1000, abs=150)
    assert restarted.assign("", "home") is None


def test_experiments_on_other_placements_are_independent(shop):
    shop.start("one", placements=["home"])
    shop.start("two", placements=["basket"])
    pairs = Counter(zip(variants_of(shop.analytics), variants_of(shop.analytics, "basket"), strict=True))
    assert list(pairs.values()) == pytest.approx([1000] * 4, abs=150)
    assert shop.analytics.assign("ann", "mail") is None


def test_a_variant_carries_its_model_and_defaults(shop):
    variant = {"model_version": "v2", "lambda": 0.5, "options": {"pin": [{"item_id": "x"}]}}
    new = NewExperiment(name="test", variants=[{"name": "a", **variant}, {"name": "b", **variant}])
    start_experiment(shop.home, new)
    shop.analytics.load_experiments()
    assignment = shop.analytics.assign("ann", "home")
    assert (assignment.model_version, assignment.diversity) == ("v2", 0.5)
    assert assignment.options == {"pin": [Pin(item_id="x")]}
    assert shop.analytics.model_versions() == versions_in_use(shop.home) == {"v2"}
    stop_experiment(shop.home, "test")
    assert versions_in_use(shop.home) == set()


@pytest.mark.parametrize(
    ("second", "field"),
    [
        ([], "variants"),
        ([{"name": "a"}], "variants"),
        ([{"name": "b", "weight": 0}], "variants[1].weight"),
        ([{"name": "b", "lambda": -1}], "variants[1].lambda"),
        ([{"name": "b", "model_version": "../x"}], "variants[1].model_version"),
        ([{"name": "b", "options": {"preview": True}}], "variants[1].options"),
        ([{"name": "b", "options": {"novelty": 2}}], "variants[1].options.novelty"),
        ([{"name": " "}], "variants[1].name"),
        ([{"name": "b", "holdout": True, "lambda": 0.2}], "variants[1].holdout"),
        ([{"name": "b", "options": {"filter": {"prise": {"lt": 5}}}}], "variants[1].options.filter.prise"),
        ([{"name": "b", "options": {"filter": {"price": {"lt": 0}}}}], "variants[1].options.filter"),
    ],
)
def test_a_bad_variant_is_named(shop, second, field):
    reply = shop.start(variants=[{"name": "a"}, *second])
    assert (reply.status_code, reply.json()["error"]["field"]) == (422, field)
    assert shop.http.get("/experiments").json() == {"experiments": []}


def test_stopping_frees_the_placement_but_not_the_name(shop):
    shop.start("a/b c")
    assert shop.start("next", placements=["home"]).json()["error"]["field"] == "placements"
    stopped = shop.http.delete("/experiments", params={"name": "a/b c"}).json()
    assert not stopped["running"]
    assert shop.analytics.assign("ann", "home") is None
    assert shop.http.delete("/experiments", params={"name": "a/b c"}).json() == stopped
    assert shop.http.delete("/experiments", params={"name": "unknown"}).status_code == 404
    assert shop.start("a/b c").status_code == 409
    assert shop.start("next").status_code == 201


def test_a_damaged_file_leaves_the_running_experiment_as_it_was(shop):
    shop.start()
    (shop.home.path / "experiments.json").write_text("{")
    shop.analytics.load_experiments()
    assert shop.analytics.assign("ann", "home").experiment == "test"
    assert "experiments.json" in shop.http.get("/experiments").json()["error"]["message"]


def test_results_are_per_user_and_final_once_stopped(shop):
    shop.start_earlier()
    in_a, in_b = (shop.users_of(variant, 300) for variant in "ab")
    for _ in range(2):
        for user in in_a + in_b:
            shop.serve(user)
        shop.roll_up()
    robot = [shop.serve(in_a[0], ago=5) for _ in range(498)]
    shop.post(
        *({"item_id": "x", "request_id": request_id} for request_id in robot),
        *({"item_id": "x", "user_id": user} for user in in_a[1:60]),
        *({"item_id": "x", "user_id": user, "type": "purchase"} for user in in_b[:150]),
    )
    shop.roll_up()
    report = ExperimentReport.model_validate(shop.report())
    a, b = report.results
    assert (a.users, a.lists, b.users, b.lists) == (300, 1098, 300, 600)
    assert a.metrics["click_through"].value == pytest.approx((498 / 500 + 59 / 2) / 300)
    assert [metric.value for metric in b.metrics.values()] == [0.25, 0.5, 0.5, 0, 0.5]
    assert 0 < b.metrics["click_through"].lift_low < b.metrics["click_through"].lift
    assert (a.verdict, b.verdict, report.warnings) == ("control", "better", [])
    assert report.summary.startswith("On click through, b is better than a. That is credit")

    stopped = shop.http.delete("/experiments", params={"name": "test"}).json()
    assert stopped["results"] == report.model_dump()["results"]
    shop.post(*({"item_id": "x", "user_id": user, "type": "purchase", "ago": 4} for user in in_a))
    shop.roll_up()
    assert shop.total()["purchases"] == 450
    with transaction(shop.home) as database:
        assert database.execute("SELECT count(*) FROM runs").fetchone() == (0,)
    assert shop.report() == stopped


def test_the_card_says_what_keeps_variants_from_differing(shop):
    shop.start(variants=[{"name": "a"}, {"name": "b", "lambda": 0.3}, {"name": "c"}])
    (ann,), (bob,), (cid,) = (shop.users_of(variant, 1) for variant in "abc")

    def record(user, model, items, *request):
        assignment = shop.analytics.assign(user, "home").under_request(*request)
        shop.analytics.record("r", user, "home", model, "history", False, 0.001, keys_of(items), assignment)

    for user in (ann, bob, cid):
        record(user, "v1", ["x"], True, {"filter"})
        record(user, "v2", [] if user == bob else ["x"], False, {"filter"})
    report = shop.report()
    assert [(one["models"], one["overridden"]) for one in report["results"]] == [
        ({"v1": 1, "v2": 1}, {"lambda": 1})
    ] * 3
    starts = ["Requests gave their own lambda for 3 of 6", "1 of the 2 lists of b", "The live model", "a and c are the"]
    assert [warning[: len(start)] for warning, start in zip(report["warnings"], starts, strict=True)] == starts


def test_a_skewed_split_withholds_the_verdict(shop):
    shop.start()
    shop.serve("u0")
    assert shop.report()["results"][1]["verdict"] == "too_early"
    for number, user in enumerate(USERS):
        if shop.analytics.assign(user, "home").variant == "a" or number % 3:
            shop.serve(user)
    report = shop.report()
    assert report["split"]["skewed"]
    assert report["results"][1]["verdict"] == "skewed"
