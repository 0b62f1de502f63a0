"""The board's state and controller: its three lists, their selections, and the diff beside them. No terminal."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from diffwalker.base.explain_errors import explained
from diffwalker.base.tasks import CoalescingTask, next_tick
from diffwalker.base.times import age_words
from diffwalker.board.live import LiveBoard
from diffwalker.board.overlap import Overlap, both_sides
from diffwalker.board.rows import BoardRow
from diffwalker.content.document import Document
from diffwalker.content.hunks import CONTEXT_LINES
from diffwalker.content.words import Words
from diffwalker.history.changeset import Delta
from diffwalker.history.diff_cache import LoadedDiff
from diffwalker.history.feed import FeedPage, Group
from diffwalker.history.filters import Filter
from diffwalker.history.timeline import END
from diffwalker.model.changes import Change
from diffwalker.model.story import AgentStatus, newly_stopped
from diffwalker.review.action import Palette
from diffwalker.review.frontend import Alerting, Alerts, Visit
from diffwalker.session.session import Session
from diffwalker.workspace import events

log = logging.getLogger(__name__)

View = Literal["workspaces", "feed", "overlaps"]

_FEED_REACH = 100  # Entries that are read of each workspace at first. Moving near the end doubles it.
_HIGHLIGHTED_ROWS = 200
_SKIPPED_IN_A_ROW = 20


class FeedEntry(NamedTuple):
    """An entry of one workspace's feed."""

    workspace: Path
    item: Change | Group

    @property
    def key(self) -> tuple[Path, int]:
        return self.workspace, self.item.first if isinstance(self.item, Group) else self.item.seq

    @property
    def seq(self) -> int:
        return self.item.last if isinstance(self.item, Group) else self.item.seq

    @property
    def at(self) -> float:
        return (self.item.last_batch if isinstance(self.item, Group) else self.item.batch).closed_at


class OverlapEntry(NamedTuple):
    """An overlap, listed under one of its two workspaces."""

    workspace: Path
    overlap: Overlap

    @property
    def key(self) -> tuple[Path, Path, str]:
        return self.workspace, self.overlap.other, self.overlap.path


Entry = BoardRow | FeedEntry | OverlapEntry


class Preview(NamedTuple):
    """A diff beside the list: a `change` of a workspace, or its side of an overlap. It opens at `first_row`."""

    workspace: Path
    path: str
    loaded: LoadedDiff
    change: Change | None = None
    first_row: int = 0


def key_of(entry: Entry) -> object:
    return entry.workspace if isinstance(entry, BoardRow) else entry.key


@dataclass
class BoardState:
    """All that the operator sees of the board. Each list's selection is kept by key, so that sorting never moves it."""

    view: View = "workspaces"
    rows: list[BoardRow] = field(default_factory=list)
    feed: list[FeedEntry] = field(default_factory=list)
    overlaps: list[OverlapEntry] = field(default_factory=list)
    keys: dict[View, object] = field(default_factory=dict)  # The feed has none while it follows live.
    top: int = 0
    previews: list[Preview] = field(default_factory=list)
    scrolled: int = 0  # Rows of the previews, from where they open.
    shows_help: bool = False
    palette: Palette | None = None
    home: Path | None = None
    warning: str | None = None

    @property
    def entries(self) -> Sequence[Entry]:
        return self.rows if self.view == "workspaces" else self.feed if self.view == "feed" else self.overlaps

    @property
    def selected(self) -> int:
        key = self.keys.get(self.view)
        return next((index for index, entry in enumerate(self.entries) if key_of(entry) == key), 0)

    @property
    def entry(self) -> Entry | None:
        return self.entries[self.selected] if self.entries else None

    @property
    def is_following(self) -> bool:
        return "feed" not in self.keys

    def row_of(self, workspace: Path) -> BoardRow:
        return next((row for row in self.rows if row.workspace == workspace), BoardRow(workspace, workspace.name))


class BoardFrontend(Alerting, Protocol):
    """What the board's controller needs from whatever shows it."""

    web_address: str | None

    def invalidate(self) -> None: ...

    def copy(self, text: str) -> None: ...

    def notify(self, text: str) -> None: ...

    def repaint(self) -> None: ...

    def quit(self) -> None: ...

    def show_workspace(self, visit: Visit) -> None: ...


