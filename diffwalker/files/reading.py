"""Reading one of the operator's files as it is right now, without following links or hanging on a pipe."""

import ctypes
import errno
import hashlib
import logging
import os
import stat
import struct
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from diffwalker.base.disk import c_library
from diffwalker.base.text import SNIFF_BYTES
from diffwalker.files.classify import BACKUP_SUFFIXES, Classifier
from diffwalker.files.spelling import Spelling, is_listed
from diffwalker.git.head import committed_files, is_object
from diffwalker.model.changes import EXECUTABLE, REGULAR, SYMLINK, Head, Version

log = logging.getLogger(__name__)

_CHUNK_BYTES = 1024 * 1024
_OPEN_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
_SAVE_SECONDS = 1.0
_GONE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
# For Linux's `statx`, which Python does not offer: its arguments, and where its answer has the mask and the birth time.
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _STATX_BTIME = -100, 0x100, 0x800
_STATX = struct.Struct("=I76xqI164x")


class Snapshot(NamedTuple):
    """What stood at a path. `torn` means that the file changed under us, or is between the two renames of a save."""

    outcome: Literal["present", "absent", "unreadable"]
    head: Head | None = None
    changed_at: float | None = None
    age: float = float("inf")  # Seconds from its last change to this reading.
    torn: bool = False

    @property
    def version(self) -> Version | None:
        return self.head.version if self.head else None


class RealFolders:
    """The folders that are reached without a symlink, under their own names. Nothing behind a link is ours."""

    def __init__(self, prefix: str, spelling: Spelling | None) -> None:
        self._prefix = prefix
        self._spelling = spelling
        self._known = {"": True}

    def includes(self, folder: str) -> bool:
        """Whether a folder is one of them. Raises `OSError` if it is not there."""
        unknown = []
        while folder not in self._known:
            unknown.append(folder)
            folder = folder.rpartition("/")[0]
        is_real = self._known[folder]
        for folder in reversed(unknown):
            is_real = self._known[folder] = is_real and self._is_folder(self._prefix + folder)
        return is_real

    def _is_folder(self, full: str) -> bool:
        return stat.S_ISDIR(os.lstat(full).st_mode) and (self._spelling is None or self._spelling.is_exact(full))


