from playwright.sync_api import expect


def test_an_experiment_is_started_watched_and_stopped(visit, api, markup):
    page = visit("#experiments")
    expect(page.get_by_text("No experiments yet")).to_be_visible()
    page.get_by_role("button", name="New experiment").click()
    page.get_by_label("Name", exact=True).fill(markup)
    page.get_by_label("Placements").fill("trial")
    variant = page.get_by_role("group", name="Variant")
    variant.get_by_label("Lambda").fill("0.5")
    variant.get_by_label("Other defaults").fill('{"novelty": 0.3}')

    variant.get_by_label("Variant name").fill("control")
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_role("alert")).to_contain_text("a name of its own")
    variant.get_by_label("Variant name").fill(markup)
    page.get_by_role("button", name="Start").click()
    card = page.get_by_role("region", name=markup)
    expect(card).to_contain_text("running")
    expect(card).to_contain_text("lambda 0.5, novelty 0.3")

    requests = [{"user_id": f"trial-{number}", "placement": "trial", "preview": False} for number in range(600)]
    lists = api.recommend_batch(requests).results
    api.send_events(
        {"user_id": request["user_id"], "item_id": reply.items[0].item_id, "request_id": reply.request_id}
        for number, (request, reply) in enumerate(zip(requests, lists, strict=True))
        if number % 10 < (8 if reply.variant == markup else 2)
    )
    row = card.get_by_role("row").filter(has_text=markup)
    for _ in range(120):
        if "better" in row.inner_text():
            break
        page.wait_for_timeout(500)
        page.get_by_role("button", name="Refresh").click()
    expect(row).to_contain_text("better")
    expect(row.get_by_role("cell").first).to_contain_text(str(sum(reply.variant == markup for reply in lists)))
    expect(card.get_by_role("img", name="Lift in click-through")).to_be_visible()
    expect(page.locator("i")).to_have_count(0)

    card.get_by_role("button", name="Stop").click()
    page.get_by_role("dialog").get_by_role("button", name="Stop").click()
    expect(card.get_by_text("stopped", exact=True)).to_be_visible()
    assert not api.experiments().experiments[0].running
