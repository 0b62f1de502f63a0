"""Real writers in a Talking Stick room: attribution, crashes, rivals and resets."""

import os
import signal

import pytest

from diffwalker.base.locks import FileLock
from diffwalker.store.directory import workspace_key
from tests.notes.outbox import save_note
from tests.support.stick import CLAUDE, CODEX, OLD
from tests.support.waiting import wait_for


def kill(process):
    process.kill()
    process.wait()


def statuses(workspace):
    return [row["delivery_status"] for row in workspace.rows("SELECT * FROM annotations ORDER BY rowid")]


@pytest.fixture
def start(folder):
    """Start a writer in a room whose owner, codex, has made change 1."""

    def start(stick):
        stick.open_room(folder.path, CODEX, CLAUDE)
        stick.hand_to(CODEX)
        writer = folder.watch()
        folder.edit("a.py", "one\nTWO\nthree\n")
        return writer

    return start


def test_changes_are_credited_to_a_living_owner_only(folder, old_stick, start):
    start(old_stick)
    with open(folder.path / "b.py", "w") as unfinished:  # Keeps the change's window open across the handoff.
        unfinished.write("first half\n")
        unfinished.flush()
        folder.edit("seen.py", "the watcher has caught up\n")
        old_stick.hand_to(CLAUDE)
    folder.changes(at_least=3)
    folder.edit("c.py", "by claude\n")
    old_stick.hand_to(CODEX, lease_seconds=-1)
    folder.edit("d.py", "under a stale owner\n")
    credits = {row["path"]: (row["attribution_kind"], row["attributed_to"]) for row in folder.changes()}
    assert credits == {
        "a.py": ("owner", CODEX),
        "seen.py": ("owner", CODEX),
        "b.py": ("multi_owner", None),
        "c.py": ("owner", CLAUDE),
        "d.py": ("none", None),
    }
    assert folder.rows("SELECT room_id, turn_id FROM change_batches")[0] == {"room_id": old_stick.room_id, "turn_id": 1}


@pytest.mark.slow
def test_a_kill_at_any_step_still_delivers_exactly_once(folder, stick, start):
    writer = start(stick)
    commands = ("join", "msg", "leave") if stick.version == OLD else ("room",)
    steps = ["before-version", *(f"{side}-{command}" for command in commands for side in ("before", "after"))]
    saved = []
    for step in steps:
        with stick.holding(step) as reached:
            saved.append(save_note(folder, 1, f"Killed {step}."))
            pid = reached()
            kill(writer)
            os.kill(pid, signal.SIGKILL)
        writer = folder.watch("--resume")
        wait_for(lambda: set(statuses(folder)) == {"sent"} and stick.members() == {CODEX, CLAUDE}, stick.commands)
    assert [[note_id in message["body"] for message in stick.messages()].count(True) for note_id in saved] == [1] * len(
        steps
    )


def test_a_tt_that_outlives_its_pane_is_waited_for(folder, old_stick, start):
    writer = start(old_stick)
    with old_stick.holding("before-msg") as reached:
        save_note(folder, 1, "Once.")
        reached()
        kill(writer)
        folder.watch("--resume")
        assert FileLock(f"delivery-{workspace_key(folder.path)}").is_taken()
    wait_for(lambda: statuses(folder) == ["sent"] and old_stick.members() == {CODEX, CLAUDE}, old_stick.commands)
    assert (len(old_stick.messages()), old_stick.commands()) == (1, ["join", "msg", "leave"])


def test_processes_that_annotate_at_once_lose_and_repeat_nothing(folder, old_stick, start):
    start(old_stick)
    rivals = [folder.spawn("annotate", 1, "-m", f"Note {number}.") for number in range(3)]
    assert [rival.wait() for rival in rivals] == [0, 0, 0]
    wait_for(lambda: statuses(folder) == ["sent"] * 3)
    assert sorted(message["body"].split("\n")[3] for message in old_stick.messages()) == [
        f"Note {n}." for n in range(3)
    ]
    assert old_stick.members() == {CODEX, CLAUDE}


def test_a_reset_flushes_or_refuses_unless_forced(folder, new_stick, start):
    kill(start(new_stick))
    save_note(folder, 1, "Flushed.")
    with new_stick.failing("before-room"):
        assert "Nothing was reset" in folder.run("watch", "start", expect=1).err
    assert statuses(folder) == ["pending"]
    writer = folder.watch()
    assert (statuses(folder), len(new_stick.messages())) == ([], 1)

    folder.edit("a.py", "again\n")
    kill(writer)
    save_note(folder, 1, "Dropped.")
    with new_stick.failing("before-room"):
        writer = folder.watch("--force")
    writer.terminate()
    assert b"Data loss" in writer.stdout.read() + writer.stderr.read()
    assert (statuses(folder), len(new_stick.messages())) == ([], 1)


def test_a_named_room_conflicts_with_another_and_ends_its_writer_by_vanishing(folder, new_stick, tmp_path):
    other = new_stick.open_room(tmp_path / "other", CLAUDE)
    ours = new_stick.open_room(folder.path, CODEX)
    writer = folder.watch("--room", ours)
    assert ours in folder.run("watch", "start", env={"TT_ROOM": other}, expect=1).err
    assert folder.writer_pid() == writer.pid
    new_stick.delete_room()
    wait_for(lambda: writer.poll() is not None)


def test_a_review_whose_sender_is_killed_once_it_is_in_the_room_is_not_sent_again(folder, new_stick, start):
    kill(start(new_stick))
    for body in ("One.", "Two."):
        folder.run("annotate", 1, "-m", body, "--draft")
    with new_stick.holding("after-room") as reached:
        sending = folder.spawn("send")
        pid = reached()
        kill(sending)
        os.kill(pid, signal.SIGKILL)
    assert statuses(folder) == ["pending", "pending"]
    folder.watch("--resume")
    wait_for(lambda: statuses(folder) == ["sent", "sent"])
    (message,) = new_stick.messages()
    new_stick.receive(CODEX, message["seq"], "message_receipts", "delivered_at")
    wait_for(lambda: len(folder.rows("SELECT 1 FROM annotations WHERE read_at NOT NULL")) == 2)
