"""Appending one session's history and notes to an earlier session of the same workspace. Blocking.

This is what keeps a reset that is taken back from losing what happened since. Rows are copied with all their columns,
and only the numbers that they refer to each other by are changed.
"""

import json
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from typing import Any, NamedTuple

from diffwalker.base.database import Transaction, connect, insert_row, open_existing
from diffwalker.store import schema
from diffwalker.store.blobs import Blobs
from diffwalker.store.directory import Store

Row = dict[str, Any]

_SIDE = ("version_id", "mode", "body", "permissions")  # A head's columns; a change has each twice, with a prefix.
_KEEP_THE_BODY = "(version_id) DO UPDATE SET blob_path = coalesce(blob_path, excluded.blob_path)"
_IMPORTED = """SELECT coalesce(max(change_seq), 0) FROM file_changes
    WHERE batch_id IN (SELECT batch_id FROM change_batches WHERE source = 'git')"""


class _Offsets(NamedTuple):
    """What to add to the later session's numbers."""

    batch: int
    seq: int


def last_imported_change(store: Store) -> int:
    """The last of the changes that a session took from git's history, or 0. They are older than it, and not joined."""
    with closing(_open_later(store)) as journal:
        return int(journal.execute(_IMPORTED).fetchall()[0][0])


def join(store: Store, later: Store) -> None:
    """Append `later` to `store`, in one transaction. Doing so again changes nothing. No writer may be recording."""
    with closing(connect(str(store.journal), schema.JOURNAL)) as journal, closing(_open_later(later)) as source:
        journal.row_factory = sqlite3.Row
        journal.execute("PRAGMA synchronous = FULL")
        ((session_id,),) = source.execute("SELECT session_id FROM watch_session")
        if journal.execute("SELECT 1 FROM joined_sessions WHERE session_id = ?", (session_id,)).fetchall():
            return
        ((start,),) = source.execute(_IMPORTED)
        with Transaction(journal):
            _copy_versions(journal, source, start, store, later)
            _record_gap(journal, source, start)
            offsets = _copy_changes(journal, source, start)
            _copy_notes(journal, source, start, offsets)
            journal.execute("UPDATE watch_session SET changes = (SELECT count(*) FROM file_changes WHERE visible)")
            journal.execute("INSERT INTO joined_sessions VALUES (?)", (session_id,))


def _open_later(store: Store) -> sqlite3.Connection:
    # Read-only: a pane may still have it open under its former name, and only a writer deletes SQLite's side files.
    journal = open_existing(str(store.journal), "ro")
    journal.row_factory = sqlite3.Row
    return journal


def _copy_versions(
    journal: sqlite3.Connection, source: sqlite3.Connection, start: int, store: Store, later: Store
) -> None:
    """Copy the versions that the later changes name. Each body is durable before the transaction ends."""
    sides = source.execute(
        """SELECT v.* FROM file_changes JOIN file_versions v ON version_id IN (before_version_id, after_version_id)
           WHERE change_seq > ? GROUP BY version_id""",
        (start,),
    )
    digests = set()
    for version in map(dict, sides):
        _insert(journal, "file_versions", [version], _KEEP_THE_BODY)
        if version["blob_path"]:
            digests.add(version["sha256"])
    with closing(Blobs(later.blobs)) as blobs:
        # What was already damaged stays so, and `doctor` reports it. It is no reason to lose the rest.
        blobs.copy_to(store.blobs, digests.difference(blobs.damaged(digests)))


def _record_gap(journal: sqlite3.Connection, source: sqlite3.Connection, start: int) -> None:
    """Record what happened between the two sessions to the files that the later one changed.

    Each file's rows must follow on from each other. Other files are left to the writer, which recovers their edits.
    """
    firsts = source.execute(
        """SELECT name, c.* FROM file_changes c JOIN (
               SELECT name, min(change_seq) AS first FROM (
                   SELECT path AS name, change_seq FROM file_changes
                   UNION ALL SELECT rename_from, change_seq FROM file_changes WHERE rename_from NOT NULL
               ) WHERE change_seq > ? GROUP BY name
           ) ON change_seq = first ORDER BY name""",
        (start,),
    )
    rows = []
    for first in firsts:
        heads = journal.execute("SELECT * FROM path_heads WHERE path = ?", (first["name"],)).fetchall()
        before = {column: heads[0][column] if heads else None for column in (*_SIDE, "class")}
        existed = first["name"] == (first["rename_from"] or first["path"])  # The new name of a rename did not.
        after = {column: first[f"before_{column}"] if existed else None for column in (*_SIDE, "class")}
        if (before["version_id"], before["mode"]) != (after["version_id"], after["mode"]):
            rows.append(_gap_row(first["name"], before, after))
    if not rows:
        return
    ((started_at,),) = source.execute("SELECT started_at FROM watch_session")
    batch_id = journal.execute(
        """INSERT INTO change_batches (opened_at, closed_at, attribution_kind, source, after_gap)
           SELECT min(coalesce(observed_until, started_at), ?1), ?1, 'none', 'reconcile', 1 FROM watch_session""",
        (started_at,),
    ).lastrowid
    _insert(journal, "file_changes", (row | {"batch_id": batch_id, "observed_at": started_at} for row in rows))


