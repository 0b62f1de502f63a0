"""Journaling file states: the path heads in memory, the states that wait, and the order in which they are written."""

import asyncio
import logging
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from functools import cache, partial
from itertools import count
from pathlib import Path

from diffwalker.base.errors import WalkError
from diffwalker.base.scheduler import for_recording, in_background, start_for_recording
from diffwalker.files.classify import Classifier
from diffwalker.files.ignoring import parent_of
from diffwalker.files.reading import born_at, last_change_around
from diffwalker.git.head import head_commit
from diffwalker.git.runner import GitError
from diffwalker.model.changes import GIT, NOBODY, Batch, Change, Head, Version
from diffwalker.recorder.attribution import Attributed, Attributor
from diffwalker.recorder.batcher import Moment
from diffwalker.recorder.evidence import by_room
from diffwalker.recorder.file_states import FileState, may_have_been_elsewhere, sighting_of, split_by_git, transition_of
from diffwalker.recorder.git_changes import GitActivity, GitChanges
from diffwalker.recorder.heads import Heads
from diffwalker.recorder.rows import (
    counted_rows,
    plain_rows,
    remeasured_rows,
    renamed_rows,
    rows_with_layout,
    with_measure,
)
from diffwalker.store.journal import Journal
from diffwalker.store.journal_writer import JournalWriter, NewBatch, Progress

log = logging.getLogger(__name__)

_FEW_ROWS = 50
_ROWS_PER_BATCH = 1000  # More are journaled as several batches, between which other batches get their turn.
_RENAME_WAIT_SECONDS = 0.3  # How long a state waits for the one before it, which may be half of a rename.
_LAYOUT_SECONDS = 0.03  # How long a few rows wait to learn whether they are formatting only.
_TAKEN_WAIT_SECONDS = 3.0  # How long a batch waits for another that is journaling the states before its own.
_MANY_DELETIONS = 100
_REMOVAL_PAUSE_SECONDS = 1.5  # Longer than a batch stays open.
_MOST_REMOVAL_PAUSES = 10
_NO_BATCH = Batch(0, 0, 0, "fs_watch")


class WorkspaceGoneError(WalkError):
    """The watched folder is no longer there."""

    def __init__(self, root: Path) -> None:
        super().__init__(
            f"{root} was deleted or moved. Its journal is whole.",
            "`walk --resume` with that path reviews it, and records again if the folder is back.",
        )


