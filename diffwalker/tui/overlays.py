"""What can lie over the list and the diff, as urwid's widgets: the note editor, prompts, the help and the notes."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import urwid
from urwid.command_map import Command

from diffwalker.base.text import UNSAFE, mark_for
from diffwalker.model.notes import Draft, Note, NoteAnchor
from diffwalker.operations.notes import Opened
from diffwalker.review.action import Palette
from diffwalker.review.diff_cursor import DiffCursor, DiffRequest, DiffRows
from diffwalker.review.diff_loader import PREVIEWED_ROWS
from diffwalker.review.keys import Keymap
from diffwalker.review.state import CommitEditor, Help, NoteEditor, NoteList, Overlay, Preview, Prompt, ReviewState
from diffwalker.tui.canvas import Painted, Painter
from diffwalker.tui.cells import EMOJI_PARTS, Line, fit, rule, spread, tail, wrapped
from diffwalker.tui.frame import Frame
from diffwalker.tui.views import notes
from diffwalker.tui.views.diff import DiffView
from diffwalker.tui.views.keys import help_lines, palette_lines

# The palette's own keys for moving, which cannot be remapped, and the rows that each moves by.
PALETTE_STEPS = {"up": -1, "ctrl p": -1, "shift tab": -1, "down": 1, "ctrl n": 1, "tab": 1}
EDITING_META_KEYS = ("meta b", "meta f", "meta d", "meta backspace", "meta z", "meta y")

# Terminals disagree on the width of a composed emoji, so a text box shows its parts, with a blank of no width between.
_EMOJI_APART = dict.fromkeys(map(ord, EMOJI_PARTS), "\N{COMBINING GRAPHEME JOINER}")
_PALETTE_ROWS = 12
_QUOTE_ROLES = {"+": "added", "-": "removed"}
_UNDO_STEPS = 200
_SMALL_BODY_LINES = 14
_LIST_KEYS = {
    "up": "up",
    "down": "down",
    "page_up": "page up",
    "page_down": "page down",
    "top": "home",
    "bottom": "end",
}

_EDITING_COMMANDS = urwid.CommandMap()
_EDITING_COMMANDS.bind_readline()
_EDITING_COMMANDS.update({"ctrl _": Command.UNDO, "meta z": Command.UNDO, "meta y": Command.REDO})


class OverlayView(ABC):
    """The widgets of one overlay, and their place on screen. By default that is all between the bars."""

    def __init__(self, overlay: Overlay) -> None:
        self.overlay = overlay
        self._top, self._columns, self._lines = 0, 80, 1

    def place(self, frame: Frame) -> None:
        self.place_in(frame.body_top, frame.body_lines, frame.columns)
        frame.cover(self._lines)

    def place_in(self, top: int, lines: int, columns: int) -> None:
        """Take a place in the lines between a screen's bars."""
        self._top, self._columns, self._lines = top, columns, lines

    def follow(self) -> None:
        """Take in what an action has changed of the overlay."""
        return

    def over(self, below: urwid.Widget) -> urwid.Widget:
        return urwid.Overlay(self.widget(), below, "left", ("relative", 100), "top", self._lines, top=self._top)

    def takes(self, action: str) -> bool:
        """Whether an action only scrolls this overlay, which is no business of the controller's."""
        return False

    def scroll(self, action: str) -> None:
        """Carry out an action that this overlay `takes`."""
        return

    @abstractmethod
    def widget(self) -> urwid.Widget:
        """What fills the overlay's place."""


class _TextBox(urwid.Edit):
    """An `Edit` that keeps every character of a paste, and shows a mark for any that could act on the terminal."""

    _command_map = _EDITING_COMMANDS

    def __init__(self, utf8: bool, **options: Any) -> None:
        self._utf8 = utf8
        super().__init__(undo_limit=_UNDO_STEPS, expand_tabs=False, **options)

    def get_text(self) -> Any:
        text, attributes = super().get_text()
        shown = UNSAFE.sub(lambda found: _one_character_for(found[0]), str(text)).translate(_EMOJI_APART)
        return shown if self._utf8 else shown.encode("ascii", "replace").decode(), attributes


def _one_character_for(unsafe: str) -> str:
    """A mark of the same length, so that the cursor's position holds for what is shown too."""
    if unsafe in "\n\t":
        return unsafe.replace("\t", "→")
    return mark_for(unsafe) if len(mark_for(unsafe)) == 1 else "\N{REPLACEMENT CHARACTER}"


