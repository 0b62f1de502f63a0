"""Text: decoding bytes, making untrusted text safe to show, and wording counts and sizes."""

import codecs
import re
from collections.abc import Sequence
from typing import AnyStr

SNIFF_BYTES = 8192

_EVIDENCE_BYTES = 2048
# UTF-32 comes first because its little-endian mark begins with UTF-16's.
_WIDE_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)

# Controls, direction overrides, characters with no width, and bytes that were not text.
UNSAFE = re.compile(
    "[\x00-\x1f\x7f-\x9f\xad\u061c\u180e\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f\ufeff\ufff9-\ufffb"
    "\ud800-\udfff\U000e0000-\U000e007f]"
)


def encoding_of(*bodies: bytes) -> str:
    """The one codec in which to show these bodies, which have been through `narrowed`.

    chardet is shown only the lines that are not ASCII, since a few words among much code would count for nothing.
    Without such lines the choice makes no difference. One stray byte makes chardet rule out UTF-8, so it sees only
    the first of those lines, in the first body that has any.
    """
    body = next((body for body in bodies if not body.isascii()), b"")
    evidence = bytearray()
    for line in body.splitlines(keepends=True):
        if not line.isascii():
            evidence += line
        if len(evidence) > _EVIDENCE_BYTES:
            break
    if not evidence:
        return "utf-8"
    import chardet  # It is slow to load and large, and many sessions never need it.

    found = chardet.detect(
        evidence,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=len(evidence),
        prefer_superset=True,
        compat_names=False,
    )
    return found["encoding"] or "utf-8"


def wide_encoding(data: bytes) -> str | None:
    """The codec of a text whose byte order mark says UTF-16 or UTF-32."""
    return next((codec for mark, codec in _WIDE_MARKS if data.startswith(mark)), None)


def narrowed(data: bytes) -> bytes:
    """A body whose ASCII characters are single bytes: UTF-16 and UTF-32 become UTF-8, and a byte order mark goes."""
    if codec := wide_encoding(data):
        data = decoded(data, codec).encode()
    return data.removeprefix(codecs.BOM_UTF8)


def decoded(data: bytes, codec: str) -> str:
    r"""Bytes as text. One that does not belong to the encoding is spelt out, as in `caf\xe9`."""
    return data.decode(codec, errors="backslashreplace")


def decode(data: bytes) -> str:
    """A whole body as text, to be shown."""
    data = narrowed(data)
    return decoded(data, encoding_of(data))


def is_binary(data: bytes, whole: bool = True) -> bool:
    """Whether bytes are not text. Unless `data` is a `whole` file, it may end in the middle of a character."""
    if b"\0" not in data[:SNIFF_BYTES]:
        return False
    codec = wide_encoding(data)
    if codec is None:
        return True
    try:
        codecs.getincrementaldecoder(codec)().decode(data, final=whole)
    except UnicodeDecodeError:
        return True
    return False


def split_lines(text: str) -> list[str]:
    """Lines with their endings. A lone CR ends a line only in a file that has no LF, so numbers agree with git's."""
    return _split_after(text, "\n" if "\n" in text else "\r")


def split_byte_lines(data: bytes) -> list[bytes]:
    """The lines of `split_lines`, before decoding."""
    return _split_after(data, b"\n" if b"\n" in data else b"\r")


def _split_after(text: AnyStr, ending: AnyStr) -> list[AnyStr]:
    whole = text.split(ending)
    rest = whole.pop()
    lines: list[AnyStr] = [line + ending for line in whole]
    if rest:
        lines.append(rest)
    return lines


def without_ending(line: str) -> str:
    return line.removesuffix("\n").removesuffix("\r")


def mark_for(character: str) -> str:
    """A visible stand-in for a character, such as `␛` or `<U+200B>`."""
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
    """Such as `1 file` or `1,200 files`."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def some_of(names: Sequence[str], most: int = 5) -> str:
    """Such as `a, b and 3 more`."""
    named = ", ".join(names[:most])
    return f"{named} and {len(names) - most:,} more" if len(names) > most else named


def byte_size(size: float) -> str:
    for unit in ("B", "KB", "MB", "GB"):
        if size < 999.95 or unit == "GB":
            break
        size /= 1000
    return f"{size:.0f} B" if unit == "B" else f"{size:.1f} {unit}"
