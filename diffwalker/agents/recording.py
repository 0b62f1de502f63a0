"""Recording a hook's event in every workspace that it concerns."""

from __future__ import annotations

import os
import sqlite3

from diffwalker.agents import answer, events, payload
from diffwalker.agents.always_on import is_set
from diffwalker.agents.events import HookEvent
from diffwalker.base.database import Transaction
from diffwalker.base.process import calling_program, has_ended
from diffwalker.base.truncate import shortened
from diffwalker.content.secrets import masked_end, masked_start
from diffwalker.rooms.builtin import pauses, reports
from diffwalker.rooms.builtin.activity import (
    ASKING,
    EDIT,
    ENDED,
    IDLE,
    SHELL,
    WORKING,
    Activity,
    memberships,
    session_in_process,
)
from diffwalker.rooms.builtin.database import known_workspaces, lies_in, workspaces_around
from diffwalker.rooms.builtin.reports import Report

# An agent that is about to stop counts as working until we know that no note will keep it going.
_STATES = {events.START: IDLE, events.PERMISSION: ASKING, events.HALT: IDLE, events.END: ENDED}
_OUR_PROMPT = "Your note"
_UNRELIABLE = ""  # In place of a process's mark: what runs the hook comes and goes, so its end says nothing.

# In characters.
_LONGEST_TITLE = 120
_LONGEST_PROMPT = 16_000
_LONGEST_ANSWER = 8000
_LONGEST_COMMAND = 2000
_LONGEST_EVIDENCE = 16_000  # Of a command, for telling which files it wrote.
_LONGEST_OUTPUT = 2000


class Concerned:
    """The workspaces that an event concerns: those that the agent is in, may write to or has been in.

    `written` has those that its call may write to, each with the paths in it that the call names.
    """

    def __init__(self, room: sqlite3.Connection, event: HookEvent) -> None:
        entered = memberships(room, event.agent)
        self.written = _written_by(room, event.call, entered) if event.call else {}
        self.workspaces = list(dict.fromkeys([*workspaces_around(room, event.cwd), *self.written, *entered]))


def find_root_session(room: sqlite3.Connection, event: HookEvent) -> None:
    """Make an event of a subagent's subagent that of the agent above both. Copilot names only the nearest parent."""
    if event.harness == "copilot" and event.from_subagent and not memberships(room, event.agent):
        process = calling_program(f" hook {event.hook_file}", may_run_ps=True)
        event.session = session_in_process(room, process) or event.session


def record(room: sqlite3.Connection, event: HookEvent, concerned: Concerned, now: float) -> bool:
    """Record an event, unless it repeats another or concerns no workspace. Returns whether it was recorded."""
    prompt = _prompt_of(event)
    if not concerned.workspaces:
        _hold_prompt(room, event, prompt, concerned, now)
        return False
    process = calling_program(f" hook {event.hook_file}", may_run_ps=event.kind in (events.START, events.PROMPT))
    with Transaction(room):
        recordings = [_Recording(room, workspace, event, now) for workspace in concerned.workspaces]
        if any(recording.is_repeat(process) for recording in recordings):
            return False
        _hold_prompt(room, event, prompt, concerned, now)
        for recording in recordings:
            recording.record_state()
            recording.record_origin(process)
            recording.record_turn(prompt)
        is_refused = event.kind == events.BEFORE_TOOL and pauses.reason_for_pause(room, event.agent) is not None
        if event.call and not is_refused:
            for recording in recordings:
                recording.record_call(event.call, concerned.written.get(recording.workspace))
    return True


def record_state(room: sqlite3.Connection, agent: str, state: str, now: float) -> None:
    with Transaction(room):
        for workspace in memberships(room, agent):
            activity = Activity(room, workspace, agent, now)
            activity.seen(state)
            activity.drop_open_calls()


def record_interruption(room: sqlite3.Connection, agent: str, moment: float) -> None:
    """Mark an interrupted agent as idle. We learn of it late, so the agent may have its next prompt by now."""
    with Transaction(room):
        for workspace in memberships(room, agent):
            activity = Activity(room, workspace, agent, moment)
            if activity.state() != ENDED and not activity.has_newer_turn():
                activity.seen(IDLE)
                activity.drop_open_calls()


