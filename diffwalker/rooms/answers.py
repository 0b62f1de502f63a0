"""Answering a note through the built-in room, whichever room carried it."""

import sqlite3
from pathlib import Path
from typing import NamedTuple

from diffwalker.database import Transaction, restored, storable
from diffwalker.errors import WalkError
from diffwalker.text import count


class KnownNote(NamedTuple):
    id: str
    workspace: Path
    holder: str | None  # Who read it, or else who it was for.
    cleared: bool  # Its session is known to be over.


def find_note(room: sqlite3.Connection, prefix: str) -> KnownNote:
    """The note with this id, or the only one whose id starts so."""
    rows = room.execute(
        """SELECT note_id, workspace, recipient, 0 FROM notes_elsewhere WHERE substr(note_id, 1, length(?1)) = ?1
           UNION ALL SELECT note_id, workspace, coalesce(read_by, recipient), n.session_id IS NOT r.session_id
           FROM notes n LEFT JOIN rooms r USING (workspace) WHERE substr(note_id, 1, length(?1)) = ?1""",
        (storable(prefix),),
    )
    # A note that fell back to this room is in both tables, and its second row is the true one.
    found = {
        note_id: KnownNote(note_id, Path(restored(workspace)), holder and restored(holder), bool(cleared))
        for note_id, workspace, holder, cleared in rows
    }
    if not prefix or not found:
        raise WalkError(f"There is no note {prefix}.", "Its id is in the last line of the note you were sent.")
    if prefix not in found and len(found) > 1:
        raise WalkError(f"{count(len(found), 'note')} have an id that starts with {prefix}.", "Give more of the id.")
    return found.get(prefix) or found.popitem()[1]


def post_reply(room: sqlite3.Connection, note: KnownNote, author: str, body: str, now: float) -> None:
    """Whoever answers a note has read it, so it is pushed to nobody afterwards."""
    with Transaction(room):
        room.execute(
            "INSERT INTO replies (workspace, note_id, author, body, created_at) VALUES (?, ?, ?, ?, ?)",
            (storable(str(note.workspace)), note.id, storable(author), storable(body), now),
        )
        room.execute(
            "UPDATE notes SET read_by = ?, read_at = ? WHERE note_id = ? AND read_at IS NULL",
            (storable(author), now, note.id),
        )
