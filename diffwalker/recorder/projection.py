"""Keeping the git projection up with the journal, in the background. Recording never waits for it."""

import asyncio
import logging
import re
import shutil
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from diffwalker.diffs.patch import quoted
from diffwalker.errors import WalkError
from diffwalker.git import GitError, shadow_git
from diffwalker.model.changes import Change, Version
from diffwalker.process import release_memory
from diffwalker.store.blobs import Blobs
from diffwalker.store.journal import Journal

log = logging.getLogger(__name__)

_GATHER_SECONDS = 1.0
_RETRY_SECONDS = 10.0
_LONGEST_RETRY_SECONDS = 600.0  # With a blob lost every rebuild fails, and each reads the whole baseline.
_TIDY_EVERY_IMPORTS = 500

BRANCH = "refs/heads/main"

_MESSAGE = re.compile(rb"batch:\d+\n\nThrough-change: (\d+)")


class Projection:
    def __init__(self, path: Path, blobs: Blobs) -> None:
        self._path = path
        self._blobs = blobs
        self._abandoned = False
        self._running = threading.Lock()

    def abandon(self) -> None:
        """Cut short an import in another thread, and return when git has gone, so the store can be moved."""
        self._abandoned = True
        with self._running:
            pass

    def discard(self) -> None:
        shutil.rmtree(self._path, ignore_errors=True)
        with suppress(OSError):  # It may not even be a folder.
            self._path.unlink()

    def position(self, verify: bool = False) -> int | None:
        """The last change that it holds, 0 for the baseline alone, or None if it is missing or damaged."""
        try:
            found = _MESSAGE.search(self._git("cat-file", "commit", BRANCH))
            if verify:
                self._git("fsck", "--no-dangling", "--no-progress")
        except GitError:
            if self._abandoned:
                raise
            return None
        return int(found[1]) if found else None

    def seed(self, baseline: Mapping[str, Version | None], at: float) -> None:
        self.discard()
        options = ("--bare", "--quiet", "--template=", "--object-format=sha256", "--initial-branch=main")
        self._git("init", *options)
        files = ((path, version) for path, version in baseline.items() if version and version.stored)
        self._import(self._commit(0, 0, None, at, (), files))

    def extend(self, changes: Sequence[Change]) -> None:
        """`changes` are whole batches, following on from `position`."""

        def commits() -> Iterator[bytes]:
            yield f"reset {BRANCH}\nfrom {BRANCH}^0\n".encode()
            for _, grouped in groupby(changes, lambda change: change.batch.id):
                rows = list(grouped)
                batch = rows[0].batch
                agents = {row.attribution.agent for row in rows}
                # Whatever has no body now, for whatever reason, must leave the tree or it would go stale there.
                removed = [row.rename_from for row in rows if row.rename_from]
                removed += [row.path for row in rows if row.before and not (row.after and row.after.stored)]
                written = [(row.path, row.after) for row in rows if row.after and row.after.stored]
                author = agents.pop() if len(agents) == 1 else None
                yield from self._commit(batch.id, rows[-1].seq, author, batch.closed_at, removed, written)

        self._import(commits())

    def tidy(self) -> None:
        self._git("-c", "gc.autoDetach=false", "gc", "--auto", "--quiet")

    def _commit(
        self,
        batch_id: int,
        last_seq: int,
        agent: str | None,
        at: float,
        removed: Iterable[str],
        written: Iterable[tuple[str, Version]],
    ) -> Iterator[bytes]:
        name = agent if agent and re.fullmatch(r"[\w:.@-]+", agent) else "watcher"
        message = f"batch:{batch_id}\n\nThrough-change: {last_seq}\n"
        yield f"commit {BRANCH}\ncommitter {name} <watcher@diffwalker.invalid> {max(int(at), 0)} +0000\n".encode()
        yield f"data {len(message)}\n{message}".encode()
        for path in removed:
            yield b"D %b\n" % quoted(path)
        for path, version in written:
            if self._abandoned:
                raise GitError("fast-import", "we are stopping")
            body = self._blobs.read(version)
            yield b"M %o inline %b\ndata %d\n%b\n" % (version.mode, quoted(path), len(body), body)

    def _import(self, commands: Iterator[bytes]) -> None:
        def to_the_end() -> Iterator[bytes]:
            yield from commands
            yield b"done\n"  # Without it, as when we are killed, git moves no branch.

        self._git("fast-import", "--quiet", "--done", "--depth=0", stream=to_the_end())

    def _git(self, *arguments: str, stream: Iterable[bytes] = ()) -> bytes:
        location = f"--git-dir={self._path.name}"
        with self._running:
            if self._abandoned:
                raise GitError(arguments[0], "we are stopping")
            return shadow_git(self._path.parent, location, *arguments, stream=stream, timeout=None, unhurried=True)


async def catch_up(projection: Projection, journal: Journal, verify: bool = False) -> None:
    """Bring a projection to the journal's end, from the baseline if it is missing or damaged."""
    position = await asyncio.to_thread(projection.position, verify)
    if position is None:
        await asyncio.to_thread(projection.seed, await journal.baseline(), (await journal.info()).started_at)
    if changes := await journal.changes(after=position or 0):
        await asyncio.to_thread(projection.extend, changes)


class Projector:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._projection = Projection(journal.store.projection, journal.blobs)
        self._behind = asyncio.Event()

    def wake(self) -> None:
        self._behind.set()

    async def run(self) -> None:
        imports, retry_in = 0, _RETRY_SECONDS
        try:
            while True:
                await asyncio.sleep(_GATHER_SECONDS)
                self._behind.clear()
                if not await self._attempt(verify=imports == 0):
                    await asyncio.sleep(retry_in)
                    retry_in = min(2 * retry_in, _LONGEST_RETRY_SECONDS)
                    continue
                if not imports:
                    release_memory()  # The baseline and this first import are the bulk of all our work.
                imports, retry_in = imports + 1, _RETRY_SECONDS
                if imports % _TIDY_EVERY_IMPORTS == 0:
                    await asyncio.gather(asyncio.to_thread(self._projection.tidy), return_exceptions=True)
                await self._behind.wait()
        finally:
            await asyncio.to_thread(self._projection.abandon)

    async def _attempt(self, verify: bool) -> bool:
        for _ in ("as it is", "from nothing"):
            try:
                await catch_up(self._projection, self._journal, verify)
                return True
            except (WalkError, OSError, sqlite3.Error) as error:
                log.warning("The projection will be rebuilt: %s", error)
                await asyncio.to_thread(self._projection.discard)
        return False
