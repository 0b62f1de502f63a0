"""Grouping edits into hunks with their context, and naming the function that a hunk is in."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from diffwalker.diffs.edits import Edit

CONTEXT_LINES = 3

_LOOK_BACK_LINES = 2000
_DEFINITION = re.compile(
    r"""(?!(if|else|elif|for|while|switch|catch|return|with|try|do|match|case|await|raise|throw|assert|new|yield)\b)
        ( ([\w()]+\s+){0,4}(def|defp|defmodule|class|fn|fun|func|function|sub|impl|trait|struct|enum|interface|module)\b
        | .*=>\s*\{$
        | [\w:<>,*&\[\]\s~]+\(.*\)[^=;]*\{$ )""",
    re.VERBOSE,
)


class Hunk(NamedTuple):
    old_start: int
    old_end: int
    new_start: int
    new_end: int
    edits: list[Edit]


def group_edits(edits: Sequence[Edit], old_length: int, context: int) -> list[Hunk]:
    groups: list[list[Edit]] = []
    for edit in edits:
        if groups and edit.old_start - groups[-1][-1].old_end <= 2 * context:
            groups[-1].append(edit)
        else:
            groups.append([edit])
    hunks = []
    for group in groups:
        first, last = group[0], group[-1]
        lead, tail = min(context, first.old_start), min(context, old_length - last.old_end)
        hunks.append(
            Hunk(first.old_start - lead, last.old_end + tail, first.new_start - lead, last.new_end + tail, group)
        )
    return hunks


def enclosing(lines: Sequence[str], index: int, is_prose: bool = False) -> str:
    """The definition that line `index` stands in, judged by indentation; in prose, the heading above it."""
    above = (lines[number][:200] for number in range(min(index, len(lines)) - 1, max(index - _LOOK_BACK_LINES, -1), -1))
    if is_prose:
        return next((line.strip() for line in above if line.startswith("#")), "")
    depth = next((_indent(line) for line in lines[index : index + 5] if line.strip()), 1000)
    for line in above:
        if depth == 0:
            break
        text = line.strip()
        if text and _indent(line) < depth and not text.startswith((")", "#", "//", "{")):
            depth = _indent(line)
            if _DEFINITION.match(text) or (depth == 0 and (text[0].isalpha() or text[0] in "_$")):
                return text
    return ""


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" \t"))
