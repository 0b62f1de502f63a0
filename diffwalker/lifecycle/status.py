"""Reports on whether workspaces are being recorded, by whom and into what."""

import asyncio
import time
from contextlib import suppress
from typing import Any

from diffwalker.agents.always_on import why_not_automatic
from diffwalker.agents.events import HARNESSES
from diffwalker.base.errors import WalkError
from diffwalker.base.explain_errors import EXPECTED, in_words
from diffwalker.base.process import usage_of
from diffwalker.context.tracker import read_context
from diffwalker.lifecycle.locate import handle_of
from diffwalker.model.status import SessionInfo
from diffwalker.rooms.builtin.database import Unrecorded, unrecorded_in
from diffwalker.store.directory import check_journal, check_ownership
from diffwalker.store.journal import Journal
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


def missed_work(handle: Workspace) -> WalkError | None:
    """What to tell the operator if an agent has worked here since the last recorder. Blocking."""
    found = unrecorded_in(str(handle.workspace))
    if found is None or handle.writer_status().alive:
        return None
    who = HARNESSES.get(found.harness, "An agent")
    cause = f"{who} worked here at {time.strftime('%Y-%m-%d %H:%M', time.localtime(found.seen_at))}"
    return WalkError(f"{cause}: its hooks are firing, and nothing records", _how_to_record(handle, found))


def _how_to_record(handle: Workspace, found: Unrecorded) -> str:
    has_session = handle.store.manifest.exists()
    walk = handle.resume_command() if has_session else "walk"
    if not handle.settings.always_on:
        return f"Keep `{walk}` open, or run `diffwalker setup --always-on` to record with no pane."
    if reason := why_not_automatic(str(handle.workspace), has_session):
        return f"`always_on` does not apply: {reason}. `{walk}` records it."
    if found.failure:
        return f"The recorder that its hook started gave up. {found.failure}"
    return (
        f"`always_on` starts a recorder at its next step, if it has the same settings as this shell. Or run `{walk}`."
    )


async def _report(handle: Workspace, tolerant: bool) -> dict[str, Any]:
    """The report on one workspace. A `tolerant` one gives a store that cannot be opened as its problem."""
    writer, room = await asyncio.to_thread(handle.writer_status), await handle.sample_room()
    context = await asyncio.to_thread(read_context, handle.registry, handle.workspace, handle.settings)
    memory, processor = await asyncio.to_thread(usage_of, writer.pid) if writer.pid else (None, None)
    try:
        missed = await asyncio.to_thread(missed_work, handle)
    except EXPECTED:  # `doctor` tells of a room that cannot be read.
        missed = None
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
        "automatic": writer.automatic,
        "memory_bytes": memory,
        "cpu_seconds": processor,
        "unrecorded": missed and f"{missed.cause}. {missed.remedy}",
    }
    try:
        info = await _session_info(handle)
    except EXPECTED as error:
        if not tolerant:
            raise
        return report | {"state": "stopped", "store": str(handle.store.path), "problem": str(in_words(error))}
    if info is None:
        return report
    return report | {
        "state": writer.health.state if writer.alive else "stopped",
        "session_id": info.session_id,
        "store": str(handle.store.path),
        "files": info.files if info.baseline_files is not None else writer.health.done,
        "changes": info.changes,
        "skipped": info.skipped,
        "store_bytes": await asyncio.to_thread(handle.store.size),
    }


async def _session_info(handle: Workspace) -> SessionInfo | None:
    """Reads the journal alone, since opening a whole session would double the time that the command takes."""

    async def read() -> SessionInfo | None:
        store = handle.store
        if not await asyncio.to_thread(lambda: check_ownership(store, handle.workspace) and check_journal(store)):
            return None
        journal = await Journal.open(store)
        try:
            return await journal.info()
        finally:
            await journal.close()

    with suppress(*EXPECTED):
        if info := await read():
            return info
    async with handle.session_lock():  # We may have met a reset half done.
        return await read()
