"""What a store stops keeping, so that it stays small. Blocking, and within the caller's transaction."""

import sqlite3
from collections import defaultdict

from diffwalker.base.times import now_iso, to_iso
from diffwalker.model.changes import LARGE_BYTES
from diffwalker.store.schema import NEXT_CHANGE_REVISION

_KEPT_CHANGES = 2
_KEPT_TURNS = 2
# A version's id ends in its size.
_IS_LARGE = f"{{0}}body IN ('stored binary', 'stored text') AND substr({{0}}version_id, 66) + 0 > {LARGE_BYTES}"
_VERSION_USES = (
    ("baseline_files", "version_id"),
    ("path_heads", "version_id"),
    ("file_changes", "before_version_id"),
    ("file_changes", "after_version_id"),
)
# Notes and drafts stay, as ones about their file. The last turn stays so that no number is used again.
_DROP = """
    UPDATE annotations SET change_seq = NULL, revision = (SELECT max(revision) + 1 FROM annotations)
        WHERE change_seq <= :last;
    UPDATE drafts SET target = json_set(target, '$.seq', 0, '$.batch', 0), updated_at = :now
        WHERE json_extract(target, '$.seq') BETWEEN 1 AND :last;
    DELETE FROM file_changes WHERE change_seq <= :last;
    UPDATE file_changes SET undoes_seq = NULL WHERE undoes_seq <= :last;
    DELETE FROM change_batches WHERE batch_id NOT IN (SELECT batch_id FROM file_changes);
    DELETE FROM path_heads WHERE NOT exists_now AND path NOT IN (
        SELECT path FROM file_changes UNION SELECT rename_from FROM file_changes WHERE rename_from NOT NULL);
    DELETE FROM story_entries WHERE happened_at < :until
        AND coalesce(turn, 0) NOT IN (SELECT turn FROM file_changes WHERE turn NOT NULL);
    DELETE FROM turns WHERE turn NOT IN (
        SELECT max(turn) FROM turns
        UNION SELECT turn FROM file_changes WHERE turn NOT NULL
        UNION SELECT turn FROM story_entries WHERE turn NOT NULL
        UNION SELECT value FROM file_changes, json_each(possible_turns) WHERE possible_turns IS NOT NULL);
    UPDATE watch_session SET baseline_at = :now, baseline_files = (SELECT count(*) FROM baseline_files),
        changes = (SELECT count(*) FROM file_changes WHERE visible)"""


def release_large_versions(journal: sqlite3.Connection) -> set[str]:
    """Keep only the hash of most versions of large files. Returns the hashes of the bodies that can go.

    A file keeps its first and latest version, and those from before its last two changes and its last two turns.
    """
    ends = " UNION ".join(
        f"SELECT version_id FROM {table} WHERE {_IS_LARGE}" for table in ("baseline_files", "path_heads")
    )
    kept = {version for (version,) in journal.execute(ends.format(""))}
    by_path: defaultdict[str | bytes, list[tuple[str, int | None]]] = defaultdict(list)
    query = f"SELECT path, before_version_id, turn FROM file_changes WHERE {_IS_LARGE} ORDER BY change_seq"
    for path, version, turn in journal.execute(query.format("before_")):
        by_path[path].append((version, turn))
    for changes in by_path.values():
        before_turns = {turn: version for version, turn in reversed(changes) if turn is not None}
        kept.update(before_turns[turn] for turn in sorted(before_turns)[-_KEPT_TURNS:])
        kept.update(version for version, _ in (changes[0], *changes[-_KEPT_CHANGES:]))
    released = [(version,) for version in {version for each in by_path.values() for version, _ in each} - kept]
    # The same bytes under a source file's name are kept for their lines.
    as_source = "SELECT 1 FROM {0} WHERE {1}version_id = ? AND {1}body = 'stored'"
    places = (("baseline_files", ""), ("file_changes", "after_"))
    released = [
        row for row in released if not any(journal.execute(as_source.format(*at), row).fetchall() for at in places)
    ]
    for side in ("before", "after"):
        journal.executemany(
            f"""UPDATE file_changes SET {side}_body = replace({side}_body, 'stored ', ''),
                revision = {NEXT_CHANGE_REVISION} WHERE {side}_version_id = ?""",
            released,
        )
    journal.executemany("UPDATE file_versions SET blob_path = NULL WHERE version_id = ?", released)
    return {version.partition(":")[0] for (version,) in released}


def is_older_than(journal: sqlite3.Connection, moment: float) -> bool:
    """Whether the session has kept anything since before a time. The commits that it started with count from then."""
    query = """SELECT 1 FROM watch_session WHERE started_at < ?1 AND ?1 > min(
                   coalesce((SELECT observed_at FROM file_changes ORDER BY change_seq LIMIT 1), ?1),
                   coalesce((SELECT min(happened_at) FROM story_entries), ?1))"""
    return bool(journal.execute(query, (to_iso(moment),)).fetchall())


def drop_older_than(journal: sqlite3.Connection, moment: float) -> set[str]:
    """Drop what happened before a time. Returns the hashes of the bodies that can go."""
    query = """SELECT coalesce(min(change_seq) FILTER (WHERE observed_at >= ?) - 1, max(change_seq), 0)
               FROM file_changes"""
    ((last_seq,),) = journal.execute(query, (to_iso(moment),))
    return _drop(journal, last_seq, to_iso(moment))


def drop_oldest_quarter(journal: sqlite3.Connection) -> set[str] | None:
    """The same for about a quarter of the changes, in whole batches. None if there are none."""
    query = """SELECT max(change_seq), observed_at FROM file_changes WHERE batch_id = (
                   SELECT batch_id FROM file_changes ORDER BY change_seq
                   LIMIT 1 OFFSET (SELECT count(*) / 4 FROM file_changes))"""
    ((last_seq, at),) = journal.execute(query)
    return None if last_seq is None else _drop(journal, last_seq, at)


def _drop(journal: sqlite3.Connection, last_seq: int, until: str) -> set[str]:
    """Move the baseline forward to a change, so that the session reads as if it had started there."""
    journal.execute("PRAGMA secure_delete = ON")
    for path, old_path, kind, *version in journal.execute(
        """SELECT path, rename_from, kind, after_version_id, class, after_mode, after_body, after_permissions
           FROM file_changes WHERE change_seq <= ? ORDER BY change_seq""",
        (last_seq,),
    ):
        journal.execute("DELETE FROM baseline_files WHERE path IN (?, ?)", (path, old_path))
        if kind != "deleted":
            journal.execute("INSERT INTO baseline_files VALUES (?, ?, ?, ?, ?, ?)", (path, *version))
    for statement in _DROP.split(";"):
        journal.execute(statement, {"last": last_seq, "until": until, "now": now_iso()})
    unused = "FROM file_versions WHERE version_id NOT IN ({})".format(
        " UNION ALL ".join(f"SELECT {column} FROM {table} WHERE {column} NOT NULL" for table, column in _VERSION_USES)
    )
    digests = {sha256 for (sha256,) in journal.execute(f"SELECT sha256 {unused}")}
    journal.execute(f"DELETE {unused}")
    return digests
