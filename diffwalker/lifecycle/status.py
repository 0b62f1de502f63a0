"""Reports on whether workspaces are being recorded, by whom and into what."""

import asyncio
from typing import Any

from diffwalker.base.explain_errors import EXPECTED, in_words
from diffwalker.context.tracker import read_context
from diffwalker.lifecycle.locate import handle_of
from diffwalker.session.session import NoSessionError, open_session
from diffwalker.workspace.workspace import Workspace


async def reports(here: Workspace, everywhere: bool) -> list[dict[str, Any]]:
    """The report on this workspace, or with `everywhere` on each registered one, as `watch status --json` has it."""
    if not everywhere:
        return [await _report(here, tolerant=False)]
    found = []
    for registered in await asyncio.to_thread(here.registry.all):
        handle = handle_of(registered, here.registry, here.settings)
        try:
            found.append(await _report(handle, tolerant=True))
        finally:
            handle.close_room()  # Not `close`, since the registry is shared with `here`.
    return found


async def _report(handle: Workspace, tolerant: bool) -> dict[str, Any]:
    """The report on one workspace. A `tolerant` one gives a store that cannot be opened as its problem."""
    writer, room = await asyncio.to_thread(handle.writer_status), await handle.sample_room()
    context = await asyncio.to_thread(read_context, handle.registry, handle.workspace, handle.settings)
    report: dict[str, Any] = {
        "state": "none",
        "pid": writer.pid,
        "session_id": None,
        "store": None,
        "files": 0,
        "changes": 0,
        "room": {"kind": room.kind, "id": room.room_id, "owner": room.owner},
        "workspace": str(handle.workspace),
        "context": context.as_json(),
        "context_label": context.label,
        "skipped": 0,
        "store_bytes": 0,
        "polling": writer.health.polling,
        "suspended": writer.silent,
        "stop_reason": writer.reason,
        "problem": writer.detail or writer.health.trouble,
    }
    try:
        async with open_session(handle) as session:
            info = await session.journal.info()
    except NoSessionError:
        return report
    except EXPECTED as error:
        if not tolerant:
            raise
        return report | {"state": "stopped", "store": str(handle.store.path), "problem": str(in_words(error))}
    return report | {
        "state": writer.health.state if writer.alive else "stopped",
        "session_id": info.session_id,
        "store": str(handle.store.path),
        "files": info.files if info.baseline_files is not None else writer.health.done,
        "changes": info.changes,
        "skipped": info.skipped,
        "store_bytes": await asyncio.to_thread(handle.store.size),
    }
