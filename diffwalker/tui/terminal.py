"""The terminal itself, through urwid: frames out, input in, and the way it was when we leave."""

import asyncio
import errno
import logging
import os
import shutil
import subprocess
import sys
import termios
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any, ClassVar

import urwid

from diffwalker.base.text import visible
from diffwalker.tui.canvas import Painter, speaks_utf8, with_escape_sequences
from diffwalker.tui.input import Input, InputReader
from diffwalker.tui.theme import Shade, shade_of

log = logging.getLogger(__name__)

_SAVE_TITLE = "\x1b[22;0t"
_RESTORE_TITLE = "\x1b[23;0t"
_ESCAPE_SECONDS = 0.025
_LAST_WRITE_SECONDS = 0.2  # What the loop may spend waiting for the terminal, when it is being handed over.


class Output:
    """A text stream for urwid whose writes a thread carries out, since a stalled link must not hold up recording.

    Making the descriptor non-blocking instead would do the same to the shell and the editor, which share it.
    """

    def __init__(self, descriptor: int, on_drained: Callable[[], None]) -> None:
        """`on_drained` is called in that thread, whenever all that was flushed has been written."""
        self._descriptor = descriptor
        self._on_drained = on_drained
        self._unflushed: list[str] = []
        self._unwritten = bytearray()
        self._changed = threading.Condition()
        threading.Thread(target=self._write_forever, name="terminal output", daemon=True).start()

    @property
    def is_behind(self) -> bool:
        return bool(self._unwritten)

    def fileno(self) -> int:
        return self._descriptor

    def isatty(self) -> bool:
        return os.isatty(self._descriptor)

    def write(self, text: str) -> int:
        self._unflushed.append(text)
        return len(text)

    def flush(self) -> None:
        text, self._unflushed = "".join(self._unflushed), []
        with self._changed:
            self._unwritten += text.encode(errors="replace")
            self._changed.notify_all()

    def wait_until_written(self, seconds: float | None) -> None:
        """Blocking."""
        with self._changed:
            self._changed.wait_for(lambda: not self._unwritten, seconds)

    def _write_forever(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._unwritten)
                data = bytes(self._unwritten)
            try:
                written = os.write(self._descriptor, data)
            except OSError as error:  # The terminal has closed, which its input will report.
                log.info("Could not write to the terminal: %s", error)
                written = len(data)
            with self._changed:
                del self._unwritten[:written]
                self._changed.notify_all()
            if not self._unwritten:
                self._on_drained()


class _Screen(urwid.display.raw.Screen):
    """Urwid's screen, which it stops and starts again around a suspend or an editor."""

    def __init__(self, output: Output) -> None:
        super().__init__(output=output, bracketed_paste_mode=True, focus_reporting=False)
        self._output = output
        self.dropped_frame = False

    def start(self, *arguments: Any, **options: Any) -> Any:
        """Ctrl+S becomes a key rather than flow control, and a pasted CR LF is not turned into two newlines."""
        started = super().start(*arguments, **options)
        modes = termios.tcgetattr(sys.stdin)
        modes[0] &= ~(termios.IXON | termios.ICRNL)
        termios.tcsetattr(sys.stdin, termios.TCSANOW, modes)
        return started

    def write(self, data: str) -> None:
        super().write(with_escape_sequences(data))

    def stop(self) -> None:
        super().stop()
        self._output.flush()
        self._output.wait_until_written(_LAST_WRITE_SECONDS)

    def draw_screen(self, size: tuple[int, int], canvas: urwid.Canvas) -> None:
        """Drop frames while the terminal has yet to take an earlier one."""
        self.dropped_frame = True  # First, so that output which drains just now is sure to bring a repaint.
        if not self._output.is_behind:
            self.dropped_frame = False
            super().draw_screen(size, canvas)


class _Root(urwid.Widget):
    no_cache: ClassVar[list[str]] = ["render"]
    _sizing = frozenset([urwid.BOX])
    _selectable = True

    def __init__(self, paint: Callable[[int, int], urwid.Canvas]) -> None:
        super().__init__()
        self._paint = paint

    def render(self, size: Any, focus: bool = False) -> urwid.Canvas:
        return self._paint(*size)


