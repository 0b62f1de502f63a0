"""The recorder that nobody asks for: with `always_on` a hook starts it, and a pane that quits hands recording to it.

It is run as `python -m diffwalker.lifecycle.automatic WORKSPACE [WRITER TO REPLACE]`, by `agents/always_on.py`.
"""

import asyncio
import logging
import os
import signal
import sys
import time
from contextlib import closing
from pathlib import Path

from diffwalker.agents.always_on import START_LOCK_DESCRIPTOR, is_started, start_recorder, why_not_automatic
from diffwalker.base.errors import WalkError
from diffwalker.base.explain_errors import EXPECTED, explained, logging_failure
from diffwalker.base.polling import PACE, Pace
from diffwalker.base.settings import load_settings
from diffwalker.base.tuning import favour_responsiveness, release_memory
from diffwalker.git.runner import forget_inherited_repository
from diffwalker.lifecycle.cleanup import remove_sessions_of_removed_folders
from diffwalker.lifecycle.locate import Launch, handle_of
from diffwalker.lifecycle.start import Started, StartOptions, start_session
from diffwalker.lifecycle.writer import Writer
from diffwalker.rooms.builtin.database import note_failure
from diffwalker.story.agents import agents_in
from diffwalker.workspace.workspace import Workspace

log = logging.getLogger("diffwalker.lifecycle.automatic")  # As a program, this module is called `__main__`.

_HAND_BACK_SECONDS = 10.0
_LOOK_SECONDS = 0.05


async def hand_back(handle: Workspace, started: Started) -> None:
    """Start a recorder in the place of a writer that is about to quit, if agents may need one.

    The writer stops when that one asks it to. This returns only if it does not come.
    """
    workspace = str(handle.workspace)
    if not handle.settings.always_on or why_not_automatic(workspace, has_session=True):
        return
    try:
        agents = await asyncio.to_thread(agents_in, handle.workspace, time.time())
        if started.handover or agents:
            await asyncio.to_thread(start_recorder, workspace, started.holder_id or "")
            give_up_at = time.monotonic() + _HAND_BACK_SECONDS
            while time.monotonic() < give_up_at and await asyncio.to_thread(is_started, workspace):
                await asyncio.sleep(_LOOK_SECONDS)
    except EXPECTED as error:
        log.warning("Recording cannot go on in the background: %s", error)


async def _record(workspace: Path, replaces: str | None) -> None:
    settings = load_settings()
    if not settings.always_on:
        raise WalkError("`always_on` is not set at the top of the settings.", "`diffwalker setup --always-on` sets it.")
    with closing(Launch(workspace).handle(settings)) as handle, handle.events.notices_to(log.info):
        await asyncio.to_thread(_check_limits, handle)
        started = await start_session(handle, StartOptions(automatic=True, replaces=replaces))
        if started.obstacle:
            raise WalkError(started.obstacle[1])
        if started.role != "writer":
            return
        PACE.set(Pace(may_sleep=True))
        writer = Writer(handle, started, headless=True, on_change=lambda: None)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, writer.stop, "quit")
        tidying = asyncio.create_task(logging_failure(_tidy_up(handle, writer)))
        try:
            stop = await writer.run()
        finally:
            tidying.cancel()
        log.info("Stopped: %s", stop.reason)
        if stop.error and stop.reason != "workspace gone":
            raise stop.error


async def _tidy_up(handle: Workspace, writer: Writer) -> None:
    await writer.ready.wait()
    await asyncio.to_thread(release_memory)
    await remove_sessions_of_removed_folders(handle)


def _check_limits(handle: Workspace) -> None:
    if reason := why_not_automatic(str(handle.workspace), has_session=True):
        raise WalkError(f"{handle.workspace} is not recorded: {reason}.", "`walk` records it on request.")
    others = [
        found
        for found in handle.registry.all()
        if found.lease and found.lease.automatic and handle_of(found, handle.registry, handle.settings).lease.is_taken()
    ]
    if len(others) >= handle.settings.max_workspaces:
        raise WalkError(
            f"{len(others)} workspaces are being recorded in the background already.",
            "Raise `max_workspaces`, or run `diffwalker watch stop` in one that is done.",
        )


def main(workspace: str, replaces: str | None = None) -> None:
    os.set_inheritable(START_LOCK_DESCRIPTOR, False)
    forget_inherited_repository()
    favour_responsiveness()
    try:
        asyncio.run(_record(Path(workspace), replaces))
    except Exception as failure:
        log.exception("Nothing records %s", workspace)
        note_failure(workspace, str(explained(failure) or f"A bug in diffwalker: {failure!r}"), time.time())


if __name__ == "__main__":
    main(*sys.argv[1:])
