"""A diff laid out for a page: which rows are shown, and each line as pieces of text with their styles."""

import asyncio
import re
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

from diffwalker.base.text import without_ending
from diffwalker.content.document import Document, Row, ending_name
from diffwalker.content.hunks import CONTEXT_LINES
from diffwalker.history.diff_cache import LoadedDiff
from diffwalker.history.search import match_spans
from diffwalker.model.changes import Side

ROWS_AT_ONCE = 1000

_SLICE_SECONDS = 0.003
_HIGHLIGHT_SECONDS = 1.0  # For one diff. What is left after that stays plain.
_HIGHLIGHTED_CHARACTERS = 4000
_MOST_MARKS = 100  # In one line.
_OPENED_AT_ONCE = 20

LineKey = tuple[Side, int]


class View(NamedTuple):
    """Which rows to show. A `context` of None is the whole file, and `opened` are more lines of the after side."""

    context: int | None = CONTEXT_LINES
    split: bool = False
    opened: Sequence[range] = ()
    most_rows: int | None = ROWS_AT_ONCE


class Gap(NamedTuple):
    """Unchanged lines of the after side that are left out, and the function or section that goes on below them."""

    lines: range
    heading: str
    is_first: bool
    is_last: bool

    @property
    def opening(self) -> list[range]:
        """What a click shows: all of a short gap, or else the parts that border on shown lines."""
        if len(self.lines) <= 3 * _OPENED_AT_ONCE:
            return [self.lines]
        top = [] if self.is_first else [self.lines[:_OPENED_AT_ONCE]]
        return top if self.is_last else [*top, self.lines[-_OPENED_AT_ONCE:]]


class Line(NamedTuple):
    """One line, as pieces of text with their CSS classes. `old` and `new` are its indexes in the document."""

    kind: Literal["added", "removed", "same"]
    side: Side
    old: int | None
    new: int | None
    pieces: list[tuple[str, str]]
    is_match: bool


class Layout(NamedTuple):
    """The rows to draw, and how many more were cut off."""

    rows: list[Row | Gap]
    cut: int
    is_split: bool


def lay_out(document: Document, view: View, needed: Collection[LineKey] = ()) -> Layout:
    """The rows of a view. The `needed` lines, such as those with a note, are shown wherever they are. Pure."""
    is_split = view.split and bool(document.old and document.new and document.edits)
    rows = document.rows(None, is_split)
    needed_rows = {
        number for number, row in enumerate(rows) if ("after", row.new) in needed or ("before", row.old) in needed
    }
    last_needed = max(needed_rows, default=0)
    is_shown = _shown_rows(rows, view, needed_rows)

    laid_out: list[Row | Gap] = []
    for shown, run in groupby(range(len(rows)), key=is_shown.__getitem__):
        numbers = list(run)
        # One line takes no more room than the sign that it is left out.
        if not shown and len(numbers) > 1:
            laid_out.append(_gap(document, rows, numbers[0], numbers[-1]))
            continue
        for number in numbers:
            if view.most_rows and len(laid_out) >= view.most_rows and number > last_needed:
                return Layout(laid_out, sum(is_shown[number:]) or 1, is_split)
            laid_out.append(rows[number])
    return Layout(laid_out, 0, is_split)


def _shown_rows(rows: list[Row], view: View, needed: Collection[int]) -> list[bool]:
    """For each row, whether it is changed, needed, opened by the reader, or within the context of a changed one."""
    if view.context is None:
        return [True] * len(rows)
    is_shown = [
        row.kind == "changed" or number in needed or any(row.new in lines for lines in view.opened)
        for number, row in enumerate(rows)
    ]
    for is_changed, run in groupby(range(len(rows)), key=lambda number: rows[number].kind == "changed"):
        if is_changed or view.context == 0:
            continue
        same = list(run)
        after_edit = same[: view.context] if same[0] > 0 else []
        before_edit = same[-view.context :] if same[-1] < len(rows) - 1 else []
        for number in after_edit + before_edit:
            is_shown[number] = True
    return is_shown


