"""Measures of the store: the room that many versions of a large file take, and the time to read one back."""

import hashlib
import random
import time
from contextlib import closing
from statistics import median

from diffwalker.recorder.projection import Projection
from diffwalker.store.blobs import Blobs
from diffwalker.store.directory import folder_size
from tests.support.waiting import wait_for
from tests.support.workspace import Workspace, query
from tools.benchmarks.repositories import source_text
from tools.benchmarks.table import Row
from tools.benchmarks.usage import wait_until_idle

_EDITS = 200
_APPENDS_A_SECOND = 3


class _Folder(Workspace):
    """A workspace that holds one large file, and counts as a repository for `Bench.new_session`."""

    def __init__(self, bench, size):
        super().__init__(bench.new_folder())
        self.lines, number = [], 0
        while size > 0:
            text = source_text(number)
            self.lines += text.splitlines(keepends=True)
            size, number = size - len(text), number + 1
        self.git("init", "-q")
        self.save()

    def save(self):
        """Write the lines, and return their hash."""
        content = "".join(self.lines).encode()
        self.write("large.py", content)
        return hashlib.sha256(content).hexdigest()


def edits(bench):
    """Each edit replaces one line at a random place, and waits for its row.

    The size is that of every file in the store while the writer still runs, once it is idle: the journal, the bodies,
    their write-ahead logs and the projection. Git gets a commit for each of the same versions, and then `git gc`.
    Every version is read three times, each by a new reader whose connection counts in its time; the median stands.
    """
    ours, theirs, chance = _Folder(bench, 1_000_000), _Folder(bench, 1_000_000), random.Random(0)
    changed_lines = [(chance.randrange(len(ours.lines)), f"    edited = {number}\n") for number in range(_EDITS)]
    session, digests, largest = bench.new_session(ours), [], 0
    with session.writer(quiet_window_ms=20) as pane:
        for place, line in changed_lines:
            ours.lines[place] = line
            digests.append(ours.save())
            wait_for(lambda: query(session.store.journal, "SELECT 1 FROM file_versions WHERE sha256 = ?", digests[-1]))
            largest = max(largest, session.store.size())
            pane.catch_up()
        _wait_for_projection(session, pane)
        size = session.store.size()
    theirs.commit()
    for place, line in changed_lines:
        theirs.lines[place] = line
        theirs.save()
        theirs.commit()
    theirs.git("gc", "-q")
    git = folder_size(str(theirs.path / ".git" / "objects"))
    measure = f"{_EDITS} one-line edits of a 1 MB file"
    yield Row(f"{measure}, whole store", size / 1000, "KB", git / 1000, "`git gc`", at_most=3000)
    yield Row(f"{measure}, whole store at its largest", largest / 1000, "KB")
    slowest = max(median(_seconds_to_read(session.store, sha256) for _ in range(3)) for sha256 in digests)
    yield Row("Reading the slowest of those versions", slowest * 1000, "ms", at_most=50)


def appends(bench):
    """Three one-line appends a second to a 5 MB file. The first 20 s fill the write-ahead logs and do not count."""
    folder, seconds = _Folder(bench, 5_000_000), bench.choose(60, 20)
    session, sizes = bench.new_session(folder), []
    with session.writer() as pane:
        for period in (20, seconds):
            for _ in range(period * _APPENDS_A_SECOND):
                with open(folder.path / "large.py", "a") as file:
                    file.write(f"# {time.time()}: one more line of output\n")
                time.sleep(1 / _APPENDS_A_SECOND)
                pane.catch_up()
            _wait_for_projection(session, pane)
            sizes.append(session.store.size())
    each = (sizes[1] - sizes[0]) / (seconds * _APPENDS_A_SECOND)
    yield Row("A line appended to a 5 MB file, growth of the whole store", each, "bytes")


def _wait_for_projection(session, pane):
    def is_up_to_date():
        pane.catch_up()
        (row,) = query(session.store.journal, "SELECT max(change_seq) AS last FROM file_changes")
        return projection.position() == row["last"]

    projection = Projection(session.store.projection, Blobs(session.store.blobs))
    wait_for(is_up_to_date, timeout=120)
    wait_until_idle(pane.process)


def _seconds_to_read(store, sha256):
    started = time.perf_counter()
    with closing(Blobs(store.blobs)) as blobs:
        blobs.read_by_hash(sha256)
        return time.perf_counter() - started
