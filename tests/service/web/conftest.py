import pytest
from playwright.sync_api import expect, sync_playwright

from tests.servers import program

# There to end a hung test, not to time anything.
PATIENCE = 60_000


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session, as Playwright's event loop would be in the way of tests that run their own."""
    chromium = program("chromium")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as driver, driver.chromium.launch(executable_path=chromium, args=["--disable-gpu"]) as own:
        yield own


@pytest.fixture
def page(browser, service):
    """A fresh profile. Any error in its console fails the test, as does a request to another host."""
    address, faults = str(service.base_url), []
    with browser.new_context(base_url=address) as context:
        context.set_default_timeout(PATIENCE)
        page = context.new_page()
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("request", lambda request: request.url.startswith(address) or faults.append(request.url))
        page.faults = faults
        yield page
        assert faults == []
