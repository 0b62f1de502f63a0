"""The versions of files that a checkout's git holds, and where its HEAD has been. Blocking."""

import hashlib
import logging
import os
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path

from diffwalker.git.checkout import Checkout
from diffwalker.git.head import LogEntry, is_object, reflog
from diffwalker.git.merge_base import Entry, files_of, filtered_content_of
from diffwalker.git.runner import GitError, workspace_git
from diffwalker.model.changes import SYMLINK, Version

log = logging.getLogger(__name__)

_MOST_MOVES = 500
_MOST_COMMITS_SEARCHED = 100


class Committed:
    """Questions about what is committed. It remembers its answers, so make a new one when time has passed."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._files: dict[str, dict[str, Entry]] = {}

    @cached_property
    def moves(self) -> list[LogEntry]:
        """The latest moves of HEAD, newest first."""
        return reflog(self._root, most=_MOST_MOVES) if Checkout.around(self._root) else []

    def has(self, commit: str, path: str, body: bytes) -> bool:
        """Whether a file had these bytes in a commit."""
        if commit not in self._files:
            try:
                self._files[commit] = files_of(self._root, commit)
            except GitError as error:
                log.info("The files of %s cannot be listed: %s", commit, error.cause)
                self._files[commit] = {}
        entry = self._files[commit].get(path)
        return entry is not None and is_object(entry.object_id, body)

    def body_of(self, version: Version, paths: Collection[str]) -> bytes | None:
        """A version's bytes, if the index or a commit that HEAD has been on has them under one of these paths."""
        for path in paths:
            for _, body in self._versions(path):
                if hashlib.sha256(body).hexdigest() == version.sha256:
                    return body
        return None

    def latest_larger_than(self, size: int, path: str) -> tuple[Version, bytes] | None:
        """Git's latest version of a file that has more than so many bytes."""
        for mode, body in self._versions(path):
            if len(body) > size:
                return Version(hashlib.sha256(body).hexdigest(), len(body), mode, "opaque", "binary"), body
        return None

    def _versions(self, path: str) -> Iterator[tuple[int, bytes]]:
        """The mode and the bytes, as a checkout would write them, of each version of a file. The latest is first."""
        full = self._root / path
        checkout = Checkout.around(full.parent)  # It may be a submodule's.
        if checkout is None:
            return
        inner, seen = full.relative_to(checkout.root).as_posix(), set()
        try:
            for entry in self._entries(checkout.root, inner):
                if entry not in seen and entry.mode != SYMLINK:
                    seen.add(entry)
                    yield entry.mode, filtered_content_of(checkout.root, entry.object_id, inner)
        except GitError as error:
            log.info("Git cannot give the versions of %r: %s", path, error.cause)

    def _entries(self, root: Path, path: str) -> Iterator[Entry]:
        literal = f":(literal){path}"
        for mode, object_id, _ in _listed(root, path, "ls-files", "-z", "--stage", "--", literal):
            yield Entry(int(mode, 8), object_id)
        moves = self.moves if root == self._root else reflog(root, most=_MOST_MOVES)
        for commit in list(dict.fromkeys(["HEAD", *(move.commit for move in moves)]))[:_MOST_COMMITS_SEARCHED]:
            for mode, kind, object_id in _listed(root, path, "ls-tree", "-z", commit, "--", literal):
                if kind == "blob":
                    yield Entry(int(mode, 8), object_id)


def _listed(root: Path, path: str, *arguments: str) -> list[list[str]]:
    """The fields of the lines that a listing has for exactly this path."""
    lines = (line.partition("\t") for line in os.fsdecode(workspace_git(root, *arguments)).split("\0"))
    return [details.split() for details, _, name in lines if name == path]
