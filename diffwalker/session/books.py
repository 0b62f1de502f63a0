"""A session's journal, notebook and courier, opened together."""

from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NamedTuple

from diffwalker.delivery.courier import Courier
from diffwalker.errors import WalkError
from diffwalker.model import Change
from diffwalker.session.site import Site
from diffwalker.store.directory import check_journal, check_ownership
from diffwalker.store.journal import Journal
from diffwalker.store.notebook import Notebook


class NoSessionError(WalkError):
    def __init__(self, site: Site) -> None:
        super().__init__(f"{site.workspace} has no session.", "Start one with `walk` or `diffwalker watch start`.")


class Books(NamedTuple):
    """An archive has no courier."""

    session_id: str
    journal: Journal
    notebook: Notebook
    courier: Courier | None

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
    async with AsyncExitStack() as stack:
        async with AsyncExitStack() as opening:
            if not holding_gate and session_id_at(site) is None:
                await opening.enter_async_context(site.gate())  # It may be in the middle of a reset.
            if session_id_at(site) is None:
                raise NoSessionError(site)
            # In this order, a reset in between shows as `was_reset`.
            notebook = await Notebook.open(site.store, None if holding_gate else site.gate_name)
            stack.push_async_callback(notebook.close)
            journal = await Journal.open(site.store)
            stack.push_async_callback(journal.close)
        session_id = (await journal.info()).session_id
        yield Books(
            session_id,
            journal,
            notebook,
            Courier(site.link, notebook, site.settings, site.workspace, session_id, on_change),
        )
