"""Crediting the operator with an edit, for callers that are not on the loop."""

import sqlite3
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from diffwalker.errors import WalkError
from diffwalker.rooms.builtin.activity import EDIT, Activity
from diffwalker.rooms.builtin.database import open_room
from diffwalker.rooms.room import operator_id


@contextmanager
def as_operator(workspace: Path, tool: str, paths: list[str]) -> Iterator[None]:
    call_id = f"{tool}-{uuid.uuid4().hex[:8]}"

    def report(ending: bool) -> None:
        # Credit is not worth failing the edit for.
        with suppress(sqlite3.Error, OSError, WalkError), closing(open_room(timeout=1)) as room:
            activity = Activity(room, str(workspace), operator_id(), time.time())
            (activity.end_call if ending else activity.begin_call)(call_id, EDIT, paths)

    report(ending=False)
    try:
        yield
    finally:
        report(ending=True)