class BoardController:
    """Keeps a board's state up with the board while it is shown. The state outlasts that, so the place is kept."""

    def __init__(self, board: LiveBoard, frontend: BoardFrontend, selected: Path) -> None:
        self.board = board
        self.frontend = frontend
        self.state = BoardState(keys={"workspaces": selected})
        self.seeks_need = False  # Select the first workspace that turns out to need the operator.
        self.previewing = CoalescingTask(self._preview)
        self.reading_feed = CoalescingTask(self._read_feed)
        self._highlighting = CoalescingTask(self._highlight)
        self._reach = _FEED_REACH
        self._pages: dict[Path, tuple[tuple[int, int], FeedPage]] = {}
        self._previewed: object = None
        self._alerts = Alerts(frontend)
        self._agents: dict[Path, tuple[AgentStatus, ...]] = {}
        self._opened_at = time.time()

    async def run(self) -> None:
        """Run the board, whichever screen is shown."""
        with self.board.events.listening(self._tell_of_others):
            await self.board.run()

    @asynccontextmanager
    async def shown(self) -> AsyncIterator[None]:
        """Follow the board for the length of a block."""
        with self.board.events.listening(self._hear):
            async with asyncio.TaskGroup() as group:
                loaders = (self.previewing, self.reading_feed, self._highlighting)
                tasks = [group.create_task(loader.run(self.guard)) for loader in loaders]
                tasks.append(group.create_task(self._keep_time()))
                self._alerts = Alerts(self.frontend)  # What happened while a review was shown is no news.
                self._read_rows()
                self.reading_feed.request()
                self.changed()
                yield
                for task in tasks:
                    task.cancel()

    async def guard(self, work: Awaitable[None]) -> None:
        """Await work, and report its failure. Recording shares this loop, so none gets past."""
        try:
            await work
        except Exception as failure:
            if (error := explained(failure)) is None:
                log.exception("A bug in the board")
            self.frontend.notify(str(error or f"That failed with a bug in diffwalker ({failure!r})."))

    def changed(self) -> None:
        """Call after changing the state: it starts loading what that needs, and has it drawn."""
        self.previewing.request()
        self.frontend.invalidate()

    def select(self, index: int) -> None:
        state = self.state
        if not state.entries:
            return
        index = max(0, min(index, len(state.entries) - 1))
        state.keys[state.view] = key_of(state.entries[index])
        if state.view == "feed" and index == 0:
            del state.keys["feed"]
        has_more = any(page.has_older for _, page in self._pages.values())
        if state.view == "feed" and has_more and len(state.feed) - index < _FEED_REACH // 2:
            self._reach *= 2
            self.reading_feed.request()

    def select_next_need(self, after: Path | None) -> BoardRow | None:
        """Select the most pressing workspace, or if that is `after`, the next in need. None if there is none."""
        waiting = sorted((row for row in self.board.rows if row.needs_you), key=lambda row: row.urgency)
        if not waiting:
            return None
        places = [row.workspace for row in waiting]
        row = waiting[(places.index(after) + 1) % len(waiting) if after in places else 0]
        self.state.view, self.state.keys["workspaces"] = "workspaces", row.workspace
        return row

    def fit(self, entries_shown: int) -> None:
        """Scroll a list that shows so many entries at once, so that the selection is in view."""
        state, selected = self.state, self.state.selected
        top = min(state.top, selected, max(len(state.entries) - entries_shown, 0))
        state.top = max(top, selected - entries_shown + 1)

    def _tell_of_others(self, event: events.Event) -> None:
        """While one workspace is reviewed, call the operator for an agent that waits or finishes in another."""
        if not isinstance(event, events.StatusChanged):
            return
        rows, news = self.board.rows, []
        for row in rows:
            if self.board.shown not in (None, row.workspace):
                stopped = newly_stopped(self._agents.get(row.workspace, ()), row.agents)
                news += [f"{row.name}: {agent.news}" for agent in stopped if agent.since > self._opened_at]
        self._agents = {row.workspace: row.agents for row in rows}
        if news:
            self.frontend.alert("; ".join(news))
            self.frontend.notify("; ".join(news))

    def _hear(self, event: events.Event) -> None:
        if isinstance(event, events.StatusChanged):
            self._read_rows()
        else:
            self.reading_feed.request()
        self.changed()

    def _read_rows(self) -> None:
        state = self.state
        state.rows, state.home, state.warning = self.board.rows, self.board.home, self.board.limit_words
        self._alerts.update([agent for row in state.rows for agent in row.agents])
        entries = (OverlapEntry(row.workspace, overlap) for row in state.rows for overlap in row.overlaps)
        state.overlaps = sorted(
            (entry for entry in entries if entry.workspace < entry.overlap.other),
            key=lambda entry: (not entry.overlap.conflict, entry.overlap.path, entry.key),
        )
        if self.seeks_need and self.select_next_need(None):
            self.seeks_need = False

    async def _read_feed(self) -> None:
        if self.state.view != "feed":
            return
        for workspace, member in list(self.board.members.items()):
            wanted = member.feed_revision, self._reach
            if member.session is None:
                self._pages.pop(workspace, None)
            elif workspace not in self._pages or self._pages[workspace][0] != wanted:
                page = await member.session.timeline.feed_around(END, self._reach, Filter(), frozenset())
                self._pages[workspace] = wanted, page
        self.state.feed = merged_feed({workspace: page for workspace, (_, page) in self._pages.items()})
        self.changed()

    async def _preview(self) -> None:
        state, entry = self.state, self.state.entry
        member = entry and self.board.members.get(entry.workspace)
        session = member.session if member else None
        previews = []
        if isinstance(entry, OverlapEntry):
            others = (self.board.members[path] for path in (entry.workspace, entry.overlap.other))
            wanted: object = entry, [other.feed_revision for other in others]
        else:
            wanted = entry and key_of(entry), member and member.feed_revision, session
        if wanted == self._previewed:
            return
        if isinstance(entry, OverlapEntry):
            previews = await asyncio.to_thread(_overlap_previews, entry)
        elif entry and session:
            newest = _newest_change(session) if isinstance(entry, BoardRow) else session.timeline.find(entry.seq)
            if change := await newest:
                previews = [Preview(entry.workspace, change.path, await session.diffs.load(Delta.of(change)), change)]
        if [_subject(each) for each in previews] != [_subject(each) for each in state.previews]:
            state.scrolled = 0
        state.previews, self._previewed = previews, wanted
        self._highlighting.request()
        self.frontend.invalidate()

    def scroll(self, rows: int) -> None:
        """Scroll the previews."""
        state = self.state
        documents = [(each.first_row, each.loaded.document) for each in state.previews if each.loaded.document]
        least = -max((first for first, _ in documents), default=0)
        most = max((len(each.rows(CONTEXT_LINES, False)) - 1 - first for first, each in documents), default=0)
        state.scrolled = max(least, min(state.scrolled + rows, most))
        self._highlighting.request()

    async def _highlight(self) -> None:
        """Find the changed words and the syntax colour of the rows near the screen."""
        for preview in self.state.previews:
            loaded, member = preview.loaded, self.board.members[preview.workspace]
            if loaded.document is None or loaded.words is None:
                continue
            start = max(preview.first_row + self.state.scrolled, 0)
            rows = loaded.document.rows(CONTEXT_LINES, False)[start : start + _HIGHLIGHTED_ROWS]
            for row in rows:
                if loaded.words.find(row):
                    await asyncio.sleep(0)
            if preview.change and member.session:
                await member.session.diffs.start_colouring(Delta.of(preview.change), loaded)
            for side, colouring in (loaded.colours or {}).items():
                last = max((row.line(side) or 0 for row in rows), default=0)
                await colouring.reach(last, lambda: self._highlighting.is_asked_again)
            self.frontend.invalidate()

    async def _keep_time(self) -> None:
        """Draw again whenever an agent's time in its state reads differently."""
        shown: list[str] = []
        while True:
            await next_tick(1)
            ages = [age_words(time.time() - agent.since) for row in self.state.rows for agent in row.agents]
            if ages != shown:
                shown = ages
                self.frontend.invalidate()


