"""An index of the lines that each change added and removed, so that a search can pass over most of a long session.

It is a cache in the store's folder, which the writer fills. It holds which changes have each run of three characters.
"""

import asyncio
import logging
import re
import shutil
import sqlite3
from collections.abc import AsyncIterator, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from diffwalker.base.database import Transaction, connect, open_existing
from diffwalker.base.errors import WalkError
from diffwalker.base.scheduler import give_way, in_background
from diffwalker.base.tasks import run_to_end
from diffwalker.content.bodies import ReadBody
from diffwalker.content.compare import compare_files
from diffwalker.history.changeset import Delta, in_steps
from diffwalker.history.filters import Filter
from diffwalker.history.search import plain_text
from diffwalker.history.timeline import END, Timeline
from diffwalker.model.changes import comparable
from diffwalker.store.directory import Store
from diffwalker.store.journal import Journal

log = logging.getLogger(__name__)

_SCHEMA = (
    """
    CREATE VIRTUAL TABLE lines USING fts5(text, content='', detail=none, columnsize=0, tokenize='trigram');
    CREATE TABLE extent (first_seq INTEGER NOT NULL, last_seq INTEGER NOT NULL);
    INSERT INTO extent VALUES (0, 0)
    """,
)
_LEAST_BEHIND = 500  # Fewer changes than this are searched quickly enough without it.
_REST_SECONDS = 5.0
_BYTES_PER_TRANSACTION = 1024 * 1024  # Of the files that are compared for it.
_MOST_RUNS = 40  # Of a query. More would hardly rule out more.


async def changes_to_search(
    store: Store, timeline: Timeline, pattern: re.Pattern[str], wanted: Filter, until: int = END
) -> AsyncIterator[list[Delta]]:
    """Pages of the changes that pass a filter, newest first, less those that the index knows not to match."""
    indexed, likely = await asyncio.to_thread(_likely, _file(store), plain_text(pattern) or "")
    async for page in timeline.pages(indexed, until, wanted, newest_first=True):
        yield list(map(Delta.of, page))
    async for page in timeline.pages_of([seq for seq in likely if seq <= until], wanted):
        yield list(map(Delta.of, page))


async def keep_indexed(store: Store, written: asyncio.Event) -> None:
    """Index a long session as it grows, until cancelled. `written` is set whenever the journal has been written to."""
    while True:
        written.clear()
        await asyncio.sleep(_REST_SECONDS)  # Recording comes first, and a short burst is over by then.
        try:
            await catch_up(store)
        except (WalkError, OSError, sqlite3.Error) as error:
            log.warning("Searches go on without an index: %s", error)
            await asyncio.to_thread(shutil.rmtree, _folder(store), ignore_errors=True)
            return
        await written.wait()


async def catch_up(store: Store) -> None:
    """Index the changes that are not yet, if there are many."""
    journal = await Journal.open(store)
    try:
        timeline = Timeline(journal)
        first, last = await timeline.first_seq(), await timeline.last_seq()
        indexed = await asyncio.to_thread(_indexed_until, store, first)
        if last - max(indexed, first) >= _LEAST_BEHIND:
            async for page in timeline.pages(indexed, last):
                for step in in_steps(map(Delta.of, page), _BYTES_PER_TRANSACTION):
                    rows = []
                    for some in in_steps(step):
                        rows += await in_background(partial(_changed_lines, some, journal.blobs.read))
                    # A `forget` may come next, and nothing must be written behind its back.
                    await run_to_end(asyncio.to_thread(_add, store, rows, first, step[-1].last.seq))
    finally:
        await journal.close()


def remove_index(store: Store) -> None:
    """Remove it, with all that it tells of the content. The next writer makes it again from what is left. Blocking."""
    if _folder(store).exists():
        shutil.rmtree(_folder(store))


def _folder(store: Store) -> Path:
    return store.path / "search"


def _file(store: Store) -> Path:
    return _folder(store) / "lines.db"


def _likely(file: Path, text: str) -> tuple[int, list[int]]:
    """The last change that the index can speak for, and newest first, those up to it that may have the text."""
    text = _folded(text)
    runs = list(dict.fromkeys(text[start : start + 3] for start in range(len(text) - 2)))[:_MOST_RUNS]
    if not runs or not file.exists():
        return 0, []
    query = " ".join('"{}"'.format(run.replace('"', '""')) for run in runs)
    try:
        with closing(open_existing(str(file), "ro")) as index:
            ((indexed,),) = index.execute("SELECT last_seq FROM extent").fetchall()
            found = index.execute("SELECT rowid FROM lines(?) WHERE rowid <= ? ORDER BY rowid DESC", (query, indexed))
            return indexed, [seq for (seq,) in found]
    except sqlite3.Error as error:
        log.info("The index was not used: %s", error)
        return 0, []


def _indexed_until(store: Store, first_seq: int) -> int:
    """The last change in the index. One that has changes which were dropped from the journal is removed."""
    if _file(store).exists():
        with closing(connect(str(_file(store)), _SCHEMA)) as index:
            ((first, last),) = index.execute("SELECT first_seq, last_seq FROM extent").fetchall()
        if first == first_seq:
            return int(last)
        remove_index(store)
    return 0


def _changed_lines(deltas: Sequence[Delta], read: ReadBody) -> list[tuple[int, str]]:
    files = {}
    for delta in deltas:
        give_way()
        if comparable(delta.before, delta.after):
            with suppress(WalkError):  # A search cannot read it either.
                files[delta.last.seq] = delta.path, read(delta.before), read(delta.after)
    return [
        (seq, _folded("".join(document.lines(side)[line] for side, line in document.changed_lines())))
        for seq, document in zip(files, compare_files(list(files.values())), strict=True)
    ]


def _add(store: Store, rows: Sequence[tuple[int, str]], first_seq: int, last_seq: int) -> None:
    _folder(store).mkdir(mode=0o700, exist_ok=True)
    with closing(connect(str(_file(store)), _SCHEMA)) as index, Transaction(index):
        index.executemany("INSERT INTO lines (rowid, text) VALUES (?, ?)", rows)
        index.execute("UPDATE extent SET first_seq = ?, last_seq = ?", (first_seq, last_seq))


def _folded(text: str) -> str:
    """Text as it is indexed and sought: in one case, and without white space or what SQLite cannot take."""
    return "".join(text.casefold().replace("\0", " ").split()).encode(errors="ignore").decode()
