import pytest
from playwright.sync_api import expect

from tests.support.server import polyrec


def test_it_shows_the_live_models_report(visit, api):
    (model,) = [model for model in api.models().models if model.live]
    report = model.report
    page = visit("#models", key="read")
    expect(page.get_by_text(report["gate"]["reason"])).to_be_visible()
    for table, rows in [("Baselines", report["rows"]), ("Cold start", report["cold"]["rows"])]:
        recalls = page.get_by_role("table", name=table).locator("td:first-of-type")
        shown = [float(text.split()[0]) for text in recalls.all_inner_texts()]
        assert shown == pytest.approx([row["metrics"]["recall@50"]["value"] for row in rows], abs=0.001)

    curve = page.get_by_role("img", name="Accuracy against diversity")
    suggested, measured = curve.evaluate("(canvas) => Chart.getChart(canvas).data.datasets.map(({data}) => [...data])")
    assert [point["x"] for point in measured] == [step["metrics"]["diversity@50"]["value"] for step in report["curve"]]
    assert [point["name"] for point in suggested] == [f"lambda {report['suggested_lambda']:g}"]

    with page.expect_download() as download:
        page.get_by_role("button", name="Download report").click()
    assert download.value.path().read_text(encoding="utf-8") == api.model_report()


def test_a_failed_model_with_nothing_measured_still_shows(visit, markup):
    def empty_the_reports(route):
        reply = route.fetch().json()
        for model in reply["models"]:
            model["report"] |= {"rows": [], "curve": [], "by_history": [], "cold": None, "interests": None}
            model["report"] |= {"gate": {"passed": False, "reason": markup}, "notes": [markup]}
        route.fulfill(json=reply)

    page = visit("")
    page.route("**/models", empty_the_reports)
    page.get_by_role("link", name="Models").click()
    expect(page.get_by_text(f"Gate failed. {markup}")).to_be_visible()
    expect(page.get_by_text("Not measured")).to_have_count(4)
    expect(page.locator("i")).to_have_count(0)


def test_promoting_and_rolling_back_take_consent_and_the_admin_key(visit, api, home, keys):
    first = api.models().live
    polyrec("index", "--home", home)
    second = api.models().live
    page = visit("#models", key="read")
    live = page.get_by_role("row").filter(has=page.get_by_text("live", exact=True))
    expect(live).to_contain_text(second)

    page.get_by_role("button", name=f"Promote {first}").click()
    page.keyboard.press("Escape")
    assert api.models().live == second

    page.get_by_role("button", name=f"Promote {first}").click()
    page.get_by_role("dialog").get_by_role("button", name="Promote").click()
    page.get_by_role("dialog", name="API key").get_by_label("Key").fill(keys["admin"])
    page.keyboard.press("Enter")
    expect(live).to_contain_text(first)
    assert api.recommend(preview=True).model_version == first

    page.get_by_role("button", name="Roll back").click()
    page.get_by_role("dialog").get_by_role("button", name="Roll back").click()
    expect(live).to_contain_text(second)
    page.get_by_role("link", name=first).click()
    expect(page.get_by_role("heading", name=f"Report of {first}")).to_be_visible()
