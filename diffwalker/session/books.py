"""A session's journal, notebook and courier, opened together."""

from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NamedTuple

from diffwalker.errors import StoreResetError, WalkError
from diffwalker.model.changes import Change
from diffwalker.notes.sender import NoteSender
from diffwalker.session.failures import EXPECTED
from diffwalker.session.site import Site
from diffwalker.store.directory import check_journal, check_ownership
from diffwalker.store.journal import Journal
from diffwalker.store.notes import NoteStore


class NoSessionError(WalkError):
    def __init__(self, site: Site) -> None:
        super().__init__(f"{site.workspace} has no session.", "Start one with `walk` or `diffwalker watch start`.")


class Books(NamedTuple):
    """An archive has no courier."""

    session_id: str
    journal: Journal
    notebook: NoteStore
    courier: NoteSender | None

    async def change(self, seq: int) -> Change:
        if (change := await self.journal.change(seq)) is None:
            raise WalkError(f"This session has no change {seq}.", "`diffwalker log` lists its changes.")
        return change


def session_id_at(site: Site) -> str | None:
    found = check_ownership(site.store, site.workspace) and check_journal(site.store)
    return found.session_id if found else None


@asynccontextmanager
async def open_books(
    site: Site, on_change: Callable[[], None] = lambda: None, holding_gate: bool = False
) -> AsyncIterator[Books]:
    gate = None if holding_gate else site.gate_name
    try:
        session_id, journal, notebook = await _open(site, gate)
    except EXPECTED:
        if holding_gate:
            raise
        async with site.gate():  # We may have met a reset half done.
            session_id, journal, notebook = await _open(site, gate)
    async with AsyncExitStack() as stack:
        stack.push_async_callback(notebook.close)
        stack.push_async_callback(journal.close)
        courier = NoteSender(site.link, notebook, site.settings, site.workspace, session_id, on_change)
        yield Books(session_id, journal, notebook, courier)


async def _open(site: Site, gate: str | None) -> tuple[str, Journal, NoteStore]:
    if (session_id := session_id_at(site)) is None:
        raise NoSessionError(site)
    async with AsyncExitStack() as on_failure:
        notebook = await NoteStore.open(site.store, gate)
        on_failure.push_async_callback(notebook.close)
        journal = await Journal.open(site.store)
        on_failure.push_async_callback(journal.close)
        if session_id_at(site) != session_id:  # Otherwise both are surely that session's.
            raise StoreResetError
        on_failure.pop_all()
    return session_id, journal, notebook
