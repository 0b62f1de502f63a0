"""Turning keys, pastes and the mouse into commands, one at a time and in order."""

import time

from diffwalker.review.actions import moving, searching, viewing
from diffwalker.review.controller import ReviewController
from diffwalker.review.keys import Context
from diffwalker.review.layers import NoteEditor, Prompt
from diffwalker.tui.commands.table import COMMANDS, IRREVERSIBLE, OF_THE_LIST, PASSIVE
from diffwalker.tui.input import Input, Key, Mouse, Paste

_WHEEL = {4: -1, 5: 1}
_WHEEL_ROWS = 3
_ONE_FRAME_SECONDS = 0.02
_EDITING_KEYS = ("meta b", "meta f", "meta backspace")


class Dispatcher:
    def __init__(self, pane: ReviewController) -> None:
        self._pane = pane
        self._state = pane.state
        self._drag_from: int | None = None

    async def run(self) -> None:
        pane = self._pane
        while True:
            await pane.guard(self._handle(await pane.host.inputs.get()))
            self._state.modes.touch(time.monotonic())
            if pane.host.inputs.empty():
                # Most diffs load within a frame's time, and one frame with the diff beats two.
                pane.diffs.catch_up()
                await pane.diffs.loading.finished(_ONE_FRAME_SECONDS)
            pane.changed()
            pane.memory.remember()

    async def _handle(self, event: Input) -> None:
        match event:
            case Key(name):
                await self._press(name)
            case Paste(text):
                self._paste(text)
            case Mouse():
                await self._point(event)

    @property
    def _context(self) -> Context:
        if self._state.layer:
            return "editor" if isinstance(self._state.layer, NoteEditor | Prompt) else "notes"
        return "panes"

    async def _press(self, key: str, guessed: bool = False) -> None:
        pane, layer = self._pane, self._state.layer
        command = pane.host.keymap.command(self._context, key)
        if command is None and key.startswith("meta ") and not (self._context == "editor" and key in _EDITING_KEYS):
            # Tmux holds Esc back for a moment, and hands it over with the next key.
            await self._press("esc")
            await self._press(key.removeprefix("meta "), guessed=True)
        elif isinstance(layer, Prompt) and (key == "enter" or command == "send"):
            self._state.set_layer(None, time.monotonic())
            await (searching.begin_search if layer.purpose == "search" else viewing.apply_filter)(
                pane, layer.buffer.text
            )
        elif command and not (guessed and command in IRREVERSIBLE):
            await self._obey(command)
        elif isinstance(layer, NoteEditor | Prompt):
            layer.buffer.press(key)
            self._keep_draft()

    async def _obey(self, command: str) -> None:
        pane, state = self._pane, self._state
        pane.host.say("")
        if command not in PASSIVE:
            state.modes.take_control(time.monotonic())
        if command not in OF_THE_LIST or state.in_diff:
            pane.diffs.catch_up()
            await pane.diffs.loading.finished()
        if command == "live" and isinstance(state.layer, NoteEditor) and state.layer.buffer.text:
            pane.host.say(f"Draft kept; {pane.host.keymap.label('notes')} lists it.")
        await COMMANDS[command](pane)

    def _paste(self, text: str) -> None:
        layer = self._state.layer
        if isinstance(layer, NoteEditor | Prompt):
            layer.buffer.insert(text if isinstance(layer, NoteEditor) else text.strip("\n").replace("\n", " "))
            self._keep_draft()
        else:
            self._pane.host.say(
                f"Pasted text goes into a note: press {self._pane.host.keymap.label('annotate')} first."
            )

    def _keep_draft(self) -> None:
        if isinstance(self._state.layer, NoteEditor):
            self._pane.memory.keep(self._state.layer.draft)

    async def _point(self, mouse: Mouse) -> None:
        pane, state = self._pane, self._state
        region = pane.frame.region_at(mouse.column, mouse.line)
        if self._context == "notes" and mouse.button in _WHEEL:
            await moving.move(pane, _WHEEL[mouse.button])
        if (mouse.action, mouse.button, mouse.line) == ("press", 1, 0) and not state.layer:
            for view in (view for view, columns in pane.frame.tabs.items() if mouse.column in columns):
                await self._obey(view)
        if state.layer or region is None or mouse.action == "release":
            return
        state.modes.take_control(time.monotonic())
        row, reading = region.rows[mouse.line - region.top], state.reading
        if mouse.button in _WHEEL and region.pane == "list":
            state.move(_WHEEL[mouse.button])
        elif mouse.button in _WHEEL and reading:
            reading.scroll(_WHEEL[mouse.button] * _WHEEL_ROWS)
        elif mouse.button != 1:
            return
        elif mouse.action == "drag":
            if reading and row is not None and region.pane == "diff" and self._drag_from is not None:
                reading.mark_rows(self._drag_from, row)
        else:
            state.in_diff, self._drag_from = region.pane == "diff", row if region.pane == "diff" else None
            if row is not None and region.pane == "list":
                await self._click_row(row)
            elif row is not None and reading:
                reading.unmark()
                reading.cursor = row
                if reading.is_split:
                    reading.side = "before" if mouse.column < region.left + region.cells // 2 else "after"

    async def _click_row(self, row: int) -> None:
        """A second click on a group or a folder opens or closes it."""
        state = self._state
        if row == state.listing.selected and state.wanted is None:
            await moving.fold(self._pane)
        else:
            state.move(row - state.listing.selected)
