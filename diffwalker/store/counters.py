"""Values that move whenever a part of the journal does, so that a reader reloads only that part. Blocking."""

from contextlib import closing
from typing import NamedTuple

from diffwalker.base.database import open_existing
from diffwalker.store.directory import Store

_QUERIES = {
    "last_seq": "SELECT coalesce(max(change_seq), 0) FROM file_changes",
    "revision": "SELECT max(revision) FROM file_changes WHERE revision NOT NULL",
    "ignored": "SELECT count(*) || ' ' || coalesce(max(updated_at), '') FROM path_heads WHERE ignored = 1",
    "notes": "SELECT max(revision) FROM annotations",
    "drafts": "SELECT count(*) || ' ' || coalesce(max(updated_at), '') || total(length(body)) FROM drafts",
    "marks": """SELECT coalesce((SELECT max(revision) FROM reviewed_marks), 0) || ' ' || count(*) FROM file_changes
                WHERE attribution_kind = 'git' OR format_only""",
    "story": "SELECT max(revision) FROM story_entries",
    "names": "SELECT count(*) FROM agents",
    "totals": "SELECT json_array(baseline_files, files, skipped, changes) FROM watch_session",
}


class Counters(NamedTuple):
    """A value for each part of the journal. Apart from `last_seq`, they tell only whether that part has changed."""

    last_seq: int
    revision: object
    ignored: object
    notes: object
    drafts: object
    marks: object
    story: object
    names: object
    totals: object


def read_counters(store: Store) -> Counters:
    columns = ", ".join(f"({_QUERIES[name]})" for name in Counters._fields)
    with closing(open_existing(str(store.journal), "ro")) as journal:
        return Counters(*journal.execute(f"SELECT {columns}").fetchall()[0])