class BatchWriter:
    """Journals batches, several at once. The states of one path are always written in the order they were added."""

    def __init__(
        self,
        root: Path,
        journal: Journal,
        journal_writer: JournalWriter,
        attributor: Attributor,
        classifier: Classifier,
        on_write: Callable[[], None],
    ) -> None:
        self._root = root
        self._journal = journal
        self._journal_writer = journal_writer
        self._attributor = attributor
        self._on_write = on_write
        self.git = GitChanges(root, classifier, journal.blobs)
        self._root_descriptor: int | None = None
        self._is_linked_worktree = False
        self.heads = Heads()  # As last read, which may be ahead of the journal.
        self._waiting: dict[str, FileState] = {}  # Each path's latest state that is not journaled yet.
        self._numbers = count()
        self.files = 0
        self._skipped = 0
        self.swept = attributor.now()  # Whatever differed from the heads before this has been found.
        self._observed = self.swept  # The same, but also journaled: where a resumed session takes up.
        self.has_unmeasured = asyncio.Event()
        self.has_replaced_large_copy = asyncio.Event()
        self._writing = asyncio.Lock()
        self._large_count = asyncio.Lock()
        self._measuring = asyncio.Lock()
        # The states that a later batch has taken out of their own, each with what is set once it is journaled.
        self._taken: dict[FileState, asyncio.Event] = {}
        self._taken_among_few: dict[FileState, asyncio.Event] = {}
        self._comparing = asyncio.Lock()
        self._being_compared: set[FileState] = set()

    def close(self) -> None:
        if self._root_descriptor is not None:
            os.close(self._root_descriptor)

    def check_workspace(self) -> None:
        """Raise if the workspace is not the folder that the first call found. Blocking."""
        try:
            if self._root_descriptor is None:
                # Held open, the folder's inode cannot be given to a new folder of the same name.
                self._root_descriptor = os.open(self._root, os.O_RDONLY | os.O_DIRECTORY)
                self._is_linked_worktree = (self._root / ".git").is_file()
            is_same = os.path.samestat(os.stat(self._root), os.fstat(self._root_descriptor))
        except (FileNotFoundError, NotADirectoryError) as error:
            raise WorkspaceGoneError(self._root) from error
        if not is_same:
            raise WorkspaceGoneError(self._root)

    @property
    def backlog(self) -> int:
        return len(self._waiting)

    def follows(self, path: str) -> bool:
        return self.heads.is_followed(path)

    def version(self, path: str) -> Version | None:
        head = self.heads.get(path)
        return head.version if head else None

    def size(self, path: str) -> int:
        version = self.version(path)
        return version.size if version else 0

    def observe(self, swept: Moment, caught_up: bool) -> None:
        """Note a sweep of the whole workspace. It is `caught_up` if the journal matched the disk."""
        self.swept = swept
        if caught_up:
            self._observed = swept

    async def resume(self) -> Moment:
        """Take up the journal's heads. Returns the last moment at which anything was recorded."""
        await self._journal_writer.note_resumed()
        async for path, head in self._journal.each_head():
            self.heads[path] = head
            self.files, self._skipped = self._totals_after([(None, head)])
        if observed := await self._journal.last_observed():
            self.swept = self._observed = Moment(*observed)
        last = await self._journal.changes_where("TRUE ORDER BY change_seq DESC LIMIT 1")
        recorded_at = max([self.swept.at, *(change.batch.closed_at for change in last)])
        await for_recording(self.git.look, recorded_at)
        self.has_unmeasured.set()
        return Moment(recorded_at, self._attributor.now().room)

    async def write_baseline(self, heads: Heads, store_bodies: Callable[[], object]) -> None:
        """Journal the first heads. Their rows are prepared while `store_bodies` runs, and committed after it."""
        stored = start_for_recording(store_bodies)
        skipped = await for_recording(heads.skipped)
        for path in skipped:
            _log_skipped(path)
        self.heads, self.files, self._skipped = heads, len(heads), len(skipped)
        await for_recording(self.check_workspace)
        await for_recording(self.git.look, self.swept.at)
        git_head = await for_recording(head_commit, self._root)
        progress = self._progress(heads, self.files, self._skipped)
        await self._journal_writer.write_baseline(progress, git_head, before_commit=stored.result)

    async def save_progress(self) -> None:
        """Journal how far we have observed."""
        async with self._writing:
            await self._journal_writer.write(self._progress({}, self.files, self._skipped))

    def add(self, state: FileState) -> FileState:
        """Make a state its path's head. The caller must `record` it."""
        path = state.path
        state.before, state.previous = self.heads.get(path), self._waiting.get(path)
        state.number = next(self._numbers)
        self._waiting[path] = state
        if state.after is None:
            self.heads.pop(path, None)
        else:
            self.heads[path] = state.after
            if state.after.version is None and (state.before is None or state.before.version):
                _log_skipped(path)
        return state

    async def record(self, states: Iterable[FileState]) -> None:
        """Journal the states of one batch, which are all recovered or all not, unless that has been done already.

        An earlier state of one of the paths is not waited for: it is taken out of its own batch and written first.
        """
        in_order = sorted(states, key=lambda state: state.number)
        latest = {state.path: state for state in in_order if not state.journaled}
        if not latest:
            return
        await self._record_earlier(latest.values())
        await self._compare_with_git(latest.values())
        await self._record_earlier(latest.values())  # The comparison may have put new ones before them.
        for bodies in {state.bodies for state in latest.values() if state.bodies}:
            await bodies.store(
                state.after for state in latest.values() if state.bodies is bodies and not state.journaled
            )
        if self._is_linked_worktree and _deletions(latest.values()) >= _MANY_DELETIONS:
            await self._wait_for_deletions_to_end()
        await self._record_in_parts(latest)

    async def measure_late(self) -> None:
        """Count the lines of the rows that were journaled without. Raises `GitError` while git fails."""
        async with self._measuring:
            self.has_unmeasured.clear()  # First, because a batch that is recorded meanwhile may set it again.
            try:
                while rows := await self._journal.unmeasured():
                    rows = await for_recording(remeasured_rows, self._journal.blobs, rows)
                    rows = await in_background(partial(rows_with_layout, self._journal.blobs, rows))
                    await self._journal_writer.fill_in(rows)
                    self._on_write()
            except (GitError, asyncio.CancelledError):
                self.has_unmeasured.set()
                raise

    async def _record_earlier(self, states: Iterable[FileState]) -> None:
        """Journal the states before these. Under load, each of many batches would otherwise prepare them again."""
        earlier = [state.previous for state in states if state.previous and not state.previous.journaled]
        if any(not state.is_edit and state.by_git is None for state in earlier):
            await asyncio.sleep(_RENAME_WAIT_SECONDS)
        # A few rows do not wait for many, which may take long.
        taken = self._taken_among_few if len(earlier) <= _FEW_ROWS else self._taken
        theirs = {taken[state] for state in earlier if state in taken}
        ours, done = [state for state in earlier if state not in taken], asyncio.Event()
        for each in (taken, self._taken):
            each.update(dict.fromkeys(ours, done))
        await self._record_mixed(ours)
        done.set()
        for state in ours:
            self._taken.pop(state, None)
            self._taken_among_few.pop(state, None)
        if theirs:
            with suppress(TimeoutError):  # Two batches can each hold a state that the other waits for.
                async with asyncio.timeout(_TAKEN_WAIT_SECONDS):
                    for event in theirs:
                        await event.wait()
            await self._record_mixed(earlier)

    async def _record_mixed(self, states: Collection[FileState]) -> None:
        await self.record(state for state in states if state.dirty.recovered)
        await self.record(state for state in states if not state.dirty.recovered)

    async def _compare_with_git(self, states: Collection[FileState]) -> None:
        """Mark the states that are git's, and put earlier ones before those that are so only in part."""
        await for_recording(self.git.look)
        concerned = [state for state in states if state in self._being_compared or self.git.has_steps(state.path)]
        if not concerned:
            return
        self._being_compared.update(concerned)
        async with self._comparing:
            due = [state for state in concerned if state.by_git is None and not state.journaled]
            transitions = {state.path: transition for state in due if (transition := transition_of(state))}
            staging = {state.path: state.bodies.staging for state in due if state.bodies}
            stages = await for_recording(self.git.stages, transitions, staging)
            for state in due:
                if not state.journaled:
                    split_by_git(state, stages.get(state.path, []))
            self._being_compared.difference_update(concerned)

    async def _wait_for_deletions_to_end(self) -> None:
        """`git worktree remove` can take seconds, and its deletions would hide the work that is to be reviewed."""
        for _ in range(_MOST_REMOVAL_PAUSES):
            before = _deletions(self._waiting.values())
            await asyncio.sleep(_REMOVAL_PAUSE_SECONDS)
            if _deletions(self._waiting.values()) <= before:
                return

    async def _record_in_parts(self, states: Mapping[str, FileState]) -> None:
        blobs = self._journal.blobs

        def prepare() -> tuple[GitActivity, list[Change], bool]:
            self.check_workspace()  # Or a moved workspace would be journaled as the deletion of every file.
            rows = _plain_rows(states.values())
            # Git moves HEAD after it has written the files, so an earlier move cannot be what is behind them.
            began_at = min(state.began_at for state in states.values())
            git = self.git.activity(began_at)
            rows, searched = renamed_rows(blobs, rows)
            self._examine([row for row in rows if not states[row.path].by_git], states, git)
            return git, [with_measure(row, states[row.path].measure) for row in rows] if searched else rows, searched

        await self._attributor.read_hooks()
        git, rows, searched = await for_recording(prepare)
        lane: AbstractAsyncContextManager[None] = nullcontext() if len(rows) <= _FEW_ROWS else self._large_count
        if len(rows) > _ROWS_PER_BATCH:
            # A file must be gone before a folder can take its name, and the other way round.
            rows.sort(key=lambda row: (row.kind != "deleted", row.kind != "renamed"))
        in_rows = {row.path for row in rows}.union(row.rename_from for row in rows if row.rename_from)
        without_rows = [state for path, state in states.items() if path not in in_rows]
        for start in range(0, max(len(rows), len(without_rows)), _ROWS_PER_BATCH):
            part, measured = rows[start : start + _ROWS_PER_BATCH], searched
            doubtful = {row.path for row in part if _may_be_layout(row, states[row.path])}
            if searched and any(row.added is None for row in part):
                async with lane:
                    part, measured = await for_recording(counted_rows, blobs, part)
            if measured and doubtful:
                part, measured = await self._with_layout(part, doubtful)
            async with self._writing:
                await self._write(part, states, without_rows[start : start + _ROWS_PER_BATCH], git, measured)

    async def _with_layout(self, rows: list[Change], doubtful: set[str]) -> tuple[list[Change], bool]:
        """The rows with those marked that are formatting only, if that is quick to tell, and whether it was."""
        if len(doubtful) <= _FEW_ROWS:
            check = partial(rows_with_layout, self._journal.blobs, [row for row in rows if row.path in doubtful])
            with suppress(TimeoutError):
                async with asyncio.timeout(_LAYOUT_SECONDS):
                    checked = {row.path: row for row in await in_background(check)}
                return [checked.get(row.path, row) for row in rows], True
        return rows, False

    def _examine(self, rows: Sequence[Change], states: Mapping[str, FileState], git: GitActivity) -> None:
        """Ask the disk and git what else there is to know of how some changes were made. Blocking."""
        folder_changed_at = cache(partial(last_change_around, str(self._root)))
        for row in rows:
            state, gone = states[row.path], states[row.rename_from or row.path]
            if gone.after is None:  # Its event may have waited to be read, and its folder tells a time too.
                gone.changed_at = min(gone.dirty.noticed_at, folder_changed_at(parent_of(gone.path)))
            if may_have_been_elsewhere(row, states):
                state.born_at = born_at(f"{self._root}/{row.path}")
        if rows and git.was_at_work and self._attributor.knows_commands:
            for path in self.git.reverted(rows, git.began_at):
                states[path].is_reverted = True

    async def _write(
        self,
        prepared: Sequence[Change],
        states: Mapping[str, FileState],
        without_rows: Sequence[FileState],
        git: GitActivity,
        measured: bool,
    ) -> None:
        """One transaction. It leaves out the states that another batch has written since the rows were prepared."""
        rows, written = [], [state for state in without_rows if not state.journaled]
        for row in prepared:
            paths = _paths_of(row)
            unwritten = [states[path] for path in paths if not states[path].journaled]
            written += unwritten
            if len(unwritten) == len(paths):
                rows.append(row)
            elif unwritten:  # Half of a rename.
                rows += _plain_rows(unwritten)
                measured = False
        if not written:
            return
        totals = self._totals_after((state.before, state.after) for state in written)
        progress = self._progress({state.path: state.after for state in written}, *totals)
        if rows:
            await self._write_rows(rows, states, progress, git, measured)
        else:
            await self._journal_writer.write(progress)
        rewritten = (state for state in without_rows if state.dirty.writes and state.is_edit and not state.journaled)
        self._attributor.remember(Attributed(sighting_of([state])) for state in rewritten)
        for state in written:
            state.journaled, state.previous = True, None
            if self._waiting[state.path] is state:
                del self._waiting[state.path]
        if not self._waiting:
            self._waiting = {}  # A dictionary never gives back the memory of a burst by itself.
        is_news = bool(rows) or totals != (self.files, self._skipped)
        self.files, self._skipped = totals
        if is_news:
            self._on_write()

    async def _write_rows(
        self, rows: list[Change], states: Mapping[str, FileState], progress: Progress, git: GitActivity, measured: bool
    ) -> None:
        shown = [states[row.path] for row in rows]
        opened = min((state.dirty.since for state in shown), key=lambda moment: moment.at)
        closed = max((state.taken for state in shown), key=lambda moment: moment.at)
        recovered = shown[0].dirty.recovered
        batch = Batch(
            id=0,
            opened_at=min(opened.at, closed.at),  # The clock may have been set back.
            closed_at=closed.at,
            source="reconcile" if recovered else "fs_watch",
            head_move=git.head_move,
            after_gap=any(state.dirty.after_gap for state in shown),
        )
        attributed = await self._attribute(rows, states)
        rows = [_with_author(row, batch, states[row.path], attributed.get(row.path)) for row in rows]
        late = (
            () if measured else {row.path for row in rows if row.added is None or _may_be_layout(row, states[row.path])}
        )
        new = NewBatch(rows, by_room(opened.room, closed.room, recovered), opened.room, closed.room, late)
        last_seq = await self._journal_writer.write(progress, new)
        for seq, row in enumerate(rows, last_seq - len(rows) + 1):
            if each := attributed.get(row.path):
                each.seq = seq
        self._attributor.remember(attributed.values())
        self.git.expect(last_seq, rows, git)
        if any(row.before and row.before.is_large_copy for row in rows):
            self.has_replaced_large_copy.set()
        if not measured:
            self.has_unmeasured.set()

    async def _attribute(self, rows: Sequence[Change], states: Mapping[str, FileState]) -> dict[str, Attributed]:
        """By path, the authors of the rows that are neither git's nor were hidden by an ignore rule."""
        attributed = {}
        for row in rows:
            state, sides = states[row.path], [states[path] for path in _paths_of(row)]
            if not all(side.by_git for side in sides) and (row.rename_from or not state.was_hidden):
                by_stick = by_room(state.dirty.since.room, state.taken.room, state.dirty.recovered)
                attributed[row.path] = Attributed(self._attributor.with_marks(sighting_of(sides)), by_stick)
        await self._attributor.attribute(list(attributed.values()))
        return attributed

    def _totals_after(self, steps: Iterable[tuple[Head | None, Head | None]]) -> tuple[int, int]:
        """The numbers of files and of skipped files, once some heads have given way to others."""
        files, skipped = self.files, self._skipped
        for before, after in steps:
            for head, sign in ((before, -1), (after, 1)):
                if head and not head.ignored:
                    files += sign
                    if head.version is None:
                        skipped += sign
        return files, skipped

    def _progress(self, heads: Mapping[str, Head | None], files: int, skipped: int) -> Progress:
        return Progress(heads, files, skipped, self._observed.at, self._observed.room)


def _plain_rows(states: Iterable[FileState]) -> list[Change]:
    old, new, unsettled = {}, {}, set()
    for state in states:
        new[state.path] = state.after
        if state.before:
            old[state.path] = state.before
        if state.unsettled:
            unsettled.add(state.path)
    return plain_rows(_NO_BATCH, old, new, unsettled)


def _with_author(row: Change, batch: Batch, state: FileState, attributed: Attributed | None) -> Change:
    if attributed:
        return row._replace(batch=batch, attribution=attributed.best, came_into_view=attributed.came_into_view)
    return row._replace(batch=batch, attribution=GIT if state.by_git else NOBODY, came_into_view=not state.by_git)


def _may_be_layout(row: Change, state: FileState) -> bool:
    return row.kind == "modified" and (row.added is None or state.measure is None or state.measure.may_be_layout)


def _deletions(states: Iterable[FileState]) -> int:
    return sum(state.after is None for state in states)


def _paths_of(row: Change) -> tuple[str, ...]:
    return (row.path, row.rename_from) if row.rename_from else (row.path,)


def _log_skipped(path: str) -> None:
    log.info("Skipping %r: it is unreadable, or larger than max_track_bytes", path)
