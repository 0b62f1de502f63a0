"""Taking edits out of a text while keeping others: three-way merges, and reverting chosen lines. Blocking.

Every line of a result is, byte for byte, a line of one of the inputs.
"""

import codecs
import operator
import tempfile
from contextlib import suppress
from itertools import pairwise, takewhile
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

from diffwalker.base.text import split_lines, wide_encoding
from diffwalker.content.edits import Edit, line_edits
from diffwalker.git.runner import shadow_git

_Value = TypeVar("_Value")

# Latin-1 maps each byte to one character and back, so it keeps the bytes of any narrow encoding.
_BYTES = "latin-1"
_FAR_APART_LINES = 3
_CONFLICT_COUNTS = tuple(range(1, 128))  # The exit codes of a merge with conflicts.


class ConflictError(Exception):
    """Two edits cannot both be honoured. The message completes a sentence that begins with the file's name."""


class _Text(NamedTuple):
    """A body split into lines that join to the same bytes again. The byte order mark belongs to no line."""

    mark: bytes
    codec: str
    lines: list[str]

    @classmethod
    def of(cls, body: bytes) -> Self:
        if codec := wide_encoding(body):
            mark = "\ufeff".encode(codec)
            with suppress(UnicodeDecodeError):
                return cls(mark, codec, split_lines(body.removeprefix(mark).decode(codec)))
        mark = codecs.BOM_UTF8 if body.startswith(codecs.BOM_UTF8) else b""
        return cls(mark, _BYTES, split_lines(body.removeprefix(mark).decode(_BYTES)))

    def body(self) -> bytes:
        return self.mark + "".join(self.lines).encode(self.codec)


class _Stretch(NamedTuple):
    """The `lines` that stand in place of those from `start` up to `end`."""

    start: int
    end: int
    lines: list[bytes]


def merge_values(base: _Value, present: _Value, wanted: _Value, conflict: str) -> _Value:
    """The three-way merge of something that has no parts."""
    if present == base:
        return wanted
    if wanted in (base, present):
        return present
    raise ConflictError(conflict)


def merge_texts(base: bytes, present: bytes, wanted: bytes, adjacent: bool = False) -> bytes:
    """`present` with the edits that lead from `base` to `wanted`.

    Git takes edits of neighbouring lines for a conflict. With `adjacent`, only edits of the same lines are one.
    """
    texts = [_Text.of(body) for body in (base, present, wanted)]
    if len({text.codec for text in texts if text.lines}) > 1:
        raise ConflictError("was edited since, and changed its encoding")
    # Git gets a number for each line, so that it can merge any encoding and no content reaches a temporary file.
    numbers: dict[str, int] = {}
    numbered = [b"".join(b"%d\n" % numbers.setdefault(line, len(numbers)) for line in text.lines) for text in texts]
    merged = _merge_far_apart(*numbered)
    if merged is None:
        merged = _merge_by_edits(*numbered) if adjacent else _merge_by_git(*numbered)
    mark = merge_values(texts[0].mark, texts[1].mark, texts[2].mark, "changed its encoding since")
    lines = list(numbers)
    return _Text(mark, wide_encoding(mark) or _BYTES, [lines[int(number)] for number in merged]).body()


def _merge_far_apart(base: bytes, present: bytes, wanted: bytes) -> list[bytes] | None:
    """The merge, if all of one side's edits lie well above the other's. It saves starting git for most files."""
    lines = base.split()
    upper, lower = sorted(_changed_stretch(lines, side.split()) for side in (present, wanted))
    if lower.start - upper.end < _FAR_APART_LINES:
        return None
    return [*lines[: upper.start], *upper.lines, *lines[upper.end : lower.start], *lower.lines, *lines[lower.end :]]


def _changed_stretch(base: list[bytes], side: list[bytes]) -> _Stretch:
    """The stretch from a side's first edit to its last."""
    head, tail = _equal_lines(base, side), _equal_lines(base[::-1], side[::-1])
    # Among repeated lines an edit could be in several places, and the stretch has to cover them all.
    shortest = min(len(base), len(side))
    head, tail = min(head, shortest - tail), min(tail, shortest - head)
    return _Stretch(head, len(base) - tail, side[head : len(side) - tail])


def _equal_lines(one: list[bytes], other: list[bytes]) -> int:
    """How many lines the two share at their start."""
    return len(list(takewhile(bool, map(operator.eq, one, other))))


def _merge_by_git(base: bytes, present: bytes, wanted: bytes) -> list[bytes]:
    with tempfile.TemporaryDirectory(prefix="diffwalker-") as folder:
        files = {"present": present, "base": base, "wanted": wanted}
        for name, text in files.items():
            Path(folder, name).write_bytes(text)
        merged = shadow_git(folder, "merge-file", "--stdout", "--quiet", *files, accept=(0, *_CONFLICT_COUNTS))
    if (marker := merged.find(b"<<<<<<<")) >= 0:
        raise _conflict_at(merged.count(b"\n", 0, marker))
    return merged.split()


def _merge_by_edits(base: bytes, present: bytes, wanted: bytes) -> list[bytes]:
    replacements: set[tuple[int, int, tuple[bytes, ...]]] = set()
    for side, edits in zip((present, wanted), line_edits([(base, present), (base, wanted)]), strict=True):
        lines = side.split()
        for edit in edits:
            replacements.update(
                (part.old_start, part.old_end, tuple(lines[part.new_start : part.new_end])) for part in _by_line(edit)
            )
    ordered = sorted(replacements)
    for (start, end, _), (next_start, next_end, _) in pairwise(ordered):
        if next_start < end or (start, end) == (next_start, next_end):
            raise _conflict_at(next_start)
    merged = base.split()
    for start, end, replacement in reversed(ordered):
        merged[start:end] = replacement
    return merged


def _by_line(edit: Edit) -> list[Edit]:
    """An edit that keeps the number of lines is one edit for each line."""
    if len(edit.old_lines) != len(edit.new_lines):
        return [edit]
    return [Edit(old, old + 1, new, new + 1) for old, new in zip(edit.old_lines, edit.new_lines, strict=True)]


def _conflict_at(line: int) -> ConflictError:
    return ConflictError(f"was edited since, near line {line + 1}")
