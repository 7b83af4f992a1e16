"""A merchandiser's work: rules from controls, their preview, saving, and the page of placements."""

from playwright.sync_api import expect


def saved(api, name):
    return next(each.as_json() for each in api.placements().placements if each.name == name)


def add_condition(part, field):
    part.get_by_label("Add a condition").select_option(field)
    return part.get_by_role("group", name="Condition on").last


def test_rules_are_built_previewed_and_saved_without_json(visit, api, keys):
    page = visit("#playground?user=u5", key="read")
    titles, only = page.locator(".item h3"), page.get_by_role("group", name="Show only")
    page.get_by_label("List length").select_option("6")
    category = add_condition(only, "category")
    for value in ("Yoga", "Coffee"):
        category.get_by_label("Add a value").select_option(value)
    price = add_condition(only, "price")
    price.get_by_label("Test of price").select_option("is at most")
    price.get_by_label("Bound of price").fill("40")
    page.get_by_label("Add a cap").select_option("brand")
    page.get_by_label("New items", exact=True).press("Home")
    page.get_by_label("Items they have had").select_option("Leave them out")

    page.get_by_label("Add a hide").click()
    add_condition(page.get_by_role("group", name="hide 1"), "brand").get_by_label("Add a value").select_option(
        "Corvane"
    )
    page.get_by_label("Add a boost").click()
    boost = page.get_by_role("group", name="boost 1")
    add_condition(boost, "category").get_by_label("Add a value").select_option("Yoga")
    boost.get_by_label("Strength").press("End")
    boost.get_by_label("From (UTC)").fill("2099-11-15T00:00")
    page.get_by_label("Add a pin").click()
    page.get_by_label("Placement name").fill("spring")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text('Finish or remove the rule "pin 1"')
    page.get_by_label("Item to pin").fill("p0005")
    page.keyboard.press("Enter")
    expect(titles.first).to_have_text(api.get_item("p0005").title)

    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_role("dialog")).to_contain_text("This needs the write key")
    page.get_by_role("dialog").get_by_label("Key").fill(keys["write"])
    page.keyboard.press("Enter")
    expect(page.get_by_text("Saved", exact=True)).to_be_visible()
    placement = saved(api, "spring")
    assert {"price", "brand"} <= set(placement["defaults"].pop("fields"))
    assert placement["defaults"] == {
        "n": 6,
        "filter": {"category": {"in": ["Yoga", "Coffee"]}, "price": {"lte": 40}},
        "max_per": {"brand": 2},
        "explore": 0,
        "include_seen": False,
    }
    assert placement["rules"] == [
        {"name": "hide 1", "hide": {"brand": {"in": ["Corvane"]}}},
        {
            "name": "boost 1",
            "boost": {"filter": {"category": {"in": ["Yoga"]}}, "by": 10},
            "from": "2099-11-15T00:00:00Z",
        },
        {"name": "pin 1", "pin": {"item_id": "p0005", "position": 0}},
    ]
    expect(titles).to_have_text([item.title for item in api.recommend("u5", placement="spring", preview=True).items])
    page.get_by_label("Preview on").fill("2099-12-01T00:00")
    expect(page.locator(".item").filter(has_text="Yoga ·")).to_have_count(5)

    page.get_by_role("link", name="Placements").click()
    rules = page.get_by_role("region", name="spring").get_by_role("list", name="Rules").get_by_role("listitem")
    expect(rules).to_have_text(
        [
            "Runninghide 1Hide if brand is Corvane",
            f"Runningpin 1Pin {api.get_item('p0005').title} at place 1",
            "Comingboost 1Boost by 10 if category is Yogafrom 2099-11-15 00:00 UTC",
        ]
    )


def test_editing_keeps_what_a_program_saved_and_never_overwrites_in_silence(visit, api, markup):
    defaults = {"n": 7, "exclude": ["p0001"], "filter": {"category": "Coffee", "price": {"gt": 1, "not": [5]}}}
    rules = [{"name": markup, "hide": {"brand": "Alderby"}}, {"name": "launch", "pin": {"item_id": "p0200"}}]
    api.put_placement(markup, defaults=defaults, rules=rules)
    before = saved(api, markup)
    page = visit("#placements")
    page.get_by_role("link", name=f"Edit {markup}").click()
    expect(page.get_by_text("Saved", exact=True)).to_be_visible()
    expect(page.get_by_role("region", name="Recommendations").locator(".notice")).to_contain_text("p0200")
    expect(page.locator("i")).to_have_count(0)

    first = page.locator(".item h3").first
    title = first.inner_text()
    page.get_by_role("button", name=f"Hide {title}").click()
    expect(first).not_to_have_text(title)
    expect(page.get_by_text("Unsaved changes")).to_be_visible()
    api.put_placement(markup, defaults={"n": 3})
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("Someone changed this placement")
    assert saved(api, markup)["defaults"] == {"n": 3}
    page.get_by_role("button", name="Save mine over it").click()
    expect(page.get_by_text("Saved", exact=True)).to_be_visible()
    after = saved(api, markup)
    assert (after["defaults"], after["rules"][:-1]) == (before["defaults"], before["rules"])

    page.get_by_role("link", name="Placements").click()
    page.get_by_role("button", name=f"Remove {markup}").click()
    page.get_by_role("dialog").get_by_role("button", name="Remove").click()
    expect(page.get_by_role("region", name=markup)).to_have_count(0)
    assert markup not in [each.name for each in api.placements().placements]
