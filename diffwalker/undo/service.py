"""Undo, redo and restore on a session: making the plan, applying it, and seeing the result recorded."""

import asyncio
import os
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from diffwalker.base.errors import StoreResetError, WalkError
from diffwalker.base.text import count, some_of
from diffwalker.content.bodies import Bodies
from diffwalker.files.classify import Classifier
from diffwalker.files.survey import Survey
from diffwalker.history.selection import Selection
from diffwalker.model.changes import Change, is_person, same_state
from diffwalker.model.story import AgentNames
from diffwalker.rooms.builtin.activity import ASKING, WORKING
from diffwalker.rooms.builtin.operator import in_room
from diffwalker.rooms.builtin.room import members_of
from diffwalker.rooms.room import Member
from diffwalker.session.session import Session
from diffwalker.undo.apply import Outcome, carry_out, finish_interrupted_undo
from diffwalker.undo.plan import Plan, Step, redo_steps, restore_steps, undo_steps
from diffwalker.undo.record import UndoRecords
from diffwalker.undo.warnings import broken_links, folders_left_behind, head_moved, uncovered_files
from diffwalker.workspace.workspace import Workspace


async def plan_undo(session: Session, target: Selection) -> Plan:
    """What taking some changes out of the workspace would do. Nothing is written."""
    await session.check_exists(target.since or 0, target.turn)
    for seqs in target.seqs:
        await session.check_exists(seqs[-1])
    changes = await _changes_from_first(session, target)
    return await _plan(session, f"Undo {target.words}", target.command, partial(undo_steps, target, changes), changes)


async def plan_redo(session: Session) -> Plan:
    """What taking back the latest undo or restore would do. Nothing is written."""
    await finish_interrupted_undo(session.handle)
    latest = await asyncio.to_thread(UndoRecords(session.handle.store.path).latest)
    if latest is None:
        raise WalkError("This session has no undo to take back.", "`diffwalker undo --help` shows what can be undone.")
    file, record = latest
    later = await session.timeline.changes(record.last_seq - 1)

    def steps(disk: Survey, bodies: Bodies) -> list[Step]:
        for sha256, copy in record.saved.items():
            bodies.offer(sha256, partial(_read_copy, Path(copy)))
        return redo_steps(record.transitions, record.last_seq, later, disk, bodies)

    is_undo = record.title.startswith("Undo ")
    title = f"Redo {record.title.removeprefix('Undo ')}" if is_undo else f"Take back “{record.title}”"
    plan = await _plan(session, title, "diffwalker redo", steps, later)
    return plan._replace(agents=record.agents, redoes=file)


async def plan_restore(session: Session, seq: int, after: bool, force: bool) -> Plan:
    """What putting one side of a change in place would do. Without `force`, unrecorded content is refused."""
    change = await session.timeline.change(seq)
    versions = await session.timeline.versions(change.path, seq)
    later = [each for each in versions if each.seq > seq]
    path = change.path if after else change.rename_from or change.path
    title = f"Restore {path} as it was {'after' if after else 'before'} change {seq}"
    command = f"diffwalker restore {seq} --after" if after else f"diffwalker restore {seq}"
    plan = await _plan(session, title, command, partial(restore_steps, change, after, later), versions)
    if not force:
        await _refuse_unrecorded(session, plan)
    if later and any(step.drops_content for step in plan.possible):
        dropped = some_of([f"{each.seq} {each.attribution.label}" for each in later])
        plan.warnings.append(
            f"This drops {count(len(later), 'later change')} to {path}: {dropped}. "
            f"`diffwalker undo {seq}` takes out one change and keeps the rest; `diffwalker redo` takes this back."
        )
    return plan


async def apply_plan(session: Session, plan: Plan, partial: bool = False) -> Outcome:
    """Write a plan to the workspace. With a blocked step nothing is written, unless a `partial` result will do."""
    if plan.blocked and not partial:
        raise blocked_error(plan)
    if await session.was_reset():
        raise StoreResetError
    handle = session.handle

    def apply() -> Outcome:
        members = _members(handle) if plan.agents else ()
        recipients = {handle.room.identity(each.agent_id, each.harness_session): each.agent_id for each in members}
        return carry_out(handle, session.id, plan, recipients)

    return await asyncio.to_thread(apply)


