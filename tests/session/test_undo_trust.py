"""An undo takes only what it names, and loses nothing: with a real recorder, real git and agents that have hooks."""

import asyncio
import os
import random
import subprocess
import sys
from contextlib import chdir, closing

import pytest

from diffwalker.base.locks import FileLock
from diffwalker.base.settings import load_settings
from diffwalker.history.selection import Selection
from diffwalker.lifecycle.locate import existing_handle
from diffwalker.operations.undo import preview_undo, undo
from diffwalker.session.session import open_session
from diffwalker.store.directory import workspace_key
from diffwalker.undo.plan import RefusedError
from tests.recorder.hooked import Hooked, shell
from tests.support.waiting import wait_for
from tests.undo.played import files_in
from tests.undo.story import numbered


def text(workspace, name):
    return (workspace.path / name).read_text()


def start(repo, **settings):
    agent = Hooked(repo)
    repo.watch(**settings)
    agent.prompt()
    return agent


@pytest.fixture
def saved_during_tests(repo):
    """The agent adds a line to `a.py`. While it runs pytest, the operator saves `b.py` and `NOTES.md`."""
    agent = start(repo)
    agent.append("a.py", "the agent's\n")
    repo.changes(at_least=1)
    with agent.calling("Bash", command="pytest"):
        repo.write("b.py", text(repo, "b.py") + "mine\n")
        repo.write("NOTES.md", "mine\n")
        repo.changes(at_least=3)
    return repo


def test_several_ways_to_choose_take_what_they_have_in_common(repo):
    agent, before = start(repo), text(repo, "b.py")
    agent.append("a.py", "first\n")
    repo.changes(at_least=1)
    agent.prompt()
    agent.append("b.py", "second\n")
    repo.changes(at_least=2)

    assert "No change belongs to the work of codex in turn 2" in repo.refused("undo", "--turn", 2, "--by", "codex")
    assert "No change belongs" in repo.refused("undo", 1, "--turn", 2)
    repo.run("undo", "--turn", 2, "--by", "claude")

    assert text(repo, "a.py").endswith("first\n") and text(repo, "b.py") == before


def test_with_no_terminal_guesses_are_listed_and_nothing_is_written_until_the_operator_says(saved_during_tests):
    repo, before = saved_during_tests, files_in(saved_during_tests.path)
    refused = repo.run("undo", "--by", "claude", expect=1)
    assert "delete NOTES.md (change" in refused.out and "probably claude" in refused.out
    assert "--guessed include" in refused.err
    rows = repo.json("undo", "--turn", 1, "--partial", expect=1)
    assert {row["path"]: len(row["guessed"]) for row in rows} == {"a.py": 0, "b.py": 1, "NOTES.md": 1}
    assert files_in(repo.path) == before and not any(row["applied"] for row in rows)

    rows = repo.json("undo", "--by", "claude", "--guessed", "skip")
    assert [(row["action"], row["path"]) for row in rows] == [("write", "a.py"), ("skip", "NOTES.md"), ("skip", "b.py")]
    assert "agent" not in text(repo, "a.py") and "mine" in text(repo, "b.py") and "mine" in text(repo, "NOTES.md")
    repo.run("undo", "--by", "claude", "--guessed", "include")
    assert "mine" not in text(repo, "b.py") and not (repo.path / "NOTES.md").exists()


@pytest.mark.parametrize(
    ("answer", "is_undone", "notes_stay"), [("y", True, False), ("n", True, True), ("", False, True)]
)
def test_on_a_terminal_the_operator_is_asked(saved_during_tests, terminal, answer, is_undone, notes_stay):
    repo = saved_during_tests
    screen = terminal(repo, "undo", "--turn", "1", program="diffwalker")
    screen.sees("delete NOTES.md", "probably claude", "Undo the 2 guessed changes too?").type(f"{answer}\r")
    assert screen.process.wait() == (0 if is_undone else 1)
    assert ("agent" not in text(repo, "a.py"), (repo.path / "NOTES.md").exists()) == (is_undone, notes_stay)


