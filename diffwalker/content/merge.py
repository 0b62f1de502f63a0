"""Three-way merges of texts: as git would make them, or also through neighbouring edits and a new layout. Blocking."""

import codecs
import operator
import re
import tempfile
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

from diffwalker.base.text import split_lines, wide_encoding
from diffwalker.content.edits import Edit, line_edits
from diffwalker.content.formatting import may_hold_layout, split_edits
from diffwalker.content.grammars import parses
from diffwalker.content.tokens import tokens_of
from diffwalker.git.runner import shadow_git

_Value = TypeVar("_Value")

# Latin-1 maps each byte to one character and back, so it keeps the bytes of any narrow encoding.
_BYTES = "latin-1"
_FAR_APART_LINES = 3
_LAYOUT_BYTES = b" \t\r\n'\"(),;"
_MOST_SEARCHED_BYTES = 10**8  # A tenth of a second.
_IMPORT = re.compile(r'''(import|from|(pub )?use|(pub )?mod|using|#\s*include)\b.*[^,({]|([\w.]+ )?"[\w./-]+"''')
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


class _MergedLines(NamedTuple):
    """Lines by their numbers. `origins` gives the line of `present` behind each that has one."""

    lines: list[bytes]
    origins: dict[int, int]
    others: set[int]  # The lines of `present` that `base` does not have.
    sides_touch: bool


def merge_values(base: _Value, present: _Value, wanted: _Value, conflict: str) -> _Value:
    """The three-way merge of something that has no parts."""
    if present == base:
        return wanted
    if wanted in (base, present):
        return present
    raise ConflictError(conflict)


def merge_texts(base: bytes, present: bytes, wanted: bytes, path: str | None = None) -> bytes:
    """`present` with the edits that lead from `base` to `wanted`. Raises `ConflictError`.

    With no `path` this is git's merge, to which edits of neighbouring lines are a conflict. With the file's path,
    only edits of the same lines are, and a new layout is no edit; but a result that is in doubt is a conflict too.
    """
    if path is None:
        numbering = _Numbering(base, present, wanted)
        merged = _merge_far_apart(*numbering.texts)
        return numbering.body(_merge_by_git(*numbering.texts) if merged is None else merged)
    base, wanted = _with_endings_of(present, base, wanted)
    numbering = _Numbering(base, present, wanted)
    numbering.follow_sorted_imports()
    body = _merge_lines_or_tokens(path, numbering)
    _check_not_moved(base, present, wanted, body)
    return body


class _Numbering:
    """`base`, `present` and `wanted` with a number for each line.

    So git can merge any encoding, and no content reaches a temporary file.
    """

    def __init__(self, *bodies: bytes) -> None:
        texts = list(map(_Text.of, bodies))
        if len({text.codec for text in texts if text.lines}) > 1:
            raise ConflictError("was edited since, and changed its encoding")
        self._mark = merge_values(texts[0].mark, texts[1].mark, texts[2].mark, "changed its encoding since")
        numbers: dict[str, int] = {}
        self.texts = [b"".join(b"%d\n" % numbers.setdefault(line, len(numbers)) for line in t.lines) for t in texts]
        self._lines = list(numbers)

    def lines(self, numbers: Sequence[bytes]) -> list[str]:
        return [self._lines[int(number)] for number in numbers]

    def body(self, numbers: Sequence[bytes]) -> bytes:
        """What was a file's last line must not run into a new one."""
        lines = self.lines(numbers)
        ending = next((end for line in lines for end in ("\r\n", "\n", "\r") if line.endswith(end)), "\n")
        lines[:-1] = [line if line.endswith(("\n", "\r")) else line + ending for line in lines[:-1]]
        return _Text(self._mark, wide_encoding(self._mark) or _BYTES, lines).body()

    def bodies(self) -> list[bytes]:
        return [self.body(text.split()) for text in self.texts]

    def follow_sorted_imports(self) -> None:
        """Make the edits of imports that have moved since, in `base` and in `present`. Formatters sort imports."""
        base, present, wanted = sides = [text.split() for text in self.texts]
        old, now, new = ([line.strip() for line in self.lines(side)] for side in sides)
        counts = Counter(old), Counter(now)
        imports = filter(_IMPORT.fullmatch, set(old).difference(new))
        going = {line for line in imports if counts[0][line] == counts[1][line] == 1}
        if not going or _merge_far_apart(*self.texts) is not None:
            return
        stripped = tuple("".join(f"{line}\n" for line in side).encode() for side in (old, now))
        theirs, ours = line_edits([(stripped[0], stripped[1]), (self.texts[0], self.texts[2])])
        moved = going.intersection(old[line] for edit in theirs for line in edit.old_lines)
        places = {line: place for place, line in enumerate(now)}
        replacements: dict[int, list[bytes]] = {}
        for edit in reversed(ours):
            lines = list(filter(None, old[edit.old_start : edit.old_end]))
            if going.issuperset(lines) and not moved.isdisjoint(lines):
                base[edit.old_start : edit.old_end] = returning = wanted[edit.new_start : edit.new_end]
                replacements |= {places[line]: [] for line in lines} | {places[lines[0]]: returning}
        present = [line for place, own in enumerate(present) for line in replacements.get(place, [own])]
        self.texts[:2] = (b"".join(line + b"\n" for line in side) for side in (base, present))


