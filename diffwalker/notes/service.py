"""What the operator can do with a session's notes. Keys and commands both come through here."""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from diffwalker.agents.caller import calling_agent
from diffwalker.base.errors import WalkError
from diffwalker.base.text import count, decode, split_lines
from diffwalker.content.bodies import ReadBody
from diffwalker.content.document import Document
from diffwalker.history.changeset import Delta
from diffwalker.history.lines import LineHistories
from diffwalker.history.positions import NotePositions, SinceNote
from diffwalker.history.quoting import target_for, unchanged_quotation
from diffwalker.history.timeline import Timeline
from diffwalker.model.changes import Side, Version, comparable
from diffwalker.model.notes import Draft, Note, NoteAnchor, Placement, Position, Recipients
from diffwalker.notes.message import format_note, suggestion_block
from diffwalker.notes.sender import NoteSender
from diffwalker.notes.threads import Threads
from diffwalker.rooms.room import operator_id
from diffwalker.store.notes import NoteStore, new_note_id
from diffwalker.workspace.events import Event, NotesChanged, RoomChanged
from diffwalker.workspace.workspace import Workspace

_Found = TypeVar("_Found")


class ReadOnlyError(WalkError):
    """A note was to be written in an archive."""

    def __init__(self) -> None:
        super().__init__("An archive is read-only, so it takes no notes.")


