"""Which screen is shown, the board or one workspace's review, and keeping alive what they show."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from diffwalker.history.filters import Filter
from diffwalker.lifecycle.live import LiveWorkspace, Work
from diffwalker.lifecycle.merge_base import say_what_is_not_shown
from diffwalker.model.status import Stop
from diffwalker.review.action import Keys
from diffwalker.review.controller import ReviewController
from diffwalker.review.diff_cursor import Layout
from diffwalker.review.frontend import Visit
from diffwalker.review.state import Bookmark, ReviewState
from diffwalker.session.session import Session
from diffwalker.workspace.events import Event
from diffwalker.workspace.workspace import Workspace

if TYPE_CHECKING:
    from diffwalker.review.board import BoardController, BoardFrontend

_FIRST_PAINT_SECONDS = 0.2  # What only looks around waits this long, so that the first frames come sooner.


class Place(NamedTuple):
    """How a review was left."""

    bookmark: Bookmark
    was_following: bool
    filter: Filter
    layout: Layout
    wrap: bool
    zoomed: bool


class Screens(Protocol):
    """What shows the screens that a navigator chooses."""

    review_is_drawn: asyncio.Event

    @property
    def keymap(self) -> Keys: ...

    @property
    def board_frontend(self) -> "BoardFrontend": ...

    def notify(self, text: str) -> None: ...

    def hear(self, event: Event) -> None: ...

    def show_standing(self, text: str) -> None: ...

    async def run_board_screen(self, board: "BoardController") -> None: ...

    async def run_review_screen(
        self, session: Session, begin: Callable[[ReviewController], Awaitable[None]]
    ) -> ReviewState: ...


class Navigator:
    """The screens of one `walk`. A plain one begins in its `own` workspace, and starts the board when asked for it.

    `works` run on the session of `here`. Only a session that `is_new` is checked for earlier work that it leaves out.
    """

    def __init__(
        self, app: Screens, here: Workspace, own: LiveWorkspace | None, is_new: bool, works: list[Work]
    ) -> None:
        self._app = app
        self._here = here
        self._own = own
        self._is_new = is_new
        self._works = works
        self._group = asyncio.TaskGroup()
        self._board: BoardController | None = None
        self._visit = Visit(here.workspace) if own else None  # None on the board.
        self._places: dict[Path, Place] = {}
        self._suggested = here.workspace  # The board's first selection.
        self._leaving = asyncio.Event()
        self._looking_around: asyncio.Task[None] | None = None
        self.is_switching = False  # The screen that is up is to give way to another.

    async def run(self) -> None:
        """Until `leave`, or until our own workspace can no longer be shown."""
        async with self._group:
            showing = self._group.create_task(self._show_screens())
            if self._own:
                self._looking_around = self._group.create_task(self._look_around(self._own))
                await self._own.run(*self._works, shown=self._app.review_is_drawn)
                self._looking_around.cancel()
            else:
                await self._leaving.wait()
            showing.cancel()
            self.leave()

    def leave(self) -> None:
        self._leaving.set()
        if self._own:
            self._own.leave(Stop("quit"))
        if self._board:
            self._board.board.leave(Stop("quit"))

    def go_to_board(self, then_next: bool) -> None:
        board, left = self.started_board(), self._visit
        if then_next and board.select_next_need(left and left.workspace) is None:
            board.seeks_need = not board.board.members  # A board that has only just started does not know yet.
            self._app.notify("" if board.seeks_need else "Nobody needs you.")
        self._visit, self.is_switching = None, True

    def go_to_workspace(self, visit: Visit) -> None:
        self._visit, self.is_switching = visit, True

    def started_board(self) -> "BoardController":
        if self._board is None:
            # A plain `walk` starts sooner without these.
            from diffwalker.board.live import LiveBoard
            from diffwalker.review.board import BoardController

            board = LiveBoard(self._here, self._own, [] if self._own else self._works)
            self._board = BoardController(board, self._app.board_frontend, self._suggested)
            self._group.create_task(self._board.run())
            if self._looking_around:
                self._looking_around.cancel()
            self._app.show_standing("")
        return self._board

    async def _show_screens(self) -> None:
        while not self._leaving.is_set():
            self.is_switching = False
            if self._board:
                self._board.board.shown = self._visit.workspace if self._visit else None
            if self._visit is None:
                await self._app.run_board_screen(self.started_board())
                continue
            live = self._board.board.live(self._visit.workspace) if self._board else self._own
            if live:
                await self._review(live, self._visit)
            if not self.is_switching:  # The workspace broke, and its row says how.
                if live is self._own:
                    return
                self._visit = None

    async def _review(self, live: LiveWorkspace, visit: Visit) -> None:
        has_arrived = False

        async def begin(review: ReviewController) -> None:
            nonlocal has_arrived
            review.state.is_from_board = self._board is not None
            if has_arrived:
                return
            has_arrived, status = True, review.state.status
            if place := self._places.pop(visit.workspace, None):
                await _return_to_place(review, place)
            elif visit.seq is None and status and not status.attached:
                await review.resume()
            await _arrive(review, visit)

        async def show(session: Session) -> None:
            self._places[visit.workspace] = _place_of(await self._app.run_review_screen(session, begin))

        with ExitStack() as stack:
            if live is not self._own:
                stack.enter_context(live.handle.events.listening(self._app.hear))
            await live.on_session(show)

    async def _look_around(self, own: LiveWorkspace) -> None:
        """Say what the pane does not show: earlier work, and work in other worktrees."""
        since = time.time()
        await asyncio.sleep(_FIRST_PAINT_SECONDS)
        if self._is_new:
            await own.on_session(say_what_is_not_shown)
        from diffwalker.board.other_worktrees import work_elsewhere

        self._suggested, words = await work_elsewhere(self._here.workspace, since)
        self._app.show_standing(f"{words}: {self._app.keymap.label('board')} opens the board.")


def _place_of(state: ReviewState) -> Place:
    return Place(state.bookmark(), state.modes.mode == "follow", state.filter, state.layout, state.wrap, state.zoomed)


async def _return_to_place(review: ReviewController, place: Place) -> None:
    state = review.state
    state.layout, state.wrap, state.zoomed = place.layout, place.wrap, place.zoomed
    if place.filter:
        await review.set_filter(place.filter)
    if place.was_following:
        await review.set_scope(place.bookmark.scope)
        await review.go_live()
    else:
        await review.return_to(place.bookmark)


async def _arrive(review: ReviewController, visit: Visit) -> None:
    if visit.seq:
        await review.go_to_change(visit.seq)
    if visit.then:
        await review.run(visit.then)