def _with_endings_of(present: bytes, base: bytes, wanted: bytes) -> tuple[bytes, bytes]:
    """`base` and `wanted` with the line endings to which all of `present` has been converted, if it has."""

    def ending(body: bytes) -> bytes | None:
        windows = body.count(b"\r\n")
        return None if wide_encoding(body) or 0 < windows < body.count(b"\n") else b"\r\n" if windows else b"\n"

    old, new = ending(base), ending(present)
    if old and new and old != new and b"\n" in present and (ending(wanted) == old or b"\n" not in wanted):
        return base.replace(old, new), wanted.replace(old, new)
    return base, wanted


def _merge_lines_or_tokens(path: str, numbering: _Numbering) -> bytes:
    base, present, wanted = numbering.bodies()
    try:
        body, sides_touch = _merge_lines(path, numbering)
    except ConflictError:
        if (by_tokens := _merge_through_layout(path, base, present, wanted)) is None:
            raise
        return by_tokens
    # Lines that come back beside code which was laid out anew may need its new indentation.
    if sides_touch and (split := split_edits(path, base, present)) and split.layout:
        return _merge_through_layout(path, base, present, wanted) or body
    return body


def _check_not_moved(base: bytes, present: bytes, wanted: bytes, merged: bytes) -> None:
    """To a merge it seems that both sides removed a line that one has moved, and it would stay in its new place."""
    old, now, new, result = (body.translate(None, _LAYOUT_BYTES) for body in (base, present, wanted, merged))
    staying = set(wanted.splitlines())
    going = ((number, line) for number, line in enumerate(base.splitlines()) if line not in staying)
    for number, line in islice(going, _MOST_SEARCHED_BYTES // (len(base) + 1)):
        text = line.translate(None, _LAYOUT_BYTES)
        if len(text) > 2 and text in result and text not in new and old.count(text) == now.count(text) == 1:
            raise ConflictError(f"was edited since: its line {number + 1} has moved")


def _merge_lines(path: str, numbering: _Numbering) -> tuple[bytes, bool]:
    """The merge of whole lines, and whether an edit of one side touches an edit of the other."""
    lines, sides_touch = _merge_far_apart(*numbering.texts), False
    _, present, wanted = numbering.bodies()
    if lines is None:
        lines, origins, others, sides_touch = _merge_by_edits(*numbering.texts)
        _check_nesting(numbering.lines(numbering.texts[1].split()), numbering.lines(lines), origins, others)
    body = numbering.body(lines)
    if not _parses(path, body) and _parses(path, present) and _parses(path, wanted):
        raise ConflictError("was edited since, and would no longer parse")
    return body, sides_touch


def _parses(path: str, body: bytes) -> bool:
    """The grammars alone accept a wrong indentation, and the tokens of C are read without one."""
    return tokens_of(path, body) is not None and bool(parses(path, body))


def _merge_through_layout(path: str, base: bytes, present: bytes, wanted: bytes) -> bytes | None:
    from diffwalker.content.token_merge import merge_tokens  # Late: this module is loaded at every start.

    pairs = [(base, present), (wanted, present)]
    if not any(may_hold_layout(*pair, edits) for pair, edits in zip(pairs, line_edits(pairs), strict=True)):
        return None
    merged = merge_tokens(path, base, present, wanted)
    if merged is None:
        return None
    try:
        old, new = (body.decode(_BYTES).split("\n") for body in (present, merged.body))
        _check_nesting(old, new, merged.origins, merged.others)
    except ConflictError:
        return None
    return merged.body


def _check_nesting(
    present: Sequence[str], merged: Sequence[str], origins: Mapping[int, int], others: Collection[int]
) -> None:
    """Refuse a merge in which a line that somebody else wrote would come to stand under another heading."""
    was_under, is_under, kept = _headings(present), _headings(merged), set(origins.values())
    for line, origin in origins.items():
        if origin in others:
            old, new = was_under.get(origin), is_under.get(line)
            was_rewritten = old is not None and old not in kept and new is not None and new not in origins
            if not was_rewritten and (old != origins.get(new, -1) if new is not None else old is not None):
                raise _conflict_at(origin)


def _headings(lines: Sequence[str]) -> dict[int, int]:
    """For each indented line, the nearest one above it that is less indented."""
    found: dict[int, int] = {}
    open_lines: list[tuple[int, int]] = []
    for number, line in enumerate(lines):
        if line.strip():
            width = len(line.expandtabs()) - len(line.expandtabs().lstrip())
            while open_lines and open_lines[-1][0] >= width:
                open_lines.pop()
            if open_lines:
                found[number] = open_lines[-1][1]
            open_lines.append((width, number))
    return found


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


def _merge_by_edits(base: bytes, present: bytes, wanted: bytes) -> _MergedLines:
    theirs, ours = (
        [part for edit in edits for part in _by_line(edit)] for edits in line_edits([(base, present), (base, wanted)])
    )
    now, new = present.split(), wanted.split()
    already = {(*edit[:2], *now[edit.new_start : edit.new_end]) for edit in theirs}
    ours = [edit for edit in ours if (*edit[:2], *new[edit.new_start : edit.new_end]) not in already]
    lines: list[tuple[bytes, int | None]] = []
    done = shift = 0  # How many lines of `present` are dealt with, and how far its numbers are ahead of the base's.
    sides_touch, previous = False, None
    for edit, is_ours in sorted([*((edit, True) for edit in ours), *((edit, False) for edit in theirs)]):
        if previous and previous[1] != is_ours:
            if edit.old_start < previous[0].old_end or edit[:2] == previous[0][:2]:
                raise _conflict_at(edit.old_start + shift if is_ours else edit.new_start)
            sides_touch |= edit.old_start == previous[0].old_end
        previous = edit, is_ours
        if is_ours:
            lines += [(now[line], line) for line in range(done, edit.old_start + shift)]
            lines += [(new[line], None) for line in edit.new_lines]
            done = edit.old_end + shift
        else:
            shift = edit.new_end - edit.old_end
    lines += [(now[line], line) for line in range(done, len(now))]
    origins = {line: origin for line, (_, origin) in enumerate(lines) if origin is not None}
    others = {line for edit in theirs for line in edit.new_lines}
    return _MergedLines([number for number, _ in lines], origins, others, sides_touch)


def _by_line(edit: Edit) -> list[Edit]:
    """An edit that keeps the number of lines is one edit for each line."""
    if len(edit.old_lines) != len(edit.new_lines):
        return [edit]
    return [Edit(old, old + 1, new, new + 1) for old, new in zip(edit.old_lines, edit.new_lines, strict=True)]


def _conflict_at(line: int) -> ConflictError:
    return ConflictError(f"was edited since, near line {max(line, 0) + 1}")
