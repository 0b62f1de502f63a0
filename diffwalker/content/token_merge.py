"""A three-way merge of code by its tokens, for when one side has been laid out anew. Blocking.

`present` and `wanted` both come from `base`. The result has the tokens of the merge, and between them the layout of
`present` wherever `wanted` has no reason to differ. It is then read again, and counts only if each token has the
place in the tree that it had in the version it came from.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple, Self

from diffwalker.content.edits import Edit, line_edits
from diffwalker.content.tokens import END_OF_BLOCK, END_OF_STATEMENT, START_OF_BLOCK, Token, tokens_of

# A gap between two tokens that ends a line: up to the last layout that closes something, blank lines, and the rest.
_BREAK = re.compile(rb"((?:.*[),;}])?[^\n),;}]*\n)((?:[ \t\r\f]*\n)*)([ \t]*)([^),;}]*)", re.DOTALL)
_INDENT = re.compile(rb"[ \t]*")
_WORD = re.compile(rb"\w")
_PUNCTUATION = frozenset({b"(", b")", b"{", b"}", b",", b";"})
_NARROWEST_LIMIT = 79  # No formatter wraps shorter lines unless it is told to.

# How the lines that `wanted` changes are laid out: as `wanted` has them if they fit, always so, or as `present` has.
_Wrapping = Literal["if too long", "never", "as present"]
_WRAPPINGS: tuple[_Wrapping, ...] = ("if too long", "as present", "never")


class TokenMerge(NamedTuple):
    """`origins` gives the line of `present` behind each merged line that has one. `others` are those new there."""

    body: bytes
    origins: dict[int, int]
    others: set[int]


class _Break(NamedTuple):
    """The parts of a gap that ends a line. Commas, semicolons and parentheses that mean nothing lie in gaps."""

    closing: bytes
    blank_lines: bytes
    indent: bytes
    opening: bytes

    @classmethod
    def of(cls, gap: bytes) -> Self | None:
        found = _BREAK.fullmatch(gap)
        return cls(*found.groups()) if found else None


class _Code:
    """A version's tokens that have a width, between two empty ones that stand for its start and its end."""

    def __init__(self, body: bytes, tokens: Sequence[Token]) -> None:
        self.body = body
        self.lines = body.split(b"\n")
        self.tokens = [Token(b"<start>", "", 0, 0, -1, -1)]
        # What each token means: its key, its shape, its depth in blocks, and whether a statement ends with it.
        self.facts: list[tuple[object, ...]] = [()]
        depth = 0
        for token in tokens:
            if token.start < token.end:
                self.tokens.append(token)
                self.facts.append((_key(token, body), "" if _is_comment(token.key) else token.shape, depth, False))
            elif token.key == END_OF_STATEMENT:
                self.facts[-1] = (*self.facts[-1][:3], True)
            else:
                depth += (token.key == START_OF_BLOCK) - (token.key == END_OF_BLOCK)
        self.tokens.append(Token(b"<end of file>", "", len(body), len(body), len(self.lines), len(self.lines)))
        self.facts.append(())
        self.keys = [_key(token, body) for token in self.tokens]

    @classmethod
    def of(cls, path: str, body: bytes) -> Self | None:
        tokens = tokens_of(path, body)
        return None if tokens is None else cls(body, tokens)

    def text(self, index: int) -> bytes:
        return self.body[self.tokens[index].start : self.tokens[index].end]

    def gap_before(self, index: int) -> bytes:
        """The first gap is given a line break, as if a line came before the file."""
        return b"\n" * (index == 1) + self.body[self.tokens[index - 1].end : self.tokens[index].start]

    def begins_line(self, index: int) -> bool:
        return self.tokens[index - 1].last_line < self.tokens[index].line

    def indent(self, index: int) -> bytes:
        """That of the line on which a token begins."""
        found = _INDENT.match(self.lines[self.tokens[index].line]) if 0 < index < len(self.tokens) - 1 else None
        return found[0] if found else b""


def _key(token: Token, body: bytes) -> bytes:
    """Formatters indent and trim a docstring, which is a string that begins a statement."""
    is_docstring = "expression_statement(" in token.shape and body.endswith((b'"""', b"'''"), 0, token.end)
    return b"".join(token.key.split()) if is_docstring else token.key


