"""Carrying out a plan, finishing one that was interrupted, and the list of undos from which `redo` takes the latest."""

import asyncio
import json
import os
import shutil
import sqlite3
import sys
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import ExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from diffwalker.base.disk import flush, flush_together
from diffwalker.base.errors import NewerFormatError, WalkError
from diffwalker.base.locks import FileLock
from diffwalker.base.paths import private_dir
from diffwalker.base.tasks import run_to_end
from diffwalker.base.text import count, some_of
from diffwalker.content.bodies import Bodies
from diffwalker.files.classify import Classifier
from diffwalker.files.writing import Completion, FileEdit, Job, Kept
from diffwalker.model.changes import Version
from diffwalker.rooms.builtin.operator import in_room, operator_edit, post_notice
from diffwalker.store.directory import workspace_key
from diffwalker.undo.plan import FileState, Plan, Step, Transition, lines_of
from diffwalker.workspace.rescue import rescue_path
from diffwalker.workspace.workspace import Workspace

_RECORD_FORMAT = 1
_MOST_NAMED_TO_AGENT = 20
_DONE_WORDS = {"write": "written", "move": "moved", "delete": "deleted"}
_LOCK_NOTICE_SECONDS, _LOCK_PATIENCE_SECONDS = 1, 15


class Outcome(NamedTuple):
    """What became of a plan. `saved` names the copy of each replaced file whose bytes the store did not have."""

    plan: Plan
    done: list[Step]
    left_alone: list[Step]
    saved: dict[str, Path]
    kept: dict[str, Kept]

    @property
    def message(self) -> str:
        return " ".join([self.summary, *_kept_words(self.kept)])

    @property
    def summary(self) -> str:
        totals = Counter(_DONE_WORDS[step.action] for step in self.done)
        parts = [f"{count(total, 'file')} {word}" for word, total in totals.items()]
        if self.left_alone:
            parts.append(f"{count(len(self.left_alone), 'file')} left alone")
        if self.plan.guessed:
            parts.append(f"{count(len(self.plan.guesses), 'guessed change')} left in")
        return f"{self.plan.title}: {', '.join(parts) or 'the files are already that way'}."

    @property
    def surprises(self) -> int:
        """How many files did not fare as the plan said."""
        return len(self.left_alone) - len(self.plan.blocked) + sum(each.was_saved for each in self.kept.values())

    def lines(self) -> list[str]:
        return [*lines_of([*self.done, *self.left_alone]), *self.plan.guess_lines()]

    def copy_lines(self) -> list[str]:
        """A sentence for each file that was put by."""
        return [*(f"Kept a copy of {path} at {copy}" for path, copy in self.saved.items()), *_kept_words(self.kept)]

    def records(self) -> list[dict[str, object]]:
        copies = self.saved | {path: each.place for path, each in self.kept.items()}
        records = []
        for step in (*self.done, *self.left_alone):
            copy = copies.get(step.source or step.path)
            records.append(step.record() | {"applied": not step.is_blocked, "saved": copy and str(copy)})
        return records + self.plan.guess_records()


class UndoRecord(NamedTuple):
    """What one undo did. It is a numbered file in the store's `undos` folder, and holds no file's content.

    `last_seq` is the journal's last change before the undo. `saved` names copies of replaced bytes, by hash.
    """

    title: str
    last_seq: int
    transitions: list[Transition]
    saved: dict[str, str]
    agents: list[str]  # Those whose work it removed.


class _Details(NamedTuple):
    """What is left to do once a job's files are in place. It is kept with the job."""

    title: str
    session_id: str
    notices: dict[str, str]  # By agent.
    new_record: str | None
    redone_record: str | None


def classifier_for_any_size(handle: Workspace) -> Classifier:
    """A file that is too large to be recorded still has to be hashed before it is replaced."""
    return Classifier(replace(handle.settings, max_track_bytes=sys.maxsize))


@asynccontextmanager
async def only_undo(handle: Workspace) -> AsyncIterator[None]:
    """Keep every other undo from writing to the workspace, and finish one that was interrupted."""
    lock, waiting = _lock(handle), "Waiting for another undo that is writing to this workspace…"
    notice = asyncio.get_running_loop().call_later(_LOCK_NOTICE_SECONDS, handle.notify, waiting)
    try:
        await lock.acquire(_LOCK_PATIENCE_SECONDS)
    except TimeoutError:
        raise WalkError("Another undo is writing to this workspace.", "Try again when it has finished.") from None
    finally:
        notice.cancel()
    try:
        for line in await run_to_end(asyncio.to_thread(_finish, handle)):
            handle.notify(line)
        yield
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


