"""`Session`: the one API over a recorded session, whether its workspace is live or it came from an archive."""

import asyncio
import os
import re
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, AsyncExitStack, asynccontextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from diffwalker.base.errors import StoreResetError, WalkError
from diffwalker.base.explain_errors import EXPECTED
from diffwalker.base.settings import MIB, Settings
from diffwalker.content.bodies import Bodies
from diffwalker.history.changeset import Delta
from diffwalker.history.filters import Filter
from diffwalker.history.timeline import END, Span, Timeline
from diffwalker.model.changes import Version
from diffwalker.model.status import SessionStatus, WriterStatus
from diffwalker.store.directory import check_journal, check_ownership
from diffwalker.store.journal import Journal
from diffwalker.store.notes import NoteStore
from diffwalker.workspace.events import Event, Events
from diffwalker.workspace.workspace import Workspace

if TYPE_CHECKING:
    from diffwalker.flags.service import Flags
    from diffwalker.history.diff_cache import DiffCache
    from diffwalker.history.lines import LineHistories, LineHistory
    from diffwalker.history.marks import Marks
    from diffwalker.history.search import Hit, Progress
    from diffwalker.history.stats import FileStats
    from diffwalker.notes.service import Notes
    from diffwalker.origins.service import Origins
    from diffwalker.session.monitor import Monitor
    from diffwalker.story.service import Story


class NoSessionError(WalkError):
    """The workspace has no store, or one that never got as far as a session."""

    def __init__(self, handle: Workspace) -> None:
        super().__init__(
            f"{handle.workspace} has no session.", "Start one with `walk` or `diffwalker watch start --background`."
        )


class ArchiveOrigin(NamedTuple):
    """The archive that a session was read from, and the workspace and branch that it was made of."""

    file: Path
    workspace: str
    context: str


class Recording(Protocol):
    """The part of a process that records a workspace, or follows whoever does."""

    @property
    def status(self) -> WriterStatus: ...

    def record_again(self) -> None: ...


