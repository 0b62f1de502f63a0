"""Narrowing a page to the diffs that match a search. A page is built anew at every change, so results are kept."""

import time
from collections.abc import AsyncIterator
from typing import NamedTuple

from diffwalker.history.changeset import Delta
from diffwalker.history.search import MOST_HITS, Progress, pattern_for
from diffwalker.session.session import Session

_SECONDS_PER_REQUEST = 2.0
_DELTAS_PER_STEP = 200

_Identity = tuple[object, ...]


class Found(NamedTuple):
    """The diffs with a match, and the number of matching lines. Unless it `is_whole`, the search was cut short."""

    deltas: list[Delta]
    lines: int
    searched: int
    is_whole: bool


class Matches:
    """The results of the latest search in one session."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._search = ("", False)
        self._lines: dict[_Identity, int] = {}

    async def find(self, pages: AsyncIterator[list[Delta]], query: str, ignore_whitespace: bool) -> Found:
        """The diffs that match. Asked again, it goes on from where time ran out. A bad or slow pattern raises."""
        pattern = pattern_for(query)
        if self._search != (query, ignore_whitespace):
            self._search, self._lines = (query, ignore_whitespace), {}
        known, deadline = self._lines, time.monotonic() + _SECONDS_PER_REQUEST
        matching: list[Delta] = []
        lines = searched = 0
        async for page in pages:
            for start in range(0, len(page), _DELTAS_PER_STEP):
                if lines >= MOST_HITS or time.monotonic() > deadline:
                    return Found(matching, lines, searched, is_whole=False)
                step = page[start : start + _DELTAS_PER_STEP]
                new = [delta for delta in step if _identity(delta) not in known]
                counted = dict.fromkeys(map(_identity, new), 0)
                async for hits in self._session.search(one_page(new), pattern, Progress(), ignore_whitespace):
                    for hit in hits:
                        counted[_identity(hit.delta)] += 1
                known.update(counted)
                matching += [delta for delta in step if known[_identity(delta)]]
                lines += sum(known[_identity(delta)] for delta in step)
                searched += len(step)
        return Found(matching, lines, searched, is_whole=True)


async def one_page(deltas: list[Delta]) -> AsyncIterator[list[Delta]]:
    yield deltas


def _identity(delta: Delta) -> _Identity:
    return delta.last.seq, delta.path, delta.before
