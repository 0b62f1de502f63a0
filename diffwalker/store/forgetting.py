"""Erasing the content of some files from a store, and keeping the rows that say how they changed. Blocking."""

import json
import shutil
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from typing import NamedTuple

from diffwalker.base.database import Transaction, connect, restored, scrub, storable
from diffwalker.store import schema
from diffwalker.store.blobs import Blobs
from diffwalker.store.directory import Store
from diffwalker.store.journal import SELECT_STORED_DIGESTS

_NEXT_REVISION = "(SELECT coalesce(max(revision), 0) + 1 FROM {} WHERE revision IS NOT NULL)"
# Every place where the journal says that a path had a version: its table, and its path, version and body columns.
_PLACES = (
    ("baseline_files", "path", "version_id", "body"),
    ("path_heads", "path", "version_id", "body"),
    ("file_changes", "path", "after_version_id", "after_body"),
    ("file_changes", "coalesce(rename_from, path)", "before_version_id", "before_body"),
)
_IS_STORED = "IN ('stored', 'stored binary', 'stored text')"

_Name = str | bytes  # A path as the journal holds it.
_State = tuple[_Name, str]  # A path and a version that it had.


class Erased(NamedTuple):
    """What was erased from one store."""

    paths: set[str]  # Those asked for, and the other names that renames gave the same files.
    versions: int
    note_ids: set[str]  # The notes and drafts that lost a quotation.
    still_stored_as: set[str]  # Other files that had the very same content, which they keep.


def recorded_paths(store: Store) -> list[str]:
    """Every path that the journal has ever had."""
    with closing(connect(str(store.journal), schema.JOURNAL)) as journal:
        return [restored(path) for (path,) in journal.execute("SELECT path FROM path_heads")]


def followed_paths(store: Store) -> set[str]:
    """The files that existed when we last looked, and were not ignored."""
    with closing(connect(str(store.journal), schema.JOURNAL)) as journal:
        rows = journal.execute("SELECT path FROM path_heads WHERE exists_now AND NOT ignored")
        return {restored(path) for (path,) in rows}


def stored_versions(store: Store) -> Iterator[tuple[str, str]]:
    """Each path with the hash of each stored body that it has had."""
    selects = (
        f"SELECT {path}, {version} FROM {table} WHERE {body} {_IS_STORED}" for table, path, version, body in _PLACES
    )
    with closing(connect(str(store.journal), schema.JOURNAL)) as journal:
        for path, version_id in journal.execute(" UNION ".join(selects)):
            yield restored(path), version_id.partition(":")[0]


def forget(store: Store, paths: Collection[str], unquoted_route: Callable[[str, str], str]) -> Erased:
    """Erase these files' bodies and quotations. No writer may be recording. If it is cut short, run it again.

    `unquoted_route` takes the quotation out of a note's record of delivery, given that and the operator's words.
    """
    if store.projection.exists():
        shutil.rmtree(store.projection)  # The next writer builds it again from what is left.
    with closing(connect(str(store.journal), schema.JOURNAL)) as journal:
        journal.execute("PRAGMA synchronous = FULL")
        with Transaction(journal):
            states = _states_of(journal, {storable(path) for path in paths})
            journal.execute("CREATE TEMP TABLE to_forget (name, version, PRIMARY KEY (name, version))")
            journal.executemany("INSERT INTO to_forget VALUES (?, ?)", states)
            _mark_forgotten(journal)
            versions, others = _release_bodies(journal)
            names = {*paths, *(restored(name) for name, _ in states)}
            note_ids = _remove_quotations(journal, names, unquoted_route)
        wanted = {sha256 for (sha256,) in journal.execute(SELECT_STORED_DIGESTS)}
        with closing(Blobs(store.blobs)) as blobs:
            blobs.remove_all_but(wanted)
        scrub(journal)
    return Erased(names, versions, note_ids, others)


