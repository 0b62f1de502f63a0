"""The diff that is shown of a file: with whitespace ignored, and of a notebook."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from diffwalker.content.compare import compare_file


def notebook(*cells, runs=1):
    """Each cell is its source and what it printed."""
    listed = [
        {
            "cell_type": "code",
            "execution_count": runs,
            "outputs": [{"output_type": "execute_result", "execution_count": runs, "text": [printed]}],
            "source": source,
        }
        for source, printed in cells
    ]
    return json.dumps({"cells": listed, "nbformat": 4}, indent=1).encode()


def changed(document):
    return [document.lines(side)[index] for side, index in document.changed_lines()]


def test_ignoring_whitespace_leaves_the_real_change_with_its_own_text_and_number():
    old, new = b"a = 1\nb = 2\nc = 3", b"if x:\r\n    a=1\r\n    b = 5\r\n    c = 3 \r\n"
    document = compare_file("a.py", old, new, ignore_whitespace=True)
    assert (document.edits, document.counts) == ([(0, 0, 0, 1), (1, 2, 2, 3)], (2, 1))
    assert changed(document) == ["if x:\r\n", "b = 2\n", "    b = 5\r\n"]
    assert "whitespace ignored" in document.remarks
    assert compare_file("a.py", old, new).counts == (4, 3)


def test_a_change_that_is_all_ignored_says_so():
    document = compare_file("a.py", b"a\n", b"\ta\n", ignore_whitespace=True)
    assert (document.edits, document.remarks) == ([], ("only whitespace changed, which is ignored",))


@given(st.text("a \t\r\n"), st.text("a \t\r\n"))
def test_with_whitespace_ignored_every_line_has_one_row(old, new):
    document = compare_file("a", old.encode(), new.encode(), ignore_whitespace=True)
    rows = document.rows(None, side_by_side=False)
    assert [row.old for row in rows if row.old is not None] == list(range(len(document.old)))
    assert [row.new for row in rows if row.new is not None] == list(range(len(document.new)))


def test_a_notebook_shows_its_source_however_that_is_stored():
    old = notebook((["x = 1"], "1"), (['print("é")\n', "y = 2"], "é"))
    document = compare_file("N.IPYNB", old, notebook((["x = 1"], "1"), ('print("é")\ny = 3', "é"), runs=7))
    assert changed(document) == ["y = 2\n", "y = 3\n"]
    assert document.new[3:5] == ["# %% [code]\n", 'print("é")\n']
    assert document.heading(document.rows(0, side_by_side=False)[0]) == "cell 2"


def test_a_notebooks_lines_know_their_place_in_the_file():
    body = notebook((["a\n", "b\n"], "1"), (["b\n", "c"], "2"))
    document, in_file = compare_file("n.ipynb", b"", body), body.decode().splitlines()
    index = document.new.index("c\n")
    assert in_file[document.file_line("after", index)].strip() == '"c"'
    assert document.index_of("after", document.file_line("after", index)) == index
    assert document.index_of("after", len(in_file) - 1) == len(document.new) - 1


def test_other_outputs_change_one_folded_line_and_a_mere_rerun_none():
    old = notebook((["plot()"], "A" * 9000))
    before, after = changed(compare_file("n.ipynb", old, notebook((["plot()"], "B" * 9000))))
    assert before.startswith("# ‹1 output folded") and len(after) < 60
    rerun = compare_file("n.ipynb", old, notebook((["plot()"], "A" * 9000), runs=2))
    assert (rerun.edits, rerun.remarks) == ([], ("only the notebook's metadata or layout changed",))


@pytest.mark.parametrize(
    "body",
    [b"<<<<<<< HEAD\n", b"[]", b'{"cells": [1]}', b'{"cells": [{"cell_type": "code", "source": 1}]}', b"[" * 9999],
    ids=["conflict", "list", "cell", "source", "deep"],
)
def test_what_is_no_notebook_is_compared_as_it_is(body):
    document = compare_file("n.ipynb", notebook((["x"], "")), body)
    assert ("".join(document.new), document.file_lines) == (body.decode(), None)


def test_formatting_is_hidden_within_a_mixed_change_and_lines_keep_their_numbers():
    old = b"a(1,2)\nif b:\n    c('x')\n    d()\ne = 'f g'\n"
    new = b'a(\n    1,\n    2,\n)\nif b:\n    c("x")\nd()\ne = "f  g"\n'
    document = compare_file("a.py", old, new, ignore_whitespace=True)

    assert changed(document) == ["    d()\n", "e = 'f g'\n", "d()\n", 'e = "f  g"\n']
    assert [document.file_line(*line) for line in document.changed_lines()] == [3, 4, 6, 7]
    assert [row.new for row in document.rows(None, side_by_side=True)] == list(range(8))


def test_the_indentation_of_yaml_is_never_ignored():
    document = compare_file("a.yml", b"a:\n  b:  1\n  c: 2\n", b"a:\n  b: 1\nc: 2\n", ignore_whitespace=True)
    assert changed(document) == ["  c: 2\n", "c: 2\n"]
