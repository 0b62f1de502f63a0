"""Measures of the time from a key to the frame that shows its result."""

import random
import re
import time
from itertools import cycle, islice
from statistics import median

from tools.benchmarks.bench import flush_disk
from tools.benchmarks.bursts import BURST_FILES, CHANGESET_FILES, burst_under_way, changes_counted, write_burst
from tools.benchmarks.kept_sessions import empty_session, long_session, million_session
from tools.benchmarks.long_feed import CHANGES, REPEATS
from tools.benchmarks.repositories import source_name
from tools.benchmarks.screens import SIZE, MeasureError
from tools.benchmarks.table import Row, p95
from tools.benchmarks.usage import resident_megabytes, wait_until_idle

DIFF_LINES = 50_000

_SLOW_SEARCH = "re:ab.ent"
_SCROLLING = ("j", "j", "j", "j", "PageDown")
_TYPING_MILLISECONDS = 100


def long_feed(bench):
    """Resuming, memory and keys in a feed of 1,000,000 changes, the last two once `walk` has gone idle.

    `j` and Page Down move down the feed. A key's result is the first frame with another change's diff in it.
    """
    repository, changes = bench.repository(), CHANGES * REPEATS
    empty, session = empty_session(bench, repository), million_session(bench, repository)
    flush_disk()
    seconds = {"session start": [], f"#{changes} ": []}
    for _ in range(bench.choose(5, 2)):
        for each, sign in zip((empty, session), seconds, strict=True):
            with each.walk("--resume") as pane:
                seconds[sign].append(pane.shows(sign, patience=180) - pane.launched_at)
    yardstick, ours = map(median, seconds.values())
    yield Row("`--resume` to a feed of 1,000,000 changes", ours, "s", yardstick, "an empty session", times=1.5)
    with session.writer("--resume") as pane:
        keys = islice(cycle(_SCROLLING), bench.choose(100, 40))
        yield from _rows("1,000,000 changes", [_key_to_frame(pane, key, _change_shown) for key in keys], 30)
        yield Row("Memory, 1,000,000 changes", resident_megabytes(pane.process)[0], "MB", at_most=75)


def search(bench):
    """A search of 100,000 changes that finds nothing. Then `j`, `k` and Esc during one that no index can shorten."""
    with long_session(bench, bench.repository()).writer("--resume") as pane:
        for key in ("/", *"absent"):
            pane.press(key)
        began_at = pane.press("Enter")
        pane.shows("no match")
        yield Row("A search of 100,000 changes with no match", time.perf_counter() - began_at, "s", at_most=1)
        for key in ("/", *_SLOW_SEARCH, "Enter"):
            pane.press(key)
        pane.shows(f"/{_SLOW_SEARCH} …")
        keys = islice(cycle("jk"), bench.choose(200, 60))
        milliseconds = [_key_to_frame(pane, key, _change_shown) for key in keys]
        yield from _rows("during a search for a pattern", _with_keys_held_up(milliseconds), 100)
        stopped = _key_to_frame(pane, "Escape", lambda text: _SLOW_SEARCH in text)
        yield Row("Esc to that search stopped", stopped, "ms")


def changeset_keys(bench):
    """`j` and Page Down scroll through a 5,000-file changeset. A key's result is a frame whose panes differ."""
    repository = bench.repository()
    with empty_session(bench, repository).writer("--resume") as pane:
        write_burst(repository, CHANGESET_FILES, "in_the_changeset")
        pane.until(lambda text: changes_counted(text) >= CHANGESET_FILES, "the changes", patience=180)
        for key in ("4", "Tab", *"j" * SIZE[1]):
            pane.press(key)
        wait_until_idle(pane.process)
        keys = islice(cycle(_SCROLLING), bench.choose(100, 40))
        milliseconds = [_key_to_frame(pane, key, lambda text: text.splitlines()[1:-2]) for key in keys]
    yield from _rows("a 5,000-file changeset", milliseconds, 30)


