import asyncio

import pytest

from diffwalker.content.colour import Colouring, lexer_for
from diffwalker.content.document import Document
from diffwalker.content.words import Words, changed_spans
from diffwalker.history import diff_cache
from diffwalker.history.changeset import Delta
from diffwalker.store.blobs import Blobs
from tests.support.bodies import keep
from tests.support.changes import Story

OLD, NEW = "café\nsame\nold\n", "café\nsame\nnew\nmore\n"


@pytest.mark.parametrize(
    ("encoding", "ending"),
    [("utf-8-sig", "\n"), ("utf-16", "\n"), ("utf-16-be", "\n"), ("latin-1", "\n"), ("utf-8", "\r\n"), ("utf-8", "\r")],
)
def test_the_same_edit_reads_the_same_in_any_encoding(encoding, ending):
    mark = "\ufeff" * (encoding == "utf-16-be")
    document = Document.compare(*((mark + text.replace("\n", ending)).encode(encoding) for text in (OLD, NEW)))
    assert (document.edits, document.new[0], document.remarks) == ([(2, 3, 2, 4)], "café" + ending, ())


@pytest.mark.parametrize(
    ("new", "remarks"),
    [
        (b"a b\r\n  c\r\n", ("LF → CRLF",)),
        (b"a b\n  c", ("final newline removed",)),
        (b"a b\n\tc\n", ("indentation only",)),
        (b"a  b \n  c\n", ("whitespace only",)),
        ("a b\n  c\n".encode("utf-16"), ("UTF-8 → UTF-16 LE",)),
    ],
)
def test_invisible_changes_are_named(new, remarks):
    assert Document.compare(b"a b\n  c\n", new).remarks == remarks


@pytest.mark.parametrize(("length", "place"), [(200, 200), (200, 0), (200, 100), (3, 1)])
def test_a_stray_byte_changes_only_its_own_line_and_garbles_no_other(length, place):
    lines = [f"déjà vu {number}\n" for number in range(length)]
    above, below = lines[:place], lines[place:]
    document = Document.compare(
        "".join(lines).encode(), "".join(above).encode() + b"caf\xe9\n" + "".join(below).encode()
    )
    assert (document.counts, document.new, document.remarks) == ((1, 0), [*above, "caf\\xe9\n", *below], ())


@pytest.mark.parametrize(
    ("encoding", "old", "added"),
    [("cp1252", "Le café coûte très cher, c’est déjà l’été\n", "5 €\n"), ("gbk", "计算总价格并返回结果\n", "好\n")],
)
def test_both_sides_are_read_in_one_encoding(encoding, old, added):
    document = Document.compare(old.encode(encoding), (old + added).encode(encoding))
    assert (document.counts, document.old, document.new) == ((1, 0), [old], [old, added])


def test_lines_map_across_edits():
    document = Document.compare(b"a\nb\nc\nd\n", b"new\nnew\na\nc\nd\n")
    assert [document.across("before", line) for line in range(4)] == [2, 3, 3, 4]
    assert [document.across("after", line) for line in range(5)] == [0, 0, 0, 2, 3]


@pytest.mark.parametrize(
    ("old", "new", "marked"),
    [
        ("return total(price)", "return totals(price, tax)", ["totals", ", tax"]),
        ("    x = 1", "\tx = 1", ["\t"]),
        ("word " * 50_000 + "end", "word " * 50_000 + "ending", ["ending"]),
        ("import os", "def main(): pass", []),
    ],
    ids=["words", "indent", "huge", "unrelated"],
)
def test_whole_changed_words_are_marked(old, new, marked):
    assert [new[start:end] for start, end in changed_spans(old, new)[1]] == marked


def test_a_line_is_paired_with_the_one_that_resembles_it():
    document = Document.compare(b"x = compute(a, b)\n", b"# Why we do this.\nx = compute(a, b, c)\n")
    words = Words(document)
    for row in document.rows(0, side_by_side=False):
        words.find(row)
    assert (words.at("after", 0).spans, words.at("after", 1).spans) == ((), ((16, 19),))


def test_colour_is_right_inside_a_multi_line_string_and_skips_huge_lines():
    lines = ["\n", 'text = """\n', "return 1\n", '"""\n', "x" * 5000 + "\n", "return 1\n"]
    colouring = Colouring(lines, lexer_for("MAIN.PY"))
    colouring.advance(60)
    assert [colouring.runs(index)[:1] for index in (2, 4, 5)] == [((8, "string"),), (), ((7, "keyword"),)]


def test_a_lexer_that_fails_leaves_the_rest_plain():
    class Failing:
        def get_tokens_unprocessed(self, text):
            yield 0, "Token.Keyword", "one\n"
            raise RecursionError

    colouring = Colouring(["one\n", "two\n"], Failing())
    colouring.advance(60)
    assert (colouring.runs(0), colouring.runs(1), colouring.covers(1)) == (((3, "keyword"),), (), True)


def test_loaded_diffs_are_kept_only_up_to_the_cache_size(tmp_path, monkeypatch):
    monkeypatch.setattr(diff_cache, "CACHE_BYTES", 25_000)
    blobs, deltas = Blobs(tmp_path), []
    for letter in "abc":
        keep(tmp_path, letter.encode() * 10_000)
        deltas.append(Delta.of(Story().write(letter, letter * 10_000)))

    async def load_all():
        cache = diff_cache.DiffCache(blobs, max_render_bytes=10_000)
        return [await cache.load(deltas[index]) for index in (0, 1, 0, 2, 0, 1)]

    first, second, first_again, _, first_still, second_again = asyncio.run(load_all())
    assert first is first_again is first_still
    assert second is not second_again


def test_joining_lines_marks_no_word_as_new():
    document = Document.compare(
        b"    value = compute(first,\n        second)\n", b"    value = compute(first, second)\n"
    )
    words = Words(document)
    for row in document.rows(0, side_by_side=False):
        words.find(row)
    assert words.at("after", 0).spans == ()
