"""A session's notes in memory, grouped into threads and into the messages that carry them."""

import asyncio
from collections import defaultdict

from diffwalker.model.notes import Note, Reply
from diffwalker.rooms.room import LOCAL, Outgoing, Route
from diffwalker.store.notes import NoteStore


class Threads:
    """A copy of the journal's notes. `refresh` reads only those written since the last time."""

    def __init__(self, store: NoteStore) -> None:
        self._store = store
        self._revision = -1
        self._refreshing = asyncio.Lock()
        self._operator_replies: defaultdict[str, dict[str, None]] = defaultdict(dict)  # Ordered sets of ids.
        self._message_of: dict[str, str] = {}
        # By id, oldest first. Withdrawn notes are in neither.
        self.notes: dict[str, Note] = {}  # As they are stored, so the operator's replies are among them.
        self.threads: dict[str, Note] = {}  # Each first note, with all the replies of its thread.
        # By message id. A message is known from the moment that its route is saved.
        self.messages: dict[str, Outgoing] = {}
        self.unread_locally: set[str] = set()
        self.by_stick_room: defaultdict[str, set[str]] = defaultdict(set)

    async def refresh(self) -> None:
        async with self._refreshing:
            self._revision, changed = await self._store.changed_since(self._revision)
            for note in changed:
                self._take(note)
            for thread_id in dict.fromkeys(note.reply_to or note.id for note in changed):
                self._build_thread(thread_id)

    def message_of(self, note_id: str) -> Outgoing | None:
        """The message in which a note was sent, or was last about to be."""
        return self.messages.get(self._message_of.get(note_id, ""))

    def _take(self, note: Note) -> None:
        if note.reply_to:
            self._operator_replies[note.reply_to][note.id] = None
        route = None
        if note.status == "withdrawn":
            self.notes.pop(note.id, None)
        else:
            self.notes[note.id] = note
            route = Route.from_json(note.route) if note.route else None
        message_id = (route.message_id or note.id) if route else None
        if self._message_of.get(note.id) not in (None, message_id):
            self._leave_message(note.id)
        if route and message_id:
            self._join_message(note.id, message_id, route)

    def _join_message(self, note_id: str, message_id: str, route: Route) -> None:
        message = self.messages.get(message_id) or Outgoing(message_id, route, (), {})
        if note_id not in self._message_of:
            message = message._replace(note_ids=(*message.note_ids, note_id))
        if route.parts:  # Only the first note of a message stores its text.
            message = message._replace(route=route)
        self._message_of[note_id] = message_id
        self._replace_message(message)

    def _leave_message(self, note_id: str) -> None:
        message = self.messages[self._message_of.pop(note_id)]
        self._replace_message(message._replace(note_ids=tuple(each for each in message.note_ids if each != note_id)))

    def _replace_message(self, message: Outgoing) -> None:
        for ids in (self.unread_locally, *self.by_stick_room.values()):
            ids.discard(message.id)
        if not message.note_ids:
            del self.messages[message.id]
            return
        self.messages[message.id] = message
        if message.route.room_id != LOCAL:
            self.by_stick_room[message.route.room_id].add(message.id)
        elif any(self.notes[note_id].read_at is None for note_id in message.note_ids):
            self.unread_locally.add(message.id)

    def _build_thread(self, thread_id: str) -> None:
        first = self.notes.get(thread_id)
        if first is None:
            self.threads.pop(thread_id, None)
            return
        replies = list(first.replies)
        for note in filter(None, map(self.notes.get, self._operator_replies.get(thread_id, ()))):
            replies += [Reply(note.id, note.author, note.body, note.created_at, note.state, note.error), *note.replies]
        self.threads[thread_id] = first._replace(replies=tuple(sorted(replies, key=lambda reply: reply.at)))
