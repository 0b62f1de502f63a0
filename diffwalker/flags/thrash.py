"""Flags for lines that are changed back and forth."""

from collections.abc import Iterable
from typing import NamedTuple

from diffwalker.content.document import Document
from diffwalker.flags.flag import Flag, subject
from diffwalker.flags.source import tokens
from diffwalker.model.changes import Side

_LEAST_FLIPS = 3
_NOTHING = hash(())
_MOST_EDITS = 20  # A change with more is a rewrite, and not worth the memory.


class Swap(NamedTuple):
    """An edit, by the hashes of the text that it removed and the text that it added."""

    removed: int
    added: int
    side: Side
    line: int


def swaps_of(document: Document) -> list[Swap]:
    if len(document.edits) > _MOST_EDITS:
        return []
    swaps = []
    for edit in document.edits:
        removed = hash(tokens("".join(document.old[edit.old_start : edit.old_end])))
        added = hash(tokens("".join(document.new[edit.new_start : edit.new_end])))
        if removed != added:
            side: Side = "after" if edit.new_lines else "before"
            swaps.append(Swap(removed, added, side, edit.lines(side).start + 1))
    return swaps


def thrash_flags(path: str, changes: Iterable[tuple[int, Iterable[Swap]]]) -> dict[int, Flag]:
    """From the swaps of each change of a file, oldest first: a flag for the change that last flipped some lines."""
    runs: dict[tuple[int, int], list[tuple[int, Swap]]] = {}
    for seq, swaps in changes:
        # All are looked up before any is stored, or two lines that trade places would count as two flips.
        continued = [(swap, runs.pop((swap.added, swap.removed), [])) for swap in swaps]
        for swap, run in continued:
            runs[swap.removed, swap.added] = [*run, (seq, swap)]
    flags = {}
    for run in sorted(runs.values(), key=len):
        first, (last, swap) = run[0][0], run[-1]
        # Lines that are written, lost and put back have flipped three times too, and that is no thrash.
        if len(run) >= (_LEAST_FLIPS + 1 if _NOTHING in (swap.removed, swap.added) else _LEAST_FLIPS):
            detail = f"Changed back and forth {len(run)} times since change {first}"
            flags[last] = Flag("thrash", path, swap.side, swap.line, detail, subject("thrash", path, str(first)))
    return flags
