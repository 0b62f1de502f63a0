"""Becoming a workspace's writer, or attaching to the one it has."""

import asyncio
import sqlite3
import uuid
from contextlib import closing
from pathlib import Path
from typing import Literal, NamedTuple

from diffwalker.errors import CorruptStoreError, WalkError
from diffwalker.model.status import StopReason, WriterStatus
from diffwalker.rooms.builtin.database import begin_session, open_room
from diffwalker.session.archive import check_destination, write_archive
from diffwalker.session.reset import reset
from diffwalker.session.session import session_id_at
from diffwalker.session.workspace import WorkspaceHandle, usual_store
from diffwalker.store import directory
from diffwalker.store.registry import Registration
from diffwalker.workspace.checkout import Checkout


class StartOptions(NamedTuple):
    resume: bool = False
    archive: Path | None = None
    force: bool = False


class Started(NamedTuple):
    role: Literal["writer", "reader", "read-only"]
    holder_id: str | None = None
    obstacle: tuple[StopReason, str] | None = None  # Why a read-only session cannot record.
    resumed: bool = False


async def start_session(handle: WorkspaceHandle, options: StartOptions) -> Started:
    async with handle.session_lock():
        if not handle.store_is_named:
            handle.store = usual_store(handle.registry, handle.workspace)  # Whoever we waited for may have named one.
        if options.archive:
            check_destination(handle, options.archive)
        return await start_holding_lock(handle, options)


async def start_holding_lock(handle: WorkspaceHandle, options: StartOptions) -> Started:
    if (status := await handle.settled_status()).alive:
        return await _attach(handle, options, status)
    if obstacle := _obstacle_to_recording(handle):
        if not (options.resume and session_id_at(handle)):
            raise WalkError(obstacle[1])
        if options.archive:
            await write_archive(handle, options.archive)
        return Started("read-only", obstacle=obstacle)
    return await become_writer(handle, options)


async def become_writer(handle: WorkspaceHandle, options: StartOptions) -> Started:
    """Call this holding the session lock, with no writer alive."""
    await handle.lease.acquire()
    try:
        holder_id = uuid.uuid4().hex
        resumed = await prepare_store(handle, options, holder_id)
    except BaseException:
        handle.lease.release()
        raise
    return Started("writer", holder_id, resumed=resumed)


def _obstacle_to_recording(handle: WorkspaceHandle) -> tuple[StopReason, str] | None:
    if not handle.workspace.is_dir():
        return "workspace gone", f"{handle.workspace} no longer exists. Recording needs the folder back at that path."
    handle.room.sample()
    if handle.room.named_missing:
        return "room gone", (
            f"There is no open Talking Stick room {handle.named_room}. "
            "To record, give --room one that `tt list` shows, or `--room local` for the built-in room."
        )
    return None


async def prepare_store(handle: WorkspaceHandle, options: StartOptions, holder_id: str) -> bool:
    """Resume or reset, and tell the registry. Returns whether it resumed. It needs the session lock and the lease."""
    before = handle.registry.find(handle.workspace)
    present = directory.check_ownership(handle.store, handle.workspace)
    handle.lease.write_stop_reason("")  # Takes the disk space now that our reason for stopping may need.
    if handle.store.path.is_relative_to(handle.workspace) and (checkout := Checkout.around(handle.store.path.parent)):
        checkout.exclude(handle.store.path)
    resumed = await _resume(handle, options) if present and options.resume else None
    session = resumed or await reset(handle, options.archive, options.force)
    if options.resume and not present:
        handle.notify("There was no session to resume, so this is a new one.")
    if before and before.store != handle.store and before.store.manifest.exists():
        handle.notify(
            f"The session in {before.store.path} was left as it is; `--resume --store` with that path opens it."
        )
    room_id = handle.room.sample().room_id
    registration = Registration(
        handle.workspace, handle.store, room_id, session.session_id, None, None, handle.named_room, handle.folder, None
    )
    handle.registry.register(registration, session.started_at)
    handle.registry.begin_lease(handle.workspace, holder_id)
    try:
        with closing(open_room()) as room:
            begin_session(room, str(handle.workspace), session.session_id)
    except (sqlite3.Error, OSError, WalkError) as error:
        handle.notify(f"The built-in room cannot be used, so hooks will do nothing: {error}")
    return resumed is not None


async def _resume(handle: WorkspaceHandle, options: StartOptions) -> directory.Identity | None:
    """None if there is nothing to resume, or the operator has accepted losing a corrupt journal."""
    try:
        session = await asyncio.to_thread(directory.check_journal, handle.store, thorough=True)
    except CorruptStoreError:
        if options.archive or options.force:
            return None
        raise
    if session and options.archive:
        await write_archive(handle, options.archive)
    return session


async def _attach(handle: WorkspaceHandle, options: StartOptions, status: WriterStatus) -> Started:
    live = handle.registry.find(handle.workspace)
    stop_first = "Stop it with `diffwalker watch stop`, or leave the option out to attach to it."
    named_anew = live and handle.named_room and handle.named_room not in (live.named_room, live.room_id)
    if live and named_anew and (handle.room.named_missing or handle.room.sample().room_id != live.room_id):
        conflict = f"Active-watcher conflict: process {status.pid} is watching this folder in room {live.room_id}."
        raise WalkError(conflict, stop_first)
    if live and live.store != handle.store:
        raise WalkError(f"Process {status.pid} is recording this folder into {live.store.path}.", stop_first)
    handle.adopt_registered()
    if options.archive:
        await write_archive(handle, options.archive)
    handle.notify(f"Attached to the running watcher (pid {status.pid}); nothing was reset.")
    if status.silent:
        handle.notify(f"It is not responding, and may be suspended: `kill -CONT {status.pid}` wakes it.")
    return Started("reader")
