"""What hooks tell the built-in room: who is there, and their turns and tool calls. Times are epoch seconds."""

from __future__ import annotations

import json
import os
import sqlite3

from diffwalker.base.database import Transaction, restored, storable
from diffwalker.base.process import has_ended, is_running
from diffwalker.rooms.builtin.database import OpenRoom

EDIT = "edit"  # A call that names the files it writes.
SHELL = "shell"  # A call that may write anything.

WORKING = "working"
ASKING = "asking"  # At a permission prompt.
IDLE = "idle"
ENDED = "ended"

# The pairing of a command that runs on after its call, and so outlasts permission prompts and the end of its turn.
BACKGROUND = "in the background"

_REPORT_SECONDS = 1.0  # How long after a call's end its hook may take to get here.
_ALLOWED_SECONDS = 5.0  # How long a call is taken to have run since it was allowed, if the harness does not say.
_OPEN = "workspace = ? AND agent_id = ? AND ended_at IS NULL"
_OPEN_IN_FOREGROUND = f"{_OPEN} AND pairing != '{BACKGROUND}'"
_DAY_SECONDS = 24 * 3600
_KEEP_SECONDS = 30 * _DAY_SECONDS  # The calls of a time with no recorder explain what the next one finds.


class ToolCall:
    """A call that can write. `paths` are relative to the workspace. Either end is None if no hook reported it.

    A shell call has its `command`, masked, and the real `folder` that it ran in, which may lie outside the workspace.
    An `unconfirmed` one was interrupted, or never reported its end. `process` is the mark of the agent's process.
    """

    def __init__(
        self,
        agent_id: str,
        call_id: str,
        kind: str,
        paths: list[str],
        started_at: float | None,
        ended_at: float | None,
        harness_session: str | None = None,
        turn_id: int | None = None,
        turn_title: str = "",
        command: str = "",
        folder: str = "",
        process: str | None = None,
        unconfirmed: bool = False,
    ) -> None:
        self.agent_id = agent_id
        self.call_id = call_id
        self.kind = kind
        self.paths = frozenset(paths)
        self.started_at = started_at
        self.ended_at = ended_at
        self.harness_session = harness_session
        self.turn_id = turn_id
        self.turn_title = turn_title
        self.command = command
        self.folder = folder
        self.process = process
        self.unconfirmed = unconfirmed


