"""Being the writer: running the recorder, keeping the lease fresh, and answering requests."""

import asyncio
import logging
import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from pathlib import Path
from typing import Any

from diffwalker.agents.writer_pipe import WriterPipe
from diffwalker.base.errors import WalkError
from diffwalker.base.explain_errors import EXPECTED, explained, logging_failure
from diffwalker.base.polling import current_pace
from diffwalker.base.settings import load_settings
from diffwalker.base.tasks import next_tick, until_tick, wait_event
from diffwalker.history.search_index import keep_indexed
from diffwalker.lifecycle.checkouts import checkout_mark
from diffwalker.lifecycle.reset import cleared_stores, remove_old_stores
from diffwalker.lifecycle.start import Started, StartOptions, after_failed_start, prepare_store
from diffwalker.model.status import Health, Stop, StopReason
from diffwalker.recorder.batch_writer import WorkspaceGoneError
from diffwalker.recorder.recorder import Recorder
from diffwalker.rooms.builtin.activity import delete_explained_calls
from diffwalker.session.session import open_session
from diffwalker.store import directory, retired
from diffwalker.store.registry import Request
from diffwalker.story.agents import agents_in
from diffwalker.story.recorder import StoryRecorder
from diffwalker.undo.apply import finish_interrupted_undo
from diffwalker.workspace.events import Event, HeadMoved, RoomChanged
from diffwalker.workspace.workspace import Workspace

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.25
_BUSY_SECONDS = 3.0  # After an edit, in which a move of HEAD or a commit may follow with nothing to announce it.
_UNATTENDED_SECONDS = 1800.0  # How long a writer that nobody asked for stays once its agents have stopped.
_HEARTBEAT_SECONDS = 5.0  # Also the longest sleep. Edits, hooks and requests all cut it short.
_RETRY_SECONDS = 1.0
_EXPIRY_SECONDS = 60.0  # The longest sleep between two looks for expired stores, since the machine may sleep too.

_CHANGING_THE_STORE = ("reset", "undo-reset", "forget")


