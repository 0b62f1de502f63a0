"""The terminal front end from start to finish: signals, the status message, and one screen after another."""

import asyncio
import logging
import signal
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

import urwid

from diffwalker.base.errors import WalkError
from diffwalker.base.explain_errors import EXPECTED
from diffwalker.base.settings import Settings
from diffwalker.base.tasks import CoalescingTask
from diffwalker.lifecycle.live import LiveWorkspace, Work
from diffwalker.model.notes import Draft
from diffwalker.review.controller import ReviewController
from diffwalker.review.frontend import Visit
from diffwalker.review.keys import Keymap
from diffwalker.review.state import NoteEditor, ReviewState
from diffwalker.session.session import Session
from diffwalker.tui.cells import plain_frame
from diffwalker.tui.frame import Frame
from diffwalker.tui.input import Input, Key
from diffwalker.tui.navigation import Navigator
from diffwalker.tui.review_screen import ReviewScreen
from diffwalker.tui.terminal import Terminal, is_hang_up
from diffwalker.workspace.events import Event, Notice
from diffwalker.workspace.rescue import rescue_notes
from diffwalker.workspace.workspace import Workspace

if TYPE_CHECKING:
    from diffwalker.board.live import LiveBoard
    from diffwalker.review.board import BoardController, BoardFrontend
    from diffwalker.tui.board_screen import BoardScreen

log = logging.getLogger(__name__)

_LAST_SAVE_SECONDS = 2.0
_ONE_FRAME_SECONDS = 0.02
_BRIEF_SECONDS = 3.0
_SECONDS_PER_CHARACTER = 0.08


class StatusLine:
    """The message on screen, which stays for as long as it takes to read."""

    def __init__(self, redraw: Callable[[], None]) -> None:
        self.text = ""
        self._redraw = redraw
        self._expiry: asyncio.TimerHandle | None = None
        self._shown_at = 0.0

    def show(self, text: str) -> None:
        if not text and not self.text:
            return
        if self._expiry:
            self._expiry.cancel()
        self.text, self._shown_at = text, time.monotonic()
        seconds = _BRIEF_SECONDS + _SECONDS_PER_CHARACTER * len(text)
        self._expiry = asyncio.get_running_loop().call_later(seconds, self.show, "") if text else None
        self._redraw()

    def add(self, text: str) -> None:
        """Show a message below the last, if they came together."""
        self.show(f"{self.text}\n{text}".strip() if time.monotonic() - self._shown_at < 1 else text)


