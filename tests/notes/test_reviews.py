"""Drafts sent as one review, withdrawing, and the operator's replies, in both kinds of room."""

import time
from contextlib import closing

import pytest

from diffwalker.base.errors import WalkError
from diffwalker.model.notes import Draft
from diffwalker.operations.inbox import answer_note, take_messages
from diffwalker.rooms.builtin.activity import ENDED, WORKING
from diffwalker.rooms.builtin.database import open_room, room_path
from diffwalker.rooms.builtin.mailbox import Mailbox
from diffwalker.store.notes import new_note_id
from tests.notes.test_sender import LONG_NOTE, send_step
from tests.support.stick import CLAUDE, CODEX, SENDER
from tests.support.workspace import query


def read_inbox(outbox, agent):
    received = []
    take_messages(outbox.path, agent, False, received.append)
    return received


def bodies(note):
    return [reply.body for reply in note.replies]


def reply_as_operator(outbox, note, body):
    return outbox.do(outbox.note_store.add(Draft(new_note_id(), note.target, body, reply_to=note.id), "human:operator"))


def test_each_recipient_gets_one_numbered_message_and_answers_note_by_note(outbox):
    outbox.hook(CLAUDE, WORKING)
    outbox.hook(CODEX, WORKING, "s2")
    first, theirs, second = outbox.review(CLAUDE, CODEX, CLAUDE, summary="Nearly there.")
    assert outbox.flush() == []
    (message,) = read_inbox(outbox, CLAUDE)
    assert "with 2 notes\nNearly there.\n\n1. a.py:2 (change #1," in message.text
    assert f"-- Note {first}.\n\n2. a.py:2 (change #3," in message.text
    assert [(record["id"], record["summary"]) for record in message.records] == [
        (first, "Nearly there."),
        (second, "Nearly there."),
    ]
    assert answer_note(second[:6], "Done.", None).author == CLAUDE
    outbox.collected(first)
    states = [(outbox.get(each).state, bodies(outbox.get(each))) for each in (first, second, theirs)]
    assert states == [("read", []), ("read", ["Done."]), ("sent", [])]
    assert "with 1 note\nNearly there.\n\n1. " in outbox.waiting(CODEX)[0].message


def test_a_review_posted_just_before_a_crash_is_not_posted_again(outbox):
    outbox.hook(CLAUDE, WORKING)
    note_ids = outbox.review(CLAUDE, CLAUDE)
    outbox.flush()
    outbox.journal.execute("UPDATE annotations SET delivery_status = 'pending', revision = revision + 100")
    outbox.hook(CLAUDE, ENDED)
    assert (outbox.flush(), len(outbox.waiting())) == ([], 1)
    assert [outbox.get(each).delivered_to for each in note_ids] == [CLAUDE, CLAUDE]


def test_a_long_review_cut_short_goes_on_with_its_next_part(outbox, stick):
    stick.open_room(outbox.path, CODEX)
    note_ids = outbox.review(CODEX, CODEX, body=LONG_NOTE[:2500])
    with stick.failing(f"after-{send_step(stick)}"):
        assert [note.id for note in outbox.flush()] == note_ids
    assert outbox.flush() == []
    parts = [message["body"] for message in stick.messages()]
    assert [part.partition("\n")[0][-13:] for part in parts] == [f"(part {number} of 3)" for number in (1, 2, 3)]
    assert ["".join(parts).count(f"Note {each}") for each in note_ids] == [1, 1]
    assert max(len(part.encode()) for part in parts) <= 4096


def test_in_talking_stick_an_answer_goes_to_the_notes_that_it_names_or_else_to_all(outbox, new_stick):
    new_stick.open_room(outbox.path, CODEX)
    first, second = outbox.review(CODEX, CODEX)
    outbox.flush()
    (message,) = new_stick.messages()
    assert outbox.do(outbox.sender.wait_reasons([outbox.get(first)])) == {first: "codex cannot be reached"}
    new_stick.receive(CODEX, message["seq"], "message_receipts", "delivered_at")
    assert outbox.collected(first).state == outbox.get(second).state == "read"
    new_stick.say(CODEX, f"{second} is fixed", in_reply_to=message["request_id"])
    new_stick.say(CODEX, "All done.", to=SENDER)
    answer_note(first, "By command.", None)
    assert sorted(bodies(outbox.collected(first))) == ["All done.", "By command."]
    assert bodies(outbox.get(second)) == [f"{second} is fixed", "All done."]


def test_one_unknown_recipient_does_not_hold_up_the_rest_of_a_review(outbox, new_stick):
    new_stick.open_room(outbox.path, CODEX)
    outbox.do(outbox.note_store.save_draft(Draft("misaddressed", outbox.target(), "Why?", "nobody")))
    outbox.review(CODEX)
    assert [(note.id, note.status) for note in outbox.flush()] == [("misaddressed", "failed")]
    assert len(new_stick.messages()) == 1


