"""The projection: the session's text files as a git history. Recording never waits for it."""

import asyncio
import logging
import os
import re
import shutil
import signal
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from hashlib import sha256
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from diffwalker.base.database import open_existing, restored
from diffwalker.base.errors import WalkError
from diffwalker.base.times import from_iso
from diffwalker.base.tuning import release_memory
from diffwalker.content.patch import quoted
from diffwalker.git.runner import GitError, shadow_git
from diffwalker.store.blobs import Blobs
from diffwalker.store.journal import Journal

log = logging.getLogger(__name__)

BRANCH = "refs/heads/main"

_GATHER_SECONDS = 1.0
_LONGEST_GATHER_SECONDS = 30.0
_BURST_FILES = 100
_REST_PER_WORK = 4  # A file of many megabytes that changes all the time must not keep git busy all the time.
_RETRY_SECONDS = 10.0
_LONGEST_RETRY_SECONDS = 600.0  # With a body lost every rebuild fails, and each reads the whole baseline.

# One import ends here, so that a long catch-up keeps its progress when we stop, and is packed as it goes.
_IMPORT_BYTES = 256 * 1024 * 1024
_LONG_IMPORT_BATCHES = 1000  # The pack of such an import is several times as large as it need be.
_SPARE_PACKS = 50
_SPARE_BYTES = 128 * 1024
_REPACK = (
    *("-c", "pack.deltaCacheSize=16m", "-c", "pack.compression=6", "-c", "repack.writeBitmaps=false"),
    *("repack", "-a", "-d", "-n", "-q", "--threads=1", "--window-memory=64m", "--depth=1000"),
)

_BASELINE_TEXT = "SELECT path, version_id, mode FROM baseline_files WHERE body = 'stored'"
_WRITTEN_TEXT = """SELECT path, after_version_id, after_mode FROM file_changes
    WHERE batch_id = ? AND after_body = 'stored'"""
# Whatever is no longer stored text, for whatever reason, must leave the tree or it would go stale there.
_REMOVED = """SELECT coalesce(rename_from, path) FROM file_changes
    WHERE batch_id = ? AND before_body NOT NULL AND (rename_from NOT NULL OR after_body IS NOT 'stored')"""

_MESSAGE = re.compile(rb"batch:\d+\n\nThrough-change: (\d+)")
_NO_AGENT = "watcher"
_REVISION_FILE = "journal-revision"  # The journal's revision up to which the authors are known to be right.


class _Commit(NamedTuple):
    """What a batch's commit says about itself. The baseline is batch 0."""

    batch_id: int
    last_seq: int
    author: str
    at: float

    def header(self) -> bytes:
        message = f"batch:{self.batch_id}\n\nThrough-change: {self.last_seq}\n"
        committer = f"{self.author} <watcher@diffwalker.invalid> {max(int(self.at), 0)} +0000"
        return f"commit {BRANCH}\ncommitter {committer}\ndata {len(message)}\n{message}".encode()


