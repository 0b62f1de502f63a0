"""Checking a journal and bodies that came from elsewhere, before anything else reads them. Blocking."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import get_args, get_type_hints

from diffwalker.base.database import connect, format_of
from diffwalker.base.errors import UsageError
from diffwalker.model import changes, notes, story
from diffwalker.store import schema
from diffwalker.store.blobs import BODIES, BODIES_FILE, DIGEST, Blobs
from diffwalker.store.directory import Store

_MODES = (changes.REGULAR, changes.EXECUTABLE, changes.SYMLINK)
_BODY_STATES = get_args(get_type_hints(changes.Version)["body"])
_CLASSES = get_args(changes.FileClass)
# By column name, whichever table has it.
_CHOICES: dict[str, tuple[object, ...]] = {
    **dict.fromkeys(("class", "before_class"), _CLASSES),
    **dict.fromkeys(("mode", "before_mode", "after_mode"), _MODES),
    **dict.fromkeys(("before_body", "after_body"), _BODY_STATES),
    "kind": get_args(changes.ChangeKind),
    "entry_kind": get_args(story.EntryKind),
    "source": get_args(changes.Source),
    "attribution_kind": get_args(changes.AttributionKind),
    "line_side": get_args(changes.Side),
    "delivery_status": get_args(notes.DeliveryStatus),
}
# Text that is read as it stands. The other text columns may also hold bytes, which `restored` turns into text.
_PLAIN_TEXT = ("session_id", "head_move", "turn_key", "reply_id", "sha256")
_CONTRADICTIONS = """
    SELECT 1 FROM file_versions WHERE version_id != sha256 || ':' || size_bytes OR size_bytes < 0
    UNION ALL SELECT 1 FROM file_changes WHERE
        (before_version_id NOT NULL AND (before_mode IS NULL OR before_body IS NULL OR before_class IS NULL))
        OR (after_version_id NOT NULL AND (after_mode IS NULL OR after_body IS NULL))
        OR (visible AND coalesce(before_version_id, after_version_id) IS NULL)
        OR visible != (class != 'skipped')
    UNION ALL SELECT 1 FROM baseline_files WHERE version_id NOT NULL AND (mode IS NULL OR body IS NULL)
    LIMIT 1"""
_SENSELESS_BODY = """SELECT 1 FROM bodies WHERE typeof(sha256) != 'blob' OR typeof(base) NOT IN ('blob', 'null')
    OR typeof(data) != 'blob' OR typeof(number) != 'integer' OR typeof(size) != 'integer' OR size NOT BETWEEN 0 AND ?
    LIMIT 1"""
_LARGEST_BODY_BYTES = 1024**3


def fault_in(store: Store, archive: Path, max_body_bytes: int) -> str | None:
    """What is wrong with a throwaway copy of a store. A sound one is left migrated and ready to review."""
    try:
        if fault := _fault_in_journal(store, f"The journal in {archive}"):
            return f"its journal {fault}"
        if fault := _fault_in_packed_bodies(store, f"The file of bodies in {archive}", max_body_bytes):
            return f"its file of bodies {fault}"
        return _fault_in_named_bodies(store)
    except (sqlite3.Error, UnicodeDecodeError) as error:
        return f"a database in it is corrupt ({error})"


def _fault_in_journal(store: Store, name: str) -> str | None:
    if fault := _fault_in_structure(store.journal, name, schema.JOURNAL):
        return fault
    with closing(connect(str(store.journal), schema.JOURNAL)) as journal:
        journal.execute("DELETE FROM review_position")  # A visitor has no use for it.
        return _fault_in_values(journal) or _fault_in_drafts(journal)


def _fault_in_structure(path: Path, name: str, migrations: tuple[str, ...]) -> str | None:
    """A database may have only what our own migrations create: a view or a trigger could run anything."""
    listing = "SELECT type, name, sql FROM sqlite_master ORDER BY name"
    with closing(sqlite3.connect(path)) as theirs, closing(sqlite3.connect(":memory:")) as ours:
        theirs.execute("PRAGMA trusted_schema = OFF")
        version = format_of(theirs, name, migrations)
        ours.executescript("".join(migrations[:version]))
        if version <= 0 or theirs.execute(listing).fetchall() != ours.execute(listing).fetchall():
            return "does not have our tables"
        if theirs.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]:
            return "is corrupt"
    return None


def _fault_in_values(journal: sqlite3.Connection) -> str | None:
    columns = "SELECT t.name, c.name, c.type FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
    for table, column, declared in journal.execute(columns).fetchall():
        if choices := _CHOICES.get(column, ()):
            wrong = f"{column} NOT IN ({', '.join('?' * len(choices))})"
        elif declared == "INTEGER" or column in _PLAIN_TEXT:
            wrong = f"typeof({column}) NOT IN ('{declared.lower()}', 'null')"
        else:
            continue
        if journal.execute(f"SELECT 1 FROM {table} WHERE {wrong} LIMIT 1", choices).fetchall():
            return f"holds nonsense in {table}.{column}"
    if journal.execute("PRAGMA foreign_key_check").fetchone() or journal.execute(_CONTRADICTIONS).fetchall():
        return "has rows that contradict each other"
    return None


def _fault_in_drafts(journal: sqlite3.Connection) -> str | None:
    for (text,) in journal.execute("SELECT target FROM drafts"):
        try:
            notes.NoteAnchor.from_json(json.loads(text))
        except (UsageError, ValueError, TypeError, RecursionError):
            return "has a draft that is about nothing"
    return None


def _fault_in_packed_bodies(store: Store, name: str, max_body_bytes: int) -> str | None:
    path = store.blobs / BODIES_FILE
    if not path.exists():
        return None
    if fault := _fault_in_structure(path, name, BODIES):
        return fault
    with closing(connect(str(path), BODIES)) as bodies:
        # A few bytes can unpack to any size, and unpacking stops at the size that the row gives.
        if bodies.execute(_SENSELESS_BODY, (min(max_body_bytes, _LARGEST_BODY_BYTES),)).fetchall():
            return "holds nonsense, or a body too large to unpack"
    return None


def _fault_in_named_bodies(store: Store) -> str | None:
    with closing(sqlite3.connect(store.journal)) as journal, closing(Blobs(store.blobs)) as blobs:
        present = blobs.digests()
        for sha256, stored in journal.execute("SELECT sha256, blob_path NOT NULL FROM file_versions"):
            if not DIGEST.fullmatch(sha256) or (stored and sha256 not in present):
                return f"its journal names a file body that is not there ({sha256[:12]!r})"
            if stored and blobs.damaged([sha256]):
                return f"the file body {sha256[:12]} does not match its hash"
    return None
