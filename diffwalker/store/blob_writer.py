"""Adding file bodies to a store. Blocking.

A batch first compresses its bodies into a `Staging` of its own, and later commits those that its rows will name. So a
body that was read too early never enters the store, and batches wait for each other only during one short transaction.
"""

import logging
import os
import sqlite3
import struct
import tempfile
import threading
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from diffwalker.base.database import Transaction, insert_rows
from diffwalker.base.errors import WalkError
from diffwalker.base.text import byte_size
from diffwalker.model.changes import Version
from diffwalker.store.blobs import BODIES_FILE, INSERT_BODY, UNREADABLE, Blobs, open_for_writing
from diffwalker.store.directory import Store, used_bytes
from diffwalker.store.packing import Packed, pack, unpack

log = logging.getLogger(__name__)

_IN_MEMORY_BYTES = 1024 * 1024
_BUFFER_BYTES = 256 * 1024
_TRANSACTION_BYTES = 1024 * 1024
_HEADER = struct.Struct("32sQ32sQQ")  # A staged body's hash, size, base, number and compressed length.


class NewBody(NamedTuple):
    """A body to store, and the hash of the version that it is likely to resemble."""

    sha256: str
    body: bytes
    previous: str | None = None


class BlobWriter:
    """The writer's way into a store's bodies. Any number of threads may use it at once."""

    def __init__(self, store: Store, max_store_bytes: int) -> None:
        self.store = store
        self.max_store_bytes = max_store_bytes
        self._blobs = Blobs(store.blobs)
        self._connection: sqlite3.Connection | None = None
        self.used_bytes = 0  # As last measured.
        self.may_overshoot = False  # Old versions are dropped right afterwards, so a batch may pass the limit by half.
        self._closed = False
        self._lock = threading.Lock()

    def staging(self) -> "Staging":
        """A place for one batch's bodies. The caller closes it."""
        return Staging(self)

    def measure(self) -> int:
        """The bytes that the store uses. Its free pages are worth asking about only once it is well filled."""
        size = self.store.size()
        self.used_bytes = size if size < self.max_store_bytes // 4 else used_bytes(self.store)
        return self.used_bytes

    def full(self) -> WalkError:
        return WalkError(
            f"The store would grow past {byte_size(self.max_store_bytes)} (`max_store_bytes`).",
            "Raise that setting and run `walk --resume`, or start afresh with `walk`.",
        )

    def pack(self, bodies: Sequence[NewBody]) -> Iterator[tuple[Packed | None, bytes | None]]:
        """Each body as it is to be stored, or None if the store has a sound copy, and its previous version's bytes."""
        try:
            chains = self._blobs.chains({each for new in bodies for each in (new.sha256, new.previous) if each})
        except UNREADABLE as error:
            log.warning("Storing some bodies whole, because the stored ones cannot be read: %s", error)
            chains = {}
        for sha256, body, previous in bodies:
            known: dict[Packed, bytes] = {}
            try:
                chain = chains.get(previous or "", [])
                before = unpack(chain, known) if chain else None
                if stored := chains.get(sha256):
                    unpack(stored, known)
                yield None if stored else pack(bytes.fromhex(sha256), body, chain, known), before
            except UNREADABLE as error:
                log.warning("Storing %s whole, because a stored body cannot be read: %s", sha256, error)
                yield pack(bytes.fromhex(sha256), body), None

    def write(self, bodies: Sequence[Packed]) -> None:
        """Store some bodies durably, in one transaction."""
        with self._lock:
            if self._closed:  # A thread can outlive its cancelled task, and by now the folder may be a new store.
                raise WalkError("Recording has stopped.")
            if self._connection is None:
                self._connection = open_for_writing(self.store.blobs)
            with Transaction(self._connection):
                insert_rows(self._connection, INSERT_BODY, bodies)

    def discard(self, digests: Collection[str]) -> None:
        """Remove bodies that no row names any more. Nothing may be staged now."""
        self.write([])
        with self._lock:
            assert self._connection is not None
            self._connection.execute("PRAGMA secure_delete = ON")
            self._blobs.delete(self._connection, digests)

    def close(self) -> None:
        self._blobs.close()  # First, so that the writing connection is the last and removes the write-ahead log.
        with self._lock:
            self._closed = True
            if self._connection is not None:
                self._connection.close()


