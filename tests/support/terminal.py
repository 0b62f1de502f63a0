"""The real `walk` in a pseudo-terminal, read through pyte."""

import base64
import fcntl
import os
import re
import select
import signal
import struct
import subprocess
import termios
import threading
from contextlib import contextmanager

import pyte

from tests.support.launcher import Forked, can_fork
from tests.support.waiting import wait_for
from tests.support.workspace import setting_variables

KEYS = {
    "enter": "\r",
    "esc": "\x1b",
    "tab": "\t",
    "backspace": "\x7f",
    "up": "\x1b[A",
    "down": "\x1b[B",
    "right": "\x1b[C",
    "left": "\x1b[D",
    "page down": "\x1b[6~",
    **{f"ctrl {letter}": chr(ord(letter) - 96) for letter in "cdlostux"},
}
_BRISK = {"follow_settle_delay_ms": 0, "quiet_window_ms": 20}
# Queries and probes that pyte does not know, and would print.
_UNKNOWN_TO_PYTE = re.compile(rb"\x1bP.*?\x1b\\|\x1b\[[0-9;]*:[0-9;:]*m|\x1b\[[>=][0-9;]*[a-z]|\x1b\[\?[0-9]*(\$p|u)")
_UNFINISHED = re.compile(rb"\x1b(P((?!\x1b\\).)*|\[[0-9;:?>=$]*)?$", re.DOTALL)


class Terminal:
    """Nothing answers the program's queries, as in a detached tmux window."""

    def __init__(self, workspace, *arguments, program="walk", size=(120, 30), env=None, **settings):
        self.master, self._slave = os.openpty()
        self.screen = pyte.Screen(*size)
        self.raw = b""
        self._stream = pyte.ByteStream(self.screen)
        self._lock = threading.Lock()
        self._set_size(*size)
        self.modes_before = termios.tcgetattr(self._slave)
        words = [*([program] if isinstance(program, str) else program), *map(str, arguments)]
        variables = os.environ | setting_variables(_BRISK | settings) | (env or {})
        if (launcher := workspace.launcher) and can_fork(program, env):
            streams = [self._slave] * 3
            self.process = Forked(launcher, launcher.fork(words, workspace.path, variables, streams, terminal=True))
        else:
            self.process = subprocess.Popen(
                words,
                cwd=workspace.path,
                env=variables,
                stdin=self._slave,
                stdout=self._slave,
                stderr=self._slave,
                start_new_session=True,
                preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
            )
        self._closing = threading.Event()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        held = b""
        while not self._closing.is_set():
            if select.select([self.master], [], [], 0.05)[0]:
                with self._lock:
                    data = os.read(self.master, 1 << 16)
                    whole = held + data
                    cut = unfinished.start() if (unfinished := _UNFINISHED.search(whole)) else len(whole)
                    held = whole[cut:]
                    self.raw += data
                    self._stream.feed(_UNKNOWN_TO_PYTE.sub(b"", whole[:cut]))

    @contextmanager
    def unread(self):
        """Take no output for the length of a block, as a stalled link would."""
        with self._lock:
            yield

    @property
    def is_full(self):
        """Whether a write to the terminal would block."""
        return not select.select([], [self._slave], [], 0)[1]

    def _has_read_everything(self):
        with self._lock:
            return self._closing.is_set() or not select.select([self.master], [], [], 0)[0]

    def _set_size(self, columns, rows):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    @property
    def lines(self):
        with self._lock:
            rows = [self.screen.buffer[y] for y in range(self.screen.lines)]
            return ["".join(row[x].data for x in range(self.screen.columns)) for row in rows]

    @property
    def text(self):
        return "\n".join(self.lines)

    @property
    def copied(self):
        """What has been sent to the clipboard, oldest first."""
        return [base64.b64decode(data).decode() for data in re.findall(rb"\x1b\]52;c;([^\x07]*)\x07", self.raw)]

    @property
    def is_restored(self):
        left_alternate_screen = self.raw.rfind(b"\x1b[?1049l") > self.raw.rfind(b"\x1b[?1049h")
        cursor_shown = self.raw.rfind(b"\x1b[?25h") > self.raw.rfind(b"\x1b[?25l")
        return left_alternate_screen and cursor_shown and termios.tcgetattr(self._slave) == self.modes_before

    def until(self, condition):
        return wait_for(condition, lambda: self.text)

    def sees(self, *texts, without=()):
        """Wait until the screen shows all of `texts` and none of `without`."""
        unwanted = [without] if isinstance(without, str) else without

        def matches():
            shown = self.text
            shown += " ".join(shown.split())  # Where a message wraps depends on the length of the test's paths.
            return all(text in shown for text in texts) and not any(text in shown for text in unwanted)

        self.until(matches)
        return self

    def find(self, text):
        """The column and the line at which some text stands."""
        return self.until(
            lambda: next(((line.index(text), y) for y, line in enumerate(self.lines) if text in line), None)
        )

    def cell(self, text):
        column, line = self.find(text)
        return self.screen.buffer[line][column]

    def type(self, text):
        data = text.encode() if isinstance(text, str) else text
        while data:
            data = data[os.write(self.master, data) :]
        return self

    def press(self, *keys):
        return self.type("".join(KEYS.get(key, key) for key in keys))

    def paste(self, text):
        return self.type(f"\x1b[200~{text}\x1b[201~")

    def mouse(self, button, at, release=False):
        """Button 0 is the left one, 32 a drag with it, and 64 and 65 the wheel."""
        return self.type(f"\x1b[<{button};{at[0] + 1};{at[1] + 1}{'m' if release else 'M'}")

    def resize(self, columns, rows):
        with self._lock:
            self.screen.resize(rows, columns)
            self.screen.erase_in_display(2)  # Or a test could take the old frame for the new one.
            self._set_size(columns, rows)
        return self

    def ended(self):
        """Wait for the program to exit and for its last output, and return its exit code."""
        self.until(lambda: self.process.poll() is not None and self._has_read_everything())
        return self.process.returncode

    def quit(self):
        self.press("q")
        assert self.ended() == 0, self.text

    def hang_up(self):
        if not self._closing.is_set():
            self._closing.set()
            self._reader.join()
            os.close(self.master)
            os.close(self._slave)

    def close(self):
        self.process.send_signal(signal.SIGKILL)
        self.process.wait()
        self.hang_up()
