"""What the tests in a browser share."""

import pytest

from tools.browser import find_browser

IN_A_BROWSER = [
    pytest.mark.skipif(not find_browser(), reason="the browser tests need Chromium or Chrome on PATH"),
    pytest.mark.slow,
]

DESK = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True, "color_scheme": "dark"}
SKIPPED = "def test_a():\n    assert a()\n\n\n@pytest.mark.skip\ndef test_b():\n    assert b()\n"

_DOUBLE_CLICK_MS = 450


def go(page, url):
    page.goto(url)
    return ready(page) if url.startswith("http") else page


def ready(page):
    page.wait_for_selector("body[data-ready]", state="attached")
    return page


def reload(page):
    page.reload()
    return ready(page)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def leave_by(page, key_or_control):
    """Press a key or a control that leads to another page, and wait for that page."""
    page.evaluate("delete document.body.dataset.ready")
    press(page, key_or_control) if isinstance(key_or_control, str) else hit(key_or_control)
    return ready(page)


def hit(control):
    """Tap or click, as the device would, and not so soon after the last time that it is half of a double click."""
    control.page.wait_for_timeout(_DOUBLE_CLICK_MS)
    control.tap() if control.page.evaluate("navigator.maxTouchPoints") else control.click()


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def line(page, text, kind=""):
    return page.locator(f".line{kind}", has_text=text).first


def file(page, path):
    return page.locator(f'section[aria-label="{path}"]')


def numbered(word, lines):
    return "".join(f"{word}_{number} = {number}\n" for number in range(lines))
