"""Four processes edit files under three panes and a board, whose memory, open files and threads must stay level.

The panes get random keys and clicks. Now and then they read through every file, the writer's pane undoes a change, and
nobody reads its terminal.
"""

import os
import pty
import random
import subprocess
import sys
import termios
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

from diffwalker.lifecycle.logs import log_path
from diffwalker.review.keys import SECTIONS
from tests.session.crashes import check_store, heads, on_disk
from tests.support.waiting import wait_for

EDITORS, PANES, SAMPLES = 4, 3, 60
# A pane's caches fill with the session. Beyond that, it may grow only by what the allocator holds in reserve.
BYTES_PER_CHANGE, SLACK_BYTES = 1024, 4 * 1024**2
SLACK_FILES = 2  # SQLite keeps a descriptor for each connection that has ever been open at the same time.
MOST_LAG_SECONDS = 0.15

# Reading through files this long fills a pane's caches within two minutes, so that what grows later is a leak.
_FILES_EACH, _LINES, _PAUSE_SECONDS = 25, 1000, 0.4
_STALL_EVERY, _STALL_SECONDS, _STATES_PER_STALL = 12, 6.0, 12
_INPUTS_PER_SAMPLE, _FILTER_SECONDS, _CATCH_UP_SECONDS = 20, 20, 120
_READ_EVERY, _UNDO_EVERY, _UNDO_TRIES = 6, 6, 10
# These would end the pane, hand it to another program, leave its session, install hooks, or hide the feed that we time.
_LEFT_OUT = ("quit", "edit", "undo_reset", "board", "next_need", "palette", "zoom", "connect")
_NAMED_KEYS = {"enter": b"\r", "tab": b"\t", "esc": b"\x1b", "ctrl s": b"\x13", "ctrl u": b"\x15", "ctrl y": b"\x19"}
_KEYS = [
    _NAMED_KEYS.get(key) or key.encode()
    for section in SECTIONS
    for action in section.actions
    for key in action.keys[:1]
    if action.name not in _LEFT_OUT and "board" not in action.contexts and (len(key) == 1 or key in _NAMED_KEYS)
] + [b"\x1b"] * 5


class Use(NamedTuple):
    memory: int
    files: int
    threads: int


class Pane:
    """`walk` on a terminal that keeps only the end of what it is sent."""

    def __init__(self, folder, *options):
        self._terminal, inside = pty.openpty()
        termios.tcsetwinsize(inside, (45, 160))
        self.process = psutil.Popen(["walk", *options], cwd=folder, stdin=inside, stdout=inside, stderr=inside)
        os.close(inside)
        self.tail = b""
        self.reading = threading.Lock()  # Held to stall the terminal.
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self):
        with suppress(OSError):
            while chunk := os.read(self._terminal, 65536):
                with self.reading:
                    self.tail = (self.tail + chunk)[-200_000:]

    @property
    def last_output(self):
        return self.tail[-3000:].decode(errors="replace")

    def press(self, keys):
        os.write(self._terminal, keys)

    def press_slowly(self, *keys):
        for key in keys:
            self.press(key)
            time.sleep(0.2)  # Any sooner, and two presses of Esc could be taken for one other key.

    def follow_the_feed(self):
        """Leave whatever the random keys have opened, drop their filter, and wait until all keys have been taken."""
        wait_for(self._takes_a_filter, lambda: self.last_output, _CATCH_UP_SECONDS)
        self.press_slowly(b"\x15\r", b"1", b"\x1b")

    def _takes_a_filter(self):
        """It may take some tries: a busy pane reads Esc and the next key together, which is how Alt is sent."""
        marker = b"typed%d" % time.monotonic_ns()
        self.press_slowly(*[b"\x1b"] * 4, b"f", b"\x15" + marker)
        with suppress(AssertionError):
            return wait_for(lambda: marker in self.tail, timeout=_FILTER_SECONDS)
        return False

    def read_every_file(self):
        """Step through the session's files, once with the blame gutter and once without."""
        self.follow_the_feed()
        for key in (b"a", b"d"):
            self.press_slowly(b"3", b"B")
            for _ in range(EDITORS * _FILES_EACH):
                self.press(key)
                time.sleep(0.03)
        self.follow_the_feed()

    def give_random_input(self, choice):
        for _ in range(_INPUTS_PER_SAMPLE):
            click = b"\x1b[<%d;%d;%dM" % (choice.choice([0, 32, 64, 65]), choice.randint(1, 160), choice.randint(1, 45))
            self.press(click if choice.random() < 0.2 else choice.choice(_KEYS))
            time.sleep(0.05)

    def use(self):
        assert self.process.poll() is None, self.last_output
        return Use(self.process.memory_info().rss, self.process.num_fds(), self.process.num_threads())