class _Recording:
    """The recording of one event in one workspace, within the caller's transaction."""

    def __init__(self, room: sqlite3.Connection, workspace: str, event: HookEvent, now: float) -> None:
        self.workspace = workspace
        self._room = room
        self._event = event
        self._now = now
        self._activity = Activity(room, workspace, event.agent, now)
        self._process, self._hook_file = self._activity.origin()
        self._state_before = self._activity.state()
        self._keeps_prompts = reports.keeps_prompts(room, workspace)

    def is_repeat(self, process: str | None) -> bool:
        """Whether this event also comes through another hook file, which is the one that we record.

        Copilot runs its own hook file and Claude Code's, and we keep to the one that reported its process first.
        Permission prompts are never repeats, since only its own file asks for them.
        """
        is_other_file = self._hook_file not in (None, self._event.hook_file)
        is_restarted = bool(process and self._process) and process != self._process
        return is_other_file and not is_restarted and self._event.kind != events.PERMISSION

    def record_state(self) -> None:
        event, activity = self._event, self._activity
        state, before = _STATES.get(event.kind, WORKING), self._state_before
        # A subagent can work on in the background while its parent is idle, and a refusal can be told after the turn.
        if (event.from_subagent or event.kind in (events.REFUSED, events.ANSWERED)) and before in (IDLE, ENDED):
            state = before
        # Copilot tells of a session's start only after its first prompt.
        is_late_start = event.kind == events.START and event.harness == "copilot" and before == WORKING
        activity.seen(WORKING if is_late_start else state, event.harness, event.session)
        if event.kind == events.PERMISSION:
            activity.set_waiting_for(event.waiting_for)
            if event.waiting_for in ("permission", "a question"):  # It does not say which call asks.
                activity.hold_open_calls()
            elif not event.call or event.call.kind == EDIT:
                activity.hold_open_calls(EDIT)
        elif event.kind == events.ANSWERED:
            activity.release_held_calls()
        elif not event.from_subagent and (event.kind == events.STOP or state == IDLE):
            activity.drop_open_calls()

    def record_origin(self, process: str | None) -> None:
        event, known = self._event, self._process
        if event.kind == events.PERMISSION and self._hook_file:
            return
        if known is None or event.kind in (events.START, events.PROMPT):
            known = process
        elif known and process not in (None, known) and has_ended(known):
            known = _UNRELIABLE
        pane, server = os.environ.get("TMUX_PANE", ""), os.environ.get("TMUX", "")
        self._activity.set_origin(known, event.hook_file, pane[:20], server.rsplit(",", 2)[0])

    def record_turn(self, prompt: str | None) -> None:
        event = self._event
        if self._state_before in (None, ENDED) and event.kind not in (events.START, events.PROMPT, events.END):
            self._enter_during_turn()
        if event.from_subagent:
            return
        if event.answer.strip():
            self._report(Report(reports.ANSWER, masked_start(event.answer.strip(), _LONGEST_ANSWER)))
        if event.kind == events.PROMPT and payload.is_notification(event.prompt):
            for call_id, result in payload.ended_in_background(event.prompt).items():
                if self._activity.end_background_call(call_id):
                    self._report(_ended_command("", call_id, result))
        if prompt is not None:
            self._begin_turn(prompt, self._now)
            if not answer.is_ours(event.prompt):
                pauses.release(self._room, self.workspace, event.agent)

    def record_call(self, call: events.Call, paths: list[str] | None) -> None:
        """Record a call's start or end. `paths` are those that it names here, or None if it cannot write here."""
        kind, activity = self._event.kind, self._activity
        if kind == events.AFTER_TOOL and call.kind == EDIT and not call.came_to_nothing:
            for file in dict.fromkeys(map(os.path.realpath, call.files)):
                self._report(Report(reports.WRITE, file.removeprefix(os.path.join(self.workspace, ""))))
        if kind == events.PERMISSION:
            if call.kind == SHELL and not activity.hold_open_calls(SHELL, self._evidence(call)) and paths is not None:
                self._begin_call(call, paths)  # No hook told of its start.
                activity.hold_open_calls(SHELL)
        elif kind == events.BEFORE_TOOL:
            if paths is not None:
                self._begin_call(call, paths)
        elif paths is not None:
            self._end_call(call, paths)

    def _enter_during_turn(self) -> None:
        """Catch up on an agent whose turn began before it had to do with this workspace."""
        held = reports.held_prompt(self._room, self._event.agent)
        if held and not self._activity.is_in_turn(held[1]):  # It may have been taken for gone by mistake.
            self._begin_turn(*held)
        pauses.pause_newcomer(self._room, self.workspace, self._event.agent, held[1] if held else 0)

    def _begin_turn(self, prompt: str, at: float) -> None:
        self._activity.begin_turn(_title(prompt) if self._keeps_prompts else "", at)
        self._report(Report(reports.PROMPT, prompt), at)

    def _begin_call(self, call: events.Call, paths: list[str]) -> None:
        self._report_command(call, self._activity.begin_call(call.id, call.kind, paths, call.pairing), None)
        if words := events.command_words(call.command):
            self._activity.set_command_word(events.digest(max(words, key=len)))

    def _end_call(self, call: events.Call, paths: list[str]) -> None:
        activity = self._activity
        if self._event.kind == events.REFUSED or call.came_to_nothing:
            activity.interrupt_call(call.id, call.pairing)
            if call.id and self._event.result:
                self._report_command(call, call.id, self._event.result)
        elif call.in_background and call.id:
            activity.move_to_background(call.id)
            self._report_command(call, call.id, None)
        else:
            call_id = activity.end_call(call.id, call.kind, paths, call.pairing, call.seconds)
            self._report_command(call, call_id, self._event.result)

    def _evidence(self, call: events.Call) -> str:
        return masked_start(call.command.strip(), _LONGEST_EVIDENCE) if self._keeps_prompts else ""

    def _report_command(self, call: events.Call, call_id: str, result: payload.CommandResult | None) -> None:
        if not call.command.strip():
            return
        evidence = self._evidence(call)
        self._activity.describe_command(call_id, evidence, os.path.realpath(call.folder))
        command = shortened(evidence, _LONGEST_COMMAND)
        if result is None:
            self._report(Report(reports.COMMAND, command, call_id))
        else:
            self._report(_ended_command(command, call_id, result))

    def _report(self, report: Report, at: float | None = None) -> None:
        if self._keeps_prompts or report.kind == reports.WRITE:
            reports.add_report(self._room, self.workspace, self._event.agent, report, at or self._now)


