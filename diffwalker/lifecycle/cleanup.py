"""Giving back disk space that no session uses."""

import asyncio
import time
from pathlib import Path
from typing import NamedTuple

from diffwalker.base.paths import watch_path
from diffwalker.lifecycle.locate import handle_of
from diffwalker.lifecycle.requests import ask_writer
from diffwalker.lifecycle.reset import cleared_stores, stores_to_remove
from diffwalker.model.notes import Draft, Note
from diffwalker.rooms.builtin.database import forget_workspace
from diffwalker.session.session import NoSessionError, open_session, session_id_at
from diffwalker.store import retired
from diffwalker.store.directory import default_store
from diffwalker.workspace.rescue import rescue_notes
from diffwalker.workspace.workspace import Workspace

_DAY_SECONDS = 24 * 3600


class StoreSweep(NamedTuple):
    """What `collect_stores` did and found."""

    removed: list[Path]
    cleared_rows: int
    kept: list[Path]  # Stores that hold a session's only record, though its folder is gone or its journal corrupt.
    stuck: list[Path]  # Abandoned, but we could not remove them.
    waiting: list[Path]  # Cleared, and kept a little longer so that the reset can be taken back.


async def collect_blobs(handle: Workspace) -> tuple[int, int]:
    """Remove the bodies that no row names. A live writer does it, since only it knows which are about to get one."""
    from diffwalker.lifecycle.control import holding_store  # A recorder that stays all day imports this module.

    while True:
        async with handle.session_lock():
            if not (status := await handle.settled_status()).alive:
                if not await asyncio.to_thread(session_id_at, handle):
                    raise NoSessionError(handle)
                async with holding_store(handle), open_session(handle, holding_lock=True) as session:
                    wanted = await session.journal.stored_digests()
                    return await asyncio.to_thread(session.journal.blobs.remove_all_but, wanted)
        if answer := await ask_writer(handle, status, "gc"):
            return answer["blobs"], answer["bytes"]


async def collect_stores(here: Workspace) -> StoreSweep:
    """Remove abandoned and expired stores, and the registry rows that are out of date, for every workspace."""
    abandoned = set(await asyncio.to_thread(stores_to_remove, here))
    kept = set(await asyncio.to_thread(retired.find, Path(watch_path("workspaces")), None, "corrupt"))
    waiting: list[Path] = []
    cleared_rows = 0
    for listed in await asyncio.to_thread(here.registry.all):
        handle = handle_of(listed, here.registry, here.settings)
        async with handle.session_lock():
            abandoned.update(await asyncio.to_thread(stores_to_remove, handle))
            waiting += await asyncio.to_thread(cleared_stores, handle)
            kept.update(await asyncio.to_thread(_only_records, handle))
            if await asyncio.to_thread(_update_registry, handle):
                cleared_rows += 1
    for path in abandoned:
        await asyncio.to_thread(retired.remove, path)
    stuck = {path for path in abandoned if await asyncio.to_thread(path.exists)}
    return StoreSweep(sorted(abandoned - stuck), cleared_rows, sorted(kept), sorted(stuck), waiting)


async def remove_sessions_of_removed_folders(here: Workspace) -> None:
    """Remove each session whose folder is gone and that has not been written for `keep_days`.

    No recorder will ever prune it. Its lines' prompts stay in the line history, and its unsent text is saved.
    """
    for listed in await asyncio.to_thread(here.registry.all):
        handle = handle_of(listed, here.registry, here.settings)
        if not await asyncio.to_thread(_has_expired, handle):
            continue
        async with handle.session_lock():
            if not await asyncio.to_thread(_has_expired, handle):
                continue
            try:
                async with open_session(handle, holding_lock=True) as session:
                    unsent: list[Draft | Note] = [note for note in await session.notes.all() if note.undelivered]
                    unsent += await session.notes.drafts()
            finally:
                handle.close_room()
            if unsent:
                await asyncio.to_thread(rescue_notes, handle.workspace, unsent)
            old = await asyncio.to_thread(retired.retire, handle.store, handle.workspace, "deleting")
            await asyncio.to_thread(_update_registry, handle)
        await asyncio.to_thread(retired.remove, old)


def _has_expired(handle: Workspace) -> bool:
    """A store in a place of the operator's choice is theirs to remove."""
    store, days = handle.store, handle.settings.keep_days
    if not days or handle.workspace.exists() or store != default_store(handle.workspace) or not store.journal.exists():
        return False
    return time.time() - store.journal.stat().st_mtime > days * _DAY_SECONDS and not handle.lease.is_taken()


def _only_records(handle: Workspace) -> list[Path]:
    found = retired.find(handle.store.path.parent, handle.workspace, "corrupt")
    if handle.store.path.exists() and not handle.workspace.exists() and not handle.writer_status().alive:
        found.append(handle.store.path)
    return found


def _update_registry(handle: Workspace) -> bool:
    """Drop a dead writer's lease, or the whole row if the store is gone. Returns whether there was one to drop."""
    status, found = handle.writer_status(), handle.registry.find(handle.workspace)
    if status.alive or found is None:
        return False
    if not found.store.path.exists() and not cleared_stores(handle):
        handle.registry.forget(found.workspace)
        forget_workspace(str(found.workspace))
        return True
    if found.lease:
        reason = "quit" if status.reason is None or status.reason == "killed" else status.reason
        handle.registry.end_lease(found.workspace, reason, status.detail)
    return found.lease is not None