class Activity:
    """What one agent does in one workspace. The caller supplies the transaction."""

    def __init__(self, room: sqlite3.Connection, workspace: str, agent_id: str, now: float) -> None:
        self._room = room
        self._who = (storable(workspace), storable(agent_id))
        self._now = now

    def seen(self, state: str, harness: str | None = None, harness_session: str | None = None) -> None:
        self._room.execute(
            """INSERT INTO members (workspace, agent_id, harness, harness_session, state, last_seen_at, state_since)
               VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?6) ON CONFLICT (workspace, agent_id) DO UPDATE SET
               state_since = CASE state WHEN excluded.state THEN state_since ELSE excluded.state_since END,
               state = excluded.state, last_seen_at = excluded.last_seen_at,
               harness = coalesce(excluded.harness, harness),
               harness_session = coalesce(excluded.harness_session, harness_session)""",
            (*self._who, harness, harness_session and storable(harness_session), state, self._now),
        )
        if state == ENDED:
            self._close_unconfirmed(_OPEN)

    def origin(self) -> tuple[str | None, str | None]:
        """The mark of the agent's process, and the harness whose hook file first reported that process."""
        query = "SELECT process, hook_file FROM members WHERE workspace = ? AND agent_id = ?"
        rows: list[tuple[str | None, str | None]] = self._room.execute(query, self._who).fetchall()
        return rows[0] if rows else (None, None)

    def set_origin(self, process: str | None, hook_file: str, pane: str, tmux_socket: str) -> None:
        self._room.execute(
            """UPDATE members SET process = ?, hook_file = ?, pane = nullif(?, ''), tmux_socket = nullif(?, '')
               WHERE workspace = ? AND agent_id = ?""",
            (process, hook_file, storable(pane), storable(tmux_socket), *self._who),
        )

    def set_waiting_for(self, what: str) -> None:
        query = "UPDATE members SET waiting_for = ? WHERE workspace = ? AND agent_id = ?"
        self._room.execute(query, (storable(what), *self._who))

    def set_command_word(self, digest: str) -> None:
        """Keep what the process of the agent's latest command will be known by."""
        query = "UPDATE members SET command_word = ? WHERE workspace = ? AND agent_id = ?"
        self._room.execute(query, (digest, *self._who))

    def state(self) -> str | None:
        rows = self._room.execute("SELECT state FROM members WHERE workspace = ? AND agent_id = ?", self._who)
        return next((state for (state,) in rows.fetchall()), None)

    def has_newer_turn(self) -> bool:
        query = "SELECT 1 FROM turns WHERE workspace = ? AND agent_id = ? AND started_at > ?"
        return bool(self._room.execute(query, (*self._who, self._now)).fetchall())

    def is_in_turn(self, started_at: float) -> bool:
        query = "SELECT 1 FROM members JOIN turns USING (turn_id, workspace, agent_id)"
        query += " WHERE workspace = ? AND agent_id = ? AND started_at = ?"
        return bool(self._room.execute(query, (*self._who, started_at)).fetchall())

    def begin_turn(self, title: str, started_at: float | None = None) -> None:
        self.drop_open_calls()
        self._delete_old_rows()
        turn = self._room.execute(
            "INSERT INTO turns VALUES (NULL, ?, ?, ?, ?)", (*self._who, storable(title), started_at or self._now)
        )
        self._room.execute(
            "UPDATE members SET turn_id = ? WHERE workspace = ? AND agent_id = ?", (turn.lastrowid, *self._who)
        )

    def begin_call(self, call_id: str | None, kind: str, paths: list[str], pairing: str = "") -> str:
        """Open a call's window and return its id. Where the harness gives none, its end is known by `pairing`."""
        return self._insert_call(call_id, pairing, kind, paths, self._now, None)

    def describe_command(self, call_id: str, command: str, folder: str) -> None:
        """Add a shell call's text and folder, which say what it may have written."""
        self._room.execute(
            """UPDATE tool_calls SET command = ?, folder = ?
               WHERE workspace = ? AND updated_at = ? AND agent_id = ? AND call_id = ?""",
            (storable(command), storable(folder), self._who[0], self._now, self._who[1], storable(call_id)),
        )

    def end_call(
        self, call_id: str | None, kind: str, paths: list[str], pairing: str = "", seconds: float | None = None
    ) -> str:
        """Close a call's window and return its id. `seconds` is how long it ran, which tells when it was allowed."""
        ran_from = None if seconds is None else self._now - seconds - _REPORT_SECONDS
        found = self._room.execute(
            f"SELECT row_id, call_id FROM tool_calls WHERE {_OPEN} AND pairing = ? ORDER BY row_id DESC LIMIT 1",
            (*self._who, storable(call_id or pairing)),
        ).fetchall()
        if not found:
            return self._insert_call(call_id, pairing, kind, paths, ran_from, self._now)
        ((row_id, known_as),) = found
        self._room.execute(
            """UPDATE tool_calls SET ended_at = ?, updated_at = ?, paths = ?,
                   started_at = CASE WHEN asking THEN max(started_at, ?) ELSE started_at END WHERE row_id = ?""",
            (self._now, self._now, json.dumps(paths), ran_from or self._now - _ALLOWED_SECONDS, row_id),
        )
        return restored(known_as)

    def move_to_background(self, call_id: str) -> None:
        """Keep a command's window open until `end_background_call`, although its call has returned."""
        moved = self._room.execute(
            f"""UPDATE tool_calls SET pairing = ?, updated_at = ?, asking = 0,
                    started_at = CASE WHEN asking THEN ? ELSE started_at END WHERE {_OPEN} AND call_id = ?""",
            (BACKGROUND, self._now, self._now - _REPORT_SECONDS, *self._who, storable(call_id)),
        )
        if not moved.rowcount:
            self._insert_call(call_id, BACKGROUND, SHELL, [], self._now - _REPORT_SECONDS, None)

    def end_background_call(self, call_id: str) -> bool:
        """End a command that ran in the background, and return whether there was such a call."""
        query = f"UPDATE tool_calls SET ended_at = ?, updated_at = ? WHERE {_OPEN} AND call_id = ?"
        return self._room.execute(query, (self._now, self._now, *self._who, storable(call_id))).rowcount > 0

    def interrupt_call(self, call_id: str | None, pairing: str = "") -> None:
        """Give up an open call that failed, or was refused or interrupted."""
        self._close_unconfirmed(f"{_OPEN} AND pairing = ?", storable(call_id or pairing))

    def hold_open_calls(self, kind: str | None = None, command: str = "") -> bool:
        """Mark the open calls that a permission prompt may be for, and return whether there were any.

        They do not count as running, since a refusal is never told.
        """
        query = f"UPDATE tool_calls SET asking = 1 WHERE {_OPEN_IN_FOREGROUND} AND kind = coalesce(?, kind)"
        if command and self._room.execute(f"{query} AND command = ?", (*self._who, kind, storable(command))).rowcount:
            return True
        return self._room.execute(query, (*self._who, kind)).rowcount > 0

    def release_held_calls(self) -> None:
        """Mark the calls that waited for permission as running from now on."""
        query = f"UPDATE tool_calls SET asking = 0, started_at = ? WHERE {_OPEN} AND asking"
        self._room.execute(query, (self._now - _REPORT_SECONDS, *self._who))

    def drop_open_calls(self) -> None:
        """Give up the calls whose end will never be reported: they were refused or interrupted."""
        self._close_unconfirmed(_OPEN_IN_FOREGROUND)

    def _close_unconfirmed(self, condition: str, *values: str | bytes) -> None:
        """A command that was not held at a permission prompt may have run until now. Other calls wrote nothing."""
        self._room.execute(
            f"""UPDATE tool_calls SET ended_at = max(?, started_at), updated_at = max(?, started_at), unconfirmed = 1
                WHERE {condition} AND kind = '{SHELL}' AND NOT asking""",
            (self._now, self._now, *self._who, *values),
        )
        self._room.execute(f"DELETE FROM tool_calls WHERE {condition}", (*self._who, *values))

    def _delete_old_rows(self) -> None:
        _delete_calls(self._room, self._who[0], self._now - _KEEP_SECONDS)
        self._room.execute(
            """DELETE FROM members WHERE last_seen_at < ?
               AND agent_id NOT IN (SELECT recipient FROM notes WHERE read_at IS NULL AND recipient NOT NULL)""",
            (self._now - _KEEP_SECONDS,),
        )

    def _insert_call(
        self, call_id: str | None, pairing: str, kind: str, paths: list[str], start: float | None, end: float | None
    ) -> str:
        known_as = call_id or os.urandom(8).hex()
        names = (storable(known_as), storable(pairing or known_as))
        self._room.execute(
            """INSERT INTO tool_calls
               (workspace, agent_id, call_id, pairing, turn_id, kind, paths, started_at, ended_at, updated_at) VALUES
               (?1, ?2, ?3, ?4, (SELECT turn_id FROM members WHERE workspace = ?1 AND agent_id = ?2), ?, ?, ?, ?, ?)""",
            (*self._who, *names, kind, json.dumps(paths), start, end, self._now),
        )
        return known_as


