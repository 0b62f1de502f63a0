"""Taking the quotations of forgotten files out of messages that were already written. Blocking."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from diffwalker.base.text import visible
from diffwalker.rooms.builtin.mailbox import Message, all_messages, rewrite_messages
from diffwalker.rooms.room import Route


def noted_paths(workspace: Path) -> set[str]:
    """The files that the built-in room has notes on. It keeps a note after the note's session has gone."""
    return {note["path"] for message in all_messages(str(workspace)) for note in _notes(message) if "path" in note}


def unquote_room(workspace: Path, paths: Collection[str]) -> set[str]:
    """Remove the quotations from each message that quotes one of these files. Returns the ids of the notes on them."""
    note_ids = set()

    def unquote(message: Message) -> bool:
        notes = _notes(message)
        quoting = [note for note in notes if note.get("path") in paths and note.get("quote")]
        words = "\n".join(f"{note['body']}\n{note.get('summary') or ''}" for note in notes) if quoting else ""
        for note in quoting:
            note_ids.add(note["id"])
            note["quote"] = ""
            if "message" in note:
                note["message"] = _unquoted(note["message"], words)
        message.message = _unquoted(message.message, words)
        return bool(quoting)

    rewrite_messages(str(workspace), unquote)
    return note_ids


def unquoted_route(text: str, words: str) -> str:
    """A saved route without its message's quotations. `words` is all that the operator wrote in that message."""
    route = Route.from_json(text)
    return route._replace(parts=tuple(_unquoted(part, words) for part in route.parts)).to_json()


def _notes(message: Message) -> list[dict[str, Any]]:
    notes: Any = message.fields.get("notes")
    return notes or [message.fields]


def _unquoted(message: str, words: str) -> str:
    """A message without its quoted lines. Lines that the operator began with `> ` are theirs, and stay."""
    own = set(visible(words.replace("\r\n", "\n"), keep="\n\t").split("\n"))
    return "\n".join(line for line in message.split("\n") if not line.startswith("> ") or line in own)
