"""Delivery into a real Talking Stick database, through the stand-in `tt` in both releases."""

import shutil

import pytest

from diffwalker.base.process import is_running
from diffwalker.notes import sender
from tests.support.stick import CLAUDE, CODEX, OLD, SENDER, dead_process
from tests.support.waiting import wait_for

LONG_NOTE = " ".join(f"단어{number}" for number in range(900))


def send_step(stick):
    return "msg" if stick.version == OLD else "room"


def test_a_message_reaches_the_author_and_we_do_not_stay(outbox, stick):
    stick.open_room(outbox.path, CODEX, CLAUDE)
    stick.hand_to(CLAUDE)
    sent = outbox.send("--force; $(why)?", by=CODEX)
    (message,) = stick.messages()
    assert (sent.status, sent.delivered_to, message["to"]) == ("sent", CODEX, CODEX)
    assert message["body"].startswith(
        "[diff-walker] a.py:2 (change #1, batch #1)\n> - two\n> + TWO\n--force; $(why)?\n"
    )
    assert outbox.journal.execute("SELECT message_event_seq FROM annotations").fetchall() == [(message["seq"],)]
    assert stick.commands() == (["join", "msg", "leave"] if stick.version == OLD else ["room"])
    assert stick.members() == {CODEX, CLAUDE}
    assert outbox.waiting() == []


@pytest.mark.parametrize(("released_ago", "recipient"), [(60, CODEX), (600, CLAUDE)])
def test_an_old_change_goes_to_its_author_only_after_a_recent_turn(outbox, new_stick, released_ago, recipient):
    new_stick.open_room(outbox.path, CODEX, CLAUDE)
    new_stick.hand_to(CODEX, ago=4000)
    new_stick.hand_to(CLAUDE, ago=released_ago)
    assert outbox.send(by=CODEX, ago=3600).delivered_to == recipient


def test_with_no_owner_it_becomes_a_note_in_the_room(outbox, stick):
    stick.open_room(outbox.path, CODEX)
    noted = outbox.send("Anybody?")
    (note,) = stick.notes()
    assert (noted.status, noted.delivered_to) == ("noted", None)
    assert "Anybody?" in note["body"]
    assert stick.members() == {CODEX}


def test_a_room_with_nobody_active_is_not_joined(outbox, stick):
    stick.open_room(outbox.path)
    stick.join(CODEX, **dead_process())
    stick.join(CLAUDE, ago=5 * 3600)
    noted = outbox.send(by=CODEX)
    assert (noted.status, stick.calls()) == ("noted", [])
    assert [note.id for note in outbox.waiting()] == [noted.id]


def test_tt_is_not_told_whose_shell_we_were_started_from(outbox, new_stick, monkeypatch):
    inherited = {"CLAUDECODE", "CLAUDE_CODE_MESSAGING_SOCKET", "TT_HARNESS_AGENT_ID", "TT_ROOM", "CODEX_THREAD_ID"}
    for name in inherited:
        monkeypatch.setenv(name, "1")
    new_stick.open_room(outbox.path, CODEX)
    assert outbox.send(by=CODEX).status == "sent"
    for call in new_stick.calls():
        assert not inherited & call["environment"].keys()
        assert call["environment"]["TT_NO_AUTO_UPDATE"] == "1"


def test_a_long_note_cut_short_goes_on_with_its_next_part(outbox, stick):
    stick.open_room(outbox.path, CODEX)
    with stick.failing(f"after-{send_step(stick)}"):
        pending = outbox.send(LONG_NOTE, by=CODEX)
    assert (pending.status, len(stick.messages())) == ("pending", 1)
    assert "database is locked" in pending.error
    stick.join(CLAUDE)
    stick.hand_to(CLAUDE)
    assert outbox.flush() == []
    parts = [(message["to"], message["body"].partition("\n")[0][-13:]) for message in stick.messages()]
    assert parts == [(CODEX, f"(part {number} of 3)") for number in (1, 2, 3)]
    assert stick.members() == {CODEX, CLAUDE}


def test_a_note_that_was_stored_before_tt_failed_is_not_added_again(outbox, old_stick):
    old_stick.open_room(outbox.path, CODEX)
    with old_stick.failing("after-notes"):
        pending = outbox.send()
    assert pending.status == "pending"
    assert outbox.flush() == []
    assert (len(old_stick.notes()), old_stick.commands()) == (1, ["join", "notes", "leave"])


def test_a_recipient_who_leaves_in_mid_send_is_replaced(outbox, stick):
    stick.open_room(outbox.path, CODEX, CLAUDE)
    stick.hand_to(CLAUDE)
    note_id = outbox.save(by=CODEX)
    with stick.holding(f"before-{send_step(stick)}") as reached:
        flushing = outbox.start(outbox.sender.flush())
        reached()
        stick.remove(CODEX)
    assert flushing.result() == []
    assert [message["to"] for message in stick.messages()] == [outbox.get(note_id).delivered_to] == [CLAUDE]


def test_a_room_deleted_before_our_join_is_not_brought_back(outbox, stick):
    stick.open_room(outbox.path, CODEX)
    note_id = outbox.save()
    with stick.holding("before-join") as reached:
        flushing = outbox.start(outbox.sender.flush())
        reached()
        stick.delete_room()
    assert flushing.result() == []
    assert [note.id for note in outbox.waiting()] == [note_id]
    assert (outbox.room.sample().kind, stick.members()) == ("local", set())