def test_a_plan_is_carried_out_once_and_only_as_it_was_shown(saved_during_tests):
    repo, turn = saved_during_tests, Selection(turn=1)

    async def play(handle):
        async with open_session(handle) as session:
            for meanwhile in (lambda: repo.write("a.py", "first\n" + text(repo, "a.py")), repo.commit):
                plan = await preview_undo(session, turn, "skip")
                meanwhile()
                with pytest.raises(RefusedError, match="changed since that preview") as refusal:
                    await undo(session, turn, plan.id, "skip")
                assert "agent" in text(repo, "a.py")
            fresh = refusal.value.plan
            assert fresh.command == "diffwalker undo --turn 1 --guessed skip"
            assert len((await undo(session, turn, fresh.id, "skip")).done) == 1
            with pytest.raises(RefusedError):
                await undo(session, turn, fresh.id, "skip")

    with chdir(repo.path), closing(existing_handle(load_settings(), None, None)) as handle:
        asyncio.run(play(handle))


@pytest.mark.parametrize("upstream_line", ["_6", "_5"], ids=["beside the agent's", "in conflict"])
def test_after_a_rebase_only_the_agents_own_lines_go(repo, upstream_line):
    repo.write("long.py", numbered(20))
    repo.commit()
    shell(repo, "git checkout -qb other")
    repo.write("long.py", numbered(20, **{upstream_line: "upstream"}))
    repo.write("theirs.py", "upstream\n")
    repo.commit()
    upstream = files_in(repo.path)
    shell(repo, "git checkout -q -")
    agent = start(repo)
    for name, content in {"long.py": numbered(20, _5="agent"), "made.py": "agent\n"}.items():
        with agent.calling("Write", file_path=str(repo.path / name)):
            repo.edit(name, content)
    agent.run("git add -A && git commit -qm Work")
    assert agent.run("git rebase other") != 0
    wait_for(lambda: "<<<<<<<" in repo.run("diff").out)
    with agent.calling("Write", file_path=str(repo.path / "long.py")):
        repo.edit("long.py", numbered(20, **{"_5": "agent", upstream_line: "upstream"}))
    assert agent.run("git add -A && git rebase --continue") == 0
    repo.run("undo", "--by", "claude")
    assert files_in(repo.path) == upstream


def test_large_files_come_back_from_the_history_or_from_git_at_any_size(repo):
    tracked, untracked, huge = (
        b"\x89PNG\0" + random.Random(size).randbytes(size) for size in (2**21, 3 * 2**20, 2**23)
    )
    for name, body in {"tracked.png": tracked, "gone.bin": huge, "cut.bin": huge}.items():
        repo.write(name, body)
    repo.commit()
    repo.write("untracked.png", untracked)
    before = files_in(repo.path)
    agent = start(repo, max_track_bytes=2**22, max_blob_bytes=2**22, keep_binary_bytes=2**22)
    agent.run("git clean -fd && rm tracked.png gone.bin && echo short > cut.bin")
    wrecked = files_in(repo.path)
    limit = {"TALKING_STICK_WATCH_MAX_TRACK_BYTES": str(2**22), "TALKING_STICK_WATCH_MAX_BLOB_BYTES": str(2**22)}
    limit["TALKING_STICK_WATCH_KEEP_BINARY_BYTES"] = str(2**22)
    assert "as git has them: cut.bin, gone.bin" in repo.run("undo", "--turn", 1, env=limit).err
    assert files_in(repo.path) == before
    repo.run("redo", env=limit)
    assert files_in(repo.path) == wrecked


def test_an_ignored_file_that_the_agent_renamed_into_view_stays(repo):
    repo.shell("echo .env > .gitignore; echo KEY=1 > .env; touch -d '1 day ago' .env")
    agent = start(repo)
    agent.append("a.py", "the agent's\n")
    agent.run("mv .env settings.env")
    repo.changes(at_least=2)
    for selection in (["--turn", 1], ["--since", 0]):
        repo.run("undo", *selection, "--guessed", "include")
        assert text(repo, "settings.env") == "KEY=1\n" and "agent" not in text(repo, "a.py")
    (row,) = (row for row in repo.changes() if row["path"] == "settings.env")
    assert "only brought settings.env into view" in repo.refused("restore", row["change_seq"])


def test_a_file_made_by_hand_after_an_edit_that_failed_unheard_stays(repo):
    agent = start(repo)
    call = {"tool_name": "Edit", "tool_input": {"file_path": str(repo.path / "missing.py")}, "tool_use_id": "failed"}
    agent.send("PreToolUse", **call)
    repo.edit("missing.py", "by hand\n")
    repo.run("undo", "--turn", 1, expect=1)
    assert text(repo, "missing.py") == "by hand\n"


