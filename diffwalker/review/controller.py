"""Keeping a state up with its session: the journal, the room and the clock."""

import asyncio
import time
from collections.abc import Awaitable
from contextlib import closing

from diffwalker.context.tracker import read_context
from diffwalker.database import CommitWatcher
from diffwalker.errors import CorruptStoreError
from diffwalker.model.changes import agent_name
from diffwalker.model.notes import Note
from diffwalker.process import release_memory
from diffwalker.review.autosave import Autosave
from diffwalker.review.feed_list import Baseline
from diffwalker.review.loaders import DiffLoader
from diffwalker.review.old_feed import Feed
from diffwalker.review.state import Bookmark, ReviewState, Scope
from diffwalker.rooms.builtin.database import room_path
from diffwalker.session.failures import EXPECTED, explained
from diffwalker.session.session import Session
from diffwalker.store.registry import registry_path
from diffwalker.tasks import CoalescingTask, next_tick, wait_event
from diffwalker.tui.file_keeper import FileKeeper
from diffwalker.tui.frame import Frame, Scene, draw
from diffwalker.tui.host import Host
from diffwalker.tui.views.lists import FRESH_SECONDS, QUIET_SECONDS

_FOLLOW_SECONDS = 0.1
_LOOK_SECONDS = 0.5
_FADING_ROWS = 60
_MANY_ROWS = 1000


