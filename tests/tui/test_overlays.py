"""Typing in the note editor."""

import pytest

from diffwalker.base.settings import Settings
from diffwalker.model.notes import Draft, NoteAnchor
from diffwalker.review.keys import Keymap
from diffwalker.review.state import NoteEditor, ReviewState
from diffwalker.tui.canvas import Painter
from diffwalker.tui.frame import Frame
from diffwalker.tui.overlays import view_of


def editor_of(text):
    state, keymap = ReviewState(Settings()), Keymap({})
    view = view_of(NoteEditor(Draft("d", NoteAnchor(1, 1, "a.py", None, None), text)), state, keymap, Painter())
    view.place(Frame(state, keymap, "", 0, (22, 20)))
    return view


@pytest.mark.parametrize(
    ("keys", "text"),
    [
        (["backspace", "x"], "one two\nthrex"),
        (["up", "ctrl k"], "one t\nthree"),
        (["up", "end", "ctrl w", "down", "!"], "one \nthre!e"),
        (["home", "backspace", "enter", "delete"], "one two\nhree"),
        (["meta b", "meta b", "ctrl u", "f5"], "two\nthree"),
        (["ctrl w", "ctrl w", "meta z", "ctrl _"], "one two\nthree"),
        (["ctrl w", "meta z", "meta y"], "one two\n"),
    ],
)
def test_the_editor_has_a_shells_keys_and_undo(keys, text):
    editor = editor_of("one two\nthree")
    for key in keys:
        editor.press(key)
    assert editor.text == text


def test_up_moves_within_a_wrapped_line_and_a_paste_is_one_step_to_undo():
    editor = editor_of("a line that is too long to fit")
    editor.press("up")
    editor.paste("\x1b[2J\nmore")
    assert editor.text.startswith("a line that\x1b[2J\nmore is")
    editor.press("meta z")
    assert editor.text == "a line that is too long to fit"


def test_a_long_preview_shows_its_first_rows_under_their_function_and_counts_the_rest(repo, pane):
    start = "def enclosing():\n" + "".join(f"    kept_{number} = 0\n" for number in range(20))
    repo.write("long.py", start + "".join(f"    old_{number} = 1\n" for number in range(300)))
    screen = pane()
    repo.edit("long.py", start)
    screen.sees("- ", "old_0").press("U").sees("U apply to 1 file", "enclosing", "kept_19 = 0", "old_0 = 1")
    screen.press("G").sees("old_194 = 1", "105 more rows", without="old_195")
