"""The diff pane. Only the rows on screen are ever laid out."""

from collections import defaultdict
from itertools import zip_longest

from diffwalker.diffs.document import Row
from diffwalker.diffs.hunks import enclosing
from diffwalker.diffs.words import Emphasis
from diffwalker.history.wording import bodiless_summary, flags, mode_change, titled
from diffwalker.model.changes import Side, comparable
from diffwalker.model.notes import Draft, Note
from diffwalker.review.diff_cursor import DiffCursor
from diffwalker.review.keys import Keymap
from diffwalker.review.layers import NoteEditor
from diffwalker.review.state import ReviewState
from diffwalker.times import clock_time
from diffwalker.tui.cells import Line, fit, line_width, spread, tail, wrapped
from diffwalker.tui.views.code import Code
from diffwalker.tui.views.lists import counts_line, kind_mark

_PROSE = (".md", ".mdx", ".markdown", ".mdc")
_ABOVE_ALL = -1


def title(state: ReviewState, reading: DiffCursor, cells: int, brief: bool) -> list[Line]:
    """The file, its story, and anything unusual about it. A `brief` title cuts the story to the change's number."""
    delta, document, change = reading.delta, reading.loaded.document, state.feed.find(reading.delta.last.seq)
    name = titled(delta.path, delta.rename_from)
    size = counts_line(document.counts) if document and change else []
    if change and not comparable(delta.before, delta.after):
        size = [("dim", bodiless_summary(delta))]
    if brief and change:
        size = [("dim", f"#{change.seq} "), *size]
    mark = kind_mark(delta.kind) if change else ("dim", "·")
    first = spread(
        [("text", " "), mark, ("text!", " " + tail(name, cells - line_width(size) - 6))], [*size, ("text", " ")], cells
    )
    remarks = list(document.remarks) if document else []
    if change is None:
        story = "as in the baseline" if state.in_feed else "unchanged"
    elif state.in_feed:
        number, versions = state.feed.version_number(change)
        story = f"#{change.seq} {change.attribution.label} {clock_time(change.batch.closed_at)}"
        story += f" · version {number} of {versions}" * (versions > 1)
        remarks += [*flags(change), *filter(None, [change.batch.head_move])]
    else:
        story = (
            f"{state.scope.name} · last #{change.seq} {change.attribution.label} {clock_time(change.batch.closed_at)}"
        )
        if (turn := state.feed.turns.get(state.scope.turn or 0)) and turn.title:
            story += f" · “{turn.title}”"
        remarks += filter(None, [mode_change(delta.before, delta.after)])
        if (listed := state.tree.outline.by_path.get(delta.path)) is None or listed.after != delta.after:
            remarks.append("changed again since you opened it")
    story += " · reviewed" * state.is_reviewed(delta)
    said = " · ".join(remarks)
    together: Line = [("dim", "   " + story + " · " * bool(said)), ("warning", said)]
    if not brief and (line_width(together) <= cells or not said):
        return [first, fit(together, cells)]
    rest = [fit([("warning", "   " + row)], cells) for row in wrapped(said, cells - 4) if row]
    return [first, *[fit([("dim", "   " + story)], cells)] * (not brief), *rest[:2]]


