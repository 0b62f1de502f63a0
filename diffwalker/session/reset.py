"""Starting a session afresh without losing a word that the operator wrote. It needs the session lock and the lease."""

import asyncio
import shutil
from pathlib import Path
from typing import NamedTuple

from diffwalker.errors import CorruptStoreError, WalkError
from diffwalker.model.notes import Draft, Note
from diffwalker.model.status import SessionInfo
from diffwalker.session.archive import keep_archive, write_archive
from diffwalker.session.rescue import rescue_notes
from diffwalker.session.session import open_session
from diffwalker.session.workspace import WorkspaceHandle
from diffwalker.store import directory
from diffwalker.text import count

_AMPLE_BYTES = 2 * 1024**3


class OldSession(NamedTuple):
    """What the old session holds."""

    info: SessionInfo
    annotations: int
    undelivered: list[Note]
    drafts: list[Draft]


async def reset(handle: WorkspaceHandle, archive: Path | None, force: bool) -> directory.Identity:
    """Every step before the rename leaves the old session whole, and every step after it can be done again."""
    present = directory.check_ownership(handle.store, handle.workspace)
    if not (present and await _clear(handle, archive, force)) and archive:
        handle.notify("There was no session to archive.")
    folder = handle.store.path.parent
    if folder.is_dir() and shutil.disk_usage(folder).free < _AMPLE_BYTES:
        await remove_old_stores(handle)  # Usually that waits for the new baseline, which here may need their room.
    return await asyncio.to_thread(directory.create, handle.store, handle.workspace, handle.room.sample())


async def remove_old_stores(handle: WorkspaceHandle) -> None:
    for retired in directory.retired_stores(handle.store.path.parent, handle.workspace):
        for part in await asyncio.to_thread(directory.removal_steps, retired):
            await asyncio.to_thread(directory.remove, part)


async def _clear(handle: WorkspaceHandle, archive: Path | None, force: bool) -> bool:
    """Returns whether the store held a session."""
    try:
        if await asyncio.to_thread(directory.check_journal, handle.store, thorough=True) is None:
            directory.retire(handle.store, handle.workspace)
            return False
        with directory.reporting_damage(handle.store):
            old = await _old_session(handle)
    except CorruptStoreError as error:
        if archive:
            await write_archive(handle, archive)
        aside = directory.retire(handle.store, handle.workspace, "deleting" if archive else "corrupt")
        handle.notify(
            f"{error.cause} " + ("Starting afresh." if archive else f"It was moved to {aside}; starting afresh.")
        )
        return True
    if archive:
        await write_archive(handle, archive)
    if old.undelivered and not force:
        raise _refusal(old.undelivered)
    if handle.settings.keep_archives and (old.info.changes or old.annotations):
        await keep_archive(handle)
    if old.drafts:
        handle.notify(f"Saved {count(len(old.drafts), 'unsent draft')} to {rescue_notes(handle.workspace, old.drafts)}")
    if old.undelivered:
        places = ", ".join(note.target.place for note in old.undelivered)
        lost = f"Data loss (--force): {count(len(old.undelivered), 'annotation')} will never be delivered ({places})."
        handle.notify(f"{lost} The text is in {rescue_notes(handle.workspace, old.undelivered)}")
    directory.retire(handle.store, handle.workspace)
    handle.notify(
        f"Cleared the previous session: {count(old.info.changes, 'change')}, {count(old.annotations, 'annotation')}."
    )
    return True


async def _old_session(handle: WorkspaceHandle) -> OldSession:
    async with open_session(handle, holding_lock=True) as session:
        annotations = await session.notes.all()
        undelivered = []
        if annotations:
            undelivered = await session.notes.deliver(retry=True)
            await session.notes.sender.collect()
        return OldSession(await session.journal.info(), len(annotations), undelivered, await session.notes.drafts())


def _refusal(undelivered: list[Note]) -> WalkError:
    reasons = "".join(f"\n  {note.target.place}: {note.error or note.status}" for note in undelivered)
    return WalkError(
        f"Nothing was reset: {count(len(undelivered), 'annotation')} could not be delivered.{reasons}\n",
        "Keep the session with --resume, try again with `diffwalker annotations --retry`, or drop them with --force.",
    )