def _is_comment(text: bytes) -> bool:
    return text.startswith((b"# ", b"#:", b"//", b"/*"))


class _Merged(NamedTuple):
    """A token of the result, by its index in each version that has it."""

    base: int | None
    present: int | None
    wanted: int | None


def merge_tokens(path: str, base: bytes, present: bytes, wanted: bytes) -> TokenMerge | None:
    """None if a version does not parse, if both sides changed the code of one line, or if the result is in doubt."""
    old, now, new = (_Code.of(path, body) for body in (base, present, wanted))
    if old is None or now is None or new is None:
        return None
    if now.facts == new.facts and old.facts != new.facts:
        return TokenMerge(present, {}, set())
    (by_line,) = line_edits([(base, wanted)])
    ours = _token_edits(old, new, _same_lines(by_line, len(old.lines)))
    theirs = [] if old.keys == now.keys else _token_edits(old, now, _same_unique_lines(old, now))
    touched = {line for edit in by_line for line in edit.old_lines}
    merged = _merge(old, now, new, ours, theirs, touched)
    if merged is None:
        return None
    expected = [_expected_fact(token, old, now, new) for token in merged]
    changed = {line for edit in by_line for line in edit.new_lines}
    layout, tried = _Layout(old, now, new, merged, changed), set()
    for wrapping in _WRAPPINGS:
        body = layout.render(wrapping)
        result = None if body in tried else _Code.of(path, body)
        tried.add(body)
        if result and result.facts == expected:
            return TokenMerge(body, *_origins(merged, now, result))
    return None


def _origins(merged: Sequence[_Merged], now: _Code, result: _Code) -> tuple[dict[int, int], set[int]]:
    origins: dict[int, int] = {}
    others = set()
    for token, (base, present, wanted) in zip(result.tokens[1:-1], merged[1:-1], strict=True):
        if present is not None:
            origins.setdefault(token.line, now.tokens[present].line)
            if base is None and wanted is None and now.begins_line(present) and now.keys[present] not in _PUNCTUATION:
                others.add(now.tokens[present].line)
    return origins, others


def _same_lines(edits: Sequence[Edit], total: int) -> dict[int, int]:
    """The lines that some edits leave alone, from their old number to their new."""
    same: dict[int, int] = {}
    for above, below in pairwise([Edit(0, 0, 0, 0), *edits, Edit(total, total, 0, 0)]):
        same.update((line, line + above.new_end - above.old_end) for line in range(above.old_end, below.old_start))
    return same


def _same_unique_lines(old: _Code, new: _Code) -> dict[int, int]:
    """The same for a text that was laid out anew, where a line such as `}` would be paired by chance."""
    sides = [[line.strip() for line in code.lines] for code in (old, new)]
    (edits,) = line_edits([(b"\n".join(sides[0]), b"\n".join(sides[1]))])
    counts, same = Counter(sides[0] + sides[1]), _same_lines(edits, len(old.lines))
    return {line: to for line, to in same.items() if counts[sides[0][line]] == 2 and _WORD.search(sides[0][line])}


def _token_edits(old: _Code, new: _Code, same_lines: dict[int, int]) -> list[Edit]:
    """The edits of the tokens, given some lines that are known to be the same."""
    on_line: list[dict[int, list[int]]] = [{}, {}]
    for lines, code in zip(on_line, (old, new), strict=True):
        for index, token in enumerate(code.tokens):
            lines.setdefault(token.line, []).append(index)
    anchors = [(0, 0)]
    for line, indexes in on_line[0].items():
        partners = on_line[1].get(same_lines.get(line, -2), [])
        if [old.keys[index] for index in indexes] == [new.keys[index] for index in partners]:
            anchors += zip(indexes, partners, strict=True)
    anchors.append((len(old.keys) - 1, len(new.keys) - 1))
    spans = [Edit(a + 1, b, c + 1, d) for (a, c), (b, d) in pairwise(anchors) if b - a > 1 or d - c > 1]
    numbers: dict[bytes, int] = {}

    def numbered(code: _Code, indexes: range) -> bytes:
        return b"".join(b"%d\n" % numbers.setdefault(code.keys[index], len(numbers)) for index in indexes)

    found = line_edits((numbered(old, span.old_lines), numbered(new, span.new_lines)) for span in spans)
    edits = [
        Edit(a + span.old_start, b + span.old_start, c + span.new_start, d + span.new_start)
        for span, inside in zip(spans, found, strict=True)
        for a, b, c, d in inside
    ]
    for at, edit in enumerate(edits):
        least = edits[at - 1].old_end if at else 1
        most = edits[at + 1].old_start if at + 1 < len(edits) else len(old.keys) - 1
        edits[at] = _slid_to_line_start(edit, old, new, range(least - edit.old_start, most - edit.old_end + 1))
    return edits