def memberships(room: sqlite3.Connection, agent_id: str) -> list[str]:
    """The workspaces with a session in which an agent has been seen."""
    rows = room.execute("SELECT workspace FROM members JOIN rooms USING (workspace) WHERE agent_id = ?", (agent_id,))
    return [restored(workspace) for (workspace,) in rows]


def session_in_process(room: sqlite3.Connection, process: str | None) -> str | None:
    """The session that a harness's process was last seen to hold."""
    query = "SELECT harness_session FROM members WHERE process = ? AND state != ? ORDER BY last_seen_at DESC"
    return next((restored(session) for (session,) in room.execute(query, (process, ENDED)).fetchall()), None)


def living_processes(room: sqlite3.Connection, workspace: str) -> dict[str, str]:
    """By agent, the mark of each process that is not yet known to have ended."""
    rows = room.execute(
        "SELECT agent_id, process FROM members WHERE workspace = ? AND state != ? AND length(process)",
        (storable(workspace), ENDED),
    )
    return {restored(agent): process for agent, process in rows}


def end_dead_agents(room: sqlite3.Connection, workspace: str, now: float) -> None:
    """Mark as ended the agents whose process has gone. A killed harness reports no end, and its notes must pass on."""
    if any(map(has_ended, living_processes(room, workspace).values())):
        with Transaction(room):
            for agent, process in living_processes(room, workspace).items():
                if has_ended(process):
                    Activity(room, workspace, agent, now).seen(ENDED)


