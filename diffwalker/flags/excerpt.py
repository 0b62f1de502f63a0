"""A long file cut down to the lines around its edits, so that a search costs what changed and not what is there."""

from bisect import bisect_right
from itertools import accumulate

from diffwalker.base.scheduler import give_way
from diffwalker.content.document import Document
from diffwalker.content.edits import Edit
from diffwalker.flags.source import INLINE_TESTS, lexer

_KEPT_LINES = 200  # To each side of an edit, at least.
_SLACK_LINES = 100  # How much further we look for a good place to cut.
_SHORTEST_GAP = 2 * (_KEPT_LINES + _SLACK_LINES) + 1


class _Text:
    """One side of a file, read only as far as is needed to tell which lines begin inside a string or a comment."""

    def __init__(self, lines: list[str], language: str) -> None:
        self.text = "".join(lines)
        self.starts = [0, *accumulate(map(len, lines))]
        self._tokens = lexer(language).finditer(self.text)
        self._token = (0, 0)

    def is_inside_token(self, line: int) -> bool:
        """Whether a line begins inside a string or a comment. Ask about lines from the top down."""
        offset = self.starts[line]
        if self._token[1] <= offset:
            give_way()
            found = next((token for token in self._tokens if token.end() > offset), None)
            self._token = found.span() if found else (len(self.text), len(self.text) + 1)
        return self._token[0] < offset


def excerpt(document: Document, language: str) -> Document:
    """A document without the lines that are far from every edit.

    Its `file_lines` give each line's place in `document`. They are None if nothing was left out.
    """
    edits, old, new = document.edits, document.old, document.new
    # The unchanged lines before each edit and after the last, and how much further down they are on the new side.
    starts = [(0, 0), *((edit.old_end, edit.new_end - edit.old_end) for edit in edits)]
    stops = [*(edit.old_start for edit in edits), len(old)]
    gaps = [(range(start, stop), shift) for (start, shift), stop in zip(starts, stops, strict=True)]
    if all(len(gap) < _SHORTEST_GAP for gap, _ in gaps):
        return document._replace(file_lines=None)
    before = _Text(old, language)
    after = _Text(new, language) if len(edits) > 1 else None  # Above the first edit, the two are the same.
    tests = INLINE_TESTS.search(before.text) if language == "rust" else None
    tests_line = bisect_right(before.starts, tests.start()) - 1 if tests else -1

    def best_cut(lines: range, shift: int) -> int | None:
        """The least indented line, where it is likeliest that a function begins."""
        outside = [
            line
            for line in lines
            if old[line].strip()
            and not before.is_inside_token(line)
            and not (after and after.is_inside_token(line + shift))
        ]
        return min(outside, key=lambda line: len(old[line]) - len(old[line].lstrip()), default=None)

    def kept_of(gap: range, shift: int) -> list[int]:
        if len(gap) < _SHORTEST_GAP:
            return list(gap)
        if gap is gaps[-1][0]:
            return list(gap[: _KEPT_LINES + _SLACK_LINES])
        start = 0 if gap is gaps[0][0] else best_cut(gap[_KEPT_LINES:][:_SLACK_LINES], shift)
        stop = best_cut(gap[:-_KEPT_LINES][-_SLACK_LINES:], shift)
        if start is None or stop is None:
            return list(gap)
        # These lines say that what follows is tests.
        marker = [line for line in (tests_line, tests_line + 1) if tests and start <= line < stop]
        return [*range(gap.start, start), *marker, *range(stop, gap.stop)]

    old_lines: list[int] = []
    new_lines: list[int] = []
    moved_edits = []
    for (gap, shift), edit in zip(gaps, [*edits, None], strict=True):
        kept = kept_of(gap, shift)
        old_lines += kept
        new_lines += [line + shift for line in kept]
        if edit:
            old_start, new_start = len(old_lines), len(new_lines)
            old_lines += edit.old_lines
            new_lines += edit.new_lines
            moved_edits.append(Edit(old_start, len(old_lines), new_start, len(new_lines)))
    return document._replace(
        old=[old[line] for line in old_lines],
        new=[new[line] for line in new_lines],
        edits=moved_edits,
        file_lines={"before": old_lines, "after": new_lines},
    )
