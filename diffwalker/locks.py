"""OS locks. The kernel frees them when their holder dies, however it dies.

Trying a lock never waits and touches no data, so the loop may do it.
"""

import asyncio
import fcntl
import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from diffwalker.paths import private_dir

_RETRY_SECONDS = 0.01
_REASON_BYTES = 2048


class _Lock:
    def __init__(self, path: str, flags: int) -> None:
        self._path = path
        self._flags = flags
        self.descriptor: int | None = None

    @property
    def held(self) -> bool:
        return self.descriptor is not None

    def try_acquire(self) -> bool:
        """Take the lock unless another holder has it."""
        while (descriptor := self._open(fcntl.LOCK_EX)) is None:
            # We may only have collided with somebody's `is_taken`, which lets go at once.
            if self.is_taken():
                return False
            time.sleep(0.001)
        self.descriptor = descriptor
        return True

    def is_taken(self) -> bool:
        descriptor = self._open(fcntl.LOCK_SH)
        if descriptor is not None:
            _unlock(descriptor)
        return descriptor is None

    def release(self) -> None:
        if self.descriptor is not None:
            _unlock(self.descriptor)
            self.descriptor = None

    async def acquire(self, timeout: float | None = None) -> None:
        """Wait for the lock without blocking the loop. Raises `TimeoutError`."""
        async with asyncio.timeout(timeout):
            while not self.try_acquire():
                await asyncio.sleep(_RETRY_SECONDS)

    @asynccontextmanager
    async def holding(self, timeout: float | None = None) -> AsyncIterator[None]:
        await self.acquire(timeout)
        try:
            yield
        finally:
            self.release()

    def _open(self, kind: int) -> int | None:
        descriptor = os.open(self._path, self._flags, 0o600)
        try:
            fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            return None
        return descriptor


class FileLock(_Lock):
    """A lock on a file of its own, in the data directory."""

    def __init__(self, name: str) -> None:
        super().__init__(os.path.join(private_dir("locks"), name), os.O_RDWR | os.O_CREAT)

    def write_stop_reason(self, reason: str) -> None:
        """For whoever finds the lock free. Only the first call takes disk space, so later ones work on a full disk."""
        assert self.descriptor is not None
        os.pwrite(self.descriptor, reason.encode(errors="replace")[:_REASON_BYTES].ljust(_REASON_BYTES), 0)

    def read_stop_reason(self) -> str:
        with open(self._path, encoding="utf-8", errors="replace") as file:
            return file.read().rstrip()


class FolderLock(_Lock):
    """A lock on a folder itself. It holds whatever data directory a process uses, and moves with the folder."""

    def __init__(self, folder: os.PathLike[str]) -> None:
        super().__init__(os.fspath(folder), os.O_RDONLY | os.O_DIRECTORY)

    def holds(self, folder: os.PathLike[str]) -> bool:
        """Whether we hold the lock on the folder that has this path now."""
        if self.descriptor is None or not os.path.isdir(folder):
            return False
        return os.path.samestat(os.fstat(self.descriptor), os.stat(folder))


def _unlock(descriptor: int) -> None:
    # Closing alone would leave the lock with any child that holds a copy of the descriptor.
    fcntl.flock(descriptor, fcntl.LOCK_UN)
    os.close(descriptor)
