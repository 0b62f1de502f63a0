"""One session on the terminal: drawing its review, and turning keys, pastes and the mouse into actions."""

import time

import urwid

from diffwalker.review.action import Context, Palette
from diffwalker.review.actions import moving
from diffwalker.review.controller import ReviewController
from diffwalker.review.keys import Keymap
from diffwalker.review.state import CommitEditor, NoteEditor, Prompt
from diffwalker.tui.canvas import Painted, Painter
from diffwalker.tui.frame import Frame, Region
from diffwalker.tui.input import Input, Key, Mouse, Paste
from diffwalker.tui.overlays import EDITING_META_KEYS, PALETTE_STEPS, OverlayView, TextOverlay, view_of

_WHEEL = {4: -1, 5: 1}
_WHEEL_ROWS = 3


class ReviewScreen:
    """The terminal's view of one controller."""

    def __init__(self, review: ReviewController, keymap: Keymap, painter: Painter) -> None:
        self.review = review
        self._keymap = keymap
        self._state = review.state
        self._painter = painter
        self._overlay: OverlayView | None = None
        self._drag_from: int | None = None

    def lay_out(self, size: tuple[int, int], message: str) -> Frame:
        frame = Frame(self._state, self._keymap, message, time.time(), size)
        if overlay := self._overlay_view():
            overlay.place(frame)
        return frame

    def render(self, frame: Frame) -> urwid.Canvas:
        lines = frame.draw()
        widget: urwid.Widget = Painted(self._painter, lambda _: lines)
        if (overlay := self._overlay_view()) and not frame.is_too_small:
            widget = overlay.over(widget)
        return widget.render((frame.columns, frame.lines), focus=True)

    async def handle(self, event: Input) -> None:
        match event:
            case Key(name):
                await self._press(name)
            case Paste(text):
                await self.review.perform(self._paste(text))
            case Mouse():
                await self.review.perform(self._point(event))

    def _overlay_view(self) -> OverlayView | None:
        """The widgets of the state's overlay, which keep their cursor and scroll position while it is open."""
        overlay = self._state.overlay
        if overlay is None:
            self._overlay = None
            return None
        if self._overlay is None or self._overlay.overlay is not overlay:
            self._overlay = view_of(overlay, self._state, self._keymap, self._painter)
        self._overlay.follow()
        return self._overlay

    @property
    def _context(self) -> Context:
        if self._state.overlay is None:
            return "panes"
        return "editor" if isinstance(self._state.overlay, NoteEditor | CommitEditor | Prompt | Palette) else "list"

    async def _press(self, key: str, guessed: bool = False) -> None:
        review, overlay = self.review, self._overlay_view()
        if isinstance(self._state.overlay, Prompt | Palette) and key == "enter":
            await review.run("send")
            return
        if isinstance(self._state.overlay, Palette) and key in PALETTE_STEPS:
            await review.run("up" if PALETTE_STEPS[key] < 0 else "down")
            return
        if isinstance(editor := self._state.overlay, CommitEditor):
            if key in ("tab", "shift tab"):
                editor.switch_field()
                review.changed()
                return
            if key == "enter" and editor.is_in_check:
                await review.run("send")
                return
            if key in ("page up", "page down"):
                await self._run(key.replace(" ", "_"))
                return
        action = self._keymap.action_for(self._context, key)
        if action is None and key.startswith("meta ") and not (self._context == "editor" and key in EDITING_META_KEYS):
            # Tmux holds Esc back for a moment and hands it over with the next key, which then looks like Alt and that.
            await self._press("esc")
            await self._press(key.removeprefix("meta "), guessed=True)
        elif action is None and isinstance(overlay, TextOverlay):
            await review.perform(self._type(overlay, key))
        elif action and not (guessed and action.irreversible):
            await self._run(action.name)

    async def _run(self, action: str) -> None:
        overlay = self._overlay_view()
        if overlay and overlay.takes(action):
            await self.review.perform(self._scroll_overlay(overlay, action))
        else:
            await self.review.run(action)

    async def _type(self, overlay: TextOverlay, key: str) -> None:
        overlay.press(key)
        self.review.set_text(overlay.text)

    async def _scroll_overlay(self, overlay: OverlayView, action: str) -> None:
        self.review.fit()
        overlay.scroll(action)

    async def _paste(self, text: str) -> None:
        overlay = self._overlay_view()
        if isinstance(overlay, TextOverlay):
            overlay.paste(text)
            self.review.set_text(overlay.text)
        else:
            self.review.say(f"Pasted text goes into a note: press {self._keymap.label('annotate')} first.")

    async def _point(self, mouse: Mouse) -> None:
        review, state = self.review, self._state
        if (self._context == "list" or isinstance(state.overlay, CommitEditor)) and mouse.button in _WHEEL:
            await self._run("up" if _WHEEL[mouse.button] < 0 else "down")
        if state.overlay or mouse.action == "release":
            return
        # Keys that came just before may have changed what is under the pointer, so the frame is laid out afresh.
        review.take_control()
        await review.wait_for_diff()
        frame = review.fit()
        assert isinstance(frame, Frame)
        frame.draw()
        region = frame.region_at(mouse.column, mouse.line)
        if (mouse.action, mouse.button, mouse.line) == ("press", 1, 0):
            for view, columns in frame.tabs.items():
                if mouse.column in columns:
                    await review.run(view)
        elif region and region.pane == "list":
            await self._point_at_list(mouse, region.rows[mouse.line - region.top])
        elif region:
            await self._point_at_diff(mouse, region)

    async def _point_at_list(self, mouse: Mouse, row: int | None) -> None:
        state = self._state
        if mouse.button in _WHEEL:
            await self.review.move(_WHEEL[mouse.button])
        elif (mouse.action, mouse.button) == ("press", 1):
            state.in_diff, self._drag_from = False, None
            if row == state.listing.selected and state.diff_request is None:
                await moving.fold(self.review)  # A second click on a group or a folder opens or closes it.
            elif row is not None:
                await self.review.move(row - state.listing.selected)

    async def _point_at_diff(self, mouse: Mouse, region: Region) -> None:
        state, diff, row = self._state, self._state.diff, region.rows[mouse.line - region.top]
        if mouse.button in _WHEEL:
            await moving.scroll(self.review, _WHEEL[mouse.button] * _WHEEL_ROWS)
        elif (mouse.action, mouse.button) == ("press", 1):
            state.in_diff, self._drag_from = True, None
            if diff and row is not None:
                diff.unmark()
                diff.cursor = row
                if diff.file.is_split:
                    diff.side = "before" if mouse.column < region.left + region.columns // 2 else "after"
                self._drag_from = row - diff.start_of(diff.file)
        elif mouse.button == 1 and diff and row is not None and self._drag_from is not None:
            start = diff.start_of(diff.file)
            diff.mark_rows(start + self._drag_from, max(start, min(row, start + len(diff.file.rows) - 1)))