def _gap(document: Document, rows: list[Row], first: int, last: int) -> Gap:
    start = rows[first].new or 0
    lines = range(start, start + last - first + 1)
    edit = document.edit_at("after", lines.stop - 1)
    following = document.edits.index(edit) + 1 if edit else 0
    heading = ""
    if following < len(document.edits):
        edit = document.edits[following]
        heading = document.heading(Row("hunk", edit.old_start, edit.new_start))
    return Gap(lines, heading, is_first=first == 0, is_last=last == len(rows) - 1)


async def highlighted(
    loaded: LoadedDiff, layout: Layout, pattern: re.Pattern[str] | None = None
) -> dict[Row, list[Line | None]]:
    """The line of each row, or side by side its two. This has to run on the loop, so it pauses often."""
    lines: dict[Row, list[Line | None]] = {}
    paused_at = time.monotonic()

    async def pause_if_due() -> None:
        nonlocal paused_at
        if time.monotonic() - paused_at > _SLICE_SECONDS:
            await asyncio.sleep(0)
            paused_at = time.monotonic()

    deadline = time.monotonic() + _HIGHLIGHT_SECONDS
    for row in layout.rows:
        if isinstance(row, Gap):
            continue
        if loaded.words and time.monotonic() < deadline:
            loaded.words.find(row)
        sides: tuple[Side, ...] = ("before", "after")
        if not layout.is_split:
            sides = ("before",) if row.new is None else ("after",)
        lines[row] = []
        for side in sides:
            index, colouring = row.line(side), (loaded.colours or {}).get(side)
            while index is not None and colouring and not colouring.covers(index) and time.monotonic() < deadline:
                colouring.advance(_SLICE_SECONDS)
                await pause_if_due()
            lines[row].append(None if index is None else _line(loaded, row, side, index, pattern))
        await pause_if_due()
    return lines


def _line(loaded: LoadedDiff, row: Row, side: Side, index: int, pattern: re.Pattern[str] | None) -> Line:
    assert loaded.document is not None and loaded.words is not None
    whole = loaded.document.lines(side)[index]
    text, emphasis = without_ending(whole), loaded.words.at(side, index)
    colouring = (loaded.colours or {}).get(side)
    runs = [(0, ""), *colouring.runs(index)] if colouring else []
    spans = [(start, end, role) for (start, _), (end, role) in pairwise(runs) if role != "text"]
    if row.kind == "same":
        return Line("same", side, row.old, row.new, _pieces(text, spans), is_match=False)
    matches = match_spans(pattern, text, 0, _HIGHLIGHTED_CHARACTERS) if pattern else []
    spans += [(start, end, "word") for start, end in emphasis.spans[:_MOST_MARKS]]
    spans += [(start, end, "match") for start, end in matches[:_MOST_MARKS]]
    pieces = _pieces(text, spans)
    if emphasis.ending_differs:
        pieces.append((ending_name(whole) or "no newline", "ending"))
    if side == "before":
        return Line("removed", side, index, None, pieces, bool(matches))
    return Line("added", side, None, index, pieces, bool(matches))


def _pieces(text: str, spans: Iterable[tuple[int, int, str]]) -> list[tuple[str, str]]:
    """A text cut wherever one of the spans, which may overlap, begins or ends."""
    starts: dict[int, list[str]] = defaultdict(list)
    ends: dict[int, list[str]] = defaultdict(list)
    for start, end, name in spans:
        starts[start].append(name)
        ends[end].append(name)
    pieces, names = [], []
    for start, end in pairwise(sorted({0, len(text), *starts, *ends})):
        names += starts[start]
        for name in ends[start]:
            names.remove(name)
        pieces.append((text[start:end], " ".join(names)))
    return pieces
