"""The layout of the board: its bars, one of its lists, and the diff beside or below that."""

from pathlib import Path

from diffwalker.base.text import count
from diffwalker.base.times import clock_time
from diffwalker.content.hunks import CONTEXT_LINES
from diffwalker.content.words import Emphasis
from diffwalker.history.changeset import Delta
from diffwalker.history.wording import author_words, titled, why_no_rows
from diffwalker.model.changes import Side
from diffwalker.review.board import BoardState, Preview, View
from diffwalker.review.keys import Keymap
from diffwalker.tui.cells import Line, fit, line_width, plain_frame, rule, sized, spread, tail, wrapped
from diffwalker.tui.views.bars import hint_line, palette_hints, short_path
from diffwalker.tui.views.board_rows import EntryView
from diffwalker.tui.views.code import Code
from diffwalker.tui.views.keys import board_help_lines
from diffwalker.tui.views.lists import counts_line, kind_mark

_TWO_COLUMNS_FROM = 160  # The list and the diff each need 80.
_SMALLEST = (24, 8)
_WRAPPED_ROWS = 3
_VIEWS: tuple[View, ...] = ("workspaces", "feed", "overlaps")
_NOTHING = {
    "workspaces": "Looking for worktrees…",
    "feed": "No workspace has a change yet.",
    "overlaps": "No two worktrees have changed the same file.",
}


