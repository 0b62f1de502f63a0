"""An agent's side of the built-in room: taking its notes and answering them. Blocking."""

import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from diffwalker.agents.events import agent_id
from diffwalker.base.times import to_iso
from diffwalker.model.notes import check_body
from diffwalker.rooms.builtin.activity import ENDED, IDLE, Activity
from diffwalker.rooms.builtin.database import open_room
from diffwalker.rooms.builtin.mailbox import Mailbox, Message
from diffwalker.rooms.builtin.room import find_note, inbox_lock, members_of, post_reply

_POLL_SECONDS = 0.2
_PRESENCE_SECONDS = 60

# Where a harness tells the commands it runs which session they belong to.
_SESSION_VARIABLES = (
    ("claude", "CLAUDE_CODE_SESSION_ID"),
    ("codex", "CODEX_THREAD_ID"),
    ("codex", "CODEX_SESSION_ID"),
    ("gemini", "GEMINI_SESSION_ID"),
)
# These tell their commands only which harness runs them.
_HARNESS_VARIABLES = {"gemini": "GEMINI_CLI", "opencode": "OPENCODE", "copilot": "COPILOT_CLI"}


class Received(NamedTuple):
    """A message as an agent gets it: its text, and a JSON record for each note in it."""

    text: str
    records: list[dict[str, object]]


class Answered(NamedTuple):
    """A reply that was saved. If the note's session has been `cleared`, the operator will not see it."""

    note_id: str
    author: str
    cleared: bool


def take_messages(workspace: Path, agent: str | None, wait: bool, hand_over: Callable[[Received], None]) -> int:
    """Hand over the unread messages, and return how many. Each counts as read once `hand_over` has returned."""
    with closing(open_room()) as room:
        agent = agent or _caller(room, workspace)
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


def answer(prefix: str, text: str, agent: str | None) -> Answered:
    """Reply to the note whose id starts with `prefix`, in whichever workspace it is."""
    check_body(text, "reply")
    with closing(open_room()) as room:
        note = find_note(room, prefix)
        author = agent or _caller(room, note.workspace) or note.holder or "agent"
        post_reply(room, note, author, text, time.time())
    return Answered(note.id, author, note.cleared)


def calling_agent(workspace: Path) -> str | None:
    """The member of a workspace's room that runs this process, if one does."""
    if not (_hinted_agents() or _hinted_harnesses()):
        return None
    with closing(open_room()) as room:
        return _caller(room, workspace)


def _hinted_agents() -> set[str]:
    return {agent_id(harness, os.environ[name]) for harness, name in _SESSION_VARIABLES if os.environ.get(name)}


def _hinted_harnesses() -> set[str]:
    return {harness for harness, name in _HARNESS_VARIABLES.items() if os.environ.get(name)}


def _caller(room: sqlite3.Connection, workspace: Path) -> str | None:
    """The member that our environment names. A nested agent inherits its parent's, so the one seen last wins."""
    agents, harnesses = _hinted_agents(), _hinted_harnesses()
    for member in members_of(room, workspace, time.time()):
        if member.agent_id in agents or (member.active and member.harness in harnesses):
            return member.agent_id
    return None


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
