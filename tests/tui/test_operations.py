"""An operation that is only declared is in the palette and takes a key."""

import pytest

from diffwalker.history.selection import Selection
from diffwalker.operations import declaration
from diffwalker.operations.declaration import Done, operation
from diffwalker.review.keys import Keymap


@pytest.fixture
def calls(monkeypatch):
    monkeypatch.setattr(declaration, "_declared", dict(declaration.operations()))
    made = []

    @operation(writes="workspace", keys=["%"])
    async def stamp(session, selection: Selection, times: int) -> Done:
        """Stamp these changes."""
        made.append((selection.words, times))
        return Done("Stamped.")

    return made


def test_it_gets_the_selection_asks_for_the_rest_and_writes_only_once_confirmed(pane, calls):
    screen = pane()
    screen.edit("a.py", "one\nTWO\nthree\n")
    screen.type(":stamp").sees("Stamp these changes", "%").type("\r").sees("stamp · times:")
    screen.type("\r").sees("stamp · times:").type("many\r").sees("'many' is not a number")
    screen.type("%2\r").sees("Stamp change 1", "This changes your files").press("esc")
    assert calls == []
    screen.type("\t%3\r\r").sees("Stamped.")
    assert calls == [("line 2 of change 1", 3)]


def test_its_key_can_be_remapped(calls):
    assert Keymap({"stamp": ["f5"]}).action_for("panes", "f5").name == "stamp"
