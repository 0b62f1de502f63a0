"""A board that stays open: it records its repository's worktrees, follows the other workspaces, and keeps its rows."""

import asyncio
import logging
import resource
import sqlite3
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from diffwalker.base.errors import WalkError
from diffwalker.base.explain_errors import EXPECTED, explained, logging_failure
from diffwalker.base.polling import PACE, Pace
from diffwalker.base.scheduler import use_more_threads
from diffwalker.base.settings import Settings
from diffwalker.base.tasks import CoalescingTask, until_tick, wait_event
from diffwalker.base.text import count
from diffwalker.base.tuning import release_memory
from diffwalker.board.overlap import OverlapFinder
from diffwalker.board.rows import (
    BoardRow,
    RowReader,
    WorkspaceFinder,
    in_order,
    is_worth_listing,
    place_fields,
    writer_fields,
)
from diffwalker.git.checkout import Checkout
from diffwalker.git.worktrees import starting_commit
from diffwalker.lifecycle.live import LiveWorkspace, Work
from diffwalker.lifecycle.start import Started, StartOptions, start_session
from diffwalker.model.status import Stop
from diffwalker.session.monitor import ActivityPoller
from diffwalker.session.session import Session, session_id_at
from diffwalker.workspace import events
from diffwalker.workspace.workspace import Workspace

log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.5
_RESTING_LOOK_SECONDS = 1.0  # While every workspace sleeps. Edits wake their own workspace at once.
_RELEASE_EVERY = 15  # Looks at rest. Rescans go on meanwhile, and each leaves freed memory behind.
_LIST_EVERY = 10  # Looks for activity, for each listing of the workspaces.
_STARTS_AT_ONCE = 2  # More baselines side by side end no sooner, and take more memory and more of the loop's time.
_SWEEP_INTERVALS = 4
_REST_SECONDS = 0.3
_REST_PER_WORK = 4  # Counting and comparing take a fifth of the time at most, however busy the agents are.
_DESCRIPTORS_EACH = 64
_DATABASE_BYTES = 4 * 1024 * 1024


class Member:
    """One workspace of a live board. `live` is None until it has started, and `session` while none is open."""

    def __init__(self, workspace: Path, is_ours: bool) -> None:
        self.row = BoardRow(workspace, workspace.name)
        self.is_ours = is_ours  # A worktree of the board's repository, which we record if nobody else does.
        self.live: LiveWorkspace | None = None
        self.session: Session | None = None
        self.feed_revision = 0  # Advances whenever the session gains or revises a change.
        self.is_past = False  # It was removed before the board opened, or has been cleared.
        self.retry = asyncio.Event()
        self.pace = Pace(may_sleep=True)


