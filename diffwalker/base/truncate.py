"""Cutting text to a limit in characters or bytes. Hooks import this, so it imports nothing."""


def shortened(text: str, most: int) -> str:
    """`text` in at most so many characters, the last of which is `…` if any are left out."""
    return text if len(text) <= most else text[: most - 1] + "…"


def byte_length(text: str) -> int:
    return len(text.encode())


def clipped(text: str, limit: int) -> str:
    """The longest start of `text` that has at most `limit` bytes. No character is split."""
    return text[:limit].encode()[:limit].decode(errors="ignore")


def first_part(text: str, limit: int) -> str:
    """A start of `text` that fits. It ends with a line, or else with a word, unless that wastes half the space."""
    part = clipped(text, limit)
    if len(part) < len(text):
        for gap in "\n ":
            end = part.rfind(gap)
            if end > len(part) // 2:
                return part[: end + 1]
    return part
