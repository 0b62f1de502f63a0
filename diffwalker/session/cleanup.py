"""Giving back disk space that no session uses."""

import asyncio
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from diffwalker.paths import watch_path
from diffwalker.rooms.builtin.database import forget_workspace, open_room
from diffwalker.session.control import ask_writer
from diffwalker.session.locate import handle_of
from diffwalker.session.session import open_session
from diffwalker.session.workspace import WorkspaceHandle
from diffwalker.store import directory


class StoreSweep(NamedTuple):
    removed: list[Path]
    cleared_rows: int
    kept: list[Path]  # Stores that hold a session's only record, though its folder is gone or its journal corrupt.
    stuck: list[Path]  # Abandoned, but we could not remove them.


async def collect_blobs(handle: WorkspaceHandle) -> tuple[int, int]:
    """A live writer does it itself: only it knows which blobs are about to get their rows."""
    while True:
        async with handle.session_lock():
            if not (status := await handle.settled_status()).alive:
                async with open_session(handle, holding_lock=True) as session:
                    wanted = await session.journal.stored_digests()
                    return await asyncio.to_thread(session.journal.blobs.remove_all_but, wanted)
        if answer := await ask_writer(handle, status, "gc"):
            return answer["blobs"], answer["bytes"]


async def collect_stores(here: WorkspaceHandle) -> StoreSweep:
    home = Path(watch_path("workspaces"))
    retired, kept = set(directory.retired_stores(home, None)), set(directory.retired_stores(home, None, "corrupt"))
    cleared = 0
    for listed in here.registry.all():
        handle = handle_of(listed, here.registry, here.settings)
        retired.update(directory.retired_stores(listed.store.path.parent, listed.workspace))
        kept.update(directory.retired_stores(listed.store.path.parent, listed.workspace, "corrupt"))
        async with handle.session_lock():
            status, found = handle.writer_status(), here.registry.find(listed.workspace)
            if status.alive or found is None:
                continue
            if not found.store.path.exists():
                here.registry.forget(found.workspace)
                with closing(open_room()) as room:
                    forget_workspace(room, str(found.workspace))
                cleared += 1
                continue
            if found.lease:
                reason = "quit" if status.reason is None or status.reason == "killed" else status.reason
                here.registry.end_lease(found.workspace, reason, status.detail)
                cleared += 1
            if not found.workspace.exists():
                kept.add(found.store.path)
    for path in retired:
        await asyncio.to_thread(directory.remove, path)
    stuck = {path for path in retired if path.exists()}
    return StoreSweep(sorted(retired - stuck), cleared, sorted(kept), sorted(stuck))
