"""Copying read marks and replies from the rooms into the journal."""

from collections.abc import Callable, Iterable

from diffwalker.model.notes import Reply, Response
from diffwalker.notes.threads import Threads
from diffwalker.rooms.builtin.room import BuiltinRoom
from diffwalker.rooms.stick.room import StickRoom
from diffwalker.store.notes import NoteStore


class ReplyCollector:
    """Asks the rooms what has become of the notes that were sent. Any number of processes may do so at once."""

    def __init__(
        self, store: NoteStore, threads: Threads, builtin: BuiltinRoom, stick: Callable[[str], StickRoom]
    ) -> None:
        self._store = store
        self._threads = threads
        self._builtin = builtin
        self._stick = stick
        # How far each room has been read.
        self._last_reply = 0
        self._stick_activity: dict[str, tuple[int, int]] = {}

    async def from_builtin_room(self) -> bool:
        """Record what is new in the built-in room, and return whether anything was.

        `diffwalker reply` writes there, whichever room the note went through.
        """
        threads = self._threads
        await threads.refresh()
        if not threads.messages:
            return False
        last_reply, replies = await self._builtin.replies(self._last_reply)
        marks = await self._builtin.read_marks(threads.unread_locally) if threads.unread_locally else {}
        await threads.refresh()  # A reply may be to a note that another process has only just sent.
        responses = {
            note_id: mark
            for message_id, mark in marks.items()
            if message_id in threads.messages
            for note_id in threads.messages[message_id].note_ids
        }
        for note_id, found in replies.items():
            responses[note_id] = responses.get(note_id, Response())._replace(replies=tuple(found))
        had_news = await self._record(responses)
        self._last_reply = last_reply
        return had_news

    async def from_talking_stick(self) -> bool:
        """Record what is new in Talking Stick's rooms, and return whether anything was."""
        threads = self._threads
        await threads.refresh()
        had_news = False
        for room_id in list(threads.by_stick_room):
            room = self._stick(room_id)
            activity = await room.activity()
            if activity != self._stick_activity.get(room_id):
                await threads.refresh()
                sent = [threads.messages[message_id] for message_id in threads.by_stick_room[room_id]]
                had_news |= await self._record(await room.responses(sent))
                self._stick_activity[room_id] = activity
        return had_news

    async def _record(self, responses: dict[str, Response]) -> bool:
        news = {}
        for note_id, (read_at, read_by, replies) in responses.items():
            note = self._threads.notes.get(note_id)
            if note is None:
                continue
            if read_at is None:  # Whoever answers a note has read it.
                read_at, read_by = replies[0].at, note.delivered_to or replies[0].author
            new_replies = _without(replies, note.replies)
            if new_replies or note.read_at is None:
                news[note_id] = Response(read_at, read_by, new_replies)
        if news:
            await self._store.record_responses(news)
        return bool(news)


def _without(replies: Iterable[Reply], known: Iterable[Reply]) -> tuple[Reply, ...]:
    known_ids = {reply.id for reply in known}
    return tuple(reply for reply in replies if reply.id not in known_ids)