def test_we_stay_rather_than_delete_the_room_and_leave_once_somebody_comes(outbox, old_stick):
    old_stick.open_room(outbox.path, CODEX)
    outbox.save()
    with old_stick.holding("after-notes") as reached:
        flushing = outbox.start(outbox.sender.flush())
        reached()
        old_stick.remove(CODEX)
    assert flushing.result() == []
    assert (old_stick.members(), len(old_stick.notes())) == ({SENDER}, 1)
    old_stick.join(CLAUDE)
    with outbox.running():
        wait_for(lambda: old_stick.members() == {CLAUDE})
    assert len(old_stick.notes()) == 1


def test_a_note_that_our_own_leave_deleted_is_kept_in_the_built_in_room(outbox, old_stick):
    old_stick.open_room(outbox.path, CODEX)
    note_id = outbox.save()
    with old_stick.holding("before-leave") as reached:
        flushing = outbox.start(outbox.sender.flush())
        reached()
        old_stick.remove(CODEX)
    assert flushing.result() == []
    assert (old_stick.notes(), [note.id for note in outbox.waiting()]) == ([], [note_id])


def test_an_unknown_recipient_fails_until_it_joins_and_the_operator_retries(outbox, new_stick):
    new_stick.open_room(outbox.path, CODEX)
    failed = outbox.send(to="claude")
    assert (failed.status, new_stick.messages()) == ("failed", [])
    assert CODEX in failed.error
    new_stick.join(CLAUDE)
    assert [note.id for note in outbox.flush()] == [failed.id]
    assert outbox.flush(retry=True) == []
    assert outbox.get(failed.id).delivered_to == CLAUDE


def test_a_missing_tt_is_retried_in_the_background_until_it_is_there(outbox, new_stick):
    new_stick.open_room(outbox.path, CODEX)
    new_stick.program.unlink()
    with outbox.running():
        note_id = outbox.save(by=CODEX)
        assert "not on PATH" in wait_for(lambda: outbox.get(note_id).error)
        new_stick.install()
        wait_for(lambda: outbox.get(note_id).status == "sent")
    assert (len(new_stick.messages()), outbox.get(note_id).error) == (1, None)


def test_a_slow_tt_holds_up_neither_the_loop_nor_replies(outbox, new_stick):
    new_stick.open_room(outbox.path, CODEX)
    first = outbox.send(by=CODEX)
    with outbox.running():
        with new_stick.holding("before-room") as reached:
            second = outbox.save(by=CODEX)
            pid = reached()
            new_stick.say(CODEX, f"re {first.id}: because")
            outbox.room_changed()
            wait_for(lambda: outbox.get(first.id).replies)
            assert outbox.recipients(CODEX).default == CODEX
            assert is_running(pid)
        wait_for(lambda: outbox.get(second).status == "sent")


def test_a_hung_tt_is_ended_and_costs_one_wait_for_all_notes(outbox, new_stick, monkeypatch):
    new_stick.open_room(outbox.path, CODEX)
    outbox.send(by=CODEX)
    saved = [outbox.save(by=CODEX) for _ in range(3)]
    with new_stick.holding("before-room") as reached, monkeypatch.context() as patch:
        patch.setattr(sender, "TT_SECONDS", 2)
        undelivered = outbox.flush()
        assert not is_running(reached())
    assert [(note.id, note.status) for note in undelivered] == [(note_id, "pending") for note_id in saved]
    assert all("did not answer" in note.error for note in undelivered)
    assert new_stick.commands() == ["room", "room"]
    assert (outbox.flush(), len(new_stick.messages())) == ([], 4)


def test_quitting_in_mid_send_ends_tt(outbox, old_stick):
    old_stick.open_room(outbox.path, CODEX)
    note_id = outbox.save(by=CODEX)
    with old_stick.holding("before-msg") as reached:
        with outbox.running():
            pid = reached()
        assert not is_running(pid)
    assert outbox.get(note_id).status == "pending"
    assert (outbox.flush(), len(old_stick.messages()), old_stick.members()) == ([], 1, {CODEX})


def test_the_pause_between_attempts_doubles_up_to_a_minute(outbox):
    note = outbox.get(outbox.save())._replace(attempted_at=1000.0)
    for attempts, pause in ((1, 1), (2, 2), (5, 16), (5000, 60)):
        tried = note._replace(attempts=attempts)
        assert sender.seconds_until_due(tried, 1000) == pause
        assert sender.seconds_until_due(tried, 1000 + pause) == 0
    assert sender.seconds_until_due(note._replace(attempts=9), 0) == 0


def test_replies_through_talking_stick_are_collected_once(outbox, new_stick):
    new_stick.open_room(outbox.path, CODEX, CLAUDE)
    first, second = outbox.send(by=CODEX), outbox.send(by=CODEX)
    new_stick.say(CODEX, "linked", in_reply_to=new_stick.messages()[0]["request_id"])
    new_stick.say(CODEX, f"re {first.id}: by id")
    new_stick.say(CODEX, f"have you seen {first.id}?", to=CLAUDE)
    new_stick.say(CODEX, "just chatting")
    outbox.collected(first.id)
    assert outbox.get(second.id).state == "sent"
    new_stick.say(CODEX, "straight to you", to=SENDER)
    assert [reply.body for reply in outbox.collected(first.id).replies] == ["linked", f"re {first.id}: by id"]
    assert [(reply.author, reply.body) for reply in outbox.get(second.id).replies] == [(CODEX, "straight to you")]
    assert outbox.get(first.id).state == outbox.get(second.id).state == "read"


def test_the_background_task_outlives_a_reset_and_sends_nothing_from_the_old_store(outbox, new_stick):
    new_stick.open_room(outbox.path, CODEX)
    outbox.save(by=CODEX)
    shutil.move(outbox.store.path, outbox.store.path.with_name("retired"))
    with outbox.running():
        assert len(outbox.flush()) == 1
    assert new_stick.calls() == []
