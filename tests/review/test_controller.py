"""The controller, with a real recorder and no terminal."""

import asyncio
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing

import pytest

from diffwalker.base.locks import FileLock
from diffwalker.history.diff_cache import DiffCache
from diffwalker.history.feed import Group
from diffwalker.lifecycle.start import StartOptions
from diffwalker.operations import outline
from diffwalker.review import tree_loader
from diffwalker.review.diff_cursor import LinePosition
from diffwalker.review.file_tree import Outline
from diffwalker.review.state import Bookmark, Scope
from tests.review.headless import HeadlessReview
from tests.support.workspace import Workspace

LONG = [f"line {number}\n" for number in range(100)]


def test_moving_marking_writing_and_sending_a_note_need_no_terminal(repo, review):
    review.edit("a.py", "one\nnew 2\nnew 3\n")
    review.edit("b.py", "other\n")

    review.do("older", "pane", "bottom", "mark", "up", "annotate", "'Why these?", "send")

    review.until(lambda: [note.status for note in review.state.sent_notes] == ["noted"])
    (note,) = repo.json("inbox")
    assert (note["path"], note["line_start"], note["line_end"], note["body"]) == ("a.py", 2, 3, "Why these?")


def test_the_controller_does_not_import_the_terminal_library():
    probe = "import sys, diffwalker.review.keys; sys.exit('urwid' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", probe]).returncode == 0


def test_one_process_reviews_two_sessions(review, tmp_path):
    with Workspace(tmp_path / "other") as elsewhere:
        other = HeadlessReview(elsewhere)
        other.edit("there.py", "there\n")
        review.edit("here.py", "here\n")
        assert (review.shown, other.shown) == (["+here"], ["+there"])
        other.stop()


def test_an_action_waits_for_the_diff_of_the_selected_row_and_says_so(repo, review, monkeypatch):
    review.edit("a.py", "quick\n")
    review.do("hold")
    review.edit("b.py", "slow\n")
    loading, compare = threading.Event(), DiffCache._compare
    monkeypatch.setattr(DiffCache, "_compare", lambda *arguments: loading.wait() and compare(*arguments))

    keys = threading.Thread(target=review.burst, args=("up", "explain", "send", "reviewed"))
    keys.start()
    review.until(lambda: "Waiting for this diff" in review.said)
    assert repo.rows("SELECT 1 FROM annotations") == []
    loading.set()
    keys.join()

    review.until(lambda: review.state.sent_notes)
    assert [note.target.path for note in review.state.sent_notes] == list(review.state.marks) == ["b.py"]


def test_a_key_that_waits_for_its_diff_is_not_taken_for_idleness(start_review, monkeypatch):
    review = start_review(follow_idle_timeout_ms=600_000)
    review.edit("a.py", "quick\n")
    review.controller.take_control()
    review.edit("b.py", "slow\n")
    loading, compare = threading.Event(), DiffCache._compare
    monkeypatch.setattr(DiffCache, "_compare", lambda *arguments: loading.wait() and compare(*arguments))

    keys = threading.Thread(target=review.burst, args=("up", "reviewed"))
    keys.start()
    try:
        review.until(lambda: "Waiting for this diff" in review.said)
        review.state.modes.touch((started := time.monotonic()) - 600)
        review.workspace.write("c.py", "never read\n")
        review.until(lambda: review.state.item.path == "c.py" or (review.state.modes.due_at() or 0) > started + 500)
    finally:
        loading.set()
        keys.join()

    assert list(review.state.marks) == ["b.py"]


def test_stepping_on_does_not_wait_for_the_diffs_that_it_passes(review, monkeypatch):
    for name in ("a.py", "b.py", "c.py"):
        review.edit(name, f"new in {name}\n")
    review.do("pane")
    loading, load = threading.Event(), DiffCache.load

    async def slowly(*arguments):
        await asyncio.to_thread(loading.wait)
        return await load(*arguments)

    monkeypatch.setattr(DiffCache, "load", slowly)
    try:
        assert review.burst("older", "older").state.item.path == "a.py" and review.state.in_diff
    finally:
        loading.set()


def test_keys_answer_while_a_note_waits_for_a_locked_store(repo, review):
    review.edit("a.py", "first\n")
    lock = FileLock(review.controller.session.handle.session_lock_name)
    assert lock.try_acquire()

    review.do("annotate", "'Later", "send")
    assert "The note waits" in review.said
    assert review.do("session").listed == ["a.py"] and repo.rows("SELECT 1 FROM annotations") == []
    assert [draft.body for draft in review.controller.autosave.unsaved.values()] == ["Later"]

    lock.release()
    review.until(lambda: [note.body for note in review.state.sent_notes] == ["Later"])


def test_a_resumed_session_opens_at_the_writers_position_and_not_an_attached_panes(start_review):
    writer = start_review()
    for number in range(3):
        writer.edit("a.py", f"{number}\n")
    writer.do("older").call(writer.controller.autosave.save_now())
    attached = start_review()
    attached.do("older", "older", "session").stop()
    writer.stop()

    resumed = start_review(StartOptions(resume=True))

    assert (resumed.state.scope.view, resumed.state.seq, resumed.state.modes.mode) == ("changes", 2, "review")