class Writer:
    """A workspace's writer. Nobody looks at a `headless` one, so that also stops when its room is gone or idle."""

    def __init__(self, handle: Workspace, started: Started, headless: bool, on_change: Callable[[], None]) -> None:
        assert started.holder_id is not None
        self._handle = handle
        self._started = started
        self._holder_id = started.holder_id
        self._headless = headless
        self._on_change = on_change
        self._wakeup = asyncio.Event()
        self._stop: Stop | None = None
        self._pipe = WriterPipe(str(handle.workspace))
        self._hooks_may_wait = asyncio.Event()
        self._written = asyncio.Event()
        self._pace = current_pace()
        self._last_edit_at = self._last_woken_at = time.time()
        self._publishing = asyncio.Lock()
        self._heartbeat_at = 0.0
        self._room_id: str | None = None
        self.health = Health()  # As last published.
        self.has_watched = False
        self.ready = asyncio.Event()  # The baseline is captured, or a resumed session has caught up.

    def stop(self, reason: StopReason) -> None:
        self._stop = Stop(reason)
        self._wakeup.set()

    async def run(self) -> Stop:
        """Record until told to stop, or unable to go on. The lease is given up either way."""
        handle = self._handle
        heartbeat = asyncio.create_task(self._renew_lease_regularly())
        listening = AsyncExitStack()
        try:
            try:
                await self._listen(listening)
                await finish_interrupted_undo(handle)
                ending = await self._watch()
                while isinstance(ending, Request):
                    await self._start_over(ending)
                    ending = await self._watch()
            except (*EXPECTED, ExceptionGroup) as failure:
                if (error := explained(failure)) is None:
                    raise
                log.error("Recording stopped: %s", error)
                reason: StopReason = "workspace gone" if isinstance(error, WorkspaceGoneError) else "failed"
                ending = Stop(reason, await after_failed_start(handle, error))
            if ending.error is None:
                with suppress(sqlite3.Error):  # Its `.git` may have been made anew while we watched.
                    mark = await asyncio.to_thread(checkout_mark, handle.workspace)
                    await asyncio.to_thread(handle.registry.set_checkout, handle.workspace, mark)
            await asyncio.to_thread(handle.end_lease, self._holder_id, ending.reason, ending.detail)
            return ending
        finally:
            heartbeat.cancel()
            handle.just_cleared = None
            handle.release_writer_locks()
            await listening.aclose()

    async def _listen(self, owner: AsyncExitStack) -> None:
        """Listen for hooks and requests until `owner` is closed."""
        if self._started.handover:
            owner.push_async_callback(self._started.handover.close)
        owner.enter_context(self._handle.events.listening(self._hear))
        loop, pipe = asyncio.get_running_loop(), await asyncio.to_thread(self._pipe.listen)
        owner.callback(os.close, pipe)
        loop.add_reader(pipe, self._woken, pipe)
        owner.callback(loop.remove_reader, pipe)

    def _hear(self, event: Event) -> None:
        """A session that is open in this process notices a commit sooner than we would."""
        if isinstance(event, HeadMoved | RoomChanged):
            self._wakeup.set()

    def _woken(self, pipe: int) -> None:
        with suppress(BlockingIOError):  # The writer whose place we take may have read it first.
            os.read(pipe, 65536)
        self._last_woken_at = time.time()
        self._hooks_may_wait.set()
        self._wakeup.set()
        self._pace.wake()

    async def _answer_hooks(self, recorder: Recorder) -> None:
        """Let each hook that waits go on, once what was on disk when it asked is safe."""
        while True:
            self._hooks_may_wait.clear()
            # These few calls on local pipes are quicker than handing them to a thread, and an agent is waiting.
            if waiting := self._pipe.waiting():
                await recorder.record_pending()
                self._pipe.answer(waiting)
            await self._hooks_may_wait.wait()

    async def _watch(self) -> Stop | Request:
        """Record until it is time to stop, or until a request needs recording paused."""
        handle = self._handle
        async with (
            StoryRecorder.open(handle.workspace, handle.store, handle.settings, handle.room, self._on_change) as story,
            self._open_recorder() as recorder,
            asyncio.TaskGroup() as group,
        ):
            tasks = [
                group.create_task(recorder.run(self._wakeup.set)),
                group.create_task(story.run()),
                group.create_task(self._answer_hooks(recorder)),
                group.create_task(handle.context_tracker().run()),
                group.create_task(self._keep_search_index()),
                group.create_task(self._remove_old_stores()),
                group.create_task(self._check_large_journal()),
            ]
            line_history = group.create_task(logging_failure(self._keep_line_history()))
            ending = await self._supervise(recorder, story)
            await recorder.catch_up()
            await story.catch_up()
            line_history.cancel()  # It catches up once more, and files are recorded meanwhile.
            await asyncio.wait([line_history])
            await recorder.record_pending()
            for task in tasks:
                task.cancel()
        return ending

    def _open_recorder(self) -> AbstractAsyncContextManager[Recorder]:
        handle, handover = self._handle, self._started.handover
        own_paths, ahead = handle.registry.own_paths, handover.take_events() if handover else None
        return Recorder.open(
            handle.workspace, handle.store, handle.settings, handle.room, own_paths, self._wrote, ahead
        )

    def _wrote(self) -> None:
        was_resting, self._last_edit_at = self._is_resting, time.time()
        if was_resting:
            self._wakeup.set()
        self._written.set()
        self._pace.wake()
        self._on_change()

    @property
    def _is_resting(self) -> bool:
        return self.ready.is_set() and not self.health.backlog and time.time() - self._last_edit_at > _BUSY_SECONDS

    async def _supervise(self, recorder: Recorder, story: StoryRecorder) -> Stop | Request:
        """Publish the recorder's health and answer requests, until recording has to stop or pause."""
        registry, journal = self._handle.registry, await asyncio.to_thread(self._handle.store.journal.stat)
        requests: list[Request] = []

        def look() -> bool:
            self._check_store(journal)
            requests[:] = registry.requests(self._holder_id)
            return bool(requests)

        while self._stop is None:
            self._wakeup.clear()
            story.wake()
            await recorder.tick(also=look)
            health = recorder.health
            if health.state == "watching" and not self.ready.is_set():
                self.has_watched = True
                self._handle.just_cleared = None
                await logging_failure(self._take_up_line_history())
                self.ready.set()
            await self._publish(health)
            for request in requests:
                if ending := await self._serve(request, recorder, story):
                    return ending
            if stop := await self._reason_to_leave():
                return stop
            await wait_event(self._wakeup, until_tick(_HEARTBEAT_SECONDS if self._is_resting else _TICK_SECONDS))
        return self._stop

    def _check_store(self, journal: os.stat_result) -> None:
        """Raise if the journal was deleted, as by `git clean -x`. SQLite itself would go on committing to it."""
        store = self._handle.store
        if not (store.journal.exists() and os.path.samestat(store.journal.stat(), journal)):
            raise WalkError(
                f"The history in {store.path} was deleted or moved while in use.", "`walk` starts a new session."
            )

    async def _reason_to_leave(self) -> Stop | None:
        handle = self._handle
        if not self._headless:
            return None
        if handle.room.named_missing:
            return Stop("room gone")
        idle_for = time.time() - max(self._last_edit_at, self._last_woken_at, handle.room.last_active_at() or 0)
        is_idle = idle_for > handle.settings.idle_watcher_grace_ms / 1000
        if self._started.automatic and not is_idle and idle_for > _UNATTENDED_SECONDS:
            agents = await asyncio.to_thread(agents_in, handle.workspace, time.time())
            is_idle = not any(agent.state in ("working", "waiting") or agent.open_calls for agent in agents)
        return Stop("idle") if is_idle and self.ready.is_set() else None

    async def _renew_lease_regularly(self) -> None:
        """Renew the lease, also through a long archive or batch, so that only a suspended writer falls silent."""
        while True:
            await next_tick(_HEARTBEAT_SECONDS)
            await self._publish()

    async def _publish(self, health: Health | None = None) -> None:
        handle = self._handle
        async with self._publishing:
            health, room_id = health or self.health, handle.room.state.room_id
            is_news = (health, room_id) != (self.health, self._room_id)
            if not is_news and abs(time.time() - self._heartbeat_at) < _HEARTBEAT_SECONDS - _RETRY_SECONDS / 2:
                return
            try:
                await asyncio.to_thread(handle.registry.renew_lease, handle.workspace, self._holder_id, health, room_id)
                self._heartbeat_at = time.time()
            except sqlite3.Error as error:  # The OS lock is the real lease, so recording goes on.
                log.warning("The heartbeat failed: %s", error)
                self._heartbeat_at = time.time() - _HEARTBEAT_SECONDS + _RETRY_SECONDS
            self.health, self._room_id = health, room_id
        if is_news:
            self._on_change()

    async def _serve(self, request: Request, recorder: Recorder, story: StoryRecorder) -> Stop | Request | None:
        """Answer a request. Returns a `Stop`, or the request itself if recording has to pause for it."""
        if request.action == "hand-over":
            await self._answer(request, {})
            return Stop("quit")
        if request.action == "stop" or (request.action == "restart" and self._headless):
            # A headless writer is restarted as a new process, by whoever asked.
            await self._answer(request, {"exiting": self._headless})
            return Stop("stopped")
        if request.action in _CHANGING_THE_STORE and not await asyncio.to_thread(self._handle.reset_lock.is_taken):
            await asyncio.to_thread(self._handle.registry.withdraw, request.id)
        elif request.action in ("restart", *_CHANGING_THE_STORE):
            return request
        elif request.action == "gc" and self.ready.is_set():
            files, size = await recorder.collect_garbage()
            await self._answer(request, {"blobs": files, "bytes": size})
        elif request.action == "sync" and self.ready.is_set():
            await recorder.catch_up(patiently=True)
            await story.catch_up()
            await self._answer(request, {})
        return None

    async def _answer(self, request: Request, answer: dict[str, Any]) -> None:
        await asyncio.to_thread(self._handle.registry.answer, request.id, answer)

    async def _start_over(self, request: Request) -> None:
        """Serve a request for which recording was paused. One that is refused leaves the session as it was."""
        handle = self._handle
        self.ready.clear()
        await self._publish(Health())
        notices: list[str] = []
        answer: dict[str, Any] = {"news": notices}
        try:
            handle.settings = await asyncio.to_thread(load_settings)
            if request.action in _CHANGING_THE_STORE:
                with handle.events.notices_to(notices.append):
                    async with handle.session_lock():
                        answer |= await self._change_store(request)
        except EXPECTED as failure:
            if (error := explained(failure)) is None:
                raise
            answer["refusal"] = [error.cause, error.remedy]
        await self._answer(request, answer)

    async def _change_store(self, request: Request) -> dict[str, Any]:
        """Carry out a reset, an undo-reset or a forget. Returns what to add to the answer."""
        handle, arguments = self._handle, request.arguments
        if request.action == "forget":
            from diffwalker.lifecycle.forget import erase

            return {"report": await asyncio.to_thread(erase, handle, arguments["patterns"])}
        handle.just_cleared = None
        if request.action == "undo-reset":
            options = StartOptions(resume=True, undo_reset=True)
        else:
            archive, force = arguments.get("archive"), arguments.get("force", False)
            options = StartOptions(archive=archive and Path(archive), force=force, base=arguments.get("base"))
        await prepare_store(handle, options._replace(automatic=self._started.automatic), self._holder_id)
        return {}

    async def _take_up_line_history(self) -> None:
        """Give a new session the threads and marks that outlast a reset."""
        if self._handle.settings.always_on:
            # Only the writer resets a session, so it needs no lock against that. Its caller may be holding the lock.
            async with open_session(self._handle, holding_lock=True) as session:
                assert session.origins is not None
                await session.origins.take_up()

    async def _keep_line_history(self) -> None:
        if self._handle.settings.always_on:
            await self.ready.wait()
            async with open_session(self._handle, holding_lock=True) as session:
                assert session.origins is not None
                await session.origins.run()

    async def _keep_search_index(self) -> None:
        await self.ready.wait()
        await keep_indexed(self._handle.store, self._written)

    async def _check_large_journal(self) -> None:
        """Look for damage in a journal that was too large to check before recording began. Damage stops recording."""
        store, is_wanted = self._handle.store, True
        if await asyncio.to_thread(directory.is_quick_to_check, store):
            return
        await self.ready.wait()
        try:
            await asyncio.to_thread(directory.check_pages, store, lambda: is_wanted)
        finally:
            is_wanted = False

    async def _remove_old_stores(self) -> None:
        """Remove the room's old tool calls, and then each cleared store when its time is up."""
        handle = self._handle
        await self.ready.wait()  # The baseline needs the disk more, and if it fails the cleared store is put back.
        with suppress(*EXPECTED):  # Recording needs no room.
            await asyncio.to_thread(delete_explained_calls, str(handle.workspace), time.time())
        while True:
            kept = await asyncio.to_thread(cleared_stores, handle)
            await remove_old_stores(handle)
            if not kept:
                return
            left = min(retired.seconds_left(path, handle.settings.reset_grace_ms) for path in kept)
            await asyncio.sleep(min(left, _EXPIRY_SECONDS))
