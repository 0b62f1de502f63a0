"""The terminal itself, through urwid: frames out, input in, and the way it was when we leave."""

import asyncio
import errno
import os
import sys
import termios
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, ClassVar

import urwid

from diffwalker.tui.cells import width
from diffwalker.tui.frame import Frame
from diffwalker.tui.input import Input, InputReader
from diffwalker.tui.theme import Shade, colours_of, shade_of

_ESCAPE_SECONDS = 0.025
_IN_ASCII = str.maketrans("▶▸▾▌┃│─━•·●…−→←↑↓↪↩›‹✓✗✎◷◇↻↶“”", '>>v|||-=*.*~-><^v\\<><+x*~or<""')


def _speaks_utf8() -> bool:
    """Python switches itself to UTF-8 under LANG=C, which says nothing of the terminal."""
    own_setting = os.environ.get("LC_CTYPE") if not sys.flags.utf8_mode else None
    locale = os.environ.get("LC_ALL") or own_setting or os.environ.get("LANG") or "UTF-8"
    return "UTF8" in locale.upper().replace("-", "")


def _as_ascii(text: str) -> str:
    """Of the same width, so that columns still line up."""
    text = text.translate(_IN_ASCII)
    if text.isascii():
        return text
    plain = "".join(c if c.isascii() else "?" * width(c) for c in unicodedata.normalize("NFC", text))
    return plain[: width(text)].ljust(width(text))


class _Surface(urwid.Widget):
    no_cache: ClassVar[list[str]] = ["render"]
    _sizing = frozenset([urwid.BOX])
    _selectable = True

    def __init__(self, paint: Callable[[int, int], urwid.Canvas]) -> None:
        super().__init__()
        self._paint = paint

    def render(self, size: Any, focus: bool = False) -> urwid.Canvas:
        return self._paint(*size)


class Terminal:
    def __init__(self, theme: str, draw: Callable[[int, int], Frame], on_input: Callable[[Input], None]) -> None:
        self._theme = theme
        self._draw = draw
        self._reader = InputReader(on_input)
        self._utf8 = _speaks_utf8()
        self._look: tuple[Shade, int] | None = None
        self._styles: dict[str, urwid.AttrSpec] = {}
        self._painted: urwid.Canvas | None = None  # Urwid draws after any input, often before we have acted on it.
        self._is_open = False
        urwid.set_encoding("utf-8")
        self._screen = urwid.display.raw.Screen(bracketed_paste_mode=True, focus_reporting=False)
        self._screen.set_input_timeouts(complete_wait=_ESCAPE_SECONDS)
        if os.environ.get("COLORTERM") in ("truecolor", "24bit") and self._screen.terminal_properties.colors == 256:
            self._screen.set_terminal_properties(colors=16_777_216)
        # Urwid would fill the end of a row by erasing it, which screen and tmux's copies of a pane leave uncoloured.
        if set_properties := getattr(self._screen, "_replace_terminal_properties", None):
            set_properties({"back_color_erase": False})
        self._main_loop = urwid.MainLoop(
            _Surface(self._paint),
            screen=self._screen,
            event_loop=urwid.AsyncioEventLoop(loop=asyncio.get_running_loop()),
            input_filter=self._reader.take,
        )

    @contextmanager
    def opened(self) -> Iterator[None]:
        modes = termios.tcgetattr(sys.stdin)
        self._main_loop.start()
        try:
            self._free_keys()
            self._is_open = True
            self._main_loop.draw_screen()
            yield
        finally:
            self._is_open = False
            with suppress(OSError, termios.error):  # The terminal may be gone.
                self._main_loop.stop()
                termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, modes)

    @contextmanager
    def lent(self) -> Iterator[None]:
        """Let another program have the terminal."""
        resume = self._main_loop.pause()
        try:
            yield
        finally:
            resume()
            self._free_keys()
            self.redraw()

    def hang_up(self) -> None:
        """Stop reading a terminal that has closed, which would otherwise report that without end."""
        self._is_open = False
        self._screen.unhook_event_loop(self._main_loop.event_loop)

    def redraw(self, from_scratch: bool = False) -> None:
        self._painted = None
        if self._is_open:
            if from_scratch:
                self._screen.clear()
            self._main_loop.request_redraw()

    def copy(self, text: str) -> None:
        self._screen.copy_to_clipboard(text.encode(errors="replace").decode())

    def _free_keys(self) -> None:
        """Ctrl+S is a key rather than flow control, and a pasted CR LF is not turned into two newlines."""
        self._screen.tty_signal_keys(start="undefined", stop="undefined")
        modes = termios.tcgetattr(sys.stdin)
        modes[0] &= ~termios.ICRNL
        termios.tcsetattr(sys.stdin, termios.TCSANOW, modes)

    def _paint(self, cells: int, rows: int) -> urwid.Canvas:
        shade = shade_of(self._screen.terminal_default_colors[1], os.environ)
        chosen: dict[str, Shade] = {"dark": "dark", "light": "light"}
        if (look := (chosen.get(self._theme, shade), self._screen.terminal_properties.colors)) != self._look:
            self._look, self._styles, self._painted = look, {}, None
        if self._painted is None or (self._painted.cols(), self._painted.rows()) != (cells, rows):
            self._painted = self._canvas(cells, rows, look)
        return self._painted

    def _canvas(self, cells: int, rows: int, look: tuple[Shade, Any]) -> urwid.Canvas:
        frame, styles = self._draw(cells, rows), self._styles
        texts, attributes = [], []
        for line in frame.lines:
            runs: list[tuple[Any, int]] = []
            parts, previous = [], None
            for style, text in line:
                if text:
                    parts.append(encoded := (text if self._utf8 else _as_ascii(text)).encode())
                    if style not in styles:
                        styles[style] = urwid.AttrSpec(*colours_of(style, *look), colors=look[1])
                    if style == previous:
                        runs[-1] = (styles[style], runs[-1][1] + len(encoded))
                    else:
                        runs.append((styles[style], len(encoded)))
                    previous = style
            texts.append(b"".join(parts))
            attributes.append(runs)
        return urwid.TextCanvas(texts, attributes, cursor=frame.cursor, maxcol=cells, check_width=False)


def is_hang_up(error: BaseException | None) -> bool:
    return isinstance(error, urwid.InputClosedError | termios.error) or (
        isinstance(error, OSError) and error.errno == errno.EIO
    )