def merged_feed(pages: dict[Path, FeedPage]) -> list[FeedEntry]:
    """The entries of several feeds, newest first, as far back as all of them were read."""
    feeds = {path: [FeedEntry(path, item) for item in page.entries] for path, page in pages.items() if page.entries}
    horizon = max((feed[-1].at for path, feed in feeds.items() if pages[path].has_older), default=float("-inf"))
    entries = [entry for feed in feeds.values() for entry in feed if entry.at >= horizon]
    return sorted(entries, key=lambda entry: (entry.at, entry.seq), reverse=True)


async def _newest_change(session: Session) -> Change | None:
    last = await session.timeline.last_seq()
    changes = await session.timeline.between(last - _SKIPPED_IN_A_ROW, last, Filter(), _SKIPPED_IN_A_ROW + 1)
    return changes[-1] if changes else None


def _subject(preview: Preview) -> tuple[Path, str, int | None]:
    return preview.workspace, preview.path, preview.change.seq if preview.change else None


def _overlap_previews(entry: OverlapEntry) -> list[Preview]:
    overlap = entry.overlap
    ours, theirs = both_sides(entry.workspace, overlap)
    previews = []
    for workspace, side, other in ((entry.workspace, ours, theirs), (overlap.other, theirs, ours)):
        if isinstance(side, str):
            previews.append(Preview(workspace, overlap.path, LoadedDiff(placeholder=(side,))))
        else:
            first_row = _row_of_clash(side, other) if isinstance(other, Document) else 0
            previews.append(Preview(workspace, overlap.path, LoadedDiff(side, Words(side)), first_row=first_row))
    return previews


def _row_of_clash(document: Document, other: Document) -> int:
    """The row just above the first edit that touches one of the other side's. 0 if none does."""
    for edit in document.edits:
        near = other.edit_at("before", edit.old_end)
        if near and near.old_end >= edit.old_start:
            for index, row in enumerate(document.rows(CONTEXT_LINES, False)):
                is_removed = row.old is not None and edit.old_start <= row.old < edit.old_end
                is_added = row.new is not None and edit.new_start <= row.new < edit.new_end
                if row.kind == "changed" and (is_removed or is_added):
                    return max(index - 2, 0)
    return 0
