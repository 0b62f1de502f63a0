"""Telling the built-in room of the operator's own edits, so that no agent is credited with them."""

import asyncio
import logging
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager
from pathlib import Path
from typing import TypeVar

from diffwalker.errors import WalkError
from diffwalker.rooms.builtin.database import open_room
from diffwalker.rooms.builtin.operator import begin_operator_edit, end_operator_edit

_Result = TypeVar("_Result")

log = logging.getLogger(__name__)


@asynccontextmanager
async def as_operator(workspace: Path, paths: list[str]) -> AsyncIterator[None]:
    """Have what is written to these files within the block recorded as the operator's."""
    stack = ExitStack()
    await asyncio.to_thread(stack.enter_context, operator_edit(workspace, paths))
    try:
        yield
    finally:
        await asyncio.to_thread(stack.close)


@contextmanager
def operator_edit(workspace: Path, paths: list[str], title: str | None = None) -> Iterator[None]:
    """The same, blocking. With a `title`, the changes are a turn of that name."""
    call_id = in_room(lambda room: begin_operator_edit(room, str(workspace), paths, title))
    try:
        yield
    finally:
        if call_id:
            in_room(lambda room: end_operator_edit(room, str(workspace), paths, call_id))


def in_room(work: Callable[[sqlite3.Connection], _Result]) -> _Result | None:
    """None if the room cannot be used, which is not worth failing an edit for. Blocking."""
    try:
        with closing(open_room(timeout=1)) as room:
            room.execute("PRAGMA synchronous = NORMAL")
            return work(room)
    except (sqlite3.Error, OSError, WalkError) as error:
        log.warning("The built-in room cannot be used: %s", error)
        return None
