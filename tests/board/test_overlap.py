"""Files that two worktrees have both changed."""

import pytest

from diffwalker.board.overlap import OverlapFinder, both_sides
from tests.board.conftest import TEN_LINES


def edited(number, word):
    return TEN_LINES.replace(f"line {number}", word)


def verdicts(finder, one, other, changed=()):
    found = finder.find([one.path, other.path], [each.path for each in changed])
    assert [each._replace(other=other.path) for each in found[other.path]] == found[one.path]
    return {overlap.path: overlap.conflict for overlap in found[one.path]}


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        (edited(1, "ours"), edited(8, "theirs"), {"ten.txt": False}),
        (edited(1, "ours"), edited(1, "theirs"), {"ten.txt": True}),
        (edited(1, "alike"), edited(1, "alike"), {"ten.txt": False}),
        (edited(1, "ours"), None, {"ten.txt": True}),
        (edited(1, "ours"), b"\0binary", {"ten.txt": True}),
        (edited(1, "ours"), TEN_LINES, {}),
    ],
    ids=["apart", "same line", "same edit", "deleted", "binary", "one side only"],
)
def test_the_verdict_is_that_of_a_real_merge(worktree, ours, theirs, expected):
    one, other = worktree("one"), worktree("other")
    one.write("ten.txt", ours)
    one.commit()
    other.write("ten.txt", theirs) if theirs else (other.path / "ten.txt").unlink()
    assert verdicts(OverlapFinder(), one, other) == expected
    other.commit()
    merged = one.shell("git -c user.name=T -c user.email=t@example.invalid merge other || true")
    assert (b"CONFLICT" in merged) == bool(expected.get("ten.txt"))


def test_it_follows_edits_commits_and_merges(worktree):
    one, other, finder = worktree("one"), worktree("other"), OverlapFinder()
    one.write("new file.py", "ours\n")
    assert verdicts(finder, one, other) == {}
    other.write("new file.py", "theirs\n")
    assert verdicts(finder, one, other, [other]) == {"new file.py": True}
    sides = both_sides(one.path, finder.find([one.path, other.path])[one.path][0])
    assert (sides.ours.new, sides.theirs.new) == (["ours\n"], ["theirs\n"])
    other.write("new file.py", "ours\n")
    other.write("theirs alone.py", "or the two commits could be one\n")
    one.commit()
    other.commit()
    assert verdicts(finder, one, other, [one, other]) == {"new file.py": False}
    one.git("merge", "-q", "other")
    assert verdicts(finder, one, other, [one]) == {}


def test_converted_line_endings_are_no_conflict(repo, worktree):
    repo.git("config", "core.autocrlf", "true")
    one, other = worktree("one"), worktree("other")
    one.write("ten.txt", edited(1, "ours").replace("\n", "\r\n"))
    other.write("ten.txt", edited(8, "theirs").replace("\n", "\r\n"))
    assert verdicts(OverlapFinder(), one, other) == {"ten.txt": False}
