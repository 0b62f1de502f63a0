"""Colouring and word diffing are interrupted when they are too slow, and the text stays plain."""

import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from diffwalker.base.scheduler import OverBudget, within
from diffwalker.content import words
from diffwalker.content.colour import Colouring, lexer_for
from diffwalker.content.document import Document


def endless(*_):
    return re.match("(a+)+b", "a" * 99)


def test_a_regular_expression_is_interrupted_and_an_earlier_alarm_is_kept():
    handler, (alarm, _) = signal.getsignal(signal.SIGALRM), signal.getitimer(signal.ITIMER_REAL)
    with pytest.raises(OverBudget):
        within(0.01, endless)
    assert signal.getsignal(signal.SIGALRM) == handler
    assert signal.getitimer(signal.ITIMER_REAL)[0] == pytest.approx(alarm, abs=5)


def test_waiting_uses_no_budget_and_another_thread_just_does_the_work():
    assert within(0.02, lambda: time.sleep(0.1) or "done") == "done"
    with ThreadPoolExecutor() as thread:
        assert thread.submit(within, 0.01, lambda: "done").result() == "done"


@pytest.mark.parametrize("filler", ["\n", "/**/\n"])
def test_a_declaration_spread_over_many_lines_does_not_hold_the_loop(filler):
    lines = ["static int table\n", *[filler] * 10_000, "= 1;\n"]
    colouring, started = Colouring(lines, lexer_for("a.c")), time.thread_time()
    while not colouring.covers(len(lines) - 1):
        colouring.advance(0.003)
    assert time.thread_time() - started < 3


def test_lines_keep_their_colours_after_a_long_gap():
    colouring = Colouring([*["\n"] * 500, "return\n"], lexer_for("a.py"))
    colouring.advance(60)
    assert colouring.runs(500) == ((6, "keyword"),)


def test_a_lexer_that_never_ends_leaves_the_rest_plain():
    class Endless:
        def get_tokens_unprocessed(self, text):
            yield 0, "Token.Keyword", "one\n"
            endless()

    colouring = Colouring(["one\n", "two\n"], Endless())
    while not colouring.covers(1):
        colouring.advance(0.003)
    assert (colouring.runs(0), colouring.runs(1)) == (((3, "keyword"),), ())


def test_after_one_slow_row_no_more_words_are_compared(monkeypatch):
    monkeypatch.setattr(words, "changed_spans", endless)
    document = Document.compare(b"a 1\nb 1\n", b"a 2\nb 2\n")
    found = words.Words(document)
    assert [found.find(row) for row in document.rows(0, side_by_side=True)[1:]] == [True, False]
    assert found.at("after", 0).spans == ()
