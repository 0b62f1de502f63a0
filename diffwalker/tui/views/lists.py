"""The list pane: the feed or a tree of files. Only the rows on screen are ever laid out."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from diffwalker.base.text import count
from diffwalker.base.times import clock_time
from diffwalker.content.measure import Counts
from diffwalker.history.changeset import LETTERS, Delta
from diffwalker.history.feed import Group
from diffwalker.history.turn_feed import TurnHeading, turn_of
from diffwalker.history.wording import author_words, bodiless_summary, titled
from diffwalker.model.changes import Attribution, Change, ChangeKind, comparable
from diffwalker.model.notes import Draft, Note
from diffwalker.model.story import StoryEntry
from diffwalker.operations.outline import Entry as ChangedEntry
from diffwalker.review.controller import FRESH_SECONDS, RECENT_SECONDS
from diffwalker.review.feed_list import Baseline, BaselineFile, Item
from diffwalker.review.file_tree import Node, new_lines
from diffwalker.review.state import ReviewState
from diffwalker.tui.cells import Line, Piece, line_width, safe, spread, tail, width
from diffwalker.tui.views.flags import flag_label
from diffwalker.tui.views.notes import badge, most_pressing
from diffwalker.tui.views.story import result_mark, short

_LEAST_NAME_CELLS = 24
_COMMAND_CELLS = 24
_LEAST_AFTER_NAME_CELLS = 6
_FUNCTIONS_NAMED = 10
_FUNCTION_SIGNS = {
    "added": ("added", "+"),
    "removed": ("removed", "−"),
    "renamed": ("accent", "→"),
    "moved": ("accent", "↷"),
    "body": ("warning", "~"),
    "signature": ("warning!", "!"),
}
_GUIDE: Piece = ("rule", "│ ")
_GUESS: Piece = ("warning", "? guess")
_KIND_ROLES = {"added": "added", "modified": "warning", "deleted": "removed", "renamed": "accent"}


def kind_mark(kind: ChangeKind) -> Piece:
    return _KIND_ROLES[kind], LETTERS[kind]


def counts_line(counts: Counts) -> Line:
    added, removed = counts
    return [("added" if added else "dim", f"+{added}"), ("removed" if removed else "dim", f" −{removed}")]


def is_from_git(delta: Delta) -> bool:
    """Whether all of a diff came from commits. It counts as reviewed, though nobody has marked it."""
    return delta.last.attribution.is_git and delta.first_seq == delta.last.seq


def baseline_words(state: ReviewState) -> str:
    files, health = state.status.info.baseline_files if state.status else None, state.health
    if files is not None:
        return f"session start: {count(files, 'file')}"
    return f"reading the files: {health.done:,} of {health.total:,}" if health.total else "listing the files…"


class Entry(NamedTuple):
    """The parts of a row. `origin`, who and when, gets a line of its own where there is height for it."""

    lead: Line
    name: str
    role: str
    size: Line
    origin: Line
    fresh: bool = False
    labels: Sequence[Piece] = ()  # Each a sign, a space and a word.
    command: Sequence[Piece] = ()  # A last label, which is left out where it would crowd out the rest.
    keep_start: bool = False  # A name that is too long loses its end, rather than its start as a path does.
    is_guess: bool = False  # Where `origin` has no room to say so, a label does.
    after_name: str = ""  # As much of it is shown as there is room for.


def _labels(labels: Sequence[Piece], cells: int) -> Line:
    """The words give way where they do not fit."""
    whole: Line = [(role, " " + text) for role, text in labels]
    return whole if line_width(whole) <= cells else [(role, text[:2]) for role, text in whole]


class ListView:
    """Lays out the list for one frame."""

    def __init__(self, state: ReviewState, now: float, cells: int, two_rows: bool) -> None:
        self._state = state
        self._now = now
        self._cells = cells
        self._two_rows = two_rows and state.in_feed
        self.row_height = 2 if self._two_rows else 1

    def lines(self, height: int) -> list[tuple[Line, int]]:
        """The list's lines, each with the index of the row that it belongs to."""
        listing = self._state.listing
        rows = list(range(listing.top, min(listing.top + height, len(listing))))
        # In a scrolled tree, the first row gives way to the folder that the rows below it are in.
        folder = self._state.tree.folder_above(rows[1]) if not self._state.in_feed and len(rows) > 2 else None
        lines: list[tuple[Line, int]] = []
        if folder is not None and folder < rows[0] != listing.selected:
            node = self._state.tree[folder]
            lines = [(self._draw(self._node(node._replace(name=node.path, depth=0)), False)[0], folder)]
            del rows[0]
        for row in rows:
            lines += [(line, row) for line in self._draw(self._entry(row), row == listing.selected)]
            if len(lines) >= height:
                break
        return lines[:height]

    def _draw(self, entry: Entry, selected: bool) -> list[Line]:
        ground = "" if not selected else "chosen" if self._state.in_diff else "selected"
        edge: Piece = ("accent", "▌" if selected else " ")
        pointer: Piece = ("accent", "•") if entry.fresh and not selected else edge
        below = self._two_rows and bool(entry.origin)
        size: Line = [("text", " "), *entry.size, ("text", " ")]
        room = self._cells - 2 - line_width(entry.lead)
        name_cells = min(width(safe(entry.name)), _LEAST_NAME_CELLS)
        labels = [*entry.labels, *entry.command]
        if line_width([*labels, *entry.origin]) + len(labels) + (1 if below else width(safe(entry.name)) + 10) > room:
            labels = [*entry.labels]
        spare = room - name_cells - line_width(size)
        aside = [] if below else _labels(labels, spare)
        if entry.origin and not below and line_width(aside + entry.origin) + name_cells + 10 <= room:
            aside += [("text", " "), *entry.origin, ("text", " " * (9 - line_width(size)))]
        elif entry.is_guess and not below:
            aside = _labels([_GUESS, *labels], spare)
        name = entry.name if entry.keep_start else tail(entry.name, room - line_width(aside + size))
        left = [pointer, ("text", " "), *entry.lead, (entry.role, name)]
        if entry.after_name and line_width(left + aside + size) + _LEAST_AFTER_NAME_CELLS <= self._cells:
            left.append(("dim", "  " + entry.after_name))
        lines = [spread(left, aside + size, self._cells, ground)]
        if below:
            guide = entry.lead[:1] if entry.lead[:1] == [_GUIDE] else []
            origin = [edge, ("text", " "), *guide, ("text", " " * line_width(entry.lead[len(guide) :])), *entry.origin]
            labels = _labels(labels, room - line_width(entry.origin) - 1)
            lines.append(spread(origin, [*labels, ("text", " ")] if labels else [], self._cells, ground))
        return lines

    def _note_label(self, notes: Iterable[Note | Draft]) -> list[Piece]:
        note = most_pressing(notes, self._state)
        return badge(note, self._state) if note else []

    def _entry(self, row: int) -> Entry:
        """A row of a turn is indented under its heading. Under another turn's, it names its own."""
        state = self._state
        item = state.listing[row]
        entry = self._entry_for(item)
        if state.in_feed and state.feed.is_under_heading(row):
            return entry._replace(lead=[_GUIDE, *entry.lead])
        if isinstance(item, Change | Group | StoryEntry) and turn_of(item) in state.feed.story.turns:
            return entry._replace(origin=[*entry.origin, ("dim", f", turn {turn_of(item)}")])
        return entry

    def _entry_for(self, item: Item | Node) -> Entry:
        if isinstance(item, TurnHeading):
            return self._turn(item)
        if isinstance(item, StoryEntry):
            return self._story_entry(item)
        if isinstance(item, Node):
            return self._node(item)
        if isinstance(item, Group):
            return self._group(item)
        if isinstance(item, Baseline):
            return Entry([("dim", "▾ " if item.is_open else "▸ ")], baseline_words(self._state), "dim", [], [])
        if isinstance(item, BaselineFile):
            kept = "skipped" if item.version is None else "" if item.version.stored else "hash only"
            return Entry([("dim", "  · ")], item.path, "dim", [("dim", kept)], [])
        return self._change(item)

    def _by_age(self, at: float) -> tuple[str, bool]:
        age = self._now - at
        return "text!" if age < FRESH_SECONDS else "text" if age < RECENT_SECONDS else "dim", age < FRESH_SECONDS

    def _change(self, change: Change) -> Entry:
        role, fresh = self._by_age(change.batch.closed_at)
        origin: Line = [("dim", f"{clock_time(change.batch.closed_at)} {author_words(change.attribution)}".rstrip())]
        size: Line = [("dim", "…")] if change.added is None else counts_line((change.added, change.removed or 0))
        if not comparable(change.before, change.after):
            size = [("dim", "~")]
            origin.append(("dim", " " + bodiless_summary(Delta.of(change))))
        remarks = {
            "↻ found late": change.batch.source == "reconcile" and not change.batch.after_gap,
            "‹ while not recording": change.batch.after_gap,
            "◌ came into view": change.came_into_view,
            "! still being written": change.unsettled,
            "↶ reverted": change.undoes is not None,
            "? renamed": change.similar_to is not None,
        }
        labels = flag_label(self._state.flags.of_change(change.seq), self._state)
        labels += [("warning", words) for words, applies in remarks.items() if applies]
        labels += [("dim", "≈ formatting only")] if change.format_only else []
        labels += self._note_label(self._state.notes_by_seq.get(change.seq, ()))
        labels += self._committed_label(Delta.of(change))
        command = self._command_label(change.attribution)
        reviewed = self._state.is_reviewed(Delta.of(change)) and not change.attribution.is_git
        indent = "  " if self._state.feed.group_of(change.seq) else ""
        lead: Line = [("text", indent), kind_mark(change.kind), _tick(reviewed)]
        name = titled(change.path, change.rename_from)
        return Entry(lead, name, role, size, origin, fresh, labels, command, is_guess=change.attribution.is_guess)

    def _group(self, group: Group) -> Entry:
        batch, files = group.last_batch, count(group.changes, "file")
        role, fresh = self._by_age(batch.closed_at)
        about = [clock_time(batch.closed_at), files if group.title else "", author_words(group.author)]
        origin: Line = [("dim", " ".join(filter(None, about)))]
        flags = [each for each in self._state.flags.open if group.first <= (each.seq or 0) <= group.last]
        labels = flag_label(flags, self._state)
        labels += [("warning", "↻ found late")] if batch.source == "reconcile" else []
        labels += self._note_label(note for note in self._state.notes if group.first <= note.target.seq <= group.last)
        command = self._command_label(group.author)
        lead: Line = [("accent", "▾ " if group.is_open else "▸ ")]
        size, is_guess = counts_line(group.counts), group.author.is_guess
        return Entry(lead, group.title or files, role, size, origin, fresh, labels, command, True, is_guess)

    def _committed_label(self, delta: Delta) -> Line:
        words = self._state.committed_words(delta)
        return [("dim", f"{'=' if words == 'committed' else '±'} {words}")] if words else []

    def _command_label(self, attribution: Attribution) -> Line:
        command = self._state.feed.story.commands.get(attribution.tool_call_id or "")
        return [("dim", f"$ {short(command.headline, _COMMAND_CELLS)}")] if command else []

    def _turn(self, turn: TurnHeading) -> Entry:
        origin: Line = [("dim", f"turn {turn.number} · "), ("accent", turn.agent_name), ("dim", f" · {turn.extent}")]
        size = counts_line(turn.counts) if turn.files else []
        lead: Line = [("accent", "▾ " if turn.is_open else "▸ ")]
        return Entry(lead, turn.title or f"Turn {turn.number}", "text!", size, origin, keep_start=True)

    def _story_entry(self, entry: StoryEntry) -> Entry:
        author = f" by {self._state.name_of(entry.agent)}" if entry.agent else ""
        origin: Line = [("dim", clock_time(entry.ended_at or entry.at) + author)]
        if entry.kind == "command":
            role, mark = result_mark(entry)
            size: Line = [(role, f"{mark} exit {entry.exit_code}" if entry.exit_code else mark)]
            return Entry([("dim", "$ ")], entry.headline, "text", size, origin, keep_start=True)
        if entry.kind == "commit":
            return Entry([("accent", "● ")], entry.text, "text", [("dim", entry.output[:7])], origin, keep_start=True)
        where = "outside" if entry.text.startswith("/") else "ignored"
        return Entry([("warning", "! ")], entry.text, "text", [("warning", where)], origin)

    def _node(self, node: Node) -> Entry:
        indent: Piece = ("text", "  " * min(node.depth, self._cells // 8))
        if node.is_folder:
            dot: Line = [("warning", "●")] if node.holds_changes and not node.is_open else []
            return Entry([indent, ("dim", "▾ " if node.is_open else "▸ ")], node.name, "accent", dot, [])
        if use := node.use:
            words: Piece = ("dim" if use.changed else "warning", use.words)
            return Entry([indent, ("dim", "↪ ")], node.name, "dim" if use.changed else "text", [words], [])
        if node.entry and node.delta:
            return self._function(node.entry, node.delta, indent)
        if (delta := node.delta) is None:
            return Entry([indent, ("text", "  ")], node.name, "dim", [], [])
        role, fresh = self._by_age(delta.last.batch.closed_at)
        counts, reviewed = self._state.stats.counts(delta), self._state.is_reviewed(delta)
        size = counts_line(counts) if counts else [("dim", "…" if comparable(delta.before, delta.after) else "~")]
        labels = [_GUESS] if delta.guessed else []
        labels += flag_label(self._state.flags.of_net(delta), self._state)
        labels += self._note_label(self._state.notes_by_path.get(delta.path, ()))
        if self._state.flags.is_format_only(delta):
            labels.append(("dim", "≈ formatting only"))
        elif (triage := self._state.flags.triage_of(delta)) and triage.fold:
            labels.append(("dim", f"≈ {triage.fold.kind}"))
        labels += self._committed_label(delta)
        name = node.name
        if delta.rename_from:
            was_folder, _, was_name = delta.rename_from.rpartition("/")
            name = f"{was_name} → {name}" if was_name != name else f"{name} ← {was_folder or '.'}/"
        role = "dim" if reviewed else role if fresh else "text"
        if delta.path in self._state.tree.outline.repeats:
            lead: Line = [("accent", "▸"), _tick(reviewed)]
            outline = self._state.tree.outline
            size = [] if delta.path in outline.grouping.formatted else size
            return Entry(lead, outline.group_words(delta.path), role, size, [], fresh, keep_start=True)
        names = [] if node.is_open else [each.change.definition.name for each in self._state.tree.entries_of(delta)]
        labels += [("dim", "· by git")] if is_from_git(delta) else []
        lead = [indent, kind_mark(delta.kind), _tick(reviewed and not is_from_git(delta))]
        return Entry(lead, name, role, size, [], fresh, labels, after_name=", ".join(names[:_FUNCTIONS_NAMED]))

    def _function(self, entry: ChangedEntry, delta: Delta, indent: Piece) -> Entry:
        state = self._state
        file = next((each for each in state.diff.files if each.delta == delta), None) if state.diff else None
        has_lines = file is not None and bool(file.changed_within(new_lines(entry), entry.old_lines))
        reviewed = state.is_reviewed(delta) or bool(file and has_lines and not state.unmarked_lines(file, entry))
        role, sign = _FUNCTION_SIGNS[entry.change.how]
        return Entry(
            [indent, (role, sign), _tick(reviewed)],
            entry.name,
            "dim" if reviewed else "name",
            [],
            [],
            after_name=entry.words,
        )


def _tick(reviewed: bool) -> Piece:
    return "added", " ✓ " if reviewed else " "
