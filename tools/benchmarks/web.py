"""Measures of the web view, in headless Chromium against `diffwalker web`."""

import json
import os
import random
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from statistics import median

from diffwalker.base.settings import Settings
from tests.support.waiting import wait_for
from tests.support.workspace import query
from tests.web.client import Client
from tools.benchmarks.bench import flush_disk
from tools.benchmarks.bursts import CHANGESET_FILES, write_burst
from tools.benchmarks.kept_sessions import empty_session
from tools.benchmarks.repositories import source_name
from tools.benchmarks.screens import MeasureError
from tools.benchmarks.table import Row, p95
from tools.browser import find_browser, launch

_STALLED_CLIENTS = 50
# Sets `shownAt` to the time of the first frame in which an added line holds a text.
_WATCH_FOR = """(text) => {
    window.shownAt = new Promise((resolve) => {
        const observer = new MutationObserver(() => {
            const added = [...document.querySelectorAll(".line.added")];
            if (!added.some((line) => line.textContent.includes(text))) return;
            observer.disconnect();
            requestAnimationFrame(() => resolve(Date.now()));
        });
        observer.observe(document.body, { childList: true, subtree: true });
        setTimeout(() => resolve(null), 30000);
    });
}"""


def web_save(bench):
    """From just before a write to the frame of a following page that shows the new line."""
    repository, quiet, milliseconds = bench.repository(), Settings().quiet_window_ms, []
    with _serving(empty_session(bench, repository)) as web, _page() as page:
        page.goto(web.url)
        page.wait_for_selector("body[data-ready]", state="attached")
        for number in range(bench.choose(40, 10)):
            marker = f"marker_{number}_end"
            page.evaluate(_WATCH_FOR, marker)
            time.sleep(random.uniform(0.4, 0.6))
            saved_at = time.time()
            repository.save(number, marker)
            if (shown_at := page.evaluate("window.shownAt")) is None:
                raise MeasureError("The page never showed a save.")
            milliseconds.append(shown_at - saved_at * 1000)
    for name, figure in (("median", median(milliseconds)), ("p95", p95(milliseconds))):
        yield Row(f"Save to diff in a page, {name}", figure, "ms", quiet, "the quiet window", times=1.6)


def web_changeset(bench):
    """From asking for the session's page to its list, its first diffs and its keys all being there."""
    repository = bench.repository()
    session = empty_session(bench, repository)
    with _serving(session) as web, _page() as page:
        write_burst(repository, CHANGESET_FILES, "in_the_changeset")
        counted = "SELECT count(lines_added) AS files FROM file_changes"
        wait_for(lambda: query(session.store.journal, counted)[0]["files"] >= CHANGESET_FILES, timeout=180)
        page.goto(web.url)
        page.wait_for_selector("body[data-ready]", state="attached")
        flush_disk()
        milliseconds = []
        for _ in range(5):
            page.goto("about:blank")
            time.sleep(2)
            started_at = time.perf_counter()
            page.goto(f"{web.origin}/session", wait_until="commit")
            page.wait_for_function("() => document.body?.hasAttribute('data-ready')", polling="raf")
            milliseconds.append((time.perf_counter() - started_at) * 1000)
            if (
                f"{CHANGESET_FILES:,} files" not in page.inner_text("#summary")
                or not page.locator(".line.added").count()
            ):
                raise MeasureError("The page does not show the changeset.")
    yield Row("A 5,000-file changeset usable in a page, first time", milliseconds[0], "ms", at_most=700)
    yield Row("A 5,000-file changeset usable in a page, median", median(milliseconds), "ms", at_most=700)


def web_stalled(bench):
    """From just before a write to its row in the journal, with clients that ask for pages and never read them."""
    repository, milliseconds = bench.repository(), {False: [], True: []}
    session = empty_session(bench, repository)
    numbers = iter(range(1000))
    with _serving(session) as web:
        for is_stalled in (False, True) * bench.choose(3, 1):
            with ExitStack() as stack:
                for _ in range(_STALLED_CLIENTS if is_stalled else 0):
                    stack.enter_context(_stalled_client(web))
                milliseconds[is_stalled] += [_save_to_row(session, next(numbers)) for _ in range(10)]
    name = f"Save to journal row with {_STALLED_CLIENTS} stalled web clients, median"
    yield Row(name, median(milliseconds[True]), "ms", median(milliseconds[False]), "with none", times=1.1)


def _save_to_row(session, number):
    time.sleep(random.uniform(0.02, 0.12))
    saved_at = session.repository.save(number, "saved")
    wait_for(lambda: query(session.store.journal, "SELECT 1 FROM file_changes WHERE path = ?", source_name(number)))
    return (time.perf_counter() - saved_at) * 1000


@contextmanager
def _stalled_client(web):
    with socket.socket() as client:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        client.connect(("127.0.0.1", web.port))
        client.sendall(f"GET /changes HTTP/1.1\r\nHost: 127.0.0.1:{web.port}\r\nX-Token: {web.token}\r\n\r\n".encode())
        yield


@contextmanager
def _serving(session):
    env = os.environ | {"TALKING_STICK_DATA_DIR": str(session.data)}
    command = ["diffwalker", "web", "--json"]
    with subprocess.Popen(command, cwd=session.repository.path, env=env, stdout=subprocess.PIPE) as process:
        try:
            if not (line := process.stdout.readline()):
                raise MeasureError("`diffwalker web` did not start.")
            yield Client(json.loads(line)["url"], process)
        finally:
            process.terminate()


@contextmanager
def _page():
    from playwright.sync_api import sync_playwright

    if not find_browser():
        raise MeasureError("There is no Chromium or Chrome on PATH.")
    with sync_playwright() as playwright:
        yield launch(playwright).new_page(viewport={"width": 1360, "height": 860})
