"""Who is credited with a change: the rules, and a hook's report reaching the journal."""

import time
from contextlib import closing

import pytest

from diffwalker.base.database import Transaction
from diffwalker.model.changes import NOBODY, Attribution
from diffwalker.model.status import RoomState
from diffwalker.recorder.attribution import Sighting, by_call, by_room, earliest_news, lone_shell_call, naming_call
from diffwalker.rooms.builtin.activity import EDIT, SHELL, WORKING, Activity, ToolCall
from diffwalker.rooms.builtin.database import open_room

WRITTEN = Sighting(("a.py",), since=999.9, written_at=1000)


def room(owner, turn, room_id="r", shared=False):
    return RoomState("talking-stick", room_id, owner, turn, shared=shared)


def call(start, end, kind=EDIT, agent="codex:1", name="call", paths=("a.py",), **more):
    return ToolCall(agent, name, kind, list(paths), start, end, **more)


@pytest.mark.parametrize(
    ("opened", "closed", "heard", "recovered"),
    [
        (room("codex:1", 1), room("codex:1", 1), "by codex", "by codex"),
        (room(None, 1), room(None, 1), "no owner", "no owner"),
        (room("codex:1", 1), room("claude:2", 2), "during handoff", "no owner"),
        (room("codex:1", 1), room(None, 1), "during handoff", "no owner"),
        (room("codex:1", 1), room("codex:1", 3), "during handoff", "no owner"),
        (room(None, 1), room(None, 2), "during handoff", "no owner"),
        (room("codex:1", 1), room("codex:1", 1, "recreated"), "during handoff", "no owner"),
        (room("codex:1", 1, shared=True), room("codex:1", 1, shared=True), "probably codex", "probably codex"),
    ],
)
def test_the_stick_credits_only_an_owner_who_held_it_throughout(opened, closed, heard, recovered):
    assert (by_room(opened, closed).label, by_room(opened, closed, recovered=True).label) == (heard, recovered)


@pytest.mark.parametrize(
    ("candidate", "explains"),
    [
        (call(999, 1001), True),
        (call(999, None), True),
        (call(None, 1001), True),
        (call(998, 999), True),
        (call(100, 1001), True),
        (call(990, 991), False),
        (call(1001, 1002), False),
        (call(900, None), False),
        (call(999, 1001, paths=["b.py"]), False),
        (call(999, 1001, kind=SHELL), False),
    ],
)
def test_a_call_explains_a_file_that_it_named_and_that_was_written_as_it_ran(candidate, explains):
    assert (naming_call(WRITTEN, [candidate], ()) is candidate) is explains


def test_the_tightest_call_wins_and_a_spent_one_gets_no_benefit_of_the_doubt():
    wide, tight, late = call(990, 1005, name="wide"), call(999.5, 1000.5, name="tight"), call(998, 999, name="late")
    assert naming_call(WRITTEN, [late, wide, tight], ()) is tight
    assert naming_call(WRITTEN, [late], {("late", "a.py")}) is None


def test_a_shell_call_counts_only_if_no_other_agent_ran_one():
    mine, again, theirs = (call(990, None, SHELL, agent) for agent in ("codex:1", "codex:1", "claude:2"))
    assert lone_shell_call(WRITTEN, [mine, again]) is again
    assert lone_shell_call(WRITTEN, [mine, theirs]) is None
    assert lone_shell_call(WRITTEN, [call(None, 1060, SHELL)]) is None


def test_after_a_long_gap_no_call_explains_a_recovered_change():
    calls = [call(999, 1001), call(999, 1001, SHELL)]
    recovered = WRITTEN._replace(since=900, recovered=True)
    assert (naming_call(recovered, calls, ()), lone_shell_call(recovered, calls)) == (None, None)


def test_a_named_edit_outranks_the_stick_and_a_shell_call_is_a_guess():
    owner = by_room(room("codex:1", 7), room("codex:1", 7))
    assert by_call(call(0, 1), "codex:1", owner) == Attribution("hook", "codex:1", "call", owner.turn)
    assert by_call(call(0, 1), "claude:2", owner) == Attribution("hook", "claude:2", "call", None)
    assert by_call(call(0, 1, SHELL), "codex:1", owner) == owner
    guess = by_call(call(0, 1, SHELL, turn_id=4, turn_title="Fix it"), "codex:1", NOBODY)
    assert (guess.label, guess.turn.title) == ("probably codex", "Fix it")


def test_only_calls_that_are_news_send_us_back_over_earlier_changes():
    old, begun = call(100, 101, name="old"), call(900, None)
    assert earliest_news([old], [old]) == float("inf")
    assert earliest_news([old, begun], [old, call(900, 950)]) == pytest.approx(900, abs=0.1)


def report(workspace, method, *arguments, agent="codex:1", **options):
    with closing(open_room()) as database, Transaction(database):
        activity = Activity(database, str(workspace.path), agent, time.time())
        activity.seen(WORKING)
        getattr(activity, method)(*arguments, **options)


def credit(row):
    return row["attribution_kind"], row["attributed_to"], row["tool_call_id"]


def test_each_change_of_a_batch_has_its_own_credit_and_a_late_hook_sharpens_it_once(repo, watch):
    running = watch(repo)
    report(repo, "begin_call", "early", EDIT, ["a.py"])
    with running.paused():
        repo.shell("echo 1 | tee a.py b.py")
    assert [credit(row) for row in running.new_rows()] == [("hook", "codex:1", "early"), ("none", None, None)]

    report(repo, "end_call", "late", EDIT, ["b.py"], agent="claude:2")
    running.until(lambda: credit(repo.changes()[1]) == ("hook", "claude:2", "late"))
    report(repo, "end_call", "later still", EDIT, ["a.py", "b.py"], agent="gemini:3")
    repo.edit("c.py", "")
    assert [row["tool_call_id"] for row in repo.changes()] == ["early", "late", None]


def test_a_deletion_found_by_polling_is_credited_to_the_call_that_named_it(repo, watch):
    watch(repo, poll=True)
    report(repo, "begin_call", "remove", EDIT, ["a.py"])
    (repo.path / "a.py").unlink()
    (row,) = repo.changes(at_least=1)
    assert (row["source"], credit(row)) == ("reconcile", ("hook", "codex:1", "remove"))


def test_a_file_written_just_before_its_folder_is_moved_is_credited_to_the_call_that_moved_it(repo, watch):
    running = watch(repo, quiet_window_ms=100)
    repo.edit("src/x.py", "1\n")
    running.new_rows()
    report(repo, "begin_call", "move", SHELL, [])
    repo.shell("mv src lib")
    assert [credit(row) for row in running.new_rows()] == [("inferred", "codex:1", "move")]
