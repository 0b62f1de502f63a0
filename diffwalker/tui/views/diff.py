"""The diff pane. Only the rows on screen are ever laid out."""

import time
from collections import defaultdict
from itertools import zip_longest

from diffwalker.base.text import count
from diffwalker.base.times import clock_time
from diffwalker.content.compare import is_notebook
from diffwalker.content.document import Row
from diffwalker.content.words import Emphasis
from diffwalker.history.wording import author_words, bodiless_summary, mode_change, remarks_on, titled, why_no_rows
from diffwalker.model.changes import Change, Side, comparable
from diffwalker.model.notes import Draft, Note
from diffwalker.review.diff_cursor import TITLE, DiffCursor, DiffRows
from diffwalker.review.file_tree import Node
from diffwalker.review.keys import Keymap
from diffwalker.review.state import NoteEditor, ReviewState
from diffwalker.tui.cells import Line, Piece, fit, line_width, spread, tail, wrapped
from diffwalker.tui.views import notes
from diffwalker.tui.views.code import Code
from diffwalker.tui.views.flags import FileFlags
from diffwalker.tui.views.lists import counts_line, is_from_git, kind_mark

_SIDES: tuple[Side, ...] = ("before", "after")
_ABOVE_ALL = -1
_GUESSES_NAMED = 5
_BLAME_CELLS = 30
_BRIEF_TITLE_BELOW = 12


