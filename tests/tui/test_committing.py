"""Committing from the pane."""

import pytest

from tests.agents.players import Agent


@pytest.fixture(autouse=True)
def identity(repo):
    repo.git("config", "user.name", "Operator")
    repo.git("config", "user.email", "operator@example.invalid")


def in_head(repo, name="a.py"):
    return repo.git("show", f"HEAD:{name}").decode()


def subject(repo):
    return repo.git("log", "-1", "--format=%s").decode().strip()


def test_two_agents_lines_in_one_file_become_two_checked_commits(repo, pane):
    screen, claude, codex = pane(size=(110, 40)), Agent("claude", repo), Agent("codex", repo)
    claude.send("UserPromptSubmit", prompt="Shout one")
    claude.writes("a.py", "ONE\ntwo\nthree\n")
    claude.writes("b.py", "ALPHA\nbeta\n")
    codex.send("UserPromptSubmit", prompt="Shout two")
    codex.writes("a.py", "ONE\nTWO\nthree\n")

    screen.sees("#3 by codex").press("ctrl k").sees("Commit change 3", "Shout two", "+ TWO", without="+ ONE")
    screen.type("\tgrep -q TWO a.py && ! grep -q ONE a.py\r").sees("Committed", "= committed")
    assert (in_head(repo), subject(repo)) == ("one\nTWO\nthree\n", "Shout two")

    screen.press("5").sees("2 files +", "last #1", "+ ONE", without=["+ TWO", "by codex"]).press(
        "1", "left", "ctrl k"
    ).sees("^r turn 1")
    screen.press("ctrl r").sees("Commit turn 1", "+ ALPHA", "+ ONE").type(", please").press("ctrl s")
    screen.sees("Nothing was committed", "grep -q TWO")
    screen.press("ctrl k").sees("Shout one, please").press("tab", "ctrl u").type("grep -q ONE a.py\r")
    screen.sees("Committed").press("5").sees("Nothing is uncommitted")
    assert (subject(repo), repo.git("status", "--porcelain")) == ("Shout one, please", b"")


def test_the_unreviewed_view_commits_what_is_reviewed_and_names_its_open_threads(repo, pane):
    screen = pane()
    screen.edit("a.py", "one\nSEEN\nthree\n")
    screen.edit("b.py", "unseen\n")
    screen.press("4", "enter").type("Why?").press("ctrl s", "r", "ctrl k")
    screen.sees("Commit what is reviewed", "Open thread on a.py: Why?", "+ SEEN", without="+ unseen")
    screen.press("ctrl u", "ctrl s").sees("Write a message first").type("Mine").press("esc", "ctrl k").sees("Mine")
    screen.press("ctrl s").sees("Committed")
    assert (in_head(repo), in_head(repo, "b.py"), subject(repo)) == ("one\nSEEN\nthree\n", "alpha\nbeta\n", "Mine")


def test_a_change_that_cannot_stand_alone_names_what_it_needs_and_a_key_takes_that_in(repo, pane):
    screen = pane()
    screen.edit("a.py", "one\ntwo\nthree\nnew\n")
    screen.edit("a.py", "one\ntwo\nthree\nnewer\n")
    screen.press("ctrl k").sees("change 1", "^r the whole session", without="Message").press("ctrl k").sees(
        "Message", "+ newer"
    )
    screen.press("ctrl s").sees("Committed")
    assert in_head(repo) == "one\ntwo\nthree\nnewer\n"


def test_a_guess_stays_out_until_a_key_takes_it_in(repo, pane):
    screen, claude = pane(), Agent("claude", repo)
    claude.send("UserPromptSubmit", prompt="Fix it")
    claude.writes("a.py", "fixed\n")
    claude.runs("pytest", meanwhile=lambda: repo.edit("NOTES.md", "mine\n"))
    screen.sees("#2 probably").press("g", "ctrl k").sees("Without what is only a guess: NOTES.md", without="+ mine")
    screen.press("ctrl g").sees("+ mine").press("ctrl g", "tab").sees("Test command, if any: pytest")
    screen.press("ctrl u", "enter").sees("Committed")
    assert repo.git("status", "--porcelain") == b"?? NOTES.md\n"


def test_one_hunk_of_the_uncommitted_view_is_committed_and_the_rest_is_shown(repo, pane):
    lines = [f"line {number}\n" for number in range(30)]
    repo.write("a.py", "".join(lines))
    repo.commit()
    screen = pane()
    screen.edit("a.py", "".join(["first\n", *lines[1:-1], "last\n"]))
    screen.press("5", "tab", "ctrl k", "ctrl s").sees("Committed", "+ last", without="+ first")
    assert in_head(repo) == "".join(["first\n", *lines[1:]])
    screen.press("3").sees("± partly committed")


def test_an_agent_filter_shows_only_that_agents_hunks(repo, pane):
    screen = pane()
    Agent("claude", repo).writes("a.py", "ONE\ntwo\nthree\n")
    Agent("codex", repo).writes("a.py", "ONE\ntwo\nTHREE\n")
    screen.sees("#2 by codex").press("3").type("f@cla\r").sees("+ ONE", without="+ THREE")
    screen.press("ctrl k", "ctrl s").sees("Committed")
    assert in_head(repo) == "ONE\ntwo\nthree\n"


def test_keys_answer_while_a_check_runs_and_none_leaves_it_behind(repo, pane, tmp_path):
    screen = pane()
    screen.edit("a.py", "new\n")
    screen.press("ctrl k").type(f"\tuntil [ -e {tmp_path}/go ]; do sleep 0.05; done\r").sees("committing…")
    screen.press("q").sees("A commit is under way").press("3").sees("[3:session]")
    (tmp_path / "go").touch()
    screen.sees("= committed", without="committing…")