def test_words_typed_after_another_process_sent_the_draft_are_kept(outbox):
    store, draft = outbox.note_store, Draft(new_note_id(), outbox.target(), "Half")
    outbox.do(store.save_draft(draft))
    outbox.review()
    outbox.do(store.save_draft(draft))
    assert outbox.do(store.drafts()) == []
    outbox.do(store.save_draft(draft._replace(body="Half and more")))
    outbox.review()
    assert [note.body for note in outbox.do(store.pending())] == ["Half", "Half and more"]


def test_a_note_is_withdrawn_from_an_unread_review_and_the_last_takes_the_message_with_it(outbox):
    first, second = outbox.review(None, None)
    outbox.flush()
    outbox.do(outbox.sender.withdraw(first))
    (message,) = outbox.waiting()
    assert (first in message.message, second in message.message) == (False, True)
    with pytest.raises(WalkError, match="no note"):
        answer_note(first, "Too late.", None)
    outbox.do(outbox.sender.withdraw(second))
    outbox.do(outbox.threads.refresh())
    assert (outbox.waiting(), outbox.threads.threads, outbox.flush()) == ([], {}, [])


def test_a_note_that_an_agent_may_have_seen_cannot_be_withdrawn(outbox):
    note = outbox.send()
    with closing(open_room()) as room:
        mailbox = Mailbox(room, str(outbox.path))
        mailbox.claim(CLAUDE, time.time())
        with pytest.raises(WalkError, match="begun to read"):
            outbox.do(outbox.sender.withdraw(note.id))
        mailbox.mark_read(note.id, CLAUDE, time.time())
    with pytest.raises(WalkError, match="has been read"):
        outbox.do(outbox.sender.withdraw(note.id))


def test_a_note_can_be_withdrawn_only_until_it_is_in_talking_stick(outbox, new_stick):
    new_stick.open_room(outbox.path, CODEX)
    first, second = outbox.review(CODEX, CODEX)
    with new_stick.failing("before-room"):
        outbox.flush()
    outbox.do(outbox.sender.withdraw(first))
    with new_stick.failing("after-room"):
        outbox.flush()
    with pytest.raises(WalkError, match="takes nothing back"):
        outbox.do(outbox.sender.withdraw(second))
    assert outbox.flush() == []
    assert [(first in each["body"], second in each["body"]) for each in new_stick.messages()] == [(False, True)]


def test_the_operators_reply_reopens_the_thread_and_reaches_its_agent_with_the_context(outbox):
    note = outbox.send("Keep the timeout.")
    read_inbox(outbox, "bob")
    answer_note(note.id, "Fixed.", None)
    outbox.collected(note.id)
    outbox.do(outbox.note_store.set_resolved(note.id, True))
    reply_id = reply_as_operator(outbox, note, "It is not.")
    outbox.do(outbox.threads.refresh())
    thread = outbox.threads.threads[note.id]
    assert (thread.is_open, thread.undelivered, thread.is_answered) == (True, True, False)
    outbox.flush()
    assert read_inbox(outbox, "eve") == []
    (message,) = read_inbox(outbox, "bob")
    assert "wrote: Keep the timeout.\nbob replied: Fixed.\nThe operator now replies:\nIt is not.\n" in message.text
    answer_note(reply_id, "Now it is.", None)
    outbox.collected(note.id)
    (thread,) = outbox.threads.threads.values()
    assert [(reply.body, reply.state) for reply in thread.replies] == [
        ("Fixed.", None),
        ("It is not.", "read"),
        ("Now it is.", None),
    ]


def test_a_room_of_a_later_release_is_named_on_the_note_and_in_the_log(outbox, caplog):
    with closing(open_room()) as room:
        room.execute("PRAGMA user_version = 99")
    note = outbox.send()
    assert note.status == "pending"
    assert "has format 99" in note.error
    assert "has format 99" in caplog.text
    assert "has format 99" in outbox.flush(retry=True)[0].error
    assert "has format 99" in outbox.recipients().problem
    assert query(room_path(), "SELECT * FROM notes") == []


def test_only_the_notes_that_were_written_are_read_again(outbox):
    earlier = [outbox.send() for _ in range(3)]
    revision, _ = outbox.do(outbox.note_store.changed_since(-1))
    answer_note(earlier[0].id, "Done.", None)
    outbox.collected(earlier[0].id)
    new = outbox.send()
    assert [note.id for note in outbox.do(outbox.note_store.changed_since(revision))[1]] == [earlier[0].id, new.id]