class DiffView:
    """Lays out the diff pane for one frame."""

    def __init__(self, state: ReviewState, diff: DiffCursor, keymap: Keymap, columns: int, height: int) -> None:
        self._state = state
        self._diff = diff
        self._keymap = keymap
        self._columns = columns
        self._is_brief = height < _BRIEF_TITLE_BELOW
        self._laid_out: dict[int, list[Line]] = {}
        self._placed: dict[DiffRows, dict[int, list[Note | Draft]]] = {}
        self._flags: dict[DiffRows, FileFlags] = {}
        self._marked = diff.marked
        selection = diff.selection() if diff.file.is_split and diff.length else None
        self._side = selection.side if selection else None
        self._title = [] if diff.continuous else self._title_of(diff.file)[: max(height // 2, 1)]
        self.lines_for_rows = max(height - len(self._title), 1)

    def height_of(self, index: int) -> int:
        return len(self._row(index))

    def all_lines(self, most_rows: int) -> list[Line]:
        """The rows from the first on, wherever the cursor is."""
        return [line for index in range(min(self._diff.length, most_rows)) for line in self._row(index)]

    def lines(self) -> list[tuple[Line, int | None]]:
        """The pane's lines, each with the index of the row that it belongs to."""
        diff = self._diff
        lines: list[tuple[Line, int | None]] = []
        if not diff.length:
            lines = [(line, None) for line in self._placeholder(diff.file) + self._note_lines(diff.file, _ABOVE_ALL)]
        for index in range(diff.top, diff.length):
            lines += [(line, index) for line in self._row(index)]
            if len(lines) >= self.lines_for_rows:
                break
        return [*((line, None) for line in self._title), *lines[: self.lines_for_rows]]

    def _title_of(self, file: DiffRows, pointer: Piece = ("text", " ")) -> list[Line]:
        """The file, who changed it and when, and anything unusual about it."""
        delta, document, columns = file.delta, file.loaded.document, self._columns
        change = delta.last if delta.last.seq else None
        size = counts_line(document.counts) if document and change else []
        if change and not comparable(delta.before, delta.after):
            size = [("dim", bodiless_summary(delta))]
        if self._is_brief and change:
            size = [("dim", f"#{change.seq} "), *size]
        name = tail(titled(delta.path, delta.rename_from), columns - line_width(size) - 6)
        named: Line = [pointer, kind_mark(delta.kind) if change else ("dim", "·"), ("text!", " " + name)]
        first = spread(named, [*size, ("text", " ")], columns, "chosen" if file.titled else "")
        origin, remarks = self._origin(file, change), " · ".join(self._remarks(file, change))
        if not (origin or remarks):
            return [first]
        together: Line = [("dim", f"   {origin} · " if remarks else f"   {origin}"), ("warning", remarks)]
        if not self._is_brief and (line_width(together) <= columns or not remarks):
            return [first, fit(together, columns)]
        rest = [fit([("warning", "   " + row)], columns) for row in wrapped(remarks, columns - 4) if row][:2]
        return [first, *rest] if self._is_brief else [first, fit([("dim", "   " + origin)], columns), *rest]

    def _origin(self, file: DiffRows, change: Change | None) -> str:
        state = self._state
        if file.caption is not None:
            return file.caption
        if change is None:
            if isinstance(node := state.item, Node) and node.use and node.entry:
                return f"line {node.use.line} uses the name {node.use.name} · {node.use.words}"
            return "as this session found it" if state.in_feed else "unchanged"
        when = clock_time(change.batch.closed_at)
        parts = [" ".join(filter(None, [f"#{change.seq}", author_words(change.attribution), when]))]
        if not state.in_feed:
            # The version that is shown can be that of a later change, which has no line in this diff.
            own = file.delta.seqs[-1] if file.delta.seqs else change.seq
            only_passed = file.delta.first_seq < own and (change.attribution.is_git or change.format_only)
            parts = [f"{state.scope.name}", f"last {parts[0] if own == change.seq and not only_passed else f'#{own}'}"]
            if state.turn and state.turn.title:
                parts.append(f"“{state.turn.title}”")
        elif file.version_number[1] > 1:
            parts.append("version {} of {}".format(*file.version_number))
        if state.is_reviewed(file.delta) and not is_from_git(file.delta):
            parts.append("reviewed")
        if state.in_feed and (command := state.feed.story.commands.get(change.attribution.tool_call_id or "")):
            parts.append(f"{'during ' if change.attribution.is_guess else ''}$ {command.headline}")
        return " · ".join(parts)

    def _remarks(self, file: DiffRows, change: Change | None) -> list[str]:
        state, delta = self._state, file.delta
        remarks: list[str | None] = list(file.loaded.document.remarks) if file.loaded.document else []
        if file.caption is not None:
            return list(filter(None, remarks))
        if delta.mixed:
            remarks.append("holds others' lines too, which could not be separated")
        if delta.guessed:
            who = state.name_of(state.turn.agent or "") if state.turn else state.filter.agent
            changes = ", ".join(f"#{seq}" for seq in delta.guessed[:_GUESSES_NAMED])
            remarks.append(f"{changes}{'…' if delta.guessed[_GUESSES_NAMED:] else ''} only probably by {who}")
        triage = state.flags.triage_of(delta)
        if triage and not triage.finished:
            remarks.append("too large to search fully for flags")
        if not state.in_feed and len(group := state.tree.outline.files_for(delta)) > 1:
            others, keys = count(len(group) - 1, "more file"), map(self._keymap.label, ("reviewed", "fold"))
            alike = "formatting only" if delta.path in state.tree.outline.grouping.formatted else "the same edit"
            remarks.append("{} in {}; {} marks all, {} lists them".format(alike, others, *keys))
        if change and state.in_feed:
            remarks += [*remarks_on(change), change.batch.head_move]
        elif change:
            remarks.append(mode_change(delta.before, delta.after))
            listed = state.tree.outline.by_path.get(delta.path)
            if (listed.after != delta.after) if listed else not state.is_reviewed(delta):
                remarks.append("changed again since you opened it")
        return list(filter(None, remarks))

    def _placeholder(self, file: DiffRows) -> list[Line]:
        """What stands in for a diff with no rows."""
        loaded, delta = file.loaded, file.delta
        said = [*loaded.placeholder] or [why_no_rows(delta)]
        if loaded.collapsed:
            said.append(f"Press {self._keymap.label('fold')} to show it.")
        rows = [row for text in said for row in wrapped(text, self._columns - 4)]
        return [fit([("dim", "   " + row)], self._columns) for row in (rows if file.titled else ["", *rows, ""])]

    def _row(self, index: int) -> list[Line]:
        if index not in self._laid_out:
            file, inside = self._diff.locate(index)
            row = file.rows[inside]
            above_all = self._note_lines(file, _ABOVE_ALL) if inside == 0 else []
            if row is TITLE:
                lines = self._title_of(file, self._pointer(index))
                lines += (self._placeholder(file) if len(file.rows) == 1 else []) + above_all
            elif row.kind == "hunk":
                lines = [*above_all, self._hunk_header(file, index, row)]
            elif file.is_split:
                lines = above_all + self._both_sides(file, index, row)
            else:
                side: Side = "before" if row.new is None else "after"
                lines = above_all + self._one_side(file, index, row, side, self._columns)
            found, indent = self._flags_of(file), self._indent(file)
            for side, line in _lines_in(row):
                lines = found.above(side, line, indent, self._columns) + lines
                lines += found.below((side, line), indent, self._columns)
            lines += self._note_lines(file, inside)
            if file.titled and inside == len(file.rows) - 1:
                lines.append(fit([], self._columns))
            self._laid_out[index] = lines
        return self._laid_out[index]

    def _pointer(self, index: int, side: Side | None = None) -> Piece:
        if side and self._side not in (None, side):
            return "text", " "
        is_pointed_at = self._state.in_diff or (isinstance(self._state.item, Node) and self._state.item.entry)
        if index == self._diff.cursor and is_pointed_at and self._diff is self._state.diff:
            return "accent!", "▶"
        return ("note!", "▌") if index in self._marked else ("text", " ")

    def _hunk_header(self, file: DiffRows, index: int, row: Row) -> Line:
        named: Line = [("accent", f"@@ line {(row.new or 0) + 1}"), ("dim", "  " + file.heading(row).expandtabs(1))]
        tick: Line = [("added", " ✓ reviewed ")] if self._state.is_edit_marked(file, row) else []
        return spread([self._pointer(index), *named], tick, self._columns, "bar")

    def _both_sides(self, file: DiffRows, index: int, row: Row) -> list[Line]:
        left_columns = (self._columns - 1) // 2
        right_columns = self._columns - 1 - left_columns
        left = self._one_side(file, index, row, "before", left_columns)
        right = self._one_side(file, index, row, "after", right_columns)
        blank = fit([], left_columns), fit([], right_columns)
        return [[*(a or blank[0]), ("rule", "│"), *(b or blank[1])] for a, b in zip_longest(left, right)]

    def _one_side(self, file: DiffRows, index: int, row: Row, side: Side, columns: int) -> list[Line]:
        state, loaded, line = self._state, file.loaded, row.line(side)
        document = loaded.document
        if line is None or document is None:
            return []
        ground = "" if row.kind == "same" else "added" if side == "after" else "removed"
        has_both = not file.is_split and document.old and document.new and document.edits
        shown = [_number(file, each, row.line(each)) for each in (_SIDES if has_both else (side,))]
        numbers = "".join(f"{number:>{_digits(file)}} " for number in shown)
        pointer, sign = self._pointer(index, side), {"added": "+", "removed": "-"}.get(ground, " ")
        gutter_ground = "" if pointer[1] == " " else "/marked" if index in self._marked else "/selected"
        gutter: Line = [(pointer[0] + gutter_ground, pointer[1]), ("dim" + gutter_ground, numbers)]
        if state.blame and file.caption is None:
            gutter.insert(1, self._author(file, row, side, columns))
        found = self._flags_of(file)
        only_moved = bool(ground) and found.only_moved(side, line)
        code_columns = max(columns - line_width(gutter) - 2, 1)
        # Unchanged lines take the new side's colours, so that a file with only additions is lexed once.
        colouring = (loaded.colours or {}).get(side if ground else "after")
        runs = colouring.runs(line if ground else row.new or 0) if colouring else ()
        emphasis = loaded.words.at(side, line) if ground and loaded.words else Emphasis()
        if only_moved:
            ground, runs, emphasis = "", ((len(document.lines(side)[line]), "dim"),), Emphasis()
        code = Code(document.lines(side)[line], runs, emphasis, ground, state.search.pattern if state.search else None)
        if state.wrap:
            parts = code.wrapped(code_columns, max(self.lines_for_rows // 2, 2))
        else:
            parts = [code.unwrapped(self._diff.left, code_columns)]
        flag_sign = found.sign(side, line) or ("text", " ")
        lead: Line = [*gutter, ("dim" if only_moved else f"{ground or 'text'}!", sign), flag_sign]
        carried: Line = [("dim" + gutter_ground, " " * line_width(gutter)), ("dim", "↪ ")]
        return [fit([*(carried if number else lead), *part], columns, ground) for number, part in enumerate(parts)]

    def _author(self, file: DiffRows, row: Row, side: Side, columns: int) -> Piece:
        """The change, agent and prompt behind a line, in as much of the gutter as the pane can spare."""
        side = "after" if row.kind == "same" else side
        origin, cells = file.origin_of(side, row.line(side) or 0), min(columns // 3, _BLAME_CELLS)
        if origin is None:
            return "dim", " " * cells
        when = f"#{origin.seq}" if origin.seq else time.strftime("%b %d", time.localtime(origin.at))
        words, credit = f"{when} {origin.label.removeprefix('by ')} {origin.title}", origin.attribution
        return "warning" if credit.is_guess else "accent", "".join(
            text for _, text in fit([("accent", words)], cells - 1)
        ) + " "

    def _note_lines(self, file: DiffRows, inside: int) -> list[Line]:
        if file not in self._placed:
            self._placed[file] = self._place_notes(file)
        indent, here = self._indent(file), self._placed[file].get(inside, ())
        lines = self._flags_of(file).below(None, indent, self._columns) if inside == _ABOVE_ALL else []
        return lines + [line for note in here for line in notes.inset(note, self._state, indent, self._columns)]

    def _indent(self, file: DiffRows) -> str:
        return " " * min(2 * _digits(file) + 3, self._columns // 8)

    def _flags_of(self, file: DiffRows) -> FileFlags:
        if file not in self._flags:
            self._flags[file] = FileFlags(self._state, file)
        return self._flags[file]

    def _place_notes(self, file: DiffRows) -> dict[int, list[Note | Draft]]:
        """The notes under each row. One whose line is not among the rows stands above them all."""
        overlay, placed = self._state.overlay, defaultdict(list)
        for note, line in file.notes:
            if isinstance(overlay, NoteEditor) and overlay.draft.id == note.id:
                continue
            row = file.row_of(line.side, line.line) if line and file.shows(line.side, line.line) else None
            placed[_ABOVE_ALL if row is None else row].append(note)
        return placed


def _lines_in(row: Row) -> list[tuple[Side, int]]:
    return [(side, line) for side in _SIDES if (line := row.line(side)) is not None]


def _number(file: DiffRows, side: Side, line: int | None) -> str:
    """Where formatting is hidden, the document's lines are not the file's. A notebook is numbered as it is shown."""
    if line is None or file.loaded.document is None:
        return ""
    return str((line if is_notebook(file.delta.path) else file.loaded.document.file_line(side, line)) + 1)


def _digits(file: DiffRows) -> int:
    document = file.loaded.document
    return len(str(max(len(document.old), len(document.new)))) if document else 0
