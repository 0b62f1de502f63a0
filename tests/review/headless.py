"""A real recorder and review controller in a thread of the test's own process, with no terminal."""

import asyncio
import threading
from contextlib import closing

from diffwalker.base.settings import Settings
from diffwalker.lifecycle.live import LiveWorkspace
from diffwalker.lifecycle.locate import handle_to_start
from diffwalker.lifecycle.start import StartOptions, start_session
from diffwalker.model.status import Stop
from diffwalker.review.controller import ReviewController
from diffwalker.review.keys import Keymap
from tests.support.waiting import PATIENCE_SECONDS, wait_for

BRISK = {"quiet_window_ms": 20, "follow_settle_delay_ms": 0}


class HeadlessReview:
    """It is the controller's front end and viewport too: every row of a diff takes one of twenty lines."""

    list_rows = 10
    diff_lines = 20
    diff_columns = 80
    summary_overflow = 5
    web_address = None

    def __init__(self, workspace, options=None, **settings):
        self.workspace = workspace
        self.controller = None
        self.messages = []
        self.copied = []
        self.alerts = []
        self.title = ""
        self._failure = None
        arguments = (Settings(**BRISK | settings), options or StartOptions())
        self._thread = threading.Thread(target=self._main, args=arguments, daemon=True)
        self._thread.start()
        self.until(lambda: self.controller and self.state.health.state == "watching")

    def _main(self, settings, options):
        try:
            asyncio.run(self._walk(settings, options))
        except BaseException as failure:
            self._failure = failure

    async def _walk(self, settings, options):
        self._loop = asyncio.get_running_loop()
        handle = handle_to_start(settings, self.workspace.path, None, None, options.resume)
        with closing(handle), handle.events.notices_to(self.notify):
            self._live = LiveWorkspace(handle, await start_session(handle, options), headless=False)
            await self._live.run(self._review)

    async def _review(self, session):
        controller = ReviewController(session, Keymap({}), self)
        async with controller.started():
            if not controller.state.status.attached:
                await controller.resume()
            self.controller = controller
            await asyncio.Event().wait()

    @property
    def state(self):
        return self.controller.state

    @property
    def said(self):
        return self.messages[-1] if self.messages else ""

    @property
    def shown(self):
        """The changed lines of the file under the cursor, such as `["-two", "+TWO"]`."""
        file = self.state.file
        lines = file.loaded.document.changed_lines() if file and file.loaded.document else ()
        signs = {"before": "-", "after": "+"}
        return [signs[side] + file.loaded.document.lines(side)[index].rstrip("\n") for side, index in lines]

    @property
    def listed(self):
        return [delta.path for delta in self.state.tree.outline.in_order]

    def call(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(PATIENCE_SECONDS)

    def burst(self, *actions):
        """Run actions one straight after another. One that begins with a quote is text for the editor or prompt."""

        async def run():
            for action in actions:
                if action.startswith("'"):
                    self.controller.set_text(action[1:])
                else:
                    await self.controller.run(action)

        self.call(run())
        return self

    def do(self, *actions):
        """Run actions as someone would who looks at the screen after each."""

        async def look():
            await self.controller.wait_for_diff()
            self.controller.fit()
            await self.controller.diffs.extend()
            self.controller.fit()

        for action in actions:
            self.burst(action).call(look())
        return self

    def edit(self, name, content):
        """Write a file, and wait until the feed has it."""
        seq = self.workspace.edit(name, content)["change_seq"]
        self.until(lambda: self.state.feed.counted_until >= seq)
        if self.state.modes.mode == "follow" and self.state.in_feed:
            self.until(lambda: self.state.file and self.state.file.delta.last.seq == seq)
        return seq

    def until(self, condition):
        def unless_failed():
            if self._failure:
                raise self._failure
            return condition()

        return wait_for(unless_failed, self.describe)

    def describe(self):
        return self.messages

    def stop(self):
        if self._thread.is_alive():
            self.call(self.controller.autosave.save_now())
            self._loop.call_soon_threadsafe(self._live.leave, Stop("quit"))
            self._thread.join(PATIENCE_SECONDS)
        assert not self._thread.is_alive() and self._failure is None, self._failure

    def viewport(self):
        return self

    def height_of(self, row):
        return 1

    def invalidate(self):
        pass

    def notify(self, text):
        if text:
            self.messages.append(text)

    def alert(self, text):
        self.alerts.append(text)

    def set_title(self, text):
        self.title = text

    def copy(self, text):
        self.copied.append(text)
