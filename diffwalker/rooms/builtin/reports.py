"""Prompts, commands, answers and written files, on their way from a hook to the writer, which journals them."""

from __future__ import annotations

import json
import sqlite3

from diffwalker.base.database import Transaction, restored, storable
from diffwalker.rooms.builtin.database import OpenRoom

PROMPT = "prompt"
COMMAND = "command"
ANSWER = "answer"
WRITE = "write"

_MOST_WAITING = 5000  # Reports pile up only while no writer runs.
_HOLD_SECONDS = 24 * 3600
_LOCK_SECONDS = 1.0


class Report:
    """One report. A command has two, for its start and its end, with the same `call_id`."""

    def __init__(
        self,
        kind: str,
        text: str,
        call_id: str | None = None,
        ended: bool = False,
        ok: bool | None = None,
        exit_code: int | None = None,
        output: str = "",
    ) -> None:
        self.kind = kind
        self.text = text
        self.call_id = call_id
        self.ended = ended
        self.ok = ok
        self.exit_code = exit_code
        self.output = output


class ReceivedReport:
    """A report, with who made it, when, and in which of the room's turns."""

    def __init__(
        self, number: int, report: Report, at: float, agent_id: str, session: str | None, turn: int | None, title: str
    ) -> None:
        self.number = number
        self.report = report
        self.at = at
        self.agent_id = agent_id
        self.harness_session = session
        self.turn_id = turn
        self.turn_title = title


def keeps_prompts(room: sqlite3.Connection, workspace: str) -> bool:
    """The setting `keep_prompts`, as the workspace's last writer had it. A hook has no time to read settings."""
    return not room.execute("SELECT 1 FROM without_prompts WHERE workspace = ?", (storable(workspace),)).fetchall()


def set_keeps_prompts(workspace: str, keep: bool) -> None:
    key = (storable(workspace),)
    with OpenRoom(_LOCK_SECONDS) as room, Transaction(room):
        if keep:
            room.execute("DELETE FROM without_prompts WHERE workspace = ?", key)
            return
        room.execute("INSERT OR IGNORE INTO without_prompts VALUES (?)", key)
        room.execute("DELETE FROM reports WHERE workspace = ? AND kind != ?", (*key, WRITE))
        room.execute("DELETE FROM held_prompts")
        room.execute("UPDATE turns SET title = '' WHERE workspace = ?", key)
        room.execute("UPDATE tool_calls SET command = '' WHERE workspace = ?", key)


def hold_prompt(room: sqlite3.Connection, agent_id: str, prompt: str, now: float) -> None:
    """Keep a prompt while its turn lasts, for the workspaces that the agent has yet to enter."""
    room.execute("DELETE FROM held_prompts WHERE prompted_at < ?", (now - _HOLD_SECONDS,))
    room.execute("INSERT OR REPLACE INTO held_prompts VALUES (?, ?, ?)", (storable(agent_id), storable(prompt), now))


def held_prompt(room: sqlite3.Connection, agent_id: str) -> tuple[str, float] | None:
    rows = room.execute("SELECT prompt, prompted_at FROM held_prompts WHERE agent_id = ?", (storable(agent_id),))
    return next(((restored(prompt), at) for prompt, at in rows.fetchall()), None)


def drop_held_prompt(room: sqlite3.Connection, agent_id: str) -> None:
    room.execute("DELETE FROM held_prompts WHERE agent_id = ?", (storable(agent_id),))


def add_report(room: sqlite3.Connection, workspace: str, agent_id: str, report: Report, now: float) -> None:
    who = (storable(workspace), storable(agent_id))
    added = room.execute(
        """INSERT INTO reports (workspace, agent_id, session_id, turn_id, kind, reported_at, fields)
           VALUES (?1, ?2, (SELECT session_id FROM rooms WHERE workspace = ?1),
                   (SELECT turn_id FROM members WHERE workspace = ?1 AND agent_id = ?2), ?3, ?4, ?5)""",
        (*who, report.kind, now, json.dumps(vars(report))),
    )
    room.execute(
        "DELETE FROM reports WHERE report_id <= ? AND workspace = ?", ((added.lastrowid or 0) - _MOST_WAITING, who[0])
    )


def waiting_reports(room: sqlite3.Connection, workspace: str, session_id: str, most: int) -> list[ReceivedReport]:
    """A session's reports, oldest first."""
    rows = room.execute(
        """SELECT report_id, fields, reported_at, r.agent_id, harness_session, r.turn_id, title
           FROM reports r LEFT JOIN members USING (workspace, agent_id) LEFT JOIN turns t ON t.turn_id = r.turn_id
           WHERE r.workspace = ? AND session_id = ? ORDER BY report_id LIMIT ?""",
        (storable(workspace), session_id, most),
    )
    return [
        ReceivedReport(number, Report(**json.loads(fields)), at, restored(agent), session, turn, restored(title or ""))
        for number, fields, at, agent, session, turn, title in rows
    ]


def remove_reports(workspace: str, last_number: int) -> None:
    with OpenRoom(_LOCK_SECONDS, flushed=False) as room:
        room.execute("DELETE FROM reports WHERE workspace = ? AND report_id <= ?", (storable(workspace), last_number))
