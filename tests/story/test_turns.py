"""What `turns` tells, from payloads sent to the real hook and copied by a real writer."""

import json
import tarfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from diffwalker.agents.payload import final_answer
from diffwalker.base.paths import data_dir
from tests.agents.players import HARNESSES, Agent
from tests.support.waiting import wait_for

TOKEN = "ghp_" + "q7Zr2LmX9vKd4TbW8nHs3JcY6pFg5RaEq7Zr"


def stored_anywhere(words):
    return [path for path in Path(data_dir()).rglob("*") if path.is_file() and words.encode() in path.read_bytes()]


@pytest.mark.parametrize("harness", HARNESSES)
def test_a_turn_has_its_prompt_commands_files_and_answer(watched, harness):
    agent = Agent(harness, watched)
    agent.send("UserPromptSubmit", prompt="Fix the parser.\nKeep the API.")
    row = agent.writes("a.py", "fixed\n")
    agent.runs("pytest -q", 3, "\x1b[31m3 failed\x1b[0m")
    agent.runs("make docs", meanwhile=lambda: watched.edit("docs.md", "made\n"))
    agent.answers("Three tests still fail.")

    (turn,) = watched.json("turns")

    assert (turn["turn"], turn["agent"], turn["files"]) == (row["turn"], agent.id, ["a.py", "docs.md"])
    assert (turn["prompt"], turn["answer"]) == ("Fix the parser.\nKeep the API.", "Three tests still fail.")
    results = [None, None] if harness == "codex" else [False, True]
    assert [(each["command"], each["ok"], each["output"]) for each in turn["commands"]] == [
        ("pytest -q", results[0], "3 failed"),
        ("make docs", results[1], ""),
    ]


def copilot_event(kind, second, content=""):
    return (
        json.dumps({"type": kind, "timestamp": f"2026-01-01T00:00:0{second}.000Z", "data": {"content": content}}) + "\n"
    )


def test_copilots_answer_is_read_once_its_log_has_caught_up(tmp_path, monkeypatch):
    log, stop = tmp_path / "events.jsonl", {"timestamp": "2026-01-01T00:00:03.000Z"}
    early = copilot_event("assistant.message", 1, "I will run them.")
    whole = early + copilot_event("assistant.message", 2, "They pass.") + copilot_event("hook.start", 3)
    log.write_text(early)
    later = iter([whole[: len(early) + 40], whole])
    # Copilot writes a part of its log during each of the hook's waits.
    monkeypatch.setattr(
        "diffwalker.agents.payload.time",
        SimpleNamespace(monotonic=lambda: 0, sleep=lambda _: log.write_text(next(later))),
    )

    assert final_answer("copilot", stop, str(log)) == "They pass."


def test_a_log_of_copilots_that_never_catches_up_is_read_as_it_is(tmp_path):
    log = tmp_path / "events.jsonl"
    log.write_text(copilot_event("assistant.message", 2, "They pass."))

    assert final_answer("copilot", {"timestamp": "2026-01-01T00:00:03.000Z"}, str(log)) == "They pass."


def test_turns_for_people_with_the_last_test_and_what_changed_since(watched, claude):
    claude.send("UserPromptSubmit", prompt="Why?\x1b[2J")
    claude.answers("Because.")
    assert len(watched.json("turns")) == 1  # A turn gets its number when it is journaled, which this waits for.
    claude.send("UserPromptSubmit", prompt="Test it")
    claude.writes("a.py", "before the test\n")
    claude.runs("cd . && python -m pytest", meanwhile=lambda: watched.edit("snapshot.txt", "by the test\n"))
    claude.send("PreToolUse", **claude.shell("rm -r refused"))
    claude.answers("Green.")
    assert watched.run("turns").out.endswith("python -m pytest · passed · nothing changed since\n")
    watched.edit("b.py", "after\n")
    watched.edit("b.py", "after again\n")

    said = watched.run("turns").out

    assert said.index("Turn 1 · claude") < said.index("  < Because.") < said.index("Turn 2 · claude")
    assert "\x1b" not in said and "refused" not in said and said.endswith("passed · 1 file changed since\n")
    assert [row["path"] for row in watched.json("log")] == ["a.py", "snapshot.txt", "b.py", "b.py"]
    assert "no turn 3" in watched.run("turns", 3, expect=1).err

    claude.runs("pytest | tail -1", 0, "1 failed")
    assert watched.run("turns").out.endswith("result unknown · nothing changed since\n")


