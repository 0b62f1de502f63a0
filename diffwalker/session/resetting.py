"""Starting a session afresh without losing a word that the operator wrote. It needs the gate and the lease."""

import asyncio
import shutil
from pathlib import Path
from typing import NamedTuple

from diffwalker.errors import CorruptStoreError, WalkError
from diffwalker.model.notes import Draft, Note
from diffwalker.model.status import SessionInfo
from diffwalker.session.archiving import keep_archive, write_archive
from diffwalker.session.books import open_books
from diffwalker.session.rescue import rescue_notes
from diffwalker.session.site import Site
from diffwalker.store import directory
from diffwalker.text import count

_AMPLE_BYTES = 2 * 1024**3


class Leftovers(NamedTuple):
    """What the old session holds."""

    info: SessionInfo
    annotations: int
    undelivered: list[Note]
    drafts: list[Draft]


async def reset(site: Site, archive: Path | None, force: bool) -> directory.Identity:
    """Every step before the rename leaves the old session whole, and every step after it can be done again."""
    present = directory.check_ownership(site.store, site.workspace)
    if not (present and await _clear(site, archive, force)) and archive:
        site.tell("There was no session to archive.")
    folder = site.store.path.parent
    if folder.is_dir() and shutil.disk_usage(folder).free < _AMPLE_BYTES:
        await remove_old_stores(site)  # Usually that waits for the new baseline, which here may need their room.
    return await asyncio.to_thread(directory.create, site.store, site.workspace, site.link.sample())


async def remove_old_stores(site: Site) -> None:
    for retired in directory.retired_stores(site.store.path.parent, site.workspace):
        for part in await asyncio.to_thread(directory.removal_steps, retired):
            await asyncio.to_thread(directory.remove, part)


async def _clear(site: Site, archive: Path | None, force: bool) -> bool:
    """Returns whether the store held a session."""
    try:
        if await asyncio.to_thread(directory.check_journal, site.store, thorough=True) is None:
            directory.retire(site.store, site.workspace)
            return False
        with directory.reporting_damage(site.store):
            old = await _leftovers(site)
    except CorruptStoreError as error:
        if archive:
            await write_archive(site, archive)
        aside = directory.retire(site.store, site.workspace, "deleting" if archive else "corrupt")
        site.tell(f"{error.cause} " + ("Starting afresh." if archive else f"It was moved to {aside}; starting afresh."))
        return True
    if archive:
        await write_archive(site, archive)
    if old.undelivered and not force:
        raise _refusal(old.undelivered)
    if site.settings.keep_archives and (old.info.changes or old.annotations):
        await keep_archive(site)
    if old.drafts:
        site.tell(f"Saved {count(len(old.drafts), 'unsent draft')} to {rescue_notes(site.workspace, old.drafts)}")
    if old.undelivered:
        places = ", ".join(note.target.place for note in old.undelivered)
        lost = f"Data loss (--force): {count(len(old.undelivered), 'annotation')} will never be delivered ({places})."
        site.tell(f"{lost} The text is in {rescue_notes(site.workspace, old.undelivered)}")
    directory.retire(site.store, site.workspace)
    site.tell(
        f"Cleared the previous session: {count(old.info.changes, 'change')}, {count(old.annotations, 'annotation')}."
    )
    return True


async def _leftovers(site: Site) -> Leftovers:
    async with open_books(site, holding_gate=True) as books:
        assert books.courier is not None
        annotations = await books.notebook.annotations()
        undelivered = []
        if annotations:
            undelivered = await books.courier.flush(retry=True)
            await books.courier.collect()
        return Leftovers(await books.journal.info(), len(annotations), undelivered, await books.notebook.drafts())


def _refusal(undelivered: list[Note]) -> WalkError:
    reasons = "".join(f"\n  {note.target.place}: {note.error or note.status}" for note in undelivered)
    return WalkError(
        f"Nothing was reset: {count(len(undelivered), 'annotation')} could not be delivered.{reasons}\n",
        "Keep the session with --resume, try again with `diffwalker annotations --retry`, or drop them with --force.",
    )
