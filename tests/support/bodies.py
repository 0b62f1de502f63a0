"""Putting file bodies into a store, looking at them, and spoiling them."""

import hashlib
import sqlite3
from contextlib import closing

from diffwalker.store.blobs import BODIES_FILE, INSERT_BODY, Blobs, blob_name, open_for_writing
from diffwalker.store.packing import pack


def keep(folder, *bodies):
    """Store some bodies for `Blobs(folder)` to read."""
    with closing(open_for_writing(folder)) as database:
        database.execute("PRAGMA synchronous = OFF")
        database.executemany(INSERT_BODY, [pack(hashlib.sha256(body).digest(), body) for body in bodies])


def digests(store):
    with closing(Blobs(store.blobs)) as blobs:
        return blobs.digests()


def body(store, sha256):
    with closing(Blobs(store.blobs)) as blobs:
        return blobs.body(sha256)


def lose(store, sha256):
    (store.blobs / blob_name(sha256)).unlink(missing_ok=True)
    _execute(store, "DELETE FROM bodies WHERE sha256 = ?", bytes.fromhex(sha256))


def damage(store, sha256):
    """Leave it well formed, with other content."""
    if (loose := store.blobs / blob_name(sha256)).exists():
        loose.write_bytes(b"rot")
    rotten = pack(bytes.fromhex(sha256), b"rot")
    _execute(store, "UPDATE bodies SET base = NULL, data = ? WHERE sha256 = ?", rotten.data, rotten.sha256)


def _execute(store, statement, *parameters):
    if (store.blobs / BODIES_FILE).exists():
        with closing(sqlite3.connect(store.blobs / BODIES_FILE)) as database, database:
            database.execute(statement, parameters)
