"""Marking changes and hunks as reviewed."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import takewhile

from diffwalker.history.changeset import Delta
from diffwalker.history.timeline import Timeline
from diffwalker.model.notes import DISMISSED_FLAG, Mark
from diffwalker.store.marks import MarkStore
from diffwalker.store.notes import NoteStore


class Marks(MarkStore):
    """A session's reviewed marks. Each way of setting them returns the marks that it replaced, to take it back by."""

    def __init__(self, notes: NoteStore, timeline: Timeline) -> None:
        super().__init__(notes)
        self._timeline = timeline

    async def set_reviewed(self, deltas: Sequence[Delta], reviewed: bool, turn: int | None = None) -> dict[str, Mark]:
        """Mark or unmark just the changes behind some deltas, which with `turn` are only that turn's."""
        old, new = await self.all(), {}
        for path, changes in (await self._timeline.changes_behind(deltas, turn)).items():
            behind = {seq for seq in changes if changes[seq]}
            marked = {seq for seq in changes if old.get(path, Mark()).has_change(seq)}
            mark = _mark_of(sorted(changes), marked | behind if reviewed else marked - behind)
            dismissed = {part for part in old.get(path, Mark()).parts if part.startswith(DISMISSED_FLAG)}
            new[path] = mark._replace(parts=mark.parts | dismissed)
        return await self._replace(new)

    async def set_edits(self, path: str, keys: Iterable[str], reviewed: bool) -> dict[str, Mark]:
        """Mark or unmark single edits of a file whose changes are not all reviewed."""
        mark = (await self.all()).get(path, Mark())
        parts = mark.parts.union(keys) if reviewed else mark.parts.difference(keys)
        return await self._replace({path: mark._replace(parts=parts)})

    async def _replace(self, marks: Mapping[str, Mark]) -> dict[str, Mark]:
        old = await self.all()
        replaced = {path: old.get(path, Mark()) for path, mark in marks.items() if mark != old.get(path, Mark())}
        await self.set({path: marks[path] for path in replaced})
        return replaced


def _mark_of(changes: Sequence[int], reviewed: Collection[int]) -> Mark:
    """The mark of a file that has these changes, oldest first, of which those are reviewed."""
    seq = max(takewhile(reviewed.__contains__, changes), default=0)
    return Mark(seq, frozenset(str(change) for change in reviewed if change > seq))
