"""`undo`, `redo` and `blame` as commands, with a real writer and agents that report through their hooks."""

import json
import signal
import sys
from pathlib import Path

import pytest

from tests.agents.players import Agent
from tests.session.launched import BRIEFLY
from tests.support.workspace import Workspace
from tests.undo.played import files_in
from tests.undo.story import numbered


class Scripted(Agent):
    """An agent that really edits, and waits until that is recorded."""

    def prompt(self, text):
        self.send("UserPromptSubmit", prompt=text)

    def writes(self, name, content):
        call = self.edit(name)
        self.send("PreToolUse", **call)
        row = self.recorded.edit(name, content)
        self.send("PostToolUse", **call)
        return row["change_seq"]

    def runs(self, script, changes):
        call, known = self.shell(script), len(self.recorded.changes())
        self.send("PreToolUse", **call)
        self.folder.shell(script)
        self.recorded.changes(at_least=known + changes)
        self.send("PostToolUse", **call)


def agent_in(workspace, harness):
    agent = Scripted(harness, Workspace(workspace.path), session=harness)
    agent.recorded = workspace
    return agent


@pytest.fixture
def two_agents(repo):
    """claude adds line 5 in change 1 and turn 1; codex edits line 288 in change 2 and turn 2."""
    repo.write("long.py", numbered(300))
    repo.watch()
    claude, codex = agent_in(repo, "claude"), agent_in(repo, "codex")
    claude.prompt("Add a line")
    claude.writes("long.py", numbered(300, _4="line 4\nadded"))
    codex.prompt("Fix the end")
    codex.writes("long.py", numbered(300, _4="line 4\nadded", _287="edited"))
    return claude, codex


def text(workspace, name="long.py"):
    return (workspace.path / name).read_text()


def actions(rows):
    return [(row["action"], row["path"]) for row in rows]


def test_undo_keeps_the_other_agents_edit_is_one_turn_of_the_operators_and_redo_takes_it_back(repo, two_agents):
    both = text(repo)
    assert actions(repo.json("undo", 1, "--dry-run")) == [("write", "long.py")] and text(repo) == both

    assert "claude is working now" in repo.run("undo", "--by", "claude").err
    assert text(repo) == numbered(300, _287="edited")
    assert repo.rows("SELECT agent, title FROM turns WHERE turn = ?", repo.changes()[2]["turn"]) == [
        {"agent": "human:operator", "title": "Undo the work of claude"}
    ]

    repo.run("redo")
    assert text(repo) == both and "no undo to take back" in repo.refused("redo")
    blamed = repo.json("blame", "long.py")
    assert [(row["line"], row["seq"], row["agent"], row["turn"], row["prompt"]) for row in blamed if row["seq"]] == [
        (5, 1, two_agents[0].id, 1, "Add a line"),
        (288, 2, two_agents[1].id, 2, "Fix the end"),
    ]
    assert len(blamed) == 301 and "by codex" in repo.run("blame", repo.path / "long.py").out.splitlines()[287]


def test_only_the_agent_whose_work_went_is_told_and_only_with_its_next_step(repo, two_agents):
    claude, codex = two_agents
    repo.run("undo", "--turn", 1)
    assert claude.hears("Stop") == "" and codex.hears("PostToolUse", **codex.shell()) == ""
    heard = claude.hears("UserPromptSubmit", prompt="Go on")
    assert "Undo turn 1" in heard and "long.py" in heard and "wrote this" not in heard
    assert claude.hears("PostToolUse", **claude.shell()) == "" and repo.json("annotations") == []


