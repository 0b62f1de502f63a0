"""The path heads in memory, and the one place where they and the journal move forward together."""

import asyncio
import logging
import os
import time
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from diffwalker.errors import WalkError
from diffwalker.git import GitError
from diffwalker.model.changes import Batch, Change, Head, Version
from diffwalker.recorder.attribution import Attributor, Sighting, by_room
from diffwalker.recorder.batcher import Dirty, Moment
from diffwalker.recorder.rows import measured_rows, plain_rows, remeasured_rows
from diffwalker.store.journal import Journal
from diffwalker.store.journal_writer import JournalWriter, NewBatch, Progress
from diffwalker.workspace.commits import IndexState, head_commit, head_move_since, index_state
from diffwalker.workspace.reading import Snapshot

log = logging.getLogger(__name__)

_HEARD_LATE_SECONDS = 0.25

_HEAD_FOLLOWS_SECONDS = 5.0


class WorkspaceGoneError(WalkError):
    def __init__(self, root: Path) -> None:
        super().__init__(
            f"{root} was deleted or moved. Its journal is whole.",
            "`walk --resume` with that path reviews it, and records again if the folder is back.",
        )


class BatchWriter:
    def __init__(self, root: Path, journal: Journal, journal_writer: JournalWriter, attributor: Attributor) -> None:
        self._root = root
        self._journal = journal
        self._journal_writer = journal_writer
        self._attributor = attributor
        self._late_moves = LateMoves(root)
        # Held open, the folder's inode cannot be given to a new folder of the same name.
        self._anchor = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
        self.heads: dict[str, Head] = {}
        self.files = 0
        self._skipped = 0
        self.swept = attributor.now()  # Whatever differed from the heads before this has been found.
        self._observed = self.swept  # The same, but also journaled: where a resumed session takes up.
        self.has_unmeasured = True

    def close(self) -> None:
        os.close(self._anchor)

    def check_workspace(self) -> None:
        try:
            if os.path.samestat(os.stat(self._root), os.fstat(self._anchor)):
                return
        except OSError:
            pass
        raise WorkspaceGoneError(self._root)

    @property
    def totals(self) -> tuple[int, int]:
        return self.files, self._skipped

    def stored_digests(self, paths: Iterable[str]) -> set[str]:
        return {version.sha256 for path in paths if (version := self.version(path)) and version.stored}

    def follows(self, path: str) -> bool:
        return path in self.heads and not self.heads[path].ignored

    def version(self, path: str) -> Version | None:
        head = self.heads.get(path)
        return head.version if head else None

    def observe(self, swept: Moment, caught_up: bool) -> None:
        self.swept = swept
        if caught_up:
            self._observed = swept

    async def resume(self) -> None:
        await self._journal_writer.note_resumed()
        self._advance(await self._journal.heads())
        if observed := await self._journal.last_observed():
            self.swept = self._observed = Moment(*observed)

    async def write_baseline(self, heads: Mapping[str, Head]) -> None:
        flushed = asyncio.create_task(self._make_durable(heads))
        try:
            git_head = await asyncio.to_thread(head_commit, self._root)
            await self._journal_writer.write_baseline(self._progress(heads), git_head, flushed)
        finally:
            flushed.cancel()  # Which also keeps asyncio from logging a second failure.
        self._advance(heads)

    async def write_heads(self, heads: Mapping[str, Head | None]) -> None:
        """For heads that moved with no change to show. With none, it saves how far we have observed."""
        await self._make_durable(heads)
        await self._journal_writer.write(self._progress(heads))
        self._advance(heads)

    async def record(self, found: Mapping[str, tuple[Dirty, Snapshot]], unsettled: Collection[str]) -> list[Change]:
        """Journal one batch of readings, which are either all recovered or all not."""
        heads = {path: self._next_head(path, reading) for path, (_, reading) in found.items()}
        heads = {path: head for path, head in heads.items() if head != self.heads.get(path)}
        if not heads:
            return []
        closed = self._attributor.now()
        earliest = min((found[path][0] for path in heads), key=lambda dirty: dirty.since.at)
        opened_at = min(earliest.since.at, closed.at)  # The clock may have been set back.
        batch = Batch(0, opened_at, closed.at, "reconcile" if earliest.recovered else "fs_watch")
        # Git moves HEAD after it has written the files, so an earlier move cannot be what is behind them.
        began_at = min(_own_time(*found[path]) or found[path][0].since.at - _HEARD_LATE_SECONDS for path in heads)
        index = index_state(self._root)
        rows, measured = await asyncio.to_thread(self._rows, batch, began_at, heads, unsettled)
        if not rows:
            await self.write_heads(heads)
            return []
        await asyncio.gather(self._make_durable(heads), self._attributor.hear_hooks())
        verdicts = {
            since: by_room(since.room, closed.room, earliest.recovered)
            for since in {d.since for d, _ in found.values()}
        }
        credited = self._attributor.credit(
            [(_sighting(row, *found[row.path]), verdicts[found[row.path][0].since]) for row in rows]
        )
        rows = [row._replace(attribution=each.attribution) for row, each in zip(rows, credited, strict=True)]
        new = NewBatch(rows, verdicts[earliest.since], earliest.since.room, closed.room, measured)
        last_seq = await self._journal_writer.write(self._progress(heads), new)
        self._advance(heads)
        self._attributor.remember(last_seq - len(rows) + 1, credited)
        self.has_unmeasured |= not measured
        if rows[0].batch.head_move is None:
            self._late_moves.expect(last_seq, began_at, index)
        return rows

    async def revise(self) -> bool:
        """Add to recent rows what has become known since: who made them, and which git command."""
        await self._attributor.hear_hooks()
        if sharper := self._attributor.revised_attributions():
            await self._journal_writer.sharpen(sharper)
        if moves := self._late_moves.found():
            await self._journal_writer.name_moves(moves)
        return bool(sharper or moves)

    async def measure_late(self) -> None:
        """Raises `GitError` while git still fails."""
        self.has_unmeasured = False  # First, because a batch that is recorded meanwhile may set it again.
        try:
            while rows := await self._journal.unmeasured():
                await self._journal_writer.fill_in(await asyncio.to_thread(remeasured_rows, self._journal.blobs, rows))
        except GitError:
            self.has_unmeasured = True
            raise

    def _rows(
        self, batch: Batch, began_at: float, heads: Mapping[str, Head | None], unsettled: Collection[str]
    ) -> tuple[list[Change], bool]:
        batch = batch._replace(head_move=head_move_since(self._root, began_at))
        return measured_rows(self._journal.blobs, plain_rows(batch, self.heads, heads, unsettled))

    def _next_head(self, path: str, reading: Snapshot) -> Head | None:
        """A file that we cannot read has not thereby changed. With no stamp, every reconciliation tries it again."""
        if reading.outcome != "unreadable":
            return reading.head
        return Head(self.version(path), None)

    async def _make_durable(self, heads: Mapping[str, Head | None]) -> None:
        self.check_workspace()  # Or a moved workspace would be journaled as the deletion of every file.
        digests = {
            head.version.sha256
            for path, head in heads.items()
            if head and head.version and head.version.stored and head.version != self.version(path)
        }
        if digests:
            await asyncio.to_thread(self._journal.blobs.sync, digests)

    def _totals_after(self, heads: Mapping[str, Head | None]) -> tuple[int, int]:
        files, skipped = self.totals
        for path, new in heads.items():
            for head, step in ((self.heads.get(path), -1), (new, 1)):
                if head and not head.ignored:
                    files += step
                    skipped += step * (head.version is None)
        return files, skipped

    def _progress(self, heads: Mapping[str, Head | None]) -> Progress:
        for path, head in heads.items():
            if head and head.version is None and (path not in self.heads or self.version(path)):
                log.info("Skipping %r: it is unreadable, or larger than max_track_bytes", path)
        return Progress(heads, *self._totals_after(heads), *self._observed)

    def _advance(self, heads: Mapping[str, Head | None]) -> None:
        self.files, self._skipped = self._totals_after(heads)
        for path, head in heads.items():
            if head is None:
                self.heads.pop(path, None)
            else:
                self.heads[path] = head


def _sighting(row: Change, dirty: Dirty, reading: Snapshot) -> Sighting:
    paths = (row.path, row.rename_from) if row.rename_from else (row.path,)
    return Sighting(paths, dirty.since.at, _own_time(dirty, reading) or dirty.noticed_at, dirty.recovered)


def _own_time(dirty: Dirty, reading: Snapshot) -> float | None:
    """More exact than an event's time, but a deleted file has none and one moved with its folder has an old one."""
    at = reading.changed_at
    return at if at is not None and at > dirty.since.at - 2 else None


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
