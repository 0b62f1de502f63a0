"""The same edit, made in many files: a group that can be read once."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from diffwalker.base.scheduler import give_way
from diffwalker.content.document import Document
from diffwalker.flags.flag import FlagInput

LEAST_FILES = 3

_MOST_LINES = 200
_MOST_TOKENS = 200
_TOKEN = re.compile(r"\w+|\s+|.")
_NAME = re.compile(r"(?!(?i:true|false|none|null|nil|and|or|not|min|max|any|all)$)[^\W\d]\w{2,}")
_CONTEXT_TOKENS = 4


class _Replacement(NamedTuple):
    old: str
    new: str
    after: str = ""  # The text that it follows.


def repeated_edits(diffs: Iterable[FlagInput]) -> list[list[str]]:
    """Groups of paths, the largest first. Any file of a group shows every kind of replacement that the others have.

    Leave out the files that have a flag.
    """
    groups: dict[frozenset[_Replacement], list[str]] = defaultdict(list)
    for diff in diffs:
        give_way()
        if diff.document.edits and sum(diff.document.counts) <= _MOST_LINES:
            groups[frozenset(_replacements(diff.document))].append(diff.path)
    return sorted((paths for paths in groups.values() if len(paths) >= LEAST_FILES), key=len, reverse=True)


def _replacements(document: Document) -> Iterator[_Replacement]:
    for edit in document.edits:
        old, new = document.old[edit.old_start : edit.old_end], document.new[edit.new_start : edit.new_end]
        if len(old) == len(new):
            for old_line, new_line in zip(old, new, strict=True):
                yield from _within_line(old_line, new_line)
        else:
            yield _Replacement("".join(old), "".join(new))


def _within_line(old_line: str, new_line: str) -> Iterator[_Replacement]:
    old, new = _TOKEN.findall(old_line), _TOKEN.findall(new_line)
    if max(len(old), len(new)) > _MOST_TOKENS:
        yield _Replacement(old_line, new_line)
        return
    for action, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new, False).get_opcodes():
        removed, added = "".join(old[old_start:old_end]), "".join(new[new_start:new_end])
        if action == "equal":
            continue
        if _NAME.fullmatch(removed) and _NAME.fullmatch(added):
            yield _Replacement(removed, added)
        else:
            # A new name means the same wherever it stands. `True` to `False`, or 1 to 2, does not.
            yield _Replacement(removed, added, "".join(old[max(old_start - _CONTEXT_TOKENS, 0) : old_start]).strip())
