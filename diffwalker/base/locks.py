"""OS locks. The kernel frees them when their holder dies, however it dies.

Making a lock object and releasing a lock never wait. `try_acquire` and `is_taken` open a file, so on the loop use
`acquire` or `holding`.
"""

import asyncio
import fcntl
import os
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property

from diffwalker.base.paths import private_dir

_RETRY_SECONDS = 0.01
_REASON_BYTES = 2048


class _Lock(ABC):
    """An exclusive `flock` on whatever a subclass opens."""

    def __init__(self) -> None:
        self.descriptor: int | None = None

    @property
    def held(self) -> bool:
        return self.descriptor is not None

    def try_acquire(self) -> bool:
        """Take the lock unless another holder has it. Blocking."""
        if (descriptor := self._take()) is not None:
            self.descriptor = descriptor
        return descriptor is not None

    def is_taken(self) -> bool:
        """Whether anybody holds the lock. Blocking."""
        descriptor = self._lock(fcntl.LOCK_SH)
        if descriptor is not None:
            _unlock(descriptor)
        return descriptor is None

    def release(self) -> None:
        if self.descriptor is not None:
            _unlock(self.descriptor)
            self.descriptor = None

    async def acquire(self, timeout: float | None = None) -> None:
        """Wait for the lock without blocking the loop. It is tried at least once. Raises `TimeoutError`."""
        started = time.monotonic()
        while (descriptor := await self._take_in_thread()) is None:
            if timeout is not None and time.monotonic() - started >= timeout:
                raise TimeoutError
            await asyncio.sleep(_RETRY_SECONDS)
        self.descriptor = descriptor

    @asynccontextmanager
    async def holding(self, timeout: float | None = None) -> AsyncIterator[None]:
        await self.acquire(timeout)
        try:
            yield
        finally:
            self.release()

    @abstractmethod
    def _open(self) -> int: ...

    async def _take_in_thread(self) -> int | None:
        attempt = asyncio.get_running_loop().run_in_executor(None, self._take)
        try:
            return await asyncio.shield(attempt)
        except asyncio.CancelledError:
            attempt.add_done_callback(_give_back)  # The thread goes on, and may yet get the lock.
            raise

    def _take(self) -> int | None:
        while (descriptor := self._lock(fcntl.LOCK_EX)) is None:
            # We may only have collided with somebody's `is_taken`, which lets go at once.
            if self.is_taken():
                return None
            time.sleep(0.001)
        return descriptor

    def _lock(self, kind: int) -> int | None:
        descriptor = self._open()
        try:
            fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            return None
        return descriptor


class FileLock(_Lock):
    """A lock on a file of its own, in the data directory."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self._name = name

    @cached_property
    def _path(self) -> str:
        return os.path.join(private_dir("locks"), self._name)

    def _open(self) -> int:
        return os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)

    def write_stop_reason(self, reason: str) -> None:
        """Leave a reason for whoever finds the lock free.

        Only the first call takes disk space, so later ones fit on a full disk.
        """
        assert self.descriptor is not None
        os.pwrite(self.descriptor, reason.encode(errors="replace")[:_REASON_BYTES].ljust(_REASON_BYTES), 0)

    def read_stop_reason(self) -> str:
        with open(self._path, encoding="utf-8", errors="replace") as file:
            return file.read().rstrip()


class FolderLock(_Lock):
    """A lock on a folder itself. It holds whatever data directory a process uses, and moves with the folder."""

    def __init__(self, folder: os.PathLike[str]) -> None:
        super().__init__()
        self._folder = folder

    def _open(self) -> int:
        return os.open(self._folder, os.O_RDONLY | os.O_DIRECTORY)

    def holds(self, folder: os.PathLike[str]) -> bool:
        """Whether we hold the lock on the folder that has this path now."""
        if self.descriptor is None or not os.path.isdir(folder):
            return False
        return os.path.samestat(os.fstat(self.descriptor), os.stat(folder))


def _give_back(attempt: asyncio.Future[int | None]) -> None:
    if attempt.exception() is None and (descriptor := attempt.result()) is not None:
        _unlock(descriptor)


def _unlock(descriptor: int) -> None:
    # Closing alone would leave the lock with any child that holds a copy of the descriptor.
    fcntl.flock(descriptor, fcntl.LOCK_UN)
    os.close(descriptor)
