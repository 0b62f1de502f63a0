"""The commits that are made in a workspace, read from the log that git keeps of its HEAD. Blocking."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from diffwalker.git.checkout import Checkout

_COMMIT = re.compile(
    rb"^[0-9a-f]+ ([0-9a-f]+) [^\t\n]* (\d{1,11}) [+-]\d+\t(?:commit|cherry-pick|revert)(?: \([\w-]+\))?: (.*)$",
    re.MULTILINE,
)


class Commit(NamedTuple):
    id: str
    subject: str
    at: float


class Reflog:
    """The log of one workspace's HEAD. Outside a repository it is empty."""

    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        self._path: Path | None = None

    def size(self) -> int:
        # This is polled, and finding the checkout costs far more than a look at a known file.
        if self._path is None or not self._path.is_file():
            checkout = Checkout.at(self._workspace)
            self._path = checkout.git_dir / "logs" / "HEAD" if checkout else None
        return self._path.stat().st_size if self._path and self._path.is_file() else 0

    def commits_after(self, offset: int) -> tuple[list[Commit], int]:
        """The commits that were logged after so many bytes, and where the log now ends."""
        size = self.size()
        if self._path is None or size <= offset:  # `git gc` shortens it.
            return [], size
        with self._path.open("rb") as file:
            written_at = os.fstat(file.fileno()).st_mtime
            file.seek(offset)
            lines, ending, _ = file.read().rpartition(b"\n")
        commits = []
        for found in _COMMIT.finditer(lines):
            # The log counts whole seconds, so a commit is put at the end of its second, after the edits that it holds.
            at = written_at if found.end() == len(lines) else min(int(found[2]) + 1, written_at)
            commits.append(Commit(found[1].decode(), found[3].decode(errors="replace"), at))
        return commits, offset + len(lines + ending)
