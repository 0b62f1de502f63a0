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

from diffwalker.base.database import Transaction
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

    def pack(self, sha256: str, body: bytes, previous: Version | None) -> Packed | None:
        """A body as it is to be stored, or None if the store already has a sound copy."""
        try:
            if stored := self._blobs.chain(sha256):
                unpack(stored)
                return None
            return pack(bytes.fromhex(sha256), body, self._blobs.chain(previous.sha256) if previous else ())
        except UNREADABLE as error:
            log.warning("Storing %s whole, because a stored body cannot be read: %s", sha256, error)
            return pack(bytes.fromhex(sha256), body)

    def write(self, bodies: Sequence[Packed]) -> None:
        """Store some bodies durably, in one transaction."""
        with self._lock:
            if self._closed:  # A thread can outlive its cancelled task, and by now the folder may be a new store.
                raise WalkError("Recording has stopped.")
            if self._connection is None:
                self._connection = open_for_writing(self.store.blobs)
            with Transaction(self._connection):
                self._connection.executemany(INSERT_BODY, bodies)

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
        self._seen: set[str] = set()
        self._room: int | None = None
        self._is_first = False
        self._lock = threading.Lock()

    def has_room_to_spare(self, size: int) -> bool:
        """Whether the store would stay under half its limit, which leaves the rest for source."""
        with self._lock:
            return self._measured_room() - size > self._writer.max_store_bytes // 2

    def put(self, sha256: str, body: bytes, previous: Version | None = None) -> None:
        """Compress a body against its file's previous version. Raises `WalkError` if the store has no room for it."""
        with self._lock:
            if sha256 in self._seen:
                return
            self._measured_room()
        # A baseline has nothing to look up, and asking would take a fifth of its time.
        packed = pack(bytes.fromhex(sha256), body) if self._is_first else self._writer.pack(sha256, body, previous)
        with self._lock:
            if packed is not None:
                header = _HEADER.pack(packed.sha256, packed.size, packed.base or b"", packed.number, len(packed.data))
                self._room = self._measured_room() - len(header) - len(packed.data)
                if self._room < (-self._writer.max_store_bytes // 2 if self._writer.may_overshoot else 0):
                    raise self._writer.full()
                self._spool.write(header + packed.data)
            self._seen.add(sha256)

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
