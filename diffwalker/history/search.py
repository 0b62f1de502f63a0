"""Finding text among the added and removed lines of many diffs."""

import asyncio
import re
from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple

from diffwalker.diffs.document import Document
from diffwalker.diffs.edits import line_edits, readable
from diffwalker.history.changeset import Delta
from diffwalker.model.changes import Side, comparable
from diffwalker.store.blobs import Blobs
from diffwalker.text import decode

MOST_HITS = 10_000
_BYTES_PER_STEP = 2 * 1024 * 1024
_DELTAS_PER_STEP = 200


class Hit(NamedTuple):
    delta: Delta
    side: Side
    line: int


def pattern_for(query: str) -> re.Pattern[str]:
    """Plain text. Case matters only if the query has a capital."""
    return re.compile(re.escape(query), re.NOFLAG if query != query.lower() else re.IGNORECASE)


async def search(blobs: Blobs, deltas: Sequence[Delta], pattern: re.Pattern[str]) -> AsyncIterator[list[Hit]]:
    """Hits in the order of `deltas`, a few diffs at a time."""
    step: list[Delta] = []
    size = 0
    for number, delta in enumerate(deltas, 1):
        if comparable(delta.before, delta.after):
            step.append(delta)
            size += sum(version.size for version in (delta.before, delta.after) if version)
        if size > _BYTES_PER_STEP or len(step) == _DELTAS_PER_STEP or number == len(deltas):
            yield await asyncio.to_thread(_hits, blobs, step, pattern)
            step, size = [], 0


def _hits(blobs: Blobs, deltas: list[Delta], pattern: re.Pattern[str]) -> list[Hit]:
    bodies = ((delta, blobs.read(delta.before), blobs.read(delta.after)) for delta in deltas)
    likely = [each for each in bodies if any(pattern.search(decode(body).text) for body in each[1:])]
    all_edits = line_edits((readable(old), readable(new)) for _, old, new in likely)
    hits = []
    for (delta, old, new), edits in zip(likely, all_edits, strict=True):
        document = Document.of(old, new, edits)
        for row in document.rows(0, side_by_side=False):
            hits += [Hit(delta, side, i) for side, i in row.changed_lines() if pattern.search(document.lines(side)[i])]
    return hits
