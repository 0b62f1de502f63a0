"""What the server keeps between requests: the session being served, what pages have been shown, and the news."""

import asyncio
import hashlib
import logging
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, NamedTuple

from diffwalker.base.errors import WalkError
from diffwalker.base.explain_errors import logging_failure
from diffwalker.base.settings import Settings
from diffwalker.base.tasks import CoalescingTask
from diffwalker.board.rows import BoardRow, board_rows
from diffwalker.flags.flag import Flag
from diffwalker.history.changeset import Delta
from diffwalker.model.notes import Draft, Mark
from diffwalker.model.status import SessionStatus
from diffwalker.review.keys import Keymap
from diffwalker.review.state import Scope
from diffwalker.session.session import Session
from diffwalker.web.findings import FlagCache
from diffwalker.web.matches import Matches
from diffwalker.workspace import events

if TYPE_CHECKING:
    from diffwalker.board.live import LiveBoard

log = logging.getLogger(__name__)

_MOST_SHOWN = 20_000
_MOST_ORDERS = 100
_BOARD_SECONDS = 2.0
_OPENING_SECONDS = 5.0
_PAGES_AT_ONCE = 3
_FLOOD_REQUESTS = 12  # More than two browsers would ask for at once.
_FLOOD_PAUSE_SECONDS = 0.5


class OutOfDateError(WalkError):
    """A page asks about something that the server no longer has."""


class NotOpenError(WalkError):
    def __init__(self) -> None:
        super().__init__("The session is being opened or reset.", "Try again in a moment.")


class Shown(NamedTuple):
    """A diff as a page has it. Notes and marks apply to this, even if the file has changed since."""

    delta: Delta
    scope: Scope


class ChangeCounter:
    """A number that rises whenever pages may be out of date. Browsers ask for it, so none has a queue to fill."""

    def __init__(self) -> None:
        self.revision = 1
        self._raised = asyncio.Event()

    def announce(self) -> None:
        self.revision += 1
        self._raised.set()
        self._raised = asyncio.Event()

    async def wait(self, known: int, seconds: float) -> None:
        if self.revision == known:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._raised.wait(), seconds)


class SessionView:
    """One session, and what has been worked out for its pages."""

    def __init__(
        self, session: Session, status: SessionStatus, news: ChangeCounter, live_board: "LiveBoard | None"
    ) -> None:
        self.session = session
        self.status = status
        self.findings = FlagCache(session, news.announce)
        self.matches = Matches(session)
        self.new_drafts: dict[str, Draft] = {}  # Opened in an editor. The store has a draft only once it has text.
        self.replaced_marks: dict[str, Mark] = {}  # By the last marking, to take it back.
        self._news = news
        self._shown: OrderedDict[str, Shown] = OrderedDict()
        self._orders: OrderedDict[str, frozenset[str]] = OrderedDict()
        self.live_board = live_board
        self.needing = 0  # How many workspaces need the operator. Only a live board keeps this up.
        self._board: list[BoardRow] = []
        self._board_at = float("-inf")
        self._board_lock = asyncio.Lock()
        self._reading_status = CoalescingTask(self._read_status)

    def remember(self, delta: Delta, scope: Scope) -> str:
        """Keep a diff that a page shows. Returns the key by which the page can ask for it."""
        key = digest(self.session.id, delta.path, delta.before, delta.after, delta.last.seq, scope.view, scope.turn)
        self._shown[key] = Shown(delta, scope)
        self._shown.move_to_end(key)
        if len(self._shown) > _MOST_SHOWN:
            self._shown.popitem(last=False)
        return key

    def shown(self, key: str) -> Shown:
        if key not in self._shown:
            raise OutOfDateError("That diff is out of date.", "Reload the page.")
        return self._shown[key]

    def flagged_first(self, deltas: Sequence[Delta], key: str | None) -> tuple[str, frozenset[str]]:
        """The paths to list first, and their key. A page that gives its key back keeps the order that it has."""
        if key is None or key not in self._orders:
            paths = frozenset(delta.path for delta in self.findings.index.flagged_among(deltas))
            key = digest(sorted(paths))
            self._orders[key] = paths
        self._orders.move_to_end(key)
        if len(self._orders) > _MOST_ORDERS:
            self._orders.popitem(last=False)
        return key, self._orders[key]

    async def board(self) -> list[BoardRow]:
        """The board's rows. With no live board, reading them opens every session, so they are kept for a while."""
        if self.live_board:
            return self.live_board.rows
        async with self._board_lock:
            if time.monotonic() > self._board_at + _BOARD_SECONDS:
                self._board, self._board_at = await board_rows(self.session.handle), time.monotonic()
        return self._board

    async def run(self) -> None:
        """Turn the session's events into news, until cancelled."""
        with self.session.events() as happenings:
            async with asyncio.TaskGroup() as group:
                for task in (self._reading_status, *self.findings.tasks):
                    group.create_task(task.run(logging_failure))
                if self.live_board:
                    group.create_task(self._count_needs(self.live_board))
                self._reading_status.request()
                async for event in happenings:
                    if isinstance(event, events.ChangesAdded | events.ChangesRevised):
                        self.findings.changes_arrived()
                    if isinstance(event, events.StatusChanged):
                        self._reading_status.request()
                    elif not isinstance(event, events.Notice):
                        self._news.announce()

    async def _count_needs(self, board: "LiveBoard") -> None:
        with board.events.subscribed() as happenings:
            while True:
                before, self.needing = self.needing, sum(row.needs_you for row in board.rows)
                if before != self.needing:
                    self._news.announce()
                await anext(happenings)

    async def _read_status(self) -> None:
        before, self.status = self.status, await self.session.status()
        if before._replace(store_bytes=0) != self.status._replace(store_bytes=0):
            self._news.announce()


class Site:
    """The state of one server. It outlives each session, as a pane does."""

    def __init__(self, settings: Settings) -> None:
        self.keymap = Keymap(settings.keys)
        self.news = ChangeCounter()
        self.current: SessionView | None = None
        self._opened = asyncio.Event()
        self._capacity = asyncio.Semaphore(_PAGES_AT_ONCE)
        self._requests = 0

    async def show(self, session: Session, board: "LiveBoard | None" = None) -> None:
        """Serve a session until cancelled."""
        self.current = SessionView(session, await session.status(), self.news, board)
        self._opened.set()
        self.news.announce()
        try:
            await self.current.run()
        finally:
            self.current = None
            self._opened.clear()

    async def served(self) -> SessionView:
        """The present session. Between two, this waits briefly for the next."""
        if self.current is None:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._opened.wait(), _OPENING_SECONDS)
        if self.current is None:
            raise NotOpenError
        return self.current

    @asynccontextmanager
    async def paced(self) -> AsyncIterator[None]:
        """Limit how many pages are worked on at once, and slow a flood, since the recorder shares this process."""
        self._requests += 1
        try:
            async with self._capacity:
                if self._requests > _FLOOD_REQUESTS:
                    await asyncio.sleep(_FLOOD_PAUSE_SECONDS)
                yield
        finally:
            self._requests -= 1

    def close(self) -> None:
        """End the requests that are waiting."""
        self._opened.set()
        self.news.announce()


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:20]


def flag_key(flag: Flag) -> str:
    """What a page calls a flag."""
    return digest(flag.path, sorted(flag.subjects))
