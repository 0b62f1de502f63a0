"""`annotate`, `annotations`, `inbox` and `reply`, as real processes."""

import os
import subprocess
import time
from contextlib import closing

from diffwalker.agents.events import agent_id
from diffwalker.rooms.builtin.activity import WORKING, Activity
from diffwalker.rooms.builtin.database import open_room, room_path
from diffwalker.rooms.builtin.room import inbox_lock
from tests.notes.outbox import save_note
from tests.support.stick import CLAUDE, CODEX
from tests.support.waiting import wait_for
from tests.support.workspace import query


def unread():
    return [row["note_id"] for row in query(room_path(), "SELECT note_id FROM notes WHERE read_at IS NULL")]


def test_a_note_goes_round_with_nothing_installed(folder, tmp_path):
    folder.watch()
    folder.edit("a.py", "one\nT\x1b[2JW\u202eO\nthree\n")
    done = folder.run("annotate", 1, "--lines", "2", "-m", "-", stdin=b"Why?\n")
    assert "a.py:2  waiting" in done.out
    assert "`diffwalker setup`" in done.err
    text = folder.run("inbox", "--agent", "bob").out
    assert text.startswith("[diff-walker] a.py:2 (change #1, batch #1)\n> - two\n> + T␛[2JW<U+202E>O\nWhy?\n")
    assert unread() == []
    folder.run("reply", done.out[:6], "A typo.", cwd=tmp_path)
    wait_for(lambda: folder.rows("SELECT * FROM annotation_replies"))
    (listed,) = folder.json("annotations")
    expected = {"seq": 1, "path": "a.py", "line_start": 2, "line_end": 2, "body": "Why?", "status": "read"}
    assert listed.items() >= (expected | {"delivered_to": "bob"}).items()
    assert [(reply["author"], reply["body"]) for reply in listed["replies"]] == [("bob", "A typo.")]


def test_bad_input_saves_nothing(folder):
    folder.watch()
    folder.edit("a.py", "one\n")
    assert "names no lines" in folder.run("annotate", 1, "--lines", "3-2", "-m", "x", expect=2).err
    assert "--side before" in folder.run("annotate", 1, "--lines", "3", "-m", "x", expect=1).err
    assert "no note" in folder.run("reply", "%", "x", expect=1).err
    assert folder.rows("SELECT * FROM annotations") == []


def test_a_note_that_could_not_be_written_out_stays_unread(folder, outbox):
    noted = outbox.send()
    reader, writer = os.pipe()
    os.close(reader)
    assert subprocess.run(["diffwalker", "inbox"], cwd=folder.path, stdout=writer).returncode == 1
    os.close(writer)
    assert [note.id for note in outbox.waiting()] == [noted.id]


def test_inbox_knows_its_caller_from_the_harness(folder, outbox):
    me = agent_id("claude", "s1")
    with closing(open_room()) as room:
        for agent in (me, CODEX):
            Activity(room, str(folder.path), agent, time.time()).seen(WORKING)
    mine, theirs = outbox.send(by=me), outbox.send(by=CODEX)
    (note,) = folder.json("inbox", env={"CLAUDE_CODE_SESSION_ID": "s1"})
    assert (note["id"], note["delivered_to"], note["body"], note["replies"]) == (mine.id, me, "Why?", [])
    assert unread() == [theirs.id]
    assert outbox.collected(mine.id).state == "read"


def test_a_waiting_inbox_counts_as_listening_and_returns_with_the_first_note(folder, outbox):
    waiter = folder.spawn("inbox", "--wait")
    wait_for(inbox_lock(folder.path).is_taken)
    assert outbox.recipients().listening
    outbox.send("At last.")
    assert b"At last." in waiter.stdout.read()
    assert (waiter.wait(), unread()) == (0, [])


