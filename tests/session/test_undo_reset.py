"""Taking a reset back."""

import os
import random

import pytest

from diffwalker.rooms.builtin.database import room_path
from tests.session.crashes import check_store, heads, on_disk
from tests.session.launched import execute
from tests.support.waiting import wait_for
from tests.support.workspace import query, setting_variables


def rows(workspace):
    return [(row["path"], row["kind"], row["source"]) for row in workspace.changes()]


def test_a_session_comes_back_after_starting_and_quitting_twice(repo):
    session = repo.session()
    repo.note("Keep me.")
    assert "For 10 minutes, `diffwalker watch undo-reset` brings it back." in repo.start().out
    repo.start()
    repo.write("b.py", "edited while nothing recorded\n")

    assert "Brought back the cleared session: 1 change." in repo.run("watch", "undo-reset").out

    assert (repo.session_id(), repo.notes()) == (session, ["Keep me."])
    assert rows(repo) == [("a.py", "modified", "fs_watch"), ("b.py", "modified", "reconcile")]
    assert (repo.status()["state"], repo.status()["session_id"]) == ("stopped", session)
    assert not repo.retired("*")
    assert "no cleared session" in repo.refused("watch", "undo-reset")


def test_what_happened_since_the_reset_is_appended_with_its_notes(repo):
    session = repo.session()
    repo.note("Before.")
    repo.write("a.py", "between the sessions\n")
    repo.write("c.py", "made between them\n" * 5)
    writer = repo.watch()
    repo.edit("a.py", "after the reset\n")
    (note,) = repo.json("annotate", 1, "--lines", "1", "-m", "After.")
    repo.edit("brief.py", "here and gone\n")
    draft = repo.draft("Half a thought")
    repo.with_notebook(lambda notebook: notebook.save_draft(draft))
    repo.shell("mv c.py d.py")
    repo.changes(3)
    repo.shell("rm brief.py")
    repo.changes(4)

    assert "7 changes, 4 of them recorded since the reset" in repo.run("watch", "undo-reset").out

    assert repo.session_id() == session and repo.writer_pid() == writer.pid
    assert rows(repo)[1:] == [
        ("a.py", "modified", "reconcile"),
        ("c.py", "added", "reconcile"),
        ("a.py", "modified", "fs_watch"),
        ("brief.py", "added", "fs_watch"),
        ("d.py", "renamed", "fs_watch"),
        ("brief.py", "deleted", "fs_watch"),
    ]
    assert repo.run("show", 5, "--after").out == "here and gone\n"
    notes = [
        (each["body"], each["seq"], each["quote"].rpartition("+ ")[2].strip()) for each in repo.json("annotations")
    ]
    assert notes == [("Before.", 1, ""), ("After.", 4, "after the reset")]
    assert [each.target.seq for each in repo.with_notebook(lambda notebook: notebook.drafts())] == [5]
    assert query(room_path(), "SELECT session_id FROM notes WHERE note_id = ?", note["id"]) == [{"session_id": session}]
    assert repo.edit("a.py", "and on\n")["change_seq"] == 8
    wait_for(lambda: repo.changes()[1]["lines_added"] == 1)
    check_store(repo)
    assert heads(repo) == on_disk(repo)


def test_a_key_in_the_pane_brings_the_session_back_and_the_pane_records_on(repo, terminal):
    session = repo.session()
    pane = terminal(repo).sees("session start:")
    repo.edit("since.py", "since the reset\n")

    pane.sees("since.py").press("O").sees("2 changes", "a.py", "since.py")

    pane.until(lambda: repo.writer_pid() == pane.process.pid)
    repo.write("later.py", "after the undo\n")
    pane.sees("after the undo", "3 changes")
    assert repo.session_id() == session
    check_store(repo)


def test_each_undo_goes_one_session_further_back(repo):
    first, second, _ = repo.session(), repo.session(), repo.session()
    for session, changes in ((second, 2), (first, 3)):
        repo.run("watch", "undo-reset")
        assert (repo.session_id(), len(repo.changes())) == (session, changes)
    check_store(repo)


