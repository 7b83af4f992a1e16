"""/polyrec.js on the static pages of another origin, which hold only the public key."""

import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

CONSENT = ["consent", True]
LINK = '<a href="product.html?id={item_id}" title="{category}">{title}</a> <b>{price:USD}</b>'


def rail(placement, entry=LINK, attributes=""):
    template = f"<template><h2>For you</h2><ul><li data-each>{entry}</li></ul></template>"
    return f'<polyrec-list placement="{placement}" {attributes}>{template}<p>Our own picks</p></polyrec-list>'


@pytest.fixture
def site(visit, url, keys, tmp_path):
    """Writes a page from its body and its commands. The first page is opened, and the browser's tab is returned."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    tabs = []

    def publish(name, body="", *commands):
        (tmp_path / name).write_text(
            f'<!doctype html><html lang="en"><script src="{url}/polyrec.js" data-key="{keys["public"]}" async></script>'
            f"<script>(window.polyrec ??= []).push(...{json.dumps(commands)})</script><h1>Shop</h1>{body}"
        )
        if not tabs:
            tabs.append(visit(name, key=None, site=f"http://localhost:{server.server_port}"))
        return tabs[0]

    yield publish
    server.shutdown()
    server.server_close()


@pytest.fixture(scope="module", autouse=True)
def placements(api):
    for name in ("site-home", "site-other"):
        api.put_placement(name, public=True, defaults={"n": 5, "include_seen": False, "fields": ["price", "url"]})


def push(page, *commands):
    page.evaluate("(commands) => polyrec.push(...commands)", commands)


def stored(page):
    return page.evaluate("JSON.parse(localStorage.polyrec ?? null)")


def go(page, name):
    page.goto(f"{page.evaluate('location.origin')}/{name}")


def test_a_click_changes_the_next_list_and_a_purchase_after_login_is_credited_to_it(site, api, token_of, credited):
    page = site("home.html", rail("site-home"), CONSENT)
    site("product.html", "", CONSENT)
    links = page.locator("li a")
    expect(links).to_have_count(5)
    expect(page.get_by_text("Our own picks")).to_have_count(0)
    before, item_id = links.all_inner_texts(), links.last.get_attribute("href").partition("=")[2]
    item, visitor = api.get_item(item_id), stored(page)["visitor"]
    expect(page.locator("li").last).to_have_text(f"{item.title} ${item.price}")

    links.last.click()
    page.wait_for_url("**/product.html*")
    go(page, "home.html")
    expect(links).to_have_count(5)
    assert item.title not in links.all_inner_texts()
    assert set(links.all_inner_texts()) - set(before)
    expect(page.get_by_title(item.category).first).to_be_visible()

    purchase = ["purchase", 1001, [{"item_id": item_id, "value": 12.5}]]
    site("thanks.html", rail("site-other"), CONSENT, ["login", "ada", token_of("ada")], purchase)
    for _ in range(2):  # a reload must not buy it again
        go(page, "thanks.html")
        expect(links).to_have_count(5)
    history = [(event.item_id, event.type) for event in api.get_user("ada").history]
    assert history == [(item_id, "click"), (item_id, "purchase")]
    figures = credited("site-home")
    assert (figures.clicked_lists, figures.purchases, figures.revenue) == (1, 1, 12.5)

    go(page, "home.html")  # as after logging out
    expect(links).to_have_count(5)
    assert stored(page)["visitor"] != visitor


def test_nothing_is_stored_or_sent_without_consent(site, api, url):
    page = site("empty.html")
    sent = []
    page.on("request", lambda request: request.method == "POST" and sent.append(request.post_data_json))
    site("home.html", rail("site-other") + rail("site-other", attributes='item-id="p0007"'), ["view", "p0007"])
    go(page, "home.html")
    page.wait_for_load_state("networkidle")
    assert page.evaluate("Boolean(customElements.get('polyrec-list'))")
    assert (sent, stored(page), page.context.cookies()) == ([], None, [])

    push(page, CONSENT)
    expect(page.locator("li")).to_have_count(10)
    assert len(set(page.locator("li a").all_inner_texts())) == 10
    assert [event["item_id"] for event in sent[0]["events"]] == ["p0007"]
    assert [[entry["route"] for entry in body["requests"]] for body in sent[1:]] == [["recommend", "similar"]]

    other_tab = page.context.new_page()
    other_tab.goto(page.url)
    push(other_tab, ["consent", False])
    page.wait_for_function("localStorage.length === 0")
    push(page, ["view", "p0008"])
    expect(page.get_by_text("Our own picks")).to_have_count(2)
    assert (len(sent), stored(page)) == (2, None)


def test_an_outage_or_a_mistake_costs_neither_the_page_nor_an_event(site, api, url):
    page = site("empty.html")
    mistakes = [["no such command"], ["view"], 7, ["event", {"item_id": "p0001", "type": "no such type"}]]
    site("home.html", rail("not saved") + rail("site-other"), CONSENT, *mistakes, ["cart", "p0009"])
    for unreachable in ("*", "{events,recommend/batch}*"):
        page.route(f"{url}/{unreachable}", lambda route: route.abort())
        go(page, "home.html")
        page.wait_for_load_state("networkidle")
        expect(page.locator("body")).to_have_text("Shop" + "Our own picks" * 2)
        page.unroute_all()

    push(page, ["refresh"])
    expect(page.locator("li")).to_have_count(5)
    assert [(event.item_id, event.type) for event in api.get_user(stored(page)["visitor"]).history] == [
        ("p0009", "cart")
    ]


def test_the_catalogues_text_stays_text(site, api, markup):
    item = {"item_id": "a&b/{title}", "title": markup, "category": "Scripted", "url": " java\tscript:alert(1)"}
    api.put_items([item])
    api.put_placement("site-text", public=True, defaults={"filter": {"category": "Scripted"}, "fields": ["url"]})
    entry = '<a href="{url}" onclick="{title}">{title}</a><a href="/p/{item_id}" title="{title}">{nothing}</a>'
    page = site("home.html", rail("site-text", entry), CONSENT)
    expect(page.locator("li")).to_have_text(markup)
    attributes = "(links) => links.map((link) => [...link.attributes].map(({name, value}) => [name, value]))"
    assert page.locator("li a").evaluate_all(attributes) == [
        [["onclick", "{title}"]],
        [["href", "/p/a%26b%2F%7Btitle%7D"], ["title", markup]],
    ]
    api.withdraw_item(item["item_id"])