def test_a_turn_with_no_change_is_told_from_one_that_does_not_exist(repo):
    start(repo).send("Stop", last_assistant_message="Nothing to do.")
    assert "Turn 1 changed no file" in repo.refused("undo", "--turn", 1)
    assert "no turn 2" in repo.refused("undo", "--turn", 2)


def test_a_conflict_gives_a_command_that_works(repo):
    agent = start(repo)
    agent.append("a.py", "the agent's\n")
    agent.append("b.py", "the agent's\n")
    repo.changes(at_least=2)
    original = text(repo, "a.py").replace("the agent's\n", "")
    repo.edit("a.py", original + "rewritten\n")
    refusal = repo.refused("undo", "--turn", 1)
    assert "blocked by change 3" in refusal and "`diffwalker undo 1-3`" in refusal and "--partial" in refusal
    repo.run("undo", "1-3")
    assert text(repo, "a.py") == original


def test_a_function_or_what_is_reviewed_can_be_undone_alone(repo):
    code = "def f():\n    return {}\n\n\ndef g():\n    return {}\n"
    repo.write("c.py", code.format(1, 2))
    repo.watch()
    repo.edit("c.py", code.format(10, 20))
    repo.run("undo", 1, "--definition", "g")
    assert text(repo, "c.py") == code.format(10, 2)
    repo.edit("new.py", "seen\n")
    repo.run("mark", "new.py")
    repo.run("undo", "--reviewed")
    assert text(repo, "c.py") == code.format(10, 2) and not (repo.path / "new.py").exists()


def test_an_undo_says_that_it_waits_for_another(repo):
    repo.watch()
    repo.edit("new.py", "x\n")
    lock = FileLock(f"undo-{workspace_key(repo.path)}")
    assert lock.try_acquire()
    waiting = repo.spawn("undo", 1)
    wait_for(lambda: "Waiting for another undo" in waiting.err)
    lock.release()
    assert waiting.wait() == 0 and not (repo.path / "new.py").exists()


_APPENDER = """
import itertools, os, sys, time
for count in itertools.count():
    if os.path.exists(sys.argv[1]):
        break
    with open(f"f{count % 400}.txt", "a") as file:
        file.write(f"appended {count}\\n")
    time.sleep(0.005)
print(count)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells which files are still open.")
def test_two_undos_end_and_lose_no_line_that_is_appended_meanwhile(repo, tmp_path):
    for number in range(400):
        repo.write(f"f{number}.txt", numbered(9))
    repo.watch()
    for number in range(400):
        repo.write(f"f{number}.txt", "undone\n" + numbered(9))
    repo.changes(at_least=400)
    command = [sys.executable, "-c", _APPENDER, tmp_path / "stop"]
    with subprocess.Popen(command, cwd=repo.path, stdout=subprocess.PIPE) as appender:
        try:
            undos = [repo.spawn("undo", "1-400", "--partial") for _ in range(2)]
            assert {each.wait() for each in undos} <= {0, 1}
        finally:
            (tmp_path / "stop").touch()
        appended = int(appender.communicate()[0])
    named = [line.rpartition(" at ")[2] for each in undos for line in each.out.splitlines() if " is kept at " in line]
    lines = {line for file in (*repo.path.glob("f*.txt"), *named) for line in open(file).read().splitlines()}  # noqa: SIM115
    assert appended and lines >= {f"appended {count}" for count in range(appended)}
    assert not [name for name in os.listdir(repo.path) if name.endswith("partial")]


def test_settings_that_change_what_git_prints_do_not_break_an_undo(repo):
    repo.watch()
    repo.edit("new.py", "x\n")
    repo.commit()
    headers, _, message = repo.git("cat-file", "commit", "HEAD").decode().partition("\n\n")
    signature = "gpgsig -----BEGIN PGP SIGNATURE-----\n \n AAAA\n -----END PGP SIGNATURE-----"
    (repo.path / ".git/signed").write_text(f"{headers}\n{signature}\n\n{message}")
    repo.git("reset", "--soft", repo.git("hash-object", "-t", "commit", "-w", ".git/signed").decode().strip())
    repo.git("config", "log.showSignature", "true")
    assert "HEAD has moved" in repo.run("undo", 1).err and not (repo.path / "new.py").exists()
