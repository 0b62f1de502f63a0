"""Turning styled lines into urwid's canvases, in the terminal's colours and character set."""

import os
import re
import sys
import unicodedata
from collections.abc import Callable
from typing import Any, ClassVar

import urwid

from diffwalker.tui.cells import Line, has_disputed_width, width
from diffwalker.tui.theme import Shade, colours_of

_IN_ASCII = str.maketrans("▶▸▾▌┃│─━•·●…−→←↑↓↪↩›‹✓✗✎◷◇↻↶“”◉⚑≠⊘⍽◌≈↷±", '>>v|||-=*.*~-><^v\\<><+x*~or<""@!#/_o~>+')


# A canvas cannot hold an escape sequence, so we spell one in tag characters, which have no width. Nobody else's text
# can bring any: `cells.fit` has made marks of them.
_TAG_OFFSET = 0xE0000
_TAGGED_SEQUENCE = re.compile("[\U000e0030-\U000e0039]+[\U000e0047\U000e0058]")


def speaks_utf8() -> bool:
    """Whether the terminal takes UTF-8. Python switches itself to it under LANG=C, which says nothing of that."""
    own_setting = os.environ.get("LC_CTYPE") if not sys.flags.utf8_mode else None
    locale = os.environ.get("LC_ALL") or own_setting or os.environ.get("LANG") or "UTF-8"
    return "UTF8" in locale.upper().replace("-", "")


def _as_ascii(text: str) -> str:
    """ASCII of the same width, so that columns still line up."""
    text = text.translate(_IN_ASCII)
    if text.isascii():
        return text
    plain = "".join(c if c.isascii() else "?" * width(c) for c in unicodedata.normalize("NFC", text))
    return plain[: width(text)].ljust(width(text))


def _anchored(line: Line) -> Line:
    """A line whose columns hold even if the terminal measures some of its text otherwise than we do."""
    if not has_disputed_width("".join([text for _, text in line])):
        return line
    anchored, column = [], 0
    for style, text in line:
        column += width(text)
        if has_disputed_width(text):  # Clear its cells first, and afterwards go to the column where it should end.
            text = _tagged(f"{width(text)}X") + text + _tagged(f"{column + 1}G")
        anchored.append((style, text))
    return anchored


def _tagged(sequence: str) -> str:
    return "".join(chr(_TAG_OFFSET + ord(character)) for character in sequence)


def with_escape_sequences(output: str) -> str:
    """What urwid wants to write, with the escape sequences that canvases spelt in tag characters."""
    return _TAGGED_SEQUENCE.sub(
        lambda found: "\x1b[" + "".join(chr(ord(tag) - _TAG_OFFSET) for tag in found[0]), output
    )


class Painter:
    """Makes canvases for a terminal of one shade and colour depth."""

    def __init__(self, utf8: bool = True) -> None:
        self.utf8 = utf8
        self._look: tuple[Shade, Any] = ("unknown", 16)
        self._styles: dict[str, urwid.AttrSpec] = {}

    def set_look(self, shade: Shade, colours: int) -> bool:
        """Returns whether that is a change."""
        changed = (shade, colours) != self._look
        if changed:
            self._look, self._styles = (shade, colours), {}
        return changed

    def attribute(self, style: str) -> urwid.AttrSpec:
        if style not in self._styles:
            self._styles[style] = urwid.AttrSpec(*colours_of(style, *self._look), colors=self._look[1])
        return self._styles[style]

    def canvas(self, lines: list[Line], columns: int) -> urwid.Canvas:
        """The lines must have been fitted to `columns`."""
        texts, attributes = [], []
        for line in lines:
            runs: list[tuple[Any, int]] = []
            parts, previous = [], None
            for style, text in _anchored(line) if self.utf8 else line:
                encoded = (text if self.utf8 else _as_ascii(text)).encode()
                parts.append(encoded)
                if style == previous:
                    runs[-1] = (runs[-1][0], runs[-1][1] + len(encoded))
                elif encoded:
                    runs.append((self.attribute(style), len(encoded)))
                    previous = style
            texts.append(b"".join(parts))
            attributes.append(runs)
        return urwid.TextCanvas(texts, attributes, maxcol=columns, check_width=False)


class Painted(urwid.Widget):
    """A widget that shows the lines which a function lays out for a width. A widget for each line would be too slow."""

    no_cache: ClassVar[list[str]] = ["render", "rows"]
    _sizing = frozenset([urwid.FLOW, urwid.BOX])

    def __init__(self, painter: Painter, lay_out: Callable[[int], list[Line]], selectable: bool = False) -> None:
        super().__init__()
        self._painter = painter
        self._lay_out = lay_out
        self._selectable = selectable

    def rows(self, size: tuple[int], focus: bool = False) -> int:
        return len(self._lay_out(size[0]))

    def render(self, size: Any, focus: bool = False) -> urwid.Canvas:
        return self._painter.canvas(self._lay_out(size[0]), size[0])