class LiveBoard:
    """The board of `here`. It resumes sessions and never resets one. A failure costs only the row that it is in.

    `own` is the workspace of `here`, if the caller is running that already. Otherwise `works` run on its session.
    """

    def __init__(self, here: Workspace, own: LiveWorkspace | None = None, works: Sequence[Work] = ()) -> None:
        self.here = here
        self.members: dict[Path, Member] = {}
        self.home: Path | None = None
        self.shown: Path | None = None  # The workspace that is being reviewed, which never sleeps.
        self.left_out = 0  # Workspaces past `max_workspaces`.
        self.events = events.Events()  # A StatusChanged whenever a row has changed, and a ChangesAdded for any feed.
        self._own = own
        self._is_busy = False
        self._records = 0
        self._list_until = 0
        self._works = works
        self._group = asyncio.TaskGroup()
        self._starts = asyncio.Semaphore(_STARTS_AT_ONCE)
        self._leaving: Stop | None = None
        self._wakeup = asyncio.Event()
        self._cancelled_on_leaving: set[asyncio.Task[None]] = set()
        self._overlaps = OverlapFinder()
        self._edited: set[Path] = set()
        self._comparing = CoalescingTask(partial(_with_rest, self._compare))

    @property
    def rows(self) -> list[BoardRow]:
        members = self.members.values()
        return in_order((each.row for each in members if not each.is_past or is_worth_listing(each.row)), self.home)

    @property
    def limit_words(self) -> str | None:
        """What to tell the operator if some workspaces are left out."""
        if not self.left_out:
            return None
        most = self.here.settings.max_workspaces
        return (
            f"Left out and not recorded here: {count(self.left_out, 'workspace')}. A board holds {most}; "
            "raise `max_workspaces`, or remove worktrees that are done."
        )

    @property
    def is_starting(self) -> bool:
        """Whether any of the repository's worktrees has yet to finish its baseline."""
        return any(each.is_ours and each.row.state in ("starting", "baseline") for each in self.members.values())

    @property
    def recorded_here(self) -> int:
        """How many workspaces this process records."""
        return sum(each.live is not None and each.live.is_writer for each in self.members.values())

    def news(self) -> list[str]:
        """A sentence on how each of the repository's worktrees stands, for a board with no screen."""
        lines = [self.limit_words] if self.limit_words else []
        for member in self.members.values():
            row = member.row
            if member.is_ours and not member.is_past and row.state not in ("starting", "baseline"):
                is_attached = row.state == "watching" and not (member.live and member.live.is_writer)
                state = "recorded by another process" if is_attached else row.state
                polling = row.polling and f"Polling for changes: {row.polling}."
                lines.append(" ".join(filter(None, (f"{row.workspace}: {state}.", row.problem, polling))))
        return lines

    def live(self, workspace: Path) -> LiveWorkspace | None:
        return self.members[workspace].live

    async def started(self) -> None:
        """Wait until each of the repository's worktrees is being recorded, or cannot be."""
        with self.events.subscribed() as happenings:
            while not self.members or self.is_starting:
                await anext(happenings)

    def clear(self, workspace: Path) -> None:
        """List a worktree that was removed only while it has something left to review."""
        member = self.members[workspace]
        if member.row.state != "removed":
            raise WalkError("Only a worktree that has been removed can be cleared.")
        if member.row.open_notes:
            raise WalkError(f"It has {count(member.row.open_notes, 'open thread')}.", "Resolve its threads first.")
        member.is_past = True
        self.events.publish(events.StatusChanged())

    def leave(self, stop: Stop) -> None:
        """Have `run` return, once every workspace that we record has recorded what is pending."""
        self._leaving = stop
        self._wakeup.set()
        for task in self._cancelled_on_leaving:
            task.cancel()
        for member in self.members.values():
            member.retry.set()
            if member.live and member.live is not self._own:
                member.live.leave(stop)

    def record_again(self, workspace: Path) -> None:
        """Try again to record a workspace that was stopped, or that could not be opened."""
        member = self.members[workspace]
        if member.live:
            member.live.record_again()
        else:
            member.retry.set()

    async def run(self) -> None:
        """Keep the rows up to date, and take in workspaces as they appear, until `leave`."""
        finder = await asyncio.to_thread(WorkspaceFinder, self.here)
        self.home = finder.home
        _fit_process_for(self.here.settings.max_workspaces)
        async with AsyncExitStack() as stack, self._group:
            activity = stack.enter_context(closing(ActivityPoller(self.here.registry)))
            comparing = self._group.create_task(self._comparing.run(logging_failure))
            looks = 0
            while not self._leaving:
                self._wakeup.clear()
                await logging_failure(self._look(finder, activity, looks))
                looks += 1
                await wait_event(self._wakeup, until_tick(_LOOK_SECONDS if self._is_busy else _RESTING_LOOK_SECONDS))
            comparing.cancel()

    async def _look(self, finder: WorkspaceFinder, activity: ActivityPoller, looks: int) -> None:
        """Wake the workspaces in which something has happened, and now and then look for new ones."""
        handles = [member.live.handle for member in self.members.values() if member.live]

        def find() -> tuple[set[Path], tuple[list[Path], list[Path], list[Path]] | None]:
            earlier, self._records = self._records, finder.records()
            if earlier != self._records:
                self._list_until = looks + _LIST_EVERY  # Git records a worktree before it has filled it.
            if looks % _LIST_EVERY and looks > self._list_until:
                return activity.active(handles), None
            return activity.active(handles), (finder.worktrees(), finder.recorded(), finder.removed())

        active, found = await asyncio.to_thread(find)
        for workspace, member in self.members.items():
            if workspace in active or workspace == self.shown or member.row.state in ("starting", "baseline"):
                member.pace.wake()
        was_busy, self._is_busy = self._is_busy, not all(member.pace.is_asleep for member in self.members.values())
        if not self._is_busy and (was_busy or looks % _RELEASE_EVERY == 0):
            await asyncio.to_thread(release_memory)
        if found and not self._leaving:
            await self._add_members(finder, *found, is_first=not looks)

    async def _add_members(
        self, finder: WorkspaceFinder, worktrees: list[Path], recorded: list[Path], removed: list[Path], is_first: bool
    ) -> None:
        for workspace in worktrees:
            member = self.members.get(workspace)
            if member and member.row.state == "removed" and await asyncio.to_thread(workspace.is_dir):
                member.is_past = False
                self.record_again(workspace)
        new = [path for path in dict.fromkeys(worktrees + recorded + removed) if path not in self.members]
        present = sum(member.row.state != "removed" for member in self.members.values())
        free = max(self.here.settings.max_workspaces - present, 0)
        for workspace in [] if self._leaving else new[:free]:
            member = self.members[workspace] = Member(workspace, workspace in worktrees or workspace in removed)
            member.is_past = is_first and workspace not in worktrees and workspace in removed
            member.row = member.row._replace(repository=self.home if member.is_ours else None)
            self._group.create_task(self._keep(member, finder))
        left_out = len(set(new[free:]).difference(removed))
        if new[:free] or left_out != self.left_out:
            self.left_out = left_out
            self.events.publish(events.StatusChanged())

    async def _keep(self, member: Member, finder: WorkspaceFinder) -> None:
        """Run one workspace until we leave. After a failure, wait to be asked to try again."""
        PACE.set(member.pace)
        while not self._leaving:
            try:
                await self._run_member(member, finder)
            except Exception as failure:
                if (error := explained(failure)) is None:
                    log.exception("A bug while running %s", member.row.workspace)
                    error = WalkError("A bug in diffwalker stopped this workspace.", "The log has the details.")
                log.warning("%s is broken: %s", member.row.workspace, error)
                self._update(member, {"state": "broken", "problem": str(error)})
            member.live = None
            if not self._leaving:
                member.retry.clear()
                await member.retry.wait()
                self._update(member, {"state": "starting", "problem": None})

    async def _run_member(self, member: Member, finder: WorkspaceFinder) -> None:
        async with AsyncExitStack() as stack:
            live = self._own if member.row.workspace == self.here.workspace else None
            handle = live.handle if live else await asyncio.to_thread(finder.handle, member.row.workspace)
            if live is None:
                stack.enter_context(closing(handle))
                handle.settings = _with_fewer_sweeps(handle.settings)
                stack.enter_context(handle.events.notices_to(partial(log.info, "%s: %s", handle.workspace)))
            self._update(member, await asyncio.to_thread(place_fields, handle))
            if live:
                member.live = live
                await self._until_leaving(live.on_session(partial(self._follow, member, live, lambda: None)))
                return
            # The next workspace may start once this one is past its baseline.
            turn = await stack.enter_async_context(AsyncExitStack())
            if member.is_ours and not (await asyncio.to_thread(handle.writer_status)).alive:
                await turn.enter_async_context(self._starts)
            if self._leaving:
                return
            started = await start_session(handle, await _options(handle)) if member.is_ours else Started("reader")
            live = member.live = LiveWorkspace(handle, started, headless=False, takes_over=member.is_ours)
            if self._leaving:
                live.leave(self._leaving)

            def past_baseline() -> None:
                self._group.create_task(turn.aclose())

            works = self._works if handle.workspace == self.here.workspace else ()
            await live.run(partial(self._follow, member, live, past_baseline), *works)
            if live.last_stop and live.last_stop.error and not self._leaving:
                raise live.last_stop.error

    async def _until_leaving(self, work: Awaitable[None]) -> None:
        task = asyncio.ensure_future(work)
        self._cancelled_on_leaving.add(task)
        try:
            if not self._leaving:
                await asyncio.wait([task])
        finally:
            task.cancel()

    async def _follow(
        self, member: Member, live: LiveWorkspace, past_baseline: Callable[[], None], session: Session
    ) -> None:
        """Keep a row true to its session. What is quick to read never waits for what is slow."""
        reader = RowReader(session)

        def reading(read: Callable[[], Awaitable[dict[str, Any]]], is_slow: bool = False) -> CoalescingTask:
            async def work() -> None:
                self._update(member, await read())

            return CoalescingTask(partial(_with_rest, work) if is_slow else work)

        place = reading(partial(asyncio.to_thread, place_fields, live.handle))
        agents, threads = reading(reader.agents), reading(reader.threads)
        unreviewed, flags = reading(reader.unreviewed, is_slow=True), reading(reader.flags, is_slow=True)
        was_in_baseline = True

        def hear(event: events.Event) -> None:
            nonlocal was_in_baseline
            match event:
                case events.ChangesAdded() | events.ChangesRevised():
                    member.feed_revision += 1
                    self.events.publish(events.ChangesAdded(0))
                    self._compare_again(member)
                    for task in (unreviewed, agents, flags):
                        task.request()
                case events.HeadMoved():
                    self._compare_again(member)
                    place.request()
                case events.MarksChanged():
                    unreviewed.request()
                    flags.request()
                case events.NotesChanged():
                    threads.request()
                case events.RoomChanged() | events.StoryChanged():
                    agents.request()
                case events.StatusChanged():
                    self._update(member, writer_fields(live.status))
                    if session.settings.tws:
                        place.request()
                    if was_in_baseline and member.row.state != "baseline":
                        was_in_baseline = False
                        past_baseline()

        member.session = session
        try:
            with live.handle.events.listening(hear):
                async with asyncio.TaskGroup() as group:
                    for task in (place, agents, threads, unreviewed, flags):
                        group.create_task(task.run(logging_failure))
                    for event in (events.StatusChanged(), events.ChangesRevised(), events.NotesChanged()):
                        hear(event)
        finally:
            member.session = None
            member.feed_revision += 1

    def _update(self, member: Member, fields: dict[str, Any]) -> None:
        old, member.row = member.row, member.row._replace(**fields)
        if member.row != old:
            if member.row.state != old.state:
                self._compare_again(member)
            self.events.publish(events.StatusChanged())

    def _compare_again(self, member: Member) -> None:
        self._edited.add(member.row.workspace)
        self._comparing.request()

    async def _compare(self) -> None:
        edited, self._edited = self._edited, set()
        found = await asyncio.to_thread(self._overlaps.find, list(self.members), edited)
        for workspace, overlaps in found.items():
            self._update(self.members[workspace], {"overlaps": tuple(overlaps)})


