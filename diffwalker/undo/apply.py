"""Carrying out the plan of an undo, a redo or a restore, and finishing one that was killed."""

import asyncio
import shutil
import sqlite3
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path
from typing import NamedTuple

from diffwalker.base.errors import WalkError
from diffwalker.base.locks import FileLock
from diffwalker.base.paths import private_dir
from diffwalker.base.text import count, some_of
from diffwalker.files.classify import Classifier
from diffwalker.files.writing import FileEdit, Job
from diffwalker.rooms.builtin.operator import in_room, operator_edit, post_notice
from diffwalker.store.blobs import flush
from diffwalker.store.directory import workspace_key
from diffwalker.undo.plan import Plan, Step, needs_body
from diffwalker.undo.record import UndoRecord, UndoRecords, transitions_of
from diffwalker.workspace.rescue import rescue_path
from diffwalker.workspace.workspace import Workspace

_MOST_NAMED_TO_AGENT = 20
_DONE_WORDS = {"write": "written", "move": "moved", "delete": "deleted"}


class Outcome(NamedTuple):
    """What became of a plan. `saved` names the copy of each replaced file whose bytes the store did not have."""

    title: str
    done: list[Step]
    left_alone: list[Step]
    saved: dict[str, Path]

    @property
    def summary(self) -> str:
        totals = Counter(_DONE_WORDS[step.action] for step in self.done)
        parts = [f"{count(total, 'file')} {word}" for word, total in totals.items()]
        if self.left_alone:
            parts.append(f"{count(len(self.left_alone), 'file')} left alone")
        return f"{self.title}: {', '.join(parts) or 'the files are already that way'}."


class _Details(NamedTuple):
    """What is left to do once a job's files are in place. It is kept with the job."""

    title: str
    session_id: str
    notices: dict[str, str]  # By agent.
    new_record: str | None
    redone_record: str | None


def carry_out(handle: Workspace, session_id: str, plan: Plan, recipients: dict[str, str]) -> Outcome:
    """Take a plan's possible steps. `recipients` gives the id by which hooks know each of its agents. Blocking."""
    lock = _lock(handle)
    if not lock.try_acquire():
        raise WalkError("Another undo is writing to this workspace.", "Try again when it has finished.")
    try:
        _finish(handle)
        return _carry_out(handle, session_id, plan, recipients)
    finally:
        lock.release()


async def finish_interrupted_undo(handle: Workspace) -> None:
    """Complete or roll back an undo that was killed, and say so. One that is still running is left to it."""

    def finish() -> list[str]:
        lock = _lock(handle)
        try:
            return _finish(handle) if lock.try_acquire() else []
        finally:
            lock.release()

    for line in await asyncio.to_thread(finish):
        handle.notify(line)


@asynccontextmanager
async def as_operator(workspace: Path, paths: list[str]) -> AsyncIterator[None]:
    """Have what a block writes to these files recorded as the operator's. This is `operator_edit` for the loop."""
    stack = ExitStack()
    await asyncio.to_thread(stack.enter_context, operator_edit(workspace, paths))
    try:
        yield
    finally:
        await asyncio.to_thread(stack.close)


def _carry_out(handle: Workspace, session_id: str, plan: Plan, recipients: dict[str, str]) -> Outcome:
    steps = plan.possible
    if not steps:
        if plan.redoes and not plan.blocked:
            plan.redoes.unlink(missing_ok=True)
        return Outcome(plan.title, [], plan.blocked, {})
    records = UndoRecords(handle.store.path)
    record = None if plan.redoes else records.next_file()
    notices = {recipients.get(agent, agent): _notice(plan, agent) for agent in plan.agents}
    record_files = [str(file) if file else None for file in (record, plan.redoes)]
    details = _Details(plan.title, session_id, notices, *record_files)
    job = Job(handle.workspace, Classifier(handle.settings), _job_file(handle), details._asdict())
    saved = {path: _save_copy(handle.workspace / path) for path in plan.unrecorded}
    job.prepare([_edit(step, plan) for step in steps], plan.disk)
    if record:
        copies = {_present_hash(plan, path): str(copy) for path, copy in saved.items()}
        try:
            records.write(record, UndoRecord(plan.title, plan.last_seq, transitions_of(steps), copies, plan.agents))
        except BaseException:
            _roll_back(job)
            raise
    reasons = _complete(handle, job)
    done, left_alone = [], plan.blocked
    for step in steps:
        if found := [reasons[path] for path in (step.path, step.source) if path in reasons]:
            left_alone.append(step.blocked(", and ".join(found)))
        else:
            done.append(step)
    return Outcome(plan.title, done, left_alone, saved)


