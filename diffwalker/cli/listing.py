"""Printing changes, a line each."""

import asyncio
from contextlib import closing

from diffwalker.cli.output import emit, say, warn
from diffwalker.database import CommitWatcher
from diffwalker.history.changeset import LETTERS
from diffwalker.history.filters import Filter
from diffwalker.history.wording import flags, size_of_change, titled
from diffwalker.model.changes import Change
from diffwalker.session.session import open_session
from diffwalker.session.workspace import WorkspaceHandle
from diffwalker.text import visible
from diffwalker.times import clock_time, to_iso

_POLL_SECONDS = 0.05


def change_json(change: Change) -> dict[str, object]:
    credit = change.attribution
    return {
        "seq": change.seq,
        "batch": change.batch.id,
        "at": to_iso(change.batch.closed_at),
        "path": change.path,
        "kind": change.kind,
        "rename_from": change.rename_from,
        "class": change.file_class,
        "added": change.added,
        "removed": change.removed,
        "before": change.before and change.before.sha256,
        "after": change.after and change.after.sha256,
        "source": change.batch.source,
        "attribution": credit.kind,
        "agent": credit.agent,
        "tool_call_id": credit.tool_call_id,
        "turn": credit.turn and credit.turn.number,
        "unsettled": change.unsettled,
        "possibly_renamed_from": change.similar_to,
        "undoes": change.undoes,
        "head_move": change.batch.head_move,
    }


def change_line(change: Change) -> str:
    name = titled(change.path, change.rename_from)
    turn = change.attribution.turn
    details = [
        size_of_change(change),
        change.attribution.label,
        *([f"turn {turn.number}"] if turn else []),
        *flags(change),
    ]
    return visible(
        f"{change.seq:>4}  {clock_time(change.batch.closed_at)}  {LETTERS[change.kind]} {name}  {' · '.join(details)}"
    )


async def print_log(handle: WorkspaceHandle, after: int, wanted: Filter, follow: bool, as_json: bool) -> None:
    after = min(after, 2**62)
    while True:
        async with open_session(handle) as session:
            with closing(CommitWatcher(str(handle.store.journal))) as pulse:
                while not session.note_store.was_reset:
                    if not follow or pulse.changed():
                        async for page in session.journal.pages(after):
                            after = page[-1].seq
                            for change in page:
                                if change.visible and wanted.admits(change):
                                    emit(change_json(change)) if as_json else say(change_line(change))
                    if not follow:
                        return
                    await asyncio.sleep(_POLL_SECONDS)
        warn("The session was reset; following the new one.")
        after = 0
