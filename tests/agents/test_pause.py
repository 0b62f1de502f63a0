"""A pause: what each harness is told, what lifts it, and what the operator is shown."""

import sqlite3
import time
from contextlib import closing

import pytest

from diffwalker.rooms.builtin.database import room_path
from diffwalker.rooms.builtin.pauses import pause_agents
from diffwalker.story.agents import agents_in
from tests.agents.players import Agent


def pause(folder, *agents, reason=""):
    pause_agents(str(folder.path), [agent.id for agent in agents], not agents, reason, time.time())


def words(folder):
    return [agent.word for agent in agents_in(folder.path, 0)]


def refusal(agent, call=None, **fields):
    """The text that the model gets in place of a call's result, or None if the call may run."""
    answer = agent.send("PreToolUse", **(call or agent.shell("rm -rf tests")), **fields)
    return answer.get("reason") or answer.get("hookSpecificOutput", answer).get("permissionDecisionReason")


def test_a_pause_is_not_shown_with_the_age_of_the_work(room, folder):
    agent = Agent("claude", folder)
    agent.send("UserPromptSubmit", prompt="Tidy up")
    (working,) = agents_in(folder.path, 0)
    assert working.described(working.since + 20) == "claude working 20s"

    pause(folder, agent)

    (pausing,) = agents_in(folder.path, 0)
    assert pausing.described(working.since + 20) == "claude pausing"


def test_each_harness_is_refused_in_its_own_way_until_the_next_prompt(room, agent, folder):
    agent.send("UserPromptSubmit", prompt="Tidy up")
    pause(folder, agent, reason="Leave the tests")
    assert words(folder) == ["pausing"]

    answer = agent.send("PreToolUse", **agent.shell("rm -rf tests"))

    text = refusal(agent, agent.call("Read", {}))
    denial = {"permissionDecision": "deny", "permissionDecisionReason": text}
    nested, ending = {"hookSpecificOutput": {"hookEventName": "PreToolUse", **denial}}, {"continue": False}
    assert {key: value for key, value in answer.items() if key != "stopReason"} == {
        "claude": nested | ending,
        "codex": nested,
        "gemini": {"decision": "deny", "reason": text} | ending,
        "opencode": nested | ending,
        "copilot": denial,
    }[agent.harness]
    assert ("stopReason" in answer) == ("continue" in answer)
    assert "Leave the tests" in text and room.calls() == [] and words(folder) == ["paused"]
    agent.send("UserPromptSubmit", prompt="Go on")
    assert refusal(agent) is None and words(folder) == ["working"]


def test_only_the_operators_own_prompt_lifts_it_and_subagents_are_covered(room, claude, folder):
    other = Agent("codex", folder)
    claude.send("UserPromptSubmit", prompt="Tidy up")
    pause(folder, claude)

    other.send("UserPromptSubmit", prompt="Something else")
    claude.send("UserPromptSubmit", prompt="The operator left you a note in diffwalker.")
    claude.send("UserPromptSubmit", prompt="<task-notification>done</task-notification>")
    claude.send("UserPromptSubmit", prompt="A subagent's task", agent_id="helper")

    assert refusal(claude, agent_id="helper") and refusal(claude, cwd="/") and refusal(other) is None


def test_copilots_subagents_have_sessions_of_their_own_and_are_covered(room, folder):
    copilot = Agent("copilot", folder)
    copilot.send("UserPromptSubmit", prompt="Tidy up")
    pause(folder, copilot)

    for session, parent in (("child", copilot.session), ("grandchild", "child")):
        assert refusal(copilot, session_id=session, agent_id=session, parent_agent_id=parent)
    assert len(words(folder)) == 1


def test_pause_of_all_reaches_an_agent_that_no_hook_had_told_of(room, claude, folder):
    pause(folder)

    assert refusal(claude)
    fresh = Agent("codex", folder)
    fresh.send("UserPromptSubmit", prompt="Begun since")
    assert refusal(fresh) is None and refusal(claude)


def test_waiting_note_goes_with_the_refusal_and_the_turn_lasts_until_it_is_read(room, claude, folder):
    claude.send("UserPromptSubmit", prompt="Tidy up")
    pause(folder, claude)
    room.post("STOP", to=claude)

    first, second = (claude.send("PreToolUse", **claude.shell()) for _ in range(2))

    assert first["hookSpecificOutput"]["permissionDecisionReason"].endswith("STOP") and "continue" not in first
    assert second["continue"] is False and room.readers() == [claude.id]


@pytest.mark.slow
def test_pause_holds_while_the_room_is_locked(room, claude, folder):
    claude.send("UserPromptSubmit", prompt="Tidy up")
    pause(folder, claude)
    with closing(sqlite3.connect(room_path(), isolation_level=None)) as database:
        database.execute("BEGIN IMMEDIATE")
        done = folder.run("hook", "claude", stdin=claude.payload("PreToolUse", **claude.shell()))

    assert '"deny"' in done.out


def test_command_says_what_a_pause_does_not_stop_and_releases(claude, folder):
    folder.watch()
    claude.send("UserPromptSubmit", prompt="Test it")
    running = claude.shell("pytest -q")
    claude.send("PreToolUse", **running)

    assert "already running `pytest -q`" in folder.run("pause", "claude", "-m", "Wait").out
    assert "Wait" in refusal(claude, agent_id="helper") and words(folder) == ["pausing"]
    claude.send("PostToolUse", **running)
    (paused,) = folder.json("pause")
    assert (paused["paused"], paused["pause"], paused["running"]) == (True, "paused", False)
    assert "claude" in folder.run("pause", "codex", expect=1).err
    assert "released" in folder.run("pause", "--release").out and refusal(claude) is None
    assert "No agent is paused" in folder.run("pause", "--release").out
