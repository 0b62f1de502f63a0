"""An earlier journal does not say which files only came into view, so its migration errs on the safe side."""

from contextlib import closing

from diffwalker.base.database import connect, insert_row
from diffwalker.store.schema import JOURNAL

CHANGES = (
    (1, "before.py", "added", "inferred"),
    (2, "sub/.gitignore", "modified", "hook"),
    (2, "named.py", "added", "hook"),
    (2, "sub/.env", "added", "inferred"),
    (3, "sub/local.db", "added", "none"),
    (4, "after.py", "added", "inferred"),
)


def test_files_that_arrived_with_a_change_of_ignore_rules_count_as_having_come_into_view(tmp_path):
    path = str(tmp_path / "watch.sqlite")
    with closing(connect(path, JOURNAL[:2])) as journal:
        for batch, name, kind, attribution in CHANGES:
            shared = {"batch_id": batch, "attribution_kind": attribution}
            insert_row(journal, "change_batches", shared | {"opened_at": "", "closed_at": ""}, "DO NOTHING")
            insert_row(journal, "file_changes", shared | {"path": name, "kind": kind, "class": "", "observed_at": ""})
    with closing(connect(path, JOURNAL)) as journal:
        marked = journal.execute("SELECT path FROM file_changes WHERE came_into_view").fetchall()
    assert marked == [("sub/.env",), ("sub/local.db",)]
