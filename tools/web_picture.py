"""The manual's picture of the web view, taken from the real program: `python -m tools.web_picture docs/web.png`."""

import base64
import os
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.support.workspace import Workspace
from tests.web import scene
from tests.web.browsing import PHONE, go
from tools.browser import launch

HEIGHT = 640


def main(target):
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = launch(playwright)
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        os.environ.update(HOME=folder, TALKING_STICK_DATA_DIR=f"{folder}/data", PATH=path)
        with Workspace(Path(folder, "shop")) as repo:
            repo.git("init", "-q", "-b", "main")
            web, (_, base, _, _) = scene.build(repo)
            desk = go(browser.new_page(viewport={"width": 1100, "height": HEIGHT}), web.at(f"{base}/turn"))
            desk.locator('[data-action="functions"]').click()
            desk.wait_for_selector(".uses a")
            phone = browser.new_page(**PHONE | {"viewport": {"width": 390, "height": HEIGHT}})
            shots = [page.screenshot() for page in (desk, go(phone, web.url))]
        images = "".join(f'<img src="data:image/png;base64,{base64.b64encode(shot).decode()}">' for shot in shots)
        both = browser.new_page(viewport={"width": 1510, "height": HEIGHT + 2})
        both.set_content(f"<style>body{{margin:0;display:flex;gap:16px}}img{{border:1px solid #888}}</style>{images}")
        both.screenshot(path=target)


if __name__ == "__main__":
    main(sys.argv[1])