def blocked_error(plan: Plan) -> WalkError:
    """Why a plan with blocked steps was not applied, and what to do about it."""
    cause = f"{plan.blocked[0].words}. Nothing was written."
    if len(plan.blocked) > 1:
        cause = f"{count(len(plan.blocked), 'file')} cannot be undone. Nothing was written."
    if plan.possible:
        return WalkError(cause, f"--partial does the other {count(len(plan.possible), 'file')}.")
    if plan.blocked[0].action == "unavailable":
        return WalkError(
            cause, "`max_blob_bytes` and `keep_binary_bytes` decide what is kept; `doctor` checks the store."
        )
    if plan.blocked[0].reason and "since" in plan.blocked[0].reason:
        return WalkError(cause, "Undo the later change first, or drop it with `diffwalker restore`.")
    return WalkError(cause, "Move what is in the way, and try again.")


async def _plan(
    session: Session,
    title: str,
    command: str,
    find_steps: Callable[[Survey, Bodies], list[Step]],
    changes: Sequence[Change],
) -> Plan:
    """A plan with its warnings. `changes` are those that its steps come from, and tell which bytes the store has."""
    handle = session.handle
    await finish_interrupted_undo(handle)
    last_seq, names = await session.timeline.last_seq(), await session.story.names()

    def make() -> Plan:
        disk, bodies = Survey(handle.workspace, Classifier(handle.settings)), Bodies(session.journal.blobs.read)
        steps = find_steps(disk, bodies)
        spared = uncovered_files(steps, changes, disk)
        steps = [step for step in steps if step.path not in spared]
        possible = [step for step in steps if not step.is_blocked]
        kept = {side.sha256 for change in changes for side in (change.before, change.after) if side and side.stored}
        replaced = [step for step in possible if step.drops_content]
        unrecorded = [step.source or step.path for step in replaced if step.present and step.present.sha256 not in kept]
        taken = [change for step in possible for change in step.changes]
        agents = {change.attribution.agent for change in taken}
        told = sorted(agent for agent in agents if agent and not is_person(agent))
        warnings = _warnings(handle, possible, taken, disk, names) if possible else []
        if spared:
            warnings.append(
                f"These were not made but only ceased to be ignored, so they stay: {some_of(sorted(spared))}."
            )
        return Plan(title, command, steps, warnings, bodies, disk, last_seq, unrecorded, told)

    return await asyncio.to_thread(make)


def _warnings(
    handle: Workspace, steps: Sequence[Step], taken: Sequence[Change], disk: Survey, names: AgentNames
) -> list[str]:
    working = {each.agent_id for each in _members(handle) if each.active and each.state in (WORKING, ASKING)}
    at_work = {names[agent] for agent in (*working, handle.room.sample().owner) if agent and not is_person(agent)}
    warnings = [f"{name} is working now, and may write to these files again." for name in sorted(at_work)]
    warnings += head_moved(handle.workspace, min((change.batch.opened_at for change in taken), default=time.time()))
    return [*warnings, *broken_links(steps, disk), *folders_left_behind(steps, disk)]


def _members(handle: Workspace) -> tuple[Member, ...]:
    return in_room(lambda room: members_of(room, handle.workspace, time.time())) or ()


async def _changes_from_first(session: Session, target: Selection) -> list[Change]:
    """The changes from the first chosen one on, bookkeeping rows included."""
    rows, after = session.journal.connection.rows, target.starts_after
    if target.turn is not None:
        ((after,),) = await rows("SELECT min(change_seq) - 1 FROM file_changes WHERE turn = ?", (target.turn,))
    # A file that was too large to be recorded and has shrunk is journaled as added, but its undo is no deletion.
    shrunk = await rows(
        """SELECT change_seq FROM file_changes c WHERE change_seq > ? AND kind = 'added' AND coalesce(
               (SELECT NOT visible AND kind != 'deleted' FROM file_changes
                WHERE path = c.path AND +change_seq < c.change_seq ORDER BY +change_seq DESC LIMIT 1),
               (SELECT version_id IS NULL FROM baseline_files WHERE path = c.path))""",
        (after,),
    )
    unknown_before = {seq for (seq,) in shrunk}
    changes = await session.journal.changes(after)
    return [change._replace(file_class="skipped") if change.seq in unknown_before else change for change in changes]


async def _refuse_unrecorded(session: Session, plan: Plan) -> None:
    for step in plan.possible:
        path = step.source or step.path
        versions = await session.timeline.versions(path)
        if step.present and not (versions and same_state(versions[-1].after, step.present)):
            raise WalkError(
                f"{path} is not the journal's latest version of it, so restoring could lose work.",
                "With --force, a copy of it is kept first.",
            )


def _read_copy(copy: Path) -> bytes:
    return os.fsencode(os.readlink(copy)) if copy.is_symlink() else copy.read_bytes()
