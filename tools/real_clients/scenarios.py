"""The loop from edit to note, with real clients. Only `make test-agents` runs this file."""

import re

import pytest

from diffwalker.story.agents import agents_in
from tools.real_clients.clients import CLIENTS
from tools.real_clients.stage import Stage


def only(names):
    return pytest.mark.parametrize("client", list(names))


@pytest.fixture(params=CLIENTS)
def client(request):
    return request.param


@pytest.fixture
def always_on():
    return False


@pytest.fixture
def stage(client, repo, tmp_path, monkeypatch, always_on):
    stage = Stage(repo, CLIENTS[client], tmp_path, monkeypatch, always_on)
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

    turns = stage.repo.json("turns")
    (command,) = turns[0]["commands"]
    assert "please make a file" in turns[0]["prompt"] and turns[0]["files"] == ["by_shell.py", "made.py"]
    assert command["command"] == "sh allowed.sh" and command["output"].strip() == "2 tests failed"
    assert (command["ok"], command["exit_code"]) == ((False, 3) if stage.client.tells_results else (None, None))
    assert [turn["prompt"] for turn in turns[1:]] in ([], ["Your note"]) and turns[-1]["answer"].endswith("Done.")


@pytest.mark.parametrize("always_on", [True])
def test_hooks_start_a_recorder_that_saves_a_new_file_and_outlives_the_client(stage):
    stage.repo.write("allowed.sh", "rm -rf a.py moment.txt\n")
    stage.start(*stage.client.headless("please tidy up"))

    request = stage.next_request()
    stage.repo.write("moment.txt", "made a moment ago\n")
    request.call(*stage.client.shell("sh allowed.sh"))
    stage.next_request().say("Done.")
    stage.see("exit code 0")

    (status,), (turn,) = stage.repo.json("watch", "status"), stage.repo.json("turns")
    assert (status["state"], status["automatic"]) == ("watching", True) and "please tidy up" in turn["prompt"]
    stage.repo.run("undo", "--turn", turn["turn"])
    assert (stage.repo.path / "moment.txt").exists() and (stage.repo.path / "a.py").exists()


@only(["claude"])
@pytest.mark.parametrize("always_on", [True])
def test_prompt_outlives_a_squash_and_its_worktree(stage, tmp_path):
    repo, tree = stage.repo, tmp_path / "tree"
    repo.run("setup", "claude", "--user")
    repo.git("worktree", "add", "-q", "-b", "topic", tree)
    stage.start("env", "-C", tree, *stage.client.headless("please greet people"))
    content = "def greet(name):\n    return f'Hello, {name}!'\n"
    stage.next_request().call("Write", {"file_path": str(tree / "greeting.py"), "content": content})
    stage.next_request().say("Done.")
    stage.see("exit code 0")

    for command in (f"-C {tree} add -A", f"-C {tree} commit -qm Greet", "merge -q --squash topic", "commit -qm Squash"):
        repo.git(*command.split())
    repo.git("worktree", "remove", "--force", tree)
    repo.git("branch", "-qD", "topic")
    repo.watch()

    stage.wait(lambda: [line["prompt"] for line in repo.json("blame", "greeting.py")] == ["please greet people"] * 2)


def test_paused_agent_runs_nothing_until_its_next_prompt(stage):
    edit, request = begin_a_turn(stage)
    stage.repo.edit("allowed.sh", "rm -rf a.py\n")

    stage.annotate(edit, "with-the-pause")
    stage.repo.run("pause", "-m", "leave-it-alone")
    request.call(*stage.client.shell("sh allowed.sh"))
    request = stage.next_request()
    assert "leave-it-alone" in request.text and "with-the-pause" in request.text
    request.call(*stage.client.shell("sh allowed.sh"))
    if not stage.client.ends_at_a_pause:
        stage.next_request().say("Stopping.")
    stage.wait(lambda: stage.state() == "idle")
    stage.type("go on now")
    assert (stage.repo.path / "a.py").exists() and stage.model.requests.empty()
    assert [agent.word for agent in agents_in(stage.repo.path, 0)] == ["paused"]

    stage.submit()
    request = stage.next_request()
    assert "go on now" in request.text
    request.call(*stage.client.shell("sh allowed.sh"))
    stage.next_request()
    assert not (stage.repo.path / "a.py").exists()


@only(name for name, client in CLIENTS.items() if hasattr(client, "subagent"))
def test_subagent_of_a_paused_agent_runs_nothing(stage):
    _, request = begin_a_turn(stage)
    stage.repo.edit("allowed.sh", "rm -rf a.py\n")
    file = stage.repo.path / "a.py"
    request.call(*stage.client.subagent("the-subagents-task"))
    request = stage.next_request()
    while "please make a file" in request.text:  # The parent may go on beside it.
        request = stage.next_request()

    stage.repo.run("pause", agents_in(stage.repo.path, 0)[0].id)
    request.call(*stage.client.shell("sh allowed.sh"))

    stage.wait(lambda: "paused" in [agent.word for agent in agents_in(stage.repo.path, 0)] or not file.exists())
    assert file.exists() and len(agents_in(stage.repo.path, 0)) == 1


