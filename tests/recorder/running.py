"""A real recorder in a thread of the test's own process, which spares the start of a command."""

import asyncio
import os
import threading
from contextlib import closing, contextmanager, suppress

from diffwalker.base.settings import Settings
from diffwalker.recorder.recorder import Recorder, listen_ahead
from diffwalker.rooms.current import CurrentRoom
from diffwalker.store import directory
from diffwalker.store.journal import Journal
from tests.recorder.macos import SourceWithoutCloses
from tests.support import bodies
from tests.support.waiting import PATIENCE_SECONDS, wait_for

# Reconciliation is out of the way, so whatever a test sees came from events.
BRISK = {"quiet_window_ms": 30, "reconcile_interval_ms": 3_600_000, "unsettled_cap_ms": 60_000}


class Running:
    """It resumes if the workspace has a store already."""

    def __init__(self, workspace, before_opening=None, **settings):
        self._before_opening = before_opening
        self.workspace = workspace
        self.settings = Settings(**BRISK | settings)
        self.failure = None
        self.recorder = None
        self.notices = 0
        self._seen = len(workspace.changes())
        self._stopping = False
        self._thread = threading.Thread(target=self._main, daemon=True)
        self._thread.start()

    def _main(self):
        try:
            asyncio.run(self._watch())
        except BaseException as failure:
            while isinstance(failure, BaseExceptionGroup):
                failure = failure.exceptions[0]
            self.failure = failure

    async def _watch(self):
        self._loop = asyncio.get_running_loop()
        root, store = self.workspace.path, self.workspace.store
        with closing(CurrentRoom(root, root, None)) as room:
            if not store.path.exists():
                directory.create(store, root, room.sample())
            ahead = self._before_opening and await listen_ahead(root, self.settings, room, lambda: [store.path])
            if ahead:
                await asyncio.to_thread(self._before_opening)
            async with (
                Recorder.open(root, store, self.settings, room, lambda: [store.path], self._notice, ahead) as recorder,
                asyncio.TaskGroup() as tasks,
            ):
                self.recorder = recorder
                recording = tasks.create_task(recorder.run(lambda: None))
                while not self._stopping:
                    await recorder.tick()
                    await asyncio.sleep(0.02)
                recording.cancel()

    def _notice(self):
        self.notices += 1

    def stop(self):
        """End it without a last batch, as a crash would."""
        self._stopping = True
        self._thread.join(PATIENCE_SECONDS)
        assert not self._thread.is_alive()

    def until(self, condition, describe=None):
        def unless_failed():
            if self.failure:
                raise self.failure
            return condition()

        return wait_for(unless_failed, describe or self.workspace.changes)

    def ready(self):
        self.until(lambda: self.recorder and self.recorder.is_ready)
        return self

    def ending(self):
        """The error that ends it."""
        failure = wait_for(lambda: self.failure)
        self.failure = None
        return failure

    def call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(PATIENCE_SECONDS)

    @property
    def source(self):
        return self.recorder._events.source

    def drop_events(self):
        """While `paused`, take what the kernel has queued, so that the recorder never hears of it."""
        if isinstance(self.source, SourceWithoutCloses):
            self.source.drop_events()
            return
        with suppress(BlockingIOError):
            while os.read(self.source._descriptor, 1 << 20):
                pass

    def backlog(self):
        async def ask():
            self.recorder._events.drain()
            return self.recorder._capture.backlog

        return self.call(ask())

    def settle(self):
        """Wait until every event so far has been dealt with."""
        self._let_events_arrive()
        self.until(lambda: not self.backlog())

    def _let_events_arrive(self):
        if isinstance(self.source, SourceWithoutCloses):
            self.source.catch_up()

    def reconcile(self):
        self._let_events_arrive()
        self.call(self.recorder._capture.reconcile())

    def new_rows(self):
        """The rows since the last call, once everything has settled."""
        self.settle()
        rows = self.workspace.changes()[self._seen :]
        self._seen += len(rows)
        return rows

    def news(self):
        """The same as a sorted list, such as `["modified a.py", "renamed b.py c.py"]`."""
        return sorted(" ".join(filter(None, (r["kind"], r["rename_from"], r["path"]))) for r in self.new_rows())

    @contextmanager
    def paused(self):
        """Hold up the loop, so that what the block does falls into one batch however slow the machine is."""
        held, released = threading.Event(), threading.Event()
        self._loop.call_soon_threadsafe(lambda: (held.set(), released.wait()))
        assert held.wait(PATIENCE_SECONDS)
        try:
            yield
            self._let_events_arrive()
        finally:
            released.set()


def ask_journal(workspace, question):
    """The result of `await question(journal)`."""

    async def ask():
        journal = await Journal.open(workspace.store)
        try:
            return await question(journal)
        finally:
            await journal.close()

    return asyncio.run(ask())


def body(workspace, version_id):
    return bodies.body(workspace.store, version_id.partition(":")[0])


def counts(row):
    return row["lines_added"], row["lines_removed"]


def followed(workspace):
    """The paths whose heads are alive."""
    return {path for path, head in ask_journal(workspace, Journal.heads).items() if not head.ignored}
