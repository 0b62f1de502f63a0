"""Naming the git command behind a batch that closed before HEAD had moved.

Git rewrites the files, then the index, then HEAD, and in a large checkout the steps can be seconds apart.
"""

import time
from pathlib import Path
from typing import NamedTuple

from diffwalker.workspace.commits import IndexState, head_move_since, index_state

_HEAD_FOLLOWS_SECONDS = 5.0


class _Unnamed(NamedTuple):
    last_seq: int
    began_at: float
    index_then: IndexState


class LateMoves:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._unnamed: list[_Unnamed] = []
        self._give_up_at = 0.0

    def expect(self, last_seq: int, began_at: float, index: IndexState) -> None:
        """`index` is how it stood when the batch closed, which tells whether git was at work."""
        if index.locked or index.written_at >= began_at:
            self._unnamed.append(_Unnamed(last_seq, began_at, index))
            self._give_up_at = time.monotonic() + _HEAD_FOLLOWS_SECONDS

    def found(self) -> dict[int, str]:
        """The moves that have happened since, by the last change of their batch."""
        if not self._unnamed:
            return {}
        index = index_state(self._root)
        if index.locked:
            self._give_up_at = time.monotonic() + _HEAD_FOLLOWS_SECONDS
            return {}
        move = head_move_since(self._root, self._unnamed[-1].began_at)
        # An index that was finished then and has been written again belonged to another command, such as `git add`.
        unnamed = [batch for batch in self._unnamed if batch.index_then.locked or batch.index_then == index]
        self._unnamed = unnamed if move is None and time.monotonic() < self._give_up_at else []
        return {batch.last_seq: move for batch in unnamed} if move else {}
