"""Finding text among the added and removed lines of many diffs, without holding up the loop."""

import asyncio
import logging
import re
import time
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple
from weakref import WeakSet

from diffwalker.base.errors import UsageError, WalkError
from diffwalker.base.scheduler import OverBudget, within
from diffwalker.base.text import narrowed, without_ending
from diffwalker.content.compare import compare_files, is_notebook
from diffwalker.content.document import Document
from diffwalker.content.measure import BodyReader
from diffwalker.history.changeset import Delta, in_steps
from diffwalker.model.changes import Side, Version, comparable

log = logging.getLogger(__name__)

MOST_HITS = 10_000
REGEX_PREFIX = "re:"

_BYTES_PER_STEP = 2 * 1024 * 1024
_REMEMBERED_VERSIONS = 4096
_SLICE_SECONDS = 0.003
_BUDGET_SECONDS = 0.2
_HIGHLIGHT_BUDGET_SECONDS = 0.02
# A regular expression looks for signals less often the longer its text is, so a long line is searched in parts.
_PART_CHARACTERS = 2000

_PLAIN_TEXT = re.compile(r"(?:\\\W|[^\\.^$*+?{}\[\]|()])*")

_too_slow_to_highlight: WeakSet[re.Pattern[str]] = WeakSet()


class Hit(NamedTuple):
    """A matching line, by its index in the `compare_file` document of its delta."""

    delta: Delta
    side: Side
    line: int


@dataclass
class Progress:
    """How many deltas a search has been through, and how many of those had a body that could not be read."""

    searched: int = 0
    unreadable: int = 0


class SlowPatternError(WalkError):
    """A regular expression used up its time budget on one line."""

    def __init__(self, path: str) -> None:
        super().__init__(
            f"The search stopped: the pattern is too slow on a line of {path}.",
            "Avoid repeats within repeats, such as (a+)+.",
        )


def pattern_for(query: str) -> re.Pattern[str]:
    """Plain text, or a regular expression after `re:`. Case matters only if the query has a capital."""
    if not query.startswith(REGEX_PREFIX):
        return re.compile(re.escape(query), _case_flag(query))
    source = query.removeprefix(REGEX_PREFIX)
    remedy = f"Put \\ before a sign that stands for itself, or leave out `{REGEX_PREFIX}` to search for plain text."
    if not source:
        raise UsageError(f"There is no pattern after `{REGEX_PREFIX}`.", f"For example: {REGEX_PREFIX}todo|fixme")
    try:
        # The capital of an escape such as \S is no letter to look for.
        return re.compile(source, _case_flag(re.sub(r"\\.", "", source)))
    except (re.error, OverflowError, RecursionError, ValueError) as error:
        raise UsageError(f"`{source}` is not a regular expression: {error}.", remedy) from error


def plain_text(pattern: re.Pattern[str]) -> str | None:
    """The one text that a pattern matches, but for case, if it is that simple."""
    return re.sub(r"\\(\W)", r"\1", pattern.pattern) if _PLAIN_TEXT.fullmatch(pattern.pattern) else None


def _case_flag(text: str) -> re.RegexFlag:
    return re.IGNORECASE if text == text.lower() else re.NOFLAG


def match_spans(pattern: re.Pattern[str], text: str, start: int, end: int) -> list[tuple[int, int]]:
    """The matches to highlight in a part of a line. A pattern that once ran out of time gets none any more."""
    if pattern in _too_slow_to_highlight:
        return []
    try:
        return within(_HIGHLIGHT_BUDGET_SECONDS, lambda: [found.span() for found in pattern.finditer(text, start, end)])
    except OverBudget:
        log.warning("A search pattern is too slow to highlight")
        _too_slow_to_highlight.add(pattern)
        return []


