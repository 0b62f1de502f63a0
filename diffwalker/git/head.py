"""What git has to say about the workspace's HEAD: where it moved, and what it holds. Blocking."""

import hashlib
import logging
import os
import re
import time
from pathlib import Path
from typing import NamedTuple

from diffwalker.git.checkout import Checkout
from diffwalker.git.merge_base import files_of, merge_base
from diffwalker.git.runner import GitError, workspace_git

log = logging.getLogger(__name__)

_MOST_ENTRIES = 500
_LOGS = ("logs/HEAD", "reftable/tables.list")  # A repository has one or the other.
# The tree that the last merge wrote to the work tree, conflict markers included. Git 2.34 began to keep it.
_MERGE_RESULT = "AUTO_MERGE"
_UNFINISHED = ("MERGE_HEAD", "REBASE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")
# The commands that write files as they move HEAD. What `rebase --continue` commits was there already.
_WRITES_FILES = re.compile(r"(checkout|rebase|merge|pull|cherry-pick|revert|am|reset)\b(?![^:]*\(continue\))")
_STASH_SECONDS = 2


class IndexState(NamedTuple):
    """Whether git is writing its index, and when it last did."""

    locked: bool = False
    written_at: float = 0.0


class Move(NamedTuple):
    """Something that git did, by the time `at`.

    If it brought content from commits into the work tree, that went from the commit or tree `old` to `new`.
    `words` name the command, unless it rewrites no file or left HEAD where it was.
    """

    at: float
    message: str
    words: str | None = None
    old: str | None = None
    new: str | None = None
    is_unfinished: bool = False  # A merge that waits to be committed.

    @property
    def is_commit(self) -> bool:
        return self.message.startswith("commit")

    @property
    def is_merge_result(self) -> bool:
        """Whether it is a merge that is not committed, or a stash that was applied."""
        return self.message == _MERGE_RESULT

    @property
    def may_keep_files(self) -> bool:
        """Whether the files may have stayed as they were. The log does not say if a reset was a hard one."""
        return self.message.startswith("reset")


class LogEntry(NamedTuple):
    """The commit that a ref came to, in which second since the epoch, and git's words for how."""

    commit: str
    second: int
    message: str


