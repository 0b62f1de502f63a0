"""Waking an idle agent: the waiter that Claude Code and OpenCode keep, and Codex's command."""

import json
import subprocess
import time
from contextlib import closing

import pytest

from diffwalker.agents.answer import WAKE_PROMPT
from diffwalker.agents.recording import record_interruption
from diffwalker.agents.waiter import Transcript
from diffwalker.base.times import to_iso
from diffwalker.notes.wake import wake_command
from diffwalker.rooms.builtin.database import open_room
from tests.support.waiting import wait_for

INTERRUPTED = {"type": "text", "text": "[Request interrupted by user for tool use]"}


@pytest.fixture(autouse=True)
def interactive_claude(sealed_environment, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_ENTRYPOINT", "cli")


def posted_waiter(room, agent, event="Stop", **options):
    earlier = (room.member(agent) or {}).get("waiter")
    waiter = agent.start(event, "--wait", **options)
    wait_for(lambda: (room.member(agent) or {}).get("waiter") != earlier)
    return waiter


def outcome(waiter):
    complaint = waiter.communicate()[1]
    return waiter.returncode, complaint.strip()


def test_note_wakes_an_idle_agent_and_is_read_only_in_the_turn_that_follows(room, claude):
    claude.send("Stop")
    waiter = posted_waiter(room, claude)
    room.post("Wake up", to=claude)

    assert outcome(waiter) == (2, WAKE_PROMPT)
    assert room.readers() == [None]
    assert "Wake up" in claude.hears("UserPromptSubmit", prompt=WAKE_PROMPT)


def test_note_wakes_only_once_and_a_newer_waiter_ends_the_older(room, claude):
    room.post("Ignored", to=claude)
    assert outcome(posted_waiter(room, claude))[0] == 2

    older = posted_waiter(room, claude)
    newer = posted_waiter(room, claude)
    assert outcome(older) == (0, "")
    claude.send("SessionEnd")
    assert outcome(newer) == (0, "")


@pytest.mark.parametrize(
    ("last_event", "waiting_since"), [("PermissionRequest", "Stop"), ("SessionStart", "SessionStart")]
)
def test_no_wake_at_a_permission_prompt_or_for_a_stray_note_at_start(room, claude, last_event, waiting_since):
    claude.send(last_event)
    room.post("For anybody")
    waiter = posted_waiter(room, claude, waiting_since)

    claude.send("SessionEnd")
    assert outcome(waiter) == (0, "")


def transcript_line(part, at):
    return json.dumps({"type": "user", "message": {"content": [part]}, "timestamp": to_iso(at)}) + "\n"


def test_interrupted_agent_becomes_idle_and_its_command_stops_counting(room, claude, tmp_path):
    transcript = tmp_path / "transcript.jsonl"
    waiter = posted_waiter(room, claude, "UserPromptSubmit", transcript_path=str(transcript))
    claude.send("UserPromptSubmit", prompt="Go")
    claude.send("PreToolUse", **claude.shell())
    room.post("Do this instead", to=claude)

    transcript.write_text(transcript_line(INTERRUPTED, time.time()))

    assert outcome(waiter) == (2, WAKE_PROMPT)
    assert [(call.unconfirmed, call.ended_at is None) for call in room.calls()] == [(True, False)]


def test_interruption_of_an_earlier_turn_changes_nothing(room, claude):
    claude.send("UserPromptSubmit", prompt="The next thing")
    with closing(open_room()) as database:
        record_interruption(database, claude.id, time.time() - 600)

    assert room.state(claude) == "working"


def test_only_a_new_whole_message_counts_as_an_interruption(tmp_path):
    path = tmp_path / "transcript.jsonl"
    path.write_text(transcript_line(INTERRUPTED, 1))
    transcript = Transcript(str(path))
    quoted = transcript_line({"type": "tool_result", "content": INTERRUPTED["text"]}, 2)
    line = transcript_line(INTERRUPTED, 3)

    for text, expected in ((f"{quoted}{INTERRUPTED['text']}\n{line[:-9]}", None), (line[-9:], 3), ("", None)):
        with path.open("a") as file:
            file.write(text)
        assert transcript.interrupted_at() == expected


def test_prompt_adds_no_second_waiter(room, claude):
    waiter = posted_waiter(room, claude)

    assert outcome(claude.start("UserPromptSubmit", "--wait")) == (0, "")
    assert room.member(claude)["waiter"] == waiter.pid


def test_waiter_reports_a_killed_harness_as_gone_and_leaves_its_notes_unread(room, claude):
    harness = posted_waiter(room, claude, program=("sh", "-c", 'diffwalker "$@"; exit', "sh"))

    harness.kill()
    wait_for(lambda: room.state(claude) == "ended")
    room.post("Too late", to=claude)
    assert harness.communicate()[1] == "" and room.readers() == [None]


def test_waiter_does_not_keep_a_one_shot_claude_alive(room, claude, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_ENTRYPOINT", "sdk-cli")

    assert outcome(claude.start("Stop", "--wait")) == (0, "")


def test_waiter_leaves_at_once_in_a_folder_with_no_session(room, claude, tmp_path):
    assert outcome(claude.start("Stop", "--wait", cwd=str(tmp_path))) == (0, "")


def test_only_codex_is_woken_by_a_command(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert wake_command("codex", "thread") is None

    (tmp_path / "codex").write_text('#!/bin/sh\nprintf "%s\\n" "$@"')
    (tmp_path / "codex").chmod(0o755)
    words = subprocess.check_output(wake_command("codex", "-a b"), text=True).splitlines()
    assert words == ["queue", "--thread=-a b", f"--message={WAKE_PROMPT}"]
    assert [wake_command(harness, "thread") for harness in ("claude", "gemini", "opencode")] == [None] * 3
