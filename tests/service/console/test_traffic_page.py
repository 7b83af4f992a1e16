import csv
import time

from playwright.sync_api import expect


def test_it_plots_served_lists_and_splits_them(visit, api, markup):
    api.recommend_batch([{"user_id": f"u{number}", "placement": markup, "preview": False} for number in range(1, 8)])
    for _ in range(300):
        if any(row.placement == markup for row in api.stats(by="placement").totals):
            break
        time.sleep(0.1)

    page = visit("#traffic", key="read")
    expect(page.locator("canvas")).to_have_count(5)
    page.get_by_label("Split by").select_option("Placement")
    expect(page.get_by_role("row").filter(has_text=markup).get_by_role("cell").first).to_have_text("7")
    expect(page.locator("i")).to_have_count(0)
    requests = page.get_by_role("img", name="Requests over time")
    lines = requests.evaluate("(canvas) => Chart.getChart(canvas).data.datasets.map(({label, data}) => [label, data])")
    assert sum(point["y"] for point in dict(lines)[markup]) == 7
    assert page.evaluate("Object.keys(Chart.instances).length") == 5

    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    rows = csv.DictReader(download.value.path().read_text().splitlines())
    assert sum(int(row["requests"]) for row in rows if row["placement"] == markup) == 7


def test_a_period_without_traffic_says_so(visit):
    page = visit("")
    page.route(
        "**/stats?*", lambda route: route.continue_(url=route.request.url.split("?")[0] + "?from=now-9d&to=now-8d")
    )
    page.get_by_role("link", name="Traffic").click()
    expect(page.get_by_text("No traffic in this period")).to_be_visible()