class DiffView:
    """Lays out one frame."""

    def __init__(self, state: ReviewState, reading: DiffCursor, keymap: Keymap, cells: int, room: int) -> None:
        self._state = state
        self._reading = reading
        self._keymap = keymap
        self._cells = cells
        self._room = room
        self._laid_out: dict[int, list[Line]] = {}
        self._marked = reading.marked
        selection = reading.selection() if reading.is_split else None
        self._side = selection.side if selection else None
        document = reading.loaded.document
        self._digits = len(str(max(len(document.old), len(document.new)))) if document else 0
        self._notes = self._place_notes()

    def lines(self) -> list[tuple[Line, int | None]]:
        """Each with the index of the row that it belongs to."""
        reading = self._reading
        if not reading.rows:
            return [(line, None) for line in self._placeholder() + self._note_lines(_ABOVE_ALL)]
        reading.settle(lambda index: len(self._row(index)), self._room, _ABOVE_ALL in self._notes)
        lines: list[tuple[Line, int | None]] = []
        for index in range(reading.top, len(reading.rows)):
            lines += [(line, index) for line in self._row(index)]
            if len(lines) > self._room:
                break
            reading.bottom = index
        return lines[: self._room]

    def _placeholder(self) -> list[Line]:
        loaded, delta = self._reading.loaded, self._reading.delta
        is_empty = not any(version and version.size for version in (delta.before, delta.after))
        said = [*loaded.placeholder] or ["An empty file." if is_empty else "No line changed."]
        said += [f"Press {self._keymap.label('fold')} to show it."] * loaded.collapsed
        rows = ["", *(row for text in said for row in wrapped(text, self._cells - 4)), ""]
        return [fit([("dim", "   " + row)], self._cells) for row in rows]

    def _row(self, index: int) -> list[Line]:
        if index not in self._laid_out:
            row = self._reading.rows[index]
            if row.kind == "hunk":
                lines = [self._heading(index, row)]
            elif self._reading.is_split:
                lines = self._both_sides(index, row)
            else:
                lines = self._one_side(index, row, "before" if row.new is None else "after", self._cells)
            above = self._note_lines(_ABOVE_ALL) if index == 0 else []
            self._laid_out[index] = above + lines + self._note_lines(index)
        return self._laid_out[index]

    def _pointer(self, index: int, side: Side | None = None) -> tuple[str, str]:
        reading = self._reading
        if side and self._side not in (None, side):
            return "text", " "
        if index == reading.cursor and self._state.in_diff:
            return "accent!", "▶"
        return ("note!", "▌") if index in self._marked else ("text", " ")

    def _heading(self, index: int, row: Row) -> Line:
        reading, document = self._reading, self._reading.loaded.document
        assert document is not None and row.old is not None and row.new is not None
        if row not in reading.headings:
            edit = document.edit_at("before", row.old)
            lines, at = (document.new, row.new) if edit and edit.old_start == edit.old_end else (document.old, row.old)
            reading.headings[row] = enclosing(lines, at, reading.delta.path.lower().endswith(_PROSE))
        named = [("accent", f"@@ line {row.new + 1}"), ("dim", "  " + reading.headings[row].expandtabs(1))]
        return fit([self._pointer(index), *named], self._cells, "bar")

    def _both_sides(self, index: int, row: Row) -> list[Line]:
        left_cells = (self._cells - 1) // 2
        right_cells = self._cells - 1 - left_cells
        left, right = self._one_side(index, row, "before", left_cells), self._one_side(index, row, "after", right_cells)
        blank = fit([], left_cells), fit([], right_cells)
        return [[*(a or blank[0]), ("rule", "│"), *(b or blank[1])] for a, b in zip_longest(left, right)]

    def _one_side(self, index: int, row: Row, side: Side, cells: int) -> list[Line]:
        reading, loaded, line = self._reading, self._reading.loaded, row.line(side)
        if line is None or loaded.document is None:
            return []
        ground = "" if row.kind == "same" else "added" if side == "after" else "removed"
        both = not reading.is_split and loaded.document.old and loaded.document.new and loaded.document.edits
        numbers = "".join(
            f"{'' if at is None else at + 1:>{self._digits}} " for at in ((row.old, row.new) if both else (line,))
        )
        pointer, sign = self._pointer(index, side), {"added": "+ ", "removed": "- "}.get(ground, "  ")
        gutter_ground = "" if pointer[1] == " " else "/marked" if index in self._marked else "/selected"
        gutter: Line = [(pointer[0] + gutter_ground, pointer[1]), ("dim" + gutter_ground, numbers)]
        room = max(cells - 3 - len(numbers), 1)
        # Unchanged lines take the new side's colours, so that a file with only additions is lexed once.
        colouring = (loaded.colours or {}).get(side if ground else "after")
        runs = colouring.runs(line if ground else row.new or 0) if colouring else ()
        emphasis = loaded.words.at(side, line) if ground and loaded.words else Emphasis()
        search = self._state.search
        code = Code(loaded.document.lines(side)[line], runs, emphasis, ground, search.pattern if search else None)
        rows = code.wrapped(room, max(self._room // 2, 2)) if self._state.wrap else [code.unwrapped(reading.left, room)]
        lead: Line = [*gutter, (f"{ground or 'text'}!", sign)]
        carried: Line = [("dim" + gutter_ground, " " * (1 + len(numbers))), ("dim", "↪ ")]
        return [fit([*(carried if number else lead), *part], cells, ground) for number, part in enumerate(rows)]

    def _place_notes(self) -> dict[int, list[Note | Draft]]:
        """A note stands under its last line wherever this diff shows that version of it, else above the diff."""
        reading, delta = self._reading, self._reading.delta
        placed = defaultdict(list)
        for note in reversed(self._state.notes):
            target = note.target
            if isinstance(layer := self._state.layer, NoteEditor) and layer.opened.id == note.id:
                continue
            if not (target.is_wide or target.path in (delta.path, delta.rename_from)) or (
                self._state.in_feed and target.seq != delta.last.seq
            ):
                continue
            index = _ABOVE_ALL
            shown, meant = (
                (delta.before, target.before_id) if target.side == "before" else (delta.after, target.after_id)
            )
            if target.line_end and shown and shown.id == meant and reading.shows(target.side, target.line_end - 1):
                index = reading.row_of(target.side, target.line_end - 1) or 0
            if index != _ABOVE_ALL or target.seq == delta.last.seq:
                placed[index].append(note)
        return placed

    def _note_lines(self, index: int) -> list[Line]:
        indent = " " * min(2 * self._digits + 3, self._cells // 8)
        notes = self._notes.get(index, ())
        return [line for note in notes for line in notes.inset(note, self._state, indent, self._cells)]
