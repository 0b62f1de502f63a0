"""The archive format: a session as one `.tar.gz`. Blocking. Nothing in an archive that we read is trusted."""

import errno
import gzip
import hashlib
import io
import json
import os
import re
import shutil
import sqlite3
import tarfile
import time
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast

from diffwalker.base.database import open_existing, quick_check, result_code
from diffwalker.base.disk import flush
from diffwalker.base.errors import NewerFormatError, WalkError
from diffwalker.base.text import byte_size
from diffwalker.store import schema
from diffwalker.store.archive_checks import fault_in
from diffwalker.store.blobs import BODIES_PATH
from diffwalker.store.directory import Store
from diffwalker.store.journal import SELECT_STORED_DIGESTS

LABEL = "archive.json"
MAX_MEMBERS = 5_000_000

_LOOSE_BODY = re.compile(r"blobs/[0-9a-f]{2}/[0-9a-f]{64}")  # As in archives of format 1.
_MAX_LABEL_BYTES = 1024 * 1024
_MAX_HEADER_BYTES = 64 * 1024
_CHUNK_BYTES = 1024 * 1024
_MALFORMED = (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError, IndexError, RecursionError)

Progress = Callable[[str, int, int], None]  # What is being done, how much of it is done, and how much there is.


class BadArchiveError(WalkError):
    """An archive is damaged, or holds something that we never write."""

    def __init__(self, archive: Path, fault: str) -> None:
        super().__init__(f"{archive} is not a sound diffwalker archive: {fault}.", "Get a fresh copy of it.")


def snapshot_journal(store: Store, copy: Path) -> set[str]:
    """Copy one consistent state of the journal, even while it is being written. Returns the bodies that it names."""
    with (
        closing(open_existing(str(store.journal), "ro")) as source,
        closing(sqlite3.connect(copy)) as target,
    ):
        try:
            source.backup(target)
            quick_check(target)
        except sqlite3.DatabaseError as error:
            # A failed write can show as a damaged copy, which must not be taken for damage to the journal itself.
            number = errno.ENOSPC if result_code(error) == sqlite3.SQLITE_FULL else errno.EIO
            raise OSError(number, f"The journal could not be copied: {error}", str(copy)) from error
        return {sha256 for (sha256,) in target.execute(SELECT_STORED_DIGESTS)}


def files_below(folder: Path, base: Path) -> list[tuple[str, Path]]:
    files = (path for path in sorted(folder.rglob("*")) if path.is_file() and not path.is_symlink())
    return [(path.relative_to(base).as_posix(), path) for path in files]


