"""Undo and blame on the controller."""

import json
import threading
import time

from diffwalker.base.scheduler import give_way
from diffwalker.history.feed import Group
from diffwalker.review.state import Preview
from diffwalker.undo.planner import Planner

LINES = [f"line {number}\n" for number in range(40)]


def with_edits(*numbers):
    return "".join(f"edited {index}\n" if index in numbers else line for index, line in enumerate(LINES))


def hook(repo, session, event, **details):
    payload = {"hook_event_name": event, "session_id": session, "cwd": str(repo.path), **details}
    repo.run("hook", "claude", stdin=json.dumps(payload).encode())


def agent_edit(review, session, content):
    call = {"tool_name": "Write", "tool_use_id": str(hash(content)), "tool_input": {"file_path": "a.py"}}
    hook(review.workspace, session, "PreToolUse", **call)
    review.edit("a.py", content)
    hook(review.workspace, session, "PostToolUse", **call)


def test_a_row_is_previewed_and_a_second_key_undoes_it_and_keeps_later_edits(repo, start_review):
    file = repo.write("a.py", with_edits())
    review = start_review()
    review.edit("a.py", with_edits(5))
    review.edit("a.py", with_edits(5, 30))

    preview = review.do("older", "restore").state.overlay
    assert (preview.subtitle, [each.loaded.document.counts for each in preview.files]) == (
        "diffwalker undo 1",
        [(1, 1)],
    )
    assert file.read_text() == with_edits(5, 30)

    review.do("restore")
    assert file.read_text() == with_edits(30)
    review.until(lambda: isinstance(review.state.item, Group) and review.state.item.title == "Undo change 1")
    review.do("redo", "restore")
    assert file.read_text() == with_edits(5, 30)


def test_a_hunk_and_marked_lines_are_undone_alone(repo, start_review):
    file = repo.write("a.py", with_edits())
    review = start_review()
    review.edit("a.py", with_edits(5, 20) + "new 1\nnew 2\n")

    review.do("next_hunk", "restore", "restore")
    assert file.read_text() == with_edits(5) + "new 1\nnew 2\n"
    review.until(lambda: review.state.feed.changes == 2)
    review.do("session", "bottom", "mark", "restore", "restore")
    assert file.read_text() == with_edits(5) + "new 1\n"


def test_a_conflict_is_shown_and_no_key_applies_it(repo, review):
    review.edit("a.py", "one\n2\nthree\n")
    review.edit("a.py", "one\nTWO\nthree\n")
    preview = review.do("older", "restore").state.overlay
    assert not preview.offers and "Left alone: a.py" in preview.warnings[0]
    review.do("restore")
    assert (repo.path / "a.py").read_text() == "one\nTWO\nthree\n"


def test_an_attached_pane_previews_and_copies_the_command_but_never_writes(repo, start_review):
    start_review().edit("a.py", "changed\n")
    attached = start_review()
    attached.do("session", "restore_all", "restore")
    assert isinstance(attached.state.overlay, Preview) and attached.copied == ["diffwalker undo --since 0"]
    assert (repo.path / "a.py").read_text() == "changed\n"


def test_two_agents_lines_are_told_apart_in_blame_in_a_turn_and_in_an_undo(repo, start_review):
    file = repo.write("a.py", with_edits())
    review = start_review()
    hook(repo, "a", "UserPromptSubmit", prompt="First")
    hook(repo, "b", "UserPromptSubmit", prompt="Second")
    agent_edit(review, "a", with_edits(5))
    agent_edit(review, "b", with_edits(5, 15))
    agent_edit(review, "a", with_edits(5, 15, 30))

    assert review.do("turn").shown == ["-line 5", "+edited 5", "-line 30", "+edited 30"]
    assert "edited 15" not in repo.run("diff", "--turn", review.state.scope.turn).out

    shown = review.do("session", "blame").state.file
    authors = [shown.origin_of("after", line) for line in (5, 6, 15)]
    assert [each and (each.seq, each.title) for each in authors] == [(1, "First"), None, (2, "Second")]
    review.do("next_hunk", "down", "blame_jump")
    assert (review.state.in_feed, review.state.seq, review.state.diff.position()[:2]) == (True, 2, ("after", 15))

    assert "is working now" in review.do("older", "restore_all").state.overlay.warnings[0]
    review.do("restore")
    assert file.read_text() == with_edits(15)


def test_escape_stops_a_preview_that_takes_long(repo, start_review, monkeypatch):
    review, begun, ended = start_review(), threading.Event(), threading.Event()
    review.edit("a.py", "new\n")

    def for_ever(*_):
        try:
            while True:
                begun.set()
                give_way()
                time.sleep(0.01)
        finally:
            ended.set()

    monkeypatch.setattr(Planner, "undo", for_ever)
    monkeypatch.setattr("diffwalker.review.controller._SLOW_SECONDS", 0)
    key = threading.Thread(target=review.burst, args=["restore"])
    key.start()
    review.until(lambda: begun.is_set() and "esc stops it" in review.said)
    review.controller.is_escape_waiting = lambda: True
    key.join()

    review.until(ended.is_set)
    assert "Stopped" in review.said and review.state.overlay is None and (repo.path / "a.py").read_text() == "new\n"
