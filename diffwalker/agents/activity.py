"""Recording a hook's event in every workspace that it concerns."""

from __future__ import annotations

import os
import sqlite3

from diffwalker.agents import answer, events
from diffwalker.agents.events import HookEvent
from diffwalker.database import Transaction
from diffwalker.rooms.builtin.activity import ASKING, ENDED, IDLE, SHELL, WORKING, Activity, memberships
from diffwalker.rooms.builtin.database import workspaces_around

# An agent that is about to stop counts as working until we know that no note will keep it going.
_STATES = {events.START: IDLE, events.PERMISSION: ASKING, events.HALT: IDLE, events.END: ENDED}
_LONGEST_TITLE = 120


def record(room: sqlite3.Connection, event: HookEvent, now: float) -> list[str]:
    """Returns those workspaces: the ones around the agent, the ones it writes to, and the ones it has been in."""
    written = _written_by(room, event.call) if event.call else {}
    workspaces = list(dict.fromkeys([*workspaces_around(room, event.cwd), *written, *memberships(room, event.agent)]))
    if workspaces:
        with Transaction(room):
            for workspace in workspaces:
                activity = Activity(room, workspace, event.agent, now)
                _record_state(activity, event)
                if event.call and workspace in written:
                    _record_call(activity, event.kind, event.call, written[workspace])
    return workspaces


def record_state(room: sqlite3.Connection, agent: str, state: str, now: float) -> None:
    with Transaction(room):
        for workspace in memberships(room, agent):
            activity = Activity(room, workspace, agent, now)
            activity.seen(state)
            activity.drop_open_calls()


def record_interruption(room: sqlite3.Connection, agent: str, moment: float) -> None:
    """We learn of one late, and by then the operator may have given the agent its next prompt."""
    with Transaction(room):
        for workspace in memberships(room, agent):
            activity = Activity(room, workspace, agent, moment)
            if activity.state() != ENDED and not activity.has_newer_turn():
                activity.seen(IDLE)
                activity.drop_open_calls()


def _record_state(activity: Activity, event: HookEvent) -> None:
    state = _STATES.get(event.kind, WORKING)
    # A subagent can work on in the background while its parent is idle, and a refusal can be told after the turn.
    if (event.from_subagent or event.kind == events.REFUSED) and (before := activity.state()) in (IDLE, ENDED):
        state = before
    activity.seen(state, event.harness, event.session)
    if event.kind == events.PERMISSION:
        activity.hold_open_calls()
    elif event.from_subagent:
        return
    elif event.kind == events.PROMPT:
        activity.begin_turn(_title(event.prompt))
    elif event.kind == events.STOP or state in (IDLE, ENDED):
        activity.drop_open_calls()


def _record_call(activity: Activity, moment: str, call: events.Call, paths: list[str]) -> None:
    if moment == events.BEFORE_TOOL:
        activity.begin_call(call.id, call.kind, paths, call.pairing)
    elif moment == events.REFUSED or call.came_to_nothing:
        activity.drop_call(call.id, call.pairing)
    else:
        activity.end_call(call.id, call.kind, paths, call.pairing, call.seconds)


def _written_by(room: sqlite3.Connection, call: events.Call) -> dict[str, list[str]]:
    """The workspaces that a call may write to, each with the paths in it that the call names."""
    if call.kind == SHELL:
        return {workspace: [] for workspace in workspaces_around(room, call.folder)}
    files = set()
    for file in call.files:
        folder, name = os.path.split(os.path.normpath(file))
        # A tool may write through a link or replace it.
        files |= {os.path.join(os.path.realpath(folder), name), os.path.realpath(file)}
    written: dict[str, list[str]] = {}
    for file in sorted(files):
        for workspace in workspaces_around(room, os.path.dirname(file)):
            written.setdefault(workspace, []).append(os.path.relpath(file, workspace))
    return written


def _title(prompt: str) -> str:
    if answer.is_ours(prompt):
        return "Your note"
    title = " ".join(prompt[: 20 * _LONGEST_TITLE].split())
    return title if len(title) <= _LONGEST_TITLE else title[: _LONGEST_TITLE - 1] + "…"
