"""Putting selections into a base, one after another, in memory."""

import gc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from diffwalker.commit.base import Base, places
from diffwalker.commit.base_file import BaseFile
from diffwalker.history.changeset import by_file
from diffwalker.history.selection import Selection
from diffwalker.history.versions import chosen_events, chosen_files
from diffwalker.history.weave import weaves
from diffwalker.model.changes import GIT, NOBODY
from tests.commit.story import UNDO, A, B, Work, by
from tests.support.changes import version


class Head:
    """A tree that starts as the work did. Like git's, it remembers nothing but its files."""

    def __init__(self, work, **differing):
        self.work, self.moved_after = work, 0
        self.files = work.start | {path: words and version(work.keep(words)) for path, words in differing.items()}
        self.files = {path: each for path, each in self.files.items() if each}

    def commit(self, **options):
        """Returns the changes that block it, or "unrecorded". If there are none, it is committed."""
        work, selection = self.work, Selection.from_options(**options)
        placed = places(by_file(work.changes), self.files, lambda change: change.seq <= self.moved_after)
        woven = weaves(chosen_files(work.changes, selection), work.bodies.read)
        picks = {weave: chosen_events(weave, selection, {}) for weave in woven}
        base = Base((BaseFile(weave, placed[weave.changes[0].seq], picks[weave]) for weave in woven), work.bodies)
        lacking = base.lacking(picks)
        for obstacle in base.obstacles(lacking):
            return [change.seq for change in obstacle.needed] or "unrecorded"
        deltas = base.take(lacking)
        for delta in deltas:
            self.files.pop(delta.rename_from or delta.path, None)
        self.files |= {delta.path: delta.after for delta in deltas if delta.after}
        self.moved_after = len(work.changes)
        return None

    def after(self, **options):
        assert self.commit(**options) is None
        return {path: self.work.words(each) for path, each in self.files.items()}


def played(start, *steps):
    work = Work(f=start)
    for words, author in steps:
        work.write("f", words, author)
    return work


def test_an_agents_lines_go_in_alone_even_between_anothers():
    head = Head(played("1 2 3", ("1 a 2 3", A), ("1 a b 2 3", B), ("1 a b a2 3", A), ("1 a b a2 b3", B)))
    assert head.after(by="codex") == {"f": "1 b 2 b3"}
    assert head.after(by="codex") == {"f": "1 b 2 b3"}
    assert head.after(by="claude") == {"f": "1 a b a2 b3"}


def test_equal_lines_stay_with_the_change_that_brought_them():
    steps = ("1 } 2 _ 4 5", A), ("1 } 2 5", B), ("} b 1 } 2 5", B)
    head = Head(played("1 2 _ 4 5", *steps))
    assert head.after(by="codex") == head.after(by="codex") == {"f": "} b 1 2 5"}
    assert head.after(by="claude") == {"f": "} b 1 } 2 5"}


def test_a_weave_leaves_nothing_for_the_collector_of_circles():
    work = played("1 2", ("1 a", A), ("b a", B))
    gc.collect()
    assert weaves([work.changes], work.bodies.read)[0].lines
    assert gc.collect() == 0


def test_an_edit_of_uncommitted_lines_needs_all_that_led_to_them():
    head = Head(played("1 2", ("1 a", A), ("1 c", by("other:c", 3)), ("1 b", B)))
    assert head.commit(by="codex") == [1, 2]
    assert head.after(turn=1) == {"f": "1 a"}
    assert head.after(turn=3) == {"f": "1 c"}
    assert head.after(by="codex") == {"f": "1 b"}
    assert head.after(by="claude") == {"f": "1 b"}


def test_a_line_that_was_added_and_removed_in_commits_does_not_come_back():
    head = Head(played("1", ("1 a gone", A), ("1 a", B)))
    assert head.commit(by="codex") == [1]
    assert head.after(by="claude") == {"f": "1 a gone"}
    assert head.after(by="codex") == {"f": "1 a"}
    assert head.after(by="claude") == {"f": "1 a"}


@pytest.mark.parametrize("taker", [UNDO, NOBODY])
def test_work_that_the_operator_took_back_is_not_committed(taker):
    head = Head(played("1 2", ("1 a", A), ("1 a2 more", A), ("1 a", taker)))
    assert head.after(by="claude") == {"f": "1 a"}


def test_lines_that_an_undo_brought_back_are_still_their_agents():
    steps = ("1 a", A), ("1 2", by("claude:a", 2)), ("1 a", UNDO), ("1 2", UNDO), ("1 a", UNDO)
    assert Head(played("1 2", *steps)).after(by="claude") == {"f": "1 a"}


def test_work_that_was_undone_and_redone_is_still_the_agents():
    head = Head(played("1 2", ("1 a", A), ("1 2", UNDO), ("1 a", UNDO)))
    assert head.after(by="claude") == {"f": "1 a"}


@pytest.mark.parametrize("popper", [B, GIT])
def test_a_stash_and_its_return_make_nobodys_lines_anothers(popper):
    head = Head(played("1 2 3", ("a 2 3", A), ("a 2 b", B), ("1 2 3", B), ("a 2 b", popper)))
    assert head.after(by="codex") == {"f": "1 2 b"}
    assert head.after(by="claude") == {"f": "a 2 b"}


def test_edits_from_before_the_session_stay_out_and_cannot_be_built_on():
    work = played("1 mine 3 4 extra", ("1 mine 3 a extra", A), ("1 b 3 a extra", B))
    head = Head(work, f="1 2 3 4")
    assert head.commit(by="codex") == "unrecorded"
    assert head.after(by="claude") == {"f": "1 2 3 a"}
    assert head.commit(by="codex") == "unrecorded"
    assert Head(work, f=None).commit(by="claude") == "unrecorded"


