import csv

from playwright.sync_api import expect

from tests.service.console.tables import PHONE, cells_out_of_view

PLOTS = 6
DRAWN = """(canvas) => {
  const { data, dataset } = Chart.getChart(canvas).getDatasetMeta(0);
  const joined = dataset.segments.filter(({ style }) => style?.borderColor !== "transparent");
  return { points: data.length, joinedUpTo: Math.max(...joined.map(({ end }) => end)), last: data.at(-1).options };
}"""


def test_it_plots_served_lists_and_splits_them(visit, api, credited, markup):
    placement = markup + "w" * 150
    api.put_items([{"item_id": "traffic-new", "title": markup}])
    body = {"placement": placement, "preview": False, "pin": [{"item_id": "traffic-new"}]}
    first, *_ = api.recommend_batch([{"user_id": f"u{number}", **body} for number in range(1, 8)]).results
    sale = {"item_id": "traffic-new", "type": "purchase", "value": 1234.5, "request_id": first.request_id}
    api.send_events([{"user_id": "traffic-buyer", **sale}])
    credited(placement)

    page = visit("#traffic", key="read")
    expect(page.locator("canvas")).to_have_count(PLOTS)
    page.get_by_label("Split by").select_option("Placement")
    page.get_by_label("Period").select_option("Last 7 days")
    page.reload()
    expect(page.get_by_label("Period")).to_have_value("now-7d")
    cells = (
        page.get_by_role("table", name="By placement").get_by_role("row").filter(has_text=markup).get_by_role("cell")
    )
    expect(cells).to_contain_text(["7", "1,234.50"])
    expect(page.get_by_text("widened to whole steps")).to_contain_text(":00 UTC")
    assert cells_out_of_view(page, "By placement") == []

    new_items = page.get_by_role("region", name="New items")
    new_items.get_by_text("The newest").click()
    expect(new_items.get_by_role("row").filter(has_text="traffic-new").get_by_role("cell")).to_have_text(
        ["7", "1", "1"]
    )
    expect(page.locator("i")).to_have_count(0)

    requests = page.get_by_role("img", name="Requests over time")
    lines = requests.evaluate("(canvas) => Chart.getChart(canvas).data.datasets.map(({label, data}) => [label, data])")
    assert sum(point["y"] for point in dict(lines)[placement]) == 7
    drawn = requests.evaluate(DRAWN)
    assert (drawn["joinedUpTo"], drawn["last"]["backgroundColor"]) == (drawn["points"] - 2, "transparent")
    assert page.evaluate("Object.keys(Chart.instances).length") == PLOTS

    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    rows = csv.DictReader(download.value.path().read_text().splitlines())
    assert sum(int(row["requests"]) for row in rows if row["placement"] == placement) == 7
    page.set_viewport_size(PHONE)
    assert cells_out_of_view(page, "By placement") == []
    api.withdraw_item("traffic-new")


def test_a_period_without_traffic_says_so(visit):
    page = visit("")
    page.route(
        "**/stats?*", lambda route: route.continue_(url=route.request.url.split("?")[0] + "?from=now-9d&to=now-8d")
    )
    page.get_by_role("link", name="Traffic").click()
    expect(page.get_by_text("No traffic in this period")).to_be_visible()
