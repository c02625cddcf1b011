from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from lnt.store import tokens
from tests.servers import program
from tests.support import Service, opened_store

# There to end a hung test, not to time anything.
PATIENCE = 60_000


@pytest.fixture(scope="session")
def guarded(tmp_path_factory):
    """A service that asks for tokens, and has no worker."""
    home = tmp_path_factory.mktemp("guarded")
    with opened_store(home=home) as store:
        secrets = {name: tokens.create(store.database, name) for name in ("editor", "leaver", "colleague")}
        secrets["viewer"] = tokens.create(store.database, "viewer", "viewer")
        with Service(home, workers=0) as running:
            running.tokens, running.database = secrets, store.database
            yield running


@pytest.fixture(scope="module")
def chromium():
    """Not for the whole session, as Playwright's event loop would be in the way of tests that run their own."""
    expect.set_options(timeout=PATIENCE)
    options = {"executable_path": program("chromium"), "args": ["--disable-gpu"]}
    with sync_playwright() as driver, driver.chromium.launch(**options) as browser:
        yield browser


def _new_tab(browser, service):
    """It has its own cookies. It notes errors, and requests to other hosts."""
    tab = browser.new_page(
        base_url=str(service.base_url), viewport={"width": 1_000, "height": 600}, reduced_motion="reduce"
    )
    tab.set_default_timeout(PATIENCE)
    faults = tab.faults = []
    tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
    tab.on("pageerror", lambda error: faults.append(error.message))
    tab.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
    return tab


@pytest.fixture(scope="module")
def tab(chromium, service):
    """One for all tests of a file, as a new window costs more than most of them."""
    return _new_tab(chromium, service)


@pytest.fixture(scope="module")
def other_tab(chromium, service):
    return _new_tab(chromium, service)


@contextmanager
def _as_new(tab):
    """The tab is left as a fresh profile would be, and any fault fails the test."""
    tab.faults.clear()
    yield tab
    faults = list(tab.faults)
    tab.unroute_all()
    tab.evaluate("sessionStorage.clear()")
    tab.goto("about:blank")
    tab.context.clear_cookies()
    assert faults == []


@pytest.fixture
def page(tab):
    with _as_new(tab):
        yield tab


@pytest.fixture
def other_page(other_tab):
    """A second person's browser."""
    with _as_new(other_tab):
        yield other_tab
