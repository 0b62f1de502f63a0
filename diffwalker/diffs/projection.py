"""The session as a git history: the baseline, then a commit per batch. Blocking.

It holds only source with a stored body, and it is a cache. The journal and the blobs can always build it again.
"""

import re
import shutil
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from diffwalker.diffs.patch import quoted
from diffwalker.git import GitError, shadow_git
from diffwalker.model.changes import Change, Version
from diffwalker.store.blobs import Blobs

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