def _slid_to_line_start(edit: Edit, old: _Code, new: _Code, room: range) -> Edit:
    """Tokens that are only added or only removed can often be said to be elsewhere. Whole lines are the likeliest."""
    if edit.old_lines and edit.new_lines:
        return edit
    code, (start, end) = (old, edit[:2]) if edit.old_lines else (new, edit[2:])
    shifts, up, down = [0], 0, 0
    while up - 1 in room and code.keys[start + up - 1] == code.keys[end + up - 1]:
        shifts.append(up := up - 1)
    while down + 1 in room and code.keys[start + down] == code.keys[end + down]:
        shifts.append(down := down + 1)
    shift = next((by for by in shifts if code.begins_line(start + by) and code.begins_line(end + by)), 0)
    return Edit(*(index + shift for index in edit))


def _merge(
    old: _Code, now: _Code, new: _Code, ours: list[Edit], theirs: list[Edit], touched: set[int]
) -> list[_Merged] | None:
    """The tokens of the result. `ours` lead to `new`, and change the `touched` lines. `theirs` lead to `now`."""
    removed = {index for edit in ours for index in edit.old_lines}
    ours_at = {edit.old_start: edit for edit in ours}
    in_now, in_new = (_same_lines(edits, len(old.keys)) for edits in (theirs, ours))
    added: dict[int, list[_Merged]] = {}
    for edit in theirs:
        twin = ours_at.get(edit.old_start)
        keys = now.keys[edit.new_start : edit.new_end]
        if twin and twin.old_end == edit.old_end and new.keys[twin.new_start : twin.new_end] == keys:
            pairs = zip(edit.new_lines, ours_at.pop(edit.old_start).new_lines, strict=True)
            added[edit.old_start] = [_Merged(None, *pair) for pair in pairs]
        elif not _is_layout_of_removed(edit, old, now, removed):
            is_same_place = twin is not None and not twin.old_lines and not edit.old_lines
            if is_same_place or _reaches(edit, old, now, touched, removed):
                return None
            added[edit.old_start] = [_Merged(None, index, None) for index in edit.new_lines]
    inserted_at = {edit.old_start for edit in ours_at.values() if not edit.old_lines}
    if any(index in inserted_at for edit in theirs for index in edit.old_lines[1:]):
        return None
    merged = []
    for index in range(len(old.keys)):
        from_now = added.get(index, [])
        from_new = [_Merged(None, None, each) for each in ours_at[index].new_lines] if index in ours_at else []
        merged += from_new + from_now if index in inserted_at else from_now + from_new
        if index in in_now and index in in_new:
            merged.append(_Merged(index, in_now[index], in_new[index]))
    return merged


def _reaches(edit: Edit, old: _Code, now: _Code, touched: set[int], removed: set[int]) -> bool:
    """Whether an edit changes one of the touched lines, or stands in the middle of code that is removed."""

    def is_touched(index: int) -> bool:
        token = old.tokens[index]
        return index in removed or not touched.isdisjoint(range(token.line, token.last_line + 1))

    before, after = edit.old_start - 1, edit.old_end
    if any(map(is_touched, edit.old_lines)) or (before in removed and after in removed):
        return True
    joins_before = is_touched(before) and not now.begins_line(edit.new_start)
    return not edit.old_lines and (joins_before or (is_touched(after) and not now.begins_line(edit.new_end)))


