"""The workspaces that one server shows, each at an address of its own, and the news that their pages wait for."""

import asyncio
import re
from collections import Counter
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from diffwalker.base.errors import WalkError
from diffwalker.base.scheduler import Turns
from diffwalker.base.settings import Settings
from diffwalker.base.text import visible
from diffwalker.board.live import LiveBoard, Member
from diffwalker.board.other_worktrees import work_elsewhere
from diffwalker.board.rows import BoardRow
from diffwalker.review.keys import Keymap
from diffwalker.session.session import Session
from diffwalker.web.address import digest
from diffwalker.web.guards import Access
from diffwalker.web.session_view import SessionView

# Topics of news, besides the address of each workspace.
EVERY_PAGE = "every page"
BOARD = "board"

_OPENING_SECONDS = 5.0
_PAGES_AT_ONCE = 3
_FLOOD_REQUESTS = 12  # More than two browsers would ask for at once.
_FLOOD_PAUSE_SECONDS = 0.5


class NotOpenError(WalkError):
    def __init__(self) -> None:
        super().__init__("The session is being opened or reset.", "Try again in a moment.")


class NoSuchWorkspaceError(WalkError):
    def __init__(self) -> None:
        super().__init__("That workspace is not on the board.", "The board has those that can be opened.")


class Need(NamedTuple):
    """Something that waits for the operator. Its `id` changes when it happens anew."""

    id: str
    words: str
    url: str


class ChangeCounter:
    """For each topic, a number that rises when its pages may be out of date. Browsers ask, so none has a queue."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter({EVERY_PAGE: 1})
        self._raised = asyncio.Event()

    def revision(self, topics: Sequence[str]) -> int:
        return sum(self._counts[topic] for topic in (EVERY_PAGE, *topics))

    def announce(self, topic: str = EVERY_PAGE) -> None:
        self._counts[topic] += 1
        self._raised.set()
        self._raised = asyncio.Event()

    async def until(self, is_reached: Callable[[], object], seconds: float) -> None:
        """Wait, for at most so long, until some news makes a condition true."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not is_reached():
                    await self._raised.wait()


