"""`ReviewState`: all that the operator is looking at in one session. Actions change it; drawing only reads it."""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, get_args

from diffwalker.base.settings import Settings
from diffwalker.content.document import Row
from diffwalker.flags.flag import RecordedFlag
from diffwalker.flags.index import FlagIndex
from diffwalker.history.changeset import Delta
from diffwalker.history.feed import Group
from diffwalker.history.filters import Filter
from diffwalker.history.marks import is_edit_marked, is_reviewed, marked_lines
from diffwalker.history.search import Hit
from diffwalker.history.selection import Selection
from diffwalker.history.stats import Stats
from diffwalker.history.timeline import END
from diffwalker.history.turn_feed import TurnHeading
from diffwalker.model.changes import Change, Side, Turn
from diffwalker.model.notes import Draft, Mark, Note, Position, Recipients
from diffwalker.model.status import Health, SessionStatus
from diffwalker.model.story import AgentNames, AgentStatus, LastTest, TurnStory
from diffwalker.operations.outline import Entry
from diffwalker.review.action import Palette
from diffwalker.review.diff_cursor import DiffCursor, DiffRequest, DiffRows, Layout, LinePosition
from diffwalker.review.feed_list import BaselineFile, FeedList, Item
from diffwalker.review.file_tree import FileTree, Node, new_lines
from diffwalker.review.modes import Modes

if TYPE_CHECKING:
    from diffwalker.operations.connect import Unconnected

View = Literal["changes", "turn", "session", "unreviewed", "uncommitted"]
VIEWS: tuple[View, ...] = get_args(View)

_ROWS_ABOVE_USE = 6


class Scope(NamedTuple):
    """Which part of the session is listed."""

    view: View = "changes"
    turn: int | None = None
    until: int | None = None
    whole_workspace: bool = False

    @property
    def name(self) -> str | None:
        if self.view == "changes":
            return None
        return f"turn {self.turn}" if self.view == "turn" else self.view


class Bookmark(NamedTuple):
    """A position to come back to, with the back key or in a resumed session."""

    scope: Scope
    seq: int | None = None
    path: str | None = None
    line: LinePosition | None = None
    in_diff: bool = False
    on_group: bool = False
    whole_file: bool = False

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"scope": self.scope._asdict(), "line": self.line and self.line._asdict()}

    @classmethod
    def from_json(cls, stored: dict[str, Any] | list[Any]) -> Self:
        if isinstance(stored, list):  # Journal format 1 kept the fields by position.
            scope, seq, path, line, *flags = stored
            return cls(Scope(*scope), seq, path, line and LinePosition(*line), *flags)
        bookmark = cls(**stored)
        return bookmark._replace(scope=Scope(**stored["scope"]), line=stored["line"] and LinePosition(**stored["line"]))


@dataclass
class Search:
    """A search and what it has found so far. `listed` is the scope and filter that it began with."""

    pattern: re.Pattern[str]
    query: str
    listed: tuple[Scope, Filter]
    last_seq: int
    total: int
    hits: list[Hit] = field(default_factory=list)
    index: int = -1
    searched: int = 0
    finished: bool = False


@dataclass
class NoteEditor:
    """A note being written. `recipients` is None until the room has answered."""

    draft: Draft
    recipients: Recipients | None = None


@dataclass
class Prompt:
    """One line being typed after a caption, and what takes it on Enter."""

    caption: str
    take: Callable[[str], Awaitable[None]]
    text: str = ""


@dataclass
class Help:
    """The list of keys."""


@dataclass
class NoteList:
    """The list of notes and drafts."""

    selected: int = 0


class Offer(NamedTuple):
    """What an action's key does while a preview is open, and the footer's words for that."""

    action: str
    words: str
    take: Callable[[], Awaitable[None]]


@dataclass
class Preview:
    """Words and diffs that are no part of the list, such as what an undo would do. Its `offers` act on it.

    `rest` has a line for each file past those that are shown. `left_out` are the guesses, which stand apart.
    """

    title: str
    subtitle: str
    warnings: list[str]
    files: list[DiffRows]
    rest: Sequence[str] = ()
    offers: Sequence[Offer] = ()
    left_out: Sequence[DiffRows] = ()


@dataclass
class CommitEditor:
    """A commit's preview, and its message being written. `check` is the command that has to pass first, if any."""

    preview: Preview
    message: str
    check: str = ""
    usual_check: str = ""  # It fills an empty `check` when the operator goes there.
    is_in_check: bool = False
    on_edit: Callable[[], None] = lambda: None

    @property
    def offers(self) -> Sequence[Offer]:
        return self.preview.offers

    def set_text(self, text: str) -> None:
        if self.is_in_check:
            self.check = text
        else:
            self.message = text
        self.on_edit()

    def switch_field(self) -> None:
        self.is_in_check = not self.is_in_check
        if self.is_in_check:
            self.check, self.usual_check = self.check or self.usual_check, ""


