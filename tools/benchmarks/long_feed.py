"""Feeds of 100,000 and 1,000,000 changes in small batches. The product's own store classes write the first."""

import asyncio
import hashlib
import random
import sqlite3
import subprocess
import time
from contextlib import AsyncExitStack, closing

from diffwalker.history import search_index
from diffwalker.model.changes import Attribution, Batch, Change, Head, Turn
from diffwalker.recorder import projection
from diffwalker.recorder.projection import catch_up
from diffwalker.store import journal_writer
from diffwalker.store.blobs import INSERT_BODY, open_for_writing
from diffwalker.store.connection import Connection
from diffwalker.store.journal import Journal
from diffwalker.store.packing import pack
from tools.benchmarks.repositories import source_name, source_text

CHANGES = 100_000
REPEATS = 10
EDITED_FILES = 5_000

_BATCH_SIZES = (1, 1, 1, 1, 1, 1, 2, 2, 3, 5, 12)  # All too small to be folded.
_BATCHES_PER_TURN = 25
_SECONDS_PER_CHANGE = 0.3


def record(store):
    """Every file's last change restores it, so the session still matches a clean repository."""
    asyncio.run(_record(store))
    asyncio.run(search_index.catch_up(store))


def repeat(store):
    """Make a recorded feed ten times as long. It ends where it began, so its copies can follow on from it."""
    with closing(sqlite3.connect(store.journal)) as journal:
        ((batches,),) = journal.execute("SELECT max(batch_id) FROM change_batches")
        for copy in range(1, REPEATS):
            shifted = {"batch_id": f"batch_id + {copy * batches}", "change_seq": f"change_seq + {copy * CHANGES}"}
            for table in ("change_batches", "file_changes"):
                names = [row[1] for row in journal.execute(f"PRAGMA table_info({table})")]
                values = ", ".join(shifted.get(name, name) for name in names)
                journal.execute(f"INSERT INTO {table} SELECT {values} FROM {table} WHERE batch_id <= {batches}")
        journal.execute("UPDATE watch_session SET changes = changes * ?", (REPEATS,))
        journal.commit()
    # Nothing searches the copies, and indexing them would keep the writer busy all through the measure.
    with closing(sqlite3.connect(store.path / "search" / "lines.db")) as index, index:
        index.execute("UPDATE extent SET last_seq = ?", (REPEATS * CHANGES,))
    # One commit stands for all the copies in the projection, which would otherwise spend the measure catching up.
    message = f"batch:{REPEATS * batches}\n\nThrough-change: {REPEATS * CHANGES}\n"
    commit = f"commit refs/heads/main\ncommitter a <a@b.invalid> 0 +0000\ndata {len(message)}\n{message}from main^0\n"
    subprocess.run(["git", "--git-dir", store.projection, "fast-import", "--quiet"], input=commit.encode(), check=True)


async def _record(store):
    async with AsyncExitStack() as stack:
        stack.push_async_callback((journal := await Journal.open(store)).close)
        stack.push_async_callback((connection := await Connection.open(store.journal, "rw")).close)
        await connection.rows("PRAGMA synchronous = OFF")
        bodies = stack.enter_context(closing(open_for_writing(store.blobs)))
        bodies.execute("PRAGMA synchronous = OFF")
        await _write_batches(journal, journal_writer.JournalWriter(connection), bodies)
        await catch_up(projection.Projection(store.projection, journal.blobs), journal)


async def _write_batches(journal, writer, bodies):
    info, (_, room), heads = await journal.info(), await journal.last_observed(), await journal.heads()
    at, written = time.time() - CHANGES * _SECONDS_PER_CHANGE, 0
    for batch_number, edits in enumerate(_batches()):
        turn = batch_number // _BATCHES_PER_TURN
        agent = ("claude:1a2b3c4d", "codex:5e6f7a8b")[turn % 2]
        credit = Attribution("hook", agent, f"call_{batch_number:024}", Turn(f"turn{turn}", agent, f"Do task {turn}"))
        at += len(edits) * _SECONDS_PER_CHANGE
        batch, changes, moved = Batch(0, at - 0.15, at, "fs_watch"), [], {}
        for number, is_last in edits.items():
            written += 1
            path, body = source_name(number), source_text(number, None if is_last else f"change_{written}").encode()
            before = heads[path].version
            after = before._replace(sha256=hashlib.sha256(body).hexdigest(), size=len(body))
            bodies.execute(INSERT_BODY, pack(bytes.fromhex(after.sha256), body, journal.blobs.chain(before.sha256)))
            heads[path] = moved[path] = Head(after, None)
            changes.append(Change(0, batch, path, "modified", "source", before, after, credit, added=1, removed=1))
        progress = journal_writer.Progress(moved, info.files, info.skipped, at, room)
        await writer.write(progress, journal_writer.NewBatch(changes, credit, room, room))


def _batches():
    """Each maps the numbers of its files to whether this is their last change."""
    chance = random.Random(0)
    numbers = [number for number in range(0, 3 * EDITED_FILES, 3) for _ in range(CHANGES // EDITED_FILES)]
    chance.shuffle(numbers)
    last_place = {number: place for place, number in enumerate(numbers)}
    edits, size = {}, 1
    for place, number in enumerate(numbers):
        if number in edits or len(edits) == size:
            yield edits
            edits, size = {}, chance.choice(_BATCH_SIZES)
        edits[number] = place == last_place[number]
    yield edits
