"""Becoming a workspace's writer, or attaching to the one it has.

A pane's first frame waits for this module, so it imports the code for rare starts only when they come.
"""

import asyncio
import logging
import os
import shlex
import uuid
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from diffwalker.agents.writer_pipe import WriterPipe
from diffwalker.base.errors import CorruptStoreError, WalkError
from diffwalker.base.explain_errors import EXPECTED, explained
from diffwalker.git.checkout import Checkout
from diffwalker.lifecycle.checkouts import checkout_mark, set_aside_if_replaced
from diffwalker.lifecycle.merge_base import find_branch, refusal_to_attach
from diffwalker.lifecycle.requests import UnresponsiveError, ask_writer, until_gone
from diffwalker.lifecycle.reset import finish_interrupted_undo_reset, reset, revert_reset, undo_reset
from diffwalker.model.status import StopReason, WriterStatus
from diffwalker.rooms.builtin.database import OpenRoom, begin_session
from diffwalker.session.session import session_id_at
from diffwalker.store import directory
from diffwalker.store.registry import Registration
from diffwalker.workspace.workspace import Workspace, usual_store

if TYPE_CHECKING:
    from diffwalker.recorder.file_events import FileEvents

log = logging.getLogger(__name__)

_HAND_OVER_SECONDS = 10.0


class StartOptions(NamedTuple):
    """What to do with the session that is there."""

    resume: bool = False
    archive: Path | None = None
    force: bool = False
    undo_reset: bool = False  # Resume the cleared session instead of the current one.
    base: str | None = None  # Where a new session starts from. None leaves that to the setting, and "" means now.
    fresh: bool = False  # Clear it even with `always_on`, which otherwise makes every start a resume.
    is_resume_implied: bool = False  # So a session that is missing or corrupt is simply begun anew.
    automatic: bool = False  # Nobody asked for this writer: a hook starts it, or a pane that hands recording back.
    replaces: str | None = None  # The holder id of a writer that has asked to be taken over from.


class Handover:
    """What listens for hooks and file events from before one writer stops until the next has begun."""

    def __init__(self, pipe: int) -> None:
        self._pipe = pipe  # Hooks go on waiting for as long as anybody has it open.
        self.events: FileEvents | None = None

    def take_events(self) -> "FileEvents | None":
        events, self.events = self.events, None
        return events

    async def close(self) -> None:
        os.close(self._pipe)
        if events := self.take_events():
            await events.close()


class Started(NamedTuple):
    """The role that this process got in a session."""

    role: Literal["writer", "reader", "read-only"]
    holder_id: str | None = None
    obstacle: tuple[StopReason, str] | None = None  # Why a read-only session cannot record.
    resumed: bool = False
    automatic: bool = False
    handover: Handover | None = None  # If it takes the place of a writer that was recording until now.


async def start_session(handle: Workspace, options: StartOptions) -> Started:
    """Become the workspace's writer, attach to the one it has, or open its session read-only."""
    if handle.settings.always_on and not options.fresh and options.base is None and not options.resume:
        options = options._replace(resume=True, is_resume_implied=True)
    async with handle.session_lock():
        if not handle.store_is_named:
            # Whoever we waited for may have named one.
            handle.store = await asyncio.to_thread(usual_store, handle.registry, handle.workspace)
        if options.archive:
            from diffwalker.lifecycle.archive import check_destination

            await asyncio.to_thread(check_destination, handle, options.archive)
        return await start_holding_lock(handle, options)


async def start_holding_lock(handle: Workspace, options: StartOptions) -> Started:
    """Like `start_session`, for a caller that holds the session lock."""
    if (status := await handle.settled_status()).alive:
        makes_way = status.automatic and not options.automatic and not status.silent
        if (makes_way or status.holder_id == options.replaces) and (taken := await _take_over(handle, options, status)):
            return taken
        return await _attach(handle, options, status)
    if obstacle := await asyncio.to_thread(_obstacle_to_recording, handle):
        if not options.resume or await asyncio.to_thread(session_id_at, handle) is None:
            raise WalkError(obstacle[1])
        await _archive_if_asked(handle, options)
        return Started("read-only", obstacle=obstacle)
    return await become_writer(handle, options)


