"""What an agent does with the operator's notes. It needs no open session, since notes outlive a reset. Blocking."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from diffwalker.lifecycle.locate import find_workspace
from diffwalker.notes import inbox
from diffwalker.notes.inbox import Answered, Received
from diffwalker.store.registry import Registry

__all__ = ["Answered", "InboxResult", "Received", "answer_note", "read_inbox"]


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
    return InboxResult(inbox.take_messages(workspace, agent, wait, hand_over), workspace, has_session)


def answer_note(prefix: str, text: str, agent: str | None) -> Answered:
    """Reply as an agent to the note whose id starts with `prefix`."""
    return inbox.answer(prefix, text, agent)