def _gap_row(path: str | bytes, before: Row, after: Row) -> Row:
    if after["version_id"] is None:
        kind = "deleted"
    elif before["version_id"] is None:
        kind = "added"
    else:
        kind = "modified"
    return {
        "path": path,
        "kind": kind,
        "class": after["class"] or before["class"],
        "before_class": before["class"] if before["version_id"] else None,
        "attribution_kind": "none",
        "measured": 0,
        **{f"before_{column}": before[column] for column in _SIDE},
        **{f"after_{column}": after[column] for column in _SIDE},
    }


def _copy_changes(journal: sqlite3.Connection, source: sqlite3.Connection, start: int) -> _Offsets:
    """Copy the turns and their story, the batches and changes, and the heads that they led to."""
    ((last_batch, last_seq),) = journal.execute(
        "SELECT coalesce(max(batch_id), 0), coalesce(max(change_seq), 0) FROM file_changes"
    )
    ((imported_batches,),) = source.execute(
        "SELECT coalesce(max(batch_id), 0) FROM file_changes WHERE change_seq = ?", (start,)
    )
    offsets = _Offsets(last_batch - imported_batches, last_seq - start)
    turns = {}
    for turn in map(dict, source.execute("SELECT * FROM turns ORDER BY turn")):
        _insert(journal, "turns", [turn | {"turn": None}], "DO NOTHING")
        ((turns[turn["turn"]],),) = journal.execute("SELECT turn FROM turns WHERE turn_key = ?", (turn["turn_key"],))

    entries = map(dict, source.execute("SELECT * FROM story_entries ORDER BY entry_id"))
    entries_here = (entry | {"entry_id": None, "turn": turns.get(entry["turn"])} for entry in entries)
    _insert(journal, "story_entries", entries_here, "DO NOTHING")
    _insert(journal, "agents", map(dict, source.execute("SELECT * FROM agents")), "DO NOTHING")

    def renumbered(change: Row) -> Row:
        undoes, possible = change["undoes_seq"], change["possible_turns"]
        return change | {
            "change_seq": change["change_seq"] + offsets.seq,
            "batch_id": change["batch_id"] + offsets.batch,
            "undoes_seq": undoes + offsets.seq if undoes and undoes > start else None,
            "turn": turns.get(change["turn"]),
            "possible_turns": possible and json.dumps([turns[turn] for turn in json.loads(possible)]),
            "revision": None,
        }

    batches = map(dict, source.execute("SELECT * FROM change_batches WHERE batch_id > ?", (imported_batches,)))
    _insert(journal, "change_batches", (batch | {"batch_id": batch["batch_id"] + offsets.batch} for batch in batches))
    changes = map(dict, source.execute("SELECT * FROM file_changes WHERE change_seq > ? ORDER BY change_seq", (start,)))
    _insert(journal, "file_changes", map(renumbered, changes))
    heads = source.execute(
        """SELECT * FROM path_heads WHERE path IN (
               SELECT path FROM file_changes WHERE change_seq > ?1
               UNION SELECT rename_from FROM file_changes WHERE change_seq > ?1)""",
        (start,),
    )
    for head in map(dict, heads):
        journal.execute("DELETE FROM path_heads WHERE path = ?", (head["path"],))
        _insert(journal, "path_heads", [head])
    return offsets


def _copy_notes(journal: sqlite3.Connection, source: sqlite3.Connection, start: int, offsets: _Offsets) -> None:
    """Copy the notes, replies and drafts. Reviewed marks stay behind: one would cover the earlier changes too."""
    ((revision,),) = journal.execute("SELECT coalesce(max(revision), 0) FROM annotations")
    notes = source.execute("SELECT * FROM annotations WHERE coalesce(change_seq > ?, TRUE) ORDER BY rowid", (start,))
    for note in map(dict, notes):
        revision += 1
        seq = note["change_seq"] and note["change_seq"] + offsets.seq  # A note on an unchanged file has none.
        _insert(journal, "annotations", [note | {"change_seq": seq, "revision": revision}])
        replies = source.execute("SELECT * FROM annotation_replies WHERE annotation_id = ?", (note["annotation_id"],))
        _insert(journal, "annotation_replies", map(dict, replies))
    for draft in map(dict, source.execute("SELECT * FROM drafts")):
        target = json.loads(draft["target"])
        if target["seq"] > start:
            target |= {"seq": target["seq"] + offsets.seq, "batch": target["batch"] + offsets.batch}
        elif target["seq"]:
            continue
        _insert(journal, "drafts", [draft | {"target": json.dumps(target)}], "DO NOTHING")


def _insert(journal: sqlite3.Connection, table: str, rows: Iterable[Row], on_conflict: str = "") -> None:
    for row in rows:
        insert_row(journal, table, row, on_conflict)
