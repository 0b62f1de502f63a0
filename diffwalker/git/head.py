"""What git has to say about the workspace's HEAD: where it moved, and what it holds. Blocking."""

import hashlib
import logging
import os
import re
import time
from pathlib import Path
from typing import NamedTuple

from diffwalker.git.checkout import Checkout
from diffwalker.git.merge_base import files_of
from diffwalker.git.runner import GitError, workspace_git

log = logging.getLogger(__name__)

_TAIL_BYTES = 4096
_SKEW_SECONDS = 2.0


class IndexState(NamedTuple):
    """Whether git is writing its index, and when it last did."""

    locked: bool = False
    written_at: float = 0.0


def index_state(root: Path) -> IndexState:
    if (checkout := Checkout.at(root)) is None:
        return IndexState()
    locked = os.path.lexists(checkout.git_dir / "index.lock")
    try:
        return IndexState(locked, os.stat(checkout.git_dir / "index").st_ctime)
    except OSError:  # Nothing has been added yet.
        return IndexState(locked)


def head_commit(root: Path) -> str | None:
    try:
        return workspace_git(root, "rev-parse", "--verify", "--quiet", "HEAD").decode().strip()
    except GitError as error:
        log.info("%s has no HEAD: %s", root, error.cause)
        return None


def head_move_since(root: Path, since: float) -> str | None:
    """Words for the git command that has just rewritten the work tree, if one has."""
    checkout = Checkout.at(root)
    if checkout is None:
        return None
    move, stayed = _last_move(root, checkout.git_dir, "HEAD", since)
    if not move or move.startswith("commit") or (stayed and move.startswith("checkout")):
        return None  # Neither a commit nor a new branch rewrites anything.
    if move == "reset: moving to HEAD" and _last_move(root, checkout.common_dir, "refs/stash", since - 2)[0]:
        return "stash"
    move = re.sub(r"\b([0-9a-f]{7})[0-9a-f]{33,}\b", r"\1", move)
    return re.sub(r"^checkout: moving from (\S+) to (\S+)$", r"checkout \1 → \2", move)


def _last_move(root: Path, git_dir: Path, ref: str, since: float) -> tuple[str, bool]:
    """The message of a ref's last log entry if that is recent, and whether the ref stayed on its commit."""
    try:
        if _was_written_since(git_dir / "reftable" / "tables.list", since):
            return _last_move_by_git(root, ref, since)
        if not _was_written_since(git_dir / "logs" / ref, since):
            return "", False
        with (git_dir / "logs" / ref).open("rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL_BYTES))
            line = file.read().rstrip(b"\n").rpartition(b"\n")[2].decode(errors="replace")
    except (OSError, GitError) as error:
        log.info("Cannot read the log of %s: %s", ref, error)
        return "", False
    details, _, message = line.partition("\t")
    return message, len(set(details.split(" ")[:2])) == 1


def _last_move_by_git(root: Path, ref: str, since: float) -> tuple[str, bool]:
    """The same for a reftable repository, whose logs only git can read."""
    options = ("--walk-reflogs", "--max-count=2", "--no-show-signature", "--date=unix", "--format=%H %gd %gs")
    entries = re.findall(
        r"^(\w+) \S*@\{(\d+)\} (.*)$", os.fsdecode(workspace_git(root, "log", *options, ref, "--")), re.M
    )
    if not entries or int(entries[0][1]) < int(since):
        return "", False
    return entries[0][2], len(entries) == 2 and entries[0][0] == entries[1][0]


def _was_written_since(path: Path, since: float) -> bool:
    # After the clock is set back, an old file lies in the future.
    return path.exists() and since <= path.stat().st_mtime <= time.time() + _SKEW_SECONDS


def committed_files(root: Path) -> dict[str, tuple[int, str]] | None:
    """The mode and object id of each file in HEAD; None where there is no HEAD."""
    try:
        return dict(files_of(root, "HEAD"))
    except GitError as error:
        log.info("%s has no HEAD: %s", root, error.cause)
        return None


def is_object(object_id: str, content: bytes) -> bool:
    """Whether git would store `content` under this id, with or without converting its line endings."""
    algorithm = "sha1" if len(object_id) == 40 else "sha256"
    return any(
        hashlib.new(algorithm, b"blob %d\0%b" % (len(form), form), usedforsecurity=False).hexdigest() == object_id
        for form in (content, content.replace(b"\r\n", b"\n"))
    )