class Staging:
    """One batch's compressed bodies, in memory or in a nameless file, until they are committed or dropped."""

    def __init__(self, writer: BlobWriter) -> None:
        self._writer = writer
        self._spool = tempfile.SpooledTemporaryFile(  # noqa: SIM115
            _IN_MEMORY_BYTES, buffering=_BUFFER_BYTES, dir=str(writer.store.path)
        )
        self._seen: set[bytes] = set()
        self._room: int | None = None
        self._is_first = False
        self._lock = threading.Lock()

    def has_room_to_spare(self, size: int) -> bool:
        """Whether the store would stay under half its limit, which leaves the rest for source."""
        with self._lock:
            return self._measured_room() - size > self._writer.max_store_bytes // 2

    def put(self, sha256: str, body: bytes, previous: Version | None = None) -> None:
        self.put_all([NewBody(sha256, body, previous.sha256 if previous else None)])

    def put_all(self, bodies: Sequence[NewBody]) -> list[bytes | None]:
        """Compress bodies, each against its file's previous version, and return the bytes of those.

        Raises `WalkError` if the store has no room for them.
        """
        if not bodies:
            return []
        with self._lock:
            self._measured_room()
        if self._is_first:  # A baseline has nothing to look up.
            self._spool_all([pack(bytes.fromhex(new.sha256), new.body) for new in bodies])
            return [None] * len(bodies)
        packed, befores = zip(*self._writer.pack(bodies), strict=True)
        self._spool_all(list(filter(None, packed)))
        return list(befores)

    def _spool_all(self, bodies: Sequence[Packed]) -> None:
        with self._lock:
            pieces = []
            for sha256, size, base, number, data in bodies:
                if sha256 not in self._seen:
                    self._seen.add(sha256)
                    pieces += [_HEADER.pack(sha256, size, base or b"", number, len(data)), data]
            self._room = self._measured_room() - sum(map(len, pieces))
            if pieces and self._room < (-self._writer.max_store_bytes // 2 if self._writer.may_overshoot else 0):
                raise self._writer.full()
            self._spool.writelines(pieces)

    def commit(self, digests: Collection[str]) -> None:
        """Make these bodies durable and readable. No row may name one before this returns."""
        wanted, size = set(digests), 0
        bodies: list[Packed] = []
        for packed in self._staged():
            if packed.sha256.hex() in wanted:
                bodies.append(packed)
                size += _HEADER.size + len(packed.data)
            if size >= _TRANSACTION_BYTES:
                self._writer.write(bodies)
                bodies, size = [], 0
        if wanted:  # Even with nothing new: opening the file makes durable what a killed writer left in it.
            self._writer.write(bodies)

    def close(self) -> None:
        """Drop whatever was not committed."""
        with self._lock:
            self._spool.close()

    def _measured_room(self) -> int:
        if self._room is None:
            self._room = self._writer.max_store_bytes - self._writer.measure()
            self._is_first = not (self._writer.store.blobs / BODIES_FILE).exists()
        return self._room

    def _staged(self) -> Iterator[Packed]:
        position = 0
        while True:
            bodies = []
            with self._lock:
                self._spool.seek(position)
                end = position + _TRANSACTION_BYTES
                while position < end and (header := self._spool.read(_HEADER.size)):
                    sha256, size, base, number, length = _HEADER.unpack(header)
                    bodies.append(Packed(sha256, size, base if number else None, number, self._spool.read(length)))
                    position += _HEADER.size + length
                self._spool.seek(0, os.SEEK_END)
            if not bodies:
                return
            yield from bodies
