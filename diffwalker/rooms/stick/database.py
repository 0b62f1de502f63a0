"""Reading Talking Stick's `rooms.sqlite`, old schema or new. We never write to it."""

import json
import logging
import os
import socket
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from diffwalker.base.database import uri
from diffwalker.base.paths import data_dir
from diffwalker.base.process import is_running
from diffwalker.base.times import from_iso
from diffwalker.rooms.room import Member, operator_id

log = logging.getLogger(__name__)

# Talking Stick's own thresholds.
_PRESENCE_SECONDS = 4 * 3600
_OWNER_SILENCE_SECONDS = 10 * 60

_PROCESS = ("host_id", "pid", "process_started_at")
_HARNESS = ("harness_name", "harness_session_id", *(f"harness_{column}" for column in _PROCESS))


def database_path() -> str:
    return os.path.join(data_dir(), "rooms.sqlite")


def sender_id() -> str:
    """Our name in a room. Under the operator's own, our leaving would drop their stick."""
    return f"{operator_id()}:walk"


class StickRoomRow(NamedTuple):
    """A room and its members at one moment."""

    room_id: str
    path: Path
    owner: str | None  # None too if its lease has run out or it has died.
    turn_id: int
    event_seq: int
    members: tuple[Member, ...]
    joined: bool  # We are a member ourselves.


class StickMessage(NamedTuple):
    """A message in a room. `recipient` is None if it is for everybody."""

    event_seq: int
    event_id: str
    sender: str
    recipient: str | None
    body: str
    at: float
    request_id: str | None
    in_reply_to: str | None