def _states_of(journal: sqlite3.Connection, paths: set[_Name]) -> set[_State]:
    """Every version of these paths, and of the same files under the names that they had before or after a rename."""
    names, waiting = set(paths), list(paths)
    states: set[_State] = set()
    neighbours: dict[_State, list[_State]] = {}
    while waiting:
        name = waiting.pop()
        for old_name, before, new_name, after in journal.execute(
            """SELECT coalesce(rename_from, path), before_version_id, path, after_version_id FROM file_changes
               WHERE path = ?1 OR rename_from = ?1""",
            (name,),
        ):
            sides = [(path, version) for path, version in ((old_name, before), (new_name, after)) if version]
            states.update(side for side in sides if side[0] in paths)
            for side in sides:
                neighbours.setdefault(side, []).extend(sides)
            waiting += {old_name, new_name} - names
            names |= {old_name, new_name}
    unvisited = list(states)
    while unvisited:
        found = set(neighbours[unvisited.pop()]) - states
        states |= found
        unvisited += found
    unchanged = "SELECT path, version_id FROM baseline_files WHERE path = ? AND version_id NOT NULL"
    return states.union(*(journal.execute(unchanged, (path,)) for path in paths))


def _mark_forgotten(journal: sqlite3.Connection) -> None:
    for table, path, version, body in _PLACES:
        # A new revision makes open panes read the row again.
        revised = f", revision = {_NEXT_REVISION.format(table)}" if table == "file_changes" else ""
        journal.execute(
            f"""UPDATE {table} SET {body} = 'forgotten'{revised}
                WHERE {body} {_IS_STORED} AND ({path}, {version}) IN (SELECT name, version FROM to_forget)"""
        )


def _release_bodies(journal: sqlite3.Connection) -> tuple[int, set[str]]:
    """Disown the bodies that no other file has. Returns how many, and the files that share one of the rest."""
    versions = {version for (version,) in journal.execute("SELECT version FROM to_forget")}
    others = set()
    for table, path, version, body in _PLACES:
        for other, shared in journal.execute(
            f"""SELECT DISTINCT {path}, {version} FROM {table}
                WHERE {body} {_IS_STORED} AND {version} IN (SELECT version FROM to_forget)"""
        ):
            versions.discard(shared)
            if not shared.endswith(":0"):  # Being empty too gives nothing away.
                others.add(restored(other))
    released = journal.executemany(
        "UPDATE file_versions SET blob_path = NULL WHERE version_id = ? AND blob_path NOT NULL",
        [(version,) for version in versions],
    )
    return max(released.rowcount, 0), others


def _remove_quotations(
    journal: sqlite3.Connection, paths: set[str], unquoted_route: Callable[[str, str], str]
) -> set[str]:
    note_ids = set()
    reviews: defaultdict[str, list[tuple[str, str | None, str]]] = defaultdict(list)
    quoting_reviews = set()
    for note_id, review, path, quote, route, body, summary in journal.execute(
        """SELECT annotation_id, coalesce(review_id, annotation_id), path, selected_text, route, body,
                  coalesce(review_summary, '') FROM annotations"""
    ).fetchall():
        reviews[review].append((note_id, route, f"{restored(body)}\n{restored(summary)}"))
        if quote and restored(path) in paths:
            journal.execute("UPDATE annotations SET selected_text = '' WHERE annotation_id = ?", (note_id,))
            note_ids.add(note_id)
            quoting_reviews.add(review)
    # The notes of a review share messages, so any of their routes may hold the quotation.
    revision = _NEXT_REVISION.format("annotations")
    for review in quoting_reviews:
        notes = reviews[review]
        words = "\n".join(text for _, _, text in notes)
        journal.executemany(
            f"UPDATE annotations SET route = ?, revision = {revision} WHERE annotation_id = ?",
            [(route and unquoted_route(route, words), note_id) for note_id, route, _ in notes],
        )
    for draft_id, text in journal.execute("SELECT draft_id, target FROM drafts").fetchall():
        target = json.loads(text)
        if target["path"] in paths and target["quote"]:
            unquoted = json.dumps(target | {"quote": ""})
            journal.execute("UPDATE drafts SET target = ? WHERE draft_id = ?", (unquoted, draft_id))
            note_ids.add(draft_id)
    return note_ids