class Projection:
    """The bare repository. Its methods block."""

    def __init__(self, path: Path, blobs: Blobs) -> None:
        self._path = path
        self._blobs = blobs
        self._abandoned = False
        self._git_pid: int | None = None
        self._working = threading.RLock()

    def interrupt(self) -> None:
        """Cut short the work of another thread, for good. This one does not block."""
        self._abandoned = True
        if pid := self._git_pid:
            _stop(pid)

    def abandon(self) -> None:
        """Interrupt, and return when the work has ended, so that the store can be moved."""
        self.interrupt()
        with self._working:
            pass

    def discard(self) -> None:
        if self._path.is_dir() and not self._path.is_symlink():
            shutil.rmtree(self._path)
        else:
            self._path.unlink(missing_ok=True)

    def position(self, verify: bool = False) -> int | None:
        """The last change that it holds, 0 for the baseline alone, or None if it is missing or damaged."""
        try:
            found = _MESSAGE.search(self._git("cat-file", "commit", BRANCH))
            if verify:
                # A full fsck would unpack every version. The packs' own checksums show damage as surely.
                self._git("fsck", "--connectivity-only", "--no-dangling", "--no-progress")
                if not all(map(_is_sound_pack, self._packs())):
                    log.warning("A pack of the projection is damaged")
                    return None
        except GitError as error:
            if self._abandoned:
                raise
            log.info("The projection is missing or damaged: %s", error.cause)
            return None
        return int(found[1]) if found else None

    def update(self, journal_path: Path, verify: bool = False) -> None:
        """Bring it to the journal's end, starting from the baseline if it is missing or damaged."""
        with self._working, closing(open_existing(str(journal_path), "ro")) as journal:
            journal.execute("PRAGMA cache_size = -256")
            ((revision,),) = journal.execute("SELECT coalesce(max(revision), 0) FROM file_changes WHERE revision > 0")
            position, checked = self.position(verify), self._checked_revision()
            if position is None or checked is None:
                self._seed(journal)
                position, checked = 0, revision
                self._note_revision(revision)
            if verify:
                self._remove_leftovers()
            parent, position = self._last_with_right_authors(journal, position, checked)
            while _next_commit(journal, position):
                self._import(self._batches(journal, parent, position))
                parent, start, position = f"{BRANCH}^0", position, self._imported_position()
                self._repack_if_due(_count_batches(journal, start + 1, position))
            if revision != checked:
                self._note_revision(revision)

    def _seed(self, journal: sqlite3.Connection) -> None:
        def commands() -> Iterator[bytes]:
            ((started_at,),) = journal.execute("SELECT started_at FROM watch_session")
            yield _Commit(0, 0, _NO_AGENT, from_iso(started_at)).header()
            yield from self._files(journal.execute(_BASELINE_TEXT))

        self._check_wanted()
        self.discard()
        self._git("init", "--bare", "--quiet", "--template=", "--object-format=sha256", "--initial-branch=main")
        self._import(commands())

    def _batches(self, journal: sqlite3.Connection, parent: str, position: int) -> Iterator[bytes]:
        """One import's commands, for the batches after a change."""
        yield f"reset {BRANCH}\nfrom {parent}\n".encode()
        size = 0
        while size < _IMPORT_BYTES and (commit := _next_commit(journal, position)):
            self._check_wanted()
            yield commit.header()
            for (path,) in journal.execute(_REMOVED, (commit.batch_id,)):
                yield b"D %b\n" % quoted(restored(path))
            for command in self._files(journal.execute(_WRITTEN_TEXT, (commit.batch_id,))):
                size += len(command)
                yield command
            position = commit.last_seq

    def _files(self, rows: Iterable[Any]) -> Iterator[bytes]:
        for path, version_id, mode in rows:
            self._check_wanted()
            body = self._blobs.read_by_hash(version_id.partition(":")[0])
            yield b"M %o inline %b\ndata %d\n" % (mode, quoted(restored(path)), len(body))
            yield body

    def _last_with_right_authors(self, journal: sqlite3.Connection, position: int, checked: int) -> tuple[str, int]:
        """The commit to go on from, and its last change. A hook can name an author after the commit was made."""
        revised = "SELECT min(+change_seq) FROM file_changes WHERE revision > ? AND +change_seq <= ?"
        ((first,),) = journal.execute(revised, (checked, position))
        if first is not None:
            batches = _count_batches(journal, first, position)
            listing = self._git("log", f"--max-count={batches + 1}", "--reverse", "--format=%H %cn %b%x00", BRANCH)
            commits = [entry.split() for entry in listing.decode().split("\0")[:-1]]
            for (parent, *_, last_seq), (_, author, *_) in pairwise(commits):
                wanted = _next_commit(journal, int(last_seq))
                if wanted and wanted.author != author:
                    return parent, int(last_seq)
        return f"{BRANCH}^0", position

    def _imported_position(self) -> int:
        position = self.position()
        if position is None:
            raise GitError("fast-import", "it left no commit")
        return position

    def _checked_revision(self) -> int | None:
        """None for a projection that was cut short, or that an earlier release made."""
        try:
            return int((self._path / _REVISION_FILE).read_text())
        except (OSError, ValueError) as error:
            log.info("The projection will be built from the baseline: %s", error)
            return None

    def _note_revision(self, revision: int) -> None:
        draft = self._path / f"{_REVISION_FILE}.new"
        draft.touch(mode=0o600)
        draft.write_text(f"{revision}\n")
        draft.replace(self._path / _REVISION_FILE)

    def _packs(self) -> list[Path]:
        return list(self._path.glob("objects/pack/pack-*.pack"))

    def _repack_if_due(self, imported_batches: int) -> None:
        """Each import adds a pack with whole copies of its files. Repacking takes longer the more there is already."""
        *others, largest = sorted(path.stat().st_size for path in self._packs())
        is_scattered = len(others) > _SPARE_PACKS + largest // 1_000_000
        if imported_batches > _LONG_IMPORT_BATCHES:
            self._git(*_REPACK, "-f")  # Or git would not look for likeness within that import's own pack.
        elif sum(others) > max(_SPARE_BYTES, largest // 2) or is_scattered:
            self._git(*_REPACK)

    def _remove_leftovers(self) -> None:
        """Remove what a git that was stopped or killed had begun to write."""
        for pattern in ("objects/pack/tmp_*", "objects/pack/.tmp-*", "objects/pack/*.keep", "fast_import_crash_*"):
            for path in self._path.glob(pattern):
                path.unlink(missing_ok=True)

    def _import(self, commands: Iterator[bytes]) -> None:
        # Without `done`, as when we are killed, git moves no branch.
        stream = chain(commands, [b"done\n"])
        self._git("-c", "fastimport.unpackLimit=0", "fast-import", "--quiet", "--done", "--force", stream=stream)

    def _check_wanted(self) -> None:
        if self._abandoned:
            raise GitError("fast-import", "we are stopping")

    def _git(self, *arguments: str, stream: Iterable[bytes] = ()) -> bytes:
        location = f"--git-dir={self._path.name}"
        with self._working:
            self._check_wanted()
            try:
                return shadow_git(
                    self._path.parent, location, *arguments, stream=stream, unhurried=True, on_start=self._git_started
                )
            finally:
                self._git_pid = None

    def _git_started(self, pid: int) -> None:
        self._git_pid = pid
        if self._abandoned:
            _stop(pid)


def _stop(git_pid: int) -> None:
    """End git and its children. It removes its lock files on this signal."""
    try:
        os.killpg(git_pid, signal.SIGTERM)
    except OSError as error:
        log.debug("Git had already ended: %s", error)


def _count_batches(journal: sqlite3.Connection, first_seq: int, last_seq: int) -> int:
    query = "SELECT count(DISTINCT batch_id) FROM file_changes WHERE change_seq BETWEEN ? AND ?"
    return int(journal.execute(query, (first_seq, last_seq)).fetchall()[0][0])


def _next_commit(journal: sqlite3.Connection, position: int) -> _Commit | None:
    """The commit for the batch that follows a change. Its author is an agent only if all its rows say so as a fact."""
    ((batch_id, last_seq, agents, agent, closed_at),) = journal.execute(
        """SELECT batch_id, max(change_seq), count(DISTINCT coalesce(c.attributed_to, '')),
               CASE WHEN NOT total(c.attribution_kind = 'inferred') THEN c.attributed_to END, closed_at
           FROM file_changes c JOIN change_batches USING (batch_id)
           WHERE batch_id = (SELECT batch_id FROM file_changes WHERE change_seq > ? ORDER BY change_seq LIMIT 1)""",
        (position,),
    )
    if batch_id is None:
        return None
    is_usable = agents == 1 and isinstance(agent, str) and re.fullmatch(r"\w([\w:.@-]*\w)?", agent)
    return _Commit(batch_id, last_seq, agent if is_usable else _NO_AGENT, from_iso(closed_at))


def _is_sound_pack(path: Path) -> bool:
    """Whether a pack ends with the hash of everything before that."""
    digest = sha256()
    with path.open("rb") as file:
        left = path.stat().st_size - digest.digest_size
        while left > 0 and (chunk := file.read(min(left, 256 * 1024))):
            digest.update(chunk)
            left -= len(chunk)
        return file.read() == digest.digest()


async def catch_up(projection: Projection, journal: Journal, verify: bool = False) -> None:
    """`Projection.update`, for callers on the loop."""
    await asyncio.to_thread(projection.update, journal.store.journal, verify)


class Projector:
    """The writer's task that keeps the projection up to date."""

    def __init__(self, journal: Journal, backlog: Callable[[], int]) -> None:
        self._journal = journal
        self._backlog = backlog
        self._projection = Projection(journal.store.projection, journal.blobs)
        self._behind = asyncio.Event()
        self._updating = asyncio.Lock()

    def wake(self) -> None:
        """Say that the journal has new rows, or new authors for old ones."""
        self._behind.set()

    async def start_over(self) -> None:
        """Remove the projection, because the baseline has moved. The next update builds it again."""
        self._projection.interrupt()
        async with self._updating:
            await asyncio.to_thread(self._projection.discard)
            self._projection = Projection(self._journal.store.projection, self._journal.blobs)

    async def run(self) -> None:
        try:
            await asyncio.sleep(_GATHER_SECONDS)
            await self._update_until_done(verify=True)
            release_memory()  # The baseline and this first import are the bulk of all our work.
            took = 0.0
            while True:
                await self._behind.wait()
                await asyncio.sleep(min(max(_GATHER_SECONDS, _REST_PER_WORK * took), _LONGEST_GATHER_SECONDS))
                await self._wait_for_a_burst_to_end()
                self._behind.clear()
                took = await self._update_until_done(verify=False)
        finally:
            await asyncio.to_thread(self._projection.abandon)

    async def _wait_for_a_burst_to_end(self) -> None:
        """Feeding git shares the interpreter with the recorder, and would slow it."""
        give_up_at = time.monotonic() + _LONGEST_GATHER_SECONDS
        while self._backlog() > _BURST_FILES and time.monotonic() < give_up_at:
            await asyncio.sleep(_GATHER_SECONDS)

    async def _update_until_done(self, verify: bool) -> float:
        """Returns how long the attempt that worked took. The first failure is answered at once, by a rebuild."""
        pause = 0.0
        while True:
            started = time.monotonic()
            try:
                async with self._updating:
                    if pause:
                        await asyncio.to_thread(self._projection.discard)
                    await catch_up(self._projection, self._journal, verify)
                return time.monotonic() - started
            except (WalkError, OSError, sqlite3.Error) as error:
                log.warning("The projection will be rebuilt: %s", error)
            await asyncio.sleep(pause)
            pause = min(max(2 * pause, _RETRY_SECONDS), _LONGEST_RETRY_SECONDS)
