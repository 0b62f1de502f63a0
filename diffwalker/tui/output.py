"""Writing to the terminal without ever blocking the loop, since a stalled link must not hold up recording."""

import logging
import os
import threading
from collections.abc import Callable

log = logging.getLogger(__name__)


class Output:
    """A text stream for urwid whose writes are carried out by a thread.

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
