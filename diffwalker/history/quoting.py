"""Naming and quoting the part of a diff that a note is about. Pure."""

import posixpath
from collections.abc import Sequence

from diffwalker.base.errors import WalkError
from diffwalker.base.text import count, visible, without_ending
from diffwalker.content.document import Document, Row
from diffwalker.history.changeset import LETTERS, Delta
from diffwalker.model.changes import Side
from diffwalker.model.notes import NoteAnchor

_MOST_LINES = 60
_MOST_COLUMNS = 400
_WHOLE_CHANGE_LINES = 12


def target_for(
    delta: Delta,
    document: Document | None,
    side: Side = "after",
    lines: tuple[int, int] | None = None,
    scope: str | None = None,
    rows: list[Row] | None = None,
) -> NoteAnchor:
    """The target for some lines of a diff, or with no `lines` for the whole change.

    `lines` are the document's, from 1 and inclusive. `rows` are those that the operator marked, if known.
    """
    path = (delta.rename_from if side == "before" else None) or delta.path
    versions = (delta.before and delta.before.id, delta.after and delta.after.id)
    target = NoteAnchor(delta.last.seq, delta.last.batch.id, path, *versions, side, scope=scope)
    if lines is None:
        changed = [row for row in document.rows(0, False) if row.kind == "changed"] if document else []
        return target._replace(quote=_quotation(document, changed, _WHOLE_CHANGE_LINES) if document else "")
    if document is None:
        raise WalkError(f"No text of {path} was kept, so it has no lines to point at.", "Leave out --lines.")
    first, last = lines
    length = len(document.lines(side))
    if last > length:
        other = "after" if side == "before" else "before"
        raise WalkError(
            f"{path} has {count(length, 'line')} {side} change {delta.last.seq}, so there is no line {last}.",
            f"Name other lines, or use --side {other}.",
        )
    if rows is None:
        everything = document.rows(None, False)
        at = [index for index, row in enumerate(everything) if row.line(side) in (first - 1, last - 1)]
        edit = document.edit_at("after", first - 1)
        # Lines that are all of a replacement are quoted with what they replaced.
        whole = side == "after" and edit is not None and edit.new_start == first - 1 and first <= edit.new_end <= last
        replaced = edit.old_end - edit.old_start if edit and whole else 0
        rows = everything[at[0] - replaced : at[-1] + 1]
    start, end = (document.file_line(side, line - 1) + 1 for line in (first, last))
    return target._replace(line_start=start, line_end=max(start, end), quote=_quotation(document, rows, _MOST_LINES))


def wide_target(deltas: Sequence[Delta], scope: str) -> NoteAnchor:
    """The target for a whole burst, folder or changeset. The quotation lists its files."""
    last = max((delta.last for delta in deltas), key=lambda change: change.seq)
    folder = posixpath.commonpath([posixpath.dirname(delta.path) for delta in deltas]) or "."
    listed = [f"{LETTERS[delta.kind]} {visible(delta.path)}" for delta in deltas[:_MOST_LINES]]
    if len(deltas) > _MOST_LINES:
        listed.append(f"… {len(deltas) - _MOST_LINES} more files")
    return NoteAnchor(last.seq, last.batch.id, folder + "/", None, None, quote="\n".join(listed), scope=scope)


def _quotation(document: Document, rows: list[Row], most: int) -> str:
    lines: list[tuple[str, str]] = []
    for row in rows:
        if row.kind == "changed" and row.old is not None:
            lines.append(("-", document.old[row.old]))
        if row.kind != "hunk" and row.new is not None:
            lines.append(("+" if row.kind == "changed" else " ", document.new[row.new]))
    return _signed(lines, most)


def unchanged_quotation(lines: Sequence[str]) -> str:
    """The quotation of lines that no change has touched."""
    return _signed([(" ", line) for line in lines], _MOST_LINES)


def _signed(lines: Sequence[tuple[str, str]], most: int) -> str:
    shown = [f"{sign} {_shortened(without_ending(line))}" for sign, line in lines[:most]]
    if len(lines) > most:
        shown.append(f"… {len(lines) - most} more lines")
    return "\n".join(shown)


def _shortened(line: str) -> str:
    return line if len(line) <= _MOST_COLUMNS else line[:_MOST_COLUMNS] + "…"