class Terminal:
    """Asks `draw` for a canvas whenever one is due, and hands input to `on_input`."""

    def __init__(self, theme: str, draw: Callable[[int, int], urwid.Canvas], on_input: Callable[[Input], None]) -> None:
        self._theme = theme
        self._draw = draw
        self._loop = asyncio.get_running_loop()
        self._painted: urwid.Canvas | None = None
        self._is_outdated = True  # Urwid draws after any input, often before we have acted on it.
        self._is_open = False
        self._title = ""
        self.painter = Painter(speaks_utf8())
        urwid.set_encoding("utf-8")
        sys.stdout.flush()
        self._output = Output(sys.stdout.fileno(), self._on_drained)
        self._screen = _Screen(self._output)
        self._screen.set_input_timeouts(complete_wait=_ESCAPE_SECONDS)
        if os.environ.get("COLORTERM") in ("truecolor", "24bit") and self._screen.terminal_properties.colors == 256:
            self._screen.set_terminal_properties(colors=16_777_216)
        # Urwid would fill the end of a row by erasing it, which screen and tmux's copies of a pane leave uncoloured.
        self._screen.back_color_erase = False
        self._main_loop = urwid.MainLoop(
            _Root(self._paint),
            screen=self._screen,
            event_loop=urwid.AsyncioEventLoop(loop=self._loop),
            input_filter=InputReader(on_input).take,
        )

    @property
    def size(self) -> tuple[int, int]:
        return self._main_loop.screen_size or self._screen.get_cols_rows()

    @contextmanager
    def opened(self) -> Iterator[None]:
        modes = termios.tcgetattr(sys.stdin)
        self._main_loop.start()
        try:
            self._is_open = True
            self._main_loop.draw_screen()
            yield
        finally:
            self._is_open = False
            try:
                self.set_title("")
                self._main_loop.stop()
                self._output.wait_until_written(None)  # Recording is over, and what we print next has to come after.
                termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, modes)
            except (OSError, termios.error) as error:
                log.info("Could not restore the terminal, which may be gone: %s", error)

    @asynccontextmanager
    async def lent(self) -> AsyncIterator[None]:
        """Let another program have the terminal."""
        resume = self._main_loop.pause()
        try:
            await asyncio.to_thread(self._output.wait_until_written, None)
            yield
        finally:
            resume()
            self.redraw()

    def hang_up(self) -> None:
        """Stop reading a terminal that has closed, which would otherwise report that without end."""
        self._is_open = False
        self._screen.unhook_event_loop(self._main_loop.event_loop)

    def redraw(self, from_scratch: bool = False) -> None:
        self._is_outdated = True
        if self._is_open:
            if from_scratch:
                self._screen.clear()
            self._main_loop.request_redraw()

    def copy(self, text: str) -> None:
        """Copy text through the terminal, and with `pbcopy` too, since Apple's Terminal ignores that."""
        data = text.encode(errors="replace")
        self._screen.copy_to_clipboard(data.decode())
        self._output.flush()
        self._loop.run_in_executor(None, _copy_on_mac, data)

    def ring_bell(self) -> None:
        self._send("\a")

    def send_notification(self, text: str) -> None:
        """Ask the terminal for a desktop notification. Tmux passes that on only if it is wrapped."""
        request = f"\x1b]9;{visible(text)}\a"
        self._send(f"\x1bPtmux;\x1b{request}\x1b\\" if "TMUX" in os.environ else request)

    def set_title(self, text: str) -> None:
        """The terminal saves the title that it had before our first, and an empty text brings that back."""
        if text and text != self._title:
            self._send(("" if self._title else _SAVE_TITLE) + f"\x1b]2;{visible(text)}\x1b\\")
        elif self._title and not text:
            self._send(_RESTORE_TITLE)
        self._title = text

    def _send(self, sequence: str) -> None:
        self._output.write(sequence)
        self._output.flush()

    def _on_drained(self) -> None:
        """Called in the output's thread."""
        if self._screen.dropped_frame and self._is_open:
            self._loop.call_soon_threadsafe(self._main_loop.request_redraw)

    def _paint(self, columns: int, rows: int) -> urwid.Canvas:
        chosen: dict[str, Shade] = {"dark": "dark", "light": "light"}
        shade = chosen.get(self._theme) or shade_of(self._screen.terminal_default_colors[1], os.environ)
        self._is_outdated |= self.painter.set_look(shade, self._screen.terminal_properties.colors)
        painted = self._painted
        if painted is None or (painted.cols(), painted.rows()) != (columns, rows) or self._is_due():
            self._is_outdated = False
            painted = self._painted = self._draw(columns, rows)
        return painted

    def _is_due(self) -> bool:
        """Whether to lay out a new frame. One that would be dropped is not worth it, and would count as shown."""
        if self._is_outdated and self._output.is_behind:
            self._screen.dropped_frame = True
        return self._is_outdated and not self._output.is_behind


def _copy_on_mac(data: bytes) -> None:
    if program := shutil.which("pbcopy"):
        try:
            subprocess.run([program], input=data, capture_output=True, timeout=5, check=True)
        except (OSError, subprocess.SubprocessError) as error:
            log.warning("pbcopy failed: %s", error)


def is_hang_up(error: BaseException | None) -> bool:
    return isinstance(error, urwid.InputClosedError | termios.error) or (
        isinstance(error, OSError) and error.errno == errno.EIO
    )
