"""The search for the first bad change: by whole batches first, since a part of one need not have worked."""

from collections.abc import Sequence
from itertools import groupby
from typing import Literal

from diffwalker.model.changes import Change

Verdict = Literal["good", "bad", "skip"]


class Bisection:
    """`changes` are those after a good state, up to and with a bad one. Ask for `next_seq`, and `tell` its verdict."""

    def __init__(self, changes: Sequence[Change]) -> None:
        self.suspects = list(changes)  # The last is always known to be bad.
        self._skipped: set[int] = set()
        self._batch_ends = {list(batch)[-1].seq for _, batch in groupby(changes, key=lambda change: change.batch.id)}

    def next_seq(self) -> int | None:
        """The change after which to try next, or None when no try can narrow the suspects."""
        untried = [change.seq for change in self.suspects[:-1] if change.seq not in self._skipped]
        choices = [seq for seq in untried if seq in self._batch_ends] or untried
        return choices[len(choices) // 2] if choices else None

    def tell(self, seq: int, verdict: Verdict) -> None:
        if verdict == "skip":
            self._skipped.add(seq)
        elif verdict == "good":
            self.suspects = [change for change in self.suspects if change.seq > seq]
        else:
            self.suspects = [change for change in self.suspects if change.seq <= seq]
