"""The board on the terminal: drawing it, and turning keys and the mouse into its actions."""

import time

import urwid

from diffwalker.review.action import Palette
from diffwalker.review.actions.board import run_on_board, show_list
from diffwalker.review.board import BoardController
from diffwalker.review.keys import Keymap
from diffwalker.tui.canvas import Painted, Painter
from diffwalker.tui.input import Input, Key, Mouse, Paste
from diffwalker.tui.overlays import EDITING_META_KEYS, PALETTE_STEPS, PaletteView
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
        self._palette_view: PaletteView | None = None

    def draw(self, size: tuple[int, int], message: str) -> urwid.Canvas:
        frame = self._drawn = BoardFrame(self.board.state, self._keymap, message, time.time(), size)
        self.board.fit(frame.list_room)
        lines, palette = frame.draw(), self.board.state.palette
        if palette is None or frame.is_too_small:
            return self._painter.canvas(lines, size[0])
        view = self._view_of(palette)
        view.place_in(frame.body_top, frame.body_lines, size[0])
        return view.over(Painted(self._painter, lambda _: lines)).render(size, focus=True)

    async def handle(self, event: Input) -> None:
        self.board.seeks_need = False
        self.board.frontend.notify("")
        if isinstance(event, Key):
            await self.board.guard(self._press(event.name))
        elif palette := self.board.state.palette:
            if isinstance(event, Paste):
                self._view_of(palette).paste(event.text)
                palette.set_text(self._view_of(palette).text)
        elif isinstance(event, Mouse) and event.action == "press":
            await self.board.guard(self._point(event))
        self.board.changed()

    def _view_of(self, palette: Palette) -> PaletteView:
        if self._palette_view is None or self._palette_view.overlay is not palette:
            self._palette_view = PaletteView(palette, self._keymap, self._painter)
        return self._palette_view

    async def _press(self, key: str) -> None:
        palette = self.board.state.palette
        action = self._keymap.action_for("board", key) or self._keymap.action_for("panes", key)
        if action is None and key.startswith("meta ") and not (palette and key in EDITING_META_KEYS):
            # Tmux hands Esc over with the next key, which then looks like Alt and that.
            await self._press("esc")
            await self._press(key.removeprefix("meta "))
        elif palette:
            await self._press_in_palette(palette, key)
        elif action:
            await run_on_board(self.board, action, self._keymap)

    async def _press_in_palette(self, palette: Palette, key: str) -> None:
        if key in PALETTE_STEPS:
            palette.move(PALETTE_STEPS[key])
        elif key == "enter" and (chosen := palette.chosen):
            self.board.state.palette = None
            await run_on_board(self.board, chosen, self._keymap)
        elif self._keymap.action_for("editor", key) == self._keymap.actions["live"]:
            self.board.state.palette = None
        else:
            self._view_of(palette).press(key)
            palette.set_text(self._view_of(palette).text)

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
