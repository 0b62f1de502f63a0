"""A diff laid out for a page: which rows are shown, and each line as pieces of text with their styles."""

import asyncio
import re
import time
from bisect import bisect_left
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
_AROUND_A_PLACE = 100
_AROUND_AN_ENDING = 20

LineKey = tuple[Side, int]


class RowOptions(NamedTuple):
    """Which rows to show. A `context` of None is the whole file, and `opened` are more lines of the after side.

    Past `most_rows`, a diff has only so many from each row in `more`, and the surroundings of `places` and `matches`.
    """

    context: int | None = CONTEXT_LINES
    split: bool = False
    opened: Sequence[range] = ()
    most_rows: int | None = ROWS_AT_ONCE
    more: Sequence[int] = ()
    places: Sequence[LineKey] = ()
    matches: frozenset[LineKey] = frozenset()


class Cut(NamedTuple):
    """Rows that are left out of a long diff. `first` and `last_part` are values for `RowOptions.more`."""

    size: int
    first: int
    last_part: int | None  # Only where rows follow, and one click would not reach them.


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
    """The rows to draw."""

    rows: list[Row | Gap | Cut]
    is_split: bool


def lay_out(document: Document, options: RowOptions, needed: Collection[LineKey] = ()) -> Layout:
    """The rows to draw. The `needed` lines, such as those with a note, are shown wherever they are. Pure."""
    is_split = options.split and bool(document.old and document.new and document.edits)
    rows = document.rows(None, is_split)
    reaches = dict.fromkeys((*needed, *options.matches), CONTEXT_LINES) | dict.fromkeys(options.places, _AROUND_A_PLACE)
    reach_of_row = {
        number: reach
        for number, row in (enumerate(rows) if reaches else ())
        for key in (("before", row.old), ("after", row.new))
        if (reach := reaches.get(key))  # type: ignore[arg-type]
    }
    is_shown = _shown_rows(rows, options, reach_of_row)

    numbered: list[tuple[int, Row | Gap]] = []
    for shown, run in groupby(range(len(rows)), key=is_shown.__getitem__):
        numbers = list(run)
        # One line takes no more room than the sign that it is left out.
        if not shown and len(numbers) > 1:
            numbered.append((numbers[0], _gap(document, rows, numbers[0], numbers[-1])))
        else:
            numbered += [(number, rows[number]) for number in numbers]
    return Layout(_shortened(numbered, options, reach_of_row), is_split)


def _shortened(
    numbered: list[tuple[int, Row | Gap]], options: RowOptions, reaches: dict[int, int]
) -> list[Row | Gap | Cut]:
    """Some rows, each with its number in the whole file, less those that make a diff too long."""
    most, numbers = options.most_rows or len(numbered), [number for number, _ in numbered]
    starts = [bisect_left(numbers, number) for number in (0, *options.more)]
    kept = {index for start in starts for index in range(start, start + most)}
    for number, reach in reaches.items():
        index = bisect_left(numbers, number)
        kept.update(range(index - reach, index + reach + 1))
    laid_out: list[Row | Gap | Cut] = []
    for is_kept, run in groupby(range(len(numbered)), key=kept.__contains__):
        indexes = list(run)
        if is_kept:
            laid_out += [numbered[index][1] for index in indexes]
        else:
            is_far = len(indexes) > most and indexes[-1] < len(numbered) - 1
            laid_out.append(Cut(len(indexes), numbers[indexes[0]], numbers[indexes[-most]] if is_far else None))
    return laid_out


def _shown_rows(rows: list[Row], options: RowOptions, needed: Collection[int]) -> list[bool]:
    """For each row, whether it is changed, needed, opened by the reader, or within the context of a changed one."""
    if options.context is None:
        return [True] * len(rows)
    is_shown = [
        row.kind == "changed" or number in needed or any(row.new in lines for lines in options.opened)
        for number, row in enumerate(rows)
    ]
    for is_changed, run in groupby(range(len(rows)), key=lambda number: rows[number].kind == "changed"):
        if is_changed or options.context == 0:
            continue
        same = list(run)
        after_edit = same[: options.context] if same[0] > 0 else []
        before_edit = same[-options.context :] if same[-1] < len(rows) - 1 else []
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
    deadline = paused_at + _HIGHLIGHT_SECONDS
    for row in layout.rows:
        if not isinstance(row, Row):
            continue
        if loaded.words and time.monotonic() < deadline:
            loaded.words.find(row)
        sides: tuple[Side, ...] = ("before", "after")
        if not layout.is_split:
            sides = ("before",) if row.new is None else ("after",)
        lines[row] = []
        for side in sides:
            index, colouring = row.line(side), (loaded.colours or {}).get(side)
            if index is not None and colouring:
                await colouring.reach(index, lambda: time.monotonic() > deadline)
            lines[row].append(None if index is None else _line(loaded, row, side, index, pattern))
        if time.monotonic() - paused_at > _SLICE_SECONDS:
            await asyncio.sleep(0)
            paused_at = time.monotonic()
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
    if emphasis.ending_differs or _has_odd_ending(loaded.document.lines(side), index):
        pieces.append((ending_name(whole) or "no newline", "ending"))
    if side == "before":
        return Line("removed", side, index, None, pieces, bool(matches))
    return Line("added", side, None, index, pieces, bool(matches))


def _has_odd_ending(lines: list[str], index: int) -> bool:
    """Whether a line ends otherwise than most of those around it, as an LF line in a CRLF file does."""
    around = [ending_name(line) for line in lines[max(index - _AROUND_AN_ENDING, 0) : index + _AROUND_AN_ENDING + 1]]
    own = ending_name(lines[index])
    return not own or 2 * around.count(own) < len(around) - around.count("")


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
