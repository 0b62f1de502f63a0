"""What each agent is doing, what it is called, and what becomes of one that dies."""

import os
import subprocess
import sys
import time
from contextlib import closing

import pytest

from diffwalker.base import process
from diffwalker.base.database import connect
from diffwalker.base.paths import private_dir
from diffwalker.model.story import distinct_names
from diffwalker.rooms.builtin.database import room_path
from diffwalker.rooms.builtin.schema import ROOM
from diffwalker.story.agents import agents_in
from tests.agents.players import Agent, Room
from tests.support.waiting import wait_for


def states(folder):
    return [(agent.name, agent.state) for agent in agents_in(folder.path, 0)]


def test_state_its_start_the_prompt_and_the_pane(folder, monkeypatch):
    Room(folder.path)
    monkeypatch.setenv("TMUX_PANE", "%7")
    monkeypatch.setenv("TMUX", f"{folder.path}/a,b,123,0")
    claude = Agent("claude", folder)

    claude.send("UserPromptSubmit", prompt="Fix it")
    (began,) = agents_in(folder.path, 0)
    claude.send("PreToolUse", **claude.shell())
    (running,) = agents_in(folder.path, 0)
    assert (running.since, running.command) == (began.since, "make")
    assert (began.state, began.prompt, began.pane, began.tmux_socket) == (
        "working",
        "Fix it",
        "%7",
        f"{folder.path}/a,b",
    )

    claude.send("PermissionRequest", tool_name="AskUserQuestion")
    (waiting,) = agents_in(folder.path, 0)
    assert (waiting.state, waiting.waiting_for) == ("waiting", "a question") and waiting.since > began.since
    for event, state in (("Stop", "done"), ("SessionEnd", "gone")):
        claude.send(event)
        assert states(folder) == [("claude", state)]
    assert agents_in(folder.path, waiting.since + 1000) == []


def test_killed_agent_is_gone_and_its_notes_pass_on(watched):
    first, second = Agent("codex", watched, "first"), Agent("claude", watched, "second")
    first.send("UserPromptSubmit", prompt="Edit")
    row = first.writes("a.py", "by the first\n")
    harness = first.in_own_process("UserPromptSubmit", prompt="Go on")
    watched.run("annotate", row["change_seq"], "-m", "Before its end")
    assert states(watched) == [("codex", "working")]

    harness.kill()
    wait_for(lambda: states(watched) == [("codex", "gone")])
    second.send("SessionStart")
    watched.run("annotate", row["change_seq"], "-m", "After its end")

    heard = second.hears("UserPromptSubmit", prompt="Take over")
    assert "Before its end" in heard and "After its end" in heard


def test_agent_that_was_taken_for_gone_goes_on_in_the_same_turn(watched, claude):
    claude.in_own_process("UserPromptSubmit", prompt="Go on").kill()
    wait_for(lambda: states(watched) == [("claude", "gone")])

    claude.writes("a.py", "new\n")

    assert [(turn["prompt"], turn["files"]) for turn in watched.json("turns")] == [("Go on", ["a.py"])]


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's /proc")
def test_agent_works_again_as_soon_as_an_allowed_command_runs(watched, claude):
    watched.spawn("60", program="sleep")  # Older than the prompt, so no sign of anything.
    claude.send("PreToolUse", **claude.shell("sleep 60"))
    claude.send("PermissionRequest", tool_name="Bash")
    watched.json("turns")
    assert states(watched) == [("claude", "waiting")]

    watched.spawn("60", program="sleep")

    wait_for(lambda: states(watched) == [("claude", "working")])
    assert watched.edit("by_the_command.txt", "x\n")["attributed_to"] == claude.id


def test_annotate_in_the_shell_of_an_agent_with_no_session_variable_is_signed(watched):
    gemini = Agent("gemini", watched)
    row = gemini.writes("a.py", "mine\n")

    (note,) = watched.json("annotate", row["change_seq"], "-m", "See this", env={"GEMINI_CLI": "1"})

    assert note["author"] == gemini.id and gemini.send("Stop") == {}


def test_agent_whose_hooks_run_through_a_passing_program_is_not_taken_for_dead(folder):
    Room(folder.path)
    claude = Agent("claude", folder)
    wrapper = "import subprocess; subprocess.run(['diffwalker', 'hook', 'claude'])"

    for event in ("UserPromptSubmit", "PreToolUse", "PostToolUse"):
        folder.run("-c", wrapper, program=sys.executable, stdin=claude.payload(event, **claude.shell()))

    assert states(folder) == [("claude", "working")]


def test_process_is_found_without_proc_and_a_reused_id_is_not_mistaken_for_it(monkeypatch):
    script = (
        "from diffwalker.base import process as p; p._status = lambda pid: []; print(p.calling_program('none', True))"
    )
    shell = subprocess.run(["sh", "-c", '"$0" -c "$1"; true', sys.executable, script], capture_output=True, text=True)
    pid, started, namespace = shell.stdout.removesuffix("\n").split(" ")

    assert (int(pid), started) == (os.getpid(), "")
    if sys.platform == "linux":
        assert process.has_ended(f"{pid} 1 {namespace}") and not process.has_ended("999999999 1 pid:[1]")


def test_sessions_of_one_harness_get_distinct_names():
    ids = ["claude:1a2b3c4d", "claude:1a2b9999", "claude:ffff0000", "codex:1a2b3c4d"]

    assert [distinct_names(ids)[agent] for agent in ids] == ["claude:1a2b3", "claude:1a2b9", "claude:ffff", "codex"]


@pytest.mark.parametrize("has_details", [False, True])
def test_room_of_format_1_is_migrated_with_its_agents(folder, has_details):
    private_dir()
    who = (str(folder.path), "codex:1a2b3c4d")
    with closing(connect(room_path(), ROOM[:1])) as room:
        room.execute("INSERT INTO rooms VALUES (?, 'old')", who[:1])
        room.execute("INSERT INTO members VALUES (?, ?, 'codex', 's', 'asking', ?, NULL, NULL)", (*who, time.time()))
        if has_details:
            columns = "state, state_since, waiting_for, process, hook_file, pane, tmux_socket, command_word"
            room.execute(f"CREATE TABLE member_details (workspace, agent_id, {columns})")
            room.execute(
                "INSERT INTO member_details VALUES (?, ?, 'asking', 5, 'Bash', '', 'codex', '%1', 's', '')", who
            )

    Agent("claude", folder).send("UserPromptSubmit", prompt="Hello")

    codex, claude = agents_in(folder.path, 0)
    assert (codex.state, claude.prompt) == ("waiting", "Hello")
    assert ((codex.since, codex.waiting_for, codex.pane) == (5, "Bash", "%1")) == has_details
