"""Edits, line counts and rows, checked against the texts themselves and against git."""

import hashlib
import subprocess
import tempfile
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from diffwalker.base.text import decode, split_lines
from diffwalker.content.edits import count_lines, line_edits, parse_edits, readable
from diffwalker.content.measure import exact_moves, line_counts
from diffwalker.model.changes import REGULAR, SYMLINK, Batch, Head, Version
from diffwalker.recorder.rows import plain_rows
from diffwalker.store.blobs import Blobs
from tests.recorder.marks import EFFORT
from tests.support.bodies import keep

EXAMPLES = 40 * EFFORT
# Lines that a parser of patches could take for its own syntax.
LINES = [b"a", b"b", b"c", b"", b" ", b"\r", b"\0", b"\xff", b"-- a/a/0", b"++ b/b/0", b"@@ -1 +1 @@", b"\\ No newline"]
LINES += [b"diff --git a/a/1 b/b/1", b"--- a/a/0", b"@@ -0,0 +1,2 @@", b"-", b"+"]
texts = st.lists(st.sampled_from(LINES), max_size=25).map(b"\n".join)
splices = st.lists(
    st.tuples(st.integers(0, 150), st.integers(0, 12), st.sampled_from([*LINES, b"\nnew\n"])), max_size=3
)


def spliced(text, splices):
    for start, length, insert in splices:
        text = text[:start] + insert + text[start + length :]
    return text


pairs = st.tuples(texts, texts) | st.builds(lambda text, edits: (text, spliced(text, edits)), texts, splices)


def lines_of(text):
    *whole, rest = text.split(b"\n")
    return [line + b"\n" for line in whole] + [rest] * bool(rest)


def version(content, mode=REGULAR):
    return Version(hashlib.sha256(content).hexdigest(), len(content), mode, "source", "stored")


@settings(max_examples=EXAMPLES)
@given(st.lists(pairs, min_size=3, max_size=12))
def test_the_edits_turn_each_old_text_into_its_new_one(pairs):
    for (old, new), edits in zip(pairs, line_edits(pairs), strict=True):
        old_lines, new_lines = lines_of(old), lines_of(new)
        result, position = [], 0
        for edit in edits:
            assert position <= edit.old_start <= edit.old_end <= len(old_lines)
            result += old_lines[position : edit.old_start]
            assert len(result) == edit.new_start
            result += new_lines[edit.new_start : edit.new_end]
            position = edit.old_end
        assert result + old_lines[position:] == new_lines
        assert bool(edits) == (old != new)


@settings(max_examples=EXAMPLES)
@given(st.lists(pairs, min_size=20, max_size=20))
def test_edits_found_without_git_are_the_ones_that_git_finds(pairs):
    with mock.patch.multiple(
        "diffwalker.content.edits", _is_only_answer=lambda *_: False, _without_git=lambda *_: None
    ):
        by_git = line_edits(pairs)
    assert line_edits(pairs) == by_git


@given(texts | st.binary())
def test_whatever_git_prints_parses_to_forward_ranges(output):
    found = parse_edits(b"diff --git a/a/0 b/b/0\n" + output)
    assert 0 in found
    assert all(e.old_start <= e.old_end and e.new_start <= e.new_end for edits in found.values() for e in edits)


@settings(max_examples=EXAMPLES)
@given(st.lists(pairs, min_size=3, max_size=12))
def test_line_counts_agree_with_numstat(tmp_path, pairs):
    scratch = Path(tempfile.mkdtemp(dir=tmp_path))
    blobs = Blobs(scratch)
    # Git gives no counts for a NUL, and knows no lone CR.
    pairs = [tuple(text.replace(b"\0", b"0").replace(b"\r", b"\r\n") for text in pair) for pair in pairs]
    for side, contents in zip(("old", "new"), zip(*pairs, strict=True), strict=True):
        (scratch / side).mkdir()
        for index, content in enumerate(contents):
            (scratch / side / str(index)).write_bytes(content)
        keep(scratch, *contents)
    command = ["git", "diff", "--no-index", "--numstat", "--no-renames", "old", "new"]
    expected = [(0, 0)] * len(pairs)
    for line in subprocess.run(command, cwd=scratch, capture_output=True, text=True).stdout.splitlines():
        added, removed, name = line.split("\t")
        expected[int(name.rpartition("/")[2])] = int(added), int(removed)
    assert line_counts(blobs, [(version(old), version(new)) for old, new in pairs]) == expected


@given(st.text("ab\r\n\x0c\u2028é"), st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]))
def test_git_is_given_as_many_lines_as_the_screen_shows(text, encoding):
    content = text.encode(encoding)
    assert count_lines(readable(content)) == len(split_lines(decode(content)))


def test_moves_prefer_a_kept_name_and_never_pair_strangers_that_are_merely_empty():
    twin, empty = version(b"twin"), version(b"")
    gone = {"a/one": twin, "a/two": twin, "a/__init__.py": empty, "a/keep": empty, "file": version(b"target")}
    new = {"b/other": twin, "b/one": twin, "b/__init__.py": empty, "b/new": empty, "link": version(b"target", SYMLINK)}
    assert exact_moves(gone, new) == {"b/one": "a/one", "b/other": "a/two", "b/__init__.py": "a/__init__.py"}


ONE, TWO, SKIPPED = Head(version(b"1"), 1), Head(version(b"2"), 2), Head(None, 3)
OPAQUE = Head(version(b"\0")._replace(file_class="opaque", body="binary"), 4)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (None, ONE, ("added", "source")),
        (ONE, TWO, ("modified", "source")),
        (ONE, OPAQUE, ("modified", "opaque")),
        (OPAQUE, None, ("deleted", "opaque")),
        (ONE, ONE._replace(stamp=9), None),
        (ONE._replace(ignored=True), ONE, None),
        (None, None, None),
        (None, SKIPPED, None),
        (SKIPPED, SKIPPED._replace(stamp=9), None),
        (ONE, SKIPPED, ("modified", "skipped")),
        (SKIPPED, None, ("deleted", "skipped")),
        (SKIPPED, ONE, ("added", "source")),
    ],
)
def test_the_row_between_two_heads(old, new, expected):
    rows = plain_rows(Batch(0, 0, 0, "fs_watch"), {"a": old} if old else {}, {"a": new}, ())
    assert [(row.kind, row.file_class) for row in rows] == ([expected] if expected else [])
