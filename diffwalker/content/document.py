"""Two versions of a text, compared: what the screen, a quotation and a search all read."""

import codecs
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import zip_longest
from typing import TYPE_CHECKING, Literal, NamedTuple, Self

from diffwalker.base.text import decoded, encoding_of, narrowed, split_byte_lines, wide_encoding, without_ending
from diffwalker.content.edits import COARSE_REMARK, Edit, added_and_removed, compare_lines, readable
from diffwalker.content.hunks import group_edits
from diffwalker.model.changes import Side

if TYPE_CHECKING:
    from diffwalker.content.outline import Outline

FileLines = dict[Side, list[int]]


class Row(NamedTuple):
    """A row of a diff, by the indexes of its lines. A `hunk` row has those at which its first edit begins."""

    kind: Literal["hunk", "same", "changed"]
    old: int | None
    new: int | None

    def line(self, side: Side) -> int | None:
        if self.kind == "hunk":
            return None
        return self.old if side == "before" else self.new

    def changed_lines(self) -> list[tuple[Side, int]]:
        both: tuple[tuple[Side, int | None], ...] = (("before", self.old), ("after", self.new))
        return [(side, line) for side, line in both if line is not None] if self.kind == "changed" else []


class Document(NamedTuple):
    """Two texts and their edits. Lines keep their endings. `remarks` name what the lines themselves would not show.

    The lines are those of the file, unless there are `file_lines`, which give the file's line for each.
    """

    old: list[str]
    new: list[str]
    edits: list[Edit]
    counts: tuple[int, int]
    remarks: tuple[str, ...]
    path: str = ""
    file_lines: FileLines | None = None
    outlines: "dict[Side, Outline | None] | None" = None  # Of our lines, for the sides that head a hunk.

    @classmethod
    def compare(cls, before: bytes, after: bytes) -> Self:
        """Compare a file's own lines, even a notebook's, unlike `compare_file`. Blocking: it may run git."""
        (comparison,) = compare_lines([(readable(before), readable(after))])
        return cls.of(before, after, *comparison)

    @classmethod
    def of(cls, before: bytes, after: bytes, edits: list[Edit], coarse: bool = False) -> Self:
        """A document from edits already found. The bytes were compared, and are decoded only now, both sides alike."""
        bodies = narrowed(before), narrowed(after)
        codec = encoding_of(*bodies)
        texts: dict[bytes, str] = {}  # Most lines are on both sides, which then share one string.
        old, new = (
            [texts.get(line) or texts.setdefault(line, decoded(line, codec)) for line in split_byte_lines(body)]
            for body in bodies
        )
        remarks = [COARSE_REMARK] if coarse else []
        if before and after:
            forms = _form(before, codec), _form(after, codec)
            if forms[0] != forms[1]:
                remarks.append(" → ".join(forms))
        if old and new:
            remarks += _remarks(old, new, edits)
        return cls(old, new, edits, added_and_removed(edits), tuple(remarks))

    def lines(self, side: Side) -> list[str]:
        return self.old if side == "before" else self.new

    def file_line(self, side: Side, index: int) -> int:
        """The index in the file of one of our lines."""
        return self.file_lines[side][index] if self.file_lines else index

    def index_of(self, side: Side, file_line: int) -> int:
        """Our first line that shows a line of the file. For one that is not shown, the next that is, or the last."""
        if not self.file_lines:
            return file_line
        return max(0, min(bisect_left(self.file_lines[side], file_line), len(self.lines(side)) - 1))

    def changed_lines(self) -> Iterator[tuple[Side, int]]:
        """Every removed and added line, in the order of a unified diff."""
        for edit in self.edits:
            yield from (("before", index) for index in edit.old_lines)
            yield from (("after", index) for index in edit.new_lines)

    def heading(self, row: Row) -> str:
        """For a `hunk` row, the function or section that its first edit is in."""
        from diffwalker.content.headings import heading  # Late, since its patterns take long to compile.

        assert row.old is not None and row.new is not None
        edit = self.edit_at("before", row.old)
        side: Side = "after" if edit and not edit.old_lines else "before"
        index = row.new if side == "after" else row.old
        return heading(self.path, self.lines(side), index, (self.outlines or {}).get(side))

    def rows(self, context: int | None, side_by_side: bool) -> list[Row]:
        """The rows to show, with `context` lines around each edit. With None, the whole file and no `hunk` rows."""
        rows: list[Row] = []
        if context is None and not self.edits:
            return [Row("same", index, index) for index in range(len(self.new))]
        for hunk in group_edits(self.edits, len(self.old), len(self.old) if context is None else context):
            if context is not None and self.old and self.new:
                rows.append(Row("hunk", hunk.edits[0].old_start, hunk.edits[0].new_start))
            old, new = hunk.old_start, hunk.new_start
            for edit in hunk.edits:
                rows += [Row("same", old + step, new + step) for step in range(edit.old_start - old)]
                if side_by_side:
                    rows += [Row("changed", *pair) for pair in zip_longest(edit.old_lines, edit.new_lines)]
                else:
                    rows += [Row("changed", index, None) for index in edit.old_lines]
                    rows += [Row("changed", None, index) for index in edit.new_lines]
                old, new = edit.old_end, edit.new_end
            rows += [Row("same", old + step, new + step) for step in range(hunk.old_end - old)]
        return rows

    def edit_at(self, side: Side, index: int) -> Edit | None:
        """The last edit that begins at or before a line."""
        found = bisect_right(self.edits, index, key=lambda e: e.old_start if side == "before" else e.new_start)
        return self.edits[found - 1] if found else None

    def across(self, side: Side, index: int) -> int:
        """Where a line stands on the other side. One that is not there maps into what took its place."""
        if (edit := self.edit_at(side, index)) is None:
            return index
        here, there = (edit.old_lines, edit.new_lines) if side == "before" else (edit.new_lines, edit.old_lines)
        if index >= here.stop:
            return there.stop + index - here.stop
        return max(there.start, min(there.start + index - here.start, there.stop - 1))


