"""`ReviewController`: keeps a review state up with its session, and runs the operator's actions on it. No terminal."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import TypeVar

from diffwalker.base.errors import CorruptStoreError, WalkError
from diffwalker.base.explain_errors import explained
from diffwalker.base.scheduler import awaited
from diffwalker.base.tasks import CoalescingTask, wait_event
from diffwalker.base.text import count
from diffwalker.history.feed import Group
from diffwalker.history.filters import Filter
from diffwalker.history.turn_feed import TurnHeading
from diffwalker.model.changes import Change
from diffwalker.operations import notes
from diffwalker.operations.flags import FlagLoader
from diffwalker.review.action import Keys, Palette
from diffwalker.review.diff_cursor import DiffRequest, LinePosition
from diffwalker.review.diff_loader import DiffLoader
from diffwalker.review.feed_list import Baseline
from diffwalker.review.feed_loader import FeedLoader
from diffwalker.review.frontend import Alerts, Frontend, Viewport
from diffwalker.review.note_keeping import Autosave, NoteLoader
from diffwalker.review.state import (
    Bookmark,
    CommitEditor,
    NoteEditor,
    Overlay,
    Preview,
    Prompt,
    ReviewState,
    Scope,
)
from diffwalker.review.tree_loader import TreeLoader
from diffwalker.session.session import Session
from diffwalker.workspace import events

log = logging.getLogger(__name__)

_Result = TypeVar("_Result")

# A row is drawn as fresh, and then as recent, for so long.
FRESH_SECONDS = 5
RECENT_SECONDS = 60
_PATIENCE_SECONDS = 0.3  # A wait that takes longer is explained.
_SLOW_SECONDS = 2.0  # Any sooner, and Esc was more likely typed ahead to close the result.
_LAG_REFRESH_SECONDS = 0.5


class ReviewController:
    """The reviewing of one session. A front end calls `run` for each action, and draws `state` when told to."""

    def __init__(self, session: Session, keymap: Keys, frontend: Frontend) -> None:
        self.session = session
        self.keymap = keymap
        self.frontend = frontend
        self.state = ReviewState(session.settings)
        self.feed = FeedLoader(self.state, session)
        self.tree = TreeLoader(self.state, session, self.changed)
        self.flags = FlagLoader(session, self._found_flags, self.state.flags)
        self.diffs = DiffLoader(self.state, session, self.flags, frontend.invalidate)
        self.notes = NoteLoader(self.state, session, self.diffs, frontend, self.changed)
        self.autosave = Autosave(self.state, session)
        self.is_away = False  # Another program has the operator's attention.
        self.is_escape_waiting: Callable[[], bool] = lambda: False  # Among the keys typed behind the one in hand.
        self._reading_feed = CoalescingTask(self._read_feed)
        self._reading_summary = CoalescingTask(self._read_summary)
        self._reading_marks = CoalescingTask(self._read_marks)
        self._reading_agents = CoalescingTask(self._read_agents)
        self._alerts = Alerts(frontend)
        self._reading_status = CoalescingTask(self._read_status)
        self._group = asyncio.TaskGroup()
        self._tasks: set[asyncio.Task[None]] = set()
        self._summarised: Group | TurnHeading | None = None
        self._triaged: object = None
        self._performing = 0
        self._clock_moved = asyncio.Event()

    @asynccontextmanager
    async def started(self) -> AsyncIterator[None]:
        """Load the session, and follow it for the length of a block. `Session.run` has to be running beside it."""
        readers = (self._reading_status, self._reading_feed, self._reading_marks)
        own = (*readers, self._reading_summary, self._reading_agents, self.feed.turning_page)
        savers = (self.autosave.saving_drafts, self.autosave.saving_position)
        with self.session.events() as happenings:
            async with self._group:
                for task in (*own, *savers, *self.notes.tasks, *self.diffs.tasks, *self.tree.tasks, *self.flags.tasks):
                    self.start(task.run(self.guard))
                self.start(self._follow(happenings))
                self.start(self._keep_time())
                self._reading_agents.request()
                for reader in (*readers, self.notes.reading):
                    reader.request()
                for reader in (*readers, self.notes.reading):
                    await reader.caught_up()
                if not self.state.feed.changes and self.session.is_writer:
                    self.start(self.guard(self._find_agents()))
                yield
                for running in list(self._tasks):
                    running.cancel()

    async def resume(self) -> None:
        """Go on where the session's last pane left off."""
        bookmark, draft = await self.autosave.recall()
        if bookmark:
            await self.return_to(bookmark)
        if draft:
            self.edit_note(notes.Opened(draft, draft.body))
        elif self.state.drafts:
            self.say(f"{count(len(self.state.drafts), 'draft')} kept; {self.keymap.label('notes')} lists them.")
        self.changed()

    async def run(self, name: str) -> None:
        """Carry out an action. One that fails costs only itself, and says why."""
        action, state = self.keymap.actions[name], self.state

        async def work() -> None:
            offers = state.overlay.offers if isinstance(state.overlay, Preview | CommitEditor) else ()
            if offer := next((each for each in offers if each.action == name), None):
                self.set_overlay(None)
                await offer.take()
                return
            if action.passive or state.overlay:
                await action.run(self)
                return
            was_following = state.modes.is_following
            self.take_control()
            if not action.ignores_diff and (state.in_diff or not action.of_the_list):
                await self.wait_for_diff()
            await action.run(self)
            if was_following and state.overlay:
                state.modes.keep_following()

        self.say("")
        await self.perform(work())

    async def perform(self, work: Awaitable[object]) -> None:
        """Carry out something that the operator did, such as an action or a click."""
        self._performing += 1
        try:
            with awaited():
                await self.guard(work)
        finally:
            self._performing -= 1
        self._follow_cursor()
        if not self.session.is_archive:
            self.notes.seeing_replies.request()
        self.state.modes.touch(time.monotonic())
        self.autosave.saving_position.request()
        self.changed()

    async def guard(self, work: Awaitable[object]) -> None:
        """Await work, and report its failure. Recording shares this loop, so only a corrupt journal gets past."""
        try:
            await work
        except Exception as failure:
            await self._report(failure)

    async def _report(self, failure: Exception) -> None:
        error = explained(failure)
        if isinstance(error, CorruptStoreError):
            raise failure
        if error is None:
            log.error("A bug in the review", exc_info=failure)
            self.say(f"That failed with a bug in diffwalker ({failure!r}). The log has the details.")
        else:
            log.info("Could not do that: %s", error)
            if not await self.session.was_reset():
                self.say(str(error))

    def start(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        """Run work behind the keys."""
        task = self._group.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def start_and_wait_briefly(self, work: Awaitable[object]) -> bool:
        """Run work behind the keys, but let quick work finish before the next. Returns whether it has."""
        done, _ = await asyncio.wait([self.start(self.guard(work))], timeout=_PATIENCE_SECONDS)
        return bool(done)

    async def unless_stopped(self, work: Awaitable[_Result]) -> _Result:
        """Await work that writes nothing. If it is slow, the operator can stop it."""
        task = asyncio.ensure_future(work)
        try:
            await asyncio.wait([task], timeout=_SLOW_SECONDS)
            while not task.done():
                if self.is_escape_waiting():
                    raise WalkError("Stopped. Nothing was changed.")
                self.say(f"Still working that out. {self.keymap.label('live')} stops it.")
                await asyncio.wait([task], timeout=_PATIENCE_SECONDS)
                self.say("")
            return task.result()
        finally:
            task.cancel()

    def take_control(self) -> None:
        """Stop following, because the operator is about to move the selection."""
        self.state.modes.take_control(time.monotonic())

    def say(self, text: str) -> None:
        self.frontend.notify(text)

    def changed(self) -> None:
        """Call after changing the state: it starts loading what that needs, and has it drawn."""
        self.notes.renew_outdated_diff()
        self.diffs.catch_up()
        self.tree.notice_page()
        listed = self.state.change if self.state.in_feed else self.state.tree.outline.deltas
        if listed is not self._triaged:
            self._triaged = listed
            self.flags.ask_for_triage([listed] if listed else [])
        if not isinstance(self.state.item, Group | TurnHeading):
            self._summarised = self.state.turn_story = None  # It is kept up only while its turn is selected.
        elif self.state.item != self._summarised:
            self._summarised, self.state.group_changes = self.state.item, []
            self._reading_summary.request()
        self._clock_moved.set()
        self.frontend.invalidate()

    def fit(self, viewport: Viewport | None = None) -> Viewport:
        """Scroll the list and the diff so that the selection is in view. A front end calls this before it draws."""
        state, viewport = self.state, viewport or self.frontend.viewport()
        listing, rows = state.listing, viewport.list_rows
        if state.overlay and not isinstance(state.overlay, NoteEditor):
            return viewport  # What a dialog covers stays as it is. Only a note needs its line in view.
        if state.in_feed and state.modes.mode == "follow":
            listing.top = 0
        elif state.overlay is None:
            top = min(listing.top, listing.selected, max(len(listing) - rows, 0))
            listing.top = max(top, listing.selected - rows + 1)
        if state.diff and viewport.diff_lines:
            state.diff.fit(viewport.height_of, viewport.diff_lines)
        if state.summary_top:
            state.summary_top = min(state.summary_top, viewport.summary_overflow)
        self.feed.screen_rows, self.diffs.screen_rows = rows, viewport.diff_lines
        self.diffs.view_moved()
        return viewport

    async def wait_for_diff(self) -> None:
        """Return once the selected row's diff is loaded, so that nothing is ever done to the one before."""
        self.diffs.catch_up()
        if not await self.diffs.loading.finished(_PATIENCE_SECONDS):
            self.say("Waiting for this diff to load…")
            await self.diffs.load()
            self.say("")

    async def move(self, rows: int) -> None:
        """Move the list's selection."""
        state, before = self.state, self.state.item
        if state.in_feed:
            await self.feed.move(rows)
        else:
            state.tree.selected = max(0, min(state.tree.selected + rows, len(state.tree) - 1))
        if state.item != before:
            state.show_selection()

    async def set_scope(self, scope: Scope) -> None:
        self.state.scope = scope
        await self.tree.rebuild()

    async def set_filter(self, wanted: Filter) -> None:
        self.state.filter, self.state.search = wanted, None
        await self.feed.refilter()
        await self.tree.rebuild()
        self.state.show_selection()

    async def go_to_change(self, seq: int, line: LinePosition | None = None, whole_file: bool = False) -> None:
        """Select a change in the feed, giving up a filter that hides it."""
        self.take_control()
        await self.set_scope(Scope(whole_workspace=self.state.scope.whole_workspace))
        if not await self.feed.select(seq):
            await self.set_filter(Filter())
            await self.feed.select(seq)
        self.state.show_selection(line, whole_file, exactly=True)

    async def go_to_file(self, path: str, line: LinePosition | None) -> None:
        """Show a line of any file as it is now, changed or not."""
        self.take_control()
        state = self.state
        if state.in_feed or state.scope.until is not None or not state.tree.select(path):
            state.filter = Filter()
            await self.feed.refilter()
            await self.set_scope(Scope("session", whole_workspace=True))
            if not state.tree.select(path):
                raise WalkError(f"{path} is not among the recorded files.")
        state.show_selection(line, exactly=True)

    async def return_to(self, bookmark: Bookmark) -> None:
        state = self.state
        self.take_control()
        await self.set_scope(bookmark.scope)
        if state.in_feed and bookmark.seq:
            await self.feed.select(bookmark.seq, opening=not bookmark.on_group)
        elif state.in_feed:
            await self.feed.select_end(newest=False)
        elif bookmark.path:
            state.tree.select(bookmark.path)
        state.in_diff = bookmark.in_diff
        state.show_selection(bookmark.line, bookmark.whole_file)

    async def go_live(self) -> None:
        state = self.state
        state.modes.go_live(time.monotonic(), state.bookmark())
        if state.diff:
            state.diff.unmark()
        if state.scope.until is not None:
            await self.set_scope(state.scope._replace(until=None))
        state.modes.tick(time.monotonic())
        await self._advance()

    def set_overlay(self, overlay: Overlay | None) -> None:
        self.state.set_overlay(overlay, time.monotonic())

    def edit_note(self, opened: notes.Opened) -> None:
        self.autosave.opened(opened)
        self.set_overlay(NoteEditor(opened.draft))
        self.notes.reading_room.request()

    def set_text(self, text: str) -> None:
        """Take what now stands in the note editor, the prompt or the palette."""
        overlay = self.state.overlay
        if isinstance(overlay, Prompt):
            overlay.text = text
        elif isinstance(overlay, Palette | CommitEditor):
            overlay.set_text(text)
        elif isinstance(overlay, NoteEditor) and text != overlay.draft.body:
            overlay.draft = overlay.draft._replace(body=text)
            self.autosave.keep(overlay.draft)

    async def reload_notes(self) -> None:
        await self.notes.reading.once()
        await self.diffs.annotating.caught_up()

    async def reload_agents(self) -> None:
        await self._reading_agents.once()

    async def reload_marks(self) -> None:
        await self._reading_marks.once()
        await self.tree.building.caught_up()

    async def _follow(self, happenings: AsyncIterator[events.Event]) -> None:
        async for event in happenings:
            match event:
                case events.ChangesAdded() | events.ChangesRevised() | events.StoryChanged():
                    self._reading_feed.request()
                case events.NotesChanged():
                    self.notes.reading.request()
                case events.MarksChanged():
                    self._reading_marks.request()
                case events.RoomChanged():
                    self.notes.reading_room.request()
                    self._reading_agents.request()
                case events.HeadMoved():
                    self.tree.building.request()
                case events.StatusChanged():
                    self._reading_status.request()

    async def _read_feed(self) -> None:
        started = time.monotonic()
        await self._show_news()
        if self._reading_feed.is_asked_again:  # Changes come faster than we can show them, and keys need time too.
            await asyncio.sleep(min(time.monotonic() - started, _PATIENCE_SECONDS))

    async def _show_news(self) -> None:
        state = self.state
        has_nothing_to_show = state.item is None or not state.feed.page.entries or isinstance(state.item, Baseline)
        if arrived := await self.feed.refresh():
            state.modes.saw_changes(arrived, time.monotonic(), has_nothing_to_show)
        self.tree.building.request()
        self.flags.reporting.request()
        self._reading_marks.request()  # They also cover what git brought in, and formatting.
        await self._revise_open_diff()
        self.notes.reading_positions.request()
        await self._obey_clock()
        if state.in_feed and state.modes.mode == "follow" and state.diff_request is None and not state.modes.unseen:
            await self.feed.select_newest_change()  # Before any change, that is the newest prompt.
            state.show_selection()
        if isinstance(state.item, TurnHeading):
            self._reading_summary.request()
        self.changed()
        state.agent_names, state.last_test = await self.session.story.names(), await self.session.story.last_test()
        self.frontend.invalidate()
        if state.in_feed and (file := state.file) and file.delta.last.seq:
            file.version_number = await self.session.timeline.version_number(file.delta.last)
            self.frontend.invalidate()

    async def _find_agents(self) -> None:
        await asyncio.sleep(_PATIENCE_SECONDS)  # The first frames come before its imports.
        from diffwalker.operations.connect import unconnected_agents

        self.state.unconnected = await asyncio.to_thread(unconnected_agents, self.session.handle.workspace)
        self.frontend.invalidate()

    async def _read_summary(self) -> None:
        await self.feed.load_summary()
        self.frontend.invalidate()

    async def _revise_open_diff(self) -> None:
        """An open diff stays as it was loaded, but for its author, and unless `forget` has erased one of its sides."""
        diff = self.state.diff
        for file in diff.files if diff else ():
            shown = file.delta.last
            now = await self.session.timeline.find(shown.seq)
            if now and now.attribution != shown.attribution:
                file.delta, file.origins = file.delta._replace(last=now), None
                self.diffs.annotating.request()
            if now and (now.before, now.after) != (shown.before, shown.after):
                await self.tree.rebuild()
                self.state.diff = None
                self.state.show_selection()
                return

    async def _read_marks(self) -> None:
        marks = await self.session.marks.all()
        if marks is self.state.marks:
            return
        self.state.marks = marks
        self.state.flags.set_marks(marks)
        if self.state.scope.view == "unreviewed":
            self.tree.building.request()
        self.frontend.invalidate()

    async def _read_agents(self) -> None:
        agents = await self.session.story.agents()
        self._alerts.update(agents)
        if [agent.open_calls for agent in agents] != [agent.open_calls for agent in self.state.agents]:
            self._reading_feed.request()  # That a command is asking, or was refused, is not in the journal.
        if agents != self.state.agents:
            self.state.agents = agents
            self.changed()

    async def _read_status(self) -> None:
        status = await self.session.status()
        if status != self.state.status:
            self.state.status = status
            self.changed()

    def _found_flags(self) -> None:
        self.tree.regroup()
        self.diffs.unfold_flagged()
        self.changed()

    def _follow_cursor(self) -> None:
        """In a changeset, select the file that the cursor has moved into."""
        state, file = self.state, self.state.file
        if state.diff and file and state.diff.continuous and file.delta.path != state.diff.request.delta.path:
            state.diff_request = state.diff.request = DiffRequest(file.delta)
            state.tree.select(file.delta.path)

    async def _keep_time(self) -> None:
        """Wake for the modes, and when a recent row or the lag is to change its look."""
        state = self.state
        while True:
            self._clock_moved.clear()
            entries = state.feed.page.entries[: self.feed.screen_rows]
            times = (
                each.batch.closed_at if isinstance(each, Change) else each.last_batch.closed_at for each in entries
            )
            ages = [time.time() - at for at in times]
            fades = [limit - age for age in ages for limit in (FRESH_SECONDS, RECENT_SECONDS) if age < limit]
            waits = [min(fades) + 0.5] if fades else []  # Rows that came close together fade together.
            waits += [_until_next_count(time.time() - agent.since) for agent in state.agents]
            if state.health.behind_since:
                waits.append(_LAG_REFRESH_SECONDS)
            if (due_at := state.modes.due_at()) is not None:
                waits.append(due_at - time.monotonic())
            wake_at = time.monotonic() + min(waits, default=float("inf"))
            await wait_event(self._clock_moved, min(waits, default=None))
            if time.monotonic() >= wake_at - 0.001:
                await self.guard(self._obey_clock())
                self.changed()

    async def _obey_clock(self) -> None:
        state = self.state
        # The unreviewed view is a list to work through, so it never moves by itself.
        stays = state.scope.view == "unreviewed"
        # Nor is the operator idle while a key of theirs waits, or it would act on whichever change had come by then.
        if self.is_away or stays or self._performing:
            state.modes.touch(time.monotonic())
        match state.modes.tick(time.monotonic()):
            case "go live" if not stays:
                was_at = state.item
                await self.go_live()
                if state.item != was_at:
                    self.say(f"Following again. {self.keymap.label('back')} returns to where you were.")
            case "advance" if not stays:
                await self._advance()

    async def _advance(self) -> None:
        """Select the newest change, unless the operator takes control while it is being looked up."""
        state = self.state
        if state.scope.view == "turn" and (last := await self.session.timeline.last_turn()):
            state.scope = state.scope._replace(turn=last.number)
        await self.tree.rebuild()
        if state.modes.mode != "follow":
            return
        if state.in_feed:
            await self.feed.select_newest_change()
        elif deltas := state.tree.outline.deltas:
            state.tree.select(state.tree.outline.row_for(max(deltas, key=lambda delta: delta.last.seq).path))
        if state.file is None or state.diff is None or state.file.delta != state.selected_delta() or state.diff.top:
            state.show_selection()
        self.autosave.saving_position.request()
        self.changed()


def _until_next_count(seconds: float) -> float:
    """An agent's time in its state is shown in fives of seconds, and after a minute in minutes."""
    step = 5 if seconds < 60 else 60
    return step - seconds % step + 0.01
