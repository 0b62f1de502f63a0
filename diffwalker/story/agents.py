"""What each agent with hooks is doing now, as the built-in room knows it. Blocking."""

import os
import time
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from diffwalker.base.database import restored, storable
from diffwalker.base.process import calling_program, has_ended
from diffwalker.model.story import AgentState, AgentStatus, distinct_names
from diffwalker.rooms.builtin.activity import ASKING, ENDED, IDLE, WORKING
from diffwalker.rooms.builtin.database import open_room, room_path

_STATES: dict[str, AgentState] = {ASKING: "waiting", WORKING: "working", IDLE: "done"}
_ORDER = ("waiting", "working", "done", "gone")
# Where an agent's process is not known, long silence has to stand for its end.
_SILENCE_SECONDS = 4 * 3600


def agents_in(workspace: Path, since: float, others: Iterable[str] = ()) -> list[AgentStatus]:
    """A workspace's agents, those that wait first. Any that had gone by `since` are left out.

    `others` are the ids of further agents, from which these have to be told apart by name.
    """
    if not os.path.exists(room_path()):
        return []
    with closing(open_room()) as room:
        rows = room.execute(
            """SELECT m.agent_id, m.state, last_seen_at,
                   CASE d.state WHEN m.state THEN state_since ELSE last_seen_at END, process,
                   coalesce(title, ''), coalesce(waiting_for, ''), pane, tmux_socket, t.started_at
               FROM members m LEFT JOIN member_details d USING (workspace, agent_id)
               LEFT JOIN turns t ON t.turn_id = m.turn_id WHERE m.workspace = ? AND harness NOT NULL""",
            (storable(str(workspace)),),
        ).fetchall()
    found = []
    for agent, reported, seen_at, state_since, process, prompt, waiting_for, pane, socket, prompted_at in rows:
        state = _STATES.get(reported, "gone")
        is_dead = has_ended(process) if process else time.time() - seen_at > _SILENCE_SECONDS
        if state != "gone" and is_dead:
            state, state_since = "gone", seen_at
        if state != "gone" or seen_at >= since:
            status = AgentStatus(
                id=restored(agent),
                name="",  # Names are chosen below, once all the agents are known.
                state=state,
                since=state_since,
                prompt=restored(prompt),
                waiting_for=restored(waiting_for) if state == "waiting" else "",
                pane=pane and restored(pane),
                tmux_socket=socket and restored(socket),
                prompted_at=prompted_at,
            )
            found.append(status)
    names = distinct_names([*others, *(each.id for each in found)])
    return sorted((each._replace(name=names[each.id]) for each in found), key=_urgency)


def parent_agent(workspace: Path) -> str | None:
    """The agent whose harness started this process. One harness process can hold many sessions in turn."""
    process = calling_program(" mcp", may_run_ps=True)
    with closing(open_room()) as room:
        rows = room.execute(
            """SELECT agent_id FROM members m JOIN member_details USING (workspace, agent_id)
               WHERE workspace = ? AND process = ? AND m.state != ? ORDER BY last_seen_at DESC""",
            (storable(str(workspace)), process, ENDED),
        ).fetchall()
    return restored(rows[0][0]) if rows else None


def _urgency(agent: AgentStatus) -> tuple[int, str]:
    return _ORDER.index(agent.state), agent.name
