"""Adding a session to its repository's line history, and taking up the marks and threads that it holds."""

import asyncio
import logging
import os
import sqlite3
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

from diffwalker.base.errors import WalkError
from diffwalker.base.polling import next_poll
from diffwalker.base.scheduler import give_way, in_background
from diffwalker.base.settings import Settings
from diffwalker.base.tasks import run_to_end
from diffwalker.content.bodies import ReadBody
from diffwalker.content.compare import is_notebook
from diffwalker.git.checkout import Checkout
from diffwalker.history.blame import cell_authors, cell_text
from diffwalker.history.changeset import by_file
from diffwalker.history.lines import LineHistories
from diffwalker.history.marks import Marks
from diffwalker.history.timeline import END, Timeline
from diffwalker.model.changes import Change, Turn, Version
from diffwalker.model.notes import Draft, Mark, Note, NoteAnchor, Position
from diffwalker.origins.lookup import OriginLookup, is_work
from diffwalker.origins.reviews import OpenThread, mark_from, reviewed_names, unquoted
from diffwalker.origins.store import KeptChange, KeptThread, OriginStore, Progress, Tables
from diffwalker.origins.texts import NOBODY, Lines

log = logging.getLogger(__name__)

_Result = TypeVar("_Result")

_POLL_SECONDS = 1.0
_LAST_LOOK_SECONDS = 10.0
_DAY_SECONDS = 24 * 60 * 60
_FILES_AT_ONCE = 20
_FAILURES = (WalkError, OSError, sqlite3.Error)


class Threads(Protocol):
    """What is needed of a session's notes."""

    async def all(self) -> list[Note]: ...

    def stored(self, thread: Note) -> list[Note]: ...

    async def positions(self, notes: Sequence[Note | Draft]) -> dict[str, Position]: ...

    async def carry_over(self, thread: Sequence[Note], anchor: NoteAnchor) -> None: ...


class SessionParts(NamedTuple):
    """The parts of a session that its line history is made from."""

    id: str
    timeline: Timeline
    lines: LineHistories
    read: ReadBody
    marks: Marks
    notes: Threads


class _Snapshot(NamedTuple):
    """A file after one change, with the change of this session that wrote each line.

    `before` is its name and text when it was last kept, and `sources` has the index there of the lines that stayed.
    """

    path: str
    lines: Lines
    authors: list[Change | None]
    before: tuple[str, Lines] | None = None
    sources: Mapping[int, int] = {}


