"""Resetting a session, taking a reset back, and removing cleared stores once their time is up.

A reset moves the store aside, and loses no note or draft. Taking it back returns that store to its place, and appends
what the newer session recorded. Whatever changes a store here needs the session lock and the writer's locks.
"""

import asyncio
import logging
import shutil
import sqlite3
from pathlib import Path
from typing import NamedTuple

from diffwalker.base.errors import CorruptStoreError, WalkError
from diffwalker.base.paths import watch_path
from diffwalker.base.text import count
from diffwalker.model.notes import Draft, Note
from diffwalker.model.status import SessionInfo
from diffwalker.rooms.builtin.mailbox import move_notes
from diffwalker.session.session import open_session, session_id_at
from diffwalker.store import directory, joining, retired
from diffwalker.store.directory import Store
from diffwalker.workspace.events import Notice
from diffwalker.workspace.rescue import rescue_notes
from diffwalker.workspace.workspace import Workspace

log = logging.getLogger(__name__)

_AMPLE_BYTES = 2 * 1024**3
_NEARLY_FULL_BYTES = 16 * 1024**2


class NothingClearedError(WalkError):
    """There is no reset to take back."""

    def __init__(self, handle: Workspace) -> None:
        super().__init__(
            f"There is no cleared session of {handle.workspace} to bring back.",
            "A reset keeps one for `reset_grace_ms`. `keep_archives` keeps sessions for longer.",
        )


class OldSession(NamedTuple):
    """What the old session holds."""

    info: SessionInfo
    annotations: int
    open_threads: int
    undelivered: list[Note]
    drafts: list[Draft]


# Resetting


async def reset(handle: Workspace, archive: Path | None, force: bool) -> directory.Identity:
    """Clear the session and create a new one. The old store stays whole, under another name."""
    present = await asyncio.to_thread(directory.check_ownership, handle.store, handle.workspace)
    had_session = present and await _clear(handle, archive, force)
    if archive and not had_session:
        handle.notify("There was no session to archive.")
    await asyncio.to_thread(handle.lock_store)
    if (await asyncio.to_thread(shutil.disk_usage, handle.store.path)).free < _AMPLE_BYTES:
        await remove_old_stores(handle)  # Usually that waits for the new baseline, which here may need their room.
    return await asyncio.to_thread(lambda: directory.create(handle.store, handle.workspace, handle.room.sample()))


async def _clear(handle: Workspace, archive: Path | None, force: bool) -> bool:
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
        from diffwalker.lifecycle.archive import write_archive

        await write_archive(handle, archive)
    if old.undelivered and not force:
        raise _refusal(old.undelivered)
    if handle.settings.keep_archives and (old.info.changes or old.annotations):
        from diffwalker.lifecycle.archive import keep_archive

        await keep_archive(handle)
    if old.drafts:
        saved = await asyncio.to_thread(rescue_notes, handle.workspace, old.drafts)
        handle.notify(f"Saved {count(len(old.drafts), 'unsent draft')} to {saved}")
    if old.undelivered:
        saved = await asyncio.to_thread(rescue_notes, handle.workspace, old.undelivered)
        places = ", ".join(note.target.place for note in old.undelivered)
        lost = f"Data loss (--force): {count(len(old.undelivered), 'note')} will never be delivered ({places})."
        handle.notify(f"{lost} The text is in {saved}")
    is_full = (await asyncio.to_thread(shutil.disk_usage, handle.store.path)).free < _NEARLY_FULL_BYTES
    grace_ms = 0 if is_full else handle.settings.reset_grace_ms
    handle.just_cleared = await asyncio.to_thread(retired.retire, handle.store, handle.workspace, "cleared", grace_ms)
    cleared = f"{count(old.info.changes, 'change')}, {count(old.annotations, 'note')}."
    if old.open_threads and handle.settings.always_on:
        cleared += f" {count(old.open_threads, 'open thread')} will go on in the new one."
    elif old.open_threads:
        cleared += f" That includes {count(old.open_threads, 'open thread')}."
    if not (old.info.changes or old.annotations or is_full):
        return True
    handle.notify(f"Cleared the previous session: {cleared}")
    if is_full and handle.settings.reset_grace_ms:
        handle.notify("The disk is full and the new session needs the room, so that cannot be taken back.")
    elif grace_ms and old.info.changes:
        offer = f"For {_duration(grace_ms)}, `diffwalker watch undo-reset` brings it back."
        handle.events.publish(Notice(offer, action="undo_reset"))
    return True