def _prompt_of(event: HookEvent) -> str | None:
    """The prompt, as it may be kept, if the event begins a turn."""
    if event.kind != events.PROMPT or event.from_subagent:
        return None
    if answer.is_ours(event.prompt):
        return _OUR_PROMPT
    return None if payload.is_notification(event.prompt) else masked_start(event.prompt.strip(), _LONGEST_PROMPT)


def _hold_prompt(
    room: sqlite3.Connection, event: HookEvent, prompt: str | None, concerned: Concerned, now: float
) -> None:
    """Keep the prompt of an agent that may yet enter a workspace in this turn, such as one below its folder."""
    if prompt is not None:
        folder = os.path.realpath(event.cwd)
        near = [*concerned.workspaces, *(path for path in known_workspaces(room) if lies_in(path, folder))]
        if near or is_set("always_on", False):
            is_kept = is_set("keep_prompts", True) and all(reports.keeps_prompts(room, path) for path in near)
            reports.hold_prompt(room, event.agent, prompt if is_kept else "", now)
            return
    is_over = prompt is not None or event.kind in (events.STOP, events.HALT, events.END)
    if is_over and not event.from_subagent and reports.held_prompt(room, event.agent):
        reports.drop_held_prompt(room, event.agent)


def _ended_command(command: str, call_id: str, result: payload.CommandResult) -> Report:
    output = masked_end(result.output, _LONGEST_OUTPUT)
    return Report(
        reports.COMMAND, command, call_id, ended=True, ok=result.ok, exit_code=result.exit_code, output=output
    )


def _written_by(room: sqlite3.Connection, call: events.Call, entered: list[str]) -> dict[str, list[str]]:
    """The workspaces that a call may write to, each with the paths in it that the call names.

    A command may write to those around its folder, those that it names, and those below that the agent has `entered`.
    """
    if call.kind == SHELL:
        folder = os.path.realpath(call.folder)
        named = [path for path in known_workspaces(room) if _names(call.command, folder, path)]
        below = [path for path in entered if lies_in(path, folder) and not os.path.lexists(f"{folder}/.git")]
        around = [path for each in (folder, *call.entered) for path in workspaces_around(room, each)]
        return {workspace: [] for workspace in (*around, *named, *below)}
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


def _names(command: str, folder: str, workspace: str) -> bool:
    """Whether a command that runs in `folder` has a word that leads into a workspace."""
    if os.path.basename(workspace).partition(" ")[0] not in command:
        return False
    plain = command.translate(dict.fromkeys(map(ord, "\"'\\")) | dict.fromkeys(map(ord, "\t\n;&|<>()="), " "))
    plain = f" {plain} ".replace(" ./", " ").replace(" $HOME/", " ~/").replace(" ~/", f" {os.path.expanduser('~')}/")
    return any(f" {path}{end}" in plain for path in (workspace, os.path.relpath(workspace, folder)) for end in " /")


def _title(prompt: str) -> str:
    title = " ".join(prompt[: 20 * _LONGEST_TITLE].split())
    return shortened(title, _LONGEST_TITLE)