class HeadLog:
    """Follows what git does in a folder that may become a checkout, or stop being one."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._checkout: Checkout | None = None
        self._written: dict[str, float] = {}  # The times of git's files.
        self._entries: list[LogEntry] | None = None  # Newest first.
        self._looked_at = 0.0
        self._merge_result: str | None = None
        self._is_unfinished = False

    def index_state(self) -> IndexState:
        if self._checkout is None:
            return IndexState()
        locked = os.path.lexists(self._checkout.git_dir / "index.lock")
        try:
            return IndexState(locked, os.stat(self._checkout.git_dir / "index").st_ctime)
        except OSError:  # Nothing has been added yet.
            return IndexState(locked)

    def news(self, since: float = 0.0) -> list[Move]:
        """What git has done since the last call, oldest first. The first call goes back to `since`."""
        looked_at, self._looked_at = self._looked_at, time.time()
        written = self._times()
        if written == self._written:
            self._entries = self._entries or []
            return []
        try:
            moves = self._moves(written, looked_at or since)
        except GitError as error:
            log.info("Cannot tell what git has done: %s", error)
            moves = []
        self._written = written
        return moves

    def _times(self) -> dict[str, float]:
        # Finding the checkout costs more than the rest, so it is done only while there is no log to see.
        if self._written.keys().isdisjoint(_LOGS):
            self._checkout = Checkout.at(self._root)
        times = {}
        for name in (*_LOGS, _MERGE_RESULT, *_UNFINISHED) if self._checkout else ():
            try:
                times[name] = os.stat(f"{self._checkout and self._checkout.git_dir}/{name}").st_mtime
            except OSError:
                continue
        return times

    def _moves(self, written: dict[str, float], since: float) -> list[Move]:
        logged_at = max(written.get(name, 0.0) for name in _LOGS)
        known, entries = self._entries, reflog(self._root) if logged_at else []
        self._entries = entries
        if known is None:
            count = sum(min(entry.second + 1, logged_at) > since for entry in entries)
        else:
            count = _count_new(known, entries)
        moves = []
        for index in reversed(range(count)):
            # The log counts whole seconds, and gives whatever date the committer was told to use.
            at = min(max(entries[index].second + 1, since), logged_at) if index else logged_at
            moves.append(self._move(entries[index], entries[index + 1].commit if entries[index + 1 :] else None, at))
        merged_at = written.get(_MERGE_RESULT, written.get(_LOGS[1], 0.0))
        result = _object_id(self._root, _MERGE_RESULT) if merged_at else None
        is_new = result != self._merge_result or written.get(_MERGE_RESULT) != self._written.get(_MERGE_RESULT)
        is_latest = merged_at >= logged_at
        self._is_unfinished = is_latest and not written.keys().isdisjoint(_UNFINISHED)
        if result and entries and is_new and is_latest and (known is not None or merged_at > since):
            moves.append(Move(merged_at, _MERGE_RESULT, None, entries[0].commit, result, self._is_unfinished))
        self._merge_result = result
        return moves

    def _move(self, entry: LogEntry, old: str | None, at: float) -> Move:
        message, new = entry.message, entry.commit
        gives_up_merge, self._is_unfinished = self._is_unfinished and self._merge_result, False
        if not _WRITES_FILES.match(message) or (old == new and message.startswith("checkout")):
            return Move(at, message)
        words = re.sub(r"\b([0-9a-f]{7})[0-9a-f]{33,}\b", r"\1", message)
        words = re.sub(r"^checkout: moving from (\S+) to (\S+)$", r"checkout \1 → \2", words)
        words = re.sub(r" \((?!abort)\w+\): .*", "", words)  # The steps of a rebase are one command.
        if gives_up_merge:
            return Move(at, message, words, self._merge_result, new)
        if message == "reset: moving to HEAD":
            stashes = reflog(self._root, "refs/stash")
            return Move(
                at, message, "stash" if stashes and stashes[0].second >= entry.second - _STASH_SECONDS else words
            )
        # A reset to an earlier commit throws work away, which is the act of whoever ran it.
        if old is None or old == new or (message.startswith("reset") and merge_base(self._root, old, new) == new):
            return Move(at, message, words)
        return Move(at, message, words, old, new)


def reflog(root: Path, ref: str = "HEAD", most: int = _MOST_ENTRIES) -> list[LogEntry]:
    """A ref's latest moves, newest first. One that does not exist has none."""
    options = ("--walk-reflogs", f"--max-count={most}", "--date=unix", "--format=%H %gd %gs")
    listing = workspace_git(root, "log", *options, "--no-show-signature", ref, "--", accept=(0, 128))
    found = re.findall(r"^(\w+) \S*@\{(\d+)\} (.*)$", listing.decode(errors="replace"), re.M)
    return [LogEntry(commit, int(second), message) for commit, second, message in found]


def _count_new(known: list[LogEntry], entries: list[LogEntry]) -> int:
    """How many entries stand before those that we knew. Entries repeat, and `git gc` removes some."""
    if len(entries) < _MOST_ENTRIES and entries[len(entries) - len(known) :] == known:
        return len(entries) - len(known)
    for count in range(len(entries)):
        if entries[count : count + 10] == known[:10]:
            return count
    return entries.index(known[0]) if known and known[0] in entries else int(not known) * len(entries)


def _object_id(root: Path, name: str) -> str | None:
    return workspace_git(root, "rev-parse", "--verify", "--quiet", name, accept=(0, 1)).decode().strip() or None


def head_commit(root: Path) -> str | None:
    try:
        return _object_id(root, "HEAD")
    except GitError as error:
        log.info("%s has no HEAD: %s", root, error.cause)
        return None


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