# What can lie over the list and the diff, and take the keys.
Overlay = NoteEditor | CommitEditor | Prompt | Palette | Help | NoteList | Preview


class ReviewState:
    """The selection, the loaded diff, the notes and the marks. It holds data only, and does no I/O."""

    def __init__(self, settings: Settings) -> None:
        self.modes: Modes[Bookmark] = Modes(
            settings.follow_settle_delay_ms / 1000, settings.follow_idle_timeout_ms / 1000, settings.follow_eager
        )
        self.status: SessionStatus | None = None
        self.polls_by_choice = settings.poll
        self.max_store_bytes = settings.max_store_bytes
        self.is_from_board = False
        self.unconnected: list[Unconnected] = []  # Looked for only while the session has no change.
        self.scope = Scope()
        self.filter = Filter()
        self.turn: Turn | None = None  # The scope's.
        self.as_of: Change | None = None  # The change that the scope is rewound to.
        self.feed = FeedList()
        self.group_changes: list[Change] = []  # The first few of the selected group.
        self.turn_story: TurnStory | None = None  # That of the turn whose heading is selected, once it is read.
        self.summary_top = 0  # How far the pane is scrolled while it shows no diff.
        self.agents: list[AgentStatus] = []
        self.agent_names = AgentNames()
        self.last_test: LastTest | None = None
        self.tree = FileTree()
        self.stats = Stats()

        self.diff_request: DiffRequest | None = None
        self.diff: DiffCursor | None = None  # The last that was loaded, which may not be the one requested yet.
        self.in_diff = False
        self.layout = Layout()
        self.wrap = True
        self.zoomed = False
        self.blame = False
        self.overlay: Overlay | None = None
        self.search: Search | None = None

        self.sent_notes: list[Note] = []
        self.drafts: list[Draft] = []
        self.notes: list[Note | Draft] = []  # Both of those, newest first.
        self.notes_by_path: dict[str, list[Note | Draft]] = {}
        self.notes_by_seq: dict[int, list[Note | Draft]] = {}
        self.positions: dict[str, Position] = {}  # Where each note's code is now, by its id.
        self.thread_id: str | None = None  # The thread that the operator went to last.
        self.wait_reasons: dict[str, str] = {}  # Why a note is still unread, by its id.
        self.marks: Mapping[str, Mark] = {}
        self.committed: dict[tuple[str, int, int], str] = {}  # How much of each listed diff HEAD has, if any.
        self.commit_messages: dict[Selection, str] = {}  # Those that were edited, until they are committed.
        self.check = ""  # The command that was last given to check a commit with.
        self.is_committing = False
        self.flags = FlagIndex()
        self.flag: RecordedFlag | None = None  # The one that the operator went to last.
        self.flag_named_at: int | None = None  # The change that stayed selected, if that one has no diff to go to.

    @property
    def in_feed(self) -> bool:
        return self.scope.view == "changes"

    @property
    def health(self) -> Health:
        return self.status.writer.health if self.status and self.status.writer else Health()

    @property
    def listing(self) -> FeedList | FileTree:
        return self.feed if self.in_feed else self.tree

    @property
    def item(self) -> Item | Node | None:
        """The selected row of the list."""
        return self.listing.current

    @property
    def change(self) -> Change | None:
        """The selected change; for a file of a changeset, its last."""
        item = self.item
        if isinstance(item, Node):
            return item.delta.last if item.delta else None
        return item if isinstance(item, Change) else None

    @property
    def entry(self) -> Entry | None:
        """The changed function whose row is selected."""
        return self.item.entry if isinstance(self.item, Node) and not self.item.use else None

    @property
    def seq(self) -> int | None:
        """The number of the selected change; for a group, a turn or a file of a changeset, of its last."""
        if isinstance(self.item, Group | TurnHeading):
            return self.item.last or None
        return self.change.seq if self.change else None

    @property
    def is_diff_current(self) -> bool:
        """Whether the loaded diff is that of the selected row."""
        return (self.diff.request if self.diff else None) is self.diff_request

    @property
    def file(self) -> DiffRows | None:
        """The file under the cursor. While the selected row's diff is loading, there is none."""
        return self.diff.file if self.diff and self.is_diff_current else None

    def name_of(self, agent_id: str) -> str:
        return self.agent_names[agent_id]

    def set_notes(self, notes: list[Note], drafts: list[Draft]) -> None:
        self.sent_notes, self.drafts = notes, drafts
        self.notes = [*reversed(drafts), *reversed(notes)]
        self._index_notes()
        if isinstance(self.overlay, NoteList):
            self.overlay.selected = max(0, min(self.overlay.selected, len(self.notes) - 1))

    def set_positions(self, positions: dict[str, Position]) -> None:
        self.positions = positions
        self._index_notes()

    def _index_notes(self) -> None:
        """A note on a file that has been renamed since is found under both names."""
        self.notes_by_path, self.notes_by_seq = {}, {}
        for note in reversed(self.notes):
            position = self.positions.get(note.id)
            for path in {note.target.path, (position and position.path) or note.target.path}:
                self.notes_by_path.setdefault(path, []).append(note)
            self.notes_by_seq.setdefault(note.target.seq, []).append(note)

    def is_reviewed(self, delta: Delta) -> bool:
        return is_reviewed(delta, self.marks, alone=self.scope.view in ("changes", "turn") or bool(delta.seqs))

    def unmarked_lines(self, file: DiffRows, entry: Entry) -> list[tuple[Side, int]]:
        """The changed lines of a function that are not reviewed."""
        if self.is_reviewed(file.delta):
            return []
        marked = marked_lines(file.edit_names, self.marks.get(file.delta.path))
        lines = file.changed_within(new_lines(entry), entry.old_lines)
        return [line for line in lines if line not in marked]

    def is_outdated(self, file: DiffRows) -> bool:
        """Whether a listed file has changed again since its diff was loaded."""
        listed = None if self.in_feed or not file.delta.last.seq else self.tree.outline.by_path.get(file.delta.path)
        return listed is not None and listed.after != file.delta.after

    def seq_shown(self, file: DiffRows, side: Side) -> int:
        """The change after which a file was as one side of its diff shows it."""
        if file.delta.last.seq:
            return file.delta.last.seq if side == "after" else file.delta.first_seq - 1
        is_use = isinstance(self.item, Node) and self.item.use is not None
        return 0 if self.in_feed else END if is_use or self.scope.until is None else self.scope.until

    def committed_words(self, delta: Delta) -> str | None:
        return self.committed.get((delta.path, delta.first_seq, delta.last.seq))

    def flags_of(self, delta: Delta) -> Sequence[RecordedFlag]:
        return self.flags.of_change(delta.last.seq) if self.in_feed else self.flags.of_net(delta)

    def is_edit_marked(self, file: DiffRows, row: Row) -> bool:
        """Whether the edit at a row has a reviewed mark of its own."""
        edit, mark = file.edit_of(row), self.marks.get(file.delta.path)
        return bool(mark and mark.parts) and edit is not None and is_edit_marked(file.edit_names[edit], mark)

    def set_overlay(self, overlay: Overlay | None, now: float) -> None:
        self.overlay = overlay
        self.modes.set_composing(overlay is not None, now)

    def show_selection(self, line: LinePosition | None = None, whole_file: bool = False, exactly: bool = False) -> None:
        """Ask for the diff of the selected row."""
        delta, self.summary_top, item = self.selected_delta(), 0, self.item
        if line is None and isinstance(item, Node) and item.use:
            line = LinePosition("after", item.use.line - 1, _ROWS_ABOVE_USE)
        entry = self.entry if line is None else None
        lines = (new_lines(entry), entry.old_lines) if entry else None
        self.diff_request = delta and DiffRequest(delta, line, whole_file, lines is not None, exactly, lines)
        if delta is None:
            self.diff = None
        if self.in_feed and self.feed.is_at_newest:  # The operator has passed the new rows on the way here.
            self.modes.unseen = 0

    def selected_delta(self) -> Delta | None:
        item = self.item
        if isinstance(item, Change):
            return Delta.of(item)
        if isinstance(item, Node) and item.delta:
            return item.delta
        if isinstance(item, Node) and item.use:
            return Delta.unchanged(item.use.path, item.version) if item.version else None
        if isinstance(item, Node | BaselineFile) and item.version:
            return Delta.unchanged(item.path, item.version)
        return None

    def bookmark(self) -> Bookmark:
        item, file = self.item, self.file
        return Bookmark(
            self.scope,
            seq=(self.feed.anchor or None) if self.in_feed else self.seq,
            path=item.path if isinstance(item, Node) else None,
            line=self.diff.position() if self.diff and file else None,
            in_diff=self.in_diff,
            on_group=isinstance(item, Group),
            whole_file=file is not None and file.layout.context is None,
        )