def test_passing_command_and_a_killed_client(stage):
    _, request = begin_a_turn(stage)
    stage.repo.edit("allowed.sh", "echo all good\n")

    request.call(*stage.client.shell("sh allowed.sh"))
    stage.next_request().say("They pass.")
    stage.wait(lambda: stage.state() == "idle")

    (turn,) = stage.repo.json("turns")
    assert (turn["prompt"], turn["answer"]) == ("please make a file", "They pass.")
    assert [each["ok"] for each in turn["commands"]] == [True if stage.client.tells_results else None]
    (agent,) = agents_in(stage.repo.path, 0)
    assert agent.state == "done" and agent.pane == "%0"
    stage.kill_client()
    stage.wait(lambda: stage.state() == "ended")


@only(name for name, client in CLIENTS.items() if client.mcp_tool)
def test_client_calls_an_mcp_tool(stage):
    stage.repo.run("setup", stage.client.harness, "--mcp", "--user")
    stage.repo.edit("by_operator.py", "mine\n")
    stage.start(*stage.client.headless("what changed?"))

    stage.next_request().call(stage.client.mcp_tool, {"limit": 1})
    request = stage.next_request()

    assert re.search(r'"path": ?"by_operator.py"', request.text)
    request.say("Done.")
    stage.see("exit code 0")


@only(["copilot"])
@pytest.mark.parametrize("own_hooks", [False, True])
def test_copilot_runs_the_hooks_of_claude_code(stage, own_hooks):
    stage.repo.run("setup", "claude")
    if not own_hooks:
        stage.repo.run("setup", "copilot", "--remove")
    stage.start(*stage.client.headless("please make a file"))
    edit, request = make_an_edit(stage)

    stage.annotate(edit, "after-a-tool")
    request.call(*stage.client.shell("sh allowed.sh"))
    request = stage.next_request()

    assert request.text.count("after-a-tool") == 1
    request.say("Done.")
    stage.see("exit code 0")
    assert [(turn["agent"], len(turn["commands"])) for turn in stage.repo.json("turns")] == [(edit["agent"], 1)]


@only(["claude"])
def test_background_command_is_credited_and_starts_no_turn(stage):
    edit, request = begin_a_turn(stage)
    stage.repo.edit("allowed.sh", "until [ -e ../go ]; do sleep 0.1; done; echo made > by_shell.py; exit 3\n")

    request.call("Bash", {"command": "sh allowed.sh", "run_in_background": True})
    stage.next_request().say("It is running.")
    stage.wait(lambda: stage.state() == "idle")
    stage.repo.write("../go", "")
    stage.next_request().say("It failed.")
    stage.wait(lambda: stage.state() == "idle")

    assert stage.change("by_shell.py", "inferred")["agent"] == edit["agent"]
    (turn,) = stage.repo.json("turns")
    assert turn["answer"] == "It failed." and [each["exit_code"] for each in turn["commands"]] == [3]


@only(["opencode1"])
def test_question_is_waiting_until_it_is_answered(stage):
    _, request = begin_a_turn(stage)
    options = [{"label": colour, "description": colour} for colour in ("Red", "Green")]

    request.call("question", {"questions": [{"question": "Which colour?", "header": "Colour", "options": options}]})
    stage.wait(lambda: [agent.waiting_for for agent in agents_in(stage.repo.path, 0)] == ["a question"])
    stage.answer("Type your own answer", "Enter")

    stage.next_request()
    assert stage.state() == "working"


def test_notes_wait_at_a_permission_prompt_extend_a_turn_and_wake_an_idle_agent(stage):
    edit, request = begin_a_turn(stage)

    request.call(*stage.client.shell("sh ask.sh"))
    stage.see(stage.client.asks)
    stage.wait(lambda: stage.state() == "asking")
    (agent,), (turn,) = stage.repo.json("board")[0]["agents"], stage.repo.json("turns")
    assert agent["command"].endswith("sh ask.sh") and [each["running"] for each in turn["commands"]] == [True]
    stage.annotate(edit, "at-the-permission-prompt")
    assert stage.repo.edit("by_operator.py", "mine\n")["attributed_to"] is None
    assert stage.client.asks in stage.screen() and stage.unread() == 1
    stage.answer(stage.client.asks, "Enter")
    stage.wait(lambda: stage.state() == "working")  # Before the command has ended.
    stage.repo.write("../go", "")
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
    if not stage.client.hears_at_a_prompt:
        assert stage.unread() == 1
        request.say("Done.")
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
