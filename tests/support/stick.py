"""A real `rooms.sqlite` in either schema, with the stand-in `tt` on PATH and the means to play the agents."""

import json
import os
import shlex
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

from tests.support import stick_program
from tests.support.stick_program import add_event, add_member, add_room, stamp
from tests.support.waiting import wait_for
from tests.support.workspace import query

OLD, NEW = "0.3.0", "0.42.0"
SENDER = "human:operator:walk"
CODEX, CLAUDE = "codex:1a2b3c4d", "claude:45688d4d"

_IN_ROOM = "room_id TEXT NOT NULL REFERENCES path_rooms ON DELETE CASCADE"
_SCHEMA = f"""
    PRAGMA journal_mode = WAL;
    CREATE TABLE schema_migrations (id INTEGER PRIMARY KEY, name TEXT, applied_at TEXT);
    INSERT INTO schema_migrations (id) VALUES (5);
    CREATE TABLE path_rooms (room_id TEXT PRIMARY KEY, canonical_path TEXT NOT NULL UNIQUE, owner TEXT,
        reserved_for TEXT, turn_id INTEGER NOT NULL, lease_id TEXT, lease_expires_at TEXT, claim_expires_at TEXT,
        pending_handoff_event_seq INTEGER, state TEXT NOT NULL, updated_at TEXT NOT NULL);
    CREATE TABLE room_members ({_IN_ROOM}, agent_id TEXT NOT NULL, ordinal INTEGER NOT NULL, joined_at TEXT NOT NULL,
        last_seen_at TEXT NOT NULL, last_wait_at TEXT, status TEXT NOT NULL, host_id TEXT, pid INTEGER,
        process_started_at TEXT, session_kind TEXT NOT NULL, display_name TEXT, PRIMARY KEY (room_id, agent_id));
    CREATE TABLE room_events (event_seq INTEGER PRIMARY KEY AUTOINCREMENT, event_id TEXT NOT NULL, {_IN_ROOM},
        turn_id INTEGER NOT NULL, event_type TEXT NOT NULL, from_agent_id TEXT, to_agent_id TEXT, handoff_json TEXT,
        reason TEXT, created_at TEXT NOT NULL, payload_json TEXT);
    CREATE INDEX room_events_by_room ON room_events (room_id, event_seq);
    CREATE TABLE notes (note_id TEXT PRIMARY KEY, {_IN_ROOM}, turn_id INTEGER, author_agent_id TEXT NOT NULL,
        body TEXT NOT NULL, created_at TEXT NOT NULL, resolved_at TEXT, resolved_by_agent_id TEXT);
"""
_LATER_SCHEMA = f"""
    INSERT INTO schema_migrations (id) VALUES (37);
    ALTER TABLE room_members ADD harness_name TEXT;
    ALTER TABLE room_members ADD harness_session_id TEXT;
    ALTER TABLE room_members ADD harness_host_id TEXT;
    ALTER TABLE room_members ADD harness_pid INTEGER;
    ALTER TABLE room_members ADD harness_process_started_at TEXT;
    ALTER TABLE room_members ADD wait_intent TEXT;
    CREATE TABLE visitor_requests (request_id TEXT PRIMARY KEY, {_IN_ROOM}, requester_agent_id TEXT NOT NULL,
        request_key TEXT, event_seq INTEGER NOT NULL);
    CREATE TABLE message_receipts ({_IN_ROOM}, agent_id TEXT, event_seq INTEGER, delivered_at TEXT);
    CREATE TABLE native_event_receipts ({_IN_ROOM}, agent_id TEXT, event_seq INTEGER, consumed_at TEXT,
        acknowledged_at TEXT);
"""


def dead_process():
    """Member columns that name a process which has ended."""
    with subprocess.Popen(["true"]) as process:
        pass
    return {"host_id": socket.gethostname(), "pid": process.pid, "process_started_at": "Mon May  4 09:00:00 2026"}


