"""When and how a hook gives notes to its agent."""

import json
import os
import re
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from diffwalker.agents.answer import LIMIT_BYTES, pack, text_of
from diffwalker.rooms.builtin.database import room_path
from diffwalker.rooms.builtin.mailbox import Message
from tests.agents.players import Agent

STOPPING_HARNESSES = ("claude", "codex", "gemini")


@pytest.mark.parametrize("harness", [*STOPPING_HARNESSES, "opencode"])
def test_note_comes_once_after_any_tool_and_at_a_prompt(room, folder, harness):
    agent = Agent(harness, folder)
    for event, fields in (("PostToolUse", agent.call("Read", {})), ("UserPromptSubmit", {"prompt": "Go on"})):
        room.post(f"Note for {event}", to=agent)
        answer = agent.send(event, **fields)

        assert list(answer) == ["hookSpecificOutput"]
        context = answer["hookSpecificOutput"].pop("additionalContext")
        assert context.endswith(f"\n\nNote for {event}")
        assert answer["hookSpecificOutput"] == {"hookEventName": json.loads(agent.payload(event))["hook_event_name"]}
        assert agent.send(event, **fields) == {}
    assert room.readers() == [agent.id, agent.id]


@pytest.mark.parametrize("harness", STOPPING_HARNESSES)
def test_note_extends_a_turn_once(room, folder, harness):
    agent = Agent(harness, folder)
    room.post("Not yet", to=agent)

    answer = agent.send("Stop", stop_hook_active=False)
    assert answer.pop("reason").endswith("Not yet") and answer == {"decision": "block"}
    assert room.state(agent) == "working"
    assert agent.send("Stop", stop_hook_active=False) == {}
    assert room.state(agent) == "idle"


def test_stop_does_not_loop_when_a_note_cannot_be_marked_read(room, claude):
    room.post("Stuck", to=claude)
    with closing(sqlite3.connect(room_path())) as database:
        database.execute("CREATE TRIGGER full BEFORE UPDATE OF read_at ON notes BEGIN SELECT raise(FAIL, 'full'); END")

    answers = [json.loads(claude.start("Stop").communicate()[0]) for _ in range(3)]

    assert [answer.get("decision") for answer in answers] == ["block", None, None]
    assert room.readers() == [None]


def test_note_waits_through_events_whose_answer_the_model_would_not_see(room, claude):
    room.post("Patience", to=claude)
    call = claude.shell()
    for event in ("SessionStart", "PreToolUse", "PermissionRequest", "StopFailure", "SessionEnd"):
        assert claude.send(event, **call) == {}
    assert claude.send("PostToolUse", **call, agent_id="a-subagent") == {}

    assert room.readers() == [None]


def test_note_that_could_not_be_written_out_stays_unread(room, claude):
    room.post("Again", to=claude)
    read_end, write_end = os.pipe()
    os.close(read_end)
    assert claude.start("UserPromptSubmit", stdout=write_end).wait() == 0
    os.close(write_end)

    assert room.readers() == [None]
    assert "Again" in claude.hears("UserPromptSubmit")


def test_hooks_running_at_once_hand_a_note_over_once(room, claude):
    claude.send("SessionStart")
    room.post("Only once")

    hooks = [claude.start("PostToolUse", **claude.shell()) for _ in range(6)]

    assert sum("Only once" in hook.communicate()[0] for hook in hooks) == 1


def test_note_for_one_agent_passes_to_another_only_when_it_has_left(room, claude, folder):
    codex = Agent("codex", folder)
    claude.send("SessionStart")
    room.post("Anyone", to=claude)
    assert codex.hears("Stop") == ""

    claude.send("SessionEnd")
    assert "Anyone" in codex.hears("Stop")


def test_note_from_before_a_reset_is_pushed_to_nobody(room, claude):
    room.post("Old")
    room.reset("second")

    assert claude.hears("UserPromptSubmit") == ""


def test_long_note_arrives_whole_in_order_and_for_one_agent(room, claude, folder):
    words = [f"wörd{number}" for number in range(2000)]
    room.post(" ".join(words))
    room.post("wörd2000", to=claude)

    answers = [claude.hears("PostToolUse")]
    assert room.readers() == [None, None]
    assert Agent("codex", folder).hears("PostToolUse") == ""
    answers += iter(lambda: claude.hears("Stop"), "")

    assert len(answers) == 3 and all(len(answer.encode()) <= LIMIT_BYTES for answer in answers)
    assert re.findall(r"wörd\d+", "".join(answers)) == [*words, "wörd2000"]
    assert room.readers() == [claude.id, claude.id]


def test_agent_that_inherits_a_half_delivered_note_gets_it_from_the_start(room, claude, folder):
    room.post("The start. " + "x " * LIMIT_BYTES, to=claude)
    claude.send("PostToolUse")
    claude.send("SessionEnd")

    assert "The start." in Agent("codex", folder).hears("PostToolUse")


@settings(max_examples=25)
@given(st.lists(st.tuples(st.text(min_size=1, max_size=8), st.integers(1, 4000)), max_size=4))
def test_any_notes_are_packed_within_the_limit_and_nothing_is_lost(patterns):
    notes = [Message(str(number), "me", text * times, {}, 0) for number, (text, times) in enumerate(patterns)]
    received = {note.id: "" for note in notes}
    while pieces := pack([note for note in notes if note.shown < len(note.message)], "me"):
        assert len(text_of(pieces).encode()) <= LIMIT_BYTES
        for piece in pieces:
            part = piece.note.message[piece.note.shown : piece.end]
            assert part and part in text_of(pieces)
            received[piece.note.id] += part
            piece.note.shown = piece.end

    assert received == {note.id: note.message for note in notes}
