"""What git has to say about the workspace's HEAD: where it moved, and what it holds. Blocking."""

import hashlib
import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from diffwalker.git import GitError, workspace_git
from diffwalker.workspace.checkout import Checkout

_TAIL_BYTES = 4096
_SKEW_SECONDS = 2.0


class IndexState(NamedTuple):
    locked: bool = False
    written_at: float = 0.0


def index_state(root: Path) -> IndexState:
    if (checkout := Checkout.at(root)) is None:
        return IndexState()
    locked = os.path.lexists(checkout.git_dir / "index.lock")
    with suppress(OSError):
        return IndexState(locked, os.stat(checkout.git_dir / "index").st_ctime)
    return IndexState(locked)


def head_commit(root: Path) -> str | None:
    try:
        return workspace_git(root, "rev-parse", "--verify", "--quiet", "HEAD").decode().strip()
    except GitError:
        return None


def head_move_since(root: Path, since: float) -> str | None:
    """Words for the git command that has just rewritten the work tree, if one has."""
    checkout = Checkout.at(root)
    if checkout is None:
        return None
    details, _, move = _last_entry(checkout.git_dir / "logs" / "HEAD", since).partition("\t")
    stayed = len(set(details.split(" ")[:2])) == 1
    if not move or move.startswith("commit") or (stayed and move.startswith("checkout")):
        return None  # Neither a commit nor a new branch rewrites anything.
    if move == "reset: moving to HEAD" and _last_entry(checkout.common_dir / "logs" / "refs" / "stash", since - 2):
        return "stash"
    move = re.sub(r"\b([0-9a-f]{7})[0-9a-f]{33,}\b", r"\1", move)
    return re.sub(r"^checkout: moving from (\S+) to (\S+)$", r"checkout \1 → \2", move)


def _last_entry(log: Path, since: float) -> str:
    try:
        with log.open("rb") as file:
            status = os.fstat(file.fileno())
            # After the clock is set back, an old entry lies in the future.
            if not since <= status.st_mtime <= time.time() + _SKEW_SECONDS:
                return ""
            file.seek(max(0, status.st_size - _TAIL_BYTES))
            return file.read().rstrip(b"\n").rpartition(b"\n")[2].decode(errors="replace")
    except OSError:
        return ""


def committed_files(root: Path) -> dict[str, tuple[int, str]] | None:
    """The mode and object id of each file in HEAD; None where there is no HEAD."""
    try:
        listing = os.fsdecode(workspace_git(root, "ls-tree", "-r", "-z", "HEAD"))
    except GitError:
        return None
    entries = (line.partition("\t") for line in listing.split("\0") if line)
    return {path: (int(details[:6], 8), details.rpartition(" ")[2]) for details, _, path in entries}


def is_object(object_id: str, content: bytes) -> bool:
    """Whether git would store `content` under this id, with or without converting its line endings."""
    algorithm = "sha1" if len(object_id) == 40 else "sha256"
    return any(
        hashlib.new(algorithm, b"blob %d\0%b" % (len(form), form), usedforsecurity=False).hexdigest() == object_id
        for form in (content, content.replace(b"\r\n", b"\n"))
    )
