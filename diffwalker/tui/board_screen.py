"""The board on the terminal: drawing it, and turning keys and the mouse into its actions."""

import time

import urwid

from diffwalker.review.actions.board import run_shared, show_list
from diffwalker.review.board import BoardController
from diffwalker.review.keys import Keymap
from diffwalker.tui.canvas import Painter
from diffwalker.tui.input import Input, Key, Mouse
from diffwalker.tui.views.board import BoardFrame

_WHEEL = {4: -1, 5: 1}
_WHEEL_ROWS = 3


class BoardScreen:
    """The terminal's view of the board's controller."""

    def __init__(self, board: BoardController, keymap: Keymap, painter: Painter) -> None:
        self.board = board
        self._keymap = keymap
        self._painter = painter
        self._drawn: BoardFrame | None = None

    def draw(self, size: tuple[int, int], message: str) -> urwid.Canvas:
        frame = self._drawn = BoardFrame(self.board.state, self._keymap, message, time.time(), size)
        self.board.fit(frame.list_room)
        return self._painter.canvas(frame.draw(), size[0])

    async def handle(self, event: Input) -> None:
        self.board.seeks_need = False
        self.board.frontend.notify("")
        if isinstance(event, Key):
            await self.board.guard(self._press(event.name))
        elif isinstance(event, Mouse) and event.action == "press":
            await self.board.guard(self._point(event))
        self.board.changed()

    async def _press(self, key: str) -> None:
        shared = self._keymap.action_for("panes", key)
        if action := self._keymap.action_for("board", key):
            self.board.state.shows_help = False
            await action.run(self.board)
        elif shared:
            await run_shared(self.board, shared.name)
        elif key.startswith("meta "):  # Tmux hands Esc over with the next key, which then looks like Alt and that.
            await self._press("esc")
            await self._press(key.removeprefix("meta "))

    async def _point(self, mouse: Mouse) -> None:
        board, frame = self.board, self._drawn
        if frame is None:
            return
        index = frame.entry_at(mouse.column, mouse.line)
        if mouse.button in _WHEEL and index is None:
            board.scroll(_WHEEL[mouse.button] * _WHEEL_ROWS)
        elif mouse.button in _WHEEL:
            board.select(board.state.selected + _WHEEL[mouse.button])
        elif mouse.button == 1 and index is not None:
            board.select(index)
        elif mouse.button == 1 and mouse.line == 0 and (view := frame.tab_at(mouse.column)):
            await show_list(board, view)