def test_an_agent_trace_has_each_turns_lines_and_a_revision_once_they_are_committed(repo, two_agents):
    record = json.loads(repo.run("blame", "long.py", "--agent-trace").out)
    assert record["version"] == "0.1.0" and "vcs" not in record and record["files"][0]["path"] == "long.py"
    assert record["files"][0]["conversations"] == [
        {"contributor": {"type": "ai"}, "ranges": [{"start_line": line, "end_line": line}]} for line in (5, 288)
    ]
    repo.commit()
    revision = repo.git("rev-parse", "HEAD").decode().strip()
    assert json.loads(repo.run("blame", "long.py", "--agent-trace").out)["vcs"] == {"type": "git", "revision": revision}
    assert "HEAD has moved" in repo.run("undo", 2, "--lines", "288").err
    assert text(repo) == numbered(300, _4="line 4\nadded")


def test_a_wiped_working_tree_and_a_renamed_folder_come_back(repo):
    repo.write("src/deep/x.py", "x = 1\n")
    repo.commit()
    kept = {
        "a.py": "uncommitted\n",
        "n.ipynb": "{}\n",
        "rows.csv": "1,2\n",
        "art/logo.png": b"\x89PNG\0\1",
        ".env": "K=1",
    }
    for name, content in kept.items():
        repo.write(name, content)
    (repo.path / ".env").chmod(0o600)
    before = files_in(repo.path)
    repo.watch()
    claude = agent_in(repo, "claude")
    claude.prompt("Tidy up")
    claude.runs("git checkout . && git clean -fd && mv src lib", changes=6)
    index, wrecked = (repo.path / ".git/index").read_bytes(), files_in(repo.path)

    done = repo.run("undo", "--turn", 1)
    assert files_in(repo.path) == before and (repo.path / ".env").stat().st_mode & 0o777 == 0o600
    assert (repo.path / ".git/index").read_bytes() == index and "HEAD" not in done.err
    assert {(row["attributed_to"], row["turn"]) for row in repo.changes()[6:]} == {("human:operator", 2)}
    repo.run("redo")
    assert files_in(repo.path) == wrecked


def test_a_conflict_writes_nothing_unless_a_part_will_do_and_unseen_edits_are_kept(folder):
    folder.start()
    folder.shell("echo first > a.py; echo first >> b.py")
    folder.start("--resume")
    folder.write("a.py", "made while nothing was recording\n")
    before = files_in(folder.path)
    for options in ([], ["--dry-run"]):
        assert actions(folder.json("undo", "1-2", *options, expect=1)) == [("conflict", "a.py"), ("write", "b.py")]
        assert files_in(folder.path) == before
    folder.run("undo", "1-2", "--partial")
    assert (text(folder, "a.py"), text(folder, "b.py")) == ("made while nothing was recording\n", "alpha\nbeta\n")
    assert len(folder.changes()) == 4 and not folder.writer_pid()


def test_bytes_that_the_store_lacks_are_unavailable_or_saved_for_redo(folder, monkeypatch):
    monkeypatch.setenv("TALKING_STICK_WATCH_KEEP_BINARY_BYTES", "0")
    large = b"\0" * 1_100_000
    folder.start()
    folder.write("large.bin", large)
    folder.start("--resume")
    (row,) = folder.json("undo", 1)
    assert Path(row["saved"]).read_bytes() == large and not (folder.path / "large.bin").exists()
    assert actions(folder.json("undo", 2, expect=1)) == [("unavailable", "large.bin")]
    folder.run("redo")
    assert (folder.path / "large.bin").read_bytes() == large


def test_a_file_that_was_too_large_to_record_is_neither_deleted_nor_invented(folder, monkeypatch):
    for setting in ("MAX_TRACK_BYTES", "MAX_BLOB_BYTES", "KEEP_BINARY_BYTES"):
        monkeypatch.setenv(f"TALKING_STICK_WATCH_{setting}", "1000")
    folder.shell("seq 1000 > shrunk.txt; seq 1000 > gone.txt")
    folder.start()
    folder.shell("echo short > shrunk.txt; rm gone.txt")
    folder.start("--resume")
    rows = folder.json("undo", "--since", 0, expect=1)
    assert actions(rows) == [("unavailable", "gone.txt"), ("unavailable", "shrunk.txt")]


