"""The list pane: the feed or a tree of files. Only the rows on screen are ever laid out."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from diffwalker.diffs.measure import Counts
from diffwalker.history.changeset import LETTERS, Delta
from diffwalker.history.stats import FileStats
from diffwalker.history.wording import bodiless_summary, titled
from diffwalker.model.changes import Change, ChangeKind, comparable
from diffwalker.model.notes import Target
from diffwalker.model.status import Health
from diffwalker.review.feed_list import Baseline, BaselineFile, Group
from diffwalker.review.file_tree import Node
from diffwalker.review.state import ReviewState
from diffwalker.text import count
from diffwalker.times import clock_time
from diffwalker.tui.cells import Line, Piece, line_width, safe, spread, tail, width
from diffwalker.tui.views.notes import badge, most_pressing

FRESH_SECONDS = 5
QUIET_SECONDS = 60

_LEAST_NAME_CELLS = 24
_KIND_ROLES = {"added": "added", "modified": "warning", "deleted": "removed", "renamed": "accent"}


def kind_mark(kind: ChangeKind) -> Piece:
    return _KIND_ROLES[kind], LETTERS[kind]


def counts_line(counts: Counts) -> Line:
    added, removed = counts
    return [("added" if added else "dim", f"+{added}"), ("removed" if removed else "dim", f" −{removed}")]


def baseline_words(state: ReviewState, health: Health) -> str:
    files = state.feed.info and state.feed.info.baseline_files
    if files is not None:
        return f"baseline captured: {count(files, 'file')}"
    return f"baseline: {health.done:,} of {health.total:,} files" if health.total else "baseline: listing files…"


class Entry(NamedTuple):
    """`story` goes on a row of its own where there is height for it, and before the size where there is not."""

    lead: Line
    name: str
    role: str
    size: Line
    story: Line
    fresh: bool = False
    labels: Sequence[Piece] = ()  # Each a sign, a space and a word.


def _labels(labels: Sequence[Piece], cells: int) -> Line:
    """The words give way where they do not fit."""
    whole: Line = [(role, " " + text) for role, text in labels]
    return whole if line_width(whole) <= cells else [(role, text[:2]) for role, text in whole]


class ListView:
    """Lays out one frame."""

    def __init__(
        self, state: ReviewState, tally: FileStats, health: Health, now: float, cells: int, two_rows: bool
    ) -> None:
        self._state = state
        self._tally = tally
        self._health = health
        self._now = now
        self._cells = cells
        self._two_rows = two_rows and state.in_feed
        self._notes = state.notes

    def lines(self, room: int) -> list[tuple[Line, int]]:
        """Each with the index of the row that it belongs to."""
        state, listing = self._state, self._state.listing
        capacity = max(room // (1 + self._two_rows), 1)
        if state.in_feed and state.modes.mode == "follow":
            listing.top = 0
        else:
            top = min(listing.top, listing.selected, max(len(listing) - capacity, 0))
            listing.top = max(top, listing.selected - capacity + 1)
        rows = range(listing.top, min(listing.top + room, len(listing)))
        lines: list[tuple[Line, int]] = []
        for row in rows:
            lines += [(line, row) for line in self._draw(self._entry(row), row == listing.selected)]
            if len(lines) >= room:
                break
        return lines[:room]

    def _draw(self, entry: Entry, selected: bool) -> list[Line]:
        ground = "" if not selected else "chosen" if self._state.in_diff else "selected"
        edge: Piece = ("accent", "▌" if selected else " ")
        pointer: Piece = ("accent", "•") if entry.fresh and not selected else edge
        below = self._two_rows and bool(entry.story)
        size: Line = [("text", " "), *entry.size, ("text", " ")]
        room = self._cells - 2 - line_width(entry.lead)
        name_cells = min(width(safe(entry.name)), _LEAST_NAME_CELLS)
        aside = [] if below else _labels(entry.labels, room - name_cells - line_width(size))
        if entry.story and not below and line_width(aside + entry.story) + name_cells + 10 <= room:
            aside += [("text", " "), *entry.story, ("text", " " * (9 - line_width(size)))]
        name = tail(entry.name, room - line_width(aside + size))
        lines = [spread([pointer, ("text", " "), *entry.lead, (entry.role, name)], aside + size, self._cells, ground)]
        if below:
            story = [edge, ("text", " " * (1 + line_width(entry.lead))), *entry.story]
            labels = _labels(entry.labels, room - line_width(entry.story) - 1)
            lines.append(spread(story, [*labels, ("text", " ")] if labels else [], self._cells, ground))
        return lines

    def _note_label(self, concerns: Callable[[Target], bool]) -> list[Piece]:
        note = most_pressing(note for note in self._notes if concerns(note.target))
        return badge(note) if note else []

    def _entry(self, row: int) -> Entry:
        item = self._state.listing[row]
        if isinstance(item, Node):
            return self._node(item)
        if isinstance(item, Group):
            return self._group(item)
        if isinstance(item, Baseline):
            return Entry(
                [("dim", "▾ " if item.is_open else "▸ ")], baseline_words(self._state, self._health), "dim", [], []
            )
        if isinstance(item, BaselineFile):
            kept = "skipped" if item.version is None else "" if item.version.stored else "hash only"
            return Entry([("dim", "  · ")], item.path, "dim", [("dim", kept)], [])
        change = self._state.feed.find(item)
        assert change is not None
        return self._change(change)

    def _by_age(self, at: float) -> tuple[str, bool]:
        age = self._now - at
        return "text!" if age < FRESH_SECONDS else "text" if age < QUIET_SECONDS else "dim", age < FRESH_SECONDS

    def _change(self, change: Change) -> Entry:
        role, fresh = self._by_age(change.batch.closed_at)
        story: Line = [("dim", f"{clock_time(change.batch.closed_at)} {change.attribution.label}")]
        size: Line = [("dim", "…")] if change.added is None else counts_line((change.added, change.removed or 0))
        if not comparable(change.before, change.after):
            size = [("dim", "~")]
            story.append(("dim", " " + bodiless_summary(Delta.of(change))))
        remarks = {"↻ recovered": change.batch.source == "reconcile", "! unsettled": change.unsettled}
        remarks |= {"↶ reverted": change.undoes is not None, "? renamed": change.similar_to is not None}
        labels: Line = [("warning", words) for words, applies in remarks.items() if applies]
        labels += self._note_label(lambda target: target.seq == change.seq)
        indent = "  " * (self._state.feed_list.group_of(change.seq) is not None)
        lead: Line = [("text", indent), kind_mark(change.kind), _tick(self._state.is_reviewed(Delta.of(change)))]
        return Entry(lead, titled(change.path, change.rename_from), role, size, story, fresh, labels)

    def _group(self, group: Group) -> Entry:
        role, fresh = self._by_age(group.last_batch.closed_at)
        last, files = self._state.feed.find(group.seqs[-1]), count(len(group.seqs), "file")
        who = files if group.head_move else last.attribution.label if last else ""
        story: Line = [("dim", f"{clock_time(group.last_batch.closed_at)} {who}")]
        labels: Line = [("warning", "↻ recovered")] * (group.last_batch.source == "reconcile")
        labels += self._note_label(lambda target: group.seqs[0] <= target.seq <= group.seqs[-1])
        size = counts_line((group.added, group.removed))
        return Entry(
            [("accent", "▾ " if group.is_open else "▸ ")], group.head_move or files, role, size, story, fresh, labels
        )

    def _node(self, node: Node) -> Entry:
        indent: Piece = ("text", "  " * min(node.depth, self._cells // 8))
        if node.is_folder:
            dot: Line = [("warning", "●")] if node.holds_changes and not node.is_open else []
            return Entry([indent, ("dim", "▾ " if node.is_open else "▸ ")], node.name, "accent", dot, [])
        if (delta := node.delta) is None:
            return Entry([indent, ("text", "  ")], node.name, "dim", [], [])
        role, fresh = self._by_age(delta.last.batch.closed_at)
        counts, reviewed = self._tally.counts(delta), self._state.is_reviewed(delta)
        size = counts_line(counts) if counts else [("dim", "…" if comparable(delta.before, delta.after) else "~")]
        labels = self._note_label(lambda target: target.path == delta.path)
        labels += [("dim", "= committed")] * (delta.path in self._tally.committed)
        name = f"{delta.rename_from.rpartition('/')[2]} → {node.name}" if delta.rename_from else node.name
        role = "dim" if reviewed else role if fresh else "text"
        return Entry([indent, kind_mark(delta.kind), _tick(reviewed)], name, role, size, [], fresh, labels)


def _tick(reviewed: bool) -> Piece:
    return "added", " ✓ " if reviewed else " "
