"""`Undo`: making the plan of an undo, a redo or a restore with its warnings, and carrying it out."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain, takewhile
from pathlib import Path

from diffwalker.base.errors import StoreResetError, WalkError
from diffwalker.base.scheduler import in_background
from diffwalker.base.tasks import run_to_end
from diffwalker.base.text import count, some_of
from diffwalker.content.bodies import Bodies
from diffwalker.files.survey import Survey
from diffwalker.git.checkout import Checkout
from diffwalker.git.committed import Committed
from diffwalker.history.selection import Guessed, Selection
from diffwalker.history.timeline import Timeline
from diffwalker.history.versions import Reviewed
from diffwalker.model.changes import Change, is_person, same_state
from diffwalker.model.story import AgentNames
from diffwalker.rooms.builtin.activity import ASKING, EDIT, WORKING, calls_since
from diffwalker.rooms.builtin.operator import in_room
from diffwalker.rooms.builtin.room import members_of
from diffwalker.rooms.room import Member
from diffwalker.store.journal import Journal
from diffwalker.undo.apply import (
    Outcome,
    carry_out,
    classifier_for_any_size,
    finish_interrupted_undo,
    latest_record,
    only_undo,
)
from diffwalker.undo.guesses import Guesses
from diffwalker.undo.plan import Plan, RefusedError, Step
from diffwalker.undo.planner import Planner, ReadPart, UndoSteps, stored_in
from diffwalker.workspace.workspace import Workspace

_SILENT_SECONDS = 3


class Undo:
    """Undo, redo and restore in one session. Its `plan_` methods write nothing."""

    def __init__(
        self,
        handle: Workspace,
        session_id: str,
        journal: Journal,
        timeline: Timeline,
        names: AgentNames,
        was_reset: Callable[[], Awaitable[bool]],
    ) -> None:
        self._handle = handle
        self._session_id = session_id
        self._journal = journal
        self._timeline = timeline
        self._names = names
        self._was_reset = was_reset

    async def plan_undo(
        self, selection: Selection, guessed: Guessed | None = None, reviewed: Mapping[int, Reviewed] | None = None
    ) -> Plan:
        """What taking some changes out would do. If the selection is of what is `reviewed`, give that too."""
        parts = await self._changes_from_first(selection)
        plan = await self._plan(
            f"Undo {selection.words}", lambda planner, _: planner.undo(selection, parts, guessed, reviewed)
        )
        options = ["--guessed", guessed or "skip"] if guessed == "include" or plan.guessed else []
        return plan._replace(
            command=selection.command_line("undo", *options, *(["--partial"] if plan.blocked else [])),
            asks=bool(plan.guessed) and guessed is None,
            unblocking=_with_blockers(plan),
        )

    async def plan_redo(self) -> Plan:
        """What taking back the latest undo or restore would do."""
        await finish_interrupted_undo(self._handle)
        latest = await asyncio.to_thread(latest_record, self._handle)
        if latest is None:
            remedy = "`diffwalker undo --help` shows what can be undone."
            raise WalkError("This session has no undo to take back.", remedy)
        file, record = latest
        later = await self._timeline.changes(record.last_seq - 1)

        def steps(planner: Planner, bodies: Bodies) -> UndoSteps:
            for sha256, copy in record.saved.items():
                bodies.offer(sha256, partial(_read_copy, Path(copy)))
            return UndoSteps(planner.redo(record.transitions, record.last_seq, later), stored_in(later), [], [])

        is_undo = record.title.startswith("Undo ")
        title = f"Redo {record.title.removeprefix('Undo ')}" if is_undo else f"Take back “{record.title}”"
        plan = await self._plan(title, steps)
        command = "diffwalker redo --partial" if plan.blocked else "diffwalker redo"
        return plan._replace(command=command, agents=record.agents, redoes=file)

    async def plan_restore(self, seq: int, after: bool, force: bool) -> Plan:
        """What putting one side of a change in place would do. Without `force`, unrecorded content is refused."""
        change = await self._timeline.change(seq)
        versions = await self._timeline.versions(change.path, seq)
        later = [each for each in versions if each.seq > seq]
        path = change.path if after else change.rename_from or change.path
        title = f"Restore {path} as it was {'after' if after else 'before'} change {seq}"
        plan = await self._plan(
            title, lambda planner, _: UndoSteps(planner.restore(change, after, later), stored_in(versions), [], [])
        )
        if force:
            plan = plan._replace(unrecorded=_unrecorded(plan.possible, set()))
        else:
            await self._refuse_unrecorded(plan)
        if later and any(step.drops_content for step in plan.possible):
            dropped = some_of([f"{each.seq} {each.attribution.label}".strip() for each in later])
            plan.warnings.append(
                f"This drops {count(len(later), 'later change')} to {path}: {dropped}. "
                f"`diffwalker undo {seq}` takes out one change and keeps the rest; `diffwalker redo` takes this back."
            )
        return plan._replace(command=f"diffwalker restore {seq}{' --after' * after}{' --force' * force}")

    async def apply(self, make_plan: Callable[[], Awaitable[Plan]], plan_id: str | None, partial: bool) -> Outcome:
        """Make a plan and carry it out, if it still is the one with that id. Raises `RefusedError`.

        With a blocked step nothing is written, unless a `partial` result will do.
        """
        handle = self._handle

        def write(plan: Plan) -> Outcome:
            members = self._members() if plan.agents else ()
            recipients = {handle.room.identity(each.agent_id, each.harness_session): each.agent_id for each in members}
            return carry_out(handle, self._session_id, plan, recipients, partial)

        async with only_undo(handle):
            plan = await make_plan()
            if plan_id not in (None, plan.id):
                cause = "The files or HEAD have changed since that preview, so nothing was written."
                raise RefusedError(plan, cause, "Look at what would happen now, and confirm again.")
            plan.check(partial)
            if await self._was_reset():
                raise StoreResetError
            with self._saying_if_slow(f"Writing {count(len(plan.possible), 'file')} to the disk…"):
                return await run_to_end(asyncio.to_thread(write, plan))

    async def _plan(self, title: str, find_steps: Callable[[Planner, Bodies], UndoSteps]) -> Plan:
        """A plan with its warnings."""
        handle = self._handle
        await finish_interrupted_undo(handle)
        last_seq, first_commit = await self._timeline.last_seq(), await self._journal.baseline_head()

        def make() -> Plan:
            checkout = Checkout.around(handle.workspace)
            head_mark = checkout.head_mark() if checkout else ()
            disk, committed = Survey(handle.workspace, classifier_for_any_size(handle)), Committed(handle.workspace)
            bodies = Bodies(self._journal.blobs.read)
            guesses = Guesses(bodies, committed, first_commit)
            planner = Planner(disk, bodies, committed, guesses, handle.settings.max_track_bytes)
            steps, stored, guessed, in_view = find_steps(planner, bodies)
            possible = [step for step in steps if not step.is_blocked]
            taken = [change for step in possible for change in step.changes]
            agents = {change.attribution.agent for change in taken}
            told = sorted(agent for agent in agents if agent and not is_person(agent))
            warnings = [*self._agents_at_work()] if possible else []
            warnings += _head_moved(committed, head_mark, taken)
            warnings += [*broken_links(possible, disk), *folders_left_behind(possible, disk)]
            warnings += _not_recorded(taken, in_view)
            unrecorded = _unrecorded(possible, stored)
            return Plan(title, "", steps, warnings, bodies, disk, head_mark, last_seq, unrecorded, told, guessed)

        with self._saying_if_slow(f"Working out “{title}”…"):
            return await in_background(make, is_urgent=True)

    @contextmanager
    def _saying_if_slow(self, text: str) -> Iterator[None]:
        notice = asyncio.get_running_loop().call_later(_SILENT_SECONDS, self._handle.notify, text)
        try:
            yield
        finally:
            notice.cancel()

    def _agents_at_work(self) -> list[str]:
        working = {each.agent_id for each in self._members() if each.active and each.state in (WORKING, ASKING)}
        agents = (*working, self._handle.room.sample().owner)
        names = {self._names[agent] for agent in agents if agent and not is_person(agent)}
        return [f"{name} is working now, and may write to these files again." for name in sorted(names)]

    def _members(self) -> tuple[Member, ...]:
        return in_room(lambda room: members_of(room, self._handle.workspace, time.time())) or ()

    async def _changes_from_first(self, selection: Selection) -> list[ReadPart]:
        """The changes from the first chosen one on, bookkeeping rows included."""
        after = selection.starts_after
        if selection.turn is not None:
            first = await self._journal.first_of_turn(selection.turn)
            if first is None:
                raise WalkError(f"Turn {selection.turn} changed no file, so there is nothing to undo.")
            after = max(after, first - 1)
        after = 0 if selection.reviewed else after  # Marks are worked out from each file's first change on.
        shrunk, parts = await self._journal.shrunk(after), await self._timeline.by_few_files(after)
        if selection.path or selection.has_lines:  # Which files these mean depends on the other files.
            parts = [sorted(chain.from_iterable(parts))]
        unfinished, loop = await asyncio.to_thread(self._unfinished_edits), asyncio.get_running_loop()

        def corrected(change: Change) -> Change:
            credit = change.attribution
            if change.seq in shrunk:  # It was too large to be recorded, so it is journaled as added, but is not new.
                return change._replace(file_class="skipped", came_into_view=False)
            if credit.tool_call_id in unfinished and credit.kind == "hook" and not credit.credited:
                return change._replace(attribution=credit._replace(kind="inferred"))
            return change

        def read(seqs: Sequence[int]) -> list[Change]:
            return list(map(corrected, asyncio.run_coroutine_threadsafe(self._journal.numbered(seqs), loop).result()))

        return [partial(read, seqs) for seqs in parts]

    def _unfinished_edits(self) -> set[str]:
        """Agents' edits that have reported no end. One may have failed, and the file be the operator's work."""
        calls = in_room(lambda room: calls_since(room, str(self._handle.workspace), time.time())) or ()
        return {call.call_id for call in calls if call.kind == EDIT and not (call.ended_at or is_person(call.agent_id))}

    async def _refuse_unrecorded(self, plan: Plan) -> None:
        for step in plan.possible:
            path = step.source or step.path
            versions = await self._timeline.versions(path)
            if step.present and not (versions and same_state(versions[-1].after, step.present)):
                raise WalkError(
                    f"{path} is not the latest recorded version of it, so restoring could lose work.",
                    "With --force, a copy of it is kept first.",
                )


def _with_blockers(plan: Plan) -> Selection | None:
    if not any(step.blocked_by for step in plan.blocked):
        return None
    blockers = (change.seq for step in plan.steps for change in step.blocked_by)
    return Selection.of_changes([*blockers, *(seq for step in plan.steps for seq in step.seqs)])


def _unrecorded(steps: Sequence[Step], stored: set[str]) -> list[str]:
    replaced = (step for step in steps if step.drops_content)
    return [step.source or step.path for step in replaced if step.present and step.present.sha256 not in stored]


def _read_copy(copy: Path) -> bytes:
    return os.fsencode(os.readlink(copy)) if copy.is_symlink() else copy.read_bytes()


def _head_moved(committed: Committed, head_mark: tuple[int, ...], taken: Sequence[Change]) -> Iterator[str]:
    """A warning if HEAD has gone to another commit since the first of some changes."""
    since = min((change.batch.opened_at for change in taken), default=None)
    if since is None or max(head_mark, default=0) < since * 1e9:
        return
    recent = list(takewhile(lambda move: move.second >= int(since), committed.moves))
    earlier = committed.moves[len(recent)].commit if len(committed.moves) > len(recent) else None
    if recent and recent[0].commit != earlier:
        command = recent[0].message.partition(":")[0].partition(" ")[0]  # The reflog goes on with git's own details.
        yield f"HEAD has moved since ({command}). Only files change; commits and the index stay as they are."


def _not_recorded(taken: Sequence[Change], in_view: Sequence[Change]) -> Iterator[str]:
    """Warnings about the files whose earlier state nobody saw."""
    if large := sorted({change.path for change in taken if not change.visible}):
        yield f"These were too large to be recorded, so they come back as git has them: {some_of(large)}."
    if paths := sorted({change.path for change in in_view}):
        yield f"What only came into view was there before, so it stays: {some_of(paths)}."


def broken_links(steps: Sequence[Step], disk: Survey) -> Iterator[str]:
    """A warning if a file that is replaced or deleted has hard links, which will keep the present content."""
    replaced = [step.source or step.path for step in steps if step.drops_content]
    linked = [path for path in replaced if (status := disk.status(path)) and status.st_nlink > 1]
    if linked:
        yield f"Hard links will be broken, and the other names keep the present content: {some_of(linked)}."


def folders_left_behind(steps: Sequence[Step], disk: Survey) -> Iterator[str]:
    """A warning for each folder that moves back without its ignored and its newer files."""
    leaving = {step.vacates for step in steps}
    moves = {_moved_folder(step.source, step.path) for step in steps if step.source}
    for source, target in sorted(moves):
        if not source or not target or disk.exists(target) or target.startswith(f"{source}/"):
            continue
        if staying := sorted(path for path in disk.files_under(source) if path not in leaving):
            yield f"{source}/ keeps {count(len(staying), 'file')} that this does not move: {some_of(staying)}."


def _moved_folder(source: str, target: str) -> tuple[str, str]:
    """`lib` and `src` for `lib/a/b.py` and `src/a/b.py`. Both are empty if the file's own name changes."""
    old, new = source.split("/"), target.split("/")
    if old[-1] != new[-1]:
        return "", ""
    while old and new and old[-1] == new[-1]:
        del old[-1], new[-1]
    return "/".join(old), "/".join(new)
