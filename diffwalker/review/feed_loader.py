"""Loading the page of the feed that the review state asks for."""

import asyncio

from diffwalker.base.tasks import CoalescingTask
from diffwalker.history.feed import Group
from diffwalker.history.timeline import END
from diffwalker.history.turn_feed import TurnHeading, turn_of
from diffwalker.model.changes import Change
from diffwalker.review.state import ReviewState
from diffwalker.session.session import Session

_FEED_REACH = 80  # The least entries that are read on each side of the selection.
_GROUP_CHANGES = 100


class FeedLoader:
    """Keeps the page of the feed around the selection."""

    def __init__(self, state: ReviewState, session: Session) -> None:
        self._state = state
        self._timeline = session.timeline
        self._story = session.story
        self._lock = asyncio.Lock()
        self.screen_rows = 0
        self.turning_page = CoalescingTask(self._turn_page)

    async def refresh(self) -> int:
        """Read the page again. Returns how many changes are new since the last call."""
        async with self._lock:
            feed, known = self._state.feed, self._state.feed.counted_until
            await self._read(None)
            last_seq = feed.page.last_seq
            arrived = await self._timeline.count(self._state.filter, known, last_seq) if last_seq > known else 0
            feed.changes, feed.counted_until = feed.changes + arrived, last_seq
            return arrived

    async def refilter(self) -> None:
        """Apply the state's filter. The selection stays if it passes, and otherwise goes to the newest entry."""
        feed = self._state.feed
        async with self._lock:
            anchor = feed.anchor
            feed.changes = await self._timeline.count(self._state.filter, 0, feed.counted_until)
        if not (anchor and await self.select(anchor, opening=isinstance(feed.current, Change))):
            await self.select_end(newest=True)

    async def move(self, rows: int) -> None:
        """The next page is read in the background. A key waits for it only if the screen would run out of rows."""
        feed = self._state.feed
        feed.selected = max(0, min(feed.selected + rows, len(feed) - 1))
        if feed.is_near_edge(self.screen_rows + 1):
            await self._turn_page()
        elif feed.is_near_edge(self._reach * 3 // 4):
            self.turning_page.request()

    async def _turn_page(self) -> None:
        async with self._lock:
            if self._state.feed.is_near_edge(self._reach * 3 // 4):
                await self._read(None)

    async def select(self, seq: int, opening: bool = True) -> bool:
        """Go to a change, opening its group if need be, or else to that group. False if the filter hides it."""
        feed = self._state.feed
        async with self._lock:
            if feed.folded_turns and (change := await self._timeline.find(seq)):
                feed.folded_turns -= {turn_of(change)}
            await self._read(seq)
            group = feed.group_of(seq)
            if group and opening and not group.is_open:
                feed.open_groups |= {group.first}
                await self._read(seq)
            elif group and group.is_open and not opening:
                await self._read(group.last)
            return feed.select(seq, heading=not opening)

    async def select_newest_change(self) -> None:
        await self.select_end(newest=True)
        self._state.feed.selected = self._state.feed.newest_change_row

    async def select_end(self, newest: bool) -> None:
        feed = self._state.feed
        async with self._lock:
            if feed.page.has_newer if newest else feed.page.has_older:
                await self._read(END if newest else 0)
            feed.selected = 0 if newest else len(feed) - 1

    async def toggle(self, group: Group) -> None:
        """Open or close a group, and select it."""
        feed = self._state.feed
        async with self._lock:
            feed.open_groups ^= {group.first}
            await self._read(group.last)
            feed.select(group.first, heading=True)

    async def toggle_turn(self, turn: TurnHeading) -> None:
        """Fold or unfold a turn, and select its heading."""
        feed = self._state.feed
        async with self._lock:
            feed.folded_turns ^= {turn.number}
            await self._read(turn.last or None)
            feed.select_turn(turn.number)

    async def load_summary(self) -> None:
        """Read the first changes of the selected group, or the story of the selected turn."""
        state, item = self._state, self._state.item
        if isinstance(item, Group):
            state.group_changes = await self._timeline.between(item.first, item.last, state.filter, _GROUP_CHANGES)
        elif isinstance(item, TurnHeading):
            state.turn_story = await self._story.turn(item.number)

    @property
    def _reach(self) -> int:
        return max(_FEED_REACH, 3 * self.screen_rows + 3)

    async def _read(self, seq: int | None) -> None:
        feed = self._state.feed
        around = feed.anchor if seq is None else seq
        wanted = self._state.filter._replace(hidden_turns=feed.folded_turns)
        page = await self._timeline.feed_around(around, self._reach, wanted, feed.open_groups)
        story = await self._story.of_page(page, feed.folded_turns, filtered=bool(wanted))
        if seq is None and feed.anchor != around and not page.holds(feed.anchor):  # Keys moved on meanwhile.
            await self._read(None)
        else:
            feed.show(page, story)
