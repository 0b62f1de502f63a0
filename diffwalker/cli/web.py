"""The `web` command."""

import logging
from typing import TYPE_CHECKING, Annotated

import typer

from diffwalker.cli.options import AsJson, Folder, Room, StoreDir
from diffwalker.cli.output import emit, say, warn

if TYPE_CHECKING:
    from diffwalker.session.locate import Launch
    from diffwalker.web.server import WebServer

Port = Annotated[
    int | None, typer.Option("--port", metavar="N", min=0, max=65535, help="Serve on this port. Default: a free one.")
]


def web(
    path: Folder = None, port: Port = None, room: Room = None, store: StoreDir = None, as_json: AsJson = False
) -> None:
    """Serve the review to a browser. It attaches to the running watcher, or else records; it never clears a session.

    Example: diffwalker web --port 8420
    """
    import asyncio

    from diffwalker.session.locate import Launch

    asyncio.run(_serve(Launch(path, room, store, resume=True), port, as_json))


async def _serve(launch: "Launch", port: int | None, as_json: bool) -> None:
    import asyncio
    import signal
    from contextlib import closing

    from diffwalker.config import load_settings
    from diffwalker.session.live import LiveWorkspace
    from diffwalker.session.session import Session
    from diffwalker.session.start import start_session
    from diffwalker.session.writer import Stop
    from diffwalker.web.server import serving

    settings = load_settings()
    with closing(launch.handle(settings)) as handle, handle.events.notices_to(_warn_if_heard):
        async with serving(settings, port) as server:
            live = LiveWorkspace(handle, await start_session(handle, launch.options), headless=False)
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                if signal.getsignal(number) != signal.SIG_IGN or number != signal.SIGHUP:  # As under `nohup`.
                    asyncio.get_running_loop().add_signal_handler(number, live.leave, Stop("quit"))
            is_announced = False

            async def announce(session: Session) -> None:
                """Wait for the baseline, so that an edit made once the address is out is a change."""
                nonlocal is_announced
                with session.events() as events:
                    while live.status.alive and live.status.health.state != "watching":
                        await anext(events)
                if not is_announced:
                    is_announced = True
                    _announce(server, as_json)

            await live.run(server.show, announce)
            if not is_announced and live.last_stop and live.last_stop.error:
                raise live.last_stop.error


def _warn_if_heard(text: str) -> None:
    try:
        warn(text)
    except OSError as error:  # Recording does not depend on anybody listening.
        logging.getLogger(__name__).info("Could not print `%s`: %s", text, error)


def _announce(server: "WebServer", as_json: bool) -> None:
    if not as_json:
        say(f"{server.invitation()}\nCtrl+C stops serving; the session is kept.")
        return
    emit({"url": server.url, "public_url": server.public_url})
    if server.warning:
        warn(server.warning)


COMMANDS = (web,)
