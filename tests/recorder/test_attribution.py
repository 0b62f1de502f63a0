"""Who is credited with a change: the rules, and a hook's report reaching the journal."""

import time
from contextlib import closing

import pytest

from diffwalker.base.database import Transaction
from diffwalker.model.changes import NOBODY
from diffwalker.model.status import RoomState
from diffwalker.recorder.evidence import Evidence, Sighting, by_room, timed
from diffwalker.rooms.builtin.activity import EDIT, SHELL, WORKING, Activity, ToolCall
from diffwalker.rooms.builtin.database import open_room

WRITTEN = Sighting(("a.py",), since=999.9, first_at=1000, written_at=1000, writes=1)


def room(owner, turn, room_id="r", shared=False):
    return RoomState("talking-stick", room_id, owner, turn, shared=shared)


def call(start, end, kind=EDIT, agent="codex:1", name="call", paths=("a.py",), **more):
    return ToolCall(agent, name, kind, list(paths), start, end, **more)


@pytest.mark.parametrize(
    ("opened", "closed", "heard", "recovered"),
    [
        (room("codex:1", 1), room("codex:1", 1), "by codex", "by codex"),
        (room(None, 1), room(None, 1), "author unknown", "author unknown"),
        (room("codex:1", 1), room("claude:2", 2), "during handoff", "author unknown"),
        (room("codex:1", 1), room(None, 1), "during handoff", "author unknown"),
        (room("codex:1", 1), room("codex:1", 3), "during handoff", "author unknown"),
        (room(None, 1), room(None, 2), "during handoff", "author unknown"),
        (room("codex:1", 1), room("codex:1", 1, "recreated"), "during handoff", "author unknown"),
        (room("codex:1", 1, shared=True), room("codex:1", 1, shared=True), "probably codex", "probably codex"),
    ],
)
def test_the_stick_credits_only_an_owner_who_held_it_throughout(opened, closed, heard, recovered):
    assert (by_room(opened, closed).label, by_room(opened, closed, recovered=True).label) == (heard, recovered)


def label(*calls, seen=WRITTEN, others=(), by_stick=NOBODY, now=1001, **differences):
    evidence = Evidence("/ws", [timed(each, lambda agent, _: agent) for each in calls], now)
    return evidence.attribution(seen._replace(**differences), by_stick, others).label


def command(text, start=999, end=1001, **more):
    return call(start, end, SHELL, paths=(), command=text, folder="/ws", **more)


FACT, GUESS = "by codex", "probably codex"


@pytest.mark.parametrize(
    ("candidate", "expected"),
    [
        (call(999, 1001), FACT),
        (call(999, None), FACT),
        (call(None, 1001), FACT),
        (call(998, 999), FACT),
        (call(100, 1001), FACT),
        (call(990, None), GUESS),
        (call(999, 1001, unconfirmed=True), GUESS),
        (call(990, 991), NOBODY.label),
        (call(1001, 1002), NOBODY.label),
        (call(900, None), NOBODY.label),
        (call(999, 1001, paths=["b.py"]), NOBODY.label),
        (command("echo 1 >> a.py"), FACT),
        (command("echo 1 >> a.py; pytest", end=None), FACT),
        (command("pytest; echo 1 >> a.py", start=900), FACT),
        (command("echo 1 >> a.py; pytest", start=990), GUESS),
        (command("pytest; echo 1 >> a.py", end=1010), GUESS),
        (command("pytest a.py"), GUESS),
        (command("chmod +x a.py; rm -f a.py"), GUESS),
        (command("git checkout ."), GUESS),
        (command("make", start=None, end=1060), NOBODY.label),
    ],
)
def test_a_call_proves_only_a_write_that_it_names_and_that_came_when_it_would(candidate, expected):
    assert label(candidate) == expected


def test_one_write_more_than_the_calls_account_for_makes_a_guess():
    edit, again, earlier = call(999, 1001), call(999.8, 1001, name="again"), WRITTEN._replace(written_at=999.5)
    assert (label(edit, writes=2), label(edit, others=[earlier]), label(edit, again, writes=2)) == (GUESS, GUESS, FACT)
    assert label(call(999.9, 1001), writes=0, first_at=999.8) == GUESS
    assert label(call(998, 999), others=[WRITTEN._replace(written_at=998.5)]) == NOBODY.label


def test_what_is_seen_of_the_writer_settles_what_the_text_leaves_open():
    assert label(command("make"), held_by="call") == FACT
    assert label(command("git checkout ."), is_reverted=True) == FACT
    assert label(command("grep -rl x . | xargs sed -i s/x/y/"), by_sed=True) == FACT
    assert (label(command("make"), by_editor=True), label(command("echo > a.py"), by_editor=True)) == (
        NOBODY.label,
        GUESS,
    )


def test_of_two_agents_commands_the_one_that_names_the_file_is_the_guess():
    theirs = command("make", agent="claude:2")
    assert (label(command("make"), theirs), label(command("./fix a.py"), theirs)) == (NOBODY.label, GUESS)
    assert label(command("make"), command("git log", agent="claude:2")) == GUESS


def test_a_named_edit_outranks_the_stick_which_outranks_a_guess():
    owner = by_room(room("claude:2", 7), room("claude:2", 7))
    assert label(call(999, 1001), by_stick=owner) == FACT
    assert label(command("make", agent="claude:2"), by_stick=owner) == "by claude"
    assert label(by_stick=owner, by_editor=True) == NOBODY.label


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
