"""The named pipes through which other processes wake a workspace's writer, and hooks wait for it. Blocking.

A writer listens on one pipe for as long as it runs, so it need not poll. A hook that wants the disk recorded before
its tool call makes a pipe of its own beside that one, and the writer answers there. Hooks import this.
"""

from __future__ import annotations

import os
import time

from diffwalker.agents.events import digest
from diffwalker.base.paths import private_dir, watch_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_WRITER = "writer"
_LOOK_MILLISECONDS = 100


class WriterPipe:
    """One workspace's pipes. A waiting hook's is named for its deadline."""

    def __init__(self, workspace: str) -> None:
        self._parts = ("pipes", digest(workspace)[:32])
        self._folder = watch_path(*self._parts)

    def path(self, name: str) -> str:
        """A file among the pipes, whose folder is created if need be."""
        private_dir(self._parts[0])  # `makedirs` gives its mode to the last folder alone.
        return os.path.join(private_dir(*self._parts), name)

    def has_writer(self) -> bool:
        return self._send(b"")

    def wake(self) -> bool:
        """Have the writer look for news now. Returns whether there is one."""
        return self._send(b".")

    def wait_until_recorded(self, deadline: float, is_coming: Callable[[], bool]) -> None:
        """Wait until the writer has recorded what is on disk. With none, wait for as long as one `is_coming`.

        A hook that gives up leaves its pipe, and until the writer answers that one, no hook waits for it again.
        """
        import select

        path = self.path(f"{deadline:.3f}-{os.getpid()}")
        if self._overdue():
            return
        os.mkfifo(path, 0o600)
        try:
            answer = os.open(path, os.O_RDWR)
        except FileNotFoundError:  # It is answered already.
            return
        try:
            answers = select.poll()
            answers.register(answer, select.POLLIN)
            self.wake()
            while time.time() < deadline and not answers.poll(_LOOK_MILLISECONDS):
                if not (self.has_writer() or is_coming()):
                    self.answer([os.path.basename(path)])
        finally:
            os.close(answer)

    def listen(self) -> int:
        """Become the listener. Returns a descriptor that is readable after each `wake`, for the caller to close."""
        path = self.path(_WRITER)
        if not os.path.exists(path):
            os.mkfifo(path, 0o600)
        self.forget_overdue()
        return os.open(path, os.O_RDWR | os.O_NONBLOCK)  # As its own writer, it never sees an end of file.

    def waiting(self) -> list[str]:
        """The names of the hooks that wait, or that gave up."""
        try:
            return [name for name in os.listdir(self._folder) if name[0].isdigit()]
        except FileNotFoundError:
            return []

    def answer(self, names: list[str]) -> None:
        for name in names:
            path = os.path.join(self._folder, name)
            try:
                descriptor = os.open(path, os.O_RDWR)
                try:
                    os.unlink(path)  # First, so that a hook which has yet to open it does not miss the answer.
                    os.write(descriptor, b".")
                finally:
                    os.close(descriptor)
            except FileNotFoundError:
                continue

    def forget_overdue(self) -> None:
        """Let hooks wait again, since there is a new writer."""
        self.answer(self._overdue())

    def _overdue(self) -> list[str]:
        return [name for name in self.waiting() if float(name.partition("-")[0]) < time.time()]

    def _send(self, data: bytes) -> bool:
        try:
            descriptor = os.open(os.path.join(self._folder, _WRITER), os.O_WRONLY | os.O_NONBLOCK)
        except OSError:  # There is no pipe, or nobody has it open.
            return False
        try:
            if data:
                os.write(descriptor, data)
        except BlockingIOError:  # It is full of calls that a suspended writer has not read.
            return True
        except BrokenPipeError:
            return False
        finally:
            os.close(descriptor)
        return True
