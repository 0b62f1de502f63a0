"""File bodies, each kept once under its SHA-256. Blocking."""

import ctypes
import hashlib
import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from diffwalker.errors import WalkError
from diffwalker.model.changes import Version
from diffwalker.text import byte_size

DIGEST = re.compile("[0-9a-f]{64}")
# Flushing the whole filesystem waits for other programs' writes too, but from here on it beats an fsync per blob.
_FLUSH_ALL_ABOVE = 64


def blob_name(sha256: str) -> str:
    return f"{sha256[:2]}/{sha256}"


class Blobs:
    def __init__(self, folder: Path) -> None:
        self._folder = str(folder)

    def path(self, sha256: str) -> str:
        if not DIGEST.fullmatch(sha256):  # A journal out of an archive could name anything.
            raise WalkError(f"The journal names an impossible version: {sha256!r}.", "Use another copy of it.")
        return f"{self._folder}/{blob_name(sha256)}"

    def read(self, version: Version | None) -> bytes:
        """A stored version's bytes. A file that does not exist has none."""
        if version is None:
            return b""
        try:
            with open(self.path(version.sha256), "rb", buffering=0) as file:
                return file.read()
        except OSError as error:
            raise WalkError(
                f"The stored copy of version {version.sha256[:12]} cannot be read: {error.strerror}.",
                "`diffwalker doctor` checks the store.",
            ) from error

    def put(self, sha256: str, body: bytes) -> bool:
        """Whether the blob is new. No row may name it before `sync`, so a crash leaves at worst an orphan."""
        path = f"{self._folder}/{blob_name(sha256)}"
        try:
            _write_new(path, body)
        except FileNotFoundError:
            with suppress(FileExistsError):
                os.mkdir(os.path.dirname(path), 0o700)
            return self.put(sha256, body)
        except FileExistsError:
            if Path(path).read_bytes() != body:  # Such an orphan, cut short.
                draft = f"{path}.{os.urandom(4).hex()}"
                _write_new(draft, body)
                os.replace(draft, path)
            return False
        return True

    def remove(self, sha256: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self.path(sha256))

    def sync(self, digests: Collection[str]) -> None:
        if len(digests) > _FLUSH_ALL_ABOVE:
            _flush_filesystem(self._folder)
        elif digests:
            files = [self.path(sha256) for sha256 in digests]
            for path in (*files, *{os.path.dirname(file) for file in files}, self._folder):
                flush(path)

    def damaged(self, digests: Iterable[str]) -> list[str]:
        """Those that are missing, or whose bytes do not match their name."""

        def is_sound(sha256: str) -> bool:
            try:
                return hashlib.sha256(Path(self.path(sha256)).read_bytes()).hexdigest() == sha256
            except OSError:
                return False

        return [sha256 for sha256 in digests if not is_sound(sha256)]

    def files(self) -> Iterator[Path]:
        return Path(self._folder).glob("*/*")

    def remove_all_but(self, wanted: Collection[str]) -> tuple[int, int]:
        """Returns how many files and bytes went."""
        orphans = {path: path.stat().st_size for path in self.files() if path.name not in wanted}
        for path in orphans:
            path.unlink()
        return len(orphans), sum(orphans.values())


def flush(path: str | Path) -> None:
    """Make a file's content, or a folder's names, durable."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _write_new(path: str, body: bytes) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        while body:
            body = body[os.write(descriptor, body) :]
    finally:
        os.close(descriptor)


def _flush_filesystem(folder: str) -> None:
    if sys.platform != "linux":
        os.sync()
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor) != 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), folder)
    finally:
        os.close(descriptor)


class Staging:
    def __init__(self, blobs: Blobs, journaled_bytes: int, max_bytes: int) -> None:
        self._blobs = blobs
        self._bytes = journaled_bytes
        self._max_bytes = max_bytes
        self._staged: dict[str, int] = {}

    def put(self, sha256: str, body: bytes) -> None:
        if not self._blobs.put(sha256, body):
            return
        self._staged[sha256] = len(body)
        self._bytes += len(body)
        if self._bytes > self._max_bytes:
            self.keep_only(())
            raise WalkError(
                f"The store would grow past {byte_size(self._max_bytes)} (`max_store_bytes`).",
                "Raise that setting and run `walk --resume`, or start afresh with `walk`.",
            )

    def keep_only(self, journaled: Collection[str]) -> None:
        """The rest were read too early. A file that keeps changing would fill the disk with them."""
        staged, self._staged = self._staged, {}
        for sha256, size in staged.items():
            if sha256 not in journaled:
                self._blobs.remove(sha256)
                self._bytes -= size
