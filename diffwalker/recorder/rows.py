"""Turning new path heads into the rows of a batch, with their renames and line counts. Blocking."""

import logging
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from diffwalker.base.scheduler import give_way
from diffwalker.content.edits import added_and_removed, plain_edit, readable
from diffwalker.content.measure import RENAME_PERCENT, exact_moves, line_counts, only_formatted, resemblances
from diffwalker.git.runner import GitError
from diffwalker.model.changes import Batch, Change, ChangeKind, Head, Version, comparable, same_state
from diffwalker.store.blob_writer import NewBody
from diffwalker.store.blobs import Blobs

log = logging.getLogger(__name__)

_COUNT_LATER_BYTES = 1024 * 1024  # Comparing two bodies that are larger together can take seconds.
_IN_HAND_BYTES = 256 * 1024
_MOST_PAIRS = 2000 * 2000  # Git looks for likeness among no more than this.


class Measure(NamedTuple):
    """What was learnt of a change as its file was read. It holds for the version with the hash `before`."""

    before: str | None
    added: int
    removed: int
    may_be_layout: bool


def measured_in_hand(new: NewBody, before: bytes | None) -> Measure | None:
    """A change's measure, if that takes no time worth mentioning."""
    from diffwalker.content.formatting import letters  # Late, so that start-up does not pay for it.

    old = before or b""
    if (new.previous and before is None) or len(old) + len(new.body) > _IN_HAND_BYTES:
        return None
    edit = plain_edit(readable(old), readable(new.body))
    return edit and Measure(new.previous, *added_and_removed([edit]), bool(old) and letters(old) == letters(new.body))


def with_measure(row: Change, measure: Measure | None) -> Change:
    is_text = row.after and not row.rename_from and comparable(row.before, row.after)
    if measure and is_text and measure.before == (row.before and row.before.sha256):
        return row._replace(added=measure.added, removed=measure.removed)
    return row


def plain_rows(
    batch: Batch, old: Mapping[str, Head], new: Mapping[str, Head | None], unsettled: Collection[str]
) -> list[Change]:
    """A row for each path whose state differs. A file that becomes skipped, or goes while it is, has a hidden one."""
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


def renamed_rows(blobs: Blobs, rows: Sequence[Change]) -> tuple[list[Change], bool]:
    """The rows with their renames joined or hinted at, and whether git did its part."""
    rows = _joined(rows, exact_moves(*_gone_and_new(rows)))
    try:
        similar = _similar(blobs, rows)
    except GitError as error:
        log.warning("Renames will be looked for later: %s", error)
        return rows, False
    renames = {path: old for path, (old, percent) in similar.items() if percent >= RENAME_PERCENT}
    return _hinted(_joined(rows, renames), similar), True


def counted_rows(blobs: Blobs, rows: Sequence[Change]) -> tuple[list[Change], bool]:
    """The rows with the line counts that are quick to get, and whether those were all."""
    quick = [row for row in rows if not _is_slow_to_count(row)]
    try:
        counted = {row.path: row for row in _counted(blobs, quick)}
    except GitError as error:
        log.warning("Lines will be counted later: %s", error)
        return list(rows), False
    return [counted.get(row.path, row) for row in rows], len(quick) == len(rows)


def rows_with_layout(blobs: Blobs, rows: Sequence[Change]) -> list[Change]:
    """The rows, with those marked that are formatting only. That can take a parser, so run it `in_background`."""
    marked = []
    for row in rows:
        give_way()
        is_layout = _is_edit(row) and only_formatted(blobs, row.path, row.before, row.after)
        marked.append(row._replace(format_only=True) if is_layout else row)
    return marked


def measured_rows(blobs: Blobs, rows: Sequence[Change]) -> tuple[list[Change], bool]:
    """The rows with their renames, their quick line counts and their layout, and whether those were all."""
    counted, is_whole = counted_rows(blobs, renamed_rows(blobs, rows)[0])
    return rows_with_layout(blobs, counted), is_whole


def remeasured_rows(blobs: Blobs, rows: Sequence[Change]) -> list[Change]:
    """Rows already journaled, with all counts. They may have been annotated, so a rename found now stays a hint."""
    return _counted(blobs, _hinted(rows, _similar(blobs, rows)))


def _is_edit(row: Change) -> bool:
    return row.kind == "modified" and not _has_same_bytes(row)


def _similar(blobs: Blobs, rows: Sequence[Change]) -> dict[str, tuple[str, int]]:
    gone, new = _gone_and_new(rows)
    return resemblances(blobs, gone, new) if len(gone) * len(new) <= _MOST_PAIRS else {}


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


def _hinted(rows: Sequence[Change], similar: Mapping[str, tuple[str, int]]) -> list[Change]:
    return [
        row._replace(similar_to=similar[row.path][0]) if row.kind == "added" and row.path in similar else row
        for row in rows
    ]


def _has_same_bytes(row: Change) -> bool:
    return row.before is not None and row.after is not None and row.before.sha256 == row.after.sha256


def _is_slow_to_count(row: Change) -> bool:
    if row.before is None or row.after is None or _has_same_bytes(row):
        return False
    return comparable(row.before, row.after) and row.before.size + row.after.size > _COUNT_LATER_BYTES


def _counted(blobs: Blobs, rows: Sequence[Change]) -> list[Change]:
    countable = {
        row.path: row for row in rows if row.visible and row.added is None and comparable(row.before, row.after)
    }
    differing = [row for row in countable.values() if not _has_same_bytes(row)]
    counted = {path: row._replace(added=0, removed=0) for path, row in countable.items() if _has_same_bytes(row)}
    for row, lines in zip(differing, line_counts(blobs, [(row.before, row.after) for row in differing]), strict=True):
        if lines:
            counted[row.path] = row._replace(added=lines.added, removed=lines.removed, coarse=lines.coarse)
    return [counted.get(row.path, row) for row in rows]