class BoardFrame:
    """The layout of one state at one size. It changes nothing."""

    def __init__(self, state: BoardState, keymap: Keymap, message: str, now: float, size: tuple[int, int]) -> None:
        self._state = state
        self._keymap = keymap
        self._columns, self._lines = columns, lines = size
        self.is_too_small = columns < _SMALLEST[0] or lines < _SMALLEST[1]
        self._tabs: dict[View, range] = {}
        self._above = [self._header(), *self._banner()][: max(lines // 3, 1)]
        self._below = [*self._status_bar(message), self._hints()][-max(lines // 3, 2) :]
        self.body_top = len(self._above)
        self.body_lines = max(lines - len(self._above) - len(self._below), 0)
        is_beside = columns >= _TWO_COLUMNS_FROM
        self._list_columns = columns // 2 if is_beside else columns
        self._entries = EntryView(state, now, self._list_columns)
        self._list_lines = self.body_lines
        if not is_beside:
            # The feed's share is fixed, so that the diff below it stays still as entries arrive.
            wanted = self.body_lines if state.view == "feed" else max(self._entries.total_height, 2)
            self._list_lines = min(wanted, self.body_lines * (7 if state.view == "workspaces" else 4) // 10)
        self.list_room = self._entries.room_in(self._list_lines)
        self._drawn: list[int | None] = []

    def entry_at(self, column: int, line: int) -> int | None:
        """The index of the entry under a cell of the frame as it was drawn."""
        line -= self.body_top
        return self._drawn[line] if column < self._list_columns and 0 <= line < len(self._drawn) else None

    def tab_at(self, column: int) -> View | None:
        return next((view for view, columns in self._tabs.items() if column in columns), None)

    def draw(self) -> list[Line]:
        columns = self._columns
        if self.is_too_small:
            return plain_frame(f"{sum(row.needs_you for row in self._state.rows)} need you", columns, self._lines)
        body = board_help_lines(self._keymap, columns) if self._state.shows_help else self._panes()
        return self._above + sized(body, columns, self.body_lines) + self._below

    def _panes(self) -> list[Line]:
        listed = self._entries.lines(self._list_lines)
        self._drawn = [index for _, index in listed]
        lines = [line for line, _ in listed] or [fit([("dim", "  " + _NOTHING[self._state.view])], self._list_columns)]
        left = sized(lines, self._list_columns, self._list_lines)
        if self._list_columns == self._columns:
            return left + self._previews(self._columns, self.body_lines - self._list_lines)
        right = self._previews(self._columns - self._list_columns - 1, self.body_lines)
        return [[*one, ("rule", "│"), *other] for one, other in zip(left, right, strict=True)]

    def _previews(self, columns: int, height: int) -> list[Line]:
        state, entry = self._state, self._state.entry
        lines: list[Line] = []
        row = state.row_of(entry.workspace) if entry else None
        if row and state.view == "workspaces" and (trouble := row.problem or row.polling):
            words = row.problem or f"Polling for changes: {trouble}."
            lines = [rule([("text!", f" {row.name} ")], columns)]
            lines += [fit([("warning", "  " + part)], columns) for part in wrapped(words, columns - 3)]
        for number, preview in enumerate(state.previews):
            share = (height - len(lines)) // (len(state.previews) - number)
            lines += sized([self._title(preview, columns), *self._diff(preview, columns, share - 1)], columns, share)
        if not lines:
            lines = [rule([("text!", f" {row.name} "), ("dim", "no change yet ")] if row else [], columns)]
        return sized(lines, columns, height)

    def _title(self, preview: Preview, columns: int) -> Line:
        change, document = preview.change, preview.loaded.document
        name: Line = [("text!", f" {tail(self._state.row_of(preview.workspace).name, columns // 3)} ")]
        after: Line = [*counts_line(document.counts), ("text", " ")] if document else []
        if change:
            name.append(kind_mark(change.kind))
            after.append(("dim", f"{author_words(change.attribution)} {clock_time(change.batch.closed_at)} ".lstrip()))
        path = titled(preview.path, change and change.rename_from)
        return rule(
            [*name, ("text", f" {tail(path, max(columns - line_width(name + after) - 4, 12))} "), *after], columns
        )

    def _diff(self, preview: Preview, columns: int, height: int) -> list[Line]:
        loaded, document = preview.loaded, preview.loaded.document
        if document is None or not document.edits:
            reason = why_no_rows(Delta.of(preview.change)) if preview.change else "No line changed."
            return [fit([("dim", "  " + words)], columns) for words in loaded.placeholder or [reason]]
        digits = len(str(max(len(document.old), len(document.new))))
        start = max(preview.first_row + self._state.scrolled, 0)
        lines: list[Line] = []
        for row in document.rows(CONTEXT_LINES, False)[start : start + max(height, 0)]:
            side: Side = "before" if row.new is None else "after"
            if (number := row.line(side)) is None:
                heading: Line = [("accent", f" @@ line {(row.new or 0) + 1}"), ("dim", "  " + document.heading(row))]
                lines.append(fit([(role, text.expandtabs(1)) for role, text in heading], columns, "bar"))
                continue
            ground = "" if row.kind == "same" else "added" if side == "after" else "removed"
            colouring = (loaded.colours or {}).get(side)
            emphasis = loaded.words.at(side, number) if ground and loaded.words else Emphasis()
            code = Code(
                document.lines(side)[number], colouring.runs(number) if colouring else (), emphasis, ground, None
            )
            gutter, sign = f" {number + 1:>{digits}} ", {"added": "+ ", "removed": "- "}.get(ground, "  ")
            for part in code.wrapped(max(columns - len(gutter) - 2, 1), _WRAPPED_ROWS):
                lines.append([("dim", gutter), *fit([(ground or "text", sign), *part], columns - len(gutter), ground)])
                gutter, sign = " " * len(gutter), "  "
        return lines

    def _header(self) -> Line:
        state, tabs = self._state, []
        for view in _VIEWS:
            label = f"{self._keymap.label(f'board_{view}')}:{view}"
            tabs.append(("accent!", f" [{label}]") if view == state.view else ("dim", f"  {label} "))
        start = self._columns - 1 - line_width(tabs)
        for view, tab in zip(_VIEWS, tabs, strict=True):
            self._tabs[view] = range(start, start + line_width([tab]))
            start = self._tabs[view].stop
        name = tail(short_path(state.home or Path()), max(self._columns - line_width(tabs) - 3, 8))
        return spread([("text!", f" {name}")], [*tabs, ("text", " ")], self._columns, "bar")

    def _banner(self) -> list[Line]:
        words = self._state.warning
        return (
            [fit([("text!", " " + row)], self._columns, "hold") for row in wrapped(words, self._columns - 2)]
            if words
            else []
        )

    def _status_bar(self, message: str) -> list[Line]:
        state, columns = self._state, self._columns
        mode = "BOARD" if state.view != "feed" else "FOLLOWING" if state.is_following else "READING"
        needing = sum(row.needs_you for row in state.rows)
        left: Line = [(f"text!/{'follow' if mode == 'FOLLOWING' else 'review'}", f" {mode} ")]
        left.append(("warning!", f" {needing} need{'s' if needing == 1 else ''} you") if needing else ("dim", ""))
        conflicts = sum(bool(entry.overlap.conflict) for entry in state.overlaps)
        facts: Line = [("removed", f" {count(conflicts, 'conflict')} ")] if conflicts else []
        facts.append(("dim", f" {count(len(state.rows), 'workspace')} "))
        above = [fit([("accent", " " + row)], columns) for row in wrapped(message, columns - 2)] if message else []
        return [*above, spread(left, facts, columns, "bar")]

    def _hints(self) -> Line:
        if self._state.palette:
            return palette_hints(self._keymap, self._columns)
        if self._state.shows_help:
            return hint_line([("live", "close")], self._keymap, self._columns, closing_hints=())
        hints = [("up down", "move"), ("board_open", "review"), ("next_need", "who needs me")]
        if not self._state.is_following and self._state.view == "feed":
            hints.insert(1, ("live", "live"))
        hints += [("pause", "pause"), ("board_note", "note"), ("quit", "quit")]
        return hint_line(hints, self._keymap, self._columns)
