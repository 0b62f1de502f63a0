"""All that is drawn for one diff: its lines, and among them its notes, flags, moved code and authors."""

import asyncio
import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from diffwalker.content.document import Document, Row
from diffwalker.flags.flag import Flag
from diffwalker.history.changeset import Delta
from diffwalker.history.diff_cache import LoadedDiff
from diffwalker.model.changes import SYMLINK, Change, Side, Version
from diffwalker.model.notes import Draft, Note, Placement
from diffwalker.web.findings import Finding
from diffwalker.web.rows import Layout, Line, LineKey, View, highlighted, lay_out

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
    authors: Sequence[Change | None] | None = None  # For each line of the file's after side.
    images: dict[Side, str] = field(default_factory=dict)  # The address of each side that is a picture.


async def draw(
    delta: Delta,
    loaded: LoadedDiff,
    view: View,
    finding: Finding,
    placements: Sequence[Placement] = (),
    pattern: re.Pattern[str] | None = None,
    needed: Sequence[LineKey] = (),
) -> DrawnDiff:
    """Lay out and colour a diff. `needed` are lines of the file, from 0, to show even outside the hunks."""
    document = loaded.document
    drawn = DrawnDiff(delta, loaded, defaultdict(list))
    for flag in finding.flags:
        drawn.insets[_key(document, flag.side, flag.line - 1 if flag.line else None)].append(flag)
    for note, side, line in placements:
        drawn.insets[_key(document, side, line)].append(note)
    if document is None:
        return drawn
    keys = {key for key in (*drawn.insets, *(_key(document, *line) for line in needed)) if key}
    drawn.layout = await asyncio.to_thread(lay_out, document, view, keys)
    drawn.lines = await highlighted(loaded, drawn.layout, pattern)
    for side, here, there in finding.moves:
        words = f"moved {'to' if side == 'before' else 'from'} {there.path}:{there.lines.start + 1}"
        drawn.moves[side, document.index_of(side, here.lines.start)] = words
        drawn.moved |= {(side, document.index_of(side, line)) for line in here.lines if line not in here.changed}
    return drawn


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
