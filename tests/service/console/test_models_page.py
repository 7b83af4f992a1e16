import json
import shutil

import pytest
from playwright.sync_api import expect

from polyrec.core.home import Home
from polyrec.core.registry import Registry
from tests.service.console.tables import PHONE, cells_out_of_view
from tests.support.versions import add_version

FAILED = {"gate": {"passed": False, "reason": "It is worse."}}


@pytest.fixture
def registry(home, api):
    """Leaves the shared home with the one version that it had."""
    registry, pointer = Registry(Home.open(home)), home / "models/live.json"
    first, before = registry.live(), pointer.read_bytes()
    yield registry
    api.promote(first)
    pointer.write_bytes(before)
    for version in set(registry.versions()) - {first}:
        shutil.rmtree(registry.path(version))


def marked(page, badge):
    return page.get_by_role("table", name="Versions").get_by_role("row").filter(has=page.get_by_text(badge, exact=True))


def agree(page, action):
    page.get_by_role("dialog").get_by_role("button", name=action).click()


def test_it_shows_the_report_that_the_server_draws_also_on_a_phone(visit, api):
    (model,) = api.models().models
    page = visit("#models", key="read", viewport=PHONE)
    expect(page.get_by_text(model.report["gate"]["reason"])).to_be_visible()
    firsts = page.get_by_role("region", name="Accuracy beside the baselines").locator("tbody td:first-of-type")
    expected = [next(iter(row["metrics"].values()))["value"] for row in model.report["rows"]]
    assert [float(text.split()[0]) for text in firsts.all_inner_texts()] == pytest.approx(expected, abs=0.001)
    expect(page.get_by_role("region", name="Accuracy against diversity")).to_have_css("border-radius", "12px")
    assert cells_out_of_view(page, "Versions") == []

    with page.expect_download() as download:
        page.get_by_role("button", name="Download report").click()
    assert download.value.path().read_text(encoding="utf-8") == api.model_report()

    page.evaluate("location.hash = '#models?version=000099-gone'")
    expect(page.get_by_text("There is no version 000099-gone")).to_be_visible()
    expect(page.get_by_role("heading", name="Report of")).to_have_count(0)


def test_it_follows_a_retraining_and_keeps_a_reindexed_version_on_top(visit, registry, markup):
    page = visit("#models")
    expect(marked(page, "live")).to_contain_text(registry.live())
    nothing = {"rows": [], "curve": [], "by_history": [], "cold": None, "interests": None, "notes": [markup]}
    retrained, reindexed = add_version(registry, nothing, created_at=4e9), add_version(registry)
    registry.promote(retrained)
    expect(marked(page, "live")).to_contain_text(retrained)
    expect(page.get_by_text(f"Note. {markup}")).to_be_visible()
    expect(page.locator("i")).to_have_count(0)
    expect(page.get_by_role("table", name="Versions").get_by_role("rowheader").first).to_have_text(reindexed)


def test_damaged_versions_are_shown_as_such(visit, registry, home):
    serving, no_report, no_graph = registry.live(), add_version(registry), add_version(registry)
    (registry.path(no_report) / "report.json").write_text("{")
    next(registry.path(no_graph).glob("*.onnx")).write_bytes(b"damaged")
    (home / "models/live.json").write_text(json.dumps({"live": no_graph, "previous": no_report}))
    page = visit(f"#models?version={no_report}")
    expect(page.get_by_text(f"{serving} is serving in place of {no_graph}.")).to_be_visible()
    expect(marked(page, "serving")).to_contain_text(serving)
    expect(marked(page, "damaged")).to_contain_text([no_graph, no_report])
    expect(marked(page, "live")).to_have_count(0)
    expect(page.get_by_text(f"{no_report} has no report")).to_be_visible()
    expect(page.get_by_role("button", name="Roll back")).to_have_count(0)


def test_a_switch_takes_consent_and_the_admin_key_and_names_what_it_stops(visit, api, registry, keys):
    first, second = registry.live(), add_version(registry, FAILED)
    variants = [{"name": "live"}, {"name": "new", "model_version": second}]
    api.start_experiment("new model", variants, placements=["models"])
    page = visit("#models", key="read")
    page.get_by_role("button", name=f"Promote {second}").click()
    expect(page.get_by_role("dialog")).to_contain_text("It failed the gate.")
    expect(page.get_by_role("dialog")).to_contain_text("This stops the experiment new model.")
    page.keyboard.press("Escape")
    assert api.models().live == first

    page.get_by_role("button", name=f"Promote {second}").click()
    agree(page, "Promote")
    page.get_by_role("dialog", name="API key").get_by_label("Key").fill(keys["admin"])
    page.keyboard.press("Enter")
    expect(marked(page, "live")).to_contain_text(second)
    assert api.recommend(preview=True).model_version == second

    page.get_by_role("button", name="Roll back").click()
    agree(page, "Roll back")
    expect(marked(page, "live")).to_contain_text(first)
    expect(page.get_by_text(f"Training replaces {first} only with a model that beats it.")).to_be_visible()
    page.get_by_role("link", name="Experiments").click()
    expect(page.get_by_role("region", name="new model")).to_contain_text(f"Its model {second} went live")


def test_a_page_left_open_cannot_roll_back_to_another_version_than_it_names(visit, api, registry):
    first, failed, third = registry.live(), add_version(registry, FAILED), add_version(registry)
    api.promote(failed)
    page = visit("#models")
    page.get_by_role("button", name="Roll back").click()
    expect(page.get_by_role("dialog", name=f"Serve {first}?")).to_be_visible()
    api.promote(third)
    agree(page, "Roll back")
    expect(page.get_by_role("dialog", name="Roll back failed")).to_contain_text(f"would now serve {failed}")
    assert api.models().live == third


def test_the_experiment_form_marks_live_and_failed_models(visit, registry):
    live, failed = registry.live(), add_version(registry, FAILED)
    page = visit("#experiments")
    page.get_by_role("button", name="New experiment").click()
    choices = page.get_by_role("group", name="Control").get_by_label("Model").get_by_role("option")
    expect(choices).to_have_text(["Whichever is live", f"{failed} (failed the gate)", f"{live} (live now)"])