def _is_layout_of_removed(edit: Edit, old: _Code, now: _Code, removed: set[int]) -> bool:
    """Whether an edit is one that formatters make beyond layout, in code that goes anyway.

    They add and drop brackets where the tokens cannot tell that this is safe, and wrap comments.
    """

    def words(code: _Code, indexes: range) -> list[bytes]:
        found: list[bytes] = []
        for text in map(code.text, indexes):
            if _is_comment(text):
                found += re.findall(rb"[^\s#/*]", text)
            elif text not in _PUNCTUATION:
                found.append(text)
        return found

    is_inside = removed.issuperset(edit.old_lines) and bool(edit.old_lines or edit.old_start - 1 in removed)
    return is_inside and words(old, edit.old_lines) == words(now, edit.new_lines)


def _expected_fact(token: _Merged, old: _Code, now: _Code, new: _Code) -> tuple[object, ...]:
    if token.present is None:
        assert token.wanted is not None
        return new.facts[token.wanted]
    if token.base is None or token.wanted is None:
        return now.facts[token.present]
    sides = zip(old.facts[token.base], now.facts[token.present], new.facts[token.wanted], strict=True)
    # Where both sides changed a fact, no result can be the expected one.
    return tuple(ours if theirs == base else theirs if ours in (base, theirs) else None for base, theirs, ours in sides)