def test_a_note_on_a_change_that_came_from_git_is_saved_to_a_file(repo):
    session = repo.session()
    repo.session()
    repo.note("On an old commit.")
    execute(repo.store.journal, "UPDATE change_batches SET source = 'git'")

    saved = repo.run("watch", "undo-reset").out.partition("before the reset to ")[2].splitlines()[0]

    assert "On an old commit." in (repo.path / saved).read_text() and repo.session_id() == session
    assert [note["body"] for note in repo.json("inbox")] == ["On an old commit."]
    check_store(repo)
    assert heads(repo) == on_disk(repo)


def test_a_running_writer_removes_the_cleared_store_when_its_time_is_up(repo):
    repo.session()
    repo.watch(reset_grace_ms=500)
    wait_for(lambda: not repo.retired("*"))
    assert "no cleared session" in repo.refused("watch", "undo-reset")


def test_an_expired_store_goes_when_any_workspace_is_next_recorded(repo, workspace_at):
    repo.session()
    repo.start()
    (cleared,) = repo.retired("cleared")
    assert repo.json("watch", "gc", "--stores")[0]["waiting"] == [str(cleared)]
    other = workspace_at("other")
    writer = other.watch(reset_grace_ms=0)  # Its own setting is no business of another workspace's store.
    other.run("watch", "reset")
    wait_for(lambda: repo.retired("*") == [cleared])
    writer.terminate()
    writer.wait()

    cleared.rename(cleared.with_name("cleared-2001" + cleared.name[len("cleared-2001") :]))
    other.watch("--resume")
    wait_for(lambda: not repo.retired("*"))


@pytest.mark.parametrize("grace_ms", [0, 600_000])
def test_a_start_that_fails_clears_nothing(repo, grace_ms):
    session = repo.session()
    repo.note("Still here.")
    repo.write("large.txt", random.Random(0).randbytes(1_000_000).hex("\n", 30))

    for limit in ({"max_files": 1}, {"max_store_bytes": 500_000}):
        refusal = repo.start(env=setting_variables(limit | {"reset_grace_ms": grace_ms}), expect=1).err
        assert "nothing was cleared" in refusal and next(iter(limit)) in refusal
        assert (repo.session_id(), repo.notes(), repo.retired("*")) == (session, ["Still here."], [])


def test_a_cleared_store_inside_the_workspace_stays_out_of_git_status_and_the_feed(repo):
    repo.use_store(repo.path / ".walk")
    session = repo.session("--store", ".walk")
    repo.watch()
    repo.edit("b.py", "the only change\n")
    assert repo.git("status", "--porcelain", "-uall") == b" M a.py\n M b.py\n"
    repo.run("watch", "undo-reset")
    assert repo.session_id() == session and [row["path"] for row in repo.changes()] == ["a.py", "b.py"]


# Each names the function before which the process is killed, and whether the earlier session is back by then.
UNDO_STEPS = {
    "store.retired.put_back": False,
    "store.joining.join": True,
    "store.joining._copy_notes": True,
    "store.retired.give_up": True,
}


@pytest.mark.parametrize("step", UNDO_STEPS)
def test_an_undo_that_is_killed_loses_neither_session(repo, tmp_path, step):
    earlier = repo.session("--store", repo.use_store(tmp_path / "stores/mine"))
    repo.session()
    repo.note("Written since.")
    dying = f"import os, diffwalker.{step.rpartition('.')[0]}; diffwalker.{step} = lambda *_: os.kill(os.getpid(), 9)"
    repo.run("watch", "undo-reset", prelude=dying, expect=-9)

    repo.start("--resume")
    assert (repo.session_id() == earlier) == UNDO_STEPS[step]
    if not UNDO_STEPS[step]:
        repo.run("watch", "undo-reset")

    repo.run("watch", "gc", "--stores")
    assert (repo.session_id(), len(repo.changes()), repo.notes()) == (earlier, 2, ["Written since."])
    assert os.listdir(tmp_path / "stores") == ["mine"]
    check_store(repo)