class Stick:
    """Its methods act on the room opened last."""

    def __init__(self, tmp_path, monkeypatch, version=NEW):
        self.version = version
        self.database = Path(os.environ["TALKING_STICK_DATA_DIR"], "rooms.sqlite")
        self.control = tmp_path / "stick"
        self.program = self.control / "tt"
        self.room_id = None
        self.control.mkdir(exist_ok=True)
        self.install()
        monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{self.control}")
        self.create_database()

    def install(self):
        command = shlex.join([sys.executable, "-IS", stick_program.__file__, self.version, str(self.control)])
        self.program.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        self.program.chmod(0o755)

    def create_database(self):
        self.database.parent.mkdir(exist_ok=True)
        for path in self.database.parent.glob("rooms.sqlite*"):
            path.unlink()
        with self.writing() as database:
            database.executescript(_SCHEMA + (_LATER_SCHEMA if self.version == NEW else ""))

    @contextmanager
    def writing(self):
        with closing(sqlite3.connect(self.database, timeout=30)) as database, database:
            database.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = OFF")
            yield database

    def open_room(self, path, *members):
        with self.writing() as database:
            self.room_id = add_room(database, path)
            for member in members:
                add_member(database, self.room_id, member)
        return self.room_id

    def delete_room(self):
        with self.writing() as database:
            database.execute("DELETE FROM path_rooms WHERE room_id = ?", (self.room_id,))

    def join(self, agent_id, **details):
        """A bare `harness_session_id` is stored as Talking Stick stores a harness's own id."""
        session = details.get("harness_session_id")
        if session and ":" not in session:
            details["harness_session_id"] = f"harness:{session}"
        with self.writing() as database:
            add_member(database, self.room_id, agent_id, **details)

    def remove(self, agent_id):
        with self.writing() as database:
            database.execute("DELETE FROM room_members WHERE agent_id = ?", (agent_id,))

    def hand_to(self, agent_id, lease_seconds=2700, ago=0.0):
        """The owner, if any, releases the stick; `agent_id`, if any, claims it."""
        with self.writing() as database:
            ((owner,),) = database.execute("SELECT owner FROM path_rooms WHERE room_id = ?", (self.room_id,))
            if owner:
                add_event(database, self.room_id, "release", owner, ago=ago)
            database.execute(
                """UPDATE path_rooms SET owner = ?, state = ?, turn_id = turn_id + ?, lease_expires_at = ?
                   WHERE room_id = ?""",
                (agent_id, "owned" if agent_id else "idle", bool(agent_id), stamp(-lease_seconds), self.room_id),
            )
            if agent_id:
                add_event(database, self.room_id, "claim", owner, agent_id, ago=ago)

    def say(self, sender, body, to=None, **payload):
        with self.writing() as database:
            add_event(database, self.room_id, "message_sent", sender, to, {"body": body} | payload)

    def receive(self, agent_id, event_seq, table="message_receipts", column="delivered_at"):
        """Record that an agent got a message. With no column it has only been pushed towards the agent."""
        row = {"room_id": self.room_id, "agent_id": agent_id, "event_seq": event_seq}
        if column:
            row[column] = stamp()
        with self.writing() as database:
            database.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)

    def messages(self):
        """Ours, each as its payload and recipient."""
        sql = "SELECT * FROM room_events WHERE event_type = 'message_sent' AND from_agent_id = ? ORDER BY event_seq"
        rows = query(self.database, sql, SENDER)
        return [json.loads(row["payload_json"]) | {"to": row["to_agent_id"], "seq": row["event_seq"]} for row in rows]

    def notes(self):
        return query(self.database, "SELECT * FROM notes ORDER BY rowid")

    def members(self):
        return {row["agent_id"] for row in query(self.database, "SELECT agent_id FROM room_members")}

    def calls(self):
        log = self.control / "calls"
        return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []

    def commands(self):
        return [call["command"] for call in self.calls() if call["command"] != "version"]

    @contextmanager
    def holding(self, step):
        """Stop any `tt` at a step. Yields a function that waits until one is there, and gives its process id."""

        def reached():
            return int(os.readlink(wait_for(lambda: list(self.control.glob(f"reached-{step}-*")), self.commands)[0]))

        with self._flag(f"hold-{step}"):
            yield reached
        for mark in self.control.glob(f"reached-{step}-*"):
            mark.unlink()

    def failing(self, step):
        return self._flag(f"fail-{step}")

    @contextmanager
    def _flag(self, name):
        (self.control / name).touch()
        try:
            yield
        finally:
            (self.control / name).unlink()
