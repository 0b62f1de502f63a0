"""Putting untrusted text into Markdown so that it stays text."""

import re

from diffwalker.base.text import visible


def fenced(text: str, language: str = "") -> str:
    """A code block whose fence is longer than any run of backticks in the text."""
    fence = "`" * max(3, _longest_backticks(text) + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def code(text: str) -> str:
    """Inline code on one line. Unlike escaped text, no site turns it into a link, a mention or an emoji."""
    text = visible(text)
    ticks = "`" * (_longest_backticks(text) + 1)
    padding = " " if text != text.strip("` ") or not text else ""
    return f"{ticks}{padding}{text}{padding}{ticks}"


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
