"""The browser of the tests that use one."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.waiting import PATIENCE_SECONDS
from tests.web.browsing import go
from tools.browser import launch


@pytest.fixture(scope="module")
def playwright():
    """For one module only: while Playwright runs, no other test in the process could start an event loop."""
    expect.set_options(timeout=PATIENCE_SECONDS * 1000)
    with sync_playwright() as running:
        yield running


@pytest.fixture(scope="module")
def browser(playwright):
    return launch(playwright)


@pytest.fixture
def visit(browser):
    """Opens an address. The test fails if a script fails, or if a page asks for anything from elsewhere."""
    contexts, faults = [], []

    def open_page(url, **options):
        contexts.append(browser.new_context(**options))
        page, origin = contexts[-1].new_page(), "/".join(url.split("/")[:3])
        page.on("pageerror", lambda error: faults.append(f"{error}\n{error.stack}"))
        page.on("console", lambda message: "Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(origin) or faults.append(request.url))
        return go(page, url)

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []
