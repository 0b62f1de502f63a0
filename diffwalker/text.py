"""Turning bytes into text, and untrusted text into something safe to show."""

import codecs
import re
from contextlib import suppress
from typing import NamedTuple

SNIFF_BYTES = 8192

# UTF-32 comes first because its little-endian mark begins with UTF-16's.
_MARKED_ENCODINGS = (
    (codecs.BOM_UTF32_LE, "utf-32-le", "UTF-32 LE"),
    (codecs.BOM_UTF32_BE, "utf-32-be", "UTF-32 BE"),
    (codecs.BOM_UTF8, "utf-8", "UTF-8 with BOM"),
    (codecs.BOM_UTF16_LE, "utf-16-le", "UTF-16 LE"),
    (codecs.BOM_UTF16_BE, "utf-16-be", "UTF-16 BE"),
)

# Controls, direction overrides, characters with no width, and bytes that were not text.
UNSAFE = re.compile(
    "[\x00-\x1f\x7f-\x9f\xad\u061c\u180e\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f\ufeff\ufff9-\ufffb"
    "\ud800-\udfff\U000e0000-\U000e007f]"
)


class Decoded(NamedTuple):
    text: str
    encoding: str


def decode(data: bytes) -> Decoded:
    """Any bytes as text: by their byte order mark, else as UTF-8, else as Latin-1."""
    for mark, codec, name in _MARKED_ENCODINGS:
        if data.startswith(mark):
            try:
                return Decoded(data[len(mark) :].decode(codec), name)
            except UnicodeDecodeError:
                continue
    try:
        return Decoded(data.decode(), "UTF-8")
    except UnicodeDecodeError:
        return Decoded(data.decode("latin-1"), "Latin-1")


def is_binary(data: bytes, whole: bool = True) -> bool:
    """Unless `data` is a `whole` file, it may end in the middle of a character."""
    if b"\0" not in data[:SNIFF_BYTES]:
        return False
    for mark, codec, _ in _MARKED_ENCODINGS:
        if data.startswith(mark):
            with suppress(UnicodeDecodeError):
                codecs.getincrementaldecoder(codec)().decode(data[len(mark) :], final=whole)
                return False
    return True


def split_lines(text: str) -> list[str]:
    """Lines with their endings. A lone CR ends a line only in a file that has no LF, so numbers agree with git's."""
    ending = "\n" if "\n" in text else "\r"
    *whole, rest = text.split(ending)
    lines = [line + ending for line in whole]
    return [*lines, rest] if rest else lines


def without_ending(line: str) -> str:
    return line.removesuffix("\n").removesuffix("\r")


def mark_for(character: str) -> str:
    code = ord(character)
    if code < 0x20:
        return chr(0x2400 + code)
    if code == 0x7F:
        return "␡"
    if 0xDC80 <= code <= 0xDCFF:
        return f"<0x{code - 0xDC00:02X}>"
    return f"<U+{code:04X}>"


def visible(text: str, keep: str = "") -> str:
    """`text` with a mark in place of each character that could act on a terminal or hide, except those in `keep`."""
    return UNSAFE.sub(lambda found: found[0] if found[0] in keep else mark_for(found[0]), text)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def byte_size(size: float) -> str:
    for unit in ("B", "KB", "MB", "GB"):
        if size < 999.95 or unit == "GB":
            break
        size /= 1000
    return f"{size:.0f} B" if unit == "B" else f"{size:.1f} {unit}"
