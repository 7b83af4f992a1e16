import hmac
import json
import shutil
import time

import pytest
from playwright.sync_api import expect, sync_playwright

from polyrec import Client
from polyrec.commands.demo import SHOP_FOLDER
from tests.support.server import serving

KEYS = {role: f"the-{role}-key-of-the-tests" for role in ("public", "read", "write", "admin")}
TOKEN_SECRET = "the-secret-of-the-tests"
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert chromium, "The console's tests need Chromium on PATH, such as Debian's package chromium."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture(scope="package")
def home(trained_home, tmp_path_factory):
    home = shutil.copytree(trained_home, tmp_path_factory.mktemp("console") / "home")
    (home / SHOP_FOLDER).mkdir()
    return home


@pytest.fixture(scope="package")
def url(home):
    env = {f"POLYREC_{role.upper()}_KEY": key for role, key in KEYS.items()} | {"POLYREC_TOKEN_SECRET": TOKEN_SECRET}
    with serving(home, env=env, command="demo") as server:
        yield server.url


@pytest.fixture(scope="package")
def api(url):
    with Client(url, key=KEYS["admin"]) as client:
        yield client


@pytest.fixture
def keys():
    return KEYS


@pytest.fixture
def token_of():
    return lambda user_id: hmac.digest(TOKEN_SECRET.encode(), user_id.encode(), "sha256").hex()


@pytest.fixture
def credited(api):
    """Waits until Traffic has credited a purchase to a placement, and gives its figures."""

    def wait(placement):
        for _ in range(600):
            if rows := [
                row for row in api.stats(by="placement").totals if row.placement == placement and row.purchases
            ]:
                return rows[0]
            time.sleep(0.1)
        pytest.fail(f"No purchase was credited to {placement}.")

    return wait


@pytest.fixture
def markup():
    """If it were read as HTML, it would leave an <i> behind."""
    return """<i>x</i>"'><img src=x onerror=alert(1)>"""


@pytest.fixture
def visit(browser, url):
    """Opens a page, and fails the test if that threw, broke the security policy, or loaded from another host."""
    contexts, faults, sites = [], [], [url]

    def check_request(request):
        if not request.url.startswith((*sites, "data:", "blob:")) and request.resource_type != "image":
            faults.append(request.url)

    def check_message(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    def open_page(address, key="admin", site=url, **options):
        sites.append(site)
        contexts.append(browser.new_context(permissions=["clipboard-read", "clipboard-write"], **options))
        page = contexts[-1].new_page()
        page.on("request", check_request)
        page.on("console", check_message)
        page.on("pageerror", faults.append)
        if key:
            page.add_init_script(f"sessionStorage['polyrec.key'] ??= {json.dumps(KEYS[key])}")
        page.goto(f"{site}/{address}")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []
