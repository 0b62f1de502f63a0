"""Which room a workspace is in right now, and who holds its stick."""

import os
import sqlite3
import time
from pathlib import Path

from diffwalker.database import CommitWatcher
from diffwalker.model.status import RoomState
from diffwalker.rooms.room import LOCAL
from diffwalker.rooms.stick import database as stick_db
from diffwalker.rooms.stick.locate import Repository, candidates, pinned_room

BUILT_IN = RoomState("local", LOCAL)

# A lease runs out and a process dies without a word to the database.
_RECHECK_SECONDS = 1.0
_FIRST_READ_SECONDS = 2.0


class CurrentRoom:
    def __init__(self, workspace: Path, folder: Path, named: str | None) -> None:
        """`folder` is where the operator started. `named` is `--room` or TT_ROOM, and overrides the path rules."""
        self.workspace = workspace
        self.named_missing = False
        self._folder = folder
        self._named = (named or "").strip()
        self._path = stick_db.database_path()
        self._pulse = CommitWatcher(self._path)
        self._inode: int | None = None
        self._state = BUILT_IN
        self._row: stick_db.StickRoomRow | None = None
        self._recheck_at = 0.0
        self._moved()
        self._refresh(_FIRST_READ_SECONDS)

    def sample(self) -> RoomState:
        """Never waits and never raises. While the database is busy, the last state stands."""
        if self._moved() or time.monotonic() >= self._recheck_at:
            self._refresh(0)
        return self._state

    @property
    def joined(self) -> bool:
        """Whether we are a member of the Talking Stick room, which we mean to be only while sending."""
        return self._row is not None and self._row.joined

    def last_active_at(self) -> float | None:
        if self._row is None:
            return None
        return max((member.last_seen_at for member in self._row.members), default=0.0)

    def identity(self, agent_id: str, harness_session: str | None) -> str:
        """Talking Stick's name for an agent that hooks know as `agent_id`."""
        members = self._row.members if self._row and harness_session else ()
        same = [member for member in members if member.harness_session == harness_session]
        return max(same, key=lambda member: member.last_seen_at).agent_id if same else agent_id

    def close(self) -> None:
        self._pulse.close()

    def _moved(self) -> bool:
        try:
            inode = os.stat(self._path).st_ino
        except OSError:
            inode = None
        replaced, self._inode = inode != self._inode, inode
        if replaced:
            self._pulse.close()
        return (inode is not None and self._pulse.changed()) or replaced

    def _refresh(self, timeout: float) -> None:
        try:
            self._row, shared = self._read(timeout) if self._inode is not None else (None, False)
        except (sqlite3.Error, OSError, ValueError) as error:
            if getattr(error, "sqlite_errorcode", None) not in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
                self._recheck_at = 0.0
                return
            self._row, shared = None, False
        self._recheck_at = time.monotonic() + _RECHECK_SECONDS
        self.named_missing = self._row is None and self._named not in ("", LOCAL)
        if row := self._row:
            self._state = RoomState("talking-stick", row.room_id, row.owner, row.turn_id, row.event_seq, shared)
        else:
            self._state = BUILT_IN

    def _read(self, timeout: float) -> tuple[stick_db.StickRoomRow | None, bool]:
        with stick_db.reading(timeout) as database:
            rooms, schema = database.open_rooms(), database.schema()
            repository = Repository.around(self._folder)
            if self._named:
                room_id = pinned_room(self._named, rooms, self._folder, repository)
            else:
                paths = candidates(self._folder, repository, schema)
                room_id = next((rooms[path] for path in paths if path in rooms), None)
            row = database.room(room_id, time.time()) if room_id else None
        return row, bool(row and repository and repository.shares(row.path, schema))
