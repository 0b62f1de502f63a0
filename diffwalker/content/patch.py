"""Writing changes as a patch that `git apply` accepts. Blocking."""

import base64
import hashlib
import io
import os
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache
from string import ascii_lowercase, ascii_uppercase
from typing import NamedTuple, Protocol

from diffwalker.base.text import decode, split_lines, visible
from diffwalker.content.edits import COARSE_REMARK, Comparison, Edit, compare_lines
from diffwalker.content.hunks import CONTEXT_LINES, Hunk
from diffwalker.model.changes import SYMLINK, Version, comparable

_FILES_AT_ONCE = 500
_LONGEST_HEADING = 80
_LENGTH_LETTERS = (ascii_uppercase + ascii_lowercase).encode()  # A line of a binary patch holds 1 to 52 bytes.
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


def patches(
    changes: Sequence[FileChange],
    read: Callable[[Version | None], bytes],
    cuts: Mapping[str, Collection[int]] | None = None,
    hash_name: str = "sha1",
) -> Iterator[bytes]:
    """The patch for some changes, a file at a time. All their bodies can be read.

    A path's `cuts` are old lines above which context stops. A binary patch names its content by git's `hash_name`.
    """
    for start in range(0, len(changes), _FILES_AT_ONCE):
        some = [step for each in changes[start : start + _FILES_AT_ONCE] for step in _steps(each)]
        bodies = [(read(each.before), read(each.after)) for each in some]
        texts = [
            pair if comparable(each.before, each.after) else (b"", b"") for each, pair in zip(some, bodies, strict=True)
        ]
        for each, (old, new), comparison in zip(some, bodies, compare_lines(texts), strict=True):
            if comparable(each.before, each.after):
                yield _header(each) + _text_patch(each, old, new, comparison, (cuts or {}).get(each.path, ()))
            else:
                yield _header(each) + (_binary_patch(each, old, new, hash_name) if old != new else b"")


class _Step(NamedTuple):
    path: str
    rename_from: str | None
    before: Version | None
    after: Version | None


def _steps(change: FileChange) -> list[FileChange]:
    """Git has no way to say that a file became a link, except as two steps."""
    before, after = change.before, change.after
    if before and after and (before.mode == SYMLINK) != (after.mode == SYMLINK):
        return [_Step(change.rename_from or change.path, None, before, None), _Step(change.path, None, None, after)]
    return [change]


def _lines(body: bytes) -> list[bytes]:
    lines = io.BytesIO(body).readlines()
    if lines and not lines[-1].endswith(b"\n"):
        lines[-1] += b"\n\\ No newline at end of file\n"
    return lines


def _signed(sign: bytes, lines: list[bytes]) -> bytes:
    return sign + sign.join(lines) if lines else b""


def _names(change: FileChange) -> tuple[bytes, bytes]:
    return quoted(f"a/{change.rename_from or change.path}"), quoted(f"b/{change.path}")


def _header(change: FileChange) -> bytes:
    before, after = change.before, change.after
    header = b"diff --git %b %b\n" % _names(change)
    if before and after:
        if before.mode != after.mode:
            header += b"old mode %o\nnew mode %o\n" % (before.mode, after.mode)
        if change.rename_from:
            header += b"rename from %b\nrename to %b\n" % (quoted(change.rename_from), quoted(change.path))
    elif before:
        header += b"deleted file mode %o\n" % before.mode
    elif after:
        header += b"new file mode %o\n" % after.mode
    return header


def _text_patch(
    change: FileChange, before: bytes, after: bytes, comparison: Comparison, cuts: Collection[int]
) -> bytes:
    if not comparison.edits:
        return b""
    old, new = _lines(before), _lines(after)
    old_name, new_name = _names(change)
    parts = [b"--- %b\n+++ %b\n" % (_label(old_name, change.before), _label(new_name, change.after))]
    headings = [_headings(change.path, body if before and after else b"") for body in (before, after)]
    for hunk in _hunks(comparison.edits, len(old), cuts):
        # What follows a hunk's line numbers is free text to `git apply`.
        first = hunk.edits[0]
        remark = headings[1](first.new_start) if first.new_lines else headings[0](first.old_start)
        remark = COARSE_REMARK if comparison.coarse else remark
        ranges = _range(hunk.old_start, hunk.old_end), _range(hunk.new_start, hunk.new_end)
        parts.append((b"@@ -%b +%b @@ %b" % (*ranges, remark.encode())).rstrip() + b"\n")
        position = hunk.old_start
        for edit in hunk.edits:
            parts.append(_signed(b" ", old[position : edit.old_start]))
            parts.append(_signed(b"-", old[edit.old_start : edit.old_end]))
            parts.append(_signed(b"+", new[edit.new_start : edit.new_end]))
            position = edit.old_end
        parts.append(_signed(b" ", old[position : hunk.old_end]))
    return b"".join(parts)


def _headings(path: str, body: bytes) -> Callable[[int], str]:
    """A function that names what a line stands in. The body is parsed only if it is asked."""
    from diffwalker.content.headings import heading, outline_for_headings  # Late: its patterns are slow to compile.

    parsed = cache(lambda: (split_lines(decode(body)), outline_for_headings(path, body)))

    def of(line: int) -> str:
        lines, outline = parsed()
        return visible(heading(path, lines, line, outline).expandtabs(1))[:_LONGEST_HEADING]

    return of if body else lambda line: ""


def _hunks(edits: Sequence[Edit], length: int, cuts: Collection[int]) -> Iterator[Hunk]:
    """Edits with their context. A cut leaves one line of it at least: with none below, git looks at the file's end."""
    groups: list[list[Edit]] = []
    for edit in edits:
        between = range(groups[-1][-1].old_end + 1, edit.old_start) if groups else None
        if between is not None and len(between) < 2 * CONTEXT_LINES and not any(line in cuts for line in between):
            groups[-1].append(edit)
        else:
            groups.append([edit])
    end = 0
    for group, limit in zip(groups, [*(group[0].old_start for group in groups[1:]), length], strict=True):
        first, last = group[0], group[-1]
        top, bottom = max(first.old_start - CONTEXT_LINES, end), min(last.old_end + CONTEXT_LINES, limit)
        start = max((line for line in range(top, first.old_start) if line in cuts), default=top)
        end = min((line for line in range(last.old_end + 1, bottom) if line in cuts), default=bottom)
        yield Hunk(start, end, first.new_start - (first.old_start - start), last.new_end + (end - last.old_end), group)


def _binary_patch(change: FileChange, before: bytes, after: bytes, hash_name: str) -> bytes:
    def object_id(version: Version | None, body: bytes) -> bytes:
        digest = hashlib.new(hash_name, b"blob %d\0%b" % (len(body), body), usedforsecurity=False).hexdigest()
        return digest.encode() if version else b"0" * len(digest)

    parts = [b"index %b..%b\nGIT binary patch\n" % (object_id(change.before, before), object_id(change.after, after))]
    for body in (after, before):
        packed, most = zlib.compress(body), len(_LENGTH_LETTERS)
        pieces = (packed[start : start + most] for start in range(0, len(packed), most))
        lines = (b"%c%b\n" % (_LENGTH_LETTERS[len(piece) - 1], base64.b85encode(piece, pad=True)) for piece in pieces)
        parts += [b"literal %d\n" % len(body), *lines, b"\n"]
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
