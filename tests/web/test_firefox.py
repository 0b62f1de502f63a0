"""The main loop in a second engine. Playwright cannot drive an ordinary Firefox, so Mozilla's own client does."""

import shutil

import pytest

from tests.support.waiting import PATIENCE_SECONDS, wait_for
from tests.web.browsing import numbered
from tests.web.client import serve

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")

pytestmark = [
    pytest.mark.skipif(not FIREFOX, reason="this test needs Firefox on PATH"),
    pytest.mark.filterwarnings("ignore::DeprecationWarning"),
    pytest.mark.slow,
]


@pytest.fixture
def firefox(tmp_path):
    from marionette_driver.marionette import Marionette

    offline = {"network.dns.disabled": True, "network.proxy.type": 0}  # It needs nothing but our loopback address.
    client = Marionette(bin=FIREFOX, port=0, headless=True, gecko_log=str(tmp_path / "firefox.log"), prefs=offline)
    client.start_session()
    client.timeout.implicit = PATIENCE_SECONDS
    yield client
    profile = client.instance.profile
    client.cleanup()
    profile.cleanup()


def test_a_note_an_undo_and_the_place(repo, firefox):
    def find(selector):
        return firefox.find_element("css selector", selector)

    def height_of_line():
        return firefox.execute_script("return arguments[0].getBoundingClientRect().top", [find('[data-after="100"]')])

    web = serve(repo)
    firefox.navigate(web.url)
    find("body[data-ready]")
    repo.edit("a.py", "one\nwrong\nthree\n")
    find(".line.added .n.after").click()
    find("#editor-text").send_keys("Why?")
    find("#editor .primary").click()
    assert "Why?" in find(".note:not(.draft)").text
    assert [note["line_start"] for note in repo.json("annotations")] == [2]

    find("#document").send_keys("U")
    find("body[data-ready] #confirm").click()
    find("body[data-ready] #message button")
    assert (repo.path / "a.py").read_text() == "one\ntwo\nthree\n"

    repo.edit("long.py", numbered("value", 200))
    firefox.execute_script("arguments[0].scrollIntoView({ block: 'center' })", [find('[data-after="100"]')])
    wait_for(lambda: "top=" in firefox.get_url())
    height = height_of_line()
    firefox.refresh()
    find("body[data-ready]")
    assert height_of_line() == pytest.approx(height, abs=2)
