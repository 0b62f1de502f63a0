"""Giving back disk space that no session uses."""

import asyncio
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from diffwalker.places import watch_path
from diffwalker.rooms.local_db import forget_workspace, open_room
from diffwalker.session.books import open_books
from diffwalker.session.locate import site_of
from diffwalker.session.requests import ask_writer
from diffwalker.session.site import Site
from diffwalker.store import directory
from diffwalker.store.layout import workspace_key


class StoreSweep(NamedTuple):
    removed: list[Path]
    cleared_rows: int
    kept: list[Path]  # Stores that hold a session's only record, though its folder is gone or its journal corrupt.


async def collect_blobs(site: Site) -> tuple[int, int]:
    """A live writer does it itself: only it knows which blobs are about to get their rows."""
    while True:
        async with site.gate():
            if not (status := site.writer_status()).alive:
                async with open_books(site, holding_gate=True) as books:
                    wanted = await books.journal.stored_digests()
                    return await asyncio.to_thread(books.journal.blobs.remove_all_but, wanted)
        if answer := await ask_writer(site, status, "gc"):
            return answer["blobs"], answer["bytes"]


async def collect_stores(here: Site) -> StoreSweep:
    home = Path(watch_path("workspaces"))
    retired, kept, cleared = set(directory.retired_stores(home)), sorted(home.glob("corrupt-*")), 0
    for found in here.registry.all():
        retired.update(directory.retired_stores(found.store.path.parent, workspace_key(found.workspace)))
        site = site_of(found, here.registry, here.settings)
        async with site.gate():
            if (status := site.writer_status()).alive:
                continue
            if not found.store.path.exists():
                here.registry.forget(found.workspace)
                with closing(open_room()) as room:
                    forget_workspace(room, str(found.workspace))
                cleared += 1
                continue
            if found.lease and status.reason == "killed":
                here.registry.end_lease(found.workspace, "quit")
                cleared += 1
            if not found.workspace.exists():
                kept.append(found.store.path)
    for path in retired:
        await asyncio.to_thread(directory.remove, path)
    return StoreSweep(sorted(path for path in retired if not path.exists()), cleared, kept)