def appoint_waiter(room: sqlite3.Connection, agent_id: str, pid: int) -> None:
    """Make a process the one that wakes an agent, in place of any other."""
    room.execute("UPDATE members SET waiter = ? WHERE agent_id = ?", (pid, agent_id))


def waiter_of(room: sqlite3.Connection, agent_id: str) -> int | None:
    """The living process that is to wake an agent, unless the agent has left."""
    query = "SELECT waiter FROM members JOIN rooms USING (workspace) WHERE agent_id = ? AND state != ?"
    return next((pid for (pid,) in room.execute(query, (agent_id, ENDED)).fetchall() if pid and is_running(pid)), None)


def calls_since(room: sqlite3.Connection, workspace: str, since: float) -> list[ToolCall]:
    """Calls that are open or ended after `since`, less those that still wait for the operator's permission."""
    rows = room.execute(
        """SELECT c.agent_id, call_id, kind, paths, c.started_at, ended_at, harness_session, c.turn_id,
               coalesce(title, ''), command, folder, nullif(process, ''), unconfirmed
           FROM tool_calls c LEFT JOIN members m USING (workspace, agent_id) LEFT JOIN turns t ON t.turn_id = c.turn_id
           WHERE row_id IN (SELECT row_id FROM tool_calls WHERE workspace = ?1 AND updated_at >= ?2
                            UNION ALL SELECT row_id FROM tool_calls WHERE workspace = ?1 AND ended_at IS NULL)
           AND (ended_at >= ?2 OR (ended_at IS NULL AND NOT asking AND (state IS NOT ?3 OR pairing = ?4)))
           ORDER BY row_id""",
        (storable(workspace), since, ASKING, BACKGROUND),
    )
    return [
        ToolCall(
            *(restored(agent), restored(call), kind, json.loads(paths), start, end, session and restored(session)),
            *(turn, restored(title), restored(command), restored(folder), process, bool(unconfirmed)),
        )
        for agent, call, kind, paths, start, end, session, turn, title, command, folder, process, unconfirmed in rows
    ]


def recent_calls(workspace: str, since: float, timeout: float) -> list[ToolCall]:
    with OpenRoom(timeout) as room:
        return calls_since(room, workspace, since)


def delete_explained_calls(workspace: str, now: float) -> None:
    """Delete the calls of earlier days. For a writer that has caught up with the disk, and so is done with them."""
    with OpenRoom(flushed=False) as room, Transaction(room):
        _delete_calls(room, storable(workspace), now - _DAY_SECONDS)


def _delete_calls(room: sqlite3.Connection, workspace: str | bytes, before: float) -> None:
    room.execute("DELETE FROM tool_calls WHERE workspace = ? AND updated_at < ?", (workspace, before))
    room.execute(
        """DELETE FROM turns WHERE workspace = ?1 AND started_at < ?2 AND turn_id NOT IN (
               SELECT turn_id FROM members WHERE turn_id UNION SELECT turn_id FROM reports WHERE turn_id
               UNION SELECT turn_id FROM tool_calls WHERE workspace = ?1 AND turn_id)""",
        (workspace, before),
    )