async def _options(handle: Workspace) -> StartOptions:
    """A linked worktree with no session starts from the commit where its work began, unless `base` says otherwise."""

    def base() -> str | None:
        checkout = Checkout.at(handle.workspace)
        if checkout is None or handle.settings.base or session_id_at(handle):
            return None
        return starting_commit(checkout)

    try:
        return StartOptions(resume=True, base=await asyncio.to_thread(base))
    except EXPECTED as error:  # Starting meets the same trouble, if it matters, and has the words for it.
        log.info("Cannot tell where %s began: %s", handle.workspace, error)
        return StartOptions(resume=True)


def _with_fewer_sweeps(settings: Settings) -> Settings:
    """Sweeps for lost events are most of what an idle workspace costs. An interval that the operator set stands."""
    if settings.reconcile_interval_ms != Settings().reconcile_interval_ms:
        return settings
    return replace(settings, reconcile_interval_ms=_SWEEP_INTERVALS * settings.reconcile_interval_ms)


async def _with_rest(work: Callable[[], Awaitable[None]]) -> None:
    started = time.monotonic()
    await work()
    await asyncio.sleep(max(_REST_SECONDS, _REST_PER_WORK * (time.monotonic() - started)))


def _fit_process_for(workspaces: int) -> None:
    """Give this process the threads and open files that so many workspaces need, and bound their memory."""
    use_more_threads(workspaces)
    _allow_open_files(_DESCRIPTORS_EACH * (workspaces + 2))
    # Each of the many connections has a cache, and this limit is on all of them together.
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"PRAGMA soft_heap_limit = {_DATABASE_BYTES}")


def _allow_open_files(wanted: int) -> None:
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if most != resource.RLIM_INFINITY:
        wanted = min(wanted, most)
    if allowed != resource.RLIM_INFINITY and allowed < wanted:
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))
        except (OSError, ValueError) as error:
            log.warning("The limit on open files stays at %d: %s", allowed, error)