def ending_name(line: str) -> str:
    if line.endswith("\r\n"):
        return "CRLF"
    if line.endswith("\n"):
        return "LF"
    return "CR" if line.endswith("\r") else ""


def _remarks(old: list[str], new: list[str], edits: list[Edit]) -> Iterator[str]:
    old_ending, new_ending = _usual_ending(old), _usual_ending(new)
    if old_ending and new_ending and old_ending != new_ending:
        yield f"{old_ending} → {new_ending}"
    if bool(ending_name(old[-1])) != bool(ending_name(new[-1])):
        yield "final newline added" if ending_name(new[-1]) else "final newline removed"
    added, removed = added_and_removed(edits)
    if added != removed:
        return

    def all_alike(compared_part: Callable[[str], object]) -> bool:
        gone = (old[index] for edit in edits for index in edit.old_lines)
        come = (new[index] for edit in edits for index in edit.new_lines)
        return all(compared_part(one) == compared_part(other) for one, other in zip(gone, come, strict=True))

    if all_alike(without_ending):
        return
    if all_alike(lambda line: without_ending(line).lstrip()):
        yield "indentation only"
    elif all_alike(str.split):
        yield "whitespace only"


def _form(body: bytes, codec: str) -> str:
    """The name of a body's encoding, with what `narrowed` took away."""
    wide = wide_encoding(body)
    if wide is None:
        return "UTF-8 with BOM" if body.startswith(codecs.BOM_UTF8) else codec.upper()
    return f"{wide[:-3]} {wide[-2:]}".upper()


def _usual_ending(lines: list[str]) -> str:
    return Counter(map(ending_name, lines[:1000])).most_common(1)[0][0] or ending_name(lines[0])
