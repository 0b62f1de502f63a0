"""Grouping edits into hunks with their context."""

from collections.abc import Sequence
from typing import NamedTuple

from diffwalker.content.edits import Edit

CONTEXT_LINES = 3


class Hunk(NamedTuple):
    """Edits that are shown together, and the lines that they span with their context."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int
    edits: list[Edit]


def group_edits(edits: Sequence[Edit], old_length: int, context: int) -> list[Hunk]:
    groups: list[list[Edit]] = []
    for edit in edits:
        if groups and edit.old_start - groups[-1][-1].old_end <= 2 * context:
            groups[-1].append(edit)
        else:
            groups.append([edit])
    hunks = []
    for group in groups:
        first, last = group[0], group[-1]
        lead, tail = min(context, first.old_start), min(context, old_length - last.old_end)
        hunks.append(
            Hunk(first.old_start - lead, last.old_end + tail, first.new_start - lead, last.new_end + tail, group)
        )
    return hunks
