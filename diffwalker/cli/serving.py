"""`web`: serving the review with no screen."""

import asyncio
from contextlib import closing
from functools import cache, partial

from diffwalker.base.settings import load_settings
from diffwalker.board.live import LiveBoard
from diffwalker.cli.headless import leave_on_signals
from diffwalker.cli.output import emit, print_if_possible, say, warn
from diffwalker.lifecycle.live import LiveWorkspace
from diffwalker.lifecycle.locate import Launch
from diffwalker.lifecycle.start import start_session
from diffwalker.model.status import Stop
from diffwalker.session.session import Session
from diffwalker.web.server import WebServer, serving


async def serve(launch: Launch, port: int | None, all_worktrees: bool, as_json: bool) -> None:
    """Serve until a signal ends us. The board starts at once for `all_worktrees`, and else when a page opens it."""
    settings = load_settings()
    with closing(launch.handle(settings)) as handle, handle.events.notices_to(partial(print_if_possible, show=warn)):
        async with serving(settings, port) as server:
            live = LiveWorkspace(handle, await start_session(handle, launch.options), headless=False)
            board, group = LiveBoard(handle, live), asyncio.TaskGroup()
            is_announced = False

            @cache
            def start_board() -> LiveBoard:
                group.create_task(board.run())
                return board

            async def announce(session: Session) -> None:
                """Wait until the files have been read, so that an edit made once the address is out is a change."""
                nonlocal is_announced
                with session.events() as events:
                    while live.status.alive and live.status.health.state != "watching":
                        await anext(events)
                if all_worktrees:
                    await start_board().started()
                if not is_announced:
                    is_announced = True
                    _print_address(server, as_json)

            leave_on_signals(live.leave)
            async with group:
                await live.run(partial(server.show, start_board=start_board, starts_at_board=all_worktrees), announce)
                board.leave(Stop("quit"))
            if not is_announced and live.last_stop and live.last_stop.error:
                raise live.last_stop.error


def _print_address(server: WebServer, as_json: bool) -> None:
    if not as_json:
        say(f"{server.invitation()}\nCtrl+C stops serving; the session is kept.")
        return
    emit({"url": server.url, "public_url": server.public_url})
    if server.warning:
        warn(server.warning)
