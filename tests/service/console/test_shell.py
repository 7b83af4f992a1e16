"""What the pages share: keys, themes, small screens, failures, and the API reference."""

from playwright.sync_api import expect

PAGES = ["Playground", "Placements", "Models", "Traffic", "Experiments"]


def enter_key(page, key):
    page.get_by_role("dialog", name="API key").get_by_label("Key").fill(key)
    page.keyboard.press("Enter")


def test_it_asks_for_a_key_until_one_works(visit, keys):
    page = visit("#playground?user=u1", key=None)
    expect(page.get_by_role("dialog")).to_contain_text("No key is set. This needs the read key or a stronger one.")
    enter_key(page, "wrong")
    expect(page.get_by_role("dialog")).to_contain_text("The server does not know this key.")
    expect(page.locator("#key")).to_have_text("Key: wrong")
    enter_key(page, keys["read"])
    expect(page.locator("#key")).to_have_text("Key: read")
    expect(page.locator(".item")).to_have_count(10)
    expect(page.get_by_text("takes the admin key")).to_be_visible()

    page.reload()
    expect(page.locator(".item")).to_have_count(10)
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert page.evaluate("localStorage.length") == 0


def test_declining_to_give_a_key_leaves_a_message_until_one_is_given(visit, keys):
    page = visit("#playground?user=u1", key="read")
    expect(page.locator(".item")).to_have_count(10)
    page.evaluate("sessionStorage['polyrec.key'] = 'withdrawn'")
    page.get_by_label("User id").press("Enter")
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("alert")).to_contain_text(["does not know this key"] * 2)
    expect(page.get_by_role("dialog")).to_have_count(0)

    page.get_by_role("button", name="Try again").first.click()
    enter_key(page, keys["admin"])
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(page.get_by_role("list", name="Latest items")).to_be_visible()


def test_a_server_that_is_gone_gets_a_message_and_a_retry(visit):
    page = visit("")
    page.route("**/models", lambda route: route.abort(), times=1)
    page.get_by_role("link", name="Models").click()
    expect(page.get_by_role("alert")).to_contain_text("Check that polyrec serve is running")
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_role("table", name="Versions")).to_be_visible()


def test_the_theme_follows_the_system_until_one_is_chosen(visit):
    page = visit("#placements", color_scheme="dark")
    page.evaluate("""async () => {
        const { chart } = await import("./static/js/charts.js");
        document.body.append(chart("A chart", () => ({ type: "line" })));
    }""")
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 26)")
    dark_text = page.evaluate("Chart.defaults.color")
    page.get_by_role("button", name="Light").click()
    assert page.evaluate("Chart.defaults.color") != dark_text
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 250)")


def test_every_page_fits_a_phone_and_opens_by_keyboard(visit):
    page = visit("#playground?user=u1", viewport={"width": 340, "height": 700})
    page.get_by_label("Novelty", exact=True).press("End")
    expect(page.get_by_label("Novelty", exact=True)).to_be_in_viewport()
    expect(page.locator(".item").first).to_be_in_viewport()
    for name in PAGES:
        page.get_by_role("link", name=name, exact=True).press("Enter")
        expect(page.get_by_role("heading", level=1)).to_have_text(name)
        expect(page.locator("[aria-busy]")).to_have_count(0)
        expect(page.get_by_role("alert")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 340, name


def test_the_api_reference_works_without_other_hosts(visit, url):
    page = visit("docs")
    page.locator(".opblock-summary-path[data-path='/health']").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"ok"')
    loaded = page.evaluate("performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert all(address.startswith(url) for address in loaded)


def test_the_pages_forbid_inline_and_foreign_code(visit, url):
    page = visit("")
    for path in ("/", "/docs", "/static/index.html"):
        policy = page.request.get(url + path).headers["content-security-policy"]
        assert "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'" in policy