async def become_writer(handle: Workspace, options: StartOptions) -> Started:
    """Take the lease and prepare the store. Call this holding the session lock, with no writer alive."""
    await handle.lease.acquire()
    try:
        holder_id = uuid.uuid4().hex
        resumed = await prepare_store(handle, options, holder_id)
    except BaseException:
        handle.release_writer_locks()
        raise
    return Started("writer", holder_id, resumed=resumed, automatic=options.automatic)


async def _take_over(handle: Workspace, options: StartOptions, writer: WriterStatus) -> Started | None:
    """Take a live writer's place, having begun to listen before it stops. None if it does not answer."""
    from diffwalker.recorder.recorder import listen_ahead

    await asyncio.to_thread(_check_same_session, handle, writer)
    await asyncio.to_thread(handle.adopt_registered)
    await handle.sample_room()
    handover = Handover(await asyncio.to_thread(WriterPipe(str(handle.workspace)).listen))
    async with AsyncExitStack() as unless_taken:
        unless_taken.push_async_callback(handover.close)
        if options.resume:
            own_paths = handle.registry.own_paths
            handover.events = await listen_ahead(handle.workspace, handle.settings, handle.room, own_paths)
        try:
            await ask_writer(handle, writer, "hand-over", _HAND_OVER_SECONDS)
        except UnresponsiveError:
            return None
        await until_gone(handle, writer, exiting=False)
        started = await become_writer(handle, options)
        unless_taken.pop_all()
    return started._replace(handover=handover)


def _obstacle_to_recording(handle: Workspace) -> tuple[StopReason, str] | None:
    if not handle.workspace.is_dir():
        return "workspace gone", f"{handle.workspace} no longer exists. Recording needs the folder back at that path."
    handle.room.sample()
    if handle.room.named_missing:
        return "room gone", (
            f"There is no open Talking Stick room {handle.named_room}. "
            "To record, give --room one that `tt list` shows, or `--room local` for the built-in room."
        )
    return None


async def prepare_store(handle: Workspace, options: StartOptions, holder_id: str) -> bool:
    """Resume or reset, and tell the registry. Returns whether it resumed. It needs the session lock and the lease."""
    if kept := await asyncio.to_thread(set_aside_if_replaced, handle):
        handle.notify(f"This is a new checkout. `walk --resume {shlex.quote(str(kept))}` shows the old one's session.")
    before = await asyncio.to_thread(handle.registry.find, handle.workspace)
    await asyncio.to_thread(_claim_store, handle)
    if options.undo_reset:
        await undo_reset(handle)
    present = await asyncio.to_thread(directory.check_ownership, handle.store, handle.workspace)
    try:
        resumed = await _resume(handle, options) if present and options.resume else None
        branch = None if resumed else await find_branch(handle, options.base)
        session = resumed or await reset(handle, options.archive, options.force)
        if branch:
            from diffwalker.lifecycle.branch_journal import journal_branch

            await journal_branch(handle, branch)
        await asyncio.to_thread(_register, handle, session)
        await asyncio.to_thread(handle.registry.begin_lease, handle.workspace, holder_id, options.automatic)
    except EXPECTED as failure:
        if (error := explained(failure)) and handle.just_cleared:
            raise await after_failed_start(handle, error) from failure
        raise
    if options.resume and not present and not options.is_resume_implied:
        handle.notify("There was no session to resume, so this is a new one.")
    if before and before.store != handle.store and await asyncio.to_thread(before.store.manifest.exists):
        handle.notify(
            f"The session in {before.store.path} was left as it is; `--resume --store` with that path opens it."
        )
    try:
        await asyncio.to_thread(_begin_in_room, handle, session, options.resume)
    except EXPECTED as error:
        handle.notify(f"The built-in room cannot be used, so hooks will do nothing: {error}")
    return resumed is not None


