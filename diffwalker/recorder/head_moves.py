"""Naming the git command behind a batch, which moves HEAD only after it has written the files."""

import threading
import time
from dataclasses import dataclass
from pathlib import Path

from diffwalker.git.head import IndexState, head_move_since, index_state

_HEAD_FOLLOWS_SECONDS = 5.0


@dataclass(frozen=True)
class GitActivity:
    """What git had done by the close of a batch whose first write `began_at` some time."""

    began_at: float
    index: IndexState
    head_move: str | None


def git_activity(root: Path, began_at: float) -> GitActivity:
    """Blocking."""
    return GitActivity(began_at, index_state(root), head_move_since(root, began_at))


class LateMoves:
    """The batches that were journaled while git was still at work, and wait for HEAD to move."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._unnamed: dict[int, GitActivity] = {}  # By the last change of each batch.
        self._give_up_at = 0.0
        self._lock = threading.Lock()

    def expect(self, last_seq: int, git: GitActivity) -> None:
        if git.head_move is None and (git.index.locked or git.index.written_at >= git.began_at):
            with self._lock:
                self._unnamed[last_seq] = git
                self._give_up_at = time.monotonic() + _HEAD_FOLLOWS_SECONDS

    def found(self) -> dict[int, str]:
        """The moves that have happened since, by the last change of their batch. Blocking."""
        with self._lock:
            unnamed = dict(self._unnamed)
        if not unnamed:
            return {}
        now = git_activity(self._root, max(git.began_at for git in unnamed.values()))
        # An index that was finished then and has been written again belonged to another command, such as `git add`.
        same_command = {seq for seq, git in unnamed.items() if git.index.locked or git.index == now.index}
        with self._lock:
            if now.index.locked:
                self._give_up_at = time.monotonic() + _HEAD_FOLLOWS_SECONDS
                return {}
            keep_waiting = now.head_move is None and time.monotonic() < self._give_up_at
            for seq in unnamed:
                if not keep_waiting or seq not in same_command:
                    del self._unnamed[seq]
        return dict.fromkeys(same_command, now.head_move) if now.head_move else {}
