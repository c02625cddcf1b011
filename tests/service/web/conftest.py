import asyncio
from contextlib import contextmanager
from functools import cache

import pytest
from playwright.sync_api import expect, sync_playwright

from lnt.store import tokens
from tests.servers import program
from tests.support import Service, opened_store

# There to end a hung test, not to time anything.
PATIENCE = 60_000
# This list replaces Playwright's own. It adds the address bar's pop-ups, each of which would start a process.
UNUSED = (
    "AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,HttpsUpgrades,LensOverlay,MediaRouter,"
    "PaintHolding,OptimizationHints,NetworkTimeServiceQuerying,AimEnabled,PreconnectToSearch,"
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,SpareRendererForSitePerProcess,RenderDocument"
)
# A page waits a second or two before it polls or retries. The tests need not.
SHORT_PAUSES = "{ const wait = setTimeout; setTimeout = (then, delay) => wait(then, Math.min(delay ?? 0, 400)); }"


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


@pytest.fixture(scope="session")
def playwright_session():
    """The browser, and the event loop that Playwright drives it with."""
    expect.set_options(timeout=PATIENCE)
    options = {"executable_path": program("chromium"), "args": ["--disable-gpu", f"--disable-features={UNUSED}"]}
    with sync_playwright() as driver, driver.chromium.launch(**options) as browser:
        loop = asyncio.get_running_loop()
        yield browser, loop
        asyncio._set_running_loop(loop)


@pytest.fixture(scope="module")
def chromium(playwright_session):
    """Playwright's event loop is set aside after each file, as it would be in the way of tests that run their own."""
    browser, loop = playwright_session
    asyncio._set_running_loop(loop)
    yield browser
    asyncio._set_running_loop(None)


def _new_tab(browser, service):
    """It has its own cookies. It notes errors, and requests to other hosts."""
    tab = browser.new_page(
        base_url=str(service.base_url), viewport={"width": 1_000, "height": 600}, reduced_motion="reduce"
    )
    tab.set_default_timeout(PATIENCE)
    tab.add_init_script(SHORT_PAUSES)
    faults = tab.faults = []
    tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
    tab.on("pageerror", lambda error: faults.append(error.message))
    tab.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
    return tab


@pytest.fixture(scope="session")
def tabs(playwright_session, shared_service):
    """Each person's tab, opened on first use and then kept, as a new window costs more than most tests."""
    return cache(lambda person: _new_tab(playwright_session[0], shared_service))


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
def page(chromium, tabs, service):
    with _as_new(tabs("first")) as tab:
        yield tab


@pytest.fixture
def other_page(chromium, tabs):
    """A second person's browser."""
    with _as_new(tabs("second")) as tab:
        yield tab
