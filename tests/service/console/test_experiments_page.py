import re

from playwright.sync_api import expect

from tests.service.console.tables import PHONE, cells_out_of_view


def serve(api, placement, users, **body):
    requests = [{"user_id": f"{placement}-{n}", "placement": placement, "preview": False, **body} for n in range(users)]
    return dict(zip((one["user_id"] for one in requests), api.recommend_batch(requests).results, strict=True))


def stop(page, card):
    card.get_by_role("button", name="Stop").click()
    page.get_by_role("dialog").get_by_role("button", name="Stop").click()
    expect(card.get_by_text("stopped", exact=True)).to_be_visible()


def test_a_holdout_experiment_from_start_to_verdict(visit, api, markup):
    page = visit("#experiments")
    page.get_by_role("button", name="New experiment").click()
    page.get_by_label("Name", exact=True).fill(markup)
    page.get_by_label("Placements").fill("holdout")
    control = page.get_by_role("group", name="Control")
    control.get_by_label("Shows").select_option("No list (hold-out)")
    expect(control.get_by_label("Lambda")).to_be_disabled()
    expect(page.get_by_label("Deciding metric")).to_have_value("conversion")
    page.get_by_label("Deciding metric").select_option("revenue_per_user")
    page.get_by_role("group", name="Variant").get_by_label("Variant name").fill(markup)
    page.get_by_role("button", name="Start").click()
    card = page.get_by_role("region", name=markup)
    expect(card).to_contain_text("running")

    replies = serve(api, "holdout", 400)
    held_out = [user for user, reply in replies.items() if reply.holdout and not reply.items]
    shown = [user for user, reply in replies.items() if reply.items]
    assert {replies[user].variant for user in held_out} == {"control"} and len(held_out) + len(shown) == 400
    item = replies[shown[0]].items[0].item_id
    buyers = held_out[::4] + shown[1:]
    api.send_events({"user_id": user, "item_id": item, "type": "purchase", "value": 40} for user in buyers)
    stop(page, card)

    expect(card).to_contain_text(f"On revenue per user, {markup} is better than control.")
    cells = card.get_by_role("row").filter(has_text="no list").get_by_role("cell")
    expect(cells.nth(0)).to_contain_text(str(len(held_out)))
    expect(cells.nth(2)).to_contain_text(f"{40 * len(held_out[::4]) / len(held_out):.2f}")
    expect(card.get_by_role("img", name="Lift in revenue per user")).to_be_visible()
    expect(card.get_by_role("columnheader", name="Click-through")).to_contain_text("credited to lists")
    shares = re.findall(r"to ([\d.]+)%", card.get_by_role("table").inner_text())
    assert 99 < max(map(float, shares)) <= 100
    expect(page.locator("i")).to_have_count(0)


def test_a_card_shows_a_variants_values_and_what_requests_overrode(visit, api):
    cheap = {"price": {"lt": 500}}
    options = {"filter": cheap, "boost": [{"filter": cheap, "by": 0.25}]}
    variants = [{"name": "w" * 200, "strategy": "popular"}, {"name": "b", "lambda": 0.5, "options": options}]
    api.start_experiment("values", variants, placements=["values"])
    serve(api, "values", 20, **{"lambda": 0.1})
    page = visit("#experiments")
    card = page.get_by_role("region", name="values")
    expect(card).to_contain_text("Only if price is below 500")
    expect(card).to_contain_text("Boost by 0.25 if price is below 500")
    expect(card).to_contain_text("Bestsellers")
    expect(card).to_contain_text("Lambda 0.5 (overridden in")
    expect(card).to_contain_text("Requests gave their own lambda for 20 of 20 lists")
    assert cells_out_of_view(page, "Variants of values") == []
    page.set_viewport_size(PHONE)
    assert cells_out_of_view(page, "Variants of values") == []
    api.stop_experiment("values")


def test_the_form_marks_the_field_at_fault_and_calls_it_by_its_label(visit, api):
    page = visit("#experiments")
    page.get_by_role("button", name="New experiment").click()
    name, variant = page.get_by_label("Name", exact=True), page.get_by_role("group", name="Variant")
    page.get_by_label("Placements").fill("form")

    def refused(control, message):
        page.get_by_role("button", name="Start").click()
        expect(page.get_by_role("alert")).to_have_text(re.compile(f"^{message}"))
        expect(control).to_be_focused()
        expect(control).to_have_attribute("aria-invalid", "true")
        expect(page.locator("[aria-invalid]")).to_have_count(1)

    name.fill("  ")
    refused(variant.get_by_label("Shows"), "treatment is the same as control")
    variant.get_by_label("Lambda").fill("0.5")
    refused(name, "Name is blank")
    name.fill("form")
    for label, wrong, message, right in [
        ("Variant name", "control", "Give each variant a name of its own", "b"),
        ("Weight", "0", "Weight should be greater", "1"),
        ("Other defaults", "{", "Other defaults", ""),
        ("Other defaults", '{"filter": {"prise": 1}}', "(?!.*variants).*prise.*price", ""),
    ]:
        variant.get_by_label(label).fill(wrong)
        refused(variant.get_by_label(label), message)
        variant.get_by_label(label).fill(right)
    assert "form" not in [experiment.name for experiment in api.experiments().experiments]
