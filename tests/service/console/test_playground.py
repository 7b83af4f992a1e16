import json
import subprocess
import time
from contextlib import contextmanager
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from playwright.sync_api import expect


def titles(page):
    return page.locator(".item h3")


@contextmanager
def redrawing(page, route="/recommend", **asked):
    """Waits for a preview with these query and body fields, and for the page to show its items and reasons."""

    def is_asked(response):
        address = urlsplit(response.url)
        if address.path != route:
            return False
        fields = dict(parse_qsl(address.query)) | response.request.post_data_json
        return all(fields.get(name) == value for name, value in (asked | {"preview": True}).items())

    with page.expect_response(is_asked) as reply:
        yield
    items = reply.value.json()["items"]
    expect(titles(page)).to_have_text([item["title"] for item in items])
    expect(page.locator(".item .reason")).to_have_text([item["reason"]["text"] for item in items])


def test_sliders_redraw_a_users_list_and_their_tuning_lasts(visit, api, keys):
    page = visit("")
    with redrawing(page, user_id="u1"):
        page.get_by_label("User id").fill("u1")
    labels = {interest.label: interest.interest for interest in api.interests("u1").interests}
    assert set(page.locator(".interest h3").all_inner_texts()) == set(labels)

    before = titles(page).all_inner_texts()
    with redrawing(page, **{"lambda": "10"}):
        page.get_by_label("Lambda", exact=True).press("End")
    assert titles(page).all_inner_texts() != before
    with redrawing(page, novelty=1):
        page.get_by_label("Novelty", exact=True).press("End")

    label, number = labels.popitem()
    weight = page.get_by_label(f"Weight of {label}", exact=True).last
    with redrawing(page, user_id="u1", novelty=1, interests={str(number): 0}):
        weight.press("Home")
    expect(weight).to_be_focused()

    steered = {"user_id": "u1", "novelty": 1, "lambda": "10", "interests": {str(number): 0}}
    with redrawing(page, **steered, max_per={"brand": 2}):
        page.get_by_label("Add a cap").select_option("brand")
    page.get_by_text("More options").click()
    with redrawing(page, **steered, exclude=["p0001"]):
        page.get_by_label("Other request fields").fill('{"exclude": ["p0001"]}')

    steered |= {"max_per": {"brand": 2}, "exclude": ["p0001"]}
    page.get_by_role("link", name="Placements").click()
    with redrawing(page, **steered):
        page.get_by_role("link", name="Playground").click()
    page.locator("#key").click()
    page.get_by_role("dialog").get_by_label("Key").fill(keys["read"])
    with redrawing(page, **steered):
        page.keyboard.press("Enter")
    expect(weight).to_have_attribute("aria-valuetext", "off")
    page.get_by_role("link", name="Start over").click()
    expect(page.get_by_label("User id")).to_have_value("")


def test_other_lists_and_conditions_on_times_and_searched_values(visit, api):
    api.put_items([{"item_id": "fresh", "title": "Fresh", "published_at": time.time() - 60, "available": True}])
    page = visit("#playground?user=u1&route=models/rollback")
    with redrawing(page, only_seen=True):
        page.get_by_label("Items they have had").select_option("Only those: buy it again")
    page.get_by_label("Items they have had").select_option("Allow them")
    page.get_by_label("List", exact=True).select_option("Chosen along with an item")
    page.get_by_label("The item").fill("tents")
    with redrawing(page, "/similar", kind="together", include_seen=True, only_seen=None):
        page.keyboard.press("Enter")

    page.get_by_label("Add a condition").select_option("published_at")
    page.get_by_label("Bound of published_at").select_option("7 days ago")
    page.get_by_label("Add a condition").select_option("title")
    page.get_by_label("Add a value").fill("Fresh")
    with redrawing(page, "/similar", filter={"published_at": {"gte": "now-7d"}, "title": {"in": ["Fresh"]}}):
        page.keyboard.press("Enter")
    expect(titles(page)).to_have_text(["Fresh"])
    api.withdraw_item("fresh")


def test_a_slider_shows_what_the_users_variant_sets(visit, api):
    variants = [{"name": name, "options": {"novelty": 0.4}} for name in ("a", "b")]
    api.start_experiment("novel", variants)
    try:
        page = visit("#playground?user=u1")
        expect(page.get_by_label("Novelty", exact=True)).to_have_attribute("aria-valuetext", "40% (variant)")
    finally:
        api.stop_experiment("novel")


