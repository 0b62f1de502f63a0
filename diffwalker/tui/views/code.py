"""One line of a file as styled pieces: its colour, its changed words, and all that would otherwise be invisible."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from diffwalker.base.text import UNSAFE, mark_for, without_ending
from diffwalker.content.colour import Run
from diffwalker.content.document import ending_name
from diffwalker.content.words import Emphasis, Span
from diffwalker.history.search import match_spans
from diffwalker.tui.cells import Line, cut, fit, fold_code, width

TAB_CELLS = 4
_AROUND_A_CHANGE = 40
_MOST_CHARACTERS = 4000
_SPECIAL = re.compile(f"({UNSAFE.pattern}|[\xa0\u2000-\u200a\u202f\u205f])")  # With the spaces that only look plain.


class Code:
    """One line of code, ready to be wrapped or scrolled. `ground` is `added`, `removed` or empty."""

    def __init__(
        self, line: str, runs: Sequence[Run], emphasis: Emphasis, ground: str, sought: re.Pattern[str] | None
    ) -> None:
        self._text = without_ending(line)
        self._runs = runs
        self._spans: Sequence[Span] = emphasis.spans
        self._ground = ground
        self._sought = sought
        self._tag: Line = []
        if ground and (emphasis.ending_differs or not ending_name(line)):
            self._tag = [("text", " "), (f"text/{ground} word", ending_name(line) or "no newline at end")]
        if ground == "added" and not self._spans and (kept := len(self._text.rstrip(" \t"))) < len(self._text):
            self._spans = [(kept, len(self._text))]

    def wrapped(self, cells: int, most_rows: int) -> list[Line]:
        """A line too long for that many rows keeps its changed words, and gives up the stretches between them."""
        budget = min(cells * most_rows, _MOST_CHARACTERS)
        stretches = [(0, len(self._text))]
        if len(self._text) > budget and self._spans:
            stretches = list(self._around_changes(min(_AROUND_A_CHANGE, budget // 6), budget // 3))
        pieces: Line = []
        shown = 0
        for start, end in stretches:
            if budget <= 0:
                break
            pieces += _gap(start - shown)
            shown = min(end, start + budget)
            pieces += self._pieces(start, shown)
            budget -= shown - start
        rows = fold_code(pieces + _gap(len(self._text) - shown) + self._tag, cells)
        return rows if len(rows) <= 2 * most_rows else [*rows[: 2 * most_rows - 1], [("warning", "‹more›")]]

    def unwrapped(self, left: int, cells: int) -> Line:
        # Far into a long line, characters stand in for cells.
        start = left if len(self._text) > 2000 else 0
        pieces, skip = [], left - start
        for style, text in self._pieces(start, min(len(self._text), left + 2 * cells)) + self._tag:
            hidden, shown = cut(text, skip) if skip > 0 else ("", text)
            skip = skip - width(hidden) if not shown else 0
            pieces.append((style, shown))
        return fit(pieces, cells, self._ground, more="›")

    def _around_changes(self, margin: int, longest: int) -> Iterator[Span]:
        shown = 0
        for start, end in self._spans:
            parts = (
                [(start, end)] if end - start <= longest else [(start, start + longest // 2), (end - longest // 2, end)]
            )
            for begin, finish in parts:
                begin, shown = max(begin - margin, shown), max(min(finish + margin, len(self._text)), shown)
                yield begin, shown

    def _pieces(self, start: int, end: int) -> Line:
        text = self._text
        if start >= end:
            return []
        matches = match_spans(self._sought, text, start, end) if self._sought else []
        edges = {start, end, *(edge for edge, _ in self._runs)}
        edges.update(edge for span in (*self._spans, *matches) for edge in span)
        ordered = sorted(edge for edge in edges if start <= edge <= end)
        pieces: Line = []
        runs, column = iter(self._runs), 0
        run_end, role = 0, "text"
        for begin, finish in pairwise(ordered):
            while run_end <= begin:
                run_end, role = next(runs, (len(text), "text"))
            part, ground, blank = text[begin:finish], "", False
            if self._spans and (span := next((s for s in self._spans if s[0] <= begin < s[1]), None)):
                ground, blank = f"/{self._ground} word", part.isspace() and text[span[0] : span[1]].isspace()
            if matches and any(first <= begin < last for first, last in matches):
                ground = "/match"
            if blank:
                part = part.replace(" ", "·")
            if part.isprintable():
                pieces.append((role + ground, part))
                column += len(part)
                continue
            for bit in filter(None, _SPECIAL.split(part)):
                if bit == "\t":
                    pieces.append((role + ground, ("→" if blank else " ").ljust(TAB_CELLS - column % TAB_CELLS)))
                else:
                    pieces.append(
                        ("warning!" + ground, _mark_for(bit)) if _SPECIAL.match(bit) else (role + ground, bit)
                    )
                column += len(pieces[-1][1])
        return pieces


def _mark_for(character: str) -> str:
    return "⍽" if character == "\xa0" else mark_for(character)


def _gap(characters: int) -> Line:
    return [("warning", f" ‹{characters:,} characters› ")] if characters > 0 else []
