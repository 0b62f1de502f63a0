"""A selection as words, as options and as JSON."""

import json

import pytest

from diffwalker.base.errors import UsageError
from diffwalker.history.selection import Selection

NAMED = [
    (Selection(), "the whole session", "--since 0"),
    (Selection(turn=3, path="my src/"), "turn 3 in my src/", "--turn 3 --path 'my src/'"),
    (Selection(agent="codex", reviewed=True), "what is reviewed of the work of codex", "--by codex --reviewed"),
    (Selection(since=1, until=9), "everything since change 1 up to change 9", "--since 1 --until 9"),
    (Selection.of_changes([3, 5, 6])._replace(lines=range(3, 6)), "lines 4-6 of changes 3,5-6", "3,5-6 --lines 4-6"),
    (Selection(turn=1, definition="Cart.total"), "Cart.total of turn 1", "--turn 1 --definition Cart.total"),
]


@pytest.mark.parametrize(("selection", "words", "options"), NAMED)
def test_a_selection_has_words_and_options_and_survives_json(selection, words, options):
    assert selection.words == words
    assert selection.command_line("commit") == f"diffwalker commit {options}"
    assert Selection.from_json(json.loads(json.dumps(selection.as_json()))) == selection


@pytest.mark.parametrize(
    "sent",
    [
        [],
        {"trun": 1},
        {"turn": "1"},
        {"turn": True},
        {"turn": 2**70},
        {"by": ""},
        {"seqs": "0"},
        {"since": 2, "until": 1},
    ],
)
def test_a_malformed_selection_is_refused(sent):
    with pytest.raises(UsageError):
        Selection.from_json(sent)