class TextOverlay(OverlayView):
    """An overlay that is typed into."""

    def __init__(self, overlay: Overlay, box: _TextBox, margins: int) -> None:
        super().__init__(overlay)
        self._box = box
        self._margins = margins

    @property
    def text(self) -> str:
        return str(self._box.edit_text)

    def press(self, key: str) -> None:
        self._box.keypress((max(self._columns - self._margins, 2),), key)

    def paste(self, text: str) -> None:
        with self._box.editing():  # One step to undo.
            self._box.insert_text(text if self._box.multiline else text.strip("\n").replace("\n", " "))


class _NoteEditorView(TextOverlay):
    def __init__(self, editor: NoteEditor, state: ReviewState, painter: Painter) -> None:
        super().__init__(editor, _TextBox(painter.utf8, edit_text=editor.draft.body, multiline=True, allow_tab=True), 2)
        self._editor = editor
        self._state = state
        self._painter = painter
        self._heading: list[Line] = []

    def follow(self) -> None:
        if (text := self._editor.draft.body) != self.text:
            with self._box.editing():
                self._box.set_edit_text(text, edit_pos=len(text))

    def place(self, frame: Frame) -> None:
        most = frame.body_lines if frame.body_lines < _SMALL_BODY_LINES else frame.body_lines // 2
        columns, target = frame.columns, self._editor.draft.target
        typed = self._box.rows((max(columns - self._margins, 2),)) + 1
        recipient = fit(_recipient(self._editor, self._state), columns)
        heading = [rule(_about(self._editor, columns), columns, "note"), recipient]
        heading += _quotation(target, columns, min(4, most - len(heading) - min(typed, 4)))
        self._heading = heading[: max(most - 1, 0)]
        self._columns, self._lines = columns, min(len(self._heading) + max(typed, 3), most)
        self._top = frame.body_top + frame.body_lines - self._lines
        frame.cover(self._lines)

    def widget(self) -> urwid.Widget:
        typing = urwid.Filler(urwid.Padding(self._box, left=1, right=1), "top")
        if not self._heading:
            return typing
        return urwid.Pile([("pack", Painted(self._painter, lambda _: self._heading)), typing], focus_item=1)


class _PromptView(TextOverlay):
    def __init__(self, prompt: Prompt, painter: Painter) -> None:
        caption = (painter.attribute("accent!"), " " + prompt.caption)
        super().__init__(prompt, _TextBox(painter.utf8, caption=caption, edit_text=prompt.text, wrap="clip"), 0)

    def place(self, frame: Frame) -> None:
        self._top, self._columns = frame.lines - 1, frame.columns

    def widget(self) -> urwid.Widget:
        return urwid.Filler(self._box)


class PaletteView(TextOverlay):
    """A line to type in, above the actions that match it."""

    def __init__(self, palette: Palette, keymap: Keymap, painter: Painter) -> None:
        caption = (painter.attribute("accent!"), " : ")
        super().__init__(palette, _TextBox(painter.utf8, caption=caption, wrap="clip"), 0)
        self._title = palette.title
        self._list = partial(palette_lines, palette, keymap)
        self._painter = painter

    def place_in(self, top: int, lines: int, columns: int) -> None:
        self._columns, self._lines = columns, min(_PALETTE_ROWS + 2, lines)
        self._top = top + lines - self._lines

    def widget(self) -> urwid.Widget:
        if self._lines < 3:
            return urwid.Filler(self._box)
        title = Painted(self._painter, lambda columns: [rule([("text!", f" {self._title} ")], columns)])
        found = urwid.Filler(Painted(self._painter, partial(self._list, self._lines - 2)), "top")
        return urwid.Pile([("pack", title), ("pack", self._box), found], focus_item=1)


class _ScrollingView(OverlayView):
    """A title, and blocks of lines that scroll under it."""

    def __init__(
        self, overlay: Overlay, title: str, blocks: list[Callable[[int], list[Line]]], painter: Painter
    ) -> None:
        super().__init__(overlay)
        self._title = title
        self._last = len(blocks) - 1
        self._painter = painter
        self._list = urwid.ListBox([Painted(painter, cache(block)) for block in blocks])

    @property
    def room(self) -> int:
        """The lines under the title."""
        return max(self._lines - 1, 1)

    def takes(self, action: str) -> bool:
        return action in _LIST_KEYS

    def scroll(self, action: str) -> None:
        size = (self._columns, self.room)
        if action in ("top", "bottom"):
            self._list.set_focus(0 if action == "top" else self._last)
            self._list.set_focus_valign("top" if action == "top" else "bottom")
        else:
            self._list.keypress(size, _LIST_KEYS[action])

    def widget(self) -> urwid.Widget:
        if self._lines < 2:
            return self._list
        has_more = "bottom" not in self._list.ends_visible((self._columns, self._lines - 1))
        title: Line = [("text!", f" {self._title} "), ("dim", "· more below " if has_more else "")]
        return urwid.Frame(self._list, header=Painted(self._painter, lambda columns: [rule(title, columns)]))


