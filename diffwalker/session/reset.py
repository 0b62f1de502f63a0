"""Starting a session afresh, without losing a note or a draft. It needs the session lock and the writer's locks."""

import asyncio
import shutil
from pathlib import Path
from typing import NamedTuple

from diffwalker.errors import CorruptStoreError, WalkError
from diffwalker.model.notes import Draft, Note
from diffwalker.model.status import SessionInfo
from diffwalker.session.archive import keep_archive, write_archive
from diffwalker.session.events import Notice
from diffwalker.session.handle import WorkspaceHandle
from diffwalker.session.rescue import rescue_notes
from diffwalker.session.session import open_session
from diffwalker.session.undo_reset import remove_old_stores
from diffwalker.store import directory, retired
from diffwalker.text import count

_AMPLE_BYTES = 2 * 1024**3
_NEARLY_FULL_BYTES = 16 * 1024**2


class OldSession(NamedTuple):
    """What the old session holds."""

    info: SessionInfo
    annotations: int
    open_threads: int
    undelivered: list[Note]
    drafts: list[Draft]


async def reset(handle: WorkspaceHandle, archive: Path | None, force: bool) -> directory.Identity:
    """Clear the session and create a new one. The old store stays whole, under another name."""
    present = await asyncio.to_thread(directory.check_ownership, handle.store, handle.workspace)
    if not (present and await _clear(handle, archive, force)) and archive:
        handle.notify("There was no session to archive.")
    await asyncio.to_thread(handle.lock_store)
    if (await asyncio.to_thread(shutil.disk_usage, handle.store.path)).free < _AMPLE_BYTES:
        await remove_old_stores(handle)  # Usually that waits for the new baseline, which here may need their room.
    return await asyncio.to_thread(lambda: directory.create(handle.store, handle.workspace, handle.room.sample()))


async def _clear(handle: WorkspaceHandle, archive: Path | None, force: bool) -> bool:
    """Move the store aside. Returns whether it held a session."""
    thorough = await asyncio.to_thread(directory.is_quick_to_check, handle.store)
    try:
        if await asyncio.to_thread(directory.check_journal, handle.store, thorough) is None:
            await asyncio.to_thread(retired.retire, handle.store, handle.workspace, "deleting")
            return False
        with directory.reporting_damage(handle.store):
            old = await _old_session(handle)
    except CorruptStoreError as error:
        await _set_corrupt_aside(handle, archive, error)
        return True
    if archive:
        await write_archive(handle, archive)
    if old.undelivered and not force:
        raise _refusal(old.undelivered)
    if handle.settings.keep_archives and (old.info.changes or old.annotations):
        await keep_archive(handle)
    if old.drafts:
        saved = await asyncio.to_thread(rescue_notes, handle.workspace, old.drafts)
        handle.notify(f"Saved {count(len(old.drafts), 'unsent draft')} to {saved}")
    if old.undelivered:
        saved = await asyncio.to_thread(rescue_notes, handle.workspace, old.undelivered)
        places = ", ".join(note.target.place for note in old.undelivered)
        lost = f"Data loss (--force): {count(len(old.undelivered), 'annotation')} will never be delivered ({places})."
        handle.notify(f"{lost} The text is in {saved}")
    is_full = (await asyncio.to_thread(shutil.disk_usage, handle.store.path)).free < _NEARLY_FULL_BYTES
    grace_ms = 0 if is_full else handle.settings.reset_grace_ms
    handle.just_cleared = await asyncio.to_thread(retired.retire, handle.store, handle.workspace, "cleared", grace_ms)
    cleared = f"{count(old.info.changes, 'change')}, {count(old.annotations, 'annotation')}."
    if old.open_threads:
        cleared += f" That includes {count(old.open_threads, 'open thread')}."
    handle.notify(f"Cleared the previous session: {cleared}")
    if is_full and handle.settings.reset_grace_ms:
        handle.notify("The disk is full and the new session needs the room, so that cannot be taken back.")
    elif grace_ms and old.info.changes:
        offer = f"For {_duration(grace_ms)}, `diffwalker watch undo-reset` brings it back."
        handle.events.publish(Notice(offer, action="undo_reset"))
    return True


async def _set_corrupt_aside(handle: WorkspaceHandle, archive: Path | None, error: CorruptStoreError) -> None:
    if archive:
        await write_archive(handle, archive)
        await asyncio.to_thread(retired.retire, handle.store, handle.workspace, "deleting")
        handle.notify(f"{error.cause} Starting afresh.")
    else:
        aside = await asyncio.to_thread(retired.retire, handle.store, handle.workspace, "corrupt")
        handle.notify(f"{error.cause} It was moved to {aside}; starting afresh.")


def _duration(milliseconds: int) -> str:
    seconds = milliseconds // 1000
    return count(seconds // 60, "minute") if seconds >= 120 else count(seconds, "second")


async def _old_session(handle: WorkspaceHandle) -> OldSession:
    async with open_session(handle, holding_lock=True) as session:
        annotations = await session.notes.all()
        undelivered = []
        if annotations:
            undelivered = await session.notes.deliver(retry=True)
            await session.notes.collect()
        info, drafts = await session.journal.info(), await session.notes.drafts()
        return OldSession(info, len(annotations), sum(note.is_open for note in annotations), undelivered, drafts)


def _refusal(undelivered: list[Note]) -> WalkError:
    reasons = "".join(f"\n  {note.target.place}: {note.error or note.status}" for note in undelivered)
    return WalkError(
        f"Nothing was reset: {count(len(undelivered), 'annotation')} could not be delivered.{reasons}\n",
        "Keep the session with --resume, try again with `diffwalker annotations --retry`, or drop them with --force.",
    )
