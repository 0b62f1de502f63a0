"""What hooks record: members, turns and the windows of tool calls."""

import os
import sqlite3
from contextlib import closing

import pytest

from diffwalker.rooms.builtin.database import room_path
from tests.agents.players import Agent, Room


def test_a_session_is_followed_from_start_to_end(room, agent):
    edit = agent.edit("src/new.py")
    steps = [
        ("SessionStart", {}, "idle"),
        ("UserPromptSubmit", {"prompt": "  Fix\nthe parser "}, "working"),
        ("PreToolUse", edit, "working"),
        ("PermissionRequest", {}, "asking"),
        ("PostToolUse", edit, "working"),
        ("Stop", {}, "idle"),
        ("SessionEnd", {}, "ended"),
    ]
    for event, fields, state in steps:
        assert agent.send(event, **fields) == {}
        assert room.state(agent) == state, event

    [call] = room.calls()
    assert (call.agent_id, call.kind, call.paths) == (agent.id, "edit", {"src/new.py"})
    assert (call.turn_title, call.harness_session) == ("Fix the parser", agent.session)
    assert call.call_id == edit.get("tool_use_id", call.call_id) and call.started_at < call.ended_at


def test_patch_names_every_file_but_none_from_its_content(room, folder):
    codex = Agent("codex", folder)
    patch = (
        "*** Begin Patch\r\n*** Update File: a.py\r\n*** Move to: src/a b.py\n@@\n+*** Add File: decoy.py\n"
        f" *** Delete File: decoy.py\n*** Delete File: {folder.path}/b.py\n*** Add File: ../outside.py\n*** End Patch"
    )
    codex.send("PostToolUse", **codex.call("apply_patch", {"command": patch}))
    codex.send("PostToolUse", **codex.shell(f"echo '\n{patch}'"))

    assert [call.paths for call in room.calls()] == [{"a.py", "src/a b.py", "b.py"}, set()]


def test_paths_follow_links_and_keep_bytes_that_are_not_text(room, claude, folder, tmp_path):
    folder.shell("mkdir real; ln -s real linked; ln -s a.py alias.py")
    (tmp_path / "door").symlink_to(folder.path)
    for name in ("linked/x.py", "alias.py", "../door/b.py", os.fsdecode(b"caf\xe9.py")):
        claude.send("PostToolUse", **claude.edit(name))

    expected = [{"real/x.py"}, {"alias.py", "a.py"}, {"b.py"}, {os.fsdecode(b"caf\xe9.py")}]
    assert [call.paths for call in room.calls()] == expected


def test_edit_from_outside_is_recorded_in_each_workspace_around_the_file(room, claude, folder, tmp_path):
    inner, unrelated = Room(folder.path / "inner"), Room(f"{folder.path}-too")
    elsewhere = {"cwd": str(tmp_path / "home")}

    claude.send("PostToolUse", **claude.edit("inner/x.py"), **elsewhere)
    claude.send("PostToolUse", **claude.shell(), **elsewhere)
    inner.post("Why x?", to=claude)

    assert [call.paths for call in room.calls()] == [{"inner/x.py"}]
    assert [call.paths for call in inner.calls()] == [{"x.py"}]
    assert unrelated.member(claude) is None
    assert "Why x?" in claude.hears("Stop", **elsewhere)


def test_failed_edit_is_forgotten_but_a_failed_command_still_ran(room, claude, folder):
    gemini = Agent("gemini", folder)
    ends = [
        (claude, claude.edit("a.py"), "PostToolUseFailure", {}),
        (claude, claude.shell("interrupted"), "PostToolUseFailure", {"is_interrupt": True}),
        (gemini, gemini.edit("a.py"), "PostToolUse", {"tool_response": {"error": {"message": "No match"}}}),
        (claude, claude.shell("exit 1"), "PostToolUseFailure", {"is_interrupt": False}),
    ]
    for sender, call, event, outcome in ends:
        sender.send("PreToolUse", **call)
        sender.send(event, **call, **outcome)

    assert [(call.command, call.unconfirmed) for call in room.calls()] == [("interrupted", True), ("exit 1", False)]
    assert all(call.ended_at and call.folder == str(folder.path) for call in room.calls())


def test_replacing_text_in_a_missing_file_names_no_file(room, claude, folder):
    for name in ("a.py", "missing.py"):
        claude.send("PreToolUse", **claude.call("Edit", {"file_path": str(folder.path / name), "old_string": "x"}))

    assert [call.paths for call in room.calls()] == [{"a.py"}]


def test_command_from_outside_counts_where_it_names_or_has_entered(room, claude, folder, tmp_path):
    commands = ["ls workshop", "cd work && make", "./build.sh", "sed -i s/a/b/ '../work/a.py'", "ls"]
    for command, cwd in zip(commands, [tmp_path] * 3 + [tmp_path / "home"] * 2, strict=True):
        claude.send("PostToolUse", **claude.shell(command), cwd=str(cwd))

    assert [call.command for call in room.calls()] == commands[1:4]


def test_refused_call_never_counts_even_when_the_agent_works_on(room, agent):
    agent.send("PreToolUse", **agent.shell("rm -r src"))
    assert len(room.calls()) == 1
    agent.send("PermissionRequest")
    assert room.calls() == []

    agent.send("PreToolUse", **agent.edit("a.py"))
    assert [call.kind for call in room.calls()] == ["edit"]
    agent.send("Stop")
    assert room.calls() == []


@pytest.mark.parametrize(("timing", "seconds"), [({"duration_ms": 20_000}, 21), ({}, 5)])
def test_time_at_a_permission_prompt_is_not_part_of_the_call(room, claude, timing, seconds):
    call = claude.shell()
    claude.send("PreToolUse", **call)
    claude.send("PermissionRequest")
    with closing(sqlite3.connect(room_path())) as database, database:
        database.execute("UPDATE tool_calls SET started_at = started_at - 300")
    claude.send("PostToolUse", **call, **timing)

    [recorded] = room.calls()
    assert recorded.ended_at - recorded.started_at == pytest.approx(seconds)


def test_gemini_calls_are_paired_without_ids(room, folder):
    gemini = Agent("gemini", folder)
    gemini.send("PreToolUse", **gemini.edit("a.py"))
    gemini.send("PreToolUse", **gemini.edit("b.py"))
    gemini.send("PostToolUse", **gemini.call("write_file", {"file_path": "a.py", "content": "changed by the user"}))

    assert [(call.paths, call.ended_at is None) for call in room.calls()] == [({"a.py"}, False), ({"b.py"}, True)]


def test_subagent_in_the_background_leaves_its_parent_idle(room, claude):
    claude.send("Stop")
    claude.send("PreToolUse", **claude.edit("a.py"), agent_id="a-subagent")

    assert room.state(claude) == "idle"
    assert [call.agent_id for call in room.calls()] == [claude.id]


def test_compaction_does_not_make_a_working_agent_idle(room, claude):
    claude.send("UserPromptSubmit", prompt="Go")
    claude.send("SessionStart", source="compact")

    assert room.state(claude) == "working"