class _CommitView(TextOverlay):
    """The preview above the message, and under that the command to check with."""

    def __init__(self, editor: CommitEditor, preview: _ScrollingView, painter: Painter) -> None:
        self._message = _TextBox(painter.utf8, edit_text=editor.message, multiline=True)
        self._message.set_edit_pos(len(editor.message.partition("\n")[0]))
        self._check = _TextBox(painter.utf8, caption=(painter.attribute("dim"), " Test command, if any: "), wrap="clip")
        super().__init__(editor, self._message, 2)
        self._editor = editor
        self._preview = preview
        self._painter = painter
        self._message_lines = 1

    def follow(self) -> None:
        self._box = self._check if self._editor.is_in_check else self._message
        if self._check.edit_text != self._editor.check:
            self._check.set_edit_text(self._editor.check, edit_pos=len(self._editor.check))

    def place(self, frame: Frame) -> None:
        super().place(frame)
        typed = self._message.rows((max(frame.columns - self._margins, 2),))
        self._message_lines = max(min(typed + 1, self._lines // 3), 1)
        self._preview.place_in(self._top, self._lines - self._message_lines - 2, self._columns)

    def takes(self, action: str) -> bool:
        return self._preview.takes(action)

    def scroll(self, action: str) -> None:
        self._preview.scroll(action)

    def widget(self) -> urwid.Widget:
        message = urwid.Filler(urwid.Padding(self._message, left=1, right=1), "top")
        if self._lines < 4:
            return urwid.Filler(self._check) if self._editor.is_in_check else message
        divider = Painted(self._painter, lambda columns: [rule([("note!", " Message ")], columns, "note")])
        parts: list[Any] = [self._preview.widget(), ("pack", divider), (self._message_lines, message)]
        return urwid.Pile([*parts, ("pack", self._check)], focus_item=3 if self._editor.is_in_check else 2)


class _NoteListView(OverlayView):
    """The notes in the upper half, and all of the selected one below them."""

    def __init__(self, overlay: NoteList, state: ReviewState, keymap: Keymap, painter: Painter) -> None:
        super().__init__(overlay)
        self._keymap = keymap
        self._note_list = overlay
        self._state = state
        self._painter = painter
        self._rows = urwid.SimpleFocusListWalker[Any]([])
        self._list = urwid.ListBox(self._rows)
        self._detail: tuple[str, urwid.ListBox[Any]] | None = None

    def takes(self, action: str) -> bool:
        return action in ("page_up", "page_down")

    def scroll(self, action: str) -> None:
        if self._detail:
            self._detail[1].keypress((self._columns, max(self._lines - self._listed - 2, 1)), _LIST_KEYS[action])

    @property
    def _listed(self) -> int:
        return max(min(len(self._state.notes), (self._lines - 2) // 2), 1)

    def widget(self) -> urwid.Widget:
        state, painter = self._state, self._painter
        title = Painted(painter, lambda columns: [rule([("text!", " Notes ")], columns)])
        if not state.notes:
            words = f" There are no notes yet. On a change, {self._keymap.label('annotate')} writes one."
            nothing = Painted(painter, lambda columns: [fit([("dim", words)], columns)])
            return urwid.ListBox([title, nothing])
        if len(self._rows) != len(state.notes):
            self._rows[:] = [Painted(painter, partial(self._row, index), True) for index in range(len(state.notes))]
        if self._list.focus_position != self._note_list.selected:
            is_below = self._list.focus_position < self._note_list.selected
            self._list.set_focus(self._note_list.selected, "above" if is_below else "below")
        if self._lines < 4:
            return self._list
        if self._detail is None or self._detail[0] != self._selected.id:
            self._detail = (self._selected.id, urwid.ListBox([Painted(painter, self._detail_lines)]))
        status: Line = [("text", " "), *notes.status_line(self._selected, state), ("text", " ")]
        divider = Painted(painter, lambda columns: [rule(status, columns)])
        return urwid.Pile([("pack", title), (self._listed, self._list), ("pack", divider), self._detail[1]], 1)

    @property
    def _selected(self) -> Note | Draft:
        return self._state.notes[self._note_list.selected]

    def _row(self, index: int, columns: int) -> list[Line]:
        note, selected = self._state.notes[index], index == self._note_list.selected
        opening = note.body.strip()[:columns].partition("\n")[0]
        left: Line = [
            ("accent!", "▌ " if selected else "  "),
            ("dim", f"#{note.target.seq} "),
            ("text!", tail(note.target.place, columns // 3)),
            ("text", f"  {opening}"),
        ]
        right: Line = [("text", " "), *notes.badge(note, self._state), ("text", " ")]
        return [spread(left, right, columns, "selected" if selected else "")]

    def _detail_lines(self, columns: int) -> list[Line]:
        words = [
            fit([("text", " "), *line], columns)
            for line in notes.thread(self._selected, self._state, columns - 2, 10_000)
        ]
        return _quotation(self._selected.target, columns, 6) + words


def view_of(overlay: Overlay, state: ReviewState, keymap: Keymap, painter: Painter) -> OverlayView:
    match overlay:
        case NoteEditor():
            return _NoteEditorView(overlay, state, painter)
        case Prompt():
            return _PromptView(overlay, painter)
        case Palette():
            return PaletteView(overlay, keymap, painter)
        case Help():
            view: _ScrollingView = _ScrollingView(
                overlay, "Keys", [lambda columns: help_lines(keymap, view.room, columns)], painter
            )
            return view
        case Preview():
            return _preview_view(overlay, state, keymap, painter)
        case CommitEditor():
            return _CommitView(overlay, _preview_view(overlay.preview, state, keymap, painter), painter)
        case NoteList():
            return _NoteListView(overlay, state, keymap, painter)


def _preview_view(preview: Preview, state: ReviewState, keymap: Keymap, painter: Painter) -> _ScrollingView:
    files = [partial(_file_lines, file, state, keymap) for file in preview.files]
    blocks = [partial(_preview_heading, preview), *files, partial(_preview_rest, preview)]
    if preview.left_out:
        blocks.append(partial(_guesses_heading, keymap))
        blocks += [partial(_file_lines, file, state, keymap) for file in preview.left_out]
    return _ScrollingView(preview, preview.title, [*blocks], painter)


def _about(editor: NoteEditor, columns: int) -> Line:
    target = editor.draft.target
    extent = f"({target.scope or 'whole change'}) " if target.line_start is None else ""
    kind, _, place = Opened(editor.draft).title.partition(" on ")
    return [("note!", f" {kind} on {tail(place, columns - 30)} "), ("dim", extent)]


def _recipient(editor: NoteEditor, state: ReviewState) -> Line:
    known, lead = editor.recipients, ("dim", " To ")
    if editor.draft.addressed_to:
        return [lead, ("text!", state.name_of(editor.draft.addressed_to)), ("dim", " and no other agent")]
    if known is None:
        return [lead, ("dim", "…")]
    nobody = ("warning", "" if known.listening else " (no agent is listening)")
    if known.default:
        return [lead, ("text!", state.name_of(known.default)), nobody]
    return [lead, ("text!", "the first agent to look"), nobody]


def _quotation(target: NoteAnchor, columns: int, most_lines: int) -> list[Line]:
    rows = target.quote.split("\n") if target.quote else []
    if len(rows) > most_lines > 1:
        rows = [*rows[: most_lines - 1], f"… {len(rows) - most_lines + 1} more"]
    styled = [(_QUOTE_ROLES.get(row[:1], "dim"), row.expandtabs(4)) for row in rows[: max(most_lines, 0)]]
    return [fit([("rule", " │ "), piece], columns) for piece in styled]


def _preview_heading(preview: Preview, columns: int) -> list[Line]:
    lines: list[Line] = [[("dim", " " + row)] for row in wrapped(preview.subtitle, columns - 2)]
    lines += [[("warning", " " + row)] for text in preview.warnings for row in wrapped(text, columns - 2)]
    return [fit(line, columns) for line in (*lines, [])]


def _guesses_heading(keymap: Keymap, columns: int) -> list[Line]:
    return [rule([("warning!", f" Guesses, left out until you press {keymap.label('guesses')} ")], columns, "warning")]


def _file_lines(file: DiffRows, state: ReviewState, keymap: Keymap, columns: int) -> list[Line]:
    view = DiffView(state, DiffCursor(DiffRequest(file.delta), file), keymap, columns, PREVIEWED_ROWS)
    more = len(file.rows) + file.rows_left_out - PREVIEWED_ROWS
    return view.all_lines(PREVIEWED_ROWS) + (
        [fit([("warning", f"   … {more:,} more rows")], columns)] if more > 0 else []
    )


def _preview_rest(preview: Preview, columns: int) -> list[Line]:
    listed = [*preview.rest[:PREVIEWED_ROWS]]
    if len(preview.rest) > len(listed):
        listed.append(f"… {len(preview.rest) - len(listed):,} more files")
    return [fit([("text", " " + text)], columns) for text in listed or [""]]