class FileReader:
    """Reads files. Use one for one pass over some, since it remembers which folders are real.

    Names that come straight from a listing need no `check_spelling`.
    """

    def __init__(self, root: str, classifier: Classifier, check_spelling: bool = True) -> None:
        self._prefix = os.path.join(root, "")
        self._classifier = classifier
        self._spelling = Spelling() if check_spelling else None
        self._real_folders = RealFolders(self._prefix, self._spelling)

    def stamp(self, status: os.stat_result) -> int:
        """A number that changes with the file."""
        # The ctime gives away an edit whose mtime was put back.
        return hash(
            (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino, self._classifier.fingerprint)
        )

    def read(self, path: str) -> tuple[Snapshot, bytes | None]:
        """What is there, and its body if that is to be kept."""
        full = self._prefix + path
        try:
            if not self._real_folders.includes(path.rpartition("/")[0]):
                return Snapshot("absent"), None
            status = os.lstat(full)
            if self._spelling and not self._spelling.is_exact(full):
                return Snapshot("absent"), None
            if stat.S_ISLNK(status.st_mode):
                target = os.fsencode(os.readlink(full))
                version = Version(hashlib.sha256(target).hexdigest(), len(target), SYMLINK, "source", "stored")
                return self._snapshot(version, status, os.lstat(full)), target
            if not stat.S_ISREG(status.st_mode):
                return Snapshot("absent"), None
            if status.st_size > self._classifier.max_track_bytes:
                return self._snapshot(None, status, status), None
            return self._read_regular(path, full, status)
        except OSError as error:
            if error.errno in _GONE:
                return Snapshot("absent", torn=os.path.lexists(full) or _is_being_saved(full)), None
            if error.errno == errno.ENAMETOOLONG and not is_listed(full):
                return Snapshot("absent"), None
            log.debug("Cannot read %r: %s", path, error)
            return Snapshot("unreadable"), None

    def _read_regular(self, path: str, full: str, before: os.stat_result) -> tuple[Snapshot, bytes | None]:
        descriptor = os.open(full, _OPEN_FLAGS)
        try:
            fits = before.st_size <= self._classifier.largest_body_bytes
            start = _read_up_to(descriptor, before.st_size if fits else min(before.st_size, SNIFF_BYTES))
            digest, size = hashlib.sha256(start), len(start)
            while size < before.st_size and (chunk := os.read(descriptor, _CHUNK_BYTES)):
                digest.update(chunk)
                size += len(chunk)
            if not before.st_size:
                _wait_for_truncation(descriptor)
            after = os.fstat(descriptor)
        finally:
            os.close(descriptor)
        mode = EXECUTABLE if before.st_mode & stat.S_IXUSR else REGULAR
        file_class, body = self._classifier.classify(path, size, start)
        version = Version(digest.hexdigest(), size, mode, file_class, body, stat.S_IMODE(before.st_mode))
        if version.stored and size != len(start):
            return Snapshot("unreadable", torn=True), None  # It changed size while we were reading it.
        if version.is_large_copy and self._is_committed(path, version, start):
            version = version.without_body()
        return self._snapshot(version, before, after), start if version.stored else None

    @cached_property
    def _committed(self) -> dict[str, tuple[int, str]]:
        return committed_files(Path(self._prefix)) or {} if os.path.lexists(f"{self._prefix}.git") else {}

    def _is_committed(self, path: str, version: Version, body: bytes) -> bool:
        """Whether HEAD holds this content, itself or through LFS. An undo then gets it from git."""
        if path not in self._committed:
            return False
        pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{version.sha256}\nsize {version.size}\n"
        return any(is_object(self._committed[path][1], content) for content in (pointer.encode(), body))

    def _snapshot(self, version: Version | None, before: os.stat_result, after: os.stat_result) -> Snapshot:
        stamp = self.stamp(before)
        torn = stamp != self.stamp(after)
        age = time.time() - after.st_ctime
        # A second write within one tick of the filesystem's clock would leave the same stat.
        tick = 0.02 if after.st_ctime_ns % 10**9 else 2.0
        trusted = not torn and abs(age) >= tick
        return Snapshot("present", Head(version, stamp if trusted else None), after.st_ctime, age, torn)


def born_at(full: str) -> float | None:
    """When a file came to exist, which a move does not change. Where the filesystem does not say, its last write."""
    answer = ctypes.create_string_buffer(_STATX.size)
    statx = getattr(c_library(), "statx", None)
    if statx and statx(_AT_FDCWD, os.fsencode(full), _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, answer) == 0:
        mask, seconds, nanoseconds = _STATX.unpack(answer.raw)
        if mask & _STATX_BTIME:
            return float(seconds + nanoseconds / 1e9)
    try:
        status = os.lstat(full)
    except OSError:
        return None
    return getattr(status, "st_birthtime", status.st_mtime)


def last_change_around(root: str, folder: str) -> float:
    """When the entries of a folder last changed, or if it is gone, those of the nearest one above it."""
    for place in (Path(root, folder), *Path(root, folder).parents):
        with suppress(OSError):
            return os.lstat(place).st_ctime
    return time.time()


def _read_up_to(descriptor: int, size: int) -> bytes:
    data = os.read(descriptor, size)
    while len(data) < size and (more := os.read(descriptor, size - len(data))):
        data += more
    return data


def _wait_for_truncation(descriptor: int) -> None:
    """Wait for the inode's lock. Linux shows a file as empty before it sets its times or sends the event."""
    with suppress(OSError):  # In an empty file this seek always fails.
        os.lseek(descriptor, 0, os.SEEK_DATA)


def _is_being_saved(full: str) -> bool:
    """Whether a missing file is being saved: some editors rename a file to a backup and then write it anew."""
    for suffix in BACKUP_SUFFIXES:
        try:
            if abs(time.time() - os.lstat(full + suffix).st_ctime) < _SAVE_SECONDS:
                return True
        except OSError:
            continue
    return False
