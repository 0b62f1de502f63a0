"""The loop from edit to note, with real clients. Only `make test-agents` runs this file."""

import re

import pytest

from tools.real_clients.clients import CLIENTS
from tools.real_clients.stage import Stage


@pytest.fixture(params=CLIENTS)
def stage(request, repo, tmp_path, monkeypatch):
    stage = Stage(repo, CLIENTS[request.param], tmp_path, monkeypatch)
    yield stage
    stage.close()


def make_an_edit(stage):
    """Returns the journal's row for it and the request that follows it."""
    call_id = stage.next_request().call(*stage.client.create("made.py", "print('made')"))
    request = stage.next_request()
    edit = stage.change("made.py", "hook")
    assert re.fullmatch(rf"{stage.client.harness}:[0-9a-f]{{8}}", edit["agent"])
    assert edit["tool_call_id"] == call_id if stage.client.has_call_ids else edit["tool_call_id"]
    return edit, request


def begin_a_turn(stage):
    stage.start_interactive()
    stage.type("please make a file")
    stage.submit()
    return make_an_edit(stage)


def test_edit_is_credited_and_notes_arrive_with_nobody_at_the_terminal(stage):
    stage.start(*stage.client.headless("please make a file"))
    edit, request = make_an_edit(stage)

    stage.annotate(edit, "after-a-tool")
    request.call(*stage.client.shell("sh allowed.sh"))
    request = stage.next_request()
    assert "after-a-tool" in request.text and "made.py:1" in request.text
    assert stage.change("by_shell.py", "inferred")["agent"] == edit["agent"]

    if stage.client.sees_its_stop:
        stage.annotate(edit, "at-the-stop")
        request.say("Done.")
        request = stage.next_request()
        assert "at-the-stop" in request.text
    request.say("Done.")
    stage.see("exit code 0")
    assert {(note["status"], note["delivered_to"]) for note in stage.repo.json("annotations")} == {
        ("read", edit["agent"])
    }
    assert stage.repo.git("status", "--porcelain").split() == [b"??", b"by_shell.py", b"??", b"made.py"]


def test_notes_wait_at_a_permission_prompt_extend_a_turn_and_wake_an_idle_agent(stage):
    edit, request = begin_a_turn(stage)

    request.call(*stage.client.shell("sh ask.sh"))
    stage.see(stage.client.asks)
    stage.wait(lambda: stage.state() == "asking")
    stage.annotate(edit, "at-the-permission-prompt")
    assert stage.repo.edit("by_operator.py", "mine\n")["attributed_to"] is None
    assert stage.client.asks in stage.screen() and stage.unread() == 1
    stage.answer(stage.client.asks, "Enter")
    request = stage.next_request()
    assert "at-the-permission-prompt" in request.text
    assert stage.change("allowed_by_operator.py", "inferred")["agent"] == edit["agent"]

    stage.annotate(edit, "at-the-stop")
    request.say("Done.")
    request = stage.next_request()
    assert "at-the-stop" in request.text
    request.say("Done.")
    stage.wait(lambda: stage.state() == "idle")

    stage.type("half a draft")
    stage.annotate(edit, "while-idle")
    if not stage.client.wakes:
        assert stage.unread() == 1
        stage.submit()
    request = stage.next_request()
    assert "while-idle" in request.text
    assert ("half a draft" in request.text) != stage.client.wakes
    request.say("Done.")
    stage.wait(lambda: stage.state() == "idle")
    assert stage.unread() == 0 and "half a draft" in stage.screen()


def test_interrupted_command_takes_no_credit_for_later_edits(stage):
    _, request = begin_a_turn(stage)
    stage.repo.edit("allowed.sh", "echo made > by_shell.py; sleep 300\n")

    request.call(*stage.client.shell("sh allowed.sh"))
    stage.change("by_shell.py", "inferred")
    stage.interrupt()

    assert stage.repo.edit("by_operator.py", "mine\n")["attributed_to"] is None


def test_note_longer_than_the_limit_arrives_whole(stage):
    edit, request = begin_a_turn(stage)
    words = [f"word{number:04}é" for number in range(1800)]

    stage.annotate(edit, " ".join(words))
    answers = 0
    while words[-1] not in request.text:
        request.say("Done.") if answers else request.call(*stage.client.shell("sh allowed.sh"))
        request = stage.next_request()
        answers += 1

    # Gemini makes a prompt of an extended stop, and that prompt's hook brings the third piece along with the second.
    assert answers == (2 if stage.client.harness == "gemini" else 3)
    assert list(dict.fromkeys(re.findall(r"word\d+é", request.text))) == words
    stage.wait(lambda: stage.unread() == 0)
