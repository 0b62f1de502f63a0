"""The agents of a workspace, as the writer and the front ends see them in the built-in room. Blocking."""

import os
import sqlite3
import time
from typing import NamedTuple

from diffwalker.base.database import Transaction, restored, storable
from diffwalker.rooms.builtin.activity import (
    ASKING,
    BACKGROUND,
    ENDED,
    SHELL,
    WORKING,
    Activity,
    end_dead_agents,
    living_processes,
)
from diffwalker.rooms.builtin.database import OpenRoom, room_path
from diffwalker.rooms.builtin.reports import ReceivedReport, waiting_reports

_LOCK_SECONDS = 1.0


class OpenCommand(NamedTuple):
    """A shell command that is running, or that waits for the operator's permission."""

    call_id: str
    text: str
    is_asking: bool
    in_background: bool


class ReportedAgent(NamedTuple):
    """All that hooks have said of an agent. `pause_reason` is None unless it is paused."""

    id: str
    state: str
    seen_at: float
    state_since: float
    process: str | None
    prompt: str
    prompted_at: float | None
    waiting_for: str
    pane: str | None
    tmux_socket: str | None
    pause_reason: str | None
    was_refused: bool
    commands: list[OpenCommand]  # Oldest first.


class AskedCommand(NamedTuple):
    """A command that waits at a permission prompt. `word` is the digest of its longest word."""

    agent_id: str
    process: str
    word: str
    asked_at: float


class RoomNews(NamedTuple):
    """What a writer needs of the room each time that hooks have written to it."""

    reports: list[ReceivedReport]
    members: list[tuple[str, str | None]]  # The id and harness session of each agent that was seen in this session.
    processes: list[str]  # The marks of the living agents' processes.
    asked: list[AskedCommand]


def reported_agents(workspace: str) -> list[ReportedAgent]:
    if not os.path.exists(room_path()):
        return []
    with OpenRoom() as room:
        rows = room.execute(
            """SELECT m.agent_id, state, last_seen_at, state_since, process, coalesce(title, ''), t.started_at,
                   coalesce(waiting_for, ''), pane, tmux_socket,
                   (SELECT reason FROM pauses WHERE agent_id = m.agent_id ORDER BY paused_at DESC),
                   EXISTS (SELECT 1 FROM pauses WHERE agent_id = m.agent_id AND held_at)
               FROM members m LEFT JOIN turns t USING (turn_id) WHERE m.workspace = ? AND harness NOT NULL""",
            (storable(workspace),),
        ).fetchall()
        agents = [ReportedAgent._make([*map(_as_text, row), []]) for row in rows]
        return [agent._replace(commands=_open_commands(room, workspace, agent)) for agent in agents]


def agent_in_process(workspace: str, process: str | None) -> str | None:
    """The agent that a harness's process holds now. It can hold many sessions in turn."""
    with OpenRoom() as room:
        rows = room.execute(
            """SELECT agent_id FROM members WHERE workspace = ? AND process = ? AND state != ?
               ORDER BY last_seen_at DESC""",
            (storable(workspace), process, ENDED),
        ).fetchall()
    return restored(rows[0][0]) if rows else None


def read_news(workspace: str, session_id: str, since: float, allowed: list[AskedCommand], most: int) -> RoomNews:
    """End the agents that have died, count the `allowed` commands as running, and read at `most` so many reports."""
    with OpenRoom(_LOCK_SECONDS, flushed=False) as room:
        end_dead_agents(room, workspace, time.time())
        if allowed:
            with Transaction(room):
                for command in set(allowed).intersection(_asked_commands(room, workspace)):
                    activity = Activity(room, workspace, command.agent_id, time.time())
                    activity.seen(WORKING)
                    activity.release_held_calls()
        members = room.execute(
            "SELECT agent_id, harness_session FROM members WHERE workspace = ? AND last_seen_at >= ?",
            (storable(workspace), since),
        ).fetchall()
        return RoomNews(
            waiting_reports(room, workspace, session_id, most),
            [(restored(agent), session) for agent, session in members],
            list(living_processes(room, workspace).values()),
            _asked_commands(room, workspace),
        )


def _open_commands(room: sqlite3.Connection, workspace: str, agent: ReportedAgent) -> list[OpenCommand]:
    """Of the calls that were asked about, only the last can still be waiting. No hook tells of a refusal."""
    if agent.state == ENDED:
        return []
    rows = room.execute(
        """SELECT call_id, command, asking, pairing = ?, kind FROM tool_calls
           WHERE workspace = ? AND agent_id = ? AND ended_at IS NULL ORDER BY row_id""",
        (BACKGROUND, storable(workspace), storable(agent.id)),
    ).fetchall()
    asked = [row for row in rows if row[2]][-1:] if agent.state == ASKING else []
    return [
        OpenCommand(restored(call_id), restored(command), bool(asking), bool(in_background))
        for call_id, command, asking, in_background, kind in [*(row for row in rows if not row[2]), *asked]
        if kind == SHELL
    ]


def _asked_commands(room: sqlite3.Connection, workspace: str) -> list[AskedCommand]:
    rows = room.execute(
        """SELECT agent_id, process, command_word, state_since FROM members m
           WHERE workspace = ? AND state = ? AND length(process) AND command_word NOT NULL AND EXISTS (
               SELECT 1 FROM tool_calls c WHERE c.workspace = m.workspace AND c.agent_id = m.agent_id
               AND ended_at IS NULL AND asking AND kind = ?)""",
        (storable(workspace), ASKING, SHELL),
    )
    return [AskedCommand(restored(agent), process, word, at) for agent, process, word, at in rows]


def _as_text(value: object) -> object:
    return restored(value) if isinstance(value, bytes) else value
