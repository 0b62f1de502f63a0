"""The frame around a command that works on the session which is already there."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from diffwalker.cli.output import say
from diffwalker.config import load_settings
from diffwalker.session.locate import existing_handle
from diffwalker.session.session import Session, open_session
from diffwalker.session.workspace import WorkspaceHandle

Result = TypeVar("Result")


def on_workspace(
    work: Callable[[WorkspaceHandle], Awaitable[Result]], room: str | None = None, store: Path | None = None
) -> Result:
    async def run() -> Result:
        with closing(existing_handle(load_settings(), room, store)) as handle:
            handle.notify = say
            return await work(handle)

    return asyncio.run(run())


def on_session(work: Callable[[WorkspaceHandle, Session], Awaitable[Result]]) -> Result:
    async def with_books(handle: WorkspaceHandle) -> Result:
        async with open_session(handle) as session:
            return await work(handle, session)

    return on_workspace(with_books)
