"""The screen from start to finish: the terminal, the signals, and one pane after another as sessions are reset."""

import asyncio
import signal
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from diffwalker.config import Settings
from diffwalker.review.actions.noting import compose
from diffwalker.review.controller import ReviewController
from diffwalker.review.keys import Keymap
from diffwalker.review.layers import NoteEditor
from diffwalker.session.failures import EXPECTED
from diffwalker.session.live import LiveWorkspace
from diffwalker.session.rescue import rescue_notes
from diffwalker.session.session import Session
from diffwalker.session.writer import Stop
from diffwalker.text import count
from diffwalker.tui.dispatch import Dispatcher
from diffwalker.tui.frame import Frame, plain_frame
from diffwalker.tui.host import Host
from diffwalker.tui.input import Input
from diffwalker.tui.terminal import Terminal, is_hang_up
from diffwalker.tui.views.bars import Surroundings

_LAST_SAVE_SECONDS = 2.0


class App:
    def __init__(self, settings: Settings, keymap: Keymap, around: Surroundings, session: LiveWorkspace | None) -> None:
        self._session = session
        self._terminal = Terminal(settings.theme, self._draw, self._take_input)
        self.host = Host(settings, keymap, self._terminal, session, around, self._quit)
        self._pane: ReviewController | None = None
        self._session_id: str | None = None
        self._quitting = asyncio.Event()
        self._crash: BaseException | None = None
        self.parting_words: list[str] = []

    @property
    def was_quit(self) -> bool:
        return self._quitting.is_set()

    async def run_live(self, news: list[str]) -> None:
        session = self._session
        assert session is not None
        events = session.handle.events
        with events.notices_to(self.host.add), events.listening(lambda _: self._session_changed()):
            await self._run(lambda: session.run(self._work), lambda: session.leave(Stop("quit")), "\n".join(news))

    async def run_archive(self, books: Session) -> None:
        async def review() -> None:
            working = asyncio.create_task(self._work(books))
            working.add_done_callback(lambda _: self._quit())
            await done.wait()
            working.cancel()
            with suppress(asyncio.CancelledError):
                await working

        done = asyncio.Event()
        await self._run(review, done.set, "")

    async def _run(self, main: Callable[[], Awaitable[None]], end_main: Callable[[], None], news: str) -> None:
        loop = asyncio.get_running_loop()
        # Urwid hands whatever a callback raises to the loop, which would only log it.
        loop.set_exception_handler(self._on_callback_error)
        for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP):
            loop.add_signal_handler(number, self._on_signal, number)

        async def wind_down() -> None:
            await self._quitting.wait()
            await self._save_last()
            end_main()

        try:
            with self._terminal.opened():
                self.host.say(news)
                winding_down = asyncio.create_task(wind_down())
                try:
                    await main()
                finally:
                    winding_down.cancel()
        finally:
            if saved := self._rescue_drafts():
                self.parting_words.append(saved)
        if self._crash:
            raise self._crash

    async def _work(self, books: Session) -> None:
        was_reset = self._session_id not in (None, books.id)
        if was_reset:
            self.host.add(f"The session was reset. {self._rescue_drafts() or ''}")
        self._session_id, pane = books.id, ReviewController(self.host, books)
        try:
            async with pane.tasks:
                pane.start()
                self._pane = pane
                pane.refreshing.request()
                await pane.refreshing.finished(patience=3600)
                if self._session and not was_reset:
                    await pane.guard(self._take_up(pane))
                await Dispatcher(pane).run()
        finally:
            self._pane = None
            if isinstance(pane.state.layer, NoteEditor) and books.note_store.was_reset:
                self.host.unsaved[pane.state.layer.opened.id] = pane.state.layer.draft

    async def _take_up(self, pane: ReviewController) -> None:
        """A resumed session goes on where it was. An attached pane has a place of its own, and starts live."""
        if self.host.around.attached:
            return
        place, draft = await pane.memory.recall()
        await pane.notes_changed()
        if place:
            pane.state.modes.take_control(time.monotonic())
            await pane.return_to(place)
        if draft:
            compose(pane, draft)
        elif drafts := pane.state.drafts:
            self.host.add(f"{count(len(drafts), 'draft')} kept; {self.host.keymap.label('notes')} lists them.")
        pane.changed()

    async def _save_last(self) -> None:
        if (pane := self._pane) and self._session:
            with suppress(*EXPECTED):
                async with asyncio.timeout(_LAST_SAVE_SECONDS):
                    await pane.memory.save_drafts()

    def _rescue_drafts(self) -> str | None:
        drafts = [draft for draft in self.host.unsaved.values() if draft.body]
        self.host.unsaved.clear()
        if not drafts or self._session is None:
            return None
        try:
            return f"Your unsent note is in {rescue_notes(self._session.handle.workspace, drafts)}"
        except OSError:
            self.parting_words += [f"Unsent note on {draft.target.place}:\n{draft.body}" for draft in drafts]
            return "Your unsent note could not be saved anywhere, and is printed on quitting."

    def _draw(self, cells: int, rows: int) -> Frame:
        if self._pane is None or self._pane.state.feed.info is None:
            return plain_frame(f" {self.host.around.name} · opening…", cells, rows)
        return self._pane.draw(cells, rows)

    def _take_input(self, event: Input) -> None:
        self.host.inputs.put_nowait(event)

    def _session_changed(self) -> None:
        if self._pane:
            self._pane.refreshing.request()

    def _quit(self) -> None:
        self._quitting.set()

    def _on_signal(self, number: int) -> None:
        if number == signal.SIGHUP:
            self._terminal.hang_up()
        # While the editor runs, Ctrl+C is meant for it.
        if not (self.host.is_editing and number in (signal.SIGINT, signal.SIGQUIT)):
            self._quit()

    def _on_callback_error(self, loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        error = context.get("exception")
        if error is None or "handle" not in context:
            loop.default_exception_handler(context)
            return
        self._terminal.hang_up()
        self._crash = self._crash or (None if is_hang_up(error) else error)
        self._quit()
