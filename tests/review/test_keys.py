import pytest

from diffwalker.errors import WalkError
from diffwalker.review.buffer import Buffer
from diffwalker.review.keys import SECTIONS, Keymap
from diffwalker.tui.commands.table import COMMANDS

BINDINGS = [binding for section in SECTIONS.values() for binding in section]


def test_every_binding_has_a_command_and_no_default_key_shadows_another():
    assert {binding.command for binding in BINDINGS} == COMMANDS.keys()
    keymap = Keymap({})
    for binding in BINDINGS:
        assert {keymap.command(context, key) for context in binding.contexts for key in binding.keys} == {
            binding.command
        }


@pytest.mark.parametrize(
    ("typed", "key"),
    [("Ctrl+Q", "ctrl q"), ("ctrl-q", "ctrl q"), ("^Q", "ctrl q"), ("Alt+x", "meta x"), ("F5", "f5"), ("Q", "Q")],
)
def test_keys_can_be_written_the_usual_ways(typed, key):
    assert Keymap({"quit": [typed]}).command("panes", key) == "quit"


def test_a_remapped_key_leaves_its_old_command():
    keymap = Keymap({"quit": ["s"]})
    assert (keymap.command("panes", "s"), keymap.command("panes", "q"), keymap.label("down")) == ("quit", None, "j")


def test_a_character_stays_text_in_the_editor():
    assert Keymap({"live": ["z"]}).command("editor", "z") is None


@pytest.mark.parametrize(
    ("remapped", "words"),
    [
        ({"qiut": ["x"]}, "Did you mean `quit`"),
        ({"quit": ["entr"]}, "`enter`"),
        ({"send": ["s"]}, "it is text"),
        ({"quit": ["x"], "up": ["x"]}, "both"),
    ],
)
def test_a_bad_remapping_is_explained(remapped, words):
    with pytest.raises(WalkError, match=words):
        Keymap(remapped)


@pytest.mark.parametrize(
    ("keys", "text"),
    [
        (["backspace", "x"], "one two\nthrex"),
        (["up", "ctrl k"], "one t\nthree"),
        (["up", "end", "ctrl w", "down", "!"], "one \nthre!e"),
        (["home", "backspace", "enter", "delete"], "one two\nhree"),
        (["meta b", "meta b", "ctrl u", "f5"], "two\nthree"),
    ],
)
def test_the_buffer_edits_like_a_shell(keys, text):
    buffer = Buffer("one two\nthree")
    for key in keys:
        buffer.press(key)
    assert buffer.text == text