def test_background_command_is_credited_and_its_end_starts_no_turn(watched, claude):
    claude.send("UserPromptSubmit", prompt="Build it")
    call = claude.shell("make")
    claude.send("PreToolUse", **call)
    claude.send("PostToolUse", **call, tool_response={"backgroundTaskId": "b1", "stdout": ""})
    claude.answers("It is building.")

    row = watched.edit("built.txt", "late\n")
    claude.send(
        "UserPromptSubmit",
        prompt=f"<task-notification>\n<task-id>b1</task-id>\n<tool-use-id>{call['tool_use_id']}</tool-use-id>\n"
        '<status>failed</status>\n<summary>Background command "make" failed with exit code 2</summary>\n'
        "</task-notification>",
    )
    claude.answers("It failed.")

    (turn,) = watched.json("turns")
    assert (row["attributed_to"], turn["files"], turn["answer"]) == (claude.id, ["built.txt"], "It failed.")
    assert [(each["command"], each["ok"], each["exit_code"]) for each in turn["commands"]] == [("make", False, 2)]
    assert watched.edit("mine.txt", "later\n")["attributed_to"] is None


def test_writes_that_are_not_recorded_leave_an_entry_without_content(watched, claude):
    claude.send("UserPromptSubmit", prompt="Configure it")
    claude.writes("new.py", "recorded\n")
    for name in (".env", "build/out.js", "../home/.bashrc"):
        watched.write(name, "unrecorded content\n")
        claude.send("PostToolUse", **claude.edit(name))
    claude.send("PostToolUseFailure", **claude.edit("../home/never"))

    (turn,) = watched.json("turns")

    assert turn["unrecorded"] == [".env", "build/out.js", str(Path.home() / ".bashrc")]
    assert "wrote .env (ignored; content not recorded)" in watched.run("turns").out
    assert not stored_anywhere("unrecorded content")


def test_commits_are_entries_and_belong_to_the_turn_that_made_them(watched, claude):
    watched.git("commit", "-qm", "By the operator", "--allow-empty")
    # Git logs whole seconds, so two commits that are read together cannot be told apart within one.
    wait_for(lambda: watched.rows("SELECT 1 FROM story_entries WHERE entry_kind = 'commit'"))
    claude.send("UserPromptSubmit", prompt="Commit it")
    claude.runs("git commit -m x", meanwhile=lambda: watched.git("commit", "-qm", "By the agent", "--allow-empty"))
    watched.git("checkout", "-qb", "no-commit")

    (turn,) = watched.json("turns")

    assert turn["commits"] == [{"id": watched.git("rev-parse", "HEAD").decode().strip(), "subject": "By the agent"}]
    commits = watched.rows("SELECT text, agent FROM story_entries WHERE entry_kind = 'commit' ORDER BY entry_id")
    assert [tuple(row.values()) for row in commits] == [("By the operator", None), ("By the agent", claude.id)]


def test_texts_are_masked_and_bounded_before_they_are_stored_anywhere(watched, claude):
    claude.send("UserPromptSubmit", prompt=f"Use {TOKEN} " + "word " * 100_000)
    claude.runs(f"curl -H 'Authorization: Bearer {TOKEN}'", 1, "x" * 1_000_000 + f" {TOKEN} the end")
    claude.answers(f"I used {TOKEN}. " + "é" * 100_000)

    (turn,) = watched.json("turns")

    assert turn["prompt"].startswith("Use [masked] word") and turn["commands"][0]["output"].endswith("[masked] the end")
    assert [len(text) for text in (turn["prompt"], turn["answer"], turn["commands"][0]["output"])] == [
        16000,
        8000,
        2000,
    ]
    assert not stored_anywhere(TOKEN[8:])


def test_nothing_is_kept_when_switched_off(repo):
    repo.watch(keep_prompts="false", quiet_window_ms=20)
    claude = Agent("claude", repo)
    claude.send("UserPromptSubmit", prompt="private prompt")
    claude.writes("a.py", "changed\n")
    claude.runs("private command", 1, "private output")
    claude.answers("private answer")

    (turn,) = repo.json("turns")

    assert (turn["prompt"], turn["answer"], turn["commands"], turn["files"]) == (None, None, [], ["a.py"])
    assert not stored_anywhere("private ")


def test_story_is_archived_cleared_by_a_reset_and_back_when_that_is_undone(watched, claude, tmp_path):
    claude.send("UserPromptSubmit", prompt="first prompt")
    claude.runs("ls")

    watched.run("watch", "reset", "--archive", tmp_path / "old.tar.gz")

    assert watched.json("turns") == []
    assert not [path for path in stored_anywhere("first prompt") if path.name.startswith("room.")]
    with tarfile.open(tmp_path / "old.tar.gz") as archive:
        assert any(b"first prompt" in archive.extractfile(each).read() for each in archive if each.isfile())
    claude.send("UserPromptSubmit", prompt="second prompt")
    claude.writes("a.py", "after the reset\n")
    watched.run("watch", "undo-reset")
    assert [(turn["turn"], turn["prompt"]) for turn in watched.json("turns")] == [
        (1, "first prompt"),
        (2, "second prompt"),
    ]


def test_what_happens_with_no_writer_is_journaled_by_the_next(watched, claude):
    watched.run("watch", "stop")
    claude.send("UserPromptSubmit", prompt=json.loads('"While away \\ud800"'))
    watched.git("commit", "-qm", "While away", "--allow-empty")

    watched.watch("--resume")

    assert [turn["prompt"] for turn in watched.json("turns")] == ["While away \ud800"]
    assert len(watched.rows("SELECT 1 FROM story_entries WHERE entry_kind = 'commit'")) == 1


def test_agent_in_the_folder_above_has_whole_turns(watched, claude):
    above = {"cwd": str(watched.path.parent)}
    for prompt in ("First", "Second"):
        claude.send("UserPromptSubmit", prompt=prompt, **above)
        for name, call in (("a.py", claude.edit("a.py")), ("b.py", claude.shell("cd work && echo x >> b.py"))):
            claude.send("PreToolUse", **call, **above)
            watched.edit(name, f"{prompt}\n")
            claude.send("PostToolUse", **call, **above)
        claude.send("Stop", **above)

    turns = watched.json("turns")
    assert [(turn["prompt"], turn["files"]) for turn in turns] == [(p, ["a.py", "b.py"]) for p in ("First", "Second")]


def test_command_shows_while_it_waits_or_runs_and_not_once_refused(watched, claude):
    def shown():
        (turn,), ((agent,),) = watched.json("turns"), [row["agents"] for row in watched.json("board")]
        return agent["state"], agent["command"], [(each["command"], each["running"]) for each in turn["commands"]]

    claude.send("UserPromptSubmit", prompt="Publish it")
    push = claude.shell("git push -f")
    claude.send("PreToolUse", **push)
    assert shown() == ("working", "git push -f", [("git push -f", True)])
    claude.send("PermissionRequest", tool_name="Bash", tool_input=push["tool_input"])
    assert shown() == ("waiting", "git push -f", [("git push -f", True)])
    claude.send("PreToolUse", **claude.call("Read", {}))
    assert shown() == ("working", None, [])
