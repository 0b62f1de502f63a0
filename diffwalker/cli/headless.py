"""`watch start`: the writer with no screen, in the foreground or detached."""

import asyncio
import logging
import os
import signal
import sys
from collections.abc import Callable
from contextlib import closing, suppress

from diffwalker.cli.output import say
from diffwalker.config import load_settings
from diffwalker.errors import WalkError
from diffwalker.session.control import until_watching
from diffwalker.session.live import LiveWorkspace
from diffwalker.session.locate import Launch
from diffwalker.session.logs import log_path
from diffwalker.session.session import Session
from diffwalker.session.start import start_session
from diffwalker.session.writer import Stop
from diffwalker.text import count

log = logging.getLogger(__name__)

_REASONS = {
    "idle": "Stopped: nothing happened for `idle_watcher_grace_ms`.",
    "room gone": "Stopped: the room was closed or deleted.",
}


def start_watching(launch: Launch, background: bool) -> None:
    if not background:
        asyncio.run(_watch(launch, None))
        return
    # No thread or database is open yet, so forking is safe, and spares a second start-up.
    reading, writing = os.pipe()
    if child := os.fork():
        os.close(writing)
        sys.exit(_wait_until_detached(child, reading))
    os.close(reading)
    os.setsid()
    try:
        asyncio.run(_watch(launch, lambda: _detach(writing)))
    except Exception:
        log.exception("The background writer ended")
        raise


def _wait_until_detached(child: int, pipe: int) -> int:
    """Until then the child speaks on our terminal, and its failure is ours."""
    try:
        if os.read(pipe, 1):
            return 0
    except KeyboardInterrupt:
        os.kill(child, signal.SIGTERM)
        raise
    return 0 if os.waitpid(child, 0)[1] == 0 else 1


def _detach(pipe: int) -> None:
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(nowhere, descriptor)
    os.close(nowhere)
    os.chdir("/")
    with suppress(BrokenPipeError):
        os.write(pipe, b"!")
    os.close(pipe)


def _tell(text: str) -> None:
    log.info("%s", text)
    with suppress(OSError):  # Recording does not depend on anybody listening.
        say(text)


async def _watch(launch: Launch, detach: Callable[[], None] | None) -> None:
    with closing(launch.handle(load_settings())) as handle, handle.events.notices_to(_tell):
        started = await start_session(handle, launch.options)
        if started.obstacle:
            raise WalkError(f"Cannot record: {started.obstacle[1]}", f"`{handle.resume_command()}` opens it read-only.")
        if started.role == "reader":
            if not (status := await until_watching(handle)).alive:
                cause = f"That watcher stopped before it had a baseline. {status.detail or ''}"
                raise WalkError(cause, "Run the command again.")
            return
        live = LiveWorkspace(handle, started, headless=True)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN or number != signal.SIGHUP:  # As under `nohup`.
                asyncio.get_running_loop().add_signal_handler(number, live.leave, Stop("quit"))

        async def announce(session: Session) -> None:
            nonlocal detach
            with session.events() as events:
                while live.status.health.state != "watching":
                    await anext(events)
            how = f"pid {os.getpid()}, log in {log_path(handle.workspace)}" if detach else "Ctrl+C stops"
            _tell(f"Watching {handle.workspace}: {count((await session.status()).info.files, 'file')} ({how}).")
            if polling := live.status.health.polling:
                _tell(f"Polling for changes: {polling}.")
            if detach:
                detach()
                detach = None

        await live.run(announce)
        stop = live.last_stop
        if stop and stop.error:
            raise stop.error
        _tell(
            f"{_REASONS.get(stop.reason if stop else '', 'Stopped.')} `{handle.resume_command()}` reopens the session."
        )
