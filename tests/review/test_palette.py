import pytest

from diffwalker.review.action import Palette
from diffwalker.review.keys import Keymap

KEYMAP = Keymap({})
KEYMAP.add_operations()
ACTIONS = list(KEYMAP.actions.values())


def names(typed):
    return [action.name for action in Palette(ACTIONS, typed).matches]


def test_every_action_is_found_first_by_its_title_and_also_by_its_name():
    for action in ACTIONS:
        assert names(action.title)[0] == action.name and action.name in names(action.name)


@pytest.mark.parametrize(("typed", "name"), [("undo", "restore"), ("revert", "restore"), ("comment", "annotate")])
def test_the_everyday_word_finds_the_action_that_the_footer_means(typed, name):
    assert names(typed)[0] == name


@pytest.mark.parametrize(("typed", "name"), [("SIDE by", "side_by_side"), ("editor", "edit"), ("undo", "restore")])
def test_words_of_the_help_find_an_action_in_any_case_and_order(typed, name):
    assert name in names(typed)


def test_what_only_works_in_the_note_editor_is_not_offered(review):
    review.do("palette")
    offered = {action.name for action in review.state.overlay.matches}
    assert offered == {action.name for action in ACTIONS if "panes" in action.contexts} - {"palette"}
    assert "recipient" not in offered and names("no such thing") == []


def test_the_chosen_action_runs_on_the_selected_change(review):
    review.edit("a.py", "one\n")
    review.do("palette", "'no such thing", "send")
    assert review.state.overlay.text == "no such thing"
    review.do("'copy", "down", "up", "send")
    assert (review.state.overlay, review.copied) == (None, ["a.py"])
