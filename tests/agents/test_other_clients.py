"""Clients that run the hooks in Claude Code's settings."""

import json

import pytest

from tests.agents.players import Agent


@pytest.fixture
def copilot(folder, monkeypatch):
    monkeypatch.setenv("COPILOT_CLI", "1")
    return Agent("copilot", folder)


def through(hook_file, agent, event, *options, **fields):
    return json.loads(agent.folder.run("hook", hook_file, *options, stdin=agent.payload(event, **fields)).stdout)


def test_copilot_is_credited_and_gets_notes_only_where_they_reach_its_model(room, copilot, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_ENTRYPOINT", "cli")
    room.post("Rename it")

    assert through("claude", copilot, "UserPromptSubmit", prompt="Go") == {}
    assert through("claude", copilot, "UserPromptSubmit", "--wait", prompt="Go") == {}
    assert room.readers() == [None]
    answer = through("claude", copilot, "PostToolUse", **copilot.edit("a.py"))

    assert list(answer) == ["additionalContext"] and answer["additionalContext"].endswith("Rename it")
    assert room.readers() == [copilot.id]
    assert [(call.agent_id, call.paths) for call in room.calls()] == [(copilot.id, {"a.py"})]


@pytest.mark.parametrize("files", [("claude", "copilot"), ("copilot", "claude")])
def test_copilot_with_both_hook_files_is_recorded_once(room, copilot, files):
    for event, fields in (("UserPromptSubmit", {}), ("PreToolUse", copilot.shell()), ("PostToolUse", copilot.shell())):
        for file in files:
            through(file, copilot, event, **fields)
    through("copilot", copilot, "PermissionRequest")

    assert [call.turn_id for call in room.calls()] == [1] and room.state(copilot) == "asking"


def test_claude_code_that_copilot_started_is_claude_code(room, copilot, claude, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", claude.session)

    claude.send("SessionStart")

    assert room.member(claude) and not room.member(copilot)


def test_cursor_is_neither_credited_as_claude_nor_given_notes(room, claude):
    room.post("Not for Cursor")

    assert claude.send("PostToolUse", **claude.edit("a.py"), conversation_id="c1", cursor_version="1") == {}
    assert room.readers() == [None] and room.calls() == []