def test_a_position_that_the_first_release_stored_by_position_is_read():
    bookmark = Bookmark(Scope("turn", 2), 7, "a.py", LinePosition("after", 4, 2), in_diff=True)
    stored = [["turn", 2, None, False], 7, "a.py", ["after", 4, 2], True, False, False]
    assert Bookmark.from_json(stored) == Bookmark.from_json(bookmark.to_json()) == bookmark


def test_a_bug_in_an_action_is_reported_and_recording_goes_on(review, monkeypatch, caplog):
    monkeypatch.setattr(review.controller, "set_overlay", lambda _: 1 / 0)
    review.do("help")
    assert "bug in diffwalker" in review.said and "ZeroDivisionError" in caplog.text
    review.do("live").edit("a.py", "still recorded\n")
    assert "+still recorded" in review.shown


def test_a_long_feed_is_walked_a_page_at_a_time_without_skipping_a_row(repo, start_review):
    review = start_review(quiet_window_ms=200)
    repo.shell("mkdir ../gen; for n in $(seq 400); do echo $n > ../gen/f$n.py; done; mv ../gen .")
    review.until(lambda: review.state.feed.changes == 400 and isinstance(review.state.item, Group))
    review.do("hold", "fold")

    seen, longest = [], 0
    for _ in range(400):
        seen.append(review.burst("down").state.seq)
        longest = max(longest, len(review.state.feed))

    assert seen == list(range(400, 0, -1)) and longest < 200
    assert review.do("top").state.item.changes == 400
    assert review.do("filter", "'f39 !f399", "send").state.feed.changes == 10


def test_a_changeset_scrolls_from_file_to_file_and_loads_only_what_is_near(repo, start_review):
    review = start_review(quiet_window_ms=200)
    repo.shell("for n in $(seq 100 199); do seq $n $((n + 4)) > f$n.py; done")
    review.until(lambda: review.state.feed.changes == 100)
    review.do("unreviewed", "pane")

    passed = []
    for _ in range(599):
        passed.append(review.burst("down").state.item.path)
        assert review.state.file.delta.path == passed[-1] and len(review.state.diff.files) < 40

    assert list(dict.fromkeys(passed)) == review.listed
    assert review.do("top").state.item.path == "f100.py"


def test_the_unreviewed_view_never_moves_by_itself(start_review):
    review = start_review(follow_idle_timeout_ms=1)
    review.edit("b.py", "read this\n")
    review.do("unreviewed", "pane", "down")
    place = review.state.bookmark()

    for name in ("a.py", "b.py", "c.py"):
        review.edit(name, "newer\n")

    review.until(lambda: review.listed == ["a.py", "b.py", "c.py"])
    assert "+read this" in review.shown and review.state.bookmark()._replace(seq=place.seq) == place


def test_whitespace_can_be_ignored(review):
    review.edit("a.py", "  one\nTWO\nthree\n")
    assert review.shown == ["-one", "-two", "+  one", "+TWO"]
    assert review.do("whitespace").shown == ["-two", "+TWO"]


def test_search_takes_a_regular_expression_and_refuses_a_bad_one(review):
    review.edit("a.py", "x = 41\n")
    review.edit("b.py", "y = z\n")
    review.do("search", r"'re:\d+", "send").until(lambda: review.state.search.finished)
    assert review.state.seq == 1 and len(review.state.search.hits) == 1
    assert "not a regular expression" in review.do("search", "'re:(", "send").said


@pytest.mark.parametrize("view", ["changes", "session"])
def test_a_forgotten_file_leaves_the_screen_at_once(repo, review, view):
    review.edit("keys.py", "secret = 1\n")
    assert review.do(view).shown == ["+secret = 1"]
    repo.run("forget", "keys.py")
    review.until(lambda: review.state.file and review.state.file.delta.after.body == "forgotten")
    assert review.shown == []


def test_a_ready_made_note_is_not_sent_twice_while_the_store_is_slow(repo, review):
    review.edit("a.py", "one\n")
    with closing(sqlite3.connect(repo.store.journal)) as other:
        other.execute("BEGIN IMMEDIATE")
        review.do("undo", "send", "undo", "send")
    review.until(lambda: any("sent that already" in message for message in review.messages))
    assert len(repo.json("annotations")) == 1


def test_escape_does_not_hold_up_the_next_key_while_the_tree_is_built(review, monkeypatch):
    review.edit("a.py", "first\n")
    review.edit("b.py", "second\n")
    assert review.do("session", "up").state.item.path == "a.py"
    building = threading.Event()
    monkeypatch.setattr(tree_loader, "Outline", lambda *arguments: building.wait() and Outline(*arguments))

    try:
        review.burst("live")
        assert review.state.modes.mode == "follow" and review.state.item.path == "a.py"
    finally:
        building.set()
    review.until(lambda: review.state.file and review.state.file.delta.path == "b.py")


def test_escape_ends_the_wait_for_the_changed_functions(review, monkeypatch):
    review.edit("a.py", "def total():\n    pass\n")
    parsing, find = threading.Event(), outline._outline
    monkeypatch.setattr(outline, "_outline", lambda *arguments: parsing.wait() and find(*arguments))
    monkeypatch.setattr("diffwalker.review.controller._SLOW_SECONDS", 0)
    review.controller.is_escape_waiting = lambda: True

    try:
        review.burst("outline")
        assert "Stopped" in review.said
    finally:
        parsing.set()
    review.until(lambda: [node.entry.name for node in review.state.tree if node.entry] == ["total"])
