"""The operator's pauses. While an agent has one, hooks refuse its tool calls, in whichever folder it makes them."""

from __future__ import annotations

import sqlite3

from diffwalker.base.database import Transaction, restored, storable
from diffwalker.rooms.builtin.database import OpenRoom

# In place of an agent's id: those that are in the middle of a turn, and of which hooks have not told us yet.
_UNKNOWN = ""


def pause_agents(workspace: str, agents: list[str], unknown_too: bool, reason: str, now: float) -> None:
    """Pause some agents. One that is paused already keeps its reason, unless there is a new one."""
    ids = [*agents, _UNKNOWN] if unknown_too else agents
    with OpenRoom() as room, Transaction(room):
        room.executemany(
            """INSERT INTO pauses VALUES (?, ?, ?, ?, NULL) ON CONFLICT (workspace, agent_id)
               DO UPDATE SET reason = excluded.reason WHERE excluded.reason != ''""",
            [(storable(workspace), storable(agent), storable(reason), now) for agent in ids],
        )


def release_agents(workspace: str, agents: list[str]) -> None:
    with OpenRoom() as room, Transaction(room):
        for agent in (*agents, _UNKNOWN):
            release(room, workspace, agent)


def release(room: sqlite3.Connection, workspace: str, agent: str) -> None:
    query = "DELETE FROM pauses WHERE (agent_id = ?2 AND ?2 != ?3) OR (workspace = ?1 AND agent_id = ?3)"
    room.execute(query, (storable(workspace), storable(agent), _UNKNOWN))


def pause_newcomer(room: sqlite3.Connection, workspace: str, agent: str, prompted_at: float) -> None:
    """Extend a pause of the whole workspace to an agent that turns up in a turn which began before it."""
    room.execute(
        """INSERT OR IGNORE INTO pauses SELECT workspace, ?, reason, paused_at, NULL FROM pauses
           WHERE workspace = ? AND agent_id = ? AND paused_at > ?""",
        (storable(agent), storable(workspace), _UNKNOWN, prompted_at),
    )


def reason_for_pause(room: sqlite3.Connection, agent: str) -> str | None:
    """The operator's reason, which may be empty. None if the agent is not paused. It waits for no lock."""
    query = "SELECT reason FROM pauses WHERE agent_id = ? ORDER BY paused_at DESC"
    return next((restored(reason) for (reason,) in room.execute(query, (storable(agent),)).fetchall()), None)


def note_refusal(room: sqlite3.Connection, agent: str, now: float) -> None:
    """Record that a pause has taken hold."""
    room.execute("UPDATE pauses SET held_at = ? WHERE agent_id = ? AND held_at IS NULL", (now, storable(agent)))
