"""The entries of the board's three lists. Only those on screen are ever laid out."""

from collections import Counter
from pathlib import Path

from diffwalker.base.text import count
from diffwalker.base.times import clock_time
from diffwalker.board.rows import BoardRow
from diffwalker.history.feed import Group
from diffwalker.history.wording import author_words, titled
from diffwalker.model.story import AgentStatus
from diffwalker.review.board import BoardState, FeedEntry, OverlapEntry
from diffwalker.review.controller import FRESH_SECONDS
from diffwalker.tui.cells import Line, Piece, fit, line_width, rule, safe, spread, tail, width
from diffwalker.tui.views.bars import short_path
from diffwalker.tui.views.lists import counts_line, kind_mark
from diffwalker.tui.views.story import agent_role

_ROW_LINES = 2
_LEAST_PROMPT_CELLS = 16


class EntryView:
    """Lays out the board's current list for one frame."""

    def __init__(self, state: BoardState, now: float, cells: int) -> None:
        self._state = state
        self._now = now
        self._cells = cells
        self._name_cells = min(max((width(safe(row.name)) for row in state.rows), default=0), cells // 4)
        groups = {_group_of(row) for row in state.rows}
        self._headings = len(groups) if len(groups) > 1 and state.view == "workspaces" else 0
        self._entry_lines = _ROW_LINES if state.view == "workspaces" else 1
        self.total_height = self._headings + self._entry_lines * len(state.entries)

    def room_in(self, height: int) -> int:
        """How many entries are sure to fit in so many lines, whichever they are."""
        room = height // self._entry_lines
        while room > 1 and room * self._entry_lines + min(self._headings, room) > height:
            room -= 1
        return max(room, 1)

    def lines(self, height: int) -> list[tuple[Line, int | None]]:
        """The list's lines, each with the index of its entry."""
        state, selected = self._state, self._state.selected
        lines: list[tuple[Line, int | None]] = []
        group = None
        for index, entry in enumerate(state.entries[state.top : state.top + self.room_in(height)], state.top):
            edge: Piece = ("accent", "▌" if index == selected else " ")
            if isinstance(entry, BoardRow):
                if self._headings and _group_of(entry) != group:
                    group = _group_of(entry)
                    lines.append((rule([("dim", f" {tail(short_path(group), self._cells - 4)} ")], self._cells), None))
                parts = self._workspace(entry)
            else:
                parts = [self._change(entry) if isinstance(entry, FeedEntry) else self._overlap(entry)]
            for left, right in parts:
                ground = "selected" if index == selected else ""
                lines.append(
                    (spread([edge, *left], [("text", " "), *right, ("text", " ")], self._cells, ground), index)
                )
        return lines

    def _name(self, workspace: Path, role: str) -> Line:
        return fit([(role, tail(self._state.row_of(workspace).name, self._name_cells))], self._name_cells)

    def _workspace(self, row: BoardRow) -> list[tuple[Line, Line]]:
        """Who is doing what and how much is unreviewed; below that the prompt, and what deserves a look."""
        is_broken = row.state == "broken"
        mark: Piece = ("removed!" if is_broken else "warning!", "! " if row.needs_you else "  ")
        first: Line = [mark, *self._name(row.workspace, "removed!" if is_broken else "text!")]
        for piece in (*_recording(row), *(piece for agent in row.agents for piece in self._agent(agent, row))):
            first += [("text", " " if "/" in piece[0] else "  "), piece]  # A piece with a ground has its own margin.
        size: Line = []
        if row.unreviewed:
            size = [("text", f"{row.unreviewed:,} unreviewed "), *counts_line(row.lines)]
        said: Piece = ("removed", row.problem) if is_broken and row.problem else self._about(row)
        space = self._cells - _LEAST_PROMPT_CELLS - 8
        facts = self._facts(row, brief=False)
        if line_width(facts) > space:
            facts = self._facts(row, brief=True)
        while line_width(facts) > self._cells - 4:
            facts.pop()
        return [(first, size), ([("text", "  "), said], facts)]

    def _about(self, row: BoardRow) -> Piece:
        """The command that an agent asks about or is running; else the latest prompt; else the folder."""
        with_command = [agent for agent in row.agents if agent.command]
        if busy := min(with_command, key=lambda agent: agent.state != "waiting", default=None):
            return "warning!" if busy.state == "waiting" else "text", f"$ {' '.join(busy.command.split())}"
        if row.prompt:
            return "dim", f"“{' '.join(row.prompt.split())}”"
        return "dim", tail(short_path(row.workspace), self._cells // 2)

    def _agent(self, agent: AgentStatus, row: BoardRow) -> Line:
        words = agent.described(self._now)
        if agent.state == "waiting":
            return [
                ("text!/hold", f" {words} "),
                *([("warning", f"for {agent.waiting_for}")] if agent.waiting_for and not agent.command else []),
            ]
        # Of the agents that have left, only the last is named, and only while nobody else is there.
        return [(agent_role(agent), words)] if agent.state != "gone" or agent is row.agents[0] else []

    def _facts(self, row: BoardRow, brief: bool) -> Line:
        facts: Line = []
        if test := row.last_test:
            if test.command.ok is False:
                facts.append(("removed!", "tests failed"))
            elif test.command.ok:
                is_stale = bool(test.files_since)
                facts.append(("dim", "tests passed earlier") if is_stale else ("added", "tests passed"))
        conflicts = Counter(overlap.other for overlap in row.overlaps if overlap.conflict)
        shared = Counter(overlap.other for overlap in row.overlaps if overlap.other not in conflicts)
        for others, role, verb in ((conflicts, "removed!", "conflicts with"), (shared, "warning", "overlaps")):
            if others:
                names = sorted(tail(self._state.row_of(other).name, self._name_cells) for other in others)
                facts.append((role, f"{verb} {len(names) if brief and len(names) > 1 else ', '.join(names)}"))
        if row.flags:
            facts.append(("warning", f"⚑ {row.flags}" if brief else f"⚑ {count(row.flags, 'flag')}"))
        if row.open_notes:
            threads = f"✎ {row.open_notes}" if brief else f"✎ {count(row.open_notes, 'open thread')}"
            facts.append(("note", f"{threads}, {row.answered} replied" if row.answered else threads))
        return [(role, "  " + words) for role, words in facts]

    def _change(self, entry: FeedEntry) -> tuple[Line, Line]:
        item = entry.item
        role = "text!" if self._now - entry.at < FRESH_SECONDS else "text"
        lead: Line = [("text", " "), *self._name(entry.workspace, "accent"), ("text", " ")]
        if isinstance(item, Group):
            mark: Piece = ("accent", "▸")
            name, author, size = item.title or count(item.changes, "file"), item.author, counts_line(item.counts)
        else:
            mark, name, author = kind_mark(item.kind), titled(item.path, item.rename_from), item.attribution
            size = [("dim", "~")] if item.added is None else counts_line((item.added, item.removed or 0))
        right: Line = [
            ("dim", f"{author_words(author)} {clock_time(entry.at)}"),
            ("text", " " * max(9 - line_width(size), 1)),
        ]
        right += size
        if not isinstance(item, Group):
            name = tail(name, max(self._cells - line_width(lead + right) - 5, 12))
        return [*lead, mark, (role, " " + name)], right

    def _overlap(self, entry: OverlapEntry) -> tuple[Line, Line]:
        overlap = entry.overlap
        verdict = {True: ("removed!", "conflict "), False: ("added", "merges   "), None: ("dim", "not tried")}
        pair = " and ".join(
            tail(self._state.row_of(each).name, self._name_cells) for each in (entry.workspace, overlap.other)
        )
        path = tail(overlap.path, max(self._cells - width(pair) - 15, 12))
        return [("text", " "), verdict[overlap.conflict], ("text", " " + path)], [("accent", pair)]


def _group_of(row: BoardRow) -> Path:
    return row.repository or row.workspace


def _recording(row: BoardRow) -> Line:
    """What there is to say about recording, which is nothing while all is well."""
    if row.state == "watching":
        return [("warning", "polling")] if row.polling else [("warning", "trouble")] if row.problem else []
    if row.state == "baseline" and row.progress[1]:
        return [("dim", f"starting {100 * row.progress[0] // row.progress[1]}%")]
    if row.state in ("starting", "baseline"):
        return [("dim", "starting…")]
    if row.state == "broken":
        return [("text!/alarm", " broken ")]
    return [("dim", "removed") if row.state == "removed" else ("warning", "not recording")]
