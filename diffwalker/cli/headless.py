"""Running with no screen: `watch start`, in the foreground or detached."""

import asyncio
import logging
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from diffwalker.base.errors import WalkError
from diffwalker.base.polling import PACE, Pace
from diffwalker.base.settings import load_settings
from diffwalker.base.text import count
from diffwalker.cli.output import print_if_possible
from diffwalker.lifecycle.live import LiveWorkspace
from diffwalker.lifecycle.locate import Launch
from diffwalker.lifecycle.logs import log_path
from diffwalker.lifecycle.merge_base import say_what_is_not_shown
from diffwalker.lifecycle.requests import until_watching
from diffwalker.lifecycle.start import start_session
from diffwalker.model.status import Health, Stop
from diffwalker.session.session import Session

log = logging.getLogger(__name__)

# Names the pipe on which a background writer tells its starter that it is watching.
_READY_PIPE = "DIFFWALKER_READY_PIPE"

_REASONS = {
    "idle": "Stopped: nothing happened for `idle_watcher_grace_ms`.",
    "room gone": "Stopped: the room was closed or deleted.",
}


def start_watching(launch: Launch, background: bool) -> None:
    """Record until stopped. In the `background`, exit once another process is doing so."""
    if background:
        sys.exit(_start_in_background(launch))
    watch = _watch_all if launch.all_worktrees else _watch
    if _READY_PIPE not in os.environ:
        asyncio.run(watch(launch, None))
        return
    pipe = int(os.environ.pop(_READY_PIPE))
    try:
        asyncio.run(watch(launch, lambda: _detach(pipe)))
    except Exception:
        log.exception("The background recorder ended")
        raise


def _start_in_background(launch: Launch) -> int:
    """Run the writer as a new program, since macOS's file events are unsafe after a bare fork.

    Until it is watching it speaks on our terminal, and its failure is ours. Returns our exit code.
    """
    reading, writing = os.pipe()
    # -P keeps a `diffwalker` folder in the workspace from being run in place of ours.
    command = [sys.executable, "-P", "-m", "diffwalker", "watch", "start", *launch.as_typed()]
    if launch.path is not None:
        command += ["--", str(launch.path)]
    writer = subprocess.Popen(
        command, env=os.environ | {_READY_PIPE: str(writing)}, pass_fds=[writing], start_new_session=True
    )
    os.close(writing)
    try:
        if os.read(reading, 1):
            return 0
    except KeyboardInterrupt:
        writer.terminate()
        raise
    return 0 if writer.wait() == 0 else 1


def _detach(pipe: int) -> None:
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(nowhere, descriptor)
    os.close(nowhere)
    os.chdir("/")
    try:
        os.write(pipe, b"!")
    except BrokenPipeError:
        log.info("The command that started this recorder has gone")
    os.close(pipe)


def _tell(text: str) -> None:
    log.info("%s", text)
    print_if_possible(text)


def _how_it_runs(workspace: Path, in_background: bool) -> str:
    return f"pid {os.getpid()}, log in {log_path(workspace)}" if in_background else "Ctrl+C stops"


def _warnings(health: Health) -> list[str]:
    warnings = []
    if health.polling:
        warnings.append(f"Polling for changes: {health.polling}.")
    if health.trouble:
        warnings.append(f"Warning: {health.trouble}.")
    return warnings


def leave_on_signals(leave: Callable[[Stop], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN:
            continue  # We were started with `nohup`, to outlive the terminal.
        asyncio.get_running_loop().add_signal_handler(number, leave, Stop("quit"))


async def _watch_all(launch: Launch, detach: Callable[[], None] | None) -> None:
    """Run the board for as long as it records any worktree."""
    from diffwalker.board.live import LiveBoard

    async def announce() -> None:
        told: set[str] = set()
        has_recorded = False
        with board.events.subscribed() as events:
            while True:
                try:
                    await asyncio.wait_for(anext(events), handle.settings.idle_watcher_grace_ms / 1000)
                except TimeoutError:
                    _tell(_REASONS["idle"])
                    return board.leave(Stop("idle"))
                for line in board.news():
                    if line not in told:
                        told.add(line)
                        _tell(line)
                if board.is_starting:
                    continue
                if not board.recorded_here:
                    _tell("Stopped." if has_recorded else "There is no worktree for this process to record.")
                    return board.leave(Stop("quit"))
                if not has_recorded:
                    has_recorded = True
                    how = _how_it_runs(handle.workspace, in_background=detach is not None)
                    _tell(f"Watching {count(board.recorded_here, 'worktree')}, and any that are made ({how}).")
                    if detach:
                        detach()

    with closing(launch.handle(load_settings())) as handle:
        board = LiveBoard(handle)
        leave_on_signals(board.leave)
        async with asyncio.TaskGroup() as group:
            announcing = group.create_task(announce())
            await board.run()
            announcing.cancel()
        if all(row.state == "broken" for row in board.rows if row.repository == board.home):
            raise WalkError("No worktree could be recorded.", "Mend what is named above, and start again.")


async def _watch(launch: Launch, detach: Callable[[], None] | None) -> None:
    with closing(launch.handle(load_settings())) as handle, handle.events.notices_to(_tell):
        started = await start_session(handle, launch.options)
        if started.obstacle:
            raise WalkError(f"Cannot record: {started.obstacle[1]}", f"`{handle.resume_command()}` opens it read-only.")
        if started.role == "reader":
            if not (status := await until_watching(handle)).alive:
                cause = f"That recorder stopped before it had begun. {status.detail or ''}"
                raise WalkError(cause, "Run the command again.")
            return
        PACE.set(Pace(may_sleep=True))  # With no screen, nobody minds if other processes' news comes a little late.
        live = LiveWorkspace(handle, started, headless=True)
        leave_on_signals(live.leave)

        is_new = not started.resumed

        async def announce(session: Session) -> None:
            nonlocal detach, is_new
            with session.events() as events, handle.explaining_delay("Reading the workspace's files…"):
                while live.status.health.state != "watching":
                    await anext(events)
            how = _how_it_runs(handle.workspace, in_background=detach is not None)
            _tell(f"Watching {handle.workspace}: {count((await session.status()).info.files, 'file')} ({how}).")
            if is_new:
                is_new = False
                await say_what_is_not_shown(session)
            told: list[str] = []
            with session.events() as events:
                while True:
                    warnings = _warnings(live.status.health)
                    for warning in warnings:
                        if warning not in told:
                            _tell(warning)
                    told = warnings
                    if detach:
                        detach()
                        detach = None
                    await anext(events)

        await live.run(announce)
        stop = live.last_stop
        if stop and stop.error:
            raise stop.error
        stopped = _REASONS.get(stop.reason, "Stopped.") if stop else "Stopped."
        _tell(f"{stopped} `{handle.resume_command()}` reopens the session.")
