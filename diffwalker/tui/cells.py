"""Styled text measured in terminal cells. All that is drawn passes through `fit`, which makes it safe."""

import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache

import wcwidth

from diffwalker.base.text import visible

# A style is a role, such as "dim", and optionally a ground behind a slash: "dim/selected".
Piece = tuple[str, str]
Line = list[Piece]

_SKIN_TONES = "\U0001f3fb\U0001f3fc\U0001f3fd\U0001f3fe\U0001f3ff"
EMOJI_PARTS = "\u200d\ufe0f" + _SKIN_TONES  # With the joiner and the selector.
_LONGEST_REMEMBERED = 200


def width(text: str) -> int:
    """The cells that text takes. Where terminals disagree, as on Hindi or on emoji, it is the most of them."""
    if text.isascii():
        return len(text)
    return _remembered_width(text) if len(text) <= _LONGEST_REMEMBERED else _width(text)


def _width(text: str) -> int:
    if not has_disputed_width(text):
        return wcwidth.width(text, control_codes="ignore")
    # Some terminals give each cluster of characters a width, and others, such as tmux, each character.
    return sum(
        max(wcwidth.width(cluster, control_codes="ignore"), sum(map(_width_alone, cluster)))
        for cluster in wcwidth.iter_graphemes(text)
    )


_remembered_width = lru_cache(maxsize=1024)(_width)  # Every frame measures the same signs and labels many times.


def has_disputed_width(text: str) -> bool:
    """Whether a terminal may give text another width than `width` does."""
    return not text.isascii() and any(map(_is_disputed, set(text)))


def _is_disputed(character: str) -> bool:
    return character > "\x7f" and (character in EMOJI_PARTS or _is_spacing_mark(character))


def _width_alone(character: str) -> int:
    return 2 if character in _SKIN_TONES else 1 if _is_spacing_mark(character) else max(wcwidth.wcwidth(character), 0)


def _is_spacing_mark(character: str) -> bool:
    return unicodedata.category(character) == "Mc"


def safe(text: str) -> str:
    return text if text.isprintable() else visible(text)


def line_width(line: Iterable[Piece]) -> int:
    return sum(len(text) if text.isascii() and text.isprintable() else width(safe(text)) for _, text in line)


def cut(text: str, cells: int) -> tuple[str, str]:
    """As much as fits, and the rest. No character is split."""
    if text.isascii():
        return text[: max(cells, 0)], text[max(cells, 0) :]
    at = 0
    for grapheme in wcwidth.iter_graphemes(text):
        if (cells := cells - width(grapheme)) < 0:
            break
        at += len(grapheme)
    return text[:at], text[at:]


def on_ground(line: Line, ground: str) -> Line:
    return [(style if "/" in style else f"{style}/{ground}", text) for style, text in line] if ground else line


def fit(line: Line, cells: int, ground: str = "", more: str = "…") -> Line:
    """A line made safe, and padded or cut to exactly so many cells."""
    fitted: Line = []
    left = cells
    for style, text in line:
        text = safe(text)
        if (size := width(text)) > left:
            return _cut_short([*fitted, (style, text)], cells, ground, more)
        fitted.append((style, text))
        left -= size
    if left > 0:
        fitted.append(("text", " " * left))
    return on_ground(fitted, ground)


def _cut_short(line: Line, cells: int, ground: str, more: str) -> Line:
    kept, left = [], cells - len(more)
    for style, text in line:
        head, rest = cut(text, left)
        kept.append((style, head))
        left -= width(head)
        if rest:
            break
    return on_ground([*kept, ("dim", " " * left + more)], ground) if cells > 0 else []


def spread(left: Line, right: Line, cells: int, ground: str = "") -> Line:
    """One part at each end. The left one gives way."""
    taken = line_width(right)
    if taken >= cells:
        return fit(left, cells, ground)
    return fit(left, cells - taken, ground) + fit(right, taken, ground)


def rule(label: Line, cells: int, role: str = "rule") -> Line:
    """A horizontal line with a label near its start."""
    return fit([(role, "─"), *label, (role, "─" * cells)], cells, more="")


def tail(text: str, cells: int) -> str:
    """As much of the end of a text as fits, since the end of a path says more than its beginning."""
    text = safe(text)
    excess = width(text) - cells
    if excess <= 0:
        return text
    head, rest = cut(text, excess + 1)
    return "…" + (rest if width(head) > excess else cut(text, excess + 2)[1])


def fold_code(line: Line, cells: int) -> list[Line]:
    """Break safe text between words, and indent what is carried over like its line."""
    text = "".join(part for _, part in line)
    if width(text) <= cells:
        return [line]
    indent = min(len(text) - len(text.lstrip(" ")), cells // 3)
    rows: list[Line] = []
    start = 0
    while start < len(text):
        margin = indent if rows else 0
        space = cells - margin
        end = start + max(len(cut(text[start : start + 8 * space], space)[0]), 1)
        if end < len(text):
            end = _break_before(text, start + (0 if rows else indent) + space // 4, end)
        rows.append([("text", " " * margin), *_between(line, start, end)])
        start = end
    return rows


def _break_before(text: str, earliest: int, end: int) -> int:
    """Where to end a row: after a space, or else after punctuation. Only a word too long for a row is split."""
    after_space = text.rfind(" ", earliest, end) + 1
    return after_space or max(text.rfind(sign, earliest, end) for sign in ",;([{./=") + 1 or end


def _between(line: Line, start: int, end: int) -> Iterator[Piece]:
    for style, text in line:
        if start < len(text) and end > 0:
            yield style, text[max(start, 0) : end]
        start, end = start - len(text), end - len(text)


def wrapped(text: str, cells: int) -> Iterator[str]:
    """Prose, broken between words where it can be."""
    cells = max(cells, 2)
    for paragraph in text.split("\n"):
        rest = safe(paragraph.expandtabs(4))
        while True:
            head, after = cut(rest[: 8 * cells], cells)
            if after and not after.startswith(" ") and (space := head.rfind(" ")) > 0:
                head = head[:space]
            head = head or rest[:1]
            yield head
            if not (rest := rest[len(head) :].removeprefix(" ")):
                break


def sized(lines: list[Line], cells: int, rows: int) -> list[Line]:
    """Lines that are already fitted, made into a block of exactly so many rows."""
    return [*lines[: max(rows, 0)], *([("text", " " * cells)] for _ in range(rows - len(lines)))]


def plain_frame(text: str, columns: int, lines: int) -> list[Line]:
    return sized([fit([("dim", text)], columns)], columns, lines)