async def search(
    blobs: BodyReader,
    deltas: Sequence[Delta] | AsyncIterable[Sequence[Delta]],
    pattern: re.Pattern[str],
    progress: Progress | None = None,
    *,
    ignore_whitespace: bool = False,
) -> AsyncGenerator[list[Hit], None]:
    """Hits in the order of `deltas`, which are a list or pages. Raises `SlowPatternError`.

    It yields after every few diffs, with or without hits, and keeps `progress` up to date. Nothing runs ahead of the
    caller, so cancelling its task or leaving its loop stops the search.
    """
    progress = progress or Progress()
    may_match = _quick_test(blobs, pattern)
    async for step in _steps(deltas):
        documents, unreadable = await asyncio.to_thread(_compare, blobs, step, may_match, ignore_whitespace)
        matcher = _Matcher(documents, pattern)
        # Matching runs on the loop, because only the main thread can be interrupted.
        while not matcher.finished:
            try:
                within(_BUDGET_SECONDS, partial(matcher.advance, _SLICE_SECONDS))
            except OverBudget:
                raise SlowPatternError(matcher.path) from None
            if not matcher.finished:
                if matcher.hits:
                    yield matcher.take_hits()
                await asyncio.sleep(0)
        progress.searched += len(step)
        progress.unreadable += unreadable
        yield matcher.take_hits()


async def _steps(deltas: Sequence[Delta] | AsyncIterable[Sequence[Delta]]) -> AsyncIterator[list[Delta]]:
    if isinstance(deltas, AsyncIterable):
        async for page in deltas:
            for step in in_steps(page, _BYTES_PER_STEP):
                yield step
    else:
        for step in in_steps(deltas, _BYTES_PER_STEP):
            yield step


def _compare(
    blobs: BodyReader, deltas: list[Delta], may_match: Callable[[Version], bool], ignore_whitespace: bool
) -> tuple[list[tuple[Delta, Document]], int]:
    """The documents of the deltas that may match, and the number that could not be read. Blocking."""
    likely, files, unreadable = [], [], 0
    for delta in deltas:
        if not comparable(delta.before, delta.after):
            continue
        try:
            if is_notebook(delta.path) or any(may_match(side) for side in (delta.before, delta.after) if side):
                files.append((delta.path, blobs.read(delta.before), blobs.read(delta.after)))
                likely.append(delta)
        except WalkError as error:
            log.warning("Not searched: %s", error.cause)
            unreadable += 1
    return list(zip(likely, compare_files(files, ignore_whitespace=ignore_whitespace), strict=True)), unreadable


def _quick_test(blobs: BodyReader, pattern: re.Pattern[str]) -> Callable[[Version], bool]:
    """A blocking test of whether a version may match. For plain text it spares most bodies from being compared."""
    sought = plain_text(pattern)
    if sought is None:
        return lambda _: True

    # Most versions come up twice: after one change, and before the next.
    @lru_cache(maxsize=_REMEMBERED_VERSIONS)
    def may_match(version: Version) -> bool:
        body = narrowed(blobs.read(version))
        return sought.lower().encode() in body.lower() if sought.isascii() else not body.isascii()

    return may_match


class _Matcher:
    """Goes through the changed lines of some documents, a slice of time at once."""

    def __init__(self, documents: list[tuple[Delta, Document]], pattern: re.Pattern[str]) -> None:
        self.hits: list[Hit] = []
        self.finished = False
        self.path = ""
        self._pattern = pattern
        self._work = self._match_all(documents)

    def advance(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        for _ in self._work:
            if time.monotonic() > deadline:
                return
        self.finished = True

    def take_hits(self) -> list[Hit]:
        hits, self.hits = self.hits, []
        return hits

    def _match_all(self, documents: list[tuple[Delta, Document]]) -> Iterator[None]:
        """Yields wherever the work can pause."""
        for delta, document in documents:
            self.path = delta.path
            for side, index in document.changed_lines():
                text = without_ending(document.lines(side)[index])
                for start in range(0, len(text) + 1, _PART_CHARACTERS):
                    # Parts overlap, so that a match may begin in one and end in the next.
                    found = self._pattern.search(text, start, start + 2 * _PART_CHARACTERS)
                    yield
                    if found and found.start() < start + _PART_CHARACTERS:
                        self.hits.append(Hit(delta, side, index))
                        break
