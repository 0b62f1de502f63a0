"""Which words of a changed line differ from the line that it replaced. Pure."""

import logging
import re
from difflib import SequenceMatcher
from functools import partial
from typing import NamedTuple

from diffwalker.budget import OverBudget, within
from diffwalker.diffs.document import Document, Row, ending_name
from diffwalker.diffs.edits import Edit, shared_end, shared_start
from diffwalker.model.changes import Side
from diffwalker.text import without_ending

log = logging.getLogger(__name__)

LINE_BUDGET_SECONDS = 0.1

Span = tuple[int, int]

_TOKEN = re.compile(r"\w+|\s+|.", re.DOTALL)
_WORD = re.compile(r"\w+")
_MOST_TOKENS = 200  # Beyond this difflib is too slow, and all between the first and last difference is marked.
_MOST_CANDIDATES = 30
_LEAST_SHARED = 0.4
_LONGEST_WORD = 40


class Emphasis(NamedTuple):
    """The parts of a changed line to highlight."""

    spans: tuple[Span, ...] = ()
    ending_differs: bool = False


def changed_spans(old: str, new: str) -> tuple[list[Span], list[Span]]:
    """The parts of each line that differ. Empty if the lines have too little in common for the marks to help."""
    start = shared_start(old, new)
    tail = shared_end(old[start:], new[start:])
    for _ in range(_LONGEST_WORD):
        if start > 0 and _splits_word(old, new, start, start):
            start -= 1
        if tail > 0 and _splits_word(old, new, len(old) - tail, len(new) - tail):
            tail -= 1
    old_middle, new_middle = old[start : len(old) - tail], new[start : len(new) - tail]
    spans: tuple[list[Span], list[Span]] = ([(start, len(old) - tail)], [(start, len(new) - tail)])
    if old_middle and new_middle and len(old_middle) + len(new_middle) < 20 * _MOST_TOKENS:
        tokens = _TOKEN.findall(old_middle), _TOKEN.findall(new_middle)
        if max(map(len, tokens)) <= _MOST_TOKENS:
            spans = _token_spans(*tokens, start)
    kept = len(old.strip()) - sum(len(old[begin:end].strip()) for begin, end in spans[0])
    if kept < _LEAST_SHARED * min(len(old.strip()), len(new.strip())) and len(old) < 20 * _MOST_TOKENS:
        return [], []
    return [span for span in spans[0] if span[0] < span[1]], [span for span in spans[1] if span[0] < span[1]]


def _splits_word(old: str, new: str, old_at: int, new_at: int) -> bool:
    return any(
        at > 0 and at < len(text) and _WORD.fullmatch(text, at - 1, at + 1)
        for text, at in ((old, old_at), (new, new_at))
    )


def _token_spans(old: list[str], new: list[str], offset: int) -> tuple[list[Span], list[Span]]:
    spans: tuple[list[Span], list[Span]] = ([], [])
    for tag, *bounds in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if tag != "equal":
            for found, tokens, (first, last) in zip(spans, (old, new), (bounds[:2], bounds[2:]), strict=True):
                begin = offset + sum(map(len, tokens[:first]))
                end = begin + sum(map(len, tokens[first:last]))
                # One space or comma between two changes reads better as part of them.
                found.append((found.pop()[0] if found and begin - found[-1][1] <= 1 else begin, end))
    return spans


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
        edit = self._document.edit_at(side, index)
        assert edit is not None
        removed, added = len(edit.old_lines), len(edit.new_lines)
        if removed == added or min(removed, added) > _MOST_CANDIDATES:
            step = index - edit.lines(side).start
            return (edit.old_start + step, edit.new_start + step) if step < min(removed, added) else None
        if edit not in self._partners:
            self._partners[edit] = self._align(edit)
        return next((pair for pair in self._partners[edit].items() if pair[side == "after"] == index), None)

    def _align(self, edit: Edit) -> dict[int, int]:
        """Each old line, in order, takes the most similar new line after the last one taken."""
        old = edit.old_lines[: 4 * _MOST_CANDIDATES]
        new = edit.new_lines[: 4 * _MOST_CANDIDATES]
        new_words = {index: _words_of(self._document.new[index]) for index in new} if old else {}
        partners, first_free = {}, new.start
        for old_index in old if new else ():
            words = _words_of(self._document.old[old_index])
            scores = ((len(words & new_words[i]) / len(words | new_words[i]), -i) for i in range(first_free, new.stop))
            score, best = max(scores, default=(0.0, 0))
            if score >= _LEAST_SHARED:
                partners[old_index], first_free = -best, 1 - best
        return partners


_PLAIN = Emphasis()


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
