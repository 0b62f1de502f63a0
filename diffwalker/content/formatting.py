"""Telling the edits that only lay code out anew from those that change it. Blocking."""

import re
import threading
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from cachetools import LRUCache, cached

from diffwalker.base.text import split_byte_lines
from diffwalker.content.edits import Edit, added_and_removed, line_edits
from diffwalker.content.grammars import content_key, language_of
from diffwalker.content.tokens import Token, tokens_of

# All that a new layout, or another spelling of a string or a number, can add or take away.
_LAYOUT_BYTES = b" \t\r\n\f'\"\\(),;{}|.0+/*fF"
_WORD = re.compile(rb"\w")
_MOST_SEARCHED_BYTES = 10**8  # A tenth of a second.


class Split(NamedTuple):
    """The edits between two versions of a file, in two sorts. The lines outside both are equal."""

    changed: list[Edit]
    layout: list[Edit]  # The same code, laid out anew. Each is as small as can be.


def is_format_only(path: str, before: bytes, after: bytes) -> bool:
    """Whether two versions of a file differ, and only in layout. Most edits are told without parsing."""
    if not _can_compare(path, before, after) or letters(before) != letters(after):
        return False
    return _has_same_tokens(path, before, after)


def split_edits(path: str, before: bytes, after: bytes) -> Split | None:
    """The edits of a file, by whether they change its code. None if that cannot be told, as a version is broken."""
    return _split(path, before, after) if _can_compare(path, before, after) else None


def _can_compare(path: str, before: bytes, after: bytes) -> bool:
    """New line endings are not layout: they change long strings, and break a script."""
    has_same_endings = (b"\r" in before) == (b"\r" in after) and (b"\n" in before or b"\r" not in before)
    is_code = language_of(path, before) is not None and language_of(path, before) == language_of(path, after)
    return is_code and before != after and bool(before and after) and has_same_endings


def letters(text: bytes) -> bytes:
    """What no formatter changes. Two texts that differ in this differ in their code."""
    return text.translate(None, _LAYOUT_BYTES).lower()


def may_hold_layout(before: bytes, after: bytes, edits: Sequence[Edit]) -> bool:
    """False if every edited line has text that the other version lacks. That is most small edits, told unparsed."""
    if sum(added_and_removed(edits)) * max(len(before), len(after)) > _MOST_SEARCHED_BYTES:
        return True
    old, new = before.split(b"\n"), after.split(b"\n")
    old_text, new_text = _unmarked(before), _unmarked(after)
    return any(
        any(_unmarked(old[line]) in new_text for line in edit.old_lines)
        or any(_unmarked(new[line]) in old_text for line in edit.new_lines)
        for edit in edits
    )


def _unmarked(text: bytes) -> bytes:
    """A comment that is wrapped anew gains or loses some marks."""
    return letters(text).replace(b"#", b"")


@cached(LRUCache(4096), key=content_key, lock=threading.Lock())
def _has_same_tokens(path: str, before: bytes, after: bytes) -> bool:
    old, new = tokens_of(path, before), tokens_of(path, after)
    return old is not None and new is not None and _meanings(old) == _meanings(new)


def _meanings(tokens: Sequence[Token]) -> list[tuple[bytes, str]]:
    return [token.meaning for token in tokens]


class _Side:
    """One version's lines, and its tokens that have a width."""

    def __init__(self, body: bytes, tokens: list[Token]) -> None:
        self.lines = split_byte_lines(body)
        self.tokens = [token for token in tokens if token.start < token.end]
        self._first_lines = [token.line for token in self.tokens]

    def index_at(self, line: int) -> int:
        """The index of the first token that begins on a line or below it."""
        return bisect_left(self._first_lines, line)

    def begins_line(self, index: int) -> bool:
        return index in (0, len(self.tokens)) or self.tokens[index - 1].last_line < self.tokens[index].line

    def is_cut(self, line: int) -> bool:
        """Whether a line begins inside a token."""
        index = self.index_at(line)
        return index > 0 and self.tokens[index - 1].last_line >= line

    def lines_of(self, first: int, stop: int, limit: int) -> range:
        """The lines of some tokens, with any below them that have only closing layout, such as `)`."""
        end = self.tokens[stop - 1].last_line + 1
        limit = min(limit, self.tokens[stop].line) if stop < len(self.tokens) else limit
        while end < limit and self.lines[end].strip()[:1] in (b")", b"}", b",", b";"):
            end += 1
        return range(self.tokens[first].line, end)


@cached(LRUCache(256), key=content_key, lock=threading.Lock())
def _split(path: str, before: bytes, after: bytes) -> Split | None:
    (edits,) = line_edits([(before, after)])
    if not may_hold_layout(before, after, edits):
        return Split(edits, [])
    old_tokens, new_tokens = tokens_of(path, before), tokens_of(path, after)
    if old_tokens is None or new_tokens is None:
        return None
    old, new = _Side(before, old_tokens), _Side(after, new_tokens)
    if _meanings(old_tokens) == _meanings(new_tokens):
        groups = [[Edit(0, len(old.lines), 0, len(new.lines))]]
    else:
        groups = _groups(edits, old, new)
    spans = [_span(group, old, new) for group in groups]
    split = Split([], [])
    for group, span, token_edits in zip(groups, spans, _token_edits(spans, old, new), strict=True):
        pieces = list(_pieces(span, token_edits, old, new))
        if any(is_layout and _has_words(edit, new) for edit, is_layout in pieces) or not token_edits:
            for edit, is_layout in pieces:
                (split.layout if is_layout else split.changed).append(edit)
        else:
            split.changed.extend(group)  # Git's own edits, where we have nothing to add to them.
    if not split.changed and _meanings(old_tokens) != _meanings(new_tokens):
        return Split(edits, [])
    return split


