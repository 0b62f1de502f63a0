"""What can be done with a session's notes. Keys and commands both come through here."""

from collections.abc import Callable, Iterable

from diffwalker.errors import WalkError
from diffwalker.history.lines import LineHistories
from diffwalker.history.timeline import Timeline
from diffwalker.model.notes import Draft, Note, Recipients, Target
from diffwalker.notes.message import format_note
from diffwalker.notes.sender import NoteSender
from diffwalker.rooms.room import operator_id
from diffwalker.session.workspace import WorkspaceHandle
from diffwalker.store.notes import NoteStore, new_note_id


class ReadOnlyError(WalkError):
    def __init__(self) -> None:
        super().__init__("An archive is read-only, so it takes no notes.")


class Notes:
    """The notes and drafts of one session. In an archive there is no `sender`, and they can only be read."""

    def __init__(self, session_id: str, store: NoteStore, timeline: Timeline, sender: NoteSender | None) -> None:
        self._session_id = session_id
        self._store = store
        self._timeline = timeline
        self._sender = sender

    @property
    def sender(self) -> NoteSender:
        if self._sender is None:
            raise ReadOnlyError
        return self._sender

    async def run(self) -> None:
        """Deliver notes and collect replies in the background, until cancelled."""
        if self._sender:
            await self._sender.run()

    async def all(self) -> list[Note]:
        """Oldest first. Only those that changed since the last call are read."""
        return await self._store.annotations()

    async def drafts(self) -> list[Draft]:
        return await self._store.drafts()

    def new_draft(self, target: Target, body: str = "", to: str | None = None) -> Draft:
        """A draft with a new id, not yet saved."""
        if self._sender is None:
            raise ReadOnlyError
        return Draft(new_note_id(), target, body, to)

    async def save_draft(self, draft: Draft) -> None:
        """An empty draft is removed. This waits while the session is being reset or archived."""
        await self._store.save_draft(draft)

    async def add(self, draft: Draft) -> None:
        """Make a draft a note, durably, to be sent at once. This waits while the session is being reset or archived."""
        sender = self.sender
        await self._store.annotate(draft, operator_id())
        sender.wake()

    async def deliver(self, retry: bool = False, redirect_to: str | None = None) -> list[Note]:
        """Try the pending notes now, and with `retry` the failed ones too. Returns those still undelivered."""
        if redirect_to:
            await self._store.revive_failed(redirect_to)
        return await self.sender.flush(retry)

    async def recipients(self, target: Target) -> Recipients:
        """Who would get a note on this target now, and who else could."""
        change = await self._timeline.change(target.seq)
        return await self.sender.recipients(change.attribution.agent, change.batch.closed_at)

    async def wait_reasons(self, notes: Iterable[Note]) -> dict[str, str]:
        """For each delivered note that is still unread, by its id, a few words on why."""
        return await self._sender.wait_reasons(notes) if self._sender else {}

    def as_message(self, note: Note) -> str:
        """The words that an agent receives for a note."""
        return format_note(note, self._session_id)


def open_notes(
    session_id: str,
    store: NoteStore,
    timeline: Timeline,
    lines: LineHistories,
    handle: WorkspaceHandle | None,
    on_write: Callable[[], None],
) -> Notes:
    """The notes of a session. An archive has no `handle`."""
    sender = None
    if handle:
        sender = NoteSender(handle.room, store, handle.settings, handle.workspace, session_id, on_write)
    return Notes(session_id, store, timeline, sender)
