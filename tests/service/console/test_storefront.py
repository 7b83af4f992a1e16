from playwright.sync_api import expect

from polyrec.commands.demo_shop import CATEGORIES
from polyrec.service.storefront.pages import DRAWINGS


def cards(page, heading):
    return page.get_by_role("region", name=heading).locator("h3")


def test_a_visit_from_home_page_to_order_shows_in_traffic(visit, api, credited):
    page = visit("shop", key=None, viewport={"width": 340, "height": 700})
    expect(cards(page, "Picked for you")).to_have_count(6)
    assert page.evaluate("localStorage.length") == 0
    with page.expect_response("**/recommend/batch*"):
        page.get_by_role("button", name="Allow").click()
    page.reload()
    title = cards(page, "Picked for you").first.inner_text()
    cards(page, "Picked for you").first.click()

    expect(page.get_by_role("heading", level=1)).to_have_text(title)
    expect(cards(page, "Alternatives")).to_have_count(6)
    expect(cards(page, "Bought together")).to_have_count(6)
    assert len({title, *page.locator(".card h3").all_inner_texts()}) == 13
    expect(page.locator(".product img")).not_to_have_js_property("naturalWidth", 0)
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    page.get_by_role("button", name="Add to basket").click()

    expect(cards(page, "Goes well with these")).to_have_count(6)
    page.get_by_label("Customer").select_option("u3")
    expect(page.get_by_label("Customer")).to_contain_text("Sign out")
    page.get_by_role("button", name="Place order").click()
    expect(page.get_by_role("link", name="Basket 0")).to_be_visible()
    assert credited("shop-home").purchases == 1
    assert [event.type for event in api.get_user("u3").history[-4:]] == ["click", "view", "cart", "purchase"]


def test_it_signs_only_its_own_customers_and_keeps_text_as_text(visit, api, token_of, markup):
    api.put_items([{"item_id": f"</script>{markup}", "title": markup, "available": False}])
    page = visit("shop/category?name=Yoga", key=None)
    expect(page.locator(".card")).to_have_count(50)
    cookies = {"shop_customer": "u4", "shop_basket": "oops"}
    page.context.add_cookies(
        [{"name": name, "value": value, "domain": "127.0.0.1", "path": "/shop"} for name, value in cookies.items()]
    )
    page.evaluate("(id) => location.assign(`product?${new URLSearchParams({ id })}`)", f"</script>{markup}")
    expect(page.get_by_role("heading", level=1)).to_have_text(markup)
    page.get_by_role("button", name="Add to basket").click()
    expect(page.locator(".basket a")).to_have_text(markup)
    expect(page.locator("i")).to_have_count(0)
    assert token_of("u4") not in page.content()


def test_every_product_has_a_drawing():
    assert {name for _, *names in CATEGORIES.values() for name in names} < DRAWINGS.keys()
