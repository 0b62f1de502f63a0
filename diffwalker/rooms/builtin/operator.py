"""What the built-in room is told when the operator writes files through diffwalker. Blocking."""

import logging
import sqlite3
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TypeVar

from diffwalker.base.database import Transaction, storable
from diffwalker.base.errors import WalkError
from diffwalker.rooms.builtin.activity import EDIT, Activity
from diffwalker.rooms.builtin.database import open_room
from diffwalker.rooms.builtin.mailbox import NOTICE, Mailbox, Message
from diffwalker.rooms.room import operator_id

_Result = TypeVar("_Result")

log = logging.getLogger(__name__)


@contextmanager
def operator_edit(workspace: Path, paths: list[str], title: str | None = None) -> Iterator[None]:
    """Have what a block writes to these files recorded as the operator's, and with a `title` as a turn of that name."""
    call_id = in_room(lambda room: _begin_edit(room, str(workspace), paths, title))
    try:
        yield
    finally:
        if call_id:
            in_room(lambda room: _end_edit(room, str(workspace), paths, call_id))


def in_room(work: Callable[[sqlite3.Connection], _Result]) -> _Result | None:
    """Do some work in the room. None if the room cannot be used, which is not worth failing an edit for. Blocking."""
    try:
        with closing(open_room(timeout=1)) as room:
            room.execute("PRAGMA synchronous = NORMAL")
            return work(room)
    except (sqlite3.Error, OSError, WalkError) as error:
        log.warning("The built-in room cannot be used: %s", error)
        return None


def _begin_edit(room: sqlite3.Connection, workspace: str, paths: list[str], title: str | None) -> str:
    """Open a tool call that names these files, so that the operator is credited with their changes. Returns its id.

    With a `title` the call is a turn of its own. The operator does not become a member, who could be sent notes.
    """
    call_id, now = f"operator-{uuid.uuid4().hex[:8]}", time.time()
    with Transaction(room):
        Activity(room, workspace, operator_id(), now).begin_call(call_id, EDIT, paths)
        if title is not None:
            turn = room.execute(
                "INSERT INTO turns (workspace, agent_id, title, started_at) VALUES (?, ?, ?, ?)",
                (storable(workspace), storable(operator_id()), storable(title), now),
            )
            room.execute(
                "UPDATE tool_calls SET turn_id = ? WHERE call_id = ? AND ended_at IS NULL", (turn.lastrowid, call_id)
            )
    return call_id


def _end_edit(room: sqlite3.Connection, workspace: str, paths: list[str], call_id: str) -> None:
    Activity(room, workspace, operator_id(), time.time()).end_call(call_id, EDIT, paths)


def post_notice(room: sqlite3.Connection, workspace: str, session_id: str, agent_id: str, text: str) -> None:
    """Leave an agent a fact to read with its next step. It wakes nobody."""
    notice = Message(f"{NOTICE}{uuid.uuid4().hex[:12]}", agent_id, text, {"kind": "notice"}, 0)
    mailbox = Mailbox(room, workspace)
    with Transaction(room):
        mailbox.post(notice, session_id, pinned=True, now=time.time())
        mailbox.claim_wake(notice.id)
