"""Prompts, commands and agents on the screen."""

from functools import partial

from diffwalker.lifecycle.start import StartOptions
from tests.agents.players import Agent


def test_turn_agents_and_test_result_are_shown_and_the_operator_is_called(walk, repo):
    screen = walk(size=(100, 45), notify="bell,title,terminal").sees("FOLLOWING", without=["no owner"])
    claude = Agent("claude", repo)
    claude.send("UserPromptSubmit", prompt="Fix it\x1b]2;evil\a\n" + "\n".join(f"step {n}" for n in range(60)))
    claude.runs("uv run pytest", 1, "3 failed")
    claude.writes("a.py", "fixed\n")
    screen.sees("▾ Fix it", "│ M a.py", "✗ exit 1", "✗ pytest, 1 file since", "claude working")

    claude.answers("Three tests still fail.")
    screen.sees("claude done").press("g").sees("Turn 1 · claude", "┃ step 1", without=["still fail"])
    screen.find("1 file +1 −3")
    screen.press("tab", "G").sees("Three tests still fail.", "│ 3 failed")
    screen.quit()

    assert b"\a\x1b]9;claude has finished\a\x1b[22;0t\x1b]2;claude has finished\x1b\\" in screen.raw
    assert b"\x1b[23;0t" in screen.raw and b"\x1b]2;evil" not in screen.raw


def test_a_command_shows_while_it_runs_or_asks_and_a_key_pauses_its_agent(repo, pane):
    screen, claude = pane(), Agent("claude", repo)
    claude.send("UserPromptSubmit", prompt="Publish")
    push = claude.shell("git push -f")
    claude.send("PreToolUse", **push)
    screen.sees("$ git push -f", "running", "p pause")
    claude.send("PermissionRequest", **push)
    screen.sees("asks you", ": git push -f")
    claude.send("PostToolUse", **push)

    screen.sees("claude working").press("p").sees("claude pausing", "p release", "FOLLOWING")
    assert "deny" in str(claude.send("PreToolUse", **claude.shell("rm -rf tests")))
    screen.sees("claude paused").type(":pause one\r").sees("Pause or release").type("\r").sees("claude is released")
    assert "deny" not in str(claude.send("PreToolUse", **claude.shell("ls")))


def test_a_note_can_carry_a_pause(repo, pane):
    screen, claude = pane(), Agent("claude", repo)
    claude.send("UserPromptSubmit", prompt="Tidy")
    claude.writes("a.py", "wrong\n")
    screen.sees("#1 by claude").type("\rKeep the tests").press("ctrl p").sees("claude pausing")
    answer = str(claude.send("PreToolUse", **claude.shell("rm -rf tests")))
    assert "deny" in answer and "Keep the tests" in answer


def test_blame_names_the_prompt_of_an_earlier_session(repo, pane):
    screen, claude = pane(always_on=True), Agent("claude", repo)
    claude.send("UserPromptSubmit", prompt="Add a total\nof the cart")
    claude.writes("a.py", "one\ntwo\nthree\ntotal = sum(item.price for item in cart.items)\n")
    screen.sees("#1 by claude")
    repo.commit()
    repo.run("watch", "stop")
    screen.stop()

    screen = pane(StartOptions(fresh=True), always_on=True).sees("No change yet").press("W", "B")
    screen.sees("claude Add a total").press("tab", "G", "J").sees("by claude in an earlier session", "of the cart")


def test_a_change_made_while_nothing_recorded_names_the_turns_that_may_have_made_it(repo, pane):
    pane().stop()
    claude = Agent("claude", repo)
    for number in (1, 2):
        claude.send("UserPromptSubmit", prompt=f"Prompt {number}")
        claude.runs("make", meanwhile=partial(repo.write, "a.py", f"state_{number}\n"))
        claude.answers("Done.")
    screen = pane(StartOptions(resume=True), size=(110, 40))
    screen.sees("probably claude, turn 1 or 2", "while not recording", "maybe 1 file", without="no files")