def write(archive: Path, label: Mapping[str, Any], files: Sequence[tuple[str, Path]], progress: Progress) -> None:
    """Write a new file durably, then read it all back and compare."""
    described = json.dumps({"format": schema.ARCHIVE_VERSION, **label}, indent=2).encode()
    written = [(LABEL, hashlib.sha256(described).hexdigest())]
    total = sum(path.stat().st_size for _, path in files)
    meter = _Meter(lambda done: progress("Archiving", done, total))
    with (
        open(archive, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as output,
        tarfile.open(fileobj=output, mode="w:gz", compresslevel=4) as tar,
    ):
        tar.addfile(_member(LABEL, len(described)), io.BytesIO(described))
        for name, path in files:
            with path.open("rb") as file:
                hashing = _HashingReader(file, meter.add)
                tar.addfile(_member(name, os.fstat(file.fileno()).st_size), cast(IO[bytes], hashing))
            written.append((name, hashing.digest.hexdigest()))
    flush(archive)
    meter = _Meter(lambda done: progress("Verifying", done, total))
    with _reading(archive) as members:
        found = [(name, _HashingReader(content, meter.add).hash_of_the_rest()) for name, _, content in members]
    if found != written:
        raise BadArchiveError(archive, "it does not read back as it was written")


class _Meter:
    """A running total of bytes, which is reported as it grows."""

    def __init__(self, report: Callable[[int], None]) -> None:
        self._report = report
        self._done = 0

    def add(self, size: int) -> None:
        self._done += size
        self._report(self._done)


class _HashingReader:
    """A stream that hashes and counts what is read from it."""

    def __init__(self, stream: IO[bytes], on_read: Callable[[int], None]) -> None:
        self._stream = stream
        self._on_read = on_read
        self.digest = hashlib.sha256()

    def read(self, size: int) -> bytes:
        chunk = self._stream.read(size)
        self.digest.update(chunk)
        self._on_read(len(chunk))
        return chunk

    def hash_of_the_rest(self) -> str:
        while self.read(_CHUNK_BYTES):
            pass
        return self.digest.hexdigest()


def unpack(archive: Path, store: Store, max_bytes: int) -> dict[str, Any]:
    """Unpack the journal and the bodies into an empty folder, and return the label.

    The projection is left out. It is a git repository, and git would obey its configuration.
    """
    label = None
    limit = min(max_bytes, shutil.disk_usage(store.path).free)
    used = 0
    with _reading(archive) as members:
        for name, size, content in members:
            used += size
            if used > limit:
                raise WalkError(
                    f"{archive} unpacks to more than {byte_size(limit)}.",
                    "Raise `max_store_bytes`, or point TMPDIR at a disk with more room.",
                )
            if name == LABEL:
                label = _label(archive, content.read(_MAX_LABEL_BYTES))
            elif name in (store.journal.name, BODIES_PATH) or _LOOSE_BODY.fullmatch(name):
                (store.path / name).parent.mkdir(parents=True, exist_ok=True)
                with open(store.path / name, "wb") as file:
                    shutil.copyfileobj(content, file)
    if label is None or not store.journal.exists():
        raise BadArchiveError(archive, f"it lacks {LABEL} or {store.journal.name}")
    if fault := fault_in(store, archive, limit):
        raise BadArchiveError(archive, fault)
    return label


def _member(name: str, size: int) -> tarfile.TarInfo:
    member = tarfile.TarInfo(name)
    member.size, member.mode, member.mtime = size, 0o600, int(time.time())
    return member


class _LimitedStream:
    """A stream that gives only as much as it is allowed. `tarfile` reads headers of any length into memory."""

    def __init__(self, stream: gzip.GzipFile) -> None:
        self._stream = stream
        self.allowed = _MAX_HEADER_BYTES

    def read(self, size: int) -> bytes:
        if size > self.allowed:
            raise tarfile.TarError("a header is impossibly long")
        self.allowed -= size
        return self._stream.read(size)


@contextmanager
def _reading(archive: Path) -> Iterator[Iterator[tuple[str, int, IO[bytes]]]]:
    def members(tar: tarfile.TarFile, limited: _LimitedStream) -> Iterator[tuple[str, int, IO[bytes]]]:
        for number, member in enumerate(iter(tar.next, None), 1):
            vars(tar)["members"].clear()  # Or it would remember every one.
            path = PurePosixPath(member.name)
            if path.is_absolute() or ".." in path.parts:
                raise BadArchiveError(archive, f"{member.name!r} leads out of it")
            if number > MAX_MEMBERS:
                raise BadArchiveError(archive, f"it has more than {MAX_MEMBERS:,} members")
            if member.size < 0 or tar.pax_headers:
                raise BadArchiveError(archive, f"{member.name!r} has a header that we never write")
            limited.allowed = _MAX_HEADER_BYTES
            if member.isdir():
                continue
            if not member.isreg() or member.issparse() or (content := tar.extractfile(member)) is None:
                raise BadArchiveError(archive, f"{member.name!r} is not a plain file")
            limited.allowed += member.size
            yield path.as_posix(), member.size, content
        # Gzip checks its sum only on reaching the end.
        if len(stream.read(_CHUNK_BYTES)) == _CHUNK_BYTES:
            raise BadArchiveError(archive, "it goes on past its last member")

    try:
        with gzip.open(archive) as stream:
            limited = _LimitedStream(stream)
            with tarfile.open(fileobj=cast(IO[bytes], limited), mode="r|") as tar:
                yield members(tar, limited)
    except _MALFORMED as error:
        fault = "it is not a .tar.gz" if str(error).startswith("Not a gzipped") else str(error)
        raise BadArchiveError(archive, fault) from error


def _label(archive: Path, content: bytes) -> dict[str, Any]:
    label = json.loads(content)
    if not isinstance(label, dict) or type(label.get("format")) is not int:
        raise BadArchiveError(archive, f"{LABEL} names no format")
    if label["format"] > schema.ARCHIVE_VERSION:
        raise NewerFormatError(str(archive), label["format"], schema.ARCHIVE_VERSION)
    if label.get("raw"):
        raise WalkError(
            f"{archive} is a raw copy of a store that was corrupt.",
            "Unpack it with tar: sqlite3's `.recover` may save the journal and the bodies (docs/store.md).",
        )
    if not all(isinstance(label.get(key), str) for key in ("workspace", "archived_at", "context_label")):
        raise BadArchiveError(archive, f"{LABEL} does not say what it is an archive of")
    return label
