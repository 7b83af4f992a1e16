import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from polyrec import Client
from tests.support.server import serving

KEYS = {"read": "the-read-key-of-the-tests", "admin": "the-admin-key-of-the-tests"}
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
    return shutil.copytree(trained_home, tmp_path_factory.mktemp("console") / "home")


@pytest.fixture(scope="package")
def url(home):
    with serving(home, env={f"POLYREC_{role.upper()}_KEY": key for role, key in KEYS.items()}) as server:
        yield server.url


@pytest.fixture(scope="package")
def api(url):
    with Client(url, key=KEYS["admin"]) as client:
        yield client


@pytest.fixture
def keys():
    return KEYS


@pytest.fixture
def markup():
    """If it were read as HTML, it would leave an <i> behind."""
    return """<i>x</i>"'><img src=x onerror=alert(1)>"""


@pytest.fixture
def visit(browser, url):
    """Opens a page, and fails the test if that threw, broke the security policy, or loaded from another host."""
    contexts, faults = [], []

    def check_request(request):
        if not request.url.startswith((url, "data:", "blob:")) and request.resource_type != "image":
            faults.append(request.url)

    def check_message(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    def open_page(address, key="admin", **options):
        contexts.append(browser.new_context(permissions=["clipboard-read", "clipboard-write"], **options))
        page = contexts[-1].new_page()
        page.on("request", check_request)
        page.on("console", check_message)
        page.on("pageerror", faults.append)
        if key:
            page.add_init_script(f"sessionStorage['polyrec.key'] ??= {json.dumps(KEYS[key])}")
        page.goto(f"{url}/{address}")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []
