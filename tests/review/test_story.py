"""The feed by prompt, the agents and the last test run, on the controller."""

import json
import sys

from diffwalker.history.feed import Group
from diffwalker.history.turn_feed import TurnHeading
from diffwalker.model.changes import Change
from diffwalker.model.story import StoryEntry
from tests.agents.players import Agent
from tests.support.waiting import wait_for


def rows(review):
    def name(item):
        if isinstance(item, TurnHeading):
            return f"{'▾' if item.is_open else '▸'} {item.title}"
        if isinstance(item, StoryEntry):
            return f"{item.kind} {item.text}"
        if isinstance(item, Group):
            return f"{item.changes} files"
        return item.path if isinstance(item, Change) else "baseline"

    return [name(item) for item in list(review.state.feed)]


def shows(review, expected):
    wait_for(lambda: rows(review) == expected, lambda: rows(review))


def test_feed_is_told_by_prompt_and_follows_the_newest_change(review, repo):
    claude = Agent("claude", repo)
    claude.send("UserPromptSubmit", prompt="Only a question")
    review.until(lambda: review.state.turn_story and review.state.turn_story.prompt == "Only a question")
    claude.send("UserPromptSubmit", prompt="Fix it")
    claude.writes("a.py", "fixed\n")
    claude.runs("ls")
    claude.runs("pytest", 1, "1 failed")
    claude.runs("sed -i s/a/b/ b.py", meanwhile=lambda: repo.edit("b.py", "by sed\n"))
    repo.git("commit", "-qam", "Mine")

    turn = ["▾ Fix it", "command sed -i s/a/b/ b.py", "b.py", "command pytest", "a.py"]
    shows(review, ["commit Mine", *turn, "▾ Only a question", "baseline"])
    state = review.state
    review.until(lambda: state.change and state.change.path == "b.py")
    review.until(lambda: state.last_test and state.last_test.files_since == 1)
    assert state.feed.story.commands[state.change.attribution.tool_call_id].text.startswith("sed")
    assert state.last_test.command.ok is False and state.modes.mode == "follow"
    assert review.do("older").state.change.path == "a.py"

    claude.answers("It still fails.")
    review.do("fold")
    shows(review, ["commit Mine", "▸ Fix it", "▾ Only a question", "baseline"])
    review.until(lambda: state.turn_story and state.turn_story.answer == "It still fails.")
    assert [command.text for command in state.turn_story.commands] == ["ls", "pytest", "sed -i s/a/b/ b.py"]
    assert review.do("pane", "bottom").state.summary_top == review.summary_overflow
    preview = review.do("restore").state.overlay
    assert {file.delta.path for file in (*preview.files, *preview.left_out)} == {"a.py", "b.py"}
    review.do("live").call(review.controller.go_to_change(1))
    assert state.change.path == "a.py" and "▾ Fix it" in rows(review)


def test_a_turn_that_is_selected_again_has_the_answer_that_came_meanwhile(review, repo):
    claude, state = Agent("claude", repo), review.state
    claude.send("UserPromptSubmit", prompt="Fix it")
    claude.writes("a.py", "fixed\n")
    review.until(lambda: state.change and state.feed[0].counts == (1, 3))
    review.do("top").until(lambda: state.turn_story and state.turn_story.files)
    assert review.do("older").state.change.path == "a.py"

    claude.answers("Done.")
    repo.git("commit", "-qam", "Mine")
    shows(review, ["commit Mine", "▾ Fix it", "a.py", "baseline"])  # So the pane has had the news of the answer too.
    review.do("up").until(lambda: state.turn_story and state.turn_story.answer == "Done.")


def test_overlapping_turns_keep_the_order_of_changes_and_tell_namesakes_apart(review, repo):
    one, two = Agent("claude", repo, "one"), Agent("claude", repo, "two")
    one.send("UserPromptSubmit", prompt="First")
    two.send("UserPromptSubmit", prompt="Second")
    for agent, name in ((one, "1.py"), (two, "2.py"), (one, "3.py")):
        agent.writes(name, name)

    shows(review, ["▾ First", "3.py", "▾ Second", "2.py", "1.py", "baseline"])
    feed, names = review.state.feed, [one.id[:11], two.id[:11]]
    assert [feed.is_under_heading(row) for row in (1, 3, 4)] == [True, True, False]
    assert [feed[row].attribution.label for row in (1, 3)] == [f"by {name}" for name in names]
    assert sorted(agent.name for agent in review.state.agents) == sorted(names)
    assert [row["path"] for row in repo.json("log", "--by", names[1])] == ["2.py"]


def test_a_folded_turn_takes_no_room_in_a_page(review, repo):
    review.edit("older.py", "mine\n")
    claude = Agent("claude", repo)
    claude.send("UserPromptSubmit", prompt="Generate")

    def generate():
        for number in range(300):
            repo.write(f"made/{number}.txt", f"{number}\n")
        repo.changes(at_least=301)

    claude.runs("./generate", meanwhile=generate)
    review.until(lambda: review.state.feed.counted_until == 301)
    review.do("top", "fold")

    shows(review, ["▸ Generate", "older.py", "baseline"])
    assert review.state.item.files == 300 and not review.state.feed.page.has_older


def test_operator_is_called_when_an_agent_waits_or_finishes(start_review, repo, tmp_path):
    calls, marker = tmp_path / "calls", tmp_path / "ran"
    told = "json.dumps([*sys.argv[1:], os.environ['DIFFWALKER_PROMPT']])"
    script = f"import json, os, sys; print({told}, file=open({str(calls)!r}, 'a'))"
    review = start_review(notify_command=f'{sys.executable} -c "{script}"')
    claude, prompt = Agent("claude", repo), f"$(touch {marker})"
    claude.send("SessionStart")
    review.until(lambda: review.state.agents)

    claude.send("UserPromptSubmit", prompt=prompt)
    claude.send("PermissionRequest", tool_name="Bash")
    review.until(lambda: review.title == "claude is waiting for you (Bash)" and calls.exists())
    claude.send("PostToolUse")
    review.until(lambda: review.title == "")
    claude.send("Stop")
    review.until(lambda: review.title == "claude has finished" and calls.read_text().count("\n") == 2)

    assert review.alerts == ["claude is waiting for you (Bash)", "claude has finished"]
    assert json.loads(calls.read_text().splitlines()[1]) == ["claude has finished in work", prompt]
    assert not marker.exists()