class Session:
    """An open session: its timeline, diffs, notes and reviewed marks. It returns values and prints nothing.

    Each part is imported when it is first used, since importing is most of the time that a short command takes.
    """

    def __init__(
        self,
        session_id: str,
        journal: Journal,
        note_store: NoteStore,
        settings: Settings,
        origin: Workspace | ArchiveOrigin,
        recording: Recording | None = None,
    ) -> None:
        self.id = session_id
        self.settings = settings
        self.journal = journal  # For this package. Front ends use what follows.
        self.timeline = Timeline(journal)
        # The stored ones, and those made to show one selection's lines alone.
        self.bodies = Bodies(journal.blobs.read, most_bytes=32 * MIB)
        self.note_store = note_store
        self._origin = origin
        self._live = origin if isinstance(origin, Workspace) else None
        self._recording = recording
        self._events = self._live.events if self._live else Events()

    @cached_property
    def diffs(self) -> "DiffCache":
        from diffwalker.history.diff_cache import DiffCache

        return DiffCache(self.bodies, self.settings.max_render_bytes)

    @cached_property
    def lines(self) -> "LineHistories":
        from diffwalker.history.lines import LineHistories

        return LineHistories(self.journal.blobs.read)

    @cached_property
    def stats(self) -> "FileStats":
        from diffwalker.history.stats import FileStats

        return FileStats(self.bodies)

    @cached_property
    def marks(self) -> "Marks":
        from diffwalker.history.marks import Marks

        return Marks(self.note_store, self.timeline)

    @cached_property
    def story(self) -> "Story":
        from diffwalker.story.service import Story

        return Story(self.journal, self.settings, self._live)

    @cached_property
    def notes(self) -> "Notes":
        from diffwalker.notes.service import Notes

        return Notes(self.id, self.note_store, self.timeline, self.lines, self.bodies.read, self._live, self.wake)

    @cached_property
    def _monitor(self) -> "Monitor":
        from diffwalker.session.monitor import Monitor

        return Monitor(self.journal.store, self.note_store.was_reset, self._live, self._events)

    @cached_property
    def flags(self) -> "Flags":
        """What to look at first. The first use imports the rules, and raises `WalkError` if their settings are bad."""
        from diffwalker.flags.service import Flags

        workspace = self._live.workspace if self._live else None
        return Flags(self.timeline, self.story, self.bodies, self.settings, workspace)

    @cached_property
    def origins(self) -> "Origins | None":
        """The repository's line history. An archive has none."""
        from diffwalker.origins.service import Origins, SessionParts

        parts = SessionParts(self.id, self.timeline, self.lines, self.bodies.read, self.marks, self.notes)
        return None if self.is_archive else Origins(self.handle.workspace, self.settings, parts)

    @property
    def is_archive(self) -> bool:
        return isinstance(self._origin, ArchiveOrigin)

    @property
    def handle(self) -> Workspace:
        """The live workspace. An operation that needs one is refused in an archive by asking for it."""
        if isinstance(self._origin, ArchiveOrigin):
            raise WalkError("An archive has no workspace.")
        return self._origin

    @property
    def is_writer(self) -> bool:
        """Whether this process is the one that records the workspace."""
        return not self.is_archive and self.handle.lease.held

    def relative_path(self, typed: str, folder: str | Path) -> str:
        """The workspace's name for a path that was typed in some folder. A link is itself, and is not followed."""
        if "\0" in typed:
            raise WalkError("A path cannot hold a NUL character.")
        parent, name = os.path.split(os.path.join(folder, typed))
        return os.path.relpath(os.path.join(os.path.realpath(parent), name), self.handle.workspace)

    async def was_reset(self) -> bool:
        """Whether the store that this session was opened on has been taken away."""
        return await asyncio.to_thread(self.note_store.was_reset)

    async def run(self, send_notes: bool = True) -> None:
        """Publish events, and deliver notes in the background, until cancelled."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._monitor.run())
            if send_notes:
                tasks.create_task(self.notes.run())

    def events(self) -> AbstractContextManager[AsyncIterator[Event]]:
        """What happens from the start of a `with` block on, for as long as `run` runs."""
        return self._events.subscribed()

    def wake(self) -> None:
        """Look for news now rather than at the next poll, because this process has just written some."""
        self._monitor.wake()

    async def status(self) -> SessionStatus:
        from diffwalker.context.tracker import read_context

        info = await self.journal.info()
        size = await asyncio.to_thread(self.journal.store.size)
        if isinstance(self._origin, ArchiveOrigin):
            file, workspace, context = self._origin
            return SessionStatus(workspace, context, info, size, archive=file.name)
        handle = self.handle
        writer = self._recording.status if self._recording else await asyncio.to_thread(handle.writer_status)
        label = (await asyncio.to_thread(read_context, handle.registry, handle.workspace, handle.settings)).label
        room = await handle.sample_room()
        return SessionStatus(
            str(handle.workspace), label, info, size, writer, room, writer.alive and not self.is_writer
        )

    def record_again(self) -> None:
        """Take up recording in this process, if nobody is recording."""
        if self._recording is None:
            raise WalkError("This session was opened only to be read.", "`walk --resume` in its folder records it.")
        self._recording.record_again()

    async def check_exists(self, seq: int, turn: int | None = None) -> None:
        """Refuse a change that the session has not reached, or a turn that it does not have. 0 is the baseline."""
        if seq > await self.timeline.last_seq():
            raise WalkError(f"This session has no change {seq}.", "`diffwalker log` lists its changes.")
        if turn is not None and await self.timeline.turn(turn) is None:
            raise WalkError(f"This session has no turn {turn}.", "`diffwalker log` shows each change's turn.")

    async def changeset(self, span: Span, wanted: Filter | None = None) -> list[Delta]:
        """The net change of a part of the session, file by file. A turn's or an agent's has its lines only."""
        from diffwalker.history.unreviewed import left_to_review
        from diffwalker.history.versions import own_changeset

        await self.check_exists(span.since, span.turn)
        deltas = await own_changeset(self.timeline, span, wanted or Filter(), self.bodies)
        if span.unreviewed:
            return await left_to_review(deltas, self.marks, self.timeline, self.lines, self.bodies)
        return deltas

    async def line_history(self, path: str, at: int = END) -> "LineHistory | None":
        """Where each line came from, for the file that had this path at a change. None if it never changed."""
        versions = await self.timeline.versions(path, at)
        return await asyncio.to_thread(self.lines.of, versions) if versions else None

    def search(
        self, pages: AsyncIterator[list[Delta]], pattern: re.Pattern[str], progress: "Progress", ignore_whitespace: bool
    ) -> AsyncIterator[list["Hit"]]:
        """The added and removed lines of some deltas that match, a few diffs at a time."""
        from diffwalker.history.search import search

        return search(self.bodies, pages, pattern, progress, ignore_whitespace=ignore_whitespace)

    async def read(self, version: Version | None) -> bytes:
        """A stored version's exact bytes. A file that does not exist has none."""
        return await asyncio.to_thread(self.bodies.read, version)


def session_id_at(handle: Workspace) -> str | None:
    """The id of the session in a workspace's store, if there is one. Blocking."""
    found = check_ownership(handle.store, handle.workspace) and check_journal(handle.store)
    return found.session_id if found else None


@asynccontextmanager
async def open_session(
    handle: Workspace, recording: Recording | None = None, holding_lock: bool = False
) -> AsyncIterator[Session]:
    """Open the session that a workspace has now. Pass `holding_lock` if the caller holds the session lock."""
    lock_name = None if holding_lock else handle.session_lock_name
    async with AsyncExitStack() as stack:
        try:
            session = await _open(handle, recording, lock_name, stack)
        except EXPECTED:
            if holding_lock:
                raise
            async with handle.session_lock():  # We may have met a reset half done.
                session = await _open(handle, recording, lock_name, stack)
        yield session


async def _open(
    handle: Workspace, recording: Recording | None, lock_name: str | None, owner: AsyncExitStack
) -> Session:
    session_id = await asyncio.to_thread(session_id_at, handle)
    if session_id is None:
        raise NoSessionError(handle)
    await handle.sample_room()  # Opens the room in a thread, so that `Session` does not block the loop doing so.
    async with AsyncExitStack() as stack:
        note_store = await NoteStore.open(handle.store, lock_name)
        stack.push_async_callback(note_store.close)
        journal = await Journal.open(handle.store)
        stack.push_async_callback(journal.close)
        session = Session(session_id, journal, note_store, handle.settings, handle, recording)
        # If it is still the same session, then both connections are surely that session's.
        if await asyncio.to_thread(session_id_at, handle) != session_id:
            raise StoreResetError
        owner.push_async_exit(stack.pop_all())
    return session
