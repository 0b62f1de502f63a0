"""`diffwalker restore`: bringing back a recorded version of a file."""

import hashlib
import shutil
import sqlite3
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from diffwalker.errors import WalkError
from diffwalker.model.changes import Change, Head, Version, same_state
from diffwalker.model.status import WriterStatus
from diffwalker.rooms.builtin.activity import EDIT, Activity
from diffwalker.rooms.builtin.database import open_room
from diffwalker.rooms.room import operator_id
from diffwalker.session.control import UnresponsiveError, ask_writer, writing_briefly
from diffwalker.session.rescue import rescue_path
from diffwalker.session.session import Session, open_session
from diffwalker.session.start import StartOptions
from diffwalker.session.workspace import WorkspaceHandle
from diffwalker.store.blobs import flush
from diffwalker.workspace.classify import Classifier
from diffwalker.workspace.reading import FileReader, Snapshot
from diffwalker.workspace.writing import check_inside, put_file


class Step(NamedTuple):
    """Make `path` hold `wanted`, or not exist."""

    path: str
    wanted: Version | None


def steps_for(change: Change, after: bool) -> list[Step]:
    """Writing comes before removing, so that a crash in between loses nothing."""
    if after:
        return [Step(change.path, change.after)]
    if change.rename_from:
        return [Step(change.rename_from, change.before), Step(change.path, None)]
    return [Step(change.path, change.before)]


def _is_recorded(found: Snapshot, head: Head | None) -> bool:
    if head is None:
        return found.outcome == "absent"
    return found.version is not None and same_state(found.version, head.version)


async def restore(handle: WorkspaceHandle, seq: int, after: bool, force: bool) -> None:
    async with handle.session_lock(), open_session(handle, holding_lock=True) as session:
        restoration = _Restoration(handle, session, await session.timeline.change(seq), after)
        await restoration.check(force)
        if not (writer := await handle.settled_status()).alive:
            async with writing_briefly(handle, StartOptions(resume=True)):
                restoration.carry_out()
            return
        restoration.carry_out()
    await _see_it_recorded(handle, writer)


async def _see_it_recorded(handle: WorkspaceHandle, writer: WriterStatus) -> None:
    try:
        while await ask_writer(handle, writer, "sync") is None:
            async with handle.session_lock():
                if not (writer := await handle.settled_status()).alive:
                    async with writing_briefly(handle, StartOptions(resume=True)):
                        return
    except UnresponsiveError as error:
        handle.notify(f"That is not in the journal yet. {error}")


class _Restoration:
    def __init__(self, handle: WorkspaceHandle, session: Session, change: Change, after: bool) -> None:
        self._handle = handle
        self._session = session
        self._change = change
        self._steps = steps_for(change, after)
        self._when = f"{'after' if after else 'before'} change {change.seq}"
        self._found: dict[str, Snapshot] = {}
        self._bodies: dict[str, bytes] = {}
        self._unrecorded: list[str] = []

    def _read(self, path: str) -> Snapshot:
        return FileReader(str(self._handle.workspace), Classifier(self._handle.settings)).read(path)[0]

    def _is_plain_move(self) -> bool:
        """Undoing a rename needs no stored body while the file still has the same bytes."""
        return len(self._steps) == 2 and same_state(self._found[self._change.path].version, self._change.before)

    async def check(self, force: bool) -> None:
        for path, _ in self._steps:
            check_inside(self._handle.workspace, path)
            self._found[path] = self._read(path)
        for path, wanted in self._steps:
            if wanted and not self._is_plain_move():
                self._bodies[path] = self._body(path, wanted)
        heads = await self._session.journal.heads()
        for path, found in self._found.items():
            if not (recorded := _is_recorded(found, heads.get(path))) and not force:
                raise WalkError(
                    f"{path} is not the journal's latest version of it, so restoring could lose work.",
                    "With --force, a copy of it is kept first.",
                )
            recoverable = recorded and found.version and (found.version.stored or self._is_leaving_whole(path))
            if found.outcome != "absent" and not recoverable:
                self._unrecorded.append(path)

    def _body(self, path: str, wanted: Version) -> bytes:
        if not wanted.stored:
            raise WalkError(
                f"Only the hash of {path} {self._when} was kept, so it cannot be restored.",
                "`source_extensions_extra` and `max_blob_bytes` decide which bodies are stored.",
            )
        body = self._session.journal.blobs.read(wanted)
        if hashlib.sha256(body).hexdigest() != wanted.sha256:
            raise WalkError(
                f"The stored copy of {path} {self._when} is damaged, so nothing was restored.",
                "`diffwalker doctor` checks the store.",
            )
        return body

    def _is_leaving_whole(self, path: str) -> bool:
        return path == self._change.path and self._is_plain_move()

    def carry_out(self) -> None:
        handle, root = self._handle, self._handle.workspace
        for path, found in self._found.items():
            check_inside(root, path)
            now = self._read(path)
            if (now.outcome, now.version) != (found.outcome, found.version):
                raise WalkError(f"{path} changed just now, so nothing was restored.", "Look at it and try again.")
        for path in self._unrecorded:
            copy = Path(shutil.copy2(root / path, rescue_path(Path(path).name), follow_symlinks=False))
            if not copy.is_symlink():
                flush(copy)
            flush(copy.parent)
            handle.notify(f"Kept a copy of {path} at {copy}")
        with as_operator(root, "restore", [step.path for step in self._steps]):
            if self._is_plain_move():
                (root / self._steps[0].path).parent.mkdir(parents=True, exist_ok=True)
                (root / self._change.path).replace(root / self._steps[0].path)
                handle.notify(f"Moved {self._change.path} back to {self._steps[0].path}.")
                return
            for path, wanted in self._steps:
                found = self._found[path]
                if same_state(found.version, wanted) and (wanted or found.outcome == "absent"):
                    handle.notify(f"{path} is already as it was {self._when}.")
                elif wanted:
                    put_file(root / path, self._bodies[path], wanted.mode)
                    handle.notify(f"Restored {path} as it was {self._when}.")
                else:
                    (root / path).unlink()
                    handle.notify(f"Deleted {path}, which did not exist {self._when}.")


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