class StickDatabase:
    """The questions that we put to the database. A table that an old release lacks reads as empty."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def schema(self) -> int:
        return int(next((row[0] or 0 for row in self._rows("SELECT max(id) FROM schema_migrations")), 0))

    def open_rooms(self) -> dict[Path, str]:
        rows = self._rows("SELECT canonical_path, room_id FROM path_rooms WHERE state IS NOT 'closed'")
        return {Path(path): room_id for path, room_id in rows}

    def rooms_joined(self) -> list[str]:
        return [row[0] for row in self._rows("SELECT room_id FROM room_members WHERE agent_id = ?", sender_id())]

    def room(self, room_id: str, now: float) -> StickRoomRow | None:
        rows = self._rows(
            """SELECT canonical_path, owner, turn_id, lease_expires_at,
                      (SELECT coalesce(max(event_seq), 0) FROM room_events e WHERE e.room_id = r.room_id)
               FROM path_rooms r WHERE room_id = ? AND state IS NOT 'closed'""",
            room_id,
        )
        if not rows:
            return None
        path, owner, turn_id, lease_expires_at, event_seq = rows[0]
        present = {row[1] for row in self._rows("PRAGMA table_info(room_members)")}
        optional = ", ".join(name if name in present else "NULL" for name in ("display_name", *_PROCESS, *_HARNESS))
        members, joined, owner_lives, ourselves = [], False, False, sender_id()
        for agent_id, seen, display_name, *details in self._rows(
            f"SELECT agent_id, last_seen_at, {optional} FROM room_members WHERE room_id = ? ORDER BY ordinal", room_id
        ):
            if agent_id == ourselves:
                joined = True
                continue
            process, (harness, harness_session), harness_process = details[:3], details[3:5], details[5:]
            gone = _is_gone(*(harness_process if harness_process[1] else process))
            seen_at = _moment(seen)
            if agent_id == owner:
                # The recorded process may be only the shell that ran `tt`, so silence has to confirm its death.
                owner_lives = not gone or now - seen_at <= _OWNER_SILENCE_SECONDS
            active = not gone and now - seen_at <= _PRESENCE_SECONDS
            members.append(Member(agent_id, active, seen_at, harness, _harness_session(harness_session), display_name))
        if not owner_lives or (lease_expires_at and _moment(lease_expires_at) < now):
            owner = None
        return StickRoomRow(room_id, Path(path), owner, turn_id, event_seq, tuple(members), joined)

    def last_owned(self, room_id: str) -> dict[str, float]:
        rows = self._rows(
            """SELECT from_agent_id, max(created_at) FROM room_events
               WHERE room_id = ? AND event_type IN ('release', 'pass', 'takeover') GROUP BY from_agent_id""",
            room_id,
        )
        return {agent_id: _moment(at) for agent_id, at in rows}

    def messages(self, room_id: str) -> list[StickMessage]:
        """The room's messages from our first one on: nothing earlier can concern us."""
        rows = self._rows(
            """SELECT event_seq, event_id, from_agent_id, to_agent_id, payload_json, created_at FROM room_events
               WHERE room_id = ?1 AND event_type = 'message_sent' AND event_seq >=
                   (SELECT min(event_seq) FROM room_events WHERE room_id = ?1 AND from_agent_id = ?2)
               ORDER BY event_seq""",
            room_id,
            sender_id(),
        )
        messages = []
        for event_seq, event_id, sender, recipient, payload_json, at in rows:
            payload = _payload(payload_json)
            links = (payload.get("request_id"), payload.get("in_reply_to"))
            body = payload.get("body", "")
            messages.append(StickMessage(event_seq, event_id, sender or "", recipient, body, _moment(at), *links))
        return messages

    def last_incoming(self, room_id: str) -> int:
        """The event of the last message that somebody else sent, or 0."""
        rows = self._rows(
            """SELECT event_seq FROM room_events WHERE room_id = ? AND event_type = 'message_sent'
               AND from_agent_id IS NOT ? ORDER BY event_seq DESC LIMIT 1""",
            room_id,
            sender_id(),
        )
        return int(rows[0][0]) if rows else 0

    def received(self, room_id: str) -> dict[tuple[str, int], float]:
        """When a member got a message of ours, by the member and the message's event."""
        found = {}
        # A message that is pushed into a harness has a row at once, but a time only when the agent has taken it.
        times = {"native_event_receipts": "coalesce(acknowledged_at, consumed_at)", "message_receipts": "delivered_at"}
        for table, at in times.items():
            rows = self._rows(
                f"""SELECT r.agent_id, event_seq, {at} FROM {table} r JOIN room_events e USING (event_seq)
                    WHERE r.room_id = ? AND e.from_agent_id = ? AND {at} IS NOT NULL""",
                room_id,
                sender_id(),
            )
            found.update({(agent_id, event_seq): _moment(text) for agent_id, event_seq, text in rows})
        return found

    def our_requests(self, room_id: str) -> dict[str, tuple[str, int]]:
        """The request id and event of each `room ask` of ours, by its key."""
        rows = self._rows(
            """SELECT request_key, request_id, event_seq FROM visitor_requests
               WHERE room_id = ? AND requester_agent_id = ?""",
            room_id,
            sender_id(),
        )
        return {key: (request_id, event_seq) for key, request_id, event_seq in rows}

    def our_notes(self, room_id: str) -> dict[str, str]:
        """The id of each note of ours, by its text."""
        query = "SELECT body, note_id FROM notes WHERE room_id = ? AND author_agent_id = ?"
        return dict(self._rows(query, room_id, sender_id()))

    def _rows(self, query: str, *parameters: str) -> list[Any]:
        try:
            return self._connection.execute(query, parameters).fetchall()
        except sqlite3.OperationalError as error:
            if "no such table" in str(error):
                return []
            raise


@contextmanager
def reading(timeout: float = 5.0) -> Iterator[StickDatabase]:
    """One consistent look at the database. A missing file reads as an empty one."""
    path = database_path()
    address = uri(path, "ro") if os.path.exists(path) else "file::memory:"
    with closing(sqlite3.connect(address, uri=True, timeout=timeout, isolation_level=None)) as connection:
        connection.text_factory = lambda data: data.decode(errors="replace")
        connection.execute("BEGIN")
        yield StickDatabase(connection)


def _harness_session(stored: str | None) -> str | None:
    """The id that a harness gave its session. Without one, Talking Stick stores `pid:…` or `term:…` instead."""
    if stored is None or stored.startswith(("pid:", "term:")):
        return None
    return stored.removeprefix("harness:")


def _is_gone(host: str | None, pid: object, started_at: str | None) -> bool:
    if not isinstance(pid, int) or pid <= 0 or not started_at or host != socket.gethostname():
        return False
    return not is_running(pid)


def _moment(text: str) -> float:
    try:
        return from_iso(text)
    except (TypeError, ValueError):
        log.debug("Talking Stick stored a time that we cannot read: %r", text)
        return 0.0


def _payload(text: str | None) -> dict[str, str]:
    try:
        return {key: value for key, value in json.loads(text or "{}").items() if isinstance(value, str)}
    except (ValueError, AttributeError) as error:
        log.debug("Talking Stick stored a message that we cannot read: %r", error)
        return {}