class Notes:
    """The notes, threads and drafts of one session. An archive has no `handle`, and they can only be read.

    Where a method takes an id, any start of it that no other note shares will do.
    """

    def __init__(
        self,
        session_id: str,
        store: NoteStore,
        timeline: Timeline,
        lines: LineHistories,
        read: ReadBody,
        handle: Workspace | None,
        on_write: Callable[[], None],
    ) -> None:
        self._session_id = session_id
        self._store = store
        self._timeline = timeline
        self._read = read
        self._handle = handle
        self._on_write = on_write
        self._threads = Threads(store)
        self._positions = NotePositions(timeline, lines)
        self._sender: NoteSender | None = None
        if handle:
            self._sender = NoteSender(
                handle.room,
                store,
                self._threads,
                self._positions,
                handle.settings,
                handle.workspace,
                session_id,
                on_write,
            )

    @property
    def _live_sender(self) -> NoteSender:
        if self._sender is None:
            raise ReadOnlyError
        return self._sender

    async def run(self) -> None:
        """Deliver notes and collect replies in the background, as the session's events ask, until cancelled."""
        if self._handle is None:
            return

        def listen(event: Event) -> None:
            if isinstance(event, NotesChanged):
                self._live_sender.notes_changed()
            elif isinstance(event, RoomChanged):
                self._live_sender.room_changed()

        with self._handle.events.listening(listen):
            await self._live_sender.run()

    # Reading

    async def all(self) -> list[Note]:
        """Each thread's first note with its replies, oldest first. Only what changed since the last call is read."""
        await self._threads.refresh()
        return list(self._threads.threads.values())

    async def find(self, note_id: str) -> Note:
        """One note as it is stored. It may be the operator's reply in a thread."""
        await self._threads.refresh()
        return _by_prefix(self._threads.notes, note_id)

    async def thread(self, note_id: str) -> Note:
        """The thread that a note began or is in."""
        note = await self.find(note_id)
        return _by_prefix(self._threads.threads, note.reply_to or note.id)

    def stored(self, thread: Note) -> list[Note]:
        """A thread from `all` as it is stored: its first note and the operator's replies, with their answers."""
        return [self._threads.notes[each] for each in (thread.id, *(r.id for r in thread.replies if r.from_operator))]

    async def drafts(self) -> list[Draft]:
        return await self._store.drafts()

    async def positions(self, notes: Sequence[Note | Draft]) -> dict[str, Position]:
        """Where each note's code is now, by its id. Only notes on files that changed are followed again."""
        return await self._positions.positions(notes)

    async def placed(self, delta: Delta, notes: Sequence[Note | Draft]) -> list[Placement]:
        """Which of these notes belong in a diff, and under which line."""
        return await self._positions.placed(delta, notes)

    async def since(self, note: Note | Draft) -> SinceNote | None:
        """The diff of a note's file from the noted version to the present one. None if there is no difference."""
        return await self._positions.since(note.target)

    async def recipients(self, target: NoteAnchor, reply_to: str | None = None) -> Recipients:
        """Who would get a note on this target now, and who else could."""
        return await self._live_sender.recipients(target, reply_to)

    async def absent_recipients(self, notes: Iterable[Note]) -> list[str]:
        """The agents to whom these notes are addressed, and who are not listening."""
        chosen = sorted({note.addressed_to for note in notes if note.addressed_to})
        return await self._live_sender.absent(chosen) if chosen else []

    async def wait_reasons(self, notes: Iterable[Note]) -> dict[str, str]:
        """For each delivered note that is still unread, by its id, a few words on why."""
        return await self._sender.wait_reasons(notes) if self._sender else {}

    def as_message(self, note: Note) -> str:
        """The words that an agent receives for a note that is sent by itself."""
        return format_note(note, self._session_id)

    # Writing. Saving a draft or a note waits while the session is being reset or archived.

    async def target(self, seq: int, side: Side | None = None, lines: tuple[int, int] | None = None) -> NoteAnchor:
        """The target for one change, or some of its lines, from 1. The side is the after side if there is one."""
        change = await self._timeline.change(seq)
        document = None
        if comparable(change.before, change.after):
            document = await asyncio.to_thread(
                lambda: Document.compare(self._read(change.before), self._read(change.after))
            )
        return target_for(Delta.of(change), document, side or ("after" if change.after else "before"), lines)

    async def target_in_file(self, path: str, lines: tuple[int, int] | None = None) -> NoteAnchor:
        """The anchor for a file as it was last recorded, or some of its lines, from 1. It need not have changed."""
        if changes := await self._timeline.versions(path):
            if changes[-1].after is None or changes[-1].path != path:
                raise WalkError(
                    f"{path} is no longer there.", f"`diffwalker annotate {changes[-1].seq}` is about that."
                )
            return await self.target(changes[-1].seq, "after", lines)
        version = (await self._timeline.tree_at(0)).get(path)
        if version is None:
            raise WalkError(f"This session has no file {path}.", "It may be misspelt, ignored or too large.")
        anchor = NoteAnchor(0, 0, path, version.id, version.id)
        if lines is None:
            return anchor
        if not version.has_lines:
            raise WalkError(f"No text of {path} was kept, so it has no lines to point at.", "Leave out the lines.")
        text, (first, last) = await self._lines_of(version), lines
        if last > len(text):
            raise WalkError(f"{path} has {count(len(text), 'line')}, so there is no line {last}.", "Name other lines.")
        return anchor._replace(line_start=first, line_end=last, quote=unchanged_quotation(text[first - 1 : last]))

    async def _lines_of(self, version: Version) -> list[str]:
        return await asyncio.to_thread(lambda: split_lines(decode(self._read(version))))

    async def suggestion(self, target: NoteAnchor) -> str:
        """A `suggestion` block that holds a target's lines, for the operator to edit into their replacement."""
        if target.seq:
            version = (await self._timeline.change(target.seq)).after
        else:
            version = (await self._timeline.tree_at(0)).get(target.path)
        if target.lines is None or target.side != "after" or version is None or not version.has_lines:
            raise WalkError("A suggestion replaces lines of the new version.", "Select some of those first.")
        return suggestion_block((await self._lines_of(version))[target.lines.start : target.lines.stop])

    def new_draft(self, target: NoteAnchor, body: str = "", to: str | None = None) -> Draft:
        """A draft with a new id, not yet saved."""
        self._check_writable()
        return Draft(new_note_id(), target, body, to)

    def new_reply(self, note: Note, body: str = "") -> Draft:
        """A draft of the operator's reply in a note's thread, not yet saved. Sending it reopens the thread."""
        return self.new_draft(note.target, body, note.addressed_to)._replace(reply_to=note.reply_to or note.id)

    async def save_draft(self, draft: Draft, seen: str | None = None) -> Draft:
        """Save a draft, or remove it if it is blank. Returns it with the id that it got.

        `seen` is the text that its editor last read or saved. If another editor has changed it since, both are kept.
        """
        self._check_writable()
        saved = await self._store.save_draft(draft, seen)
        self._on_write()
        return saved

    async def add(self, draft: Draft, seen: str | None = None) -> Note:
        """Make a draft a note, durably, to be sent at once and by itself. `seen` is as for `save_draft`."""
        self._check_writable()
        note_id = await self._store.add(draft, operator_id(), seen)
        self._wrote()
        return await self.find(note_id)

    async def add_from_agent(self, draft: Draft, agent: str) -> Note:
        """Save an agent's note to the operator. No agent is sent it, and the operator's reply goes to its author."""
        self._check_writable()
        note_id = await self._store.add_delivered(draft, agent, operator_id())
        self._wrote()
        return await self.find(note_id)

    async def carry_over(self, thread: Sequence[Note], anchor: NoteAnchor) -> None:
        """Take in an open thread of an earlier session, given as `stored` gave it, at its place in this one."""
        for note in thread:
            await self._store.add_earlier(note._replace(target=anchor))
        self._wrote()

    async def send_drafts(self, summary: str = "") -> list[Note]:
        """Make all the saved drafts one review, durably, to be sent as one message for each recipient."""
        self._check_writable()
        note_ids = await self._store.add_review(operator_id(), summary.strip())
        self._wrote()
        await self._threads.refresh()
        return [self._threads.notes[note_id] for note_id in note_ids if note_id in self._threads.notes]

    async def deliver(self, retry: bool = False, redirect_to: str | None = None) -> list[Note]:
        """Try the pending notes now, and with `retry` the failed ones too. Returns those still undelivered.

        `redirect_to` gets the failed notes, and the unread ones whose recipient has gone.
        """
        if redirect_to:
            await self._live_sender.redirect(redirect_to)
        return await self._live_sender.flush(retry)

    async def collect(self) -> None:
        """Fetch read marks and replies now. A session that is running does so by itself."""
        if self._sender:
            await self._sender.collect()

    async def withdraw(self, note_id: str) -> Note | Draft:
        """Discard a draft, or take back a note or a reply that nobody has read. Returns what it was."""
        self._check_writable()
        drafts = {draft.id: draft for draft in await self.drafts()}
        await self._threads.refresh()
        candidates: dict[str, Note | Draft] = {**self._threads.notes, **drafts}
        found = _by_prefix(candidates, note_id)
        if isinstance(found, Draft):
            await self._store.discard_draft(found.id)
            self._on_write()
            return found
        thread = self._threads.threads.get(found.id)
        if thread and thread.replies and thread.read_at is None:
            raise WalkError(f"You have replied to note {found.id}.", f"Withdraw {thread.replies[-1].id} first.")
        await self._live_sender.withdraw(found.id)
        self._wrote()
        return found

    async def recall_draft(self) -> Draft:
        """Bring back the draft that was discarded last."""
        self._check_writable()
        if (draft := await self._store.recall_draft()) is None:
            raise WalkError("No draft has been discarded.")
        self._on_write()
        return draft

    async def see_replies(self, note_id: str) -> Note:
        """Record that the operator has seen a thread's replies."""
        thread = await self.thread(note_id)
        if thread.unread_replies and self._sender:
            await self._store.set_replies_seen(thread.id, thread.replies_seen + thread.unread_replies)
            self._on_write()
        return await self.thread(thread.id)

    async def resolve(self, note_id: str) -> Note:
        """Close a thread."""
        await self.see_replies(note_id)
        return await self._set_resolved(note_id, True)

    async def reopen(self, note_id: str) -> Note:
        return await self._set_resolved(note_id, False)

    async def calling_agent(self) -> str | None:
        """The agent of this workspace that is running this process, if one is."""
        return await asyncio.to_thread(calling_agent, self._handle.workspace) if self._handle else None

    async def check_caller_is_operator(self) -> None:
        """Refuse a command that an agent of this workspace is running."""
        agent = await self.calling_agent()
        if agent:
            raise WalkError(
                f"Only the user does that, and this shell is {agent}'s.",
                "An agent can `reply` to a note, or `annotate`.",
            )

    async def _set_resolved(self, note_id: str, resolved: bool) -> Note:
        self._check_writable()
        thread = await self.thread(note_id)
        if thread.is_open == resolved:
            await self._store.set_resolved(thread.id, resolved)
            self._wrote()
        return await self.thread(thread.id)

    def _check_writable(self) -> None:
        if self._sender is None:
            raise ReadOnlyError

    def _wrote(self) -> None:
        self._live_sender.notes_changed()
        self._on_write()


def _by_prefix(notes: Mapping[str, _Found], prefix: str) -> _Found:
    if prefix in notes:
        return notes[prefix]
    found = [note for note_id, note in notes.items() if prefix and note_id.startswith(prefix)]
    if not found:
        raise WalkError(f"This session has no note {prefix}.", "`diffwalker annotations` lists its notes.")
    if len(found) > 1:
        raise WalkError(f"{count(len(found), 'note')} have an id that starts with {prefix}.", "Give more of the id.")
    return found[0]
