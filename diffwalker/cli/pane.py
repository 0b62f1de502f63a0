"""`walk`: putting a session and the screen together."""

import asyncio
import logging
import os
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from diffwalker.cli.output import say
from diffwalker.config import Settings, load_settings
from diffwalker.errors import WalkError
from diffwalker.review.keys import Keymap
from diffwalker.session.archive import open_archive
from diffwalker.session.events import Event, Notice
from diffwalker.session.live import LiveWorkspace
from diffwalker.session.locate import Launch, real_path
from diffwalker.session.start import start_session

if TYPE_CHECKING:
    from diffwalker.web.server import WebServer

log = logging.getLogger(__name__)


def open_pane(launch: Launch, eager: bool = False, archive: Path | None = None, web_port: int | None = None) -> None:
    """With a `web_port`, the review is also served to a browser. Port 0 is any that is free."""
    # Whatever can refuse comes before the session is started, since that may reset it.
    settings = load_settings()
    keymap = Keymap(settings.keys)
    if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()) or os.environ.get("TERM") == "dumb":
        raise WalkError(
            "walk needs a terminal.",
            "Without one, run `diffwalker watch start --background` and then `diffwalker log --follow`.",
        )
    settings = replace(settings, follow_eager=settings.follow_eager or eager)
    if archive:
        asyncio.run(_review(real_path(archive), settings, keymap))
    elif web_port is None:
        asyncio.run((_board if launch.all_worktrees else _walk)(launch, settings, keymap, None))
    else:
        asyncio.run(_walk_and_serve(launch, settings, keymap, web_port))


async def _walk_and_serve(launch: Launch, settings: Settings, keymap: Keymap, port: int) -> None:
    from diffwalker.web.server import serving

    async with serving(settings, port) as server:
        await (_board if launch.all_worktrees else _walk)(launch, settings, keymap, server)


async def _walk(launch: Launch, settings: Settings, keymap: Keymap, server: "WebServer | None") -> None:
    from diffwalker.tui.app import App

    news: list[Notice] = []

    def show(event: Event) -> None:
        if isinstance(event, Notice):
            say(event.text)  # It stays in the shell's scrollback, and is repeated on the screen that covers that.
            if not event.progress:
                news.append(event)

    with closing(launch.handle(settings)) as handle:
        with handle.events.listening(show):
            started = await start_session(handle, launch.options)
        live = LiveWorkspace(handle, started, headless=False)
        app = App(settings, keymap, server.url if server else None)
        if server:
            say(server.invitation())
            news.append(Notice(f"In a browser: {server.url}"))
        try:
            is_new = started.role == "writer" and not started.resumed
            await app.run_live(live, news, is_new, works=[server.show] if server else [])
        finally:
            _say_if_heard(*app.parting_words)
        if live.last_stop and live.last_stop.error and not app.was_quit:
            raise live.last_stop.error
        if handle.writer_status().alive:
            _say_if_heard("Recording goes on elsewhere; `walk` attaches to it again.")
        else:
            _say_if_heard(f"The session is kept: `{handle.resume_command()}` reopens it, and plain `walk` clears it.")


async def _board(launch: Launch, settings: Settings, keymap: Keymap, server: "WebServer | None") -> None:
    from diffwalker.tui.app import App

    with closing(launch.handle(settings)) as handle:
        app, news = App(settings, keymap, server.url if server else None), []
        if server:
            say(server.invitation())
            news.append(Notice(f"In a browser: {server.url}"))
        try:
            await app.run_board(handle, news, works=[server.show] if server else [])
        finally:
            _say_if_heard(*app.parting_words)
        _say_if_heard("Every session is kept: `walk --all` reopens them.")


async def _review(archive: Path, settings: Settings, keymap: Keymap) -> None:
    from diffwalker.tui.app import App

    async with open_archive(archive, settings) as session:
        await App(settings, keymap).run_archive(session)


def _say_if_heard(*lines: str) -> None:
    try:
        for line in lines:
            say(line)
    except OSError as error:
        log.info("Could not print to the terminal, which may have closed: %s", error)