class Origins(OriginLookup):
    """Keeps a session in the line history, and gives a new one what outlasts a reset."""

    def __init__(self, workspace: Path, settings: Settings, session: SessionParts) -> None:
        super().__init__(workspace, settings, session.id, session.timeline)
        self._session = session
        self._timeline = session.timeline
        self._checkout = _checkout_name(workspace)
        self._progress: Progress | None = None
        self._without_prompt: set[Turn] = set()
        self._threads: dict[str, tuple[Note, Position]] | None = None  # The open ones, as they were last kept.

    # Adding

    async def run(self) -> None:
        """Keep the line history up to date until cancelled, and then once more. No failure of it stops recording."""
        tidied_at, seen = 0.0, None
        try:
            while True:
                if (version := await self._timeline.data_version()) != seen:
                    seen = version
                    await self.catch_up()
                if abs(time.time() - tidied_at) > _DAY_SECONDS:
                    tidied_at = time.time()
                    await self.tidy(tidied_at)
                await next_poll(_POLL_SECONDS)
        finally:
            with suppress(TimeoutError):  # The rest is kept when the session is next opened, or cleared.
                await run_to_end(asyncio.wait_for(self.catch_up(), _LAST_LOOK_SECONDS))

    async def catch_up(self) -> None:
        """Add what the session has that the line history lacks."""
        try:
            await self._keep_changes(await self._started())
            await self._keep_marks(await self._started())
            await self._keep_threads()
        except _FAILURES as error:
            log.warning("The line history is not up to date: %s", error)

    async def tidy(self, now: float) -> None:
        """Drop what is older than `keep_days`, but for the lines that still stand in a file."""
        before = now - self._settings.keep_days * _DAY_SECONDS
        try:
            if not self._settings.keep_prompts:
                await asyncio.to_thread(self._store.forget_prompts)
            if self._settings.keep_days:
                # Their lines may have come here in a merge that no recorder saw.
                for path in await self._read(lambda tables: tables.expiring(before)):
                    version, changes = await self._timeline.latest_version(path), await self._timeline.lineage(path)
                    await self._keep_snapshots(await self._snapshot(path, version, changes, END))
                await self._write(lambda tables: tables.expire(before, now))
        except _FAILURES as error:
            log.warning("The line history could not be tidied: %s", error)

    async def _keep_changes(self, progress: Progress) -> None:
        timeline = self._timeline
        last, revision = await timeline.latest()
        if revision > progress.revision:
            await self._keep(await timeline.revised(progress.revision, until=progress.seq), is_new=False)
        if last > progress.seq:
            async for page in timeline.pages(progress.seq, last):
                await self._keep(page, is_new=True)
                progress = await self._advance(progress._replace(seq=page[-1].seq))
        if (last, revision) != progress[:2]:
            await self._advance(progress._replace(seq=last, revision=revision))
        if self._without_prompt:
            await self._keep_prompts(self._without_prompt)

    async def _keep(self, changes: list[Change], is_new: bool) -> None:
        """Keep some changes, and their files as each turn left them; or if they were only corrected, as they are."""
        changes = [each for each in changes if not _is_forgotten(each)]

        def add(tables: Tables) -> list[list[Change]]:
            known = tables.numbers(self._session.id, [change.seq for change in changes])
            for change in changes:
                if is_work(change) or change.seq in known:
                    tables.add_change(self._kept(change))
            return [
                file
                for file in by_file(changes)
                if any(is_work(each) or tables.has_texts(each.rename_from or each.path) for each in file)
            ]

        files = await self._write(add) if changes else []
        await self._keep_prompts({turn for each in changes if is_work(each) and (turn := each.attribution.turn)})
        snapshots: list[_Snapshot] = []
        for file in files:
            history = await self._timeline.lineage(file[-1].path, file[-1].seq)
            ends = [each for each, later in zip_longest(file, file[1:]) if not (later and _is_same_turn(each, later))]
            since: int | None = file[0].seq - 1 if is_new else None
            for change in ends if is_new else history[-1:]:
                snapshots += await self._snapshot(change.path, change.after, history, change.seq, since)
                since = change.seq
                if len(snapshots) >= _FILES_AT_ONCE:
                    await self._keep_snapshots(snapshots)
                    snapshots = []
        await self._keep_snapshots(snapshots)

    async def _keep_prompts(self, turns: Collection[Turn]) -> None:
        """A turn's title stands for its prompt until that is journaled."""
        turns = [turn for turn in turns if turn.title and self._settings.keep_prompts]
        prompts = await self._timeline.prompts([turn.number or 0 for turn in turns]) if turns else {}
        news = [turn for turn in turns if turn.number in prompts or turn not in self._without_prompt]

        def add(tables: Tables) -> None:
            for turn in news:
                number = turn.number or 0
                tables.set_prompt(self._session.id, number, turn.title, prompts.get(number, turn.title))

        if news:
            await self._write(add)
        waiting = {turn for turn in self._without_prompt.union(turns) if turn.number not in prompts}
        self._without_prompt = {turn for turn in waiting if turn.key.startswith("prompt:")}

    async def _snapshot(
        self, path: str, version: Version | None, changes: Sequence[Change], at: int, since: int | None = None
    ) -> list[_Snapshot]:
        """The file as it was after a change, unless it had no lines. It was last kept after change `since`."""

        def take() -> _Snapshot:
            give_way()
            body, read = self._session.read(version), self._session.read
            lines = Lines.of(cell_text(body) if is_notebook(path) else body)
            if not changes:
                return _Snapshot(path, lines, [None] * len(lines.hashes))
            if is_notebook(path):
                return _Snapshot(path, lines, cell_authors(changes, read, at))
            history = self._session.lines.of(changes)
            first = next((each for each in changes if since is not None and each.seq > since), None)
            if not (first and first.before and first.before.has_lines):
                return _Snapshot(path, lines, history.authors(at))
            before = first.rename_from or first.path, Lines.of(read(first.before))
            return _Snapshot(path, lines, history.authors(at), before, history.sources(first.seq - 1, at))

        try:
            return [await in_background(take)] if version and version.has_lines else []
        except WalkError as error:  # A body is missing, and trying again would not help.
            log.warning("The line history lacks a version of %r: %s", path, error)
            return []

    async def _keep_snapshots(self, snapshots: Sequence[_Snapshot]) -> None:
        inherited = [await self._inherited(snapshot.authors) for snapshot in snapshots]

        def add(tables: Tables) -> None:
            for (path, lines, authors, before, sources), wanted in zip(snapshots, inherited, strict=True):
                give_way()
                work = {each.seq: each for each in authors if each and is_work(each)}
                for seq in work.keys() - tables.numbers(self._session.id, work).keys():
                    tables.add_change(self._kept(work[seq]))
                numbers = tables.numbers(self._session.id, work)
                own = [numbers.get(author.seq, NOBODY) if author else NOBODY for author in authors]
                # This session knows which lines stayed, so only the others need be recognised.
                stayed = {at: sources[at] for at in wanted if at in sources}
                known = tables.authors(self._workspace, *before, stayed.values()) if before else {}
                earlier = tables.authors(self._workspace, path, lines, set(wanted).difference(stayed))
                earlier |= {at: known[there] for at, there in stayed.items() if there in known}
                tables.set_text(self._workspace, path, lines, [earlier.get(at) or each for at, each in enumerate(own)])

        if snapshots:
            await self._write(add)

    def _kept(self, change: Change) -> KeptChange:
        credit = change.attribution
        who = credit.kind, credit.agent, credit.turn.number if credit.turn else None
        counts = change.added or 0, change.removed or 0
        return KeptChange(self._session.id, change.seq, change.path, change.batch.closed_at, *who, *counts)

    async def _keep_marks(self, progress: Progress) -> None:
        revision, paths = await self._session.marks.set_since(progress.marks_revision)
        if not paths:
            return
        marks, names = await self._session.marks.all(), {}
        for path in paths:
            if changes := await self._timeline.versions(path):
                with suppress(WalkError):  # A body is missing, so nobody can have read it.
                    names[path] = await asyncio.to_thread(reviewed_names, changes, marks[path], self._session.read)
        await self._write(lambda tables: tables.set_reviewed(names))
        await self._advance(progress._replace(marks_revision=revision))

    async def _keep_threads(self) -> None:
        threads = [thread for thread in await self._session.notes.all() if thread.is_open]
        positions = await self._session.notes.positions(threads)
        now = {thread.id: (thread, positions[thread.id]) for thread in threads}
        if now == self._threads:
            return
        news = [await self._open_thread(*now[each]) for each in now if now[each] != (self._threads or {}).get(each)]

        def save(tables: Tables) -> None:
            for kept in tables.threads():
                if kept.checkout == self._checkout and kept.id not in now:
                    tables.remove_thread(kept.id)
            for thread in news:
                tables.set_thread(KeptThread(thread.notes[0].id, self._checkout, thread.path, thread.to_json()))

        await self._write(save)
        self._threads = now

    async def _open_thread(self, thread: Note, position: Position) -> OpenThread:
        path, hashes = position.path or thread.target.path, []
        if position.lines:
            hashes = (await self._lines_of(await self._timeline.latest_version(path))).hashes
        lines = position.lines if position.lines and position.lines.stop <= len(hashes) else None
        return OpenThread(self._session.notes.stored(thread), path, position.code == "unchanged", hashes, lines)

    async def _lines_of(self, version: Version | None) -> Lines:
        read = self._session.read
        return await asyncio.to_thread(lambda: Lines.of(read(version) if version and version.has_lines else b""))

    # Taking up

    async def take_up(self) -> None:
        """Give a new session, which has its baseline, the marks and the open threads of those before it."""
        try:
            await self._started()
        except _FAILURES as error:
            log.warning("The line history could not be taken up: %s", error)

    async def _started(self) -> Progress:
        if self._progress is None:
            self._progress = await self._write(lambda tables: tables.progress(self._session.id))
        if self._progress is None:
            await self._take_up_marks()
            await self._take_up_threads()
            return await self._advance(Progress())
        return self._progress

    async def _take_up_marks(self) -> None:
        """Only a branch that the session began with can have been reviewed before."""
        files = by_file(await self._timeline.of_branch())
        given, read = await self._session.marks.given(), self._session.read

        def find(tables: Tables) -> dict[str, Mark]:
            marks: dict[str, Mark] = {}
            for file in files:
                if (reviewed := tables.reviewed(file[-1].path)) and (mark := mark_from(file, reviewed, read)) != Mark():
                    marks |= {name: mark for each in file for name in (each.rename_from, each.path) if name}
            return {path: mark for path, mark in marks.items() if path not in given}

        if files and (marks := await self._read(find)):
            await self._session.marks.set(marks)

    async def _take_up_threads(self) -> None:
        """This checkout's threads go on here, and so do those of a checkout that is gone, if their lines are here."""
        timeline = self._timeline
        for kept in await self._read(lambda tables: tables.threads()):
            is_own = kept.checkout == self._checkout
            if not is_own and kept.checkout == _checkout_name(Path(kept.checkout.partition("\0")[0])):
                continue
            thread, changes = OpenThread.from_json(kept.record), await timeline.versions(kept.path)
            version = await timeline.latest_version(kept.path)
            lines = thread.place_in(await self._lines_of(version))
            if is_own or lines or (version and thread.lines is None):
                anchor = thread.anchor(version, lines)
                if changes:  # The session began with a branch, so the file's present version is a change's.
                    last = changes[-1]
                    anchor = anchor._replace(seq=last.seq, batch=last.batch.id)
                await self._session.notes.carry_over(thread.notes, anchor)
                await self._write(partial(Tables.set_thread, thread=kept._replace(checkout=self._checkout)))

    async def _advance(self, progress: Progress) -> Progress:
        await self._write(lambda tables: tables.set_progress(self._session.id, progress))
        self._progress = progress
        return progress

    async def _write(self, statements: Callable[[Tables], _Result]) -> _Result:
        def run() -> _Result:
            with self._store.writing() as tables:
                return statements(tables)

        return await in_background(run)


def forget(workspace: Path, paths: Collection[str], unquoted_route: Callable[[str, str], str]) -> None:
    """Erase what the line history has of some files, for all worktrees. Blocking."""
    OriginStore.of(workspace).forget(paths, lambda record: unquoted(record, paths, unquoted_route))


def _is_forgotten(change: Change) -> bool:
    version = change.after or change.before
    return version is not None and version.body == "forgotten"


def _is_same_turn(one: Change, other: Change) -> bool:
    return (one.attribution.agent, one.attribution.turn) == (other.attribution.agent, other.attribution.turn)


def _checkout_name(workspace: Path) -> str:
    """A name for a checkout that a worktree which is later added at the same path does not have."""
    checkout = Checkout.at(workspace)
    with suppress(OSError):
        if checkout and checkout.is_linked:
            return f"{workspace}\0{os.stat(checkout.git_dir / 'commondir').st_mtime_ns}"
    return str(workspace) if workspace.is_dir() else ""