def test_a_visitor_is_built_from_items_and_cannot_leave_an_impression(visit):
    page = visit("")
    expect(page.get_by_text("No interests yet")).to_be_visible()
    page.get_by_text("More options").click()
    page.get_by_label("Other request fields").fill('{"preview": false, "pin": [{"item_id": "p0200"}]}')

    page.get_by_label("Add items to the history").fill("p0003")
    page.get_by_role("list", name="Matches").get_by_role("button").first.wait_for()
    with redrawing(page, history=["p0003"]):
        page.keyboard.press("ArrowDown")
        page.keyboard.press("Enter")
    with redrawing(page, history=["p0003", "p0200"]):
        page.locator(".item button").first.click()
    page.locator(".item button").first.dispatch_event("click", {"detail": 2})  # a double click's second half
    expect(page.get_by_role("list", name="Added items").get_by_role("listitem")).to_have_count(2)
    expect(page.get_by_text("From history")).to_be_visible()

    for _ in range(2):
        page.get_by_role("list", name="Added items").get_by_role("button").first.click()
    expect(page.get_by_text("Popular items")).to_be_visible()


def test_it_says_why_an_item_is_missing_and_what_is_wrong_with_a_rule(visit, api):
    page = visit("#playground?user=u2")
    page.get_by_text("More options").click()
    rules = page.get_by_label("Other request fields")
    for text, message in [("{oops", "must be a JSON object"), ('{"max_per": {"brand": 0}}', "max_per.brand")]:
        rules.fill(text)
        rules.blur()
        expect(page.get_by_role("region", name="Recommendations").get_by_role("alert")).to_contain_text(message)

    rules.fill('{"exclude": ["p0005"]}')
    page.get_by_label("Item to explain").fill("p0005")
    page.keyboard.press("Enter")
    expect(page.get_by_text("is not in this list")).to_be_visible()
    stages = api.explain("p0005", "u2", exclude=["p0005"]).stages
    expect(page.locator(".stages li")).to_contain_text([stage.detail for stage in stages])

    page.get_by_label("Item to explain").fill("p001")
    page.keyboard.press("Enter")
    expect(page.get_by_text("p001 is not in this list")).to_be_visible()
    expect(page.get_by_role("list", name="Matches")).to_contain_text("p0010")


def test_the_copied_command_gives_the_same_list_whatever_the_ids_hold(visit, api, keys, tmp_path, monkeypatch):
    awkward = "it's `echo a` $HOME & {b}/[c]"
    api.put_items([{"item_id": awkward, "title": "Awkward", "category": "Coffee"}])
    api.send_events([{"user_id": awkward, "item_id": "p0003"}])
    page = visit("#playground?" + urlencode({"user": awkward}))
    page.get_by_label("Add items to the history").fill(awkward)
    page.keyboard.press("Enter")
    expect(page.locator("pre")).to_contain_text("history")
    page.get_by_text("More options").click()
    page.get_by_label("Other request fields").fill('{"filter": {"category": "Yoga"}}')
    page.get_by_role("button", name="Copy as curl").click()
    expect(page.get_by_text("Copied.")).to_be_visible()
    command = page.evaluate("navigator.clipboard.readText()")
    assert keys["admin"] not in command

    monkeypatch.setenv("POLYREC_READ_KEY", keys["read"])
    items = json.loads(subprocess.check_output(["sh", "-c", command], cwd=tmp_path))["items"]
    expected = api.recommend(awkward, history=[awkward], filter={"category": "Yoga"}, preview=True)
    assert [item["item_id"] for item in items] == [item.item_id for item in expected.items]


def test_markup_shows_as_text_and_pictures_show(visit, api, url, markup):
    picture = url.replace("127.0.0.1", "localhost") + "/static/icon.svg"
    shared = {"title": markup, "category": markup, "brand": markup}
    items = [
        {"item_id": markup, **shared},
        {"item_id": "pictured", "image_url": picture, **shared},
        {"item_id": "scripted", "image_url": "javascript:alert(1)", **shared},
    ]
    api.put_items(items)
    api.put_users([{"user_id": markup, markup: markup}])
    api.send_events([{"user_id": markup, "item_id": markup}])

    page = visit(f"#playground?user={quote(markup)}")
    expect(page.get_by_label("User id")).to_have_value(markup)
    expect(page.get_by_text(f"{markup}: {markup}")).to_be_visible()
    expect(page.get_by_role("list", name="Latest items")).to_have_text(markup)
    page.get_by_text("More options").click()
    page.get_by_label("Other request fields").fill(json.dumps({"filter": {"brand": markup}, "include_seen": True}))
    page.get_by_label("Item to explain").fill(markup)
    page.keyboard.press("Enter")
    expect(titles(page)).to_have_text([markup] * 3)
    expect(page.locator(".item").first).to_contain_text(f"{markup} · {markup}")
    expect(page.get_by_text(f"{markup} is number")).to_be_visible()
    page.get_by_label("Add items to the history").fill(markup)
    expect(page.get_by_role("list", name="Matches")).to_contain_text(f"{markup} · {markup}")

    expect(page.locator("i")).to_have_count(0)
    page.locator("main img").scroll_into_view_if_needed()
    expect(page.locator("main img")).to_have_js_property("currentSrc", picture)
    expect(page.locator("main img")).not_to_have_js_property("naturalWidth", 0)
    for item in items:
        api.withdraw_item(item["item_id"])
