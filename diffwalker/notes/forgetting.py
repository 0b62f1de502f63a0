"""Taking the quotations of forgotten files out of messages that were already written. Blocking."""

import json
import sqlite3
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from diffwalker.base.database import Transaction, storable
from diffwalker.base.text import visible
from diffwalker.rooms.room import Route

_Record = dict[str, Any]


def noted_paths(room: sqlite3.Connection, workspace: Path) -> set[str]:
    """The files that the built-in room has notes on. It keeps a note after the note's session has gone."""
    return {note["path"] for _, _, fields in _messages(room, workspace) for note in _notes(fields) if "path" in note}


def unquote_room(room: sqlite3.Connection, workspace: Path, paths: Collection[str]) -> set[str]:
    """Remove the quotations from each message that quotes one of these files. Returns the ids of the notes on them."""
    note_ids = set()
    with Transaction(room):
        for message_id, text, fields in _messages(room, workspace):
            notes = _notes(fields)
            quoting = [note for note in notes if note.get("path") in paths and note.get("quote")]
            if not quoting:
                continue
            words = "\n".join(f"{note['body']}\n{note.get('summary') or ''}" for note in notes)
            for note in quoting:
                note_ids.add(note["id"])
                note["quote"] = ""
                if "message" in note:
                    note["message"] = _unquoted(note["message"], words)
            room.execute(
                "UPDATE notes SET message = ?, fields = ?, shown = 0 WHERE note_id = ?",
                (_unquoted(text, words), json.dumps(fields), message_id),
            )
    return note_ids


def unquoted_route(text: str, words: str) -> str:
    """A saved route without its message's quotations. `words` is all that the operator wrote in that message."""
    route = Route.from_json(text)
    return route._replace(parts=tuple(_unquoted(part, words) for part in route.parts)).to_json()


def _messages(room: sqlite3.Connection, workspace: Path) -> Iterator[tuple[str, str, _Record]]:
    query = "SELECT note_id, message, fields FROM notes WHERE workspace = ?"
    for message_id, text, fields in room.execute(query, (storable(str(workspace)),)).fetchall():
        yield message_id, text, json.loads(fields)


def _notes(fields: _Record) -> list[_Record]:
    return fields.get("notes") or [fields]


def _unquoted(message: str, words: str) -> str:
    """A message without its quoted lines. Lines that the operator began with `> ` are theirs, and stay."""
    own = set(visible(words.replace("\r\n", "\n"), keep="\n\t").split("\n"))
    return "\n".join(line for line in message.split("\n") if not line.startswith("> ") or line in own)
