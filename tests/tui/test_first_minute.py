"""What a newcomer sees: the empty pane, the footer and the first page of help."""

import re

import pytest

from diffwalker.agents.setup import installed
from tests.agents.players import Agent


def test_an_empty_pane_says_what_to_do_and_connects_the_agents_that_it_finds(repo, pane, monkeypatch):
    monkeypatch.setattr("diffwalker.operations.connect.on_this_machine", lambda: ["gemini"])
    screen = pane(size=(100, 30)).sees("Save a file", "Gemini CLI is installed but not connected", "L connect")
    screen.press("L").sees("Gemini CLI: .gemini/settings.json").press("esc")
    assert installed(repo.path) == []
    screen.press("L", "L").sees("Connected Gemini CLI", "FOLLOWING", without="not connected")
    assert installed(repo.path) == ["gemini"]


@pytest.mark.parametrize("size", [(60, 15), (100, 30), (200, 50)])
def test_the_footer_and_the_first_page_of_help_teach_the_loop_and_little_else(pane, size):
    screen = pane(size=size)
    screen.edit("a.py", "first\n")
    screen.sees("4 review", "enter note", "U undo", "? help")
    for keys in ([], ["down", "up"], ["tab"], ["4"]):
        assert len(screen.press(*keys).lines[-1].strip().split("  ")) <= 9
        assert not re.search("baseline|batch|changeset|operator|store|lag|owner| KB", screen.text)
    screen.press("?").sees("Write a note", "Quit", without="Previous hunk")
    screen.press("page down").sees("Older change")


def test_the_first_page_of_help_explains_the_words_of_the_screen(pane):
    pane(size=(100, 30)).press("?").sees("^  Ctrl", "turn  One prompt", "thread  A note", without="Previous hunk")


def test_a_reply_is_one_key_away_when_the_fix_has_taken_its_file_off_the_list(repo, pane):
    screen, claude = pane(), Agent("claude", repo)
    before = (repo.path / "a.py").read_text()
    claude.send("UserPromptSubmit", prompt="Tidy")
    claude.writes("a.py", "needless\n" + before)
    claude.writes("b.py", "tidy\n")
    screen.sees("+ tidy").press("4").sees("file 1 of 2").press("enter").sees("Note on a.py", "To claude ")
    screen.type("Take it out").press("ctrl s").sees("sent to claude")
    claude.writes("a.py", before)
    screen.sees("file 1 of 1", without="new change")
    repo.reply(repo.json("annotations")[0]["id"], "It is out.", claude.id)
    screen.sees("T thread").press("T").sees("┃ It is out.")


def test_a_note_for_an_agent_that_has_exited_is_not_called_sent(repo, pane):
    screen, claude, codex = pane(), Agent("claude", repo), Agent("codex", repo)
    claude.send("UserPromptSubmit", prompt="Tidy")
    claude.writes("a.py", "tidy\n")
    screen.sees("+ tidy").press("enter").sees("To claude ")
    screen.type("Why?").press("ctrl t").sees("To claude and no other agent")
    codex.send("UserPromptSubmit", prompt="Look around")
    claude.send("SessionEnd")
    screen.press("ctrl s").sees("Note saved. The note waits until claude is listening.")
    assert "The note waits until claude is listening." in repo.run("annotate", 1, "-m", "And?", "--to", claude.id).err


def test_nothing_is_said_of_clearing_a_session_that_held_nothing(repo):
    repo.watch()
    assert "Cleared" not in repo.run("watch", "reset").out
    repo.edit("a.py", "first\n")
    assert "Cleared the previous session: 1 change" in repo.run("watch", "reset").out


def test_agent_is_another_name_for_by(repo):
    repo.watch()
    Agent("claude", repo).writes("a.py", "tidy\n")
    for command in (["log"], ["diff"], ["undo", "--dry-run"]):
        assert "a.py" in repo.run(*command, "--agent", "claude").out
