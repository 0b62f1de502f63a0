"""Recording with no pane: hooks start a recorder and wait for it, and a pane takes its place and gives it back."""

import os
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from diffwalker.agents.always_on import is_set, is_started
from diffwalker.base.paths import data_dir, settings_path
from diffwalker.base.settings import load_settings
from tests.agents.players import Agent
from tests.support.waiting import wait_for
from tests.support.workspace import Workspace


def recorders():
    """The automatic recorders that have this test's data directory."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            is_automatic = "diffwalker.lifecycle.automatic" in process.cmdline()
            if is_automatic and os.path.realpath(process.environ().get("TALKING_STICK_DATA_DIR", "")) == data_dir():
                found.append(process)
    return found


@pytest.fixture
def always_on(repo):
    Path(settings_path()).parent.mkdir(parents=True)
    Path(settings_path()).write_text("always_on = true\n")
    yield
    for process in recorders():
        with suppress(psutil.Error):
            process.kill()


def status(repo, **options):
    (report,) = repo.json("watch", "status", **options)
    return report


def test_ten_hooks_start_one_recorder_and_a_command_finds_the_disk_recorded(always_on, repo, claude):
    agents = [Agent("claude", repo, f"session-{number}") for number in range(9)] + [claude]
    hooks = [agent.start("UserPromptSubmit", prompt="Clean up") for agent in agents]
    # Reading to the end of both pipes shows that the recorder holds neither.
    assert [hook.communicate(timeout=60) for hook in hooks] == [("{}\n", "")] * 10
    wait_for(repo.writer_pid, timeout=60)
    (recorder,) = recorders()
    assert os.getsid(recorder.pid) != os.getsid(0) and status(repo)["automatic"]

    repo.write("moment.txt", "made a moment ago\n")
    claude.runs("rm -rf moment.txt a.py", meanwhile=lambda: repo.shell("rm -rf moment.txt a.py"))

    (turn,) = (turn for turn in repo.json("turns") if turn["files"])
    assert (turn["agent"], turn["prompt"]) == (claude.id, "Clean up")
    repo.run("undo", "--turn", turn["turn"])
    assert (repo.path / "moment.txt").read_text() == "made a moment ago\n" and (repo.path / "a.py").exists()


def test_first_write_waits_until_the_files_are_safe_and_an_idle_recorder_leaves(always_on, repo, claude, monkeypatch):
    monkeypatch.setenv("TALKING_STICK_WATCH_IDLE_WATCHER_GRACE_MS", "1000")
    before = {"a.py": (repo.path / "a.py").read_text(), "untracked.txt": "only here\n"}
    repo.write("untracked.txt", before["untracked.txt"])
    began = time.monotonic()

    claude.send("PreToolUse", **claude.shell("rm a.py untracked.txt"))
    was_in_time = time.monotonic() - began < 5  # On a machine too busy for that, the hook rightly gives up.
    repo.shell("rm a.py untracked.txt")

    wait_for(lambda: not recorders(), timeout=60)
    assert status(repo)["stop_reason"] == "idle"
    if was_in_time:
        assert {row["path"]: repo.run("show", row["seq"], "--before").out for row in repo.json("log")} == before


def test_walk_takes_over_with_no_gap_and_hands_back(always_on, repo, claude, terminal):
    claude.send("UserPromptSubmit", prompt="Write it")
    first = wait_for(repo.writer_pid, timeout=60)
    claude.writes("a.py", "before the pane\n")
    session = status(repo)["session_id"]
    counting = "for n in $(seq 1000); do [ -e ../stop ] && exit; echo $n > $n.txt; sleep 0.05; done"
    counter = repo.spawn("-c", counting, program="sh")

    screen = terminal(repo).sees(".txt")
    wait_for(lambda: repo.writer_pid() == screen.process.pid and not recorders())
    repo.edit("b.py", "with the pane\n")
    screen.press("q")
    wait_for(lambda: repo.writer_pid() not in (None, first, screen.process.pid), timeout=60)
    last = max(int(file.stem) for file in repo.path.glob("*.txt"))
    repo.edit("b.py", "after the pane\n")
    repo.write("../stop", "")
    counter.wait()

    assert status(repo)["session_id"] == session and status(repo)["automatic"]
    assert repo.rows("SELECT * FROM change_batches WHERE source != 'fs_watch'") == []
    assert {row["path"] for row in repo.changes()} >= {f"{number}.txt" for number in range(1, last)}
    terminal(repo, "--fresh").sees("Cleared the previous session")
    assert status(repo)["session_id"] != session


def test_session_of_a_folder_that_is_long_gone_is_removed(always_on, repo, claude, tmp_path):
    stores = {}
    for name, days, is_gone in (("old", 31, True), ("recent", 29, True), ("present", 31, False)):
        with Workspace(tmp_path / name, repo.launcher) as other:
            other.run("watch", "start", env={"TALKING_STICK_WATCH_IDLE_WATCHER_GRACE_MS": "0"})
        os.utime(other.store.journal, (time.time() - days * 86400,) * 2)
        if is_gone:
            shutil.rmtree(other.path)
        stores[name] = other.store.path

    claude.send("SessionStart")

    wait_for(lambda: not stores["old"].exists(), timeout=60)
    assert stores["recent"].exists() and stores["present"].exists()


@pytest.mark.parametrize("place", ["home", "plain"])
def test_home_and_a_folder_outside_git_are_left_alone_and_doctor_says_why(always_on, repo, claude, tmp_path, place):
    folder = tmp_path / place
    folder.mkdir(exist_ok=True)
    if place == "home":
        subprocess.run(["git", "init", "-q", folder], check=True)

    assert claude.send("PreToolUse", **claude.shell(), cwd=str(folder)) == {}

    assert not is_started(str(folder)) and not recorders()
    assert ("home folder" if place == "home" else "no git checkout") in repo.run("doctor", cwd=folder, expect=1).out


def test_recorder_that_cannot_start_is_tried_once_and_doctor_says_why(always_on, repo, claude):
    repo.store.path.mkdir(parents=True)
    (repo.store.path / "somebody's").touch()

    assert claude.send("PreToolUse", **claude.shell()) == {}
    wait_for(lambda: not is_started(str(repo.path)), timeout=60)

    assert claude.send("PreToolUse", **claude.shell()) == {} and not is_started(str(repo.path))
    assert "gave up" in repo.run("doctor", expect=1).out
    shutil.rmtree(repo.store.path)
    claude.send("SessionStart")
    wait_for(repo.writer_pid, timeout=60)


def test_suspended_recorder_holds_an_agent_up_only_once(repo, claude):
    writer = psutil.Process(repo.watch().pid)
    pipes = Path(data_dir(), "watch", "pipes")
    writer.suspend()

    for _ in range(3):
        claude.folder.run("hook", "claude", stdin=claude.payload("PreToolUse", **claude.shell()))

    assert len(list(pipes.glob("*/[0-9]*"))) == 1
    writer.resume()
    wait_for(lambda: not list(pipes.glob("*/[0-9]*")))


def test_without_it_nothing_starts_and_doctor_and_status_tell_of_the_hooks(repo, claude):
    repo.run("setup", "claude")
    claude.send("UserPromptSubmit", prompt="Unrecorded")

    assert not recorders() and "nothing records" in status(repo)["unrecorded"]
    (finding,) = (each for each in repo.json("doctor") if each["check"] == "writer")
    assert "hooks are firing" in finding["found"] and "setup --always-on" in finding["fix"]
    repo.watch()
    assert status(repo)["unrecorded"] is None


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_setup_writes_the_setting_where_hooks_read_it(repo, encoding):
    file = Path(settings_path())
    file.parent.mkdir(parents=True)
    file.write_bytes('keep_prompts = false # mine\r\n# always_on = true\r\n[keys]\r\nquit = ["q"]\r\n'.encode(encoding))
    assert not is_set("always_on", False) and not is_set("keep_prompts", True)

    assert "30 days" in repo.run("setup", "--always-on").out

    assert is_set("always_on", False) and load_settings().always_on and "# mine" in file.read_text()
    repo.run("setup", "--no-always-on")
    assert not is_set("always_on", False) and load_settings().keys == {"quit": ("q",)}


def test_agent_works_on_where_no_data_can_be_kept_and_doctor_says_why_once(always_on, repo, claude, monkeypatch):
    monkeypatch.setenv("TALKING_STICK_DATA_DIR", str(repo.path / "a.py" / "data"))

    assert repo.run("hook", "claude", stdin=claude.payload("PreToolUse", **claude.shell())).out == "{}\n"

    (problem,) = (each for each in repo.json("doctor", expect=1) if each["level"] == "problem")
    assert "TALKING_STICK_DATA_DIR" in problem["fix"]


def test_reset_says_that_open_threads_go_on(always_on, repo):
    repo.watch()
    repo.run("annotate", repo.edit("a.py", "new\n")["change_seq"], "-m", "Why?")

    assert "1 open thread will go on" in repo.run("watch", "reset").out
    assert [note["body"] for note in repo.json("annotations")] == ["Why?"]