def _finish(handle: Workspace) -> list[str]:
    job = Job.interrupted(handle.workspace, Classifier(handle.settings), _job_file(handle))
    if job is None:
        return []
    title = _Details(**job.details).title
    if not job.is_committed:
        _roll_back(job)
        return [f"“{title}” was interrupted before it had changed anything."]
    left_alone = [f"{path} {reason}, and was left alone." for path, reason in _complete(handle, job).items()]
    return [f"“{title}” was interrupted, and has now been completed.", *left_alone]


def _roll_back(job: Job) -> None:
    if record := _Details(**job.details).new_record:
        Path(record).unlink(missing_ok=True)
    job.roll_back()


def _complete(handle: Workspace, job: Job) -> dict[str, str]:
    details, workspace = _Details(**job.details), str(handle.workspace)

    def tell_agents(room: sqlite3.Connection) -> None:
        for agent, text in details.notices.items():
            post_notice(room, workspace, details.session_id, agent, text)

    with operator_edit(handle.workspace, job.paths, details.title):
        left_alone = job.complete()
    if details.notices:
        in_room(tell_agents)
    if details.redone_record:
        Path(details.redone_record).unlink(missing_ok=True)
    job.forget()
    return left_alone


def _notice(plan: Plan, agent: str) -> str:
    """What an agent is told of an undo. It states facts, since models treat orders in a tool's result as an attack."""
    own = [step for step in plan.possible if any(change.attribution.agent == agent for change in step.changes)]
    files = some_of([_file_words(step) for step in own or plan.possible], _MOST_NAMED_TO_AGENT)
    effect = "put back work of yours that had been undone" if plan.redoes else "took back work of yours"
    return (
        f"[diff-walker] The operator ran “{plan.title}”, which {effect}. "
        f"These files differ from what you last saw of them: {files}."
    )


def _file_words(step: Step) -> str:
    if step.source:
        return f"{step.source} (moved to {step.path})"
    if step.result is None:
        return f"{step.path} (deleted)"
    return f"{step.path} (changed)" if step.present else f"{step.path} (back again)"


def _edit(step: Step, plan: Plan) -> FileEdit:
    body = plan.bodies.read(step.result) if step.result and needs_body(step.present, step.result) else None
    return FileEdit((step.source or step.path) if step.present else None, step.path, step.result, body)


def _present_hash(plan: Plan, path: str) -> str:
    version = plan.disk.snapshots[path].version
    assert version is not None
    return version.sha256


def _save_copy(file: Path) -> Path:
    copy = rescue_path(file.name)
    while copy.is_symlink() or copy.exists():  # Files of one name may be saved within the same instant.
        copy = copy.with_name(f"_{copy.name}")
    try:
        shutil.copy2(file, copy, follow_symlinks=False)
    except OSError as error:
        raise WalkError(
            f"No copy of {file} could be kept: {error.strerror}. Nothing was changed.", "Mend that, and try again."
        ) from error
    if not copy.is_symlink():
        flush(copy)
    flush(copy.parent)
    return copy


def _lock(handle: Workspace) -> FileLock:
    return FileLock(f"undo-{workspace_key(handle.workspace)}")


def _job_file(handle: Workspace) -> Path:
    """Where a running job is kept. That is outside the store, so that a killed job outlives a reset."""
    return Path(private_dir("undoing"), workspace_key(handle.workspace))
