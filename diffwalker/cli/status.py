"""`watch status`."""

from typing import Any

from diffwalker.cli.output import emit, say
from diffwalker.context.tracker import read_context
from diffwalker.session.failures import EXPECTED, explained
from diffwalker.session.locate import handle_of
from diffwalker.session.session import NoSessionError, open_session
from diffwalker.session.workspace import WorkspaceHandle
from diffwalker.text import byte_size, count


async def print_status(here: WorkspaceHandle, everywhere: bool, as_json: bool) -> None:
    handles = (
        [handle_of(found, here.registry, here.settings) for found in here.registry.all()] if everywhere else [here]
    )
    if not handles and not as_json:
        say("No folder has a session. `walk` starts one.")
    for number, handle in enumerate(handles):
        report = await _report(handle, tolerant=everywhere)
        emit(report) if as_json else say("\n" * bool(number) + _described(report))


async def _report(handle: WorkspaceHandle, tolerant: bool) -> dict[str, Any]:
    writer, room = handle.writer_status(), handle.room.sample()
    context = read_context(handle.registry, handle.workspace, handle.settings)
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
        return report | {"state": "stopped", "store": str(handle.store.path), "problem": str(explained(error))}
    return report | {
        "state": writer.health.state if writer.alive else "stopped",
        "session_id": info.session_id,
        "store": str(handle.store.path),
        "files": info.files if info.baseline_files is not None else writer.health.done,
        "changes": info.changes,
        "skipped": info.skipped,
        "store_bytes": info.blob_bytes + handle.store.journal_bytes(),
    }


def _described(report: dict[str, Any]) -> str:
    if report["state"] == "none":
        return f"{report['workspace']} has no session. `walk` starts one."
    room, state = report["room"], report["state"]
    if report["pid"]:
        state += f" (pid {report['pid']}{', not responding' * report['suspended']})"
    elif report["stop_reason"] not in (None, "stopped"):
        state += f" ({report['stop_reason']})"
    skipped = f", {report['skipped']:,} skipped" * bool(report["skipped"])
    facts = {
        "workspace": report["workspace"],
        "context": report["context_label"],
        "state": state,
        "problem": report["problem"],
        "polling": report["polling"],
        "recorded": f"{count(report['changes'], 'change')} in {count(report['files'], 'file')}{skipped}",
        "room": "built-in" if room["kind"] == "local" else f"Talking Stick {room['id']}, {room['owner'] or 'no owner'}",
        "store": f"{report['store']} ({byte_size(report['store_bytes'])})",
    }
    return "\n".join(f"{name:<10} {value}" for name, value in facts.items() if value)
