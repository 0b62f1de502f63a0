"""A session's journal, note_store and sender, opened together."""

from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NamedTuple

from diffwalker.errors import StoreResetError, WalkError
from diffwalker.model.changes import Change
from diffwalker.notes.sender import NoteSender
from diffwalker.session.failures import EXPECTED
from diffwalker.session.workspace import WorkspaceHandle
from diffwalker.store.directory import check_journal, check_ownership
from diffwalker.store.journal import Journal
from diffwalker.store.notes import NoteStore


class NoSessionError(WalkError):
    def __init__(self, handle: WorkspaceHandle) -> None:
        super().__init__(f"{handle.workspace} has no session.", "Start one with `walk` or `diffwalker watch start`.")


class Session(NamedTuple):
    """An archive has no sender."""

    session_id: str
    journal: Journal
    note_store: NoteStore
    sender: NoteSender | None

    async def change(self, seq: int) -> Change:
        if (change := await self.journal.change(seq)) is None:
            raise WalkError(f"This session has no change {seq}.", "`diffwalker log` lists its changes.")
        return change


def session_id_at(handle: WorkspaceHandle) -> str | None:
    found = check_ownership(handle.store, handle.workspace) and check_journal(handle.store)
    return found.session_id if found else None


@asynccontextmanager
async def open_session(
    handle: WorkspaceHandle, on_change: Callable[[], None] = lambda: None, holding_lock: bool = False
) -> AsyncIterator[Session]:
    gate = None if holding_lock else handle.session_lock_name
    try:
        session_id, journal, note_store = await _open(handle, gate)
    except EXPECTED:
        if holding_lock:
            raise
        async with handle.session_lock():  # We may have met a reset half done.
            session_id, journal, note_store = await _open(handle, gate)
    async with AsyncExitStack() as stack:
        stack.push_async_callback(note_store.close)
        stack.push_async_callback(journal.close)
        sender = NoteSender(handle.room, note_store, handle.settings, handle.workspace, session_id, on_change)
        yield Session(session_id, journal, note_store, sender)


async def _open(handle: WorkspaceHandle, gate: str | None) -> tuple[str, Journal, NoteStore]:
    if (session_id := session_id_at(handle)) is None:
        raise NoSessionError(handle)
    async with AsyncExitStack() as on_failure:
        note_store = await NoteStore.open(handle.store, gate)
        on_failure.push_async_callback(note_store.close)
        journal = await Journal.open(handle.store)
        on_failure.push_async_callback(journal.close)
        if session_id_at(handle) != session_id:  # Otherwise both are surely that session's.
            raise StoreResetError
        on_failure.pop_all()
    return session_id, journal, note_store
