import pytest

from diffwalker.base.errors import WalkError
from diffwalker.review.keys import SECTIONS, Keymap

ACTIONS = [action for section in SECTIONS for action in section.actions]


def name_for(keymap, context, key):
    return (action := keymap.action_for(context, key)) and action.name


def test_no_two_actions_share_a_name_and_no_default_key_shadows_another():
    assert len({action.name for action in ACTIONS}) == len(ACTIONS)
    keymap = Keymap({})
    for action in ACTIONS:
        assert all(name_for(keymap, context, key) == action.name for context in action.contexts for key in action.keys)


@pytest.mark.parametrize(
    ("typed", "key"),
    [("Ctrl+Q", "ctrl q"), ("ctrl-q", "ctrl q"), ("^Q", "ctrl q"), ("Alt+x", "meta x"), ("F5", "f5"), ("Q", "Q")],
)
def test_keys_can_be_written_the_usual_ways(typed, key):
    assert name_for(Keymap({"quit": [typed]}), "panes", key) == "quit"


def test_a_remapped_key_leaves_its_old_command():
    keymap = Keymap({"quit": ["s"]})
    assert (name_for(keymap, "panes", "s"), name_for(keymap, "panes", "q"), keymap.label("down")) == ("quit", None, "↓")


def test_a_character_stays_text_in_the_editor():
    assert name_for(Keymap({"live": ["z"]}), "editor", "z") is None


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
