"""Programs in tmux panes, and the moment at which each of their frames reached tmux."""

import queue
import re
import subprocess
import threading
import time
from collections import defaultdict
from contextlib import suppress

import psutil
import pyte

from tests.support.tmux import Tmux
from tests.support.waiting import wait_for

SIZE = (160, 45)
PATIENCE_SECONDS = 60

# A frame reaches tmux in pieces, which follow each other more closely than this.
_SAME_FRAME_SECONDS = 0.002
# Emulating a screen costs CPU, so it waits until the program has gone quiet, or has drawn for long enough.
_QUIET_SECONDS = 0.02
_LONGEST_BACKLOG_SECONDS = 0.2
_OCTAL = re.compile(rb"\\([0-7]{3})")
# Colours, which no measure reads, and terminal queries, which pyte would print.
_UNWANTED = re.compile(rb"\x1b\[[0-9;:?]*m|\x1bP.*?\x1b\\|\x1b\[[>=][0-9;]*[a-z]|\x1b\[\?[0-9]*(\$p|u)")


class MeasureError(Exception):
    """What was to be timed did not happen."""


class Screens:
    """A private tmux server. Its control client is told of every byte that a pane prints, so nothing polls."""

    def __enter__(self):
        self._tmux = Tmux()
        self._output = defaultdict(queue.SimpleQueue)
        self._tmux.start("/", "cat", size=SIZE)
        self._tmux.run("set", "-g", "default-terminal", "tmux-256color")
        self._client = subprocess.Popen(
            ["tmux", "-S", self._tmux.socket, "-u", "-C", "attach"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        threading.Thread(target=self._listen, daemon=True).start()
        self._tell("refresh-client -C {}x{}".format(*SIZE))
        wait_for(lambda: self._tmux.run("list-clients"))
        return self

    def __exit__(self, *_):
        self._tmux.__exit__()
        self._client.wait()

    def launch(self, folder, *command, env=None):
        """The pane is set up first and its command released by a key, so tmux's own start is not timed."""
        variables = [word for name, value in (env or {}).items() for word in ("-e", f"{name}={value}")]
        gate = ("sh", "-c", 'echo ready; read key; exec "$@"', "sh")
        created = self._tmux.run(
            "new-window", "-d", "-c", folder, *variables, "-P", "-F", "#{pane_id} #{pane_pid}", *gate, *command
        )
        pane_id, pid = created.split()
        pane = Pane(int(pid), self._output[pane_id], lambda key: self._tell(f"send-keys -t {pane_id} '{key}'"))
        pane.shows("ready")
        pane.launched_at = pane.press("Enter")
        return pane

    def _tell(self, command):
        self._client.stdin.write(command.encode() + b"\n")
        self._client.stdin.flush()

    def _listen(self):
        for line in self._client.stdout:
            arrived_at = time.perf_counter()
            if line.startswith(b"%output "):
                _, pane_id, escaped = line[:-1].split(b" ", 2)
                self._output[pane_id.decode()].put((arrived_at, escaped))


class Pane:
    """Moments are by `time.perf_counter`. `text` is the screen as of the last frame that was waited for."""

    def __init__(self, pid, output, send_key):
        self.process = psutil.Process(pid)
        self.launched_at = None
        self.text = ""
        self._output = output
        self._send_key = send_key
        self._frames = []
        self._screen = pyte.Screen(*SIZE)
        self._stream = pyte.ByteStream(self._screen)
        self._lines = [""] * SIZE[1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(psutil.NoSuchProcess):
            family = [self.process, *self.process.children(recursive=True)]
            self.process.terminate()
            for survivor in psutil.wait_procs(family, timeout=10)[1]:
                survivor.kill()

    def press(self, key):
        """Send a key by its tmux name, and return when."""
        pressed_at = time.perf_counter()
        self._send_key(key)
        return pressed_at

    def shows(self, *texts, patience=PATIENCE_SECONDS):
        return self.until(lambda text: all(each in text for each in texts), " and ".join(texts), patience)

    def until(self, holds, wanted, patience=PATIENCE_SECONDS):
        """When the last byte arrived of the next frame whose text satisfies `holds`."""
        deadline = time.perf_counter() + patience
        while time.perf_counter() < deadline:
            alive = self.process.is_running()
            self._gather()
            while self._frames:
                arrived_at = self._draw_next()
                if holds(self.text):
                    return arrived_at
            if not alive:
                raise MeasureError(f"The program ended before showing {wanted}.\n{self.text}")
        raise MeasureError(f"The screen did not show {wanted} within {patience} s.\n{self.text}")

    def catch_up(self):
        """Take in the frames that have come, so that none is mistaken for the result of what happens next."""
        self._gather()
        while self._frames or not self._output.empty():
            self._draw_next() if self._frames else self._gather()

    def _gather(self):
        started = time.perf_counter()
        with suppress(queue.Empty):
            while True:
                arrived_at, escaped = self._output.get(timeout=_QUIET_SECONDS)
                if self._frames and arrived_at - self._frames[-1][0] < _SAME_FRAME_SECONDS:
                    escaped = self._frames.pop()[1] + escaped
                self._frames.append((arrived_at, escaped))
                if arrived_at - started > _LONGEST_BACKLOG_SECONDS:
                    return

    def _draw_next(self):
        arrived_at, escaped = self._frames.pop(0)
        self._stream.feed(_UNWANTED.sub(b"", _OCTAL.sub(lambda found: bytes([int(found[1], 8)]), escaped)))
        for number in self._screen.dirty:
            cells = self._screen.buffer[number]
            self._lines[number] = "".join([cells[column].data for column in range(SIZE[0])]).rstrip()
        self._screen.dirty.clear()
        self.text = "\n".join(self._lines).rstrip()
        return arrived_at
