"""What a store stops keeping, so that it stays small. Blocking, and within the caller's transaction."""

import sqlite3
from collections import defaultdict

from diffwalker.model.changes import LARGE_BYTES

_KEPT_CHANGES = 2
_KEPT_TURNS = 2
_NEXT_REVISION = "(SELECT coalesce(max(revision), 0) + 1 FROM file_changes WHERE revision IS NOT NULL)"
# A version's id ends in its size.
_IS_LARGE = f"{{0}}body IN ('stored binary', 'stored text') AND substr({{0}}version_id, 66) + 0 > {LARGE_BYTES}"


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
            f"""UPDATE file_changes SET {side}_body = replace({side}_body, 'stored ', ''), revision = {_NEXT_REVISION}
                WHERE {side}_version_id = ?""",
            released,
        )
    journal.executemany("UPDATE file_versions SET blob_path = NULL WHERE version_id = ?", released)
    return {version.partition(":")[0] for (version,) in released}