def test_a_file_that_an_ignore_rule_had_hidden_is_not_deleted(repo):
    repo.shell("echo local.env > .gitignore; echo KEY=1 > local.env; touch -d '1 hour ago' local.env")
    repo.watch()
    repo.shell("rm .gitignore")
    repo.changes(at_least=2)
    repo.run("undo", "--since", 0)
    assert (text(repo, ".gitignore"), text(repo, "local.env")) == ("local.env\n", "KEY=1\n")


@pytest.mark.parametrize(("call", "ending"), [("fchmod", "before it had changed"), ("chmod", "now been completed")])
def test_a_killed_undo_is_rolled_back_or_completed_by_the_next_writer(folder, call, ending):
    folder.start()
    original = files_in(folder.path)
    folder.shell("echo more >> a.py; chmod +x b.py; echo new > c.py")
    folder.start("--resume")
    edited = files_in(folder.path)
    kill = f"""
import os, sys
real = os.{call}
def dying(*arguments):
    if sys._getframe(1).f_globals["__name__"] == "diffwalker.files.writing":
        os.kill(os.getpid(), 9)
    return real(*arguments)
os.{call} = dying
"""
    folder.run("undo", "--since", 0, prelude=kill, expect=-signal.SIGKILL)
    assert files_in(folder.path) not in (original, edited)
    resumed = folder.start("--resume")
    assert ending in resumed.out + resumed.err
    assert files_in(folder.path) == (original if call == "chmod" else edited)
    folder.run("redo", expect=0 if call == "chmod" else 1)
    assert files_in(folder.path) == edited


@pytest.mark.parametrize("recovers", [True, False])
def test_an_undo_that_the_disk_interrupts_gets_one_more_try(folder, recovers):
    folder.start()
    original = files_in(folder.path)
    folder.shell("echo more >> a.py; echo more >> b.py")
    folder.start("--resume")
    edited = files_in(folder.path)
    failing = """
import errno, os
from diffwalker.files import writing
real = writing.exchange
def exchange(one, other):
    if other.endswith("/a.py"):
        raise OSError(errno.EIO, os.strerror(errno.EIO))
    return real(one, other)
writing.exchange = exchange
"""
    refused = folder.run("undo", "--since", 0, prelude=failing, expect=1)
    assert "a.py could not be written" in refused.err and "walk --resume" in refused.err

    resumed = folder.run("watch", "start", "--resume", env=BRIEFLY, prelude="" if recovers else failing)
    assert ("was left alone" in resumed.out + resumed.err) != recovers
    assert files_in(folder.path) == (original if recovers else original | {"a.py": edited["a.py"]})


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells a writer that a file is still open.")
def test_an_edit_in_a_file_that_is_still_open_is_kept(repo):
    repo.write("long.py", numbered(30))
    repo.watch(unsettled_cap_ms=600_000)
    repo.edit("long.py", numbered(30, _2="undone"))
    with (repo.path / "long.py").open("ab", buffering=0) as unfinished:
        unfinished.write(b"unrecorded\n")
        (row,) = repo.json("undo", 1)
    assert text(repo) == numbered(30) + "unrecorded\n" and "undone" in Path(row["saved"]).read_text()


def test_what_names_nothing_is_refused_with_a_remedy(folder):
    assert "has no session" in folder.refused("undo", 1)
    folder.session()
    for arguments in ([], ["--path", "b.py"], ["x"], [1, "--lines", "3-1"], ["--by", ""]):
        folder.run("undo", *arguments, expect=2)
    assert "no change 9" in folder.refused("undo", 9) and "no turn 9" in folder.refused("undo", "--turn", 9)
    assert "No change belongs to the work of nobody" in folder.refused("undo", "--by", "nobody")
    assert "no file c.py" in folder.refused("blame", "c.py") and "outside" in folder.refused("blame", "../x")
    assert [row["seq"] for row in folder.json("blame", "b.py")] == [None, None]
