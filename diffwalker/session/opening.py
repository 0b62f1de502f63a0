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
from diffwalker.session.archiving import check_destination, write_archive
from diffwalker.session.books import session_id_at
from diffwalker.session.resetting import reset
from diffwalker.session.site import Site, usual_store
from diffwalker.store import directory
from diffwalker.store.registry import Registration
from diffwalker.workspace.checkout import Checkout


class StartOptions(NamedTuple):
    resume: bool = False
    archive: Path | None = None
    force: bool = False


class Opened(NamedTuple):
    role: Literal["writer", "reader", "read-only"]
    holder_id: str | None = None
    obstacle: tuple[StopReason, str] | None = None  # Why a read-only session cannot record.
    resumed: bool = False


async def open_session(site: Site, options: StartOptions) -> Opened:
    async with site.gate():
        if not site.store_is_named:
            site.store = usual_store(site.registry, site.workspace)  # Whoever we waited for may have named one.
        if options.archive:
            check_destination(site, options.archive)
        return await open_behind_gate(site, options)


async def open_behind_gate(site: Site, options: StartOptions) -> Opened:
    if (status := await site.settled_status()).alive:
        return await _attach(site, options, status)
    if obstacle := _obstacle_to_recording(site):
        if not (options.resume and session_id_at(site)):
            raise WalkError(obstacle[1])
        if options.archive:
            await write_archive(site, options.archive)
        return Opened("read-only", obstacle=obstacle)
    return await become_writer(site, options)


async def become_writer(site: Site, options: StartOptions) -> Opened:
    """Call this holding the gate, with no writer alive."""
    await site.lease.acquire()
    try:
        holder_id = uuid.uuid4().hex
        resumed = await prepare_store(site, options, holder_id)
    except BaseException:
        site.lease.release()
        raise
    return Opened("writer", holder_id, resumed=resumed)


def _obstacle_to_recording(site: Site) -> tuple[StopReason, str] | None:
    if not site.workspace.is_dir():
        return "workspace gone", f"{site.workspace} no longer exists. Recording needs the folder back at that path."
    site.link.sample()
    if site.link.named_missing:
        return "room gone", (
            f"There is no open Talking Stick room {site.named_room}. "
            "To record, give --room one that `tt list` shows, or `--room local` for the built-in room."
        )
    return None


async def prepare_store(site: Site, options: StartOptions, holder_id: str) -> bool:
    """Resume or reset, and tell the registry. Returns whether it resumed. Call this holding the gate and the lease."""
    before = site.registry.find(site.workspace)
    present = directory.check_ownership(site.store, site.workspace)
    site.lease.leave_words("")  # Takes the disk space now that our reason for stopping may need.
    if site.store.path.is_relative_to(site.workspace) and (checkout := Checkout.around(site.store.path.parent)):
        checkout.exclude(site.store.path)
    resumed = await _resume(site, options) if present and options.resume else None
    session = resumed or await reset(site, options.archive, options.force)
    if options.resume and not present:
        site.tell("There was no session to resume, so this is a new one.")
    if before and before.store != site.store and before.store.manifest.exists():
        site.tell(f"The session in {before.store.path} was left as it is; `--resume --store` with that path opens it.")
    room_id = site.link.sample().room_id
    registration = Registration(
        site.workspace, site.store, room_id, session.session_id, None, None, site.named_room, site.folder, None
    )
    site.registry.register(registration, session.started_at)
    site.registry.begin_lease(site.workspace, holder_id)
    try:
        with closing(open_room()) as room:
            begin_session(room, str(site.workspace), session.session_id)
    except (sqlite3.Error, OSError, WalkError) as error:
        site.tell(f"The built-in room cannot be used, so hooks will do nothing: {error}")
    return resumed is not None


async def _resume(site: Site, options: StartOptions) -> directory.Identity | None:
    """None if there is nothing to resume, or the operator has accepted losing a corrupt journal."""
    try:
        session = await asyncio.to_thread(directory.check_journal, site.store, thorough=True)
    except CorruptStoreError:
        if options.archive or options.force:
            return None
        raise
    if session and options.archive:
        await write_archive(site, options.archive)
    return session


async def _attach(site: Site, options: StartOptions, status: WriterStatus) -> Opened:
    live = site.registry.find(site.workspace)
    stop_first = "Stop it with `diffwalker watch stop`, or leave the option out to attach to it."
    named_anew = live and site.named_room and site.named_room not in (live.named_room, live.room_id)
    if live and named_anew and (site.link.named_missing or site.link.sample().room_id != live.room_id):
        conflict = f"Active-watcher conflict: process {status.pid} is watching this folder in room {live.room_id}."
        raise WalkError(conflict, stop_first)
    if live and live.store != site.store:
        raise WalkError(f"Process {status.pid} is recording this folder into {live.store.path}.", stop_first)
    site.adopt_registered()
    if options.archive:
        await write_archive(site, options.archive)
    site.tell(f"Attached to the running watcher (pid {status.pid}); nothing was reset.")
    if status.silent:
        site.tell(f"It is not responding, and may be suspended: `kill -CONT {status.pid}` wakes it.")
    return Opened("reader")