class Site:
    """The state of one server. It outlives each session, as a pane does.

    A workspace is known by its `base`, the start of its pages' addresses. That of the one we were started in is empty.
    """

    def __init__(self, settings: Settings, access: Access) -> None:
        self.keymap = Keymap(settings.keys)
        self.access = access
        self.news = ChangeCounter()
        self.turns = Turns(_PAGES_AT_ONCE, _FLOOD_REQUESTS, _FLOOD_PAUSE_SECONDS)  # The recorder shares this process.
        self.views: dict[str, SessionView] = {}  # By base, those whose sessions are open.
        self.starts_at_board = False
        self.elsewhere = ""  # What is going on in another worktree, until the board is opened.
        self._home: Path | None = None
        self._start_board: Callable[[], LiveBoard] | None = None
        self._board: LiveBoard | None = None
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._is_closed = False

    async def show(self, session: Session, start_board: Callable[[], LiveBoard], starts_at_board: bool) -> None:
        """Serve the session of our own workspace until cancelled."""
        self._home, self._start_board, self.starts_at_board = session.handle.workspace, start_board, starts_at_board
        if starts_at_board:
            self.board()
        elif self._board is None:
            self._keep_running("elsewhere", partial(self._look_elsewhere, self._home))
        await self._show("", session)

    def board(self) -> LiveBoard:
        """The board of this process. The first call starts it, and with that the recording of the other worktrees."""
        if self._board is None:
            assert self._start_board is not None
            self._board, self.elsewhere = self._start_board(), ""
            if looking := self._tasks.get("elsewhere"):
                looking.cancel()
            self._keep_running(BOARD, partial(self._follow_board, self._board))
        return self._board

    def base_of(self, workspace: Path) -> str:
        return "" if workspace == self._home else f"/w/{name_in_address(workspace)}"

    async def view(self, name: str | None) -> tuple[str, SessionView]:
        """The base and the session of the workspace with this name, by default ours. It waits for one that opens."""
        await self.news.until(lambda: self._home or self._is_closed, _OPENING_SECONDS)
        base = (
            "" if name is None or self._home is None or name == name_in_address(self._home) else await self._open(name)
        )
        await self.news.until(lambda: base in self.views or self._is_closed, _OPENING_SECONDS)
        if base not in self.views:
            raise NotOpenError
        return base, self.views[base]

    async def rows(self, patience: float) -> list[BoardRow]:
        """The board's rows. One that has just started gets `patience` seconds to fill them."""
        board = self.board()
        await self.news.until(lambda: board.members and not board.is_starting, patience)
        return board.rows

    def needs(self) -> list[Need]:
        """All that waits for the operator, the most pressing first."""
        rows = self._board.rows if self._board else [view.row for view in self.views.values()]
        return [self._need_of(row, len(rows) > 1) for row in sorted(rows, key=lambda row: row.urgency) if row.need]

    def _need_of(self, row: BoardRow, is_named: bool) -> Need:
        words = f"{row.name}: {row.need_words}" if is_named else row.need_words
        since = max((agent.since for agent in row.agents), default=0) if row.need == "waiting" else 0
        return Need(digest(row.workspace, row.need, since), visible(words), self.base_of(row.workspace) + page_for(row))

    def close(self) -> None:
        """End the requests that are waiting, and our own tasks."""
        self._is_closed = True
        self.news.announce()
        for task in self._tasks.values():
            task.cancel()

    async def _show(self, base: str, session: Session) -> None:
        view = self.views[base] = SessionView(session, await session.status(), partial(self.news.announce, base))
        self.news.announce(base)
        try:
            await view.run()
        finally:
            if self.views.get(base) is view:
                del self.views[base]

    async def _open(self, name: str) -> str:
        """Serve a workspace of the board from now on. Returns its base."""
        board = self.board()

        def find() -> Member | None:
            return next((member for path, member in board.members.items() if name_in_address(path) == name), None)

        def is_settled() -> bool:
            member = find()
            return bool(member.live or member.row.state == "broken") if member else bool(board.members)

        await self.news.until(is_settled, _OPENING_SECONDS)
        if (member := find()) is None:
            raise NoSuchWorkspaceError
        if member.live is None:
            raise WalkError(member.row.problem) if member.row.problem else NotOpenError()
        member.pace.wake()
        base = self.base_of(member.row.workspace)
        self._keep_running(base, partial(member.live.on_session, partial(self._show, base)))
        return base

    def _keep_running(self, name: str, work: Callable[[], Coroutine[None, None, None]]) -> None:
        if name not in self._tasks or self._tasks[name].done():
            self._tasks[name] = asyncio.create_task(work())

    async def _look_elsewhere(self, workspace: Path) -> None:
        self.elsewhere = (await work_elsewhere(workspace)).words
        self.news.announce()

    async def _follow_board(self, board: LiveBoard) -> None:
        needs = None
        with board.events.subscribed() as happenings:
            while True:
                before, needs = needs, self.needs()
                self.news.announce(BOARD if before == needs else EVERY_PAGE)
                await anext(happenings)


def page_for(row: BoardRow) -> str:
    """The page of a workspace on which to begin: where it needs the operator, if it does."""
    if row.need in ("waiting", "tests failed"):
        turn = next((agent.turn for agent in row.agents if agent.state == "waiting"), None)
        return f"/turn?turn={turn}" if turn else "/turn"
    return "/notes" if row.need == "replied" else "/unreviewed" if row.unreviewed else "/changes"


def name_in_address(workspace: Path) -> str:
    """A workspace in an address. It stays the same from one server to the next, so that bookmarks hold."""
    return f"{re.sub('[^A-Za-z0-9]+', '-', workspace.name)[:40]}-{digest(str(workspace))[:6]}".lstrip("-")
