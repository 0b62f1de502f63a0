"""Who gets a note when hooks, and perhaps Talking Stick too, know the agents."""

import os

import pytest

from diffwalker.model.notes import Recipients
from diffwalker.rooms.builtin.activity import ASKING, ENDED, IDLE, WORKING
from tests.support.stick import CLAUDE, CODEX


def wait_reason(outbox, note):
    return outbox.do(outbox.sender.wait_reasons([note])).get(note.id)


def test_with_nobody_there_a_note_waits_for_anybody(outbox):
    noted = outbox.send()
    assert (noted.state, wait_reason(outbox, noted)) == ("noted", "no agent is listening")
    assert outbox.recipients() == Recipients(None, [], False)
    assert [note.id for note in outbox.waiting(CLAUDE)] == [noted.id]


@pytest.mark.parametrize(
    ("state", "words"),
    [
        (WORKING, "claude gets it at its next step"),
        (IDLE, "claude is done"),
        (ASKING, "claude is at a permission prompt"),
        (ENDED, "no agent is listening"),
    ],
)
def test_an_unread_note_says_what_holds_it_up_and_is_not_called_read(outbox, state, words):
    outbox.hook(CLAUDE, WORKING)
    sent = outbox.send(by=CLAUDE, ago=3600)
    outbox.hook(CLAUDE, state)
    assert (outbox.collected(sent.id).state, sent.delivered_to, wait_reason(outbox, sent)) == ("sent", CLAUDE, words)


def test_a_note_is_for_its_author_alone_while_that_agent_lives(outbox):
    outbox.hook(CLAUDE, IDLE)
    outbox.hook(CODEX, WORKING, "s2")
    sent = outbox.send(by=CLAUDE)
    assert outbox.recipients(CLAUDE) == Recipients(CLAUDE, [CODEX, CLAUDE], True)
    assert outbox.waiting(CODEX) == []
    outbox.hook(CLAUDE, ENDED)
    assert [note.id for note in outbox.waiting(CODEX)] == [sent.id]
    assert wait_reason(outbox, sent) == "codex gets it at its next step"


def test_a_chosen_recipient_keeps_its_note_even_after_leaving(outbox):
    outbox.hook(CLAUDE, IDLE)
    outbox.hook(CODEX, WORKING, "s2")
    sent = outbox.send(by=CODEX, to="claude")
    outbox.hook(CLAUDE, ENDED)
    assert (sent.delivered_to, outbox.waiting(CODEX), wait_reason(outbox, sent)) == (
        CLAUDE,
        [],
        "claude is not listening",
    )


def test_a_name_that_two_agents_share_is_refused(outbox):
    outbox.hook(CLAUDE, IDLE)
    outbox.hook("claude:00000002", IDLE, "s2")
    failed = outbox.send(to="claude")
    assert (failed.status, outbox.waiting()) == ("failed", [])
    assert "More than one" in failed.error


def test_a_hooked_agent_outside_the_talking_stick_room_gets_its_note_by_one_route(outbox, new_stick):
    new_stick.open_room(outbox.path, CODEX)
    new_stick.hand_to(CODEX)
    outbox.hook(CLAUDE, WORKING)
    sent = outbox.send(by=CLAUDE)
    assert (sent.status, sent.delivered_to, new_stick.calls()) == ("sent", CLAUDE, [])
    assert [note.id for note in outbox.waiting(CLAUDE)] == [sent.id]


def test_an_agent_in_both_rooms_is_one_recipient_with_one_route(outbox, new_stick):
    new_stick.open_room(outbox.path)
    new_stick.join("claude:99999999", harness_session_id="s1")
    outbox.hook(CLAUDE, WORKING, "s1")
    assert outbox.recipients(CLAUDE) == Recipients("claude:99999999", ["claude:99999999"], True)
    assert outbox.send(by=CLAUDE).delivered_to == "claude:99999999"
    assert (len(new_stick.messages()), outbox.waiting()) == (1, [])


def test_the_operators_own_change_goes_to_the_owner_but_never_to_the_operator(outbox, new_stick):
    new_stick.open_room(outbox.path, CODEX, "human:operator")
    new_stick.hand_to(CODEX)
    assert outbox.recipients("human:operator") == Recipients(CODEX, [CODEX], True)
    new_stick.hand_to("human:operator")
    assert outbox.recipients("human:operator") == Recipients(None, [CODEX], True)


def test_an_idle_codex_is_woken_once_and_a_working_one_not_at_all(outbox, tmp_path, monkeypatch):
    log, program = tmp_path / "woken", tmp_path / "bin" / "codex"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\necho "$1 $2" >> {log}\nexit 3\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    outbox.hook(CODEX, WORKING, "thread-1")
    outbox.send(by=CODEX)
    outbox.hook(CODEX, IDLE, "thread-1")
    outbox.save(by=CODEX)
    assert outbox.send(by=CODEX).state == "sent"
    assert log.read_text() == "queue --thread=thread-1\n"


def test_the_start_of_an_id_tells_two_sessions_of_one_harness_apart(outbox):
    outbox.hook("claude:1a2b0000", IDLE)
    outbox.hook("claude:9f000000", IDLE, "s2")
    assert outbox.send(to="claude:1a2b").delivered_to == "claude:1a2b0000"


def test_only_notes_whose_agent_has_gone_are_redirected(outbox):
    outbox.hook(CLAUDE, IDLE)
    outbox.hook(CODEX, WORKING, "s2")
    stranded, waiting = outbox.send(to="claude"), outbox.send(by=CODEX)
    outbox.hook(CLAUDE, ENDED)
    outbox.do(outbox.sender.redirect("bob"))
    assert outbox.flush() == []
    assert [(each.id, each.recipient) for each in outbox.waiting()] == [(waiting.id, CODEX), (stranded.id, "bob")]
    assert outbox.get(stranded.id).delivered_to == "bob"