def endure(workspace, seconds, seed):
    choice, samples, notes = random.Random(seed), [], []
    with ExitStack() as running:
        panes = []
        for _ in range(PANES):
            panes.append(Pane(workspace.path))
            running.callback(_end, panes[-1].process)
            wait_for(lambda: panes[-1].tail and workspace.writer_pid() == panes[0].process.pid)
        board = Pane(workspace.path, "--all")
        running.callback(_end, board.process)
        with ExitStack() as editing:
            for number in range(EDITORS):
                command = [sys.executable, "-m", __name__, workspace.path / f"editor{number}", str(choice.random())]
                editing.callback(_end, subprocess.Popen(command, cwd=Path(__file__).parents[1]))
            workspace.changes(at_least=1)
            print("  minute  changes  " + "  ".join(f"pane {n}: MB files threads" for n in range(1, PANES + 2)))
            started = time.monotonic()
            for number in range(1, SAMPLES + 1):
                choice.choice(panes).give_random_input(choice)
                if number % _READ_EVERY == 2:
                    with ThreadPoolExecutor(PANES) as readers:
                        list(readers.map(Pane.read_every_file, panes))
                if number % _UNDO_EVERY == 5:
                    _undo_the_newest_change(workspace, panes[0])
                if number % _STALL_EVERY == 0:
                    _record_while_stalled(workspace, panes[0], f"stall{number}.py")
                time.sleep(max(0, started + seconds * number / SAMPLES - time.monotonic()))
                (session,) = workspace.rows("SELECT changes FROM watch_session")
                samples.append((session["changes"], [pane.use() for pane in (*panes, board)]))
                if number % (SAMPLES // 10) == 0:
                    notes.append(f"Note {number}")
                    workspace.run("annotate", session["changes"], "-m", notes[-1])
                    uses = "  ".join(f"{u.memory / 1e6:10.1f} {u.files:5} {u.threads:7}" for u in samples[-1][1])
                    print(f"  {(time.monotonic() - started) / 60:6.1f}  {session['changes']:7}  {uses}", flush=True)
        _check_the_end(workspace, panes, notes)
    _check_level(samples)


def _record_while_stalled(workspace, writer, name):
    with writer.reading:
        for number in range(_STATES_PER_STALL):
            writer.press(b"\x0c")  # A full redraw, to fill the terminal's buffer.
            workspace.write(name, f"state {number}\n")
            time.sleep(_STALL_SECONDS / _STATES_PER_STALL)
        batches = """SELECT opened_at, closed_at, source FROM file_changes JOIN change_batches USING (batch_id)
                     WHERE path = ?"""
        wait_for(
            lambda: len(workspace.rows(batches, name)) >= _STATES_PER_STALL,
            lambda: f"{workspace.rows(batches, name)}\n{log_path(workspace.path).read_text()[-3000:]}",
        )
    print(f"  all {_STATES_PER_STALL} states were recorded while the writer's terminal was not read")


def _undo_the_newest_change(workspace, writer):
    """An undo is refused if an editor changes its file first, so it may take some tries."""
    known = _undos(workspace)
    for _ in range(_UNDO_TRIES):
        writer.follow_the_feed()
        writer.press_slowly(b"U", b"U")
        with suppress(AssertionError):
            wait_for(lambda: _undos(workspace) > known, timeout=5)
            return
    raise AssertionError(f"No undo went through.\n{writer.last_output}")


def _undos(workspace):
    return len(workspace.rows("SELECT 1 FROM turns WHERE agent LIKE 'human:%'"))


def _end(process):
    process.kill()
    process.wait()


def _check_the_end(workspace, panes, notes):
    for pane in panes:
        pane.follow_the_feed()
    wait_for(lambda: heads(workspace) == on_disk(workspace))
    lags = sorted(_lag_behind_the_first(workspace, panes, f"last{number:02}.py") for number in range(20))
    print(f"  attached panes lag the first by {1000 * median(lags):.0f} ms (median), {1000 * lags[-1]:.0f} ms at most")
    assert median(lags) <= MOST_LAG_SECONDS
    check_store(workspace)
    assert set(notes) <= set(workspace.notes())  # The random keys wrote some more.
    assert "A bug in" not in log_path(workspace.path).read_text(), log_path(workspace.path).read_text()[-3000:]
    print(f"  the keys made {_undos(workspace)} undos and {len(workspace.notes()) - len(notes)} notes, and met no bug")
    assert workspace.writer_pid() == panes[0].process.pid


def _lag_behind_the_first(workspace, panes, name):
    seen_at = {}

    def all_show_it():
        for pane in panes:
            if name.encode() in pane.tail:
                seen_at.setdefault(pane, time.monotonic())
        return len(seen_at) == len(panes)

    workspace.write(name, f"{name!r}\n")
    wait_for(all_show_it)
    time.sleep(random.uniform(0, _PAUSE_SECONDS))  # Or the edits would fall into step with the panes' polling.
    return max(seen_at.values()) - seen_at[panes[0]]


def _check_level(samples):
    """Compares the last tenth of the run with the third, by which time caches have filled."""
    tenth = len(samples) // 10
    early, late = samples[2 * tenth : 3 * tenth], samples[-tenth:]
    changes = median(count for count, _ in late) - median(count for count, _ in early)
    for pane in range(PANES + 1):  # The last is the board.
        before, after = ([uses[pane] for _, uses in stretch] for stretch in (early, late))
        grown = median(use.memory for use in after) - median(use.memory for use in before)
        print(
            f"  pane {pane + 1} grew by {grown / 1e6:.1f} MB over {changes:.0f} changes ({grown / changes:.0f} B each)"
        )
        assert grown <= BYTES_PER_CHANGE * changes + SLACK_BYTES, "Memory is not level."
        # The least, since a git that happens to be running takes a few descriptors.
        opened = min(use.files for use in after) - min(use.files for use in before)
        assert opened <= SLACK_FILES, "Open files are not level."
        assert min(use.threads for use in after) <= max(use.threads for use in before) + 2, "Threads are not level."


def _edit_for_ever(folder, choice):
    while True:
        with suppress(FileNotFoundError):  # An undo can take a file away at any moment.
            folder.mkdir(exist_ok=True)
            _edit_once(folder, choice)
        time.sleep(choice.uniform(0, 2 * _PAUSE_SECONDS))


def _edit_once(folder, choice):
    path, other = (folder / f"file{number}.py" for number in choice.sample(range(_FILES_EACH), 2))
    action, lines = choice.random(), path.read_text().splitlines(keepends=True) if path.exists() else []
    if not lines:
        path.write_text("".join(f"value_{line} = {choice.random()}\n" for line in range(_LINES)))
    elif action < 0.05:
        path.unlink()
    elif action < 0.1:
        path.replace(other)
    else:
        lines[choice.randrange(len(lines))] = f"edited = {choice.random()}\n"
        saving = path if action < 0.5 else folder / "saving.py"
        saving.write_text("".join(lines))
        saving.replace(path)


if __name__ == "__main__":
    _edit_for_ever(Path(sys.argv[1]), random.Random(sys.argv[2]))
