"""Taking a selection out of the recorded files."""

import pytest

from diffwalker.base.errors import WalkError
from diffwalker.history.changeset import net
from diffwalker.history.selection import Selection
from diffwalker.history.versions import Reviewed, own_deltas, without
from tests.commit.story import A, B, Work, by


def sides(work, marks=None, **options):
    ((delta, _),) = without(work.changes, Selection.from_options(**options), work.bodies, marks)
    return work.words(delta.before), work.words(delta.after)


def own(work, selection):
    (delta,) = own_deltas(net(work.changes), work.changes, selection.chooses, work.bodies)
    return delta


def test_an_agents_diff_leaves_out_what_another_wrote_in_between_even_next_to_it():
    work = Work(f="start")
    for words, author in (("start a", A), ("start a b", B), ("start a b a2", A), ("start a b a2 b2", B)):
        work.write("f", words, author)
    delta = own(work, Selection(agent="claude"))
    assert (work.words(delta.before), work.words(delta.after)) == ("start b", "start a b a2")
    assert (delta.seqs, delta.mixed) == ((1, 3), False)


def test_only_the_lines_that_cannot_be_separated_are_mixed():
    work = Work(f="1 2 3 4 5")
    for words, author in (("a 2 3 4 5", A), ("b 2 b3 4 5", B), ("b 2 b3 4 a5", A)):
        work.write("f", words, author)
    delta = own(work, Selection(turn=1))
    assert (work.words(delta.before), work.words(delta.after), delta.mixed) == ("1 2 b3 4 5", "b 2 b3 4 a5", True)


def test_a_turns_diff_names_its_guesses():
    work = Work(f="1")
    work.write("f", "1 a")
    work.write("f", "1 a maybe", by("claude:a", 1, "inferred"))
    assert own(work, Selection(turn=1)).guessed == (2,)


@pytest.mark.parametrize(
    ("lines", "before"),
    [
        ({"lines": "2"}, "1 2 3 5 new 6"),
        ({"lines": "5"}, "1 y 3 5 6"),
        ({"lines": "3-4"}, "1 y 3 4 5 new 6"),
        ({"lines": "3"}, "1 y 3 4 5 new 6"),
        ({"lines": "1-99"}, "1 2 3 4 5 6"),
        ({"old_lines": "4"}, "1 y 3 4 5 new 6"),
        ({"lines": "2", "old_lines": "4"}, "1 3 4 5 new 6"),
    ],
)
def test_lines_count_in_the_diff_of_the_chosen_changes(lines, before):
    work = Work(f="1 2 3 4 5 6")
    work.write("f", "1 x 3 5 6")
    work.write("f", "1 y 3 5 new 6")
    assert sides(work, turn=1, **lines) == (before, "1 y 3 5 new 6")


def test_lines_that_nothing_changed_are_refused():
    work = Work(f="1 2 3 4")
    work.write("f", "1 2 3 x")
    with pytest.raises(WalkError, match="None of those lines"):
        sides(work, turn=1, lines="1")


def test_what_is_reviewed_is_whole_changes_and_marked_lines():
    work = Work(f="1 2 3 4 5")
    for words in ("a 2 3 4 5", "a 2 x 4 e", "a 2 c 4 e"):
        work.write("f", words)
    assert sides(work, {1: Reviewed({1}, 2, {2}, {2})}, reviewed=True) == ("1 2 3 4 e", "a 2 c 4 e")


@pytest.mark.parametrize(("codec", "ending"), [("utf-16", "\r\n"), ("utf-8-sig", "\n"), ("latin-1", "\r")])
def test_any_encoding_and_line_ending_is_kept(codec, ending):
    def body(words):
        return "".join(word + ending for word in words.split()).encode(codec)

    work = Work(f=body("é 2"))
    for words, author in (("é a 2", A), ("é a b 2", B), ("é a b 2 a2", A)):
        work.write("f", body(words), author)
    assert work.bodies.read(own(work, Selection(turn=1)).before) == body("é b 2")


@pytest.mark.parametrize(
    ("name", "before"),
    [
        ("f", b"def f():\n    return 1\n\n\ndef new():\n    pass\n\n\ndef renamed():\n    return 3\n"),
        ("new", b"def f():\n    return 10\n\n\ndef renamed():\n    return 3\n"),
        ("renamed", b"def f():\n    return 10\n\n\ndef new():\n    pass\n\n\ndef g():\n    return 3\n"),
    ],
)
def test_a_function_is_chosen_by_its_name(name, before):
    work = Work(**{"m.py": b"def f():\n    return 1\n\n\ndef g():\n    return 3\n"})
    work.write("m.py", b"def f():\n    return 10\n\n\ndef renamed():\n    return 3\n")
    work.write("m.py", b"def f():\n    return 10\n\n\ndef new():\n    pass\n\n\ndef renamed():\n    return 3\n")
    ((delta, _),) = without(work.changes, Selection(turn=1, definition=name), work.bodies)
    assert work.bodies.read(delta.before) == before
