"""The diff pane's contents, and where the operator is in them: the scroll position, cursor and selected lines. Pure."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import accumulate, takewhile
from typing import NamedTuple

from diffwalker.content.document import Document, Row
from diffwalker.content.edits import Edit
from diffwalker.content.hunks import CONTEXT_LINES
from diffwalker.flags.flag import Flag
from diffwalker.history.blame import Origin
from diffwalker.history.changeset import Delta
from diffwalker.history.diff_cache import LoadedDiff
from diffwalker.history.marks import edit_names
from diffwalker.model.changes import Side
from diffwalker.model.notes import Draft, Note

# In a changeset, each file begins with this row.
TITLE = Row("hunk", None, None)


class Layout(NamedTuple):
    """How a diff is laid out. A `context` of None is the whole file."""

    context: int | None = CONTEXT_LINES
    side_by_side: bool = False
    ignore_whitespace: bool = False


class LinePosition(NamedTuple):
    """A line, and how many rows are above it on screen. It means the same under any layout."""

    side: Side
    line: int
    rows_above: int = 3


class DiffRequest(NamedTuple):
    """What the diff pane is to show next, and at which line."""

    delta: Delta
    line: LinePosition | None = None
    whole_file: bool = False
    expanded: bool = False  # Show it even if it is larger than `max_render_bytes`.
    exactly: bool = False  # Widen to the whole file if the hunks leave the line out.
    within: tuple[range, range] | None = None  # Go to the first change in these new lines of the file, or old ones.


class SelectedLines(NamedTuple):
    """Some lines of one side of a file. They count from 1, inclusive."""

    side: Side
    first: int
    last: int
    rows: list[Row]


class DiffRows:
    """One file's diff as rows."""

    def __init__(self, delta: Delta, loaded: LoadedDiff, layout: Layout, titled: bool = False) -> None:
        self.delta = delta
        self.loaded = loaded
        self.titled = titled
        self.is_folded = False  # It is noise, and one line stands for it.
        self.version_number = (0, 0)  # Which of its path's changes this is, and how many there are.
        self.shown: set[tuple[Side, int]] = set()  # The changed lines that have been on screen.
        self.caption: str | None = None  # For a diff that is no part of the session, what it is instead.
        self.notes: list[tuple[Note | Draft, LinePosition | None]] = []  # Each with the line that it stands under.
        self.origins: dict[Side, list[Origin | None]] | None = None  # Of each line, once they have been asked for.
        self.rows_left_out = 0
        self._headings: dict[Row, str] = {}
        self.arrange(layout)

    @property
    def is_split(self) -> bool:
        document = self.loaded.document
        return self.layout.side_by_side and bool(document and document.old and document.new and document.edits)

    @property
    def edits(self) -> list[Edit]:
        return self.loaded.document.edits if self.loaded.document else []

    def arrange(self, layout: Layout) -> None:
        self.layout = layout
        self.rows: list[Row] = [TITLE] if self.titled else []
        self._rows_of: dict[tuple[Side, int], int | None] = {}  # Every frame asks where each note goes.
        if document := self.loaded.document:
            unchanged = self.delta.before == self.delta.after and not self.delta.rename_from
            self.rows += document.rows(None if unchanged else layout.context, self.is_split)
            for _, position in self.notes:
                if position and not self.shows(position.side, position.line):
                    self._add_unchanged_line(document, position)

    def _add_unchanged_line(self, document: Document, position: LinePosition) -> None:
        """Show a line that lies outside the hunks, as a hunk of its own."""
        other = document.across(position.side, position.line)
        old, new = (position.line, other) if position.side == "before" else (other, position.line)
        if old < len(document.old) and new < len(document.new):
            at = self.row_of(position.side, position.line)
            at = len(self.rows) if at is None else at - 1  # Above the next hunk's header.
            self.rows[at:at] = [Row("hunk", old, new), Row("same", old, new)]
            self._rows_of = {}

    def keep_hunks_at(self, lines: range) -> bool:
        """Leave out the hunks that change none of these new lines. If that is all of them, it leaves out none."""
        document = self.loaded.document
        if document is None:
            return True
        start, stop = (document.index_of("after", line) for line in (lines.start, max(lines.stop - 1, lines.start)))
        hunks: list[list[Row]] = []
        for row in self.rows[1:]:
            if row.kind == "hunk" or not hunks:
                hunks.append([])
            hunks[-1].append(row)
        there = {edit for edit in self.edits if edit.new_start <= stop + 1 and start <= edit.new_end}
        kept = [hunk for hunk in hunks if any(self.edit_of(row) in there for row in hunk if row.kind == "changed")]
        if kept:
            self.rows[1:] = [row for hunk in kept for row in hunk]
        return bool(kept)

    def keep_first_rows(self, most: int) -> None:
        """Free the later rows, and the text that no row shows. It cannot be arranged again after this."""
        self.rows_left_out = max(len(self.rows) - most, 0)
        del self.rows[most:]
        if document := self.loaded.document:
            kept = document._replace(old=[""] * len(document.old), new=[""] * len(document.new), outlines=None)
            for row in self.rows[1:] if self.titled else self.rows:
                if row.kind == "hunk":
                    self.heading(row)  # It is found now, since that takes the lines above.
                    continue
                if row.old is not None:
                    kept.old[row.old] = document.old[row.old]
                if row.new is not None:
                    kept.new[row.new] = document.new[row.new]
            self.loaded = LoadedDiff(kept)

    def origin_of(self, side: Side, line: int) -> Origin | None:
        """Who wrote a line, if `origins` are loaded and that is known."""
        origins = (self.origins or {}).get(side, [])
        return origins[line] if line < len(origins) else None

    @cached_property
    def edit_names(self) -> dict[Edit, str]:
        """What each edit is called in a reviewed mark."""
        return edit_names(self.delta, self.loaded.document) if self.loaded.document else {}

    def row_of(self, side: Side, line: int) -> int | None:
        """The row that holds a line, or else the first one after it."""
        if (side, line) not in self._rows_of:
            beyond = (i for i, row in enumerate(self.rows) if (at := row.line(side)) is not None and at >= line)
            self._rows_of[side, line] = next(beyond, None)
        return self._rows_of[side, line]

    def shows(self, side: Side, line: int) -> bool:
        index = self.row_of(side, line)
        return index is not None and self.rows[index].line(side) == line

    def position_of(self, flag: Flag) -> LinePosition | None:
        """A flag's line, if that is among the rows."""
        document = self.loaded.document
        if document is None or flag.line is None:
            return None
        line = document.index_of(flag.side, flag.line - 1)
        return LinePosition(flag.side, line) if self.shows(flag.side, line) else None

    def heading(self, row: Row) -> str:
        """The function or section that a hunk is in."""
        if row not in self._headings:
            self._headings[row] = self.loaded.document.heading(row) if self.loaded.document else ""
        return self._headings[row]

    def edit_of(self, row: Row) -> Edit | None:
        """The edit that a changed row belongs to, or that a hunk's header stands above."""
        document = self.loaded.document
        if document is None or row is TITLE or row.kind == "same":
            return None
        return document.edit_at("before", row.old) if row.old is not None else document.edit_at("after", row.new or 0)

    def lines_of(self, edit: Edit) -> Iterator[tuple[Side, int]]:
        yield from (("before", line) for line in range(edit.old_start, edit.old_end))
        yield from (("after", line) for line in range(edit.new_start, edit.new_end))

    def changed_within(self, new: range, old: range) -> list[tuple[Side, int]]:
        """The changed lines that lie in some lines of the new file, or of the old."""
        document, spans = self.loaded.document, {"after": new, "before": old}
        lines = document.changed_lines() if document else ()
        return [(side, line) for side, line in lines if document and document.file_line(side, line) in spans[side]]

    def first_unshown(self, edit: Edit) -> LinePosition | None:
        """The first line of an edit that has never been on screen."""
        return next((LinePosition(*line) for line in self.lines_of(edit) if line not in self.shown), None)