def long_diff(bench):
    """Keys in a Python file with every second line changed, which makes a diff of 50,000 lines.

    With the cursor on the last row, `j` and Page Down both scroll. A key's result is the first frame that ends on
    another line of the file.
    """
    repository = bench.repository()
    path, numbers = repository.path / "long.py", range(DIFF_LINES * 2 // 3)
    with empty_session(bench, repository).writer("--resume", follow_settle_delay_ms=0) as pane:
        path.write_text("".join(f"line_{number} = old({number % 997}, 'a')\n" for number in numbers))
        pane.shows("line_0 = old")
        wait_until_idle(pane.process)
        text = "".join(f"line_{number} = {('new', 'old')[number % 2]}({number % 997}, 'a')\n" for number in numbers)
        saved_at = time.perf_counter()
        path.write_text(text)
        yield Row("Save to a 50,000-line diff on screen", (pane.shows("line_0 = new") - saved_at) * 1000, "ms")
        for key in ("Tab", *"j" * SIZE[1]):
            pane.press(key)
        wait_until_idle(pane.process)
        keys = islice(cycle(_SCROLLING), bench.choose(100, 40))
        yield from _rows("a 50,000-line diff", [_key_to_frame(pane, key, _last_line_shown) for key in keys], 30)


def baseline_keys(bench):
    """`?` opens and closes the help, from the first full frame until the baseline is captured.

    The feed is empty then, so no other key has a result. A stall also counts for the keys that it kept from being sent.
    """
    repository, milliseconds = bench.repository(), []
    for _ in range(bench.choose(2, 1)):
        flush_disk()
        with bench.new_session(repository).walk() as pane:
            pane.shows("FOLLOW")
            while "session start" not in pane.text:
                milliseconds += [_key_to_frame(pane, "?", lambda text: " Keys " in text) for _ in ("open", "close")]
    yield from _rows("during the baseline", _with_keys_held_up(milliseconds), 100)


def burst_keys(bench):
    """`j` and `k` go between two earlier changes, from a 10,000-file burst's first write until the feed has it all.

    A key's result is the frame with the other diff. A stall also counts for the keys that it kept from being sent.
    """
    repository, milliseconds = bench.repository(), []
    # The wait between two bursts can be long enough for the pane to follow again by itself.
    with empty_session(bench, repository).writer("--resume", follow_idle_timeout_ms=0) as pane:
        for number in (BURST_FILES, BURST_FILES + 1):
            repository.save(number, "saved")
            pane.shows(source_name(number))
        pane.shows("#2 ")
        keys = cycle("jk")
        _key_to_frame(pane, next(keys), _change_shown)  # Leaves follow mode.
        for number in range(bench.choose(2, 1)):
            wait_until_idle(pane.process)
            flush_disk()
            expected, deadline = changes_counted(pane.text) + BURST_FILES, time.monotonic() + 180
            with burst_under_way(repository, BURST_FILES, f"burst_{number}"):
                while changes_counted(pane.text) < expected:
                    if time.monotonic() > deadline:
                        raise MeasureError(f"The feed never reached {expected:,} changes.\n{pane.text}")
                    milliseconds.append(_key_to_frame(pane, next(keys), _change_shown))
    yield from _rows("during a 10,000-file burst", _with_keys_held_up(milliseconds), 100)


def _key_to_frame(pane, key, result):
    """Milliseconds until `result(text)` is something new. Frames that show anything else are passed over."""
    time.sleep(random.uniform(0, 0.03))
    pane.catch_up()
    before = result(pane.text)
    pressed_at = pane.press(key)
    return (pane.until(lambda text: result(text) not in (before, None), f"the result of {key}") - pressed_at) * 1000


def _change_shown(text):
    """The number in the diff's title, which is drawn together with the diff."""
    found = re.search(r"│ +#(\d+) ", text)
    return found and found[1]


def _last_line_shown(text):
    return next(reversed(re.findall(r"line_\d+ = \w+", text)), None)


def _with_keys_held_up(milliseconds):
    """We wait for each result before the next key, but an operator types on. Their keys would have waited too."""
    held_up = (
        each - step * _TYPING_MILLISECONDS
        for each in milliseconds
        for step in range(1, int(each // _TYPING_MILLISECONDS))
    )
    return [*milliseconds, *held_up]


def _rows(situation, milliseconds, target):
    if not milliseconds:
        raise MeasureError(f"There was no time for a key {situation}.")
    yield Row(f"Key to frame, {situation}, median", median(milliseconds), "ms")
    yield Row(f"Key to frame, {situation}, p95 of {len(milliseconds)}", p95(milliseconds), "ms", at_most=target)
    yield Row(f"Key to frame, {situation}, worst", max(milliseconds), "ms")
