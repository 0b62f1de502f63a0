"""What a newcomer sees: the empty pane, the footer and the first page of help."""

import re

import pytest

from diffwalker.agents.setup import installed


def test_an_empty_pane_says_what_to_do_and_connects_the_agents_that_it_finds(repo, pane, monkeypatch):
    monkeypatch.setattr("diffwalker.operations.connect.on_this_machine", lambda: ["gemini"])
    screen = pane(size=(100, 30)).sees("Save a file", "Gemini CLI is installed but not connected", "L connect")
    screen.press("L").sees("Gemini CLI: .gemini/settings.json").press("esc")
    assert installed(repo.path) == []
    screen.press("L", "L").sees("Connected Gemini CLI", "FOLLOW", without="not connected")
    assert installed(repo.path) == ["gemini"]


@pytest.mark.parametrize("size", [(60, 15), (100, 30), (200, 50)])
def test_the_footer_and_the_first_page_of_help_teach_the_loop_and_little_else(pane, size):
    screen = pane(size=size)
    screen.edit("a.py", "first\n")
    screen.sees("4 review", "enter note", "U undo", "? help")
    for keys in ([], ["down", "up"], ["tab"], ["4"]):
        assert len(screen.press(*keys).lines[-1].strip().split("  ")) <= 9
        assert not re.search("batch|changeset|store|lag|owner| KB", screen.text)
    screen.press("?").sees("Write a note", "Quit", without="Previous hunk")
    screen.press("page down").sees("Older change")
