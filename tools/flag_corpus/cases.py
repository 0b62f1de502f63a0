"""Edits written out as small diffs, each labelled with the kind of flag that it should raise.

A case begins with `=== KIND: what it is`, where KIND may be `innocent`. Each of its files begins with `--- PATH`,
and goes on with lines that begin with a space, `-` or `+`. So that no file of ours looks like a leak,
`{{20}}` stands for 20 random letters and digits, `{{20 upper}}` for capitals, and `{{U+202E}}` for that character.
"""

import random
import re
import string
from pathlib import Path
from typing import NamedTuple

from diffwalker.content.document import Document
from diffwalker.flags.flag import FlagInput


class Case(NamedTuple):
    kind: str
    title: str
    text: str


def read_cases(path: Path) -> list[Case]:
    cases = []
    for block in re.split("^=== ", path.read_text(encoding="utf-8"), flags=re.MULTILINE)[1:]:
        heading, _, text = block.partition("\n")
        cases.append(Case(*heading.split(": ", 1), text))
    return cases


def diffs_of(text: str) -> list[FlagInput]:
    diffs = []
    for block in re.split("^--- ", re.sub(r"\{\{(\d+|\d+ upper|U\+\w+|PRIVATE)\}\}", _filling, text), flags=re.M)[1:]:
        path, *lines = block.rstrip("\n").split("\n")
        old = "".join(line[1:] + "\n" for line in lines if not line.startswith("+"))
        new = "".join(line[1:] + "\n" for line in lines if not line.startswith("-"))
        diffs.append(FlagInput(path, Document.compare(old.encode(), new.encode())))
    return diffs


def _filling(found: re.Match[str]) -> str:
    if found[1].startswith("U+"):
        return chr(int(found[1][2:], 16))
    if found[1] == "PRIVATE":
        return found[1]
    length, _, upper = found[1].partition(" ")
    letters = string.ascii_uppercase if upper else string.ascii_letters
    return "".join(random.Random(found[1]).choices(letters + string.digits, k=int(length)))
