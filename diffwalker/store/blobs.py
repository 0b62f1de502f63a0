"""File bodies, each kept once under its SHA-256: reading, checking, copying and removing them. Blocking.

Bodies are compressed, in one SQLite file. A store of format 1 also has loose ones, a plain file each, which are read
where they are.
"""

import hashlib
import logging
import re
import sqlite3
import threading
import weakref
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from diffwalker.base.database import Transaction, connect, format_of, is_damage, open_existing, scrub
from diffwalker.base.disk import flush
from diffwalker.base.errors import WalkError
from diffwalker.model.changes import Version
from diffwalker.store.packing import LONGEST_CHAIN, DamagedBodyError, Packed, pack, unpack

log = logging.getLogger(__name__)

DIGEST = re.compile("[0-9a-f]{64}")
BODIES_FILE = "bodies.sqlite"
BODIES_PATH = f"blobs/{BODIES_FILE}"

# The file's migrations, as in `schema`: append a script, and never edit one.
BODIES = (
    """
    CREATE TABLE bodies (
        sha256 BLOB NOT NULL UNIQUE,
        size INTEGER NOT NULL,
        base BLOB,
        number INTEGER NOT NULL,
        data BLOB NOT NULL
    );
    """,
)

# A whole body replaces what is there, which mends a damaged one. A delta never does, so chains cannot form a loop.
INSERT_BODY = """INSERT INTO bodies VALUES (?, ?, ?, ?, ?) ON CONFLICT (sha256) DO UPDATE
    SET size = excluded.size, base = NULL, number = 0, data = excluded.data WHERE excluded.base IS NULL"""
_BODY = "SELECT * FROM bodies WHERE sha256 = ?"
_CHAIN = f"""WITH RECURSIVE chain AS (
        SELECT * FROM bodies WHERE sha256 = ?
        UNION ALL SELECT bodies.* FROM chain JOIN bodies ON bodies.sha256 = chain.base LIMIT {LONGEST_CHAIN}
    ) SELECT * FROM chain"""

_REMEMBERED_BYTES = 4 * 1024 * 1024

UNREADABLE = (DamagedBodyError, OSError, sqlite3.Error)


class UnreachableBodyError(WalkError):
    """A body could not be read just now. It may well be whole."""


def blob_name(sha256: str) -> str:
    """Where a loose body is, below the `blobs` folder."""
    return f"{sha256[:2]}/{sha256}"


