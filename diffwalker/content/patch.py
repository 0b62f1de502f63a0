"""Writing changes as a patch that `git apply` accepts. Blocking."""

import io
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from diffwalker.content.edits import COARSE_REMARK, Comparison, Edit, compare_lines
from diffwalker.content.hunks import CONTEXT_LINES, group_edits
from diffwalker.model.changes import SYMLINK, Version

_FILES_AT_ONCE = 500
_ESCAPES = {0x22: b'\\"', 0x5C: b"\\\\", 0x09: b"\\t", 0x0A: b"\\n"}


class FileChange(Protocol):
    """Two states of a file: one change, or the net of several."""

    @property
    def path(self) -> str: ...
    @property
    def rename_from(self) -> str | None: ...
    @property
    def before(self) -> Version | None: ...
    @property
    def after(self) -> Version | None: ...


def quoted(path: str) -> bytes:
    """A path the way git writes it."""
    raw = os.fsencode(path)
    escaped = b"".join(_ESCAPES.get(byte, bytes([byte]) if 0x20 <= byte < 0x7F else b"\\%03o" % byte) for byte in raw)
    return raw if escaped == raw else b'"%b"' % escaped


def patches(changes: Sequence[FileChange], read: Callable[[Version | None], bytes]) -> Iterator[bytes]:
    """One piece for each change, all of whose bodies must be stored."""
    for start in range(0, len(changes), _FILES_AT_ONCE):
        some = changes[start : start + _FILES_AT_ONCE]
        comparisons = compare_lines((read(each.before), read(each.after)) for each in some)
        for each, comparison in zip(some, comparisons, strict=True):
            old_path, before, after = each.rename_from or each.path, each.before, each.after
            old, new = _lines(read(before)), _lines(read(after))
            if before and after and (before.mode == SYMLINK) != (after.mode == SYMLINK):
                # Git has no way to say that a file became a link, except as two steps.
                removal = Comparison([Edit(0, len(old), 0, 0)] if old else [])
                addition = Comparison([Edit(0, 0, 0, len(new))] if new else [])
                yield _patch(old_path, old_path, before, None, old, [], removal)
                yield _patch(each.path, each.path, None, after, [], new, addition)
            else:
                yield _patch(old_path, each.path, before, after, old, new, comparison)


def _lines(body: bytes) -> list[bytes]:
    lines = io.BytesIO(body).readlines()
    if lines and not lines[-1].endswith(b"\n"):
        lines[-1] += b"\n\\ No newline at end of file\n"
    return lines


def _signed(sign: bytes, lines: list[bytes]) -> bytes:
    return sign + sign.join(lines) if lines else b""


def _patch(
    old_path: str,
    new_path: str,
    before: Version | None,
    after: Version | None,
    old: list[bytes],
    new: list[bytes],
    comparison: Comparison,
) -> bytes:
    edits = comparison.edits
    # What follows a hunk's line numbers is free text to `git apply`.
    remark = b" " + COARSE_REMARK.encode() if comparison.coarse else b""
    old_name, new_name = quoted(f"a/{old_path}"), quoted(f"b/{new_path}")
    parts = [b"diff --git %b %b\n" % (old_name, new_name)]
    if before and after:
        if before.mode != after.mode:
            parts.append(b"old mode %o\nnew mode %o\n" % (before.mode, after.mode))
        if old_path != new_path:
            parts.append(b"rename from %b\nrename to %b\n" % (quoted(old_path), quoted(new_path)))
    elif before:
        parts.append(b"deleted file mode %o\n" % before.mode)
    elif after:
        parts.append(b"new file mode %o\n" % after.mode)
    if edits:
        parts.append(b"--- %b\n+++ %b\n" % (_label(old_name, before), _label(new_name, after)))
    for hunk in group_edits(edits, len(old), CONTEXT_LINES):
        ranges = _range(hunk.old_start, hunk.old_end), _range(hunk.new_start, hunk.new_end)
        parts.append(b"@@ -%b +%b @@%b\n" % (*ranges, remark))
        position = hunk.old_start
        for edit in hunk.edits:
            parts.append(_signed(b" ", old[position : edit.old_start]))
            parts.append(_signed(b"-", old[edit.old_start : edit.old_end]))
            parts.append(_signed(b"+", new[edit.new_start : edit.new_end]))
            position = edit.old_end
        parts.append(_signed(b" ", old[position : hunk.old_end]))
    return b"".join(parts)


def _label(name: bytes, version: Version | None) -> bytes:
    """A file's name in a `---` or `+++` line. Git ends a name that has a space with a tab."""
    if version is None:
        return b"/dev/null"
    return name + b"\t" if b" " in name else name


def _range(start: int, end: int) -> bytes:
    """Lines as a hunk's header gives them: the first, counted from 1, and how many."""
    length = end - start
    if length == 0:
        return b"%d,0" % start  # An empty range names the line before it.
    return b"%d" % end if length == 1 else b"%d,%d" % (start + 1, length)
