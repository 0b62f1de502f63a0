"""The pane's real screen, recorder and controller in a thread of the test's own process, with no terminal."""

import urwid

from diffwalker.tui.canvas import Painter
from diffwalker.tui.input import Key, Mouse, Paste
from diffwalker.tui.review_screen import ReviewScreen
from tests.review.headless import HeadlessReview
from tests.support.terminal import Terminal
from tests.support.waiting import PATIENCE_SECONDS

_TYPED = {"\r": "enter", "\t": "tab"}
_MOUSE = {0: ("press", 1), 32: ("drag", 1), 64: ("press", 4), 65: ("press", 5)}


class Screen(HeadlessReview):
    """It is read and typed into as `Terminal` is. A key has been acted on, and drawn, by the time that it returns."""

    sees, find = Terminal.sees, Terminal.find

    def __init__(self, workspace, options=None, size=(120, 30), **settings):
        urwid.set_encoding("utf-8")
        self.lines = []
        self._size, self._screen, self._message, self._is_due = size, None, "", False
        super().__init__(workspace, options, **settings)
        painter = Painter()
        painter.set_look("dark", 2**24)
        self._screen = ReviewScreen(self.controller, self.controller.keymap, painter)
        self._give()

    @property
    def text(self):
        return "\n".join(self.lines)

    def look(self, text):
        """The colours that the start of some text is drawn in."""
        column, line = self.find(text)
        for attribute, _, part in list(self._canvas.content())[line]:
            if (column := column - len(part.decode())) < 0:
                return attribute
        raise AssertionError(text)

    def press(self, *keys):
        return self._give(*map(Key, keys))

    def type(self, text):
        return self.press(*(_TYPED.get(character, character) for character in text))

    def paste(self, text):
        return self._give(Paste(text))

    def mouse(self, button, at):
        """Button 0 is the left one, 32 a drag with it, and 64 and 65 the wheel."""
        return self._give(Mouse(*_MOUSE[button], *at))

    def resize(self, *size):
        self._size = size
        return self._give()

    def describe(self):
        return self.text

    def _give(self, *inputs):
        async def give():
            for each in inputs:
                await self._screen.handle(each)
                await self.controller.diffs.loading.finished(PATIENCE_SECONDS)
                self._draw()
            self._draw()

        self.call(give())
        return self

    def _draw(self):
        self._is_due = False
        frame = self.viewport()
        self.controller.fit(frame)
        self._canvas = self._screen.render(frame)
        self.lines = [line.decode() for line in self._canvas.text]

    def viewport(self):
        return self._screen.lay_out(self._size, self._message) if self._screen else self

    def invalidate(self):
        if self._screen and not self._is_due:
            self._is_due = True
            self._loop.call_soon(self._draw)

    def notify(self, text):
        super().notify(text)
        self._message = text
        self.invalidate()