def test_reply_answers_a_note_that_went_through_talking_stick(folder, outbox, new_stick, tmp_path):
    new_stick.open_room(folder.path, CODEX)
    sent = outbox.send(by=CODEX)
    folder.run("reply", sent.id, "Done.", cwd=tmp_path)
    answered = outbox.collected(sent.id)
    assert (answered.state, [(reply.author, reply.body) for reply in answered.replies]) == ("read", [(CODEX, "Done.")])


def test_a_failed_note_can_be_redirected(folder, new_stick):
    new_stick.open_room(folder.path, CLAUDE)
    folder.watch()
    folder.edit("a.py", "one\n")
    assert "Nobody in the room is called clod" in folder.run("annotate", 1, "--to", "clod", "-m", "x", expect=1).err
    assert f"sent to {CLAUDE}" in folder.run("annotations", "--retry", "--to", "claude").out
    assert [message["to"] for message in new_stick.messages()] == [CLAUDE]


def test_a_note_outlives_a_reset_in_the_inbox(folder):
    writer = folder.watch()
    folder.edit("a.py", "one\n")
    writer.kill()
    writer.wait()
    note_id = save_note(folder, 1, "Still here?")
    folder.watch()
    assert folder.rows("SELECT * FROM annotations") == []
    assert [(note["id"], note["body"]) for note in folder.json("inbox")] == [(note_id, "Still here?")]


def test_a_review_is_drafted_sent_once_answered_and_resolved(folder):
    folder.watch()
    folder.edit("a.py", "one\nTWO\nthree\nFOUR\n")
    fixed, claimed, dropped = (
        folder.json("annotate", 1, "--lines", line, "-m", f"Line {line}?", "--draft")[0]["id"] for line in (2, 4, 1)
    )
    assert "Line 1?" in folder.run("withdraw", dropped[:8]).out
    assert "2 drafts unsent" in folder.run("annotations", "--retry").err
    assert unread() == []
    assert [note["id"] for note in folder.json("send", "-m", "Two things.")] == [fixed, claimed]
    assert "no drafts" in folder.run("send", expect=1).err
    assert len(unread()) == 1
    assert [note["id"] for note in folder.json("inbox", "--agent", "bob")] == [fixed, claimed]
    folder.edit("a.py", "zero\none\ntwo\nthree\nFOUR\n")
    folder.run("reply", claimed, "Fixed.")
    folder.run("resolve", fixed)
    keys = ("thread", "code", "current_path", "current_line")
    assert [[note[key] for key in keys] for note in folder.json("annotations")] == [
        ["resolved", "changed", "a.py", 3],
        ["open", "unchanged", "a.py", 5],
    ]
    assert "open, replied, code unchanged, now at a.py:5" in folder.run("annotations").out
    assert "sent to bob" in folder.run("reply", "--operator", claimed, "You did not.").out
    assert folder.json("reopen", fixed)[0]["thread"] == "open"


def test_an_agents_note_goes_to_the_operator_who_alone_can_resolve_it(folder):
    folder.watch()
    folder.edit("a.py", "new\n")
    me, in_my_shell = agent_id("claude", "s1"), {"CLAUDE_CODE_SESSION_ID": "s1"}
    with closing(open_room()) as room:
        Activity(room, str(folder.path), me, time.time()).seen(WORKING)
    (note,) = folder.json("annotate", 1, "-m", "Is this right?", env=in_my_shell)
    assert (note["author"], note["delivered_to"][:6], unread()) == (me, "human:", [])
    assert "Only the user" in folder.run("resolve", note["id"], env=in_my_shell, expect=1).err
    assert folder.json("reply", "--operator", note["id"], "Yes.")[0]["delivered_to"] == me
    (sent,) = query(room_path(), "SELECT message FROM notes")
    assert f"{me} wrote: Is this right?\nThe operator now replies:\nYes." in sent["message"]


def test_endless_standard_input_is_refused(folder):
    for command in ("annotate 1 -m -", "reply 3f9c -"):
        done = subprocess.run(
            f"yes | diffwalker {command}", shell=True, cwd=folder.path, capture_output=True, timeout=30
        )
        assert (done.returncode, b"limit of 65,536 bytes" in done.stderr) == (1, True)
