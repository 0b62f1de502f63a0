"""The headless browsers of the tests and the benchmarks."""

import shutil

_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")


def find_browser():
    return next(filter(None, map(shutil.which, _NAMES)), None)


def launch(playwright):
    return playwright.chromium.launch(executable_path=find_browser(), args=["--disable-gpu", "--disable-quic"])


def find_firefox():
    return shutil.which("firefox-esr") or shutil.which("firefox")


def launch_firefox(playwright):
    """An ordinary Firefox, which Playwright drives through WebDriver BiDi."""
    return playwright.firefox.launch(channel="moz-firefox", executable_path=find_firefox())
