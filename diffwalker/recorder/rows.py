"""Turning new path heads into the rows of a batch, with their renames and line counts. Blocking."""

from collections.abc import Collection, Mapping, Sequence

from diffwalker.diffs.measure import RENAME_PERCENT, exact_moves, line_counts, resemblances
from diffwalker.git import GitError
from diffwalker.model.changes import Batch, Change, ChangeKind, Head, Version, same_state
from diffwalker.store.blobs import Blobs


def plain_rows(
    batch: Batch, old: Mapping[str, Head], new: Mapping[str, Head | None], unsettled: Collection[str]
) -> list[Change]:
    """A row for each path whose state differs. Passing in or out of `skipped` unseen leaves a hidden one."""
    rows = []
    for path in sorted(new):
        was, now = old.get(path), new[path]
        before, after = was and was.version, now and now.version
        kind: ChangeKind = "deleted" if now is None else "added" if before is None else "modified"
        if (now is not None and after is None and before is not None) or (now is None and was and before is None):
            rows.append(Change(0, batch, path, kind, "skipped", before, None))
        elif (shown := after or before) and not same_state(before, after):
            rows.append(Change(0, batch, path, kind, shown.file_class, before, after, unsettled=path in unsettled))
    return rows


def measured_rows(blobs: Blobs, rows: Sequence[Change]) -> tuple[list[Change], bool]:
    """The rows with renames joined and lines counted, and whether git did its part."""
    rows = _joined(rows, exact_moves(*_gone_and_new(rows)))
    try:
        similar = resemblances(blobs, *_gone_and_new(rows))
        renames = {path: old for path, (old, percent) in similar.items() if percent >= RENAME_PERCENT}
        return _counted(blobs, _joined(rows, renames), similar), True
    except GitError:
        return rows, False


def remeasured_rows(blobs: Blobs, rows: Sequence[Change]) -> list[Change]:
    """For rows already journaled. They may have been read or annotated, so a rename found now stays a hint."""
    return _counted(blobs, rows, resemblances(blobs, *_gone_and_new(rows)))


def _gone_and_new(rows: Sequence[Change]) -> tuple[dict[str, Version], dict[str, Version]]:
    gone = {row.path: row.before for row in rows if row.kind == "deleted" and row.before}
    return gone, {row.path: row.after for row in rows if gone and row.kind == "added" and row.after}


def _joined(rows: Sequence[Change], renames: Mapping[str, str]) -> list[Change]:
    left = set(renames.values())
    befores = {row.path: row.before for row in rows if row.path in left}
    return [
        row._replace(kind="renamed", rename_from=old, before=befores[old]) if (old := renames.get(row.path)) else row
        for row in rows
        if row.path not in left
    ]


def _counted(blobs: Blobs, rows: Sequence[Change], similar: Mapping[str, tuple[str, int]]) -> list[Change]:
    counts = line_counts(blobs, [(row.before, row.after) if row.visible else (None, None) for row in rows])
    return [
        row._replace(
            added=lines[0],
            removed=lines[1],
            similar_to=similar[row.path][0] if row.kind == "added" and row.path in similar else None,
        )
        if lines and row.visible
        else row
        for row, lines in zip(rows, counts, strict=True)
    ]
