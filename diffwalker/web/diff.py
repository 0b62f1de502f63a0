"""All that is drawn for one diff: its lines, and among them its notes, flags, moved code and authors."""

import asyncio
import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from diffwalker.content.document import Document, Row
from diffwalker.content.hunks import Hunk, group_edits
from diffwalker.flags.flag import Flag
from diffwalker.flags.index import Finding
from diffwalker.history.blame import Origin
from diffwalker.history.changeset import Delta
from diffwalker.history.diff_cache import LoadedDiff
from diffwalker.history.marks import edit_names, is_edit_marked, marked_lines
from diffwalker.model.changes import SYMLINK, Side, Version
from diffwalker.model.notes import Draft, Mark, Note, Placement
from diffwalker.web.functions import Functions
from diffwalker.web.rows import Gap, Layout, Line, LineKey, RowOptions, highlighted, lay_out

SIDES: tuple[Side, Side] = ("before", "after")

_IMAGE_TYPES = {
    ".avif": "image/avif",
    ".bmp": "image/bmp",
    ".gif": "image/gif",
    ".ico": "image/x-icon",
    ".jpeg": "image/jpeg",
    ".jpg": "image/jpeg",
    ".png": "image/png",
    ".svg": "image/svg+xml",
    ".webp": "image/webp",
}

# What stands under a line, or with None above the diff.
Insets = dict[LineKey | None, list[Note | Draft | Flag]]


class HunkControls(NamedTuple):
    """What the buttons of a hunk act on: the `names` of its edits for a mark, and its lines for anything else."""

    names: list[str]
    is_reviewed: bool
    subject: dict[str, str | None]


@dataclass
class DrawnDiff:
    """A diff as the templates take it. With no `layout` it has no lines, and `loaded.placeholder` says why."""

    delta: Delta
    loaded: LoadedDiff
    insets: Insets
    layout: Layout | None = None
    lines: dict[Row, list[Line | None]] = field(default_factory=dict)
    moved: set[LineKey] = field(default_factory=set)
    moves: dict[LineKey, str] = field(default_factory=dict)  # Where a block went or came from, at its first line.
    reviewed: set[LineKey] = field(default_factory=set)
    functions: Functions | None = None
    has_only_functions: bool = False
    hunks: dict[int, HunkControls] = field(default_factory=dict)  # By the row of the layout at which each begins.
    origins: Sequence[Origin | None] | None = None  # For each line of the after side, if blame is shown.
    images: dict[Side, str] = field(default_factory=dict)  # The address of each side that is a picture.


async def draw(
    delta: Delta,
    loaded: LoadedDiff,
    options: RowOptions,
    finding: Finding,
    placements: Sequence[Placement] = (),
    pattern: re.Pattern[str] | None = None,
    named: Sequence[LineKey] = (),
) -> DrawnDiff:
    """Lay out and colour a diff. `named` are lines of the file, from 0, to show even outside the hunks."""
    document = loaded.document
    drawn = DrawnDiff(delta, loaded, defaultdict(list))
    for flag in finding.flags:
        drawn.insets[_key(document, flag.side, flag.line - 1 if flag.line else None)].append(flag)
    for note, side, line in placements:
        drawn.insets[_key(document, side, line)].append(note)
    if document is None:
        return drawn
    options = options._replace(places=[*options.places, *filter(None, (_key(document, *line) for line in named))])
    drawn.layout = await asyncio.to_thread(lay_out, document, options, list(filter(None, drawn.insets)))
    drawn.lines = await highlighted(loaded, drawn.layout, pattern)
    for side, here, there in finding.moves:
        words = f"moved {'to' if side == 'before' else 'from'} {there.path}:{there.lines.start + 1}"
        drawn.moves[side, document.index_of(side, here.lines.start)] = words
        drawn.moved |= {(side, document.index_of(side, line)) for line in here.lines if line not in here.changed}
    return drawn


def add_marks(drawn: DrawnDiff, mark: Mark | None, is_all_reviewed: bool, context: int) -> None:
    """Give a diff the controls of its hunks, and the lines of the edits that have a mark of their own. Blocking."""
    if (document := drawn.loaded.document) is None or drawn.layout is None:
        return
    names = edit_names(drawn.delta, document)
    marked = {edit for edit, name in names.items() if mark and is_edit_marked(name, mark)}
    drawn.reviewed = marked_lines(names, mark)
    rows = drawn.layout.rows
    hunks = group_edits(document.edits, len(document.old), context)
    by_old: dict[int | None, Hunk] = {hunk.old_start: hunk for hunk in hunks}
    by_new: dict[int | None, Hunk] = {hunk.new_start: hunk for hunk in hunks}
    placed = set()
    for index, row in enumerate(rows):
        hunk = isinstance(row, Row) and (by_old.get(row.old) or by_new.get(row.new))
        if not hunk or hunk.edits[0] in placed:
            continue
        placed.add(hunk.edits[0])
        lines = {
            "lines": _file_lines(document, "after", [edit.new_lines for edit in hunk.edits]),
            "old_lines": _file_lines(document, "before", [edit.old_lines for edit in hunk.edits]),
        }
        is_reviewed = is_all_reviewed or marked.issuperset(hunk.edits)
        after_gap = index > 0 and isinstance(rows[index - 1], Gap)
        drawn.hunks[index - after_gap] = HunkControls([names[edit] for edit in hunk.edits], is_reviewed, lines)


def _file_lines(document: Document, side: Side, ranges: list[range]) -> str | None:
    """From the first to the last of some lines of a document, as its file numbers them."""
    if not (ranges := list(filter(None, ranges))):
        return None
    return f"{document.file_line(side, ranges[0][0]) + 1}-{document.file_line(side, ranges[-1][-1]) + 1}"


def image_of(delta: Delta, side: Side) -> tuple[Version, str] | None:
    """A side's version and media type, if it is a picture whose bytes were kept."""
    version, path = (delta.after, delta.path) if side == "after" else (delta.before, delta.rename_from or delta.path)
    media_type = _IMAGE_TYPES.get(posixpath.splitext(path)[1].lower())
    if version and version.stored and version.mode != SYMLINK and media_type:
        return version, media_type
    return None


def _key(document: Document | None, side: Side, file_line: int | None) -> LineKey | None:
    if document is None or file_line is None:
        return None
    index = document.index_of(side, file_line)
    return (side, index) if 0 <= index < len(document.lines(side)) else None
