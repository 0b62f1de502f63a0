"""With always-on a store stays small: old versions go, and the session reads as if it had started later."""

import os
import sqlite3
from contextlib import closing

from diffwalker.store.journal import Journal
from tests.recorder.marks import linux_only
from tests.recorder.projected import git
from tests.recorder.running import ask_journal, body
from tests.support import bodies

pytestmark = linux_only
LONG_AGO = "2001-01-01T00:00:00.000000+00:00"


def age(workspace):
    with closing(sqlite3.connect(workspace.store.journal)) as journal, journal:
        journal.execute("UPDATE watch_session SET started_at = ?", (LONG_AGO,))
        journal.execute("UPDATE file_changes SET observed_at = ?", (LONG_AGO,))


def assert_whole(workspace):
    assert workspace.rows("PRAGMA foreign_key_check") == []
    assert bodies.digests(workspace.store) == ask_journal(workspace, Journal.stored_digests)


def test_changes_older_than_keep_days_become_the_baseline_and_their_notes_stay(repo, watch):
    running = watch(repo)
    repo.edit("a.py", "passing\n")
    noted = repo.edit("a.py", "old\n")
    repo.shell("mv b.py c.py")
    running.settle()
    repo.run("annotate", noted["change_seq"], "--lines", "1", "-m", "Still open")
    age(repo)
    recent = repo.edit("a.py", "old\nrecent\n")
    running.stop()
    watch(repo).stop()
    assert len(repo.changes()) == 4

    running = watch(repo, always_on=True)
    running.until(lambda: len(repo.changes()) == 1 and len(bodies.digests(repo.store)) == 3)
    baseline = ask_journal(repo, Journal.baseline)
    assert {path: body(repo, each.id) for path, each in baseline.items()} == {
        "a.py": b"old\n",
        "c.py": b"alpha\nbeta\n",
    }
    assert_whole(repo)
    assert repo.edit("c.py", "on\n")["change_seq"] == recent["change_seq"] + 1
    assert "+recent" in repo.run("diff").out and "Still open" in repo.run("annotations").out
    running.until(lambda: git(repo, "cat-file", "blob", "main:c.py") == b"on\n")
    assert git(repo, "cat-file", "blob", "main~2:a.py") == b"old\n"


def test_near_its_limit_a_store_drops_the_oldest_changes_and_recording_goes_on(repo, watch):
    limit = 6_000_000
    running = watch(repo, always_on=True, max_store_bytes=limit)
    for _ in range(30):
        content = b"\0" + os.urandom(400_000)
        repo.write("data.bin", content)
        running.settle()
    running.until(lambda: repo.store.size() < limit)
    running.stop()
    rows = repo.changes()
    assert 1 < len(rows) < 15 and rows[-1]["change_seq"] == 30 and body(repo, rows[-1]["after_version_id"]) == content
    assert ask_journal(repo, Journal.baseline)["data.bin"].id == rows[0]["before_version_id"]
    assert repo.rows("PRAGMA foreign_key_check") == []