async def _set_corrupt_aside(handle: Workspace, archive: Path | None, error: CorruptStoreError) -> None:
    if archive:
        from diffwalker.lifecycle.archive import write_archive

        await write_archive(handle, archive)
        await asyncio.to_thread(retired.retire, handle.store, handle.workspace, "deleting")
        handle.notify(f"{error.cause} Starting afresh.")
    else:
        aside = await asyncio.to_thread(retired.retire, handle.store, handle.workspace, "corrupt")
        handle.notify(f"{error.cause} It was moved to {aside}; starting afresh.")


def _duration(milliseconds: int) -> str:
    seconds = milliseconds // 1000
    return count(seconds // 60, "minute") if seconds >= 120 else count(seconds, "second")


async def _old_session(handle: Workspace) -> OldSession:
    async with open_session(handle, holding_lock=True) as session:
        annotations = await session.notes.all()
        undelivered = []
        if annotations:
            undelivered = await session.notes.deliver(retry=True)
            await session.notes.collect()
        if handle.settings.always_on and session.origins:
            await session.origins.catch_up()
        info, drafts = await session.journal.info(), await session.notes.drafts()
        return OldSession(info, len(annotations), sum(note.is_open for note in annotations), undelivered, drafts)


def _refusal(undelivered: list[Note]) -> WalkError:
    reasons = "".join(f"\n  {note.target.place}: {note.error or note.status}" for note in undelivered)
    return WalkError(
        f"Nothing was reset: {count(len(undelivered), 'note')} could not be delivered.{reasons}\n",
        "Keep the session with --resume, try again with `diffwalker annotations --retry`, or drop them with --force.",
    )


# Taking a reset back


async def undo_reset(handle: Workspace) -> None:
    """Bring back the latest cleared session that has any change. Empty ones come of starting `walk` once more."""
    candidates = await asyncio.to_thread(cleared_stores, handle)
    if not candidates:
        raise NothingClearedError(handle)
    with_changes = [path for path in candidates if await asyncio.to_thread(directory.count_changes, Store(path))]
    earlier = (with_changes or candidates)[-1]
    await asyncio.to_thread(directory.check_journal, Store(earlier))
    await _rescue_notes_on_imported_changes(handle)
    since = await asyncio.to_thread(_bring_back, handle, earlier)
    for skipped in candidates[candidates.index(earlier) + 1 :]:
        await asyncio.to_thread(retired.give_up, skipped)
    changes = await asyncio.to_thread(directory.count_changes, handle.store)
    added = f", {since:,} of them recorded since the reset" if since else ""
    handle.notify(f"Brought back the cleared session: {count(changes, 'change')}{added}.")


def _bring_back(handle: Workspace, earlier: Path) -> int:
    """Put a cleared store in the current one's place. Returns how many recorded changes it gained from it. Blocking."""
    store, workspace = handle.store, handle.workspace
    later, changes, recorded = None, 0, 0
    if directory.check_ownership(store, workspace):
        try:
            changes = directory.count_changes(store) if directory.check_journal(store, thorough=True) else 0
            if changes:  # Those that it took from git's history are not joined.
                recorded = directory.count_changes(store, after=joining.last_imported_change(store))
            later = retired.retire(store, workspace, "undone")
        except CorruptStoreError as error:
            log.warning("The store that gives way is kept as corrupt: %s", error)
            retired.retire(store, workspace, "corrupt")
    elif store.path.exists():
        retired.retire(store, workspace, "deleting")
    try:
        retired.put_back(earlier, store)
        handle.lock_store()
        if later and changes:
            _join(handle, Store(later))
    except (OSError, sqlite3.Error):
        if later:  # Leave both sessions as they were.
            if not earlier.exists() and store.path.exists():
                store.path.rename(earlier)
            retired.put_back(later, store)
            handle.lock_store()
        raise
    if later:
        retired.give_up(later)
    return recorded


def revert_reset(handle: Workspace, earlier: Path) -> None:
    """Put a cleared store back in place of one that never got its baseline. It works on a full disk. Blocking."""
    if handle.store.path.exists():
        handle.lock_store()  # Refuses if the folder has become somebody else's.
        retired.remove(retired.retire(handle.store, handle.workspace, "deleting"))
    retired.put_back(earlier, handle.store)
    handle.lock_store()


def finish_interrupted_undo_reset(handle: Workspace) -> None:
    """Complete what an undo that was killed had begun, or revert it if it had moved only one store. Blocking."""
    for later in retired.find(handle.store.path.parent, handle.workspace, "undone"):
        if not directory.check_ownership(handle.store, handle.workspace):
            retired.put_back(later, handle.store)
            handle.lock_store()
            continue
        if directory.check_journal(Store(later)) and directory.count_changes(Store(later)):
            _join(handle, Store(later))
        retired.give_up(later)


def _join(handle: Workspace, later: Store) -> None:
    newer, older = directory.check_journal(later), directory.check_journal(handle.store)
    assert newer is not None and older is not None
    joining.join(handle.store, later)
    try:
        move_notes(newer.session_id, older.session_id)
    except (sqlite3.Error, OSError, WalkError) as error:
        log.warning("Unread notes stay with the session that was joined, where `inbox` shows them: %s", error)


async def _rescue_notes_on_imported_changes(handle: Workspace) -> None:
    """Changes that the newer session took from git's history are not joined, so their notes would have no place."""
    try:
        if not await asyncio.to_thread(session_id_at, handle):
            return
    except CorruptStoreError as error:
        log.warning("The newer session has no notes that can be read: %s", error)
        return
    if not (last := await asyncio.to_thread(joining.last_imported_change, handle.store)):
        return
    async with open_session(handle, holding_lock=True) as session:
        await session.notes.deliver(retry=True)
        written: list[Note | Draft] = [*await session.notes.all(), *await session.notes.drafts()]
    if unplaced := [note for note in written if note.target.seq <= last]:
        saved = await asyncio.to_thread(rescue_notes, handle.workspace, unplaced)
        handle.notify(f"Saved {count(len(unplaced), 'note')} on changes from before the reset to {saved}")


# Cleared stores


def cleared_stores(handle: Workspace) -> list[Path]:
    """This workspace's cleared stores that can still be brought back, oldest first. Blocking."""
    found = retired.find(handle.store.path.parent, handle.workspace, "cleared")
    return [path for path in found if retired.seconds_left(path, handle.settings.reset_grace_ms) > 0]


async def remove_old_stores(handle: Workspace) -> None:
    """Remove the stores whose time is up: this workspace's, and any in the usual folder."""
    for path in await asyncio.to_thread(stores_to_remove, handle):
        for part in await asyncio.to_thread(retired.removal_steps, path):
            await asyncio.to_thread(retired.remove, part)


def stores_to_remove(handle: Workspace) -> list[Path]:
    """Give up the cleared stores that have expired, and list all that are given up. Blocking."""
    beside, usual = handle.store.path.parent, Path(watch_path("workspaces"))
    for path in retired.find(beside, handle.workspace, "cleared"):
        if retired.seconds_left(path, handle.settings.reset_grace_ms) <= 0:
            retired.give_up(path)
    for path in retired.find(usual, None, "cleared"):
        if retired.seconds_left(path) <= 0:
            retired.give_up(path)
    return sorted({*retired.find(beside, handle.workspace, "deleting"), *retired.find(usual, None, "deleting")})
