"""`walk`: putting a session and the screen together."""

import asyncio
import os
import sys
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from diffwalker.agents.always_on import is_started
from diffwalker.base.errors import WalkError
from diffwalker.base.settings import Settings, load_settings
from diffwalker.base.tuning import loading_code
from diffwalker.cli.output import print_if_possible, say
from diffwalker.lifecycle.live import LiveWorkspace, Work
from diffwalker.lifecycle.locate import Launch, real_path
from diffwalker.lifecycle.start import start_session
from diffwalker.review.keys import Keymap
from diffwalker.workspace.events import Event, Notice

if TYPE_CHECKING:
    from diffwalker.web.server import WebServer


def open_pane(launch: Launch, eager: bool = False, archive: Path | None = None, web_port: int | None = None) -> None:
    """Run the screen until it is quit. With a `web_port`, also serve the review; port 0 is any that is free."""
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
    with loading_code():
        from diffwalker.tui.app import App

    notices: list[Notice] = []

    def show(event: Event) -> None:
        if isinstance(event, Notice):
            say(event.text)  # It stays in the shell's scrollback, and is repeated on the screen that covers that.
            if not event.progress:
                notices.append(event)

    with closing(launch.handle(settings)) as handle:
        with handle.events.listening(show):
            started = await start_session(handle, launch.options)
        live = LiveWorkspace(handle, started, headless=False)
        app = App(settings, keymap, server.url if server else None)
        if server:
            notices.append(_invite(server))
        try:
            is_new = started.role == "writer" and not started.resumed
            await app.run_live(
                live, notices, is_new, works=[partial(server.show, start_board=app.start_board)] if server else []
            )
        finally:
            for line in app.parting_words:
                print_if_possible(line)
        if live.last_stop and live.last_stop.error and not app.was_quit:
            raise live.last_stop.error
        if settings.always_on:
            goes_on = ", and recording goes on" if is_started(str(handle.workspace)) else ""
            print_if_possible(f"The session is kept{goes_on}. `walk` opens it again.")
        elif handle.writer_status().alive:
            print_if_possible("Recording goes on elsewhere; `walk` attaches to it again.")
        else:
            print_if_possible(
                f"The session is kept: `{handle.resume_command()}` reopens it, and plain `walk` clears it."
            )


async def _board(launch: Launch, settings: Settings, keymap: Keymap, server: "WebServer | None") -> None:
    with loading_code():
        from diffwalker.tui.app import App

    with closing(launch.handle(settings)) as handle:
        app, notices = App(settings, keymap, server.url if server else None), []
        works: list[Work] = []
        if server:
            notices.append(_invite(server))
            works.append(partial(server.show, start_board=app.start_board, starts_at_board=True))
        try:
            await app.run_board(handle, notices, works)
        finally:
            for line in app.parting_words:
                print_if_possible(line)
        print_if_possible("Every session is kept: `walk --all` reopens them.")


async def _review(archive: Path, settings: Settings, keymap: Keymap) -> None:
    from diffwalker.lifecycle.archive import open_archive
    from diffwalker.tui.app import App

    async with open_archive(archive, settings) as session:
        await App(settings, keymap).run_archive(session)


def _invite(server: "WebServer") -> Notice:
    """Print the web view's address, and return the notice that repeats it on the screen."""
    say(server.invitation())
    return Notice(f"In a browser: {server.url}")