def _has_words(edit: Edit, new: _Side) -> bool:
    return any(_WORD.search(new.lines[line]) for line in edit.new_lines)


def _groups(edits: list[Edit], old: _Side, new: _Side) -> list[list[Edit]]:
    """Edits that belong together. Git pairs lines such as `)` by chance, so those do not keep two edits apart."""
    groups: list[list[Edit]] = []
    for edit in edits:
        if groups:
            last = groups[-1][-1]
            between = b"".join(old.lines[last.old_end : edit.old_start])
            is_cut = old.is_cut(last.old_end) or new.is_cut(last.new_end)
            is_cut |= old.is_cut(edit.old_start) or new.is_cut(edit.new_start)
            if is_cut or (between.strip() and not _WORD.search(between)):
                groups[-1].append(edit)
                continue
        groups.append([edit])
    return groups


def _span(group: list[Edit], old: _Side, new: _Side) -> Edit:
    """The lines of a group, and the rest of any long string or comment that it begins or ends in."""
    old_start, new_start, old_end, new_end = group[0].old_start, group[0].new_start, *group[-1][1::2]
    while old.is_cut(old_start) or new.is_cut(new_start):
        old_start, new_start = old_start - 1, new_start - 1
    while old.is_cut(old_end) or new.is_cut(new_end):
        old_end, new_end = old_end + 1, new_end + 1
    return Edit(old_start, old_end, new_start, new_end)


def _token_edits(spans: list[Edit], old: _Side, new: _Side) -> list[list[Edit]]:
    """For each span, the edits of its tokens, which count from its first."""
    numbers: dict[tuple[bytes, str], int] = {}

    def numbered(side: _Side, lines: range) -> bytes:
        tokens = side.tokens[side.index_at(lines.start) : side.index_at(lines.stop)]
        return b"".join(b"%d\n" % numbers.setdefault(token.meaning, len(numbers)) for token in tokens)

    return line_edits((numbered(old, span.old_lines), numbered(new, span.new_lines)) for span in spans)


def _pieces(span: Edit, token_edits: list[Edit], old: _Side, new: _Side) -> Iterator[tuple[Edit, bool]]:
    """A span cut into edits, each with whether it is layout. What lies between its unchanged code is changed."""
    old_line, new_line = span.old_start, span.new_start
    for same in [*_same_code(span, token_edits, old, new), None]:
        old_end, new_end = (same.old_start, same.new_start) if same else (span.old_end, span.new_end)
        has_code = old.index_at(old_line) < old.index_at(old_end) or new.index_at(new_line) < new.index_at(new_end)
        if between := _trimmed(Edit(old_line, old_end, new_line, new_end), old, new):
            yield between, not has_code
        if same:
            if old.lines[same.old_start : same.old_end] != new.lines[same.new_start : same.new_end]:
                yield same, True
            old_line, new_line = same.old_end, same.new_end


def _same_code(span: Edit, token_edits: list[Edit], old: _Side, new: _Side) -> Iterator[Edit]:
    """The smallest runs of whole lines that have the same tokens on both sides."""
    old_first, new_first = old.index_at(span.old_start), new.index_at(span.new_start)
    old_count, new_count = old.index_at(span.old_end) - old_first, new.index_at(span.new_end) - new_first
    old_from = new_from = 0
    for edit in [*token_edits, Edit(old_count, old_count, new_count, new_count)]:
        shift = (new_first + new_from) - (old_first + old_from)
        same = range(old_first + old_from, old_first + edit.old_start + 1)
        cuts = [index for index in same if old.begins_line(index) and new.begins_line(index + shift)]
        for first, stop in pairwise(cuts):
            old_lines = old.lines_of(first, stop, span.old_end)
            new_lines = new.lines_of(first + shift, stop + shift, span.new_end)
            yield Edit(old_lines.start, old_lines.stop, new_lines.start, new_lines.stop)
        old_from, new_from = edit.old_end, edit.new_end


def _trimmed(edit: Edit, old: _Side, new: _Side) -> Edit | None:
    """An edit without the equal lines at its two ends. None if no others are left."""
    old_start, old_end, new_start, new_end = edit
    while old_start < old_end and new_start < new_end and old.lines[old_start] == new.lines[new_start]:
        old_start, new_start = old_start + 1, new_start + 1
    while old_start < old_end and new_start < new_end and old.lines[old_end - 1] == new.lines[new_end - 1]:
        old_end, new_end = old_end - 1, new_end - 1
    return Edit(old_start, old_end, new_start, new_end) if old_start < old_end or new_start < new_end else None