class DiffCursor:
    """The files in the diff pane, one after another, and the operator's position among their rows.

    A change is one file. A changeset is `continuous`: files are added at either end as they come into view.
    """

    def __init__(self, request: DiffRequest, file: DiffRows) -> None:
        self.request = request
        self.continuous = file.titled
        self.files = [file]
        self.top = 0
        self.bottom = 0  # The last row that fits whole.
        self.left = 0
        self.cursor = 0
        self.side: Side | None = None  # The operator's choice, where a row has both.
        self._starts = [0, len(file.rows)]
        self._mark: tuple[int, int | None] | None = None  # An open end follows the cursor.
        self._landing = False
        first = file.changed_within(*request.within)[:1] if request.within else []
        self._land(file, LinePosition(*first[0], CONTEXT_LINES + 1) if first else request.line)

    @property
    def length(self) -> int:
        """The number of rows, which for a file with no lines to show is 0."""
        return self._starts[-1]

    @property
    def file(self) -> DiffRows:
        """The file under the cursor."""
        return self.locate(self.cursor)[0]

    def locate(self, index: int) -> tuple[DiffRows, int]:
        """The file that a row belongs to, and the row's index in it."""
        number = min(bisect_right(self._starts, index), len(self.files)) - 1
        return self.files[number], index - self._starts[number]

    def row(self, index: int) -> Row:
        file, inside = self.locate(index)
        return file.rows[inside]

    def start_of(self, file: DiffRows) -> int:
        return self._starts[self.files.index(file)]

    def rows_by_file(self, first: int, last: int) -> Iterator[tuple[DiffRows, list[Row]]]:
        """The rows from one index up to and with another."""
        for file, start in zip(self.files, self._starts, strict=False):
            if start <= last and first < start + len(file.rows):
                yield file, file.rows[max(first - start, 0) : last + 1 - start]

    def notes_in_view(self) -> list[Note | Draft]:
        """One that has no line of its own stands at the top of its file."""
        found = []
        for file, start in zip(self.files, self._starts, strict=False):
            for note, line in file.notes:
                if self.top <= start + ((line and file.row_of(line.side, line.line)) or 0) <= self.bottom:
                    found.append(note)
        return found

    def set_files(self, files: list[DiffRows]) -> None:
        """Add files at the ends, or drop some there. Nothing moves on screen."""
        file = self.file
        was_at = self.start_of(file)
        self.files, self._starts = files, [0, *accumulate(len(each.rows) for each in files)]
        shift = self.start_of(file) - was_at
        self.top, self.bottom, self.cursor = (self._clamped(i + shift) for i in (self.top, self.bottom, self.cursor))
        if self._mark:
            start, end = self._mark
            self._mark = (start + shift, None if end is None else end + shift)

    def arrange(self, layout: Layout | None = None) -> None:
        """Lay the files out anew, by default each as it was, keeping the cursor's line at its height."""
        file, position = self.file, self.position()
        for each in self.files:
            each.arrange(layout or each.layout)
        self._starts, self._mark = [0, *accumulate(len(each.rows) for each in self.files)], None
        self._land(file, position)

    def position(self) -> LinePosition | None:
        file, inside = self.locate(self.cursor)
        for ahead, row in enumerate(file.rows[inside : inside + 3]):
            side: Side = "before" if row.new is None or (self.side == "before" and row.old is not None) else "after"
            line = row.line(side)
            if line is not None:
                return LinePosition(side, line, self.cursor + ahead - self.top)
        return None

    def go_to(self, position: LinePosition) -> None:
        """Go to a line of the file under the cursor."""
        self._land(self.file, position)

    def move(self, rows: int) -> None:
        self.cursor, self._landing = self._clamped(self.cursor + rows), False

    def scroll(self, rows: int) -> None:
        """Move the view. The cursor keeps its place on screen."""
        rows_below = self.length - 1 - self.bottom
        self.top = self._clamped(self.top + min(rows, rows_below))
        self.move(rows)

    def scroll_to_change(self, margin: int) -> None:
        """Scroll sideways, so that the first changed word from the cursor on is at most `margin` from the left."""
        spans = (
            span
            for file, rows in self.rows_by_file(self.cursor, self.bottom)
            for row in rows
            for line in row.changed_lines()
            for span in (file.loaded.words.at(*line).spans if file.loaded.words else ())
        )
        self.left = max(0, next(spans, (0, 0))[0] - margin)

    def jump_to_edit(self, direction: int) -> bool:
        for index in range(self.cursor + direction, self.length if direction > 0 else -1, direction):
            if self.row(index).kind == "changed" and (index == 0 or self.row(index - 1).kind != "changed"):
                self.cursor, self._landing = index, True
                if not self.top <= index <= self.bottom - CONTEXT_LINES:
                    self.top = max(0, index - CONTEXT_LINES - 1)
                return True
        return False

    def fit(self, height_of: Callable[[int], int], lines: int) -> None:
        """Scroll as little as it takes to show the cursor in so many lines, and remember which rows that shows."""
        if not self.length:
            return

        def first_that_fits_with(last: int) -> int:
            first, used = last, height_of(last)
            while first > 0 and used + height_of(first - 1) <= lines:
                first -= 1
                used += height_of(first)
            return first

        # In a changeset the selected file stays at the top, even if that leaves the pane half empty.
        if self.top + lines >= self.length and not self.continuous:
            self.top = min(self.top, first_that_fits_with(self.length - 1))
        # On landing at an edit, seeing all of it matters more than the context above it, unless that has more to say.
        has_more_above = self.top == 0 and (self.continuous or height_of(0) > 1)
        ahead = (
            range(self.cursor, min(self.cursor + lines, self.length)) if self._landing and not has_more_above else ()
        )
        last = max(takewhile(lambda index: self.row(index).kind == "changed", ahead), default=self.cursor)
        self.top, self._landing = min(self.top, self.cursor), False
        self._find_bottom(height_of, lines)
        if self.bottom < last:
            self.top = min(first_that_fits_with(last), self.cursor)
            self._find_bottom(height_of, lines)
        for file, rows in self.rows_by_file(self.top, self.bottom):
            file.shown.update(line for row in rows for line in row.changed_lines())

    @property
    def marked(self) -> range:
        """The marked rows. They end where their file does."""
        if self._mark is None:
            return range(0)
        start, end = self._mark
        low, high = sorted((start, self.cursor if end is None else end))
        file, inside = self.locate(start)
        return range(max(low, start - inside), min(high + 1, start - inside + len(file.rows)))

    def press_mark(self) -> None:
        """Begin a range at the cursor, or end the open one there."""
        is_open = self._mark is not None and self._mark[1] is None
        self._mark = (self._mark[0], self.cursor) if self._mark and is_open else (self.cursor, None)

    def mark_rows(self, start: int, end: int) -> None:
        self.cursor = self._clamped(end)
        self._mark = (self._clamped(start), self.cursor)

    def unmark(self) -> None:
        self._mark = None

    def selection(self) -> SelectedLines | None:
        """The selected lines of the cursor's file, or its line. Their side is the new one, unless all were removed."""
        span = self.marked
        if not span or self.locate(span.start)[0] is not self.file:
            span = range(self.cursor, self.cursor + 1)
        rows = [row for _, some in self.rows_by_file(span.start, span[-1]) for row in some]
        sides = {side for row in rows for side, _ in row.changed_lines()}
        preferred = self.side or ("before" if sides == {"before"} else "after")
        for side in (preferred, "after", "before"):
            if lines := [line for row in rows if (line := row.line(side)) is not None]:
                return SelectedLines(side, lines[0] + 1, lines[-1] + 1, rows)
        return None

    def hunk(self) -> list[Edit]:
        """The edits of the hunk that the cursor is in. With the whole file shown, the edit that it is on."""
        file, inside = self.locate(self.cursor)
        rows = file.rows[inside : inside + 1]
        if file.layout.context is not None:
            rows += takewhile(lambda row: row.kind != "hunk", file.rows[inside + 1 :])
            rows += takewhile(lambda row: row.kind != "hunk", file.rows[inside::-1])
        return sorted({edit for row in rows if row.kind == "changed" and (edit := file.edit_of(row))})

    def _land(self, file: DiffRows, position: LinePosition | None) -> None:
        """Put the cursor on a line of a file, or else on its first change."""
        start = self.start_of(file)
        if position:
            index = file.row_of(position.side, position.line)
            self.cursor = start + (max(len(file.rows) - 1, 0) if index is None else index)
            self.top = max(0, self.cursor - position.rows_above)
        else:
            first = next((index for index, row in enumerate(file.rows) if row.kind == "changed"), 0)
            lead = CONTEXT_LINES + (2 if file.titled else 1)
            self.cursor, self.top = start + first, start + max(0, first - lead)
        self.bottom, self._landing = self.top, position is None

    def _find_bottom(self, height_of: Callable[[int], int], lines: int) -> None:
        self.bottom, used = self.top, height_of(self.top)
        while self.bottom + 1 < self.length and used + height_of(self.bottom + 1) <= lines:
            self.bottom += 1
            used += height_of(self.bottom)

    def _clamped(self, index: int) -> int:
        return max(0, min(index, self.length - 1))