async def after_failed_start(handle: Workspace, error: WalkError) -> WalkError:
    """Put back the session that our reset cleared, since the new one got no baseline. Returns the error to show."""
    earlier, handle.just_cleared = handle.just_cleared, None
    if earlier is None or not await asyncio.to_thread(earlier.exists):
        return error
    try:
        await asyncio.to_thread(revert_reset, handle, earlier)
    except EXPECTED as failure:
        log.error("Could not put the cleared session back: %s", failure)
        return WalkError(error.cause, f"{error.remedy} `diffwalker watch undo-reset` brings the previous session back.")
    try:
        if session := await asyncio.to_thread(directory.check_journal, handle.store):
            await asyncio.to_thread(_register, handle, session)
            await asyncio.to_thread(_begin_in_room, handle, session)
    except EXPECTED as failure:
        log.warning("The next start will have to register the session that was put back: %s", failure)
    return WalkError(f"{error.cause} The previous session was put back, so nothing was cleared.", error.remedy)


def _claim_store(handle: Workspace) -> None:
    handle.lock_store()
    handle.lease.write_stop_reason("")  # Takes the disk space now that our reason for stopping may need.
    if handle.store.path.is_relative_to(handle.workspace) and (checkout := Checkout.around(handle.store.path.parent)):
        checkout.exclude(handle.store.path)
    finish_interrupted_undo_reset(handle)


def _register(handle: Workspace, session: directory.Identity) -> None:
    room_id = handle.room.sample().room_id
    registration = Registration(
        workspace=handle.workspace,
        store=handle.store,
        room_id=room_id,
        session_id=session.session_id,
        stop_reason=None,
        stop_detail=None,
        named_room=handle.named_room,
        room_folder=handle.folder,
        lease=None,
        checkout=checkout_mark(handle.workspace),
    )
    handle.registry.register(registration, session.started_at)


def _begin_in_room(handle: Workspace, session: directory.Identity, resuming: bool = False) -> None:
    with OpenRoom() as room:
        begin_session(room, str(handle.workspace), session.session_id, resuming)


async def _resume(handle: Workspace, options: StartOptions) -> directory.Identity | None:
    """The session to resume. None if there is none, or the operator has accepted losing a corrupt journal."""
    # The writer checks a large journal in the background, unless what we do now depends on the result.
    is_small = await asyncio.to_thread(directory.is_quick_to_check, handle.store)
    thorough = is_small or options.force or options.archive is not None
    try:
        session = await asyncio.to_thread(directory.check_journal, handle.store, thorough)
    except CorruptStoreError as error:
        if options.archive or options.force or options.is_resume_implied:
            log.warning("Starting afresh instead of resuming: %s", error)
            return None
        raise
    if session:
        await _archive_if_asked(handle, options)
    return session


async def _archive_if_asked(handle: Workspace, options: StartOptions) -> None:
    if options.archive:
        from diffwalker.lifecycle.archive import write_archive

        await write_archive(handle, options.archive)


async def _attach(handle: Workspace, options: StartOptions, status: WriterStatus) -> Started:
    if options.base and not options.resume:
        raise refusal_to_attach(options.base, status.pid)
    await asyncio.to_thread(_check_same_session, handle, status)
    await asyncio.to_thread(handle.adopt_registered)
    await _archive_if_asked(handle, options)
    handle.notify(f"Attached to the running recorder (pid {status.pid}); nothing was reset.")
    if status.silent:
        handle.notify(f"It is not responding, and may be suspended: `kill -CONT {status.pid}` wakes it.")
    return Started("reader")


def _check_same_session(handle: Workspace, status: WriterStatus) -> None:
    """Refuse to attach to a writer in another room or store than the one that was asked for."""
    live = handle.registry.find(handle.workspace)
    stop_first = "Stop it with `diffwalker watch stop`, or leave the option out to attach to it."
    named_anew = live and handle.named_room and handle.named_room not in (live.named_room, live.room_id)
    if live and named_anew and (handle.room.named_missing or handle.room.sample().room_id != live.room_id):
        conflict = f"Active-watcher conflict: process {status.pid} is watching this folder in room {live.room_id}."
        raise WalkError(conflict, stop_first)
    if live and live.store != handle.store:
        raise WalkError(f"Process {status.pid} is recording this folder into {live.store.path}.", stop_first)