def test_an_edit_follows_a_file_to_the_name_that_the_base_has():
    work = Work(f="1 2")
    work.rename("f", "g", A)
    work.write("g", "1 b", B)
    work.write("f", "new", B)
    head = Head(work)
    assert head.after(seqs="2") == {"f": "1 b"}
    assert head.after(by="claude") == {"g": "1 b"}
    assert head.after(by="codex") == {"g": "1 b", "f": "new"}


def test_a_file_needs_its_creation_and_its_deletion_needs_its_edits():
    work = Work(old="1")
    work.write("new", "a", A)
    work.write("new", "a b", B)
    work.write("old", "1 a", A)
    work.remove("old", B)
    head = Head(work)
    assert (head.commit(seqs="2"), head.commit(seqs="4")) == ([1], [3])
    assert head.after(by="claude") == {"new": "a", "old": "1 a"}
    assert head.after(by="codex") == {"new": "a b"}


def test_some_lines_of_a_new_file_and_then_the_rest():
    work = Work()
    work.write("f", "a b c")
    head = Head(work)
    assert head.after(seqs="1", lines="2") == {"f": "b"}
    assert head.after(seqs="1") == {"f": "a b c"}


def test_formatting_goes_with_the_lines_that_it_lays_out():
    work = Work(**{"m.py": b"a = f( 1 )\nb = [ 2 ]\n\nc = 3\n"})
    work.write("m.py", b"a = f( 1 )\nb = [ 2 ]\n\nc = 3\nd=4\n", A)
    work.write("m.py", b"a = f(1)\nb = [2]\n\nc = 3\nd = 4\n", NOBODY)
    work.changes[-1] = work.changes[-1]._replace(format_only=True)
    work.write("m.py", b"a = f(10)\nb = [2]\n\nc = 3\nd = 4\n", B)
    head = Head(work)
    assert head.after(by="codex") == {"m.py": "a = f(10) b = [ 2 ]  c = 3"}
    assert head.after(by="claude") == {"m.py": "a = f(10) b = [ 2 ]  c = 3 d = 4"}
    assert head.after(since=0) == {"m.py": "a = f(10) b = [2]  c = 3 d = 4"}


def test_a_hook_that_stashes_formats_and_restores_leaves_each_line_its_authors():
    work = Work(**{"m.py": b"x = 1\n"})
    for body, author in ((b"a=1\n", A), (b"a=1\nb = 2\n", B), (b"a=1\n", NOBODY), (b"a = 1\nb = 2\n", NOBODY)):
        work.write("m.py", b"x = 1\n" + body, author)
    head = Head(work)
    assert head.after(by="claude") == {"m.py": "x = 1 a = 1"}
    assert head.after(by="codex") == {"m.py": "x = 1 a = 1 b = 2"}


def test_the_blank_lines_that_a_formatter_put_around_new_code_go_with_it():
    work = Work(**{"m.py": b"def f():\n    pass\ndef g():\n    pass\n"})
    work.write("m.py", b"def f():\n    pass\ndef g():\n    pass\nx = 1\n", A)
    work.write("m.py", b"def f():\n    pass\n\n\ndef g():\n    pass\n\n\nx = 1\n", NOBODY)
    head = Head(work)
    head.commit(by="claude")
    assert work.bodies.read(head.files["m.py"]) == b"def f():\n    pass\ndef g():\n    pass\n\n\nx = 1\n"


def test_an_agents_formatting_of_anothers_uncommitted_line_stays_behind():
    work = Work(**{"m.py": b"a = 1\n\n\nz = 0\n"})
    work.write("m.py", b"a = 1\nb=2\n\n\nz = 0\n", B)
    work.write("m.py", b"a = 1\nb = 2\n\n\nz = 9\n", A)
    assert Head(work).after(by="claude") == {"m.py": "a = 1   z = 9"}


EDITS = st.lists(
    st.tuples(st.sampled_from("ab"), st.integers(0, 40), st.integers(0, 2), st.lists(st.booleans(), max_size=3)),
    min_size=1,
    max_size=10,
)


@settings(max_examples=150)
@given(EDITS, st.sampled_from(["ab", "ba"]))
def test_committing_one_agent_and_then_the_other_gives_each_its_own_lines_and_leaves_nothing(edits, order):
    """Each agent replaces lines of its own or of nobody's. `}` is a line that anybody may have written."""
    lines = [(f"o{number}", "") for number in range(12)]
    work, takers = Work(f=" ".join(text for text, _ in lines)), {}
    for number, (agent, place, removed, added) in enumerate(edits):
        start = end = place % (len(lines) + 1)
        while end < min(start + removed, len(lines)) and lines[end][1] in ("", agent) and lines[end][0] != "}":
            end += 1
        takers |= {text: agent for text, _ in lines[start:end]}
        new = [(f"{agent}{number}.{index}", agent) for index in range(len(added))]
        lines[start:end] = [*new, ("}", agent)] if any(added) else new
        if version(work.keep(" ".join(text for text, _ in lines))) != work.files["f"]:
            work.write("f", " ".join(text for text, _ in lines), A if agent == "a" else B)
    head, names = Head(work), {"a": "claude", "b": "codex"}
    first = head.after(by=names[order[0]])["f"].split()
    assert [text for text in first if text[0] in "ab"] == [
        text for text, agent in lines if agent == order[0] and text != "}"
    ]
    assert [text for text in first if text[0] == "o"] == [
        f"o{number}" for number in range(12) if takers.get(f"o{number}") != order[0]
    ]
    assert head.after(by=names[order[1]])["f"].split() == [text for text, _ in lines]