class ReviewController:
    def __init__(self, host: Host, books: Session) -> None:
        self.host = host
        self.books = books
        books.journal.leave_out_call_ids()
        self.state = ReviewState(host.settings, Feed(books.journal))
        self.diffs = DiffLoader(self.state, books, host.settings, host.terminal.redraw)
        workspace = host.session.handle.workspace if host.session else None
        self.files = FileKeeper(self.state, books, workspace, self.changed)
        self.memory = Autosave(self.state, books, host)
        self.frame = Frame()
        self.refreshing = CoalescingTask(self._refresh)
        self.tasks = asyncio.TaskGroup()
        self._reading_notes = CoalescingTask(self._read_notes)
        self._asking_the_room = CoalescingTask(self._ask_the_room)
        self._reading_context = CoalescingTask(self._read_context)
        self._clock_moved = asyncio.Event()
        self._has_read_notes = False

    def draw(self, cells: int, rows: int) -> Frame:
        host = self.host
        scene = Scene(self.state, self.files.tally, host.around, host.keymap, host.message, time.time())
        self.frame = draw(scene, cells, rows)
        self.diffs.saw_frame()
        return self.frame

    def changed(self) -> None:
        """Call after changing the state."""
        self.diffs.catch_up()
        self._clock_moved.set()
        self.host.terminal.redraw()

    def start(self) -> None:
        """Call inside `async with pane.tasks`."""
        own = (self.refreshing, self._reading_notes, self._asking_the_room, self._reading_context)
        for job in (*own, *self.diffs.jobs, *self.files.jobs, *self.memory.jobs):
            self.tasks.create_task(job.run(self.guard))
        self.tasks.create_task(self._follow_journal())
        if self.host.session:
            self.tasks.create_task(self._follow_surroundings())
        self.tasks.create_task(self._keep_time())

    async def guard(self, work: Awaitable[None]) -> None:
        """A full disk or a failing git costs one action and says so. Only a corrupt journal ends the pane."""
        try:
            await work
        except EXPECTED as failure:
            error = explained(failure)
            if error is None or isinstance(error, CorruptStoreError):
                raise
            if not self.books.note_store.was_reset:
                self.host.say(str(error))

    async def set_scope(self, scope: Scope) -> None:
        self.state.scope = scope
        await self.files.rebuild()

    async def return_to(self, place: Bookmark) -> None:
        await self.set_scope(place.scope)
        self.state.return_to(place)

    async def go_live(self) -> None:
        state = self.state
        state.modes.go_live(time.monotonic(), state.place())
        if state.reading:
            state.reading.unmark()
        if state.scope.until is not None:
            await self.set_scope(state.scope._replace(until=None))
        await self._obey_clock()

    async def notes_changed(self) -> None:
        self._reading_notes.request()
        await self._reading_notes.finished()

    async def _follow_journal(self) -> None:
        """Our own writer and courier tell us of their writes, so then we poll only for other processes' notes."""
        session = self.host.session
        with closing(CommitWatcher(str(self.books.journal.store.journal))) as journal:
            while True:
                if journal.changed():
                    self.refreshing.request()
                await next_tick(_LOOK_SECONDS if session is None or session.is_writer else _FOLLOW_SECONDS)

    async def _follow_surroundings(self) -> None:
        head_mark = None
        with closing(CommitWatcher(registry_path())) as registry, closing(CommitWatcher(room_path())) as room:
            while True:
                self.look_around()
                if room.changed():
                    self._asking_the_room.request()
                head_moved = head_mark != (head_mark := self.files.head_mark())
                if registry.changed() or head_moved:
                    self._reading_context.request()
                if head_moved:
                    self.files.recheck_commits()
                await next_tick(_LOOK_SECONDS)

    def look_around(self) -> None:
        host, session, info = self.host, self.host.session, self.state.feed.info
        around = host.around._replace(
            store_bytes=(info.blob_bytes if info else 0) + self.books.journal.store.journal_bytes()
        )
        if session:
            attached = session.status.alive and not session.is_writer
            around = around._replace(writer=session.status, room=session.handle.room.sample(), attached=attached)
        if around != host.around or (around.writer and around.writer.health.behind_since):
            host.around = around
            host.terminal.redraw()

    async def _refresh(self) -> None:
        state = self.state
        edition, first = state.feed.edition, state.feed.info is None
        new, revised = await state.feed.refresh()
        is_empty = isinstance(state.item, Baseline | None)
        if arrived := state.feed_list.add(new):
            state.modes.saw_changes(arrived, time.monotonic(), is_empty or first)
        if state.feed_list.is_outdated_by(revised):
            state.feed_list.refilter(state.feed_list.filter, state.feed.changes)
        if len(new) > _MANY_ROWS:
            release_memory()
        if state.feed.edition != edition:
            self.files.request_rebuild()
        self.look_around()
        self._reading_notes.request()
        await self._obey_clock()
        self.changed()

    async def _read_notes(self) -> None:
        state, notebook = self.state, self.books.note_store
        before = (state.annotations, state.drafts, state.reviewed)
        annotations, drafts, reviewed = await notebook.annotations(), await notebook.drafts(), await notebook.reviewed()
        if self._has_read_notes:
            self._announce(annotations)
        state.annotations, state.drafts, state.reviewed, self._has_read_notes = annotations, drafts, reviewed, True
        if reviewed != before[2]:
            self.files.request_rebuild()
        if annotations != before[0]:
            self._asking_the_room.request()
        if before != (annotations, drafts, reviewed):
            self.host.terminal.redraw()

    async def _ask_the_room(self) -> None:
        if self.books._sender and self.state.annotations:
            wait_reasons = await self.books._sender.wait_reasons(self.state.annotations)
            if wait_reasons != self.state.wait_reasons:
                self.state.wait_reasons = wait_reasons
                self.host.terminal.redraw()

    def _announce(self, annotations: list[Note]) -> None:
        known = {reply.id for note in self.state.annotations for reply in note.replies}
        for note in annotations:
            for reply in note.replies:
                if reply.id not in known:
                    opening = " ".join(reply.body[:200].split())
                    opening = opening if len(opening) <= 60 else opening[:59] + "…"
                    self.host.say(f"↩ {agent_name(reply.author)} replied on {note.target.place}: {opening}")

    async def _read_context(self) -> None:
        if session := self.host.session:
            handle = session.handle
            context = await asyncio.to_thread(read_context, handle.registry, handle.workspace, handle.settings)
            if context.label != self.host.around.context:
                self.host.around = self.host.around._replace(context=context.label)
                self.host.terminal.redraw()

    async def _keep_time(self) -> None:
        """Wakes for the modes, and when a recent row is to change its look."""
        state = self.state
        while True:
            self._clock_moved.clear()
            ages = (time.time() - change.batch.closed_at for change in state.feed.changes[-_FADING_ROWS:])
            waits = [limit - age for age in ages for limit in (FRESH_SECONDS, QUIET_SECONDS) if age < limit]
            # Rows that came close together fade together.
            waits = [min(waits) + 0.5] if waits else []
            if (due_at := state.modes.due_at()) is not None:
                waits.append(due_at - time.monotonic())
            wake_at = time.monotonic() + min(waits, default=float("inf"))
            await wait_event(self._clock_moved, min(waits, default=None))
            if time.monotonic() >= wake_at - 0.001:
                await self.guard(self._obey_clock())
                self.changed()

    async def _obey_clock(self) -> None:
        state = self.state
        if self.host.is_editing:
            state.modes.touch(time.monotonic())
        match state.modes.tick(time.monotonic()):
            case "go live":
                await self.go_live()
            case "advance":
                await self._advance()

    async def _advance(self) -> None:
        state = self.state
        if state.scope.view == "turn" and state.feed.turns and state.scope.turn != max(state.feed.turns):
            await self.set_scope(state.scope._replace(turn=max(state.feed.turns)))
        elif not state.in_feed:
            await self.files.rebuild()
        if state.modes.mode == "follow":
            state.select_newest()
        self.memory.remember()