class _Layout:
    """Chooses the text of each merged token and of each gap. `changed` are the lines that only `new` has."""

    def __init__(self, old: _Code, now: _Code, new: _Code, merged: list[_Merged], changed: set[int]) -> None:
        self._old, self._now, self._new = old, now, new
        self._merged = merged
        self._changed = changed
        self._limit = max(_NARROWEST_LIMIT, *(len(now.lines[line]) for line in self._code_lines()))
        self._indents = self._learn_indents()
        self._kept_on_line: Counter[int] = Counter()  # Less those that are not kept.
        for base, _, wanted in merged:
            if wanted is not None:
                self._kept_on_line[new.tokens[wanted].line] += -1 if base is None else 1

    def render(self, wrapping: _Wrapping) -> bytes:
        pieces = []
        shift = (b"", b"")  # The indentation that the current line has in `present`, and the one it has here.
        for left, right in pairwise(self._merged):
            gap = self._gap(left, right, wrapping)
            if right.wanted is not None and self._new.begins_line(right.wanted) and (parts := _Break.of(gap)):
                parts = parts._replace(closing=_shifted(parts.closing, *shift))
                gap = b"".join(parts)
                shift = (parts.indent if right.present is None else self._now.indent(right.present), parts.indent)
            elif left.wanted is not None and right.wanted is not None:
                gap = _shifted(gap, *shift)
            pieces += [gap, self._text(right)]
        return b"".join(pieces)[1:]

    def _text(self, token: _Merged) -> bytes:
        if token.present is None:
            assert token.wanted is not None
            return self._new.text(token.wanted)
        text = self._now.text(token.present)
        if token.base is not None and token.wanted is not None and text == self._old.text(token.base):
            return self._new.text(token.wanted)
        return text

    def _gap(self, left: _Merged, right: _Merged, wrapping: _Wrapping) -> bytes:
        if left.wanted is None or right.wanted is None or left.wanted + 1 != right.wanted:
            return self._gap_beside_others(left, right)
        wanted = self._new.gap_before(right.wanted)
        # How the gaps after the left token and before the right one were laid out anew.
        after, before = (
            None
            if token.base is None or token.present is None
            else (self._old.gap_before(token.base + side), self._now.gap_before(token.present + side))
            for token, side in ((left, 1), (right, 0))
        )
        is_own = [self._keeps_own_lines(index, wrapping) for index in (left.wanted, right.wanted)]
        are_neighbours = left.present is not None and left.present + 1 == right.present
        if are_neighbours and before and before[0] == wanted and not any(is_own):
            return before[1]
        if parts := _Break.of(wanted):
            return b"".join(self._merge_break(parts, after, before, is_own))
        is_closer = self._new.keys[right.wanted] in (b")", b"]", b"}")
        for was, now in filter(None, (before, after) if is_closer or are_neighbours else (after, before)):
            if was == wanted and not any(is_own):
                return now
            if was == wanted and are_neighbours and not now.strip(b" "):
                return now
            if was == wanted == b"" and self._new.keys[left.wanted] == b"," and b"\n" in now and not is_closer:
                return b" "
        return re.sub(rb"(?<=\n)[ \t]*(?![ \t\r\n])", lambda found: self._indent(found[0]), wanted)

    def _merge_break(
        self, wanted: _Break, after: tuple[bytes, bytes] | None, before: tuple[bytes, bytes] | None, is_own: list[bool]
    ) -> _Break:
        """Each part as `present` has it, if it has laid out that very part anew."""
        result = wanted._replace(indent=self._indent(wanted.indent))
        was, now = map(_Break.of, after) if after else (None, None)
        if was and now:
            if was.blank_lines == wanted.blank_lines:
                result = result._replace(blank_lines=now.blank_lines)
            if was.closing == wanted.closing:
                result = result._replace(closing=_unwrapped(was.closing, now.closing) if is_own[0] else now.closing)
        was, now = map(_Break.of, before) if before else (None, None)
        if was and now:
            if was.blank_lines == wanted.blank_lines:
                result = result._replace(blank_lines=now.blank_lines)
            if was.indent == wanted.indent:
                result = result._replace(indent=now.indent)
            if was.opening == wanted.opening and not is_own[1]:
                result = result._replace(opening=now.opening)
        return result

    def _gap_beside_others(self, left: _Merged, right: _Merged) -> bytes:
        """A gap next to what somebody else added or removed."""
        if left.present is not None and right.present is not None and left.present + 1 == right.present:
            return self._now.gap_before(right.present)
        after, before = (
            self._new.gap_before((token.wanted or 0) + side)
            if token.present is None
            else self._now.gap_before(token.present + side)
            for token, side in ((left, 1), (right, 0))
        )
        above, below = _Break.of(after), _Break.of(before)
        if not (above and below):
            return after if above else before
        indent = self._indent(below.indent) if right.present is None else below.indent
        return b"".join(_Break(above.closing, below.blank_lines, indent, below.opening))

    def _keeps_own_lines(self, index: int, wrapping: _Wrapping) -> bool:
        """Whether a token of `wanted` is on a changed line that is not to be wrapped as in `present`."""
        line = self._new.tokens[index].line
        if line not in self._changed or wrapping == "as present" or line >= len(self._new.lines):
            return False
        return wrapping == "never" or len(self._new.lines[line]) <= self._limit or self._kept_on_line[line] < 0

    def _code_lines(self) -> Iterator[int]:
        """The lines of `present` that a formatter could have wrapped, and so tell how long it lets a line be."""
        tokens = self._now.tokens[1:-1]
        lengthy = {token.line for token in tokens if token.end - token.start > 30 or token.key[:1] in b"#/"}
        return iter({token.line for token in tokens} - lengthy or {0})

    def _learn_indents(self) -> dict[bytes, bytes]:
        """What each indentation of `base` has most often become."""
        votes = Counter(
            (self._old.indent(base), self._now.indent(present))
            for base, present, _ in self._merged[1:-1]
            if base and present and self._old.begins_line(base) and self._now.begins_line(present)
        )
        return {b"": b""} | {was: now for (was, now), _ in reversed(votes.most_common())}

    def _indent(self, indent: bytes) -> bytes:
        """An indentation of `wanted` in the style of `present`."""
        if indent in self._indents:
            return self._indents[indent]
        known = max(filter(indent.startswith, self._indents), key=len)
        step, rest = min(filter(None, self._indents), key=len, default=b"\0"), indent[len(known) :]
        return self._indents[known] + rest.replace(step, self._indents.get(step, step))


def _unwrapped(was: bytes, now: bytes) -> bytes:
    """How a line ends that is not wrapped after all: without a parenthesis that the formatter added or took away."""
    if b")" in was:
        return was
    return re.sub(rb"(?s)\A.*\)", b"", now)


def _shifted(gap: bytes, was: bytes, now: bytes) -> bytes:
    """A gap in which lines that began with one indentation begin with another. A last line break begins none."""
    if was == now:
        return gap
    lines = gap.removesuffix(b"\n")
    return re.sub(rb"\n%b(?![\r\n])" % was, lambda _: b"\n" + now, lines) + gap[len(lines) :]