def carry_out(handle: Workspace, session_id: str, plan: Plan, recipients: dict[str, str], partial: bool) -> Outcome:
    """Take a plan's possible steps, within `only_undo`. Blocking.

    `recipients` gives the id by which hooks know each of its agents. A file that has changed since the plan stops
    everything, unless a `partial` result will do.
    """
    steps = plan.possible
    if not steps:
        if plan.redoes and not plan.blocked:
            plan.redoes.unlink(missing_ok=True)
        return Outcome(plan, [], plan.blocked, {}, {})
    record = None if plan.redoes else _next_record_file(handle)
    notices = {recipients.get(agent, agent): _notice(plan, agent) for agent in plan.agents}
    record_files = [str(file) if file else None for file in (record, plan.redoes)]
    details = _Details(plan.title, session_id, notices, *record_files)
    job = Job(handle.workspace, classifier_for_any_size(handle), _job_file(handle), details._asdict())
    saved = {path: _save_copy(handle.workspace / path) for path in plan.unrecorded}
    if saved:
        files = [str(copy) for copy in saved.values() if not copy.is_symlink()]
        flush_together({str(copy.parent) for copy in saved.values()}, files)
    job.prepare([edit_of(step, plan.bodies) for step in steps], plan.disk)
    try:
        if record:
            copies = {_present_hash(plan, path): str(copy) for path, copy in saved.items()}
            _write_record(record, UndoRecord(plan.title, plan.last_seq, transitions_of(steps), copies, plan.agents))
        if not partial:
            job.check_unchanged()
    except BaseException:
        _roll_back(job)
        raise
    reasons, kept = _complete(handle, job)
    done, left_alone = [], plan.blocked
    for step in steps:
        if found := [reasons[path] for path in (step.path, step.source) if path in reasons]:
            left_alone.append(step.blocked(", and ".join(found)))
            if needless := saved.pop(step.source or step.path, None):
                needless.unlink()
        else:
            done.append(step)
    return Outcome(plan, done, left_alone, saved, kept)


def edit_of(step: Step, bodies: Bodies) -> FileEdit:
    body = bodies.read(step.result) if step.writes_content else None
    return FileEdit((step.source or step.path) if step.present else None, step.path, step.result, body)


def transitions_of(steps: Iterable[Step]) -> list[Transition]:
    return [
        Transition(FileState(step.source or step.path, step.present), FileState(step.path, step.result))
        for step in steps
    ]


def latest_record(handle: Workspace) -> tuple[Path, UndoRecord] | None:
    """The undo that `redo` would take back, and its file. Blocking."""
    if not (number := _latest_record_number(handle)):
        return None
    file = _records_folder(handle) / f"{number}.json"
    try:
        written = json.loads(file.read_bytes())
        if written["format"] > _RECORD_FORMAT:
            raise NewerFormatError(str(file), written["format"], _RECORD_FORMAT)
        title, last_seq, transitions, saved, agents = written["undo"]
        states = [Transition(_state(before), _state(after)) for before, after in transitions]
    except (ValueError, LookupError, TypeError) as error:
        remedy = "Delete it. `diffwalker undo --turn` also takes an undo back."
        raise WalkError(f"{file} is damaged.", remedy) from error
    return file, UndoRecord(title, last_seq, states, saved, agents)


def _state(written: Sequence[Any]) -> FileState:
    path, version = written
    return FileState(path, Version(*version) if version else None)


def _write_record(file: Path, record: UndoRecord) -> None:
    with open(file, "x", opener=lambda path, flags: os.open(path, flags, 0o600)) as stream:
        stream.write(json.dumps({"format": _RECORD_FORMAT, "undo": record}))
    flush(file)
    flush(file.parent)


def _next_record_file(handle: Workspace) -> Path:
    _records_folder(handle).mkdir(mode=0o700, exist_ok=True)
    return _records_folder(handle) / f"{_latest_record_number(handle) + 1}.json"


def _latest_record_number(handle: Workspace) -> int:
    return max((int(file.stem) for file in _records_folder(handle).glob("*.json") if file.stem.isdecimal()), default=0)


def _records_folder(handle: Workspace) -> Path:
    return handle.store.path / "undos"


def _finish(handle: Workspace) -> list[str]:
    job = Job.interrupted(handle.workspace, classifier_for_any_size(handle), _job_file(handle))
    if job is None:
        return []
    title = _Details(**job.details).title
    if not job.is_committed:
        _roll_back(job)
        return [f"“{title}” was interrupted before it had changed anything."]
    reasons, kept = _complete(handle, job)
    left_alone = [f"{path} {reason}, and was left alone." for path, reason in reasons.items()]
    return [f"“{title}” was interrupted, and has now been completed.", *left_alone, *_kept_words(kept)]


def _roll_back(job: Job) -> None:
    if record := _Details(**job.details).new_record:
        Path(record).unlink(missing_ok=True)
    job.roll_back()


def _complete(handle: Workspace, job: Job) -> Completion:
    details, workspace = _Details(**job.details), str(handle.workspace)

    def tell_agents(room: sqlite3.Connection) -> None:
        for agent, text in details.notices.items():
            post_notice(room, workspace, details.session_id, agent, text)

    with operator_edit(handle.workspace, job.paths, details.title):
        completion = job.complete(rescue_path)
    if details.notices:
        in_room(tell_agents)
    if details.redone_record:
        Path(details.redone_record).unlink(missing_ok=True)
    job.forget()
    return completion


def _kept_words(kept: dict[str, Kept]) -> list[str]:
    return [
        f"{path} was saved just as it was replaced. That save is kept at {each.place}"
        if each.was_saved
        else f"A program still has the earlier {path} open. That file is kept at {each.place}"
        for path, each in kept.items()
    ]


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


def _present_hash(plan: Plan, path: str) -> str:
    version = plan.disk.snapshots[path].version
    assert version is not None
    return version.sha256


def _save_copy(file: Path) -> Path:
    copy = rescue_path(file.name)
    try:
        shutil.copy2(file, copy, follow_symlinks=False)
    except OSError as error:
        raise WalkError(
            f"No copy of {file} could be kept: {error.strerror}. Nothing was changed.", "Mend that, and try again."
        ) from error
    return copy


def _lock(handle: Workspace) -> FileLock:
    return FileLock(f"undo-{workspace_key(handle.workspace)}")


def _job_file(handle: Workspace) -> Path:
    """Where a running job is kept. That is outside the store, so that a killed job outlives a reset."""
    return Path(private_dir("undoing"), workspace_key(handle.workspace))
