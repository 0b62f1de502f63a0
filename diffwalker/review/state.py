"""Everything that the operator is looking at in one session. The screen draws this; commands change it. No I/O."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self, get_args

from diffwalker.config import Settings
from diffwalker.history.changeset import Delta
from diffwalker.history.filters import Filter
from diffwalker.history.search import Hit
from diffwalker.model.changes import Batch, Change, Version
from diffwalker.model.notes import Draft, Note
from diffwalker.review.diff_cursor import DiffCursor, Layout, LinePosition
from diffwalker.review.feed_list import BaselineFile, FeedList, Group, Item
from diffwalker.review.file_tree import FileTree, Node
from diffwalker.review.layers import Layer
from diffwalker.review.modes import Modes
from diffwalker.review.old_feed import Feed

View = Literal["changes", "turn", "session", "unreviewed"]
VIEWS: tuple[View, ...] = get_args(View)


class Scope(NamedTuple):
    """Which stretch of the journal is listed."""

    view: View = "changes"
    turn: int | None = None
    until: int | None = None
    whole_workspace: bool = False

    @property
    def name(self) -> str | None:
        return None if self.view == "changes" else f"turn {self.turn}" if self.view == "turn" else self.view


class Bookmark(NamedTuple):
    """Enough to come back to: for the back step, and for a resumed session."""

    scope: Scope
    seq: int | None = None
    path: str | None = None
    spot: LinePosition | None = None
    in_diff: bool = False
    on_group: bool = False
    whole_file: bool = False

    @classmethod
    def from_json(cls, values: list[Any]) -> Self:
        scope, seq, path, spot, *flags = values
        return cls(Scope(*scope), seq, path, spot and LinePosition(*spot), *flags)


class DiffRequest(NamedTuple):
    """What the diff pane is to show next, and where."""

    delta: Delta
    spot: LinePosition | None = None
    whole_file: bool = False
    expanded: bool = False
    exactly: bool = False  # Widen to the whole file if the hunks leave the spot out.


@dataclass
class Search:
    pattern: re.Pattern[str]
    query: str
    listed_from: tuple[object, ...]
    hits: list[Hit] = field(default_factory=list)
    index: int = -1
    finished: bool = False


class ReviewState:
    def __init__(self, settings: Settings, feed: Feed) -> None:
        self.feed = feed
        self.modes: Modes[Bookmark] = Modes(
            settings.follow_settle_delay_ms / 1000, settings.follow_idle_timeout_ms / 1000, settings.follow_eager
        )
        self.scope = Scope()
        self.feed_list = FeedList()
        self.tree = FileTree()
        self.in_diff = False
        self.layout = Layout()
        self.wrap = True
        self.zoomed = False
        self.wanted: DiffRequest | None = None
        self.reading: DiffCursor | None = None
        self.layer: Layer | None = None
        self.search: Search | None = None
        self.annotations: list[Note] = []
        self.drafts: list[Draft] = []
        self.wait_reasons: dict[str, str] = {}  # Why a note is still unread, by its id.
        self.reviewed: dict[str, int] = {}

    @property
    def in_feed(self) -> bool:
        return self.scope.view == "changes"

    @property
    def listing(self) -> FeedList | FileTree:
        return self.feed_list if self.in_feed else self.tree

    @property
    def item(self) -> Item | Node | None:
        return self.feed_list[self.feed_list.selected] if self.in_feed else self.tree.current

    @property
    def notes(self) -> list[Note | Draft]:
        """Newest first."""
        return [*reversed(self.drafts), *reversed(self.annotations)]

    @property
    def change(self) -> Change | None:
        """The change that the selection stands for; for a group or a file of a changeset, its last."""
        item = self.item
        if isinstance(item, Node):
            return item.delta.last if item.delta else None
        return self.feed.find(item.seqs[-1] if isinstance(item, Group) else item if isinstance(item, int) else None)

    def spanned(self, whole_list: bool = False) -> list[Delta]:
        """The files of the selected group or folder. With `whole_list`, those of its batch, or of the changeset."""
        item, change = self.item, self.change
        if not self.in_feed:
            folder = "" if whole_list else item.path if isinstance(item, Node) and item.is_folder else None
            return [delta for delta in self.tree.outline.deltas if folder is not None and delta.path.startswith(folder)]
        if change is None or not (whole_list or isinstance(item, Group)):
            return []
        group = self.feed_list.group_of(change.seq)
        changes = map(self.feed.find, group.seqs) if group else self.feed.batch_of(change)
        return [Delta.of(each) for each in changes if each and each.visible]

    def is_reviewed(self, delta: Delta) -> bool:
        return 0 < delta.last.seq <= self.reviewed.get(delta.path, 0)

    def listed_from(self) -> tuple[object, ...]:
        """All that decides what is listed."""
        return self.scope, self.feed_list.filter, self.feed.edition

    def set_layer(self, layer: Layer | None, now: float) -> None:
        self.layer = layer
        self.modes.set_composing(layer is not None, now)

    def go_to_change(self, seq: int, spot: LinePosition | None, whole_file: bool = False) -> None:
        """In the feed, giving up a filter that hides it."""
        if not self.feed_list.select(seq):
            self.feed_list.refilter(Filter(), self.feed.changes)
            self.feed_list.select(seq)
        self.show_selection(spot, whole_file, exactly=True)

    def move(self, rows: int) -> None:
        listing = self.listing
        target = max(0, min(listing.selected + rows, len(listing) - 1))
        if target != listing.selected:
            listing.selected = target
            self.show_selection()

    def show_selection(self, spot: LinePosition | None = None, whole_file: bool = False, exactly: bool = False) -> None:
        delta = self._selected_delta()
        self.wanted = delta and DiffRequest(delta, spot, whole_file, exactly=exactly)
        if delta is None:
            self.reading = None
        if self.in_feed:  # Rows that the operator has passed are no longer new.
            self.modes.unseen *= self.feed_list.selected > 0

    def select_newest(self) -> None:
        if self.in_feed:
            self.feed_list.selected = self.feed_list.top = 0
        elif deltas := self.tree.outline.deltas:
            self.tree.select(max(deltas, key=lambda delta: delta.last.seq).path)
        if self.reading is None or self.reading.delta != self._selected_delta() or self.reading.top:
            self.show_selection()

    def place(self) -> Bookmark:
        item, reading = self.item, self.reading
        return Bookmark(
            self.scope,
            seq=change.seq if (change := self.change) else None,
            path=item.path if isinstance(item, Node) else None,
            spot=reading.spot() if reading else None,
            in_diff=self.in_diff,
            on_group=isinstance(item, Group),
            whole_file=reading is not None and reading.layout.context is None,
        )

    def return_to(self, place: Bookmark) -> None:
        """The scope, and with it the list, must be the place's already."""
        if self.in_feed and place.seq is None:
            self.feed_list.selected = len(self.feed_list) - 1
        elif self.in_feed and place.seq:
            self.feed_list.select(place.seq, opening=not place.on_group)
        elif place.path:
            self.tree.select(place.path)
        self.in_diff = place.in_diff
        self.show_selection(place.spot, place.whole_file)

    def _selected_delta(self) -> Delta | None:
        item = self.item
        if isinstance(item, int):
            return (change := self.feed.find(item)) and Delta.of(change)
        if isinstance(item, Node) and item.delta:
            return item.delta
        if isinstance(item, Node | BaselineFile) and item.version:
            return _as_it_is(item.path, item.version)
        return None


def _as_it_is(path: str, version: Version) -> Delta:
    """A file with no change to show. Change 0 is the baseline."""
    return Delta.of(Change(0, Batch(0, 0, 0, "fs_watch"), path, "modified", version.file_class, version, version))