class Blobs:
    """The bodies in one store's `blobs` folder. Any thread of any process may read them."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._connection: sqlite3.Connection | None = None
        self._lock = threading.Lock()
        self._last_chain: dict[Packed, bytes] = {}

    def read(self, version: Version | None) -> bytes:
        """A stored version's bytes, checked against their hash. A file that does not exist has none."""
        return self.read_by_hash(version.sha256) if version else b""

    def read_by_hash(self, sha256: str) -> bytes:
        if not DIGEST.fullmatch(sha256):  # A journal out of an archive could name anything.
            raise WalkError(f"The journal names an impossible version: {sha256!r}.", "Use another copy of it.")
        try:
            return self.body(sha256)
        except UNREADABLE as error:
            subject, remedy = f"The stored copy of version {sha256[:12]}", "`diffwalker doctor` checks the store."
            if isinstance(error, FileNotFoundError):
                raise WalkError(f"{subject} is missing.", remedy) from error
            if isinstance(error, DamagedBodyError) or (isinstance(error, sqlite3.Error) and is_damage(error)):
                raise WalkError(f"{subject} is damaged.", remedy) from error
            raise UnreachableBodyError(f"{subject} cannot be read: {error}.", remedy) from error

    def body(self, sha256: str) -> bytes:
        """Like `read_by_hash`, but it raises one of `UNREADABLE`."""
        if chain := self.chain(sha256):
            return self._unpack(chain)
        body = (self._folder / blob_name(sha256)).read_bytes()
        if hashlib.sha256(body).hexdigest() != sha256:
            raise DamagedBodyError("it does not match its hash")
        return body

    def chain(self, sha256: str) -> list[Packed]:
        """A packed body, its base, that one's base and so on. Empty for a body that is loose or missing."""
        return _checked([Packed(*row) for row in self._rows(_CHAIN, bytes.fromhex(sha256))])

    def chains(self, digests: Collection[str]) -> dict[str, list[Packed]]:
        """The chains of some hundred bodies at most, in far fewer queries than one for each."""
        links: dict[bytes, Packed] = {}
        wanted = set(map(bytes.fromhex, digests))
        while wanted:
            rows = self._rows(f"SELECT * FROM bodies WHERE sha256 IN ({', '.join('?' * len(wanted))})", *wanted)
            found = _checked([Packed(*row) for row in rows])
            links.update((link.sha256, link) for link in found)
            wanted = {link.base for link in found if link.base and link.base not in links}
        chains: dict[str, list[Packed]] = {sha256: [] for sha256 in digests}
        for sha256, chain in chains.items():
            link = links.get(bytes.fromhex(sha256))
            while link and len(chain) < LONGEST_CHAIN:
                chain.append(link)
                link = links.get(link.base or b"")
        return chains

    def digests(self) -> set[str]:
        """The hashes of all the bodies, whether or not a row names them."""
        packed = {row[0].hex() for row in self._rows("SELECT sha256 FROM bodies")}
        return packed | {path.name for path in self._loose_files()}

    def damaged(self, digests: Iterable[str]) -> list[str]:
        """Those that are missing, or whose bytes do not match their hash."""
        found = []
        for sha256 in digests:
            try:
                self.body(sha256)
            except (*UNREADABLE, ValueError) as error:
                log.warning("The body %r cannot be read: %s", sha256, error)
                found.append(sha256)
        return found

    def copy_to(self, folder: Path, digests: Collection[str]) -> None:
        """Add these bodies, and no others, to another `blobs` folder."""
        with closing(open_for_writing(folder)) as copy:
            with Transaction(copy):
                # A delta on top of a body that was already there could make a chain longer than any that we read.
                new = {sha256 for sha256 in digests if not copy.execute(_BODY, (bytes.fromhex(sha256),)).fetchall()}
                for sha256 in sorted(new):
                    rows = self._rows(_BODY, bytes.fromhex(sha256))
                    packed = Packed(*rows[0]) if rows else None
                    if packed is None or (packed.base and packed.base.hex() not in new):
                        packed = pack(bytes.fromhex(sha256), self.body(sha256))
                    copy.execute(INSERT_BODY, packed)
            _empty_log(copy)

    def remove_all_but(self, wanted: Collection[str]) -> tuple[int, int]:
        """Like `remove`, for every body that is not wanted."""
        return self.remove(self.digests().difference(wanted))

    def remove(self, digests: Collection[str]) -> tuple[int, int]:
        """Erase bodies from the disk, and return how many went and their stored bytes. Nothing may be staged now."""
        sizes = []
        for path in self._loose_files():
            if path.name in digests:
                sizes.append(path.stat().st_size)
                path.unlink()
        if (self._folder / BODIES_FILE).exists():
            with closing(open_for_writing(self._folder)) as database:
                sizes += self.delete(database, digests)
                scrub(database)  # Also with nothing deleted now, since an earlier call may have been cut short.
        return len(sizes), sum(sizes)

    def close(self) -> None:
        """Give up the connection now, instead of when this object goes. A later read opens another."""
        with self._lock:
            if self._connection is not None:
                self._connection.close()
                self._connection = None

    def _unpack(self, chain: list[Packed]) -> bytes:
        """Versions are often read in order, and then each chain has all but one link of the one before."""
        if sum(link.size for link in chain) > _REMEMBERED_BYTES:
            return unpack(chain)
        last = self._last_chain  # Replaced and never changed, since other threads read it.
        known = {link: last[link] for link in chain if link in last}
        body = unpack(chain, known)
        self._last_chain = known
        return body

    def delete(self, database: sqlite3.Connection, digests: Collection[str]) -> list[int]:
        """Delete packed bodies through a writing connection, and return their stored sizes."""
        unwanted, dependants = {}, []
        with Transaction(database):
            for sha256, base, size in database.execute("SELECT sha256, base, length(data) FROM bodies"):
                if sha256.hex() in digests:
                    unwanted[sha256] = size
                elif base and base.hex() in digests:
                    dependants.append(sha256)
            for sha256 in dependants:
                try:
                    database.execute(INSERT_BODY, pack(sha256, self.body(sha256.hex())))
                except DamagedBodyError as error:
                    log.warning("The body %s was already damaged: %s", sha256.hex(), error)
            database.executemany("DELETE FROM bodies WHERE sha256 = ?", [(sha256,) for sha256 in unwanted])
        return list(unwanted.values())

    def _loose_files(self) -> Iterator[Path]:
        return self._folder.glob("*/*")

    def _rows(self, query: str, *parameters: bytes) -> list[Any]:
        with self._lock:
            if self._connection is None:
                if not (self._folder / BODIES_FILE).exists():
                    return []
                self._connection = _open_for_reading(str(self._folder / BODIES_FILE))
                weakref.finalize(self, self._connection.close).atexit = False
            return self._connection.execute(query, parameters).fetchall()


def _checked(links: list[Packed]) -> list[Packed]:
    if not all(isinstance(link.size, int) and isinstance(link.number, int) for link in links):
        raise DamagedBodyError("its row holds nonsense")
    return links


def _open_for_reading(path: str) -> sqlite3.Connection:
    connection = open_existing(path, "ro")
    try:
        format_of(connection, path, BODIES)
        connection.executescript("PRAGMA trusted_schema = OFF; PRAGMA cache_size = -256")
    except BaseException:
        connection.close()
        raise
    return connection


def open_for_writing(folder: Path) -> sqlite3.Connection:
    """A connection to the file of packed bodies, with durable commits. Only one process may write at a time."""
    path = folder / BODIES_FILE
    if not path.exists():
        # Made under another name, so that no reader meets it without its table.
        for leftover in folder.glob(f"{BODIES_FILE}*"):
            leftover.unlink()
        draft = folder / f"{BODIES_FILE}.new"
        with closing(connect(str(draft), BODIES)) as empty:
            _empty_log(empty)
        draft.rename(path)
        flush(folder)
    connection = connect(str(path), BODIES)
    try:
        # The checkpoint makes durable what a killed writer had committed, since we will not write that again.
        connection.executescript(
            """PRAGMA synchronous = FULL; PRAGMA cache_size = -1000; PRAGMA wal_autocheckpoint = 64;
               PRAGMA journal_size_limit = 262144; PRAGMA wal_checkpoint(PASSIVE)"""
        )
    except BaseException:
        connection.close()
        raise
    return connection


def _empty_log(database: sqlite3.Connection) -> None:
    """Move the write-ahead log into the database's own file. Closing does that too, but says nothing if it fails."""
    database.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
