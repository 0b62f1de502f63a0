"""Which room a workspace is in right now, and who holds its stick."""

import logging
import os
import sqlite3
import threading
import time
from pathlib import Path

from diffwalker.base.database import CommitWatcher
from diffwalker.model.status import RoomState
from diffwalker.rooms.room import LOCAL
from diffwalker.rooms.stick import database as stick_db
from diffwalker.rooms.stick.locate import Repository, candidates, pinned_room

log = logging.getLogger(__name__)

BUILT_IN = RoomState("local", LOCAL)

# A lease can run out, and a process can die, with no write to the database.
_RECHECK_SECONDS = 1.0
_FIRST_READ_SECONDS = 2.0


class CurrentRoom:
    """A workspace's room. Making one and `sample` block; all else answers from the last sample."""

    def __init__(self, workspace: Path, folder: Path, named: str | None) -> None:
        """`folder` is where the operator started. `named` is `--room` or TT_ROOM, and overrides the path rules."""
        self.workspace = workspace
        self.named_missing = False
        self._folder = folder
        self._named = (named or "").strip()
        self._path = stick_db.database_path()
        self._commits = CommitWatcher(self._path)
        self._inode: int | None = None
        self.state = BUILT_IN
        self._row: stick_db.StickRoomRow | None = None
        self._recheck_at = 0.0
        self._last_error = ""
        self._lock = threading.Lock()
        self._database_changed()
        self._refresh(_FIRST_READ_SECONDS)

    def sample(self) -> RoomState:
        """Bring `state` up to date, from any thread. While the database is busy, the last state stands."""
        with self._lock:
            if self._database_changed() or time.monotonic() >= self._recheck_at:
                self._refresh(0)
            return self.state

    @property
    def joined(self) -> bool:
        """Whether we are a member of the Talking Stick room, which we mean to be only while sending."""
        row = self._row
        return row is not None and row.joined

    def last_active_at(self) -> float | None:
        row = self._row
        if row is None:
            return None
        return max((member.last_seen_at for member in row.members), default=0.0)

    def identity(self, agent_id: str, harness_session: str | None) -> str:
        """Talking Stick's name for an agent that hooks know as `agent_id`."""
        row = self._row
        members = row.members if row and harness_session else ()
        same = [member for member in members if member.harness_session == harness_session]
        return max(same, key=lambda member: member.last_seen_at).agent_id if same else agent_id

    def close(self) -> None:
        self._commits.close()

    def _database_changed(self) -> bool:
        try:
            inode = os.stat(self._path).st_ino
        except OSError:  # Talking Stick is not in use.
            inode = None
        replaced, self._inode = inode != self._inode, inode
        if replaced:
            self._commits.close()
        return (inode is not None and self._commits.changed()) or replaced

    def _refresh(self, timeout: float) -> None:
        try:
            self._row, shared = self._read(timeout) if self._inode is not None else (None, False)
        except (sqlite3.Error, OSError, ValueError) as error:
            if str(error) != self._last_error:
                self._last_error = str(error)
                log.warning("Cannot read %s: %s", self._path, error)
            if getattr(error, "sqlite_errorcode", None) not in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
                self._recheck_at = 0.0
                return
            self._row, shared = None, False
        self._recheck_at = time.monotonic() + _RECHECK_SECONDS
        self.named_missing = self._row is None and self._named not in ("", LOCAL)
        if row := self._row:
            self.state = RoomState("talking-stick", row.room_id, row.owner, row.turn_id, row.event_seq, shared)
        else:
            self.state = BUILT_IN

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
