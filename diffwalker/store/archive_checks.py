"""Checking a journal that came from elsewhere, before anything else reads it. Blocking."""

import json
import os
import sqlite3
from contextlib import closing
from typing import get_args, get_type_hints

from diffwalker import schema
from diffwalker.database import connect, format_of
from diffwalker.model import changes, notes
from diffwalker.store.blobs import DIGEST, Blobs
from diffwalker.store.directory import Store

_MODES = (changes.REGULAR, changes.EXECUTABLE, changes.SYMLINK)
_BODIES = ("stored", "text", "binary")
_CLASSES = get_args(changes.FileClass)
# By column name, whichever table has it.
_CHOICES: dict[str, tuple[object, ...]] = {
    **dict.fromkeys(("class", "before_class"), _CLASSES),
    **dict.fromkeys(("mode", "before_mode", "after_mode"), _MODES),
    **dict.fromkeys(("before_body", "after_body"), _BODIES),
    "kind": get_args(changes.ChangeKind),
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


def fault_in(store: Store, name: str) -> str | None:
    """What is wrong with a throwaway copy of a journal. A sound one is left migrated and ready to review."""
    try:
        with closing(sqlite3.connect(store.journal)) as journal:
            journal.execute("PRAGMA trusted_schema = OFF")
            if fault := _fault_in_structure(journal, name):
                return fault
        with closing(connect(str(store.journal), schema.JOURNAL)) as journal:
            journal.execute("DELETE FROM review_position")  # A visitor has no use for it.
            return (
                _fault_in_values(journal) or _fault_in_drafts(journal) or _fault_in_blobs(journal, Blobs(store.blobs))
            )
    except (sqlite3.Error, UnicodeDecodeError) as error:
        return f"is corrupt ({error})"


def _fault_in_structure(journal: sqlite3.Connection, name: str) -> str | None:
    """Only our own tables and indexes: a view or a trigger could run anything."""
    version = format_of(journal, name, schema.JOURNAL)
    listing = "SELECT type, name, sql FROM sqlite_master ORDER BY name"
    with closing(sqlite3.connect(":memory:")) as ours:
        ours.executescript("".join(schema.JOURNAL[:version]))
        if version <= 0 or journal.execute(listing).fetchall() != ours.execute(listing).fetchall():
            return "does not have our tables"
    if journal.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]:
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
    kinds = get_type_hints(notes.Target) | {"side": str}
    for (text,) in journal.execute("SELECT target FROM drafts"):
        try:
            target = notes.Target(**json.loads(text))
        except (ValueError, TypeError, RecursionError):
            return "has a draft that is about nothing"
        if not all(isinstance(value, kinds[name]) for name, value in target._asdict().items()):
            return "has a draft that is about nothing"
    return None


def _fault_in_blobs(journal: sqlite3.Connection, blobs: Blobs) -> str | None:
    for sha256, stored in journal.execute("SELECT sha256, blob_path NOT NULL FROM file_versions"):
        if not DIGEST.fullmatch(sha256) or (stored and not os.path.exists(blobs.path(sha256))):
            return f"names a file body that is not there ({sha256[:12]!r})"
    return None