class App:
    """The program behind `walk`. It is the `Frontend` of each review that it runs, and of the board."""

    def __init__(self, settings: Settings, keymap: Keymap, web_address: str | None = None) -> None:
        self.keymap = keymap
        self.web_address = web_address
        self._ways_to_alert = settings.notify
        self._inputs: asyncio.Queue[Input] = asyncio.Queue()
        self._escapes = 0  # How many of those inputs are the key that closes things.
        self._terminal = Terminal(settings.theme, self._draw, self._receive)
        self._status = StatusLine(self._terminal.redraw)
        self._screen: ReviewScreen | None = None
        self._board_screen: BoardScreen | None = None
        self._navigator: Navigator | None = None
        self._standing = ""
        self._session: Session | None = None
        self._began_at = 0.0  # That session's start.
        self._unsaved: list[Draft] = []
        self._quitting = asyncio.Event()
        self._is_lent = False
        self._is_busy = False  # An action is under way, and will ask for a frame when it is done.
        self.review_is_drawn = asyncio.Event()
        self.parting_words: list[str] = []

    @property
    def was_quit(self) -> bool:
        return self._quitting.is_set()

    @property
    def board_frontend(self) -> "BoardFrontend":
        return self

    @property
    def _message(self) -> str:
        return self._status.text or self._standing

    async def run_live(self, live: LiveWorkspace, news: list[Notice], is_new: bool, works: list[Work]) -> None:
        """Review a workspace, and run `works` on its session. `news` is what was said before there was a screen."""
        navigator = self._navigator = Navigator(self, live.handle, live, is_new, works)
        with live.handle.events.listening(self.hear):
            await self._run(navigator.run, navigator.leave, "\n".join(map(self._worded, news)))

    async def run_board(self, here: Workspace, news: list[Notice], works: list[Work]) -> None:
        """Show the board of a workspace's repository, and run `works` on that workspace's session."""
        navigator = self._navigator = Navigator(self, here, None, False, works)
        await self._run(navigator.run, navigator.leave, "\n".join(map(self._worded, news)))

    def start_board(self) -> "LiveBoard":
        """This process's one board, started if it was not. The screen stays as it is."""
        assert self._navigator is not None
        return self._navigator.started_board().board

    async def run_archive(self, session: Session) -> None:
        done = asyncio.Event()

        async def main() -> None:
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(self.run_review_screen(session)), group.create_task(session.run())]
                await done.wait()
                for task in tasks:
                    task.cancel()

        await self._run(main, done.set, "")

    def viewport(self) -> Frame:
        assert self._screen is not None
        return self._screen.lay_out(self._terminal.size, self._message)

    def invalidate(self) -> None:
        if not self._is_busy:
            self._terminal.redraw()

    def repaint(self) -> None:
        self._terminal.redraw(from_scratch=True)

    def notify(self, text: str) -> None:
        self._status.show(text)

    def hear(self, event: Event) -> None:
        if isinstance(event, Notice):
            self._status.add(self._worded(event))

    def show_standing(self, text: str) -> None:
        """Set the message that is shown whenever there is no other."""
        self._standing = text
        self._terminal.redraw()

    def show_board(self, then_next: bool) -> None:
        if self._navigator is None:
            raise WalkError("An archive has no board.", "`walk --all` in a repository opens one.")
        self._navigator.go_to_board(then_next)

    def show_workspace(self, visit: Visit) -> None:
        assert self._navigator is not None
        self._navigator.go_to_workspace(visit)

    def alert(self, text: str) -> None:
        if "bell" in self._ways_to_alert:
            self._terminal.ring_bell()
        if "terminal" in self._ways_to_alert and not self._is_lent:
            self._terminal.send_notification(text)

    def set_title(self, text: str) -> None:
        if "title" in self._ways_to_alert and not self._is_lent:
            self._terminal.set_title(text)

    def copy(self, text: str) -> None:
        self._terminal.copy(text)

    async def run_editor(self, command: list[str], folder: str) -> None:
        self._is_lent = True
        try:
            async with self._terminal.lent():
                await (await asyncio.create_subprocess_exec(*command, cwd=folder)).wait()
        finally:
            self._is_lent = False

    def quit(self) -> None:
        self._quitting.set()

    def _worded(self, notice: Notice) -> str:
        return f"{notice.text} So does the key {self.keymap.label(notice.action)}." if notice.action else notice.text

    async def _run(self, main: Callable[[], Awaitable[None]], end_main: Callable[[], None], news: str) -> None:
        loop = asyncio.get_running_loop()
        # Urwid hands whatever a callback raises to the loop.
        loop.set_exception_handler(self._on_callback_error)
        for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP):
            loop.add_signal_handler(number, self._on_signal, number)

        async def wind_down() -> None:
            await self._quitting.wait()
            await self._save_last()
            end_main()

        try:
            with self._terminal.opened():
                self._status.show(news)
                winding_down = asyncio.create_task(wind_down())
                try:
                    await main()
                finally:
                    winding_down.cancel()
        finally:
            if saved := await self._rescue_drafts():
                self.parting_words.append(saved)

    async def run_review_screen(
        self, session: Session, begin: Callable[[ReviewController], Awaitable[None]] | None = None
    ) -> ReviewState:
        """Show one session and take input for it, until another screen is asked for. Returns how it was left."""
        left_began_at, self._began_at = self._began_at, (await session.journal.info()).started_at
        if self._session and self._session.id != session.id:
            # An older session has been brought back, which a notice says.
            words = ["The session was reset." if self._began_at >= left_began_at else "", await self._rescue_drafts()]
            if any(words):
                self._status.add(" ".join(filter(None, words)))
        self._session, review = session, ReviewController(session, self.keymap, self)
        review.is_escape_waiting = lambda: self._escapes > 0
        try:
            async with review.started():
                screen = self._screen = ReviewScreen(review, self.keymap, self._terminal.painter)
                self._board_screen = None
                if begin:
                    await review.guard(begin(review))
                review.changed()
                await self._take_inputs(screen.handle, review.diffs.loading)
                await self._save_last()
                return review.state
        finally:
            self._screen, self._is_busy = None, False
            drafts = dict(review.autosave.unsaved)
            if isinstance(review.state.overlay, NoteEditor) and not self.was_quit:
                drafts[review.state.overlay.draft.id] = review.state.overlay.draft
            self._unsaved += drafts.values()

    async def run_board_screen(self, board: "BoardController") -> None:
        """Show the board and take input for it, until another screen is asked for."""
        from diffwalker.tui.board_screen import BoardScreen

        if saved := await self._rescue_drafts():
            self._status.add(saved)
        self._session = None
        # It stays on screen until the next review is ready to be drawn.
        screen = self._board_screen = BoardScreen(board, self.keymap, self._terminal.painter)
        async with board.shown():
            await self._take_inputs(screen.handle, board.previewing)

    def _receive(self, event: Input) -> None:
        self._escapes += self._is_escape(event)
        self._inputs.put_nowait(event)

    def _is_escape(self, event: Input) -> bool:
        return isinstance(event, Key) and self.keymap.action_for("list", event.name) is self.keymap.actions["live"]

    async def _take_inputs(self, handle: Callable[[Input], Awaitable[None]], loading: CoalescingTask) -> None:
        """Act on each input. Most diffs load within a frame's time, and one frame with the diff beats two."""

        def draw_anyway() -> None:
            self._is_busy = False
            self._terminal.redraw()

        while not (self._navigator and self._navigator.is_switching):
            event = await self._inputs.get()
            self._escapes -= self._is_escape(event)
            self._is_busy = True
            timer = asyncio.get_running_loop().call_later(_ONE_FRAME_SECONDS, draw_anyway)
            await handle(event)
            if self._inputs.empty():
                await loading.finished(_ONE_FRAME_SECONDS)
            timer.cancel()
            draw_anyway()

    async def _save_last(self) -> None:
        if self._screen:
            try:
                async with asyncio.timeout(_LAST_SAVE_SECONDS):
                    await self._screen.review.autosave.save_now()
            except EXPECTED as error:
                log.warning("Could not save the drafts on quitting, so they go to a file: %r", error)

    async def _rescue_drafts(self) -> str | None:
        """Write the drafts that no store holds to a file, and return a sentence that says where."""
        drafts, self._unsaved = [draft for draft in self._unsaved if draft.body], []
        if not drafts or self._session is None:
            return None
        try:
            path = await asyncio.to_thread(rescue_notes, self._session.handle.workspace, drafts)
            return f"Your unsent note is in {path}"
        except OSError as error:
            log.error("Could not save the unsent notes: %s", error)
            self.parting_words += [f"Unsent note on {draft.target.place}:\n{draft.body}" for draft in drafts]
            return "Your unsent note could not be saved anywhere, and is printed on quitting."

    def _draw(self, columns: int, rows: int) -> urwid.Canvas:
        screen, words = self._screen, " opening…"
        try:
            if screen:
                frame = screen.lay_out((columns, rows), self._message)
                screen.review.fit(frame)
                self.review_is_drawn.set()
                return screen.render(frame)
            if self._board_screen:
                return self._board_screen.draw((columns, rows), self._message)
        except Exception as error:  # Recording shares this process, and matters more than a frame.
            log.exception("A bug in drawing")
            words = f" A bug in diffwalker keeps this from being drawn ({error!r}). Keys and recording still work."
        return self._terminal.painter.canvas(plain_frame(words, columns, rows), columns)

    def _on_signal(self, number: int) -> None:
        if number == signal.SIGHUP:
            self._terminal.hang_up()
        # While the editor runs, Ctrl+C is meant for it.
        if not (self._is_lent and number in (signal.SIGINT, signal.SIGQUIT)):
            self.quit()

    def _on_callback_error(self, loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        if "handle" in context and is_hang_up(context.get("exception")):
            self._terminal.hang_up()
            self.quit()
        else:
            loop.default_exception_handler(context)  # Which logs it.
