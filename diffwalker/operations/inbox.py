"""What an agent does with its notes: taking and answering them. Notes outlive a reset, so no session is opened."""

import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from diffwalker.agents.caller import calling_agent
from diffwalker.base.times import to_iso
from diffwalker.lifecycle.locate import find_workspace
from diffwalker.model.notes import check_body
from diffwalker.rooms.builtin.activity import ENDED, IDLE, Activity
from diffwalker.rooms.builtin.database import open_room
from diffwalker.rooms.builtin.mailbox import Mailbox, Message
from diffwalker.rooms.builtin.room import find_note, inbox_lock, post_reply
from diffwalker.store.registry import Registry

_POLL_SECONDS = 0.2
_PRESENCE_SECONDS = 60


class Received(NamedTuple):
    """A message as an agent gets it: its text, and a JSON record for each note in it."""

    text: str
    records: list[dict[str, object]]


class Answered(NamedTuple):
    """A reply that was saved. If the note's session has been `cleared`, the operator will not see it."""

    note_id: str
    author: str
    cleared: bool


class InboxResult(NamedTuple):
    """How many messages were handed over, and in which workspace."""

    messages: int
    workspace: Path
    has_session: bool


def read_inbox(agent: str | None, wait: bool, hand_over: Callable[[Received], None]) -> InboxResult:
    """Hand over the unread messages of the current folder's workspace. Each is read once `hand_over` has returned."""
    with closing(Registry()) as registry:
        workspace = find_workspace(registry)
        has_session = registry.find(workspace) is not None
    return InboxResult(take_messages(workspace, agent, wait, hand_over), workspace, has_session)


def take_messages(workspace: Path, agent: str | None, wait: bool, hand_over: Callable[[Received], None]) -> int:
    """Hand over the unread messages, and return how many. Each counts as read once `hand_over` has returned."""
    with closing(open_room()) as room:
        agent = agent or calling_agent(workspace)
        mailbox = Mailbox(room, str(workspace))
        messages = _claim(room, workspace, agent, wait)
        handed = 0
        try:
            for message in messages:
                hand_over(_received(message, agent))
                mailbox.mark_read(message.id, agent, time.time())
                handed += 1
        finally:
            for message in messages[handed:]:
                mailbox.put_back(message.id)
        return handed


def answer_note(prefix: str, text: str, agent: str | None) -> Answered:
    """Reply to the note whose id starts with `prefix`, in whichever workspace it is."""
    check_body(text, "reply")
    with closing(open_room()) as room:
        note = find_note(room, prefix)
        author = agent or calling_agent(note.workspace) or note.holder or "agent"
        post_reply(room, note, author, text, time.time())
    return Answered(note.id, author, note.cleared)


def _claim(room: sqlite3.Connection, workspace: Path, agent: str | None, wait: bool) -> list[Message]:
    mailbox, listening = Mailbox(room, str(workspace)), inbox_lock(workspace)
    seen_at = 0.0
    try:
        while True:
            now = time.time()
            if agent and abs(now - seen_at) > _PRESENCE_SECONDS:
                activity = Activity(room, str(workspace), agent, now)
                state = activity.state()
                activity.seen(IDLE if state is None or state == ENDED else state)
                seen_at = now
            messages = mailbox.claim(agent, now, older_too=True, notices=bool(agent) and not wait)
            if messages or not wait:
                return messages
            if not listening.held:
                listening.try_acquire()
            time.sleep(_POLL_SECONDS)
    finally:
        listening.release()


def _received(message: Message, agent: str | None) -> Received:
    reading = {"status": "read", "delivered_to": agent or message.recipient, "read_at": to_iso(time.time())}
    notes: Any = message.fields.get("notes") or [message.fields | {"message": message.message}]
    return Received(message.message, [note | reading for note in notes])
