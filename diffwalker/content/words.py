"""Which words of a changed line differ from the line that it replaced. Pure."""

import logging
import re
from difflib import SequenceMatcher
from functools import partial
from typing import NamedTuple

from diffwalker.base.scheduler import OverBudget, within
from diffwalker.base.text import without_ending
from diffwalker.content.document import Document, Row, ending_name
from diffwalker.content.edits import Edit, shared_end, shared_start
from diffwalker.model.changes import Side

log = logging.getLogger(__name__)

LINE_BUDGET_SECONDS = 0.1

Span = tuple[int, int]

_TOKEN = re.compile(r"\w+|\s+|.", re.DOTALL)
_WORD = re.compile(r"\w+")
_MOST_TOKENS = 200  # Beyond this difflib is too slow, and all between the first and last difference is marked.
_MOST_CHARACTERS = 20 * _MOST_TOKENS
_MOST_CANDIDATES = 30
_LEAST_SHARED = 0.4
_LONGEST_WORD = 40


class Emphasis(NamedTuple):
    """The parts of a changed line to highlight."""

    spans: tuple[Span, ...] = ()
    ending_differs: bool = False


_PLAIN = Emphasis()


def changed_spans(old: str, new: str) -> tuple[list[Span], list[Span]]:
    """The parts of each line that differ. Empty if the lines have too little in common for the marks to help."""
    start = shared_start(old, new)
    tail = shared_end(old[start:], new[start:])
    for _ in range(_LONGEST_WORD):  # Widen the differing middle to whole words.
        if start > 0 and _splits_word(old, new, start, start):
            start -= 1
        if tail > 0 and _splits_word(old, new, len(old) - tail, len(new) - tail):
            tail -= 1
    old_middle, new_middle = old[start : len(old) - tail], new[start : len(new) - tail]
    spans: tuple[list[Span], list[Span]] = ([(start, len(old) - tail)], [(start, len(new) - tail)])
    if old_middle and new_middle and len(old_middle) + len(new_middle) < _MOST_CHARACTERS:
        tokens = _TOKEN.findall(old_middle), _TOKEN.findall(new_middle)
        if max(map(len, tokens)) <= _MOST_TOKENS:
            spans = _token_spans(*tokens, start)
    kept = len(old.strip()) - sum(len(old[begin:end].strip()) for begin, end in spans[0])
    if kept < _LEAST_SHARED * min(len(old.strip()), len(new.strip())) and len(old) < _MOST_CHARACTERS:
        return [], []
    return [span for span in spans[0] if span[0] < span[1]], [span for span in spans[1] if span[0] < span[1]]


def _splits_word(old: str, new: str, old_at: int, new_at: int) -> bool:
    return any(
        0 < at < len(text) and _WORD.fullmatch(text, at - 1, at + 1) for text, at in ((old, old_at), (new, new_at))
    )


def _token_spans(old: list[str], new: list[str], offset: int) -> tuple[list[Span], list[Span]]:
    """The spans of the tokens that differ. `offset` is the column at which both lists begin."""
    old_spans: list[Span] = []
    new_spans: list[Span] = []
    for tag, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if tag != "equal":
            _add_span(old_spans, offset + _length(old[:old_start]), offset + _length(old[:old_end]))
            _add_span(new_spans, offset + _length(new[:new_start]), offset + _length(new[:new_end]))
    return old_spans, new_spans


def _length(tokens: list[str]) -> int:
    return sum(map(len, tokens))


def _add_span(spans: list[Span], begin: int, end: int) -> None:
    # One space or comma between two changes reads better as part of them.
    if spans and begin - spans[-1][1] <= 1:
        begin = spans.pop()[0]
    spans.append((begin, end))


class Words:
    """The emphasis of a document's changed lines, found a few rows at a time."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._found: dict[tuple[Side, int], Emphasis] = {}
        self._partners: dict[Edit, dict[int, int]] = {}
        self._too_slow = False

    def at(self, side: Side, index: int) -> Emphasis:
        return self._found.get((side, index), _PLAIN)

    def find(self, row: Row) -> bool:
        """Work out one row, and return whether there was anything to do.

        Call it on the main thread, where it can be interrupted. After one row that is too slow, the rest stay plain.
        """
        missing = [key for key in row.changed_lines() if key not in self._found]
        if self._too_slow or not missing:
            return False
        try:
            for side, index in missing:
                within(LINE_BUDGET_SECONDS, partial(self._find_line, side, index))
        except OverBudget:
            log.warning("Comparing words was too slow, and stopped")
            self._too_slow = True
        return True

    def _find_line(self, side: Side, index: int) -> None:
        if (side, index) in self._found:
            return
        self._found[side, index] = _PLAIN
        pair = self._pair(side, index)
        if pair is None:
            return
        old, new = self._document.old[pair[0]], self._document.new[pair[1]]
        old_spans, new_spans = changed_spans(without_ending(old), without_ending(new))
        edit = self._document.edit_at(side, index)
        if edit and len(edit.old_lines) != len(edit.new_lines):
            old_spans = _not_reflowed(old, old_spans, self._document.new, edit.new_lines)
            new_spans = _not_reflowed(new, new_spans, self._document.old, edit.old_lines)
        ending_differs = ending_name(old) != ending_name(new)
        self._found["before", pair[0]] = Emphasis(tuple(old_spans), ending_differs)
        self._found["after", pair[1]] = Emphasis(tuple(new_spans), ending_differs)

    def _pair(self, side: Side, index: int) -> tuple[int, int] | None:
        """The old and the new line to compare, of which a changed line is one. None if it has no partner."""
        edit = self._document.edit_at(side, index)
        assert edit is not None
        removed, added = len(edit.old_lines), len(edit.new_lines)
        if removed == added or min(removed, added) > _MOST_CANDIDATES:
            step = index - edit.lines(side).start
            return (edit.old_start + step, edit.new_start + step) if step < min(removed, added) else None
        if edit not in self._partners:
            self._partners[edit] = self._align(edit)
        for old, new in self._partners[edit].items():
            if index == (old if side == "before" else new):
                return old, new
        return None

    def _align(self, edit: Edit) -> dict[int, int]:
        """Each old line, in order, takes the most similar new line after the last one taken."""
        old = edit.old_lines[: 4 * _MOST_CANDIDATES]
        new = edit.new_lines[: 4 * _MOST_CANDIDATES]
        if not old or not new:
            return {}
        new_words = {index: _words_of(self._document.new[index]) for index in new}
        partners, first_free = {}, new.start
        for old_index in old:
            words = _words_of(self._document.old[old_index])
            scores = {index: _shared_part(words, new_words[index]) for index in range(first_free, new.stop)}
            best = max(scores, key=scores.__getitem__, default=None)
            if best is not None and scores[best] >= _LEAST_SHARED:
                partners[old_index] = best
                first_free = best + 1
        return partners


def _not_reflowed(line: str, spans: list[Span], other_side: list[str], edited: range) -> list[Span]:
    """Where lines were joined or split, words that only came from a neighbouring line are not new."""
    if len(edited) > _MOST_CANDIDATES:
        return spans
    words = "".join("".join(other_side[edited.start : edited.stop]).split())

    def is_moved(span: Span) -> bool:
        text = "".join(line[span[0] : span[1]].split())
        return len(text) > 3 and text in words

    return [span for span in spans if not is_moved(span)]


def _words_of(line: str) -> set[str]:
    return set(_WORD.findall(line[:500])) or {line.strip()[:500]}


def _shared_part(one: set[str], other: set[str]) -> float:
    """From 0 to 1: how many of all their words two lines share."""
    return len(one & other) / len(one | other)
