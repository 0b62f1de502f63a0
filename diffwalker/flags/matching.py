"""A rule, what it matches on the two sides of a file, and which of those matches really came or went."""

import re
import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from diffwalker.base.scheduler import give_way
from diffwalker.base.truncate import shortened
from diffwalker.content.edits import Edit
from diffwalker.flags.flag import Flag, FlagInput, Kind, subject
from diffwalker.flags.source import Source, View, excerpt, family_of, tokens
from diffwalker.model.changes import Side

CODE = "python javascript go rust java csharp ruby shell c"

BUDGET_SECONDS = 0.5
# How alike a gained match has to be to count as a lost one that was rewritten nearby, or that moved.
REWRITTEN_LIKENESS = 0.6
MOVED_LIKENESS = 0.75
_WORD = re.compile(r"[A-Za-z][a-z]+|[A-Z]+(?![a-z])|\w")
_LONGEST_QUOTE = 80
# Below these, a search takes less time than a look at the clock.
_QUICK_CHARACTERS = 1000
_QUICK_STRETCHES = 10


@dataclass(frozen=True, eq=False)
class Rule:
    """A pattern that raises a flag, and where it applies.

    An example is a file's name, a colon, a space and its text. The pattern must not match `counterexamples`.
    So that no text can make a pattern slow, give each repetition that follows another an upper bound. Let
    alternatives share their opening word boundary, or each of them is tried at every character.
    """

    kind: Kind
    reason: str  # `{}` stands for the pattern's group `name`, or else for all that it matched.
    languages: str  # Separated by spaces. Empty for every file.
    pattern: str
    examples: tuple[str, ...]
    counterexamples: tuple[str, ...] = ()
    view: View = "code"
    where: Literal["anywhere", "tests", "outside tests"] = "anywhere"
    # What the same edit must have removed. "Its second line" is for a block that is put around old code.
    replaces: Literal["anything", "code", "a body", "its second line"] = "anything"
    # A pattern that the same edit must have removed a match of, and an example of that.
    instead_of: tuple[str, str] | None = None
    # A pattern that the file's path, followed by a space and the heading of the line's section, must match.
    within: str = ""

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(self.pattern, re.MULTILINE)

    @cached_property
    def spans_lines(self) -> bool:
        """Whether a match may take in more than one line."""
        return bool(re.search(r"\\[sn]", re.sub(r"\[\^[^\]]*\]", "", self.pattern)))

    def reads(self, source: Source) -> bool:
        """Whether the rule applies to any part of a file."""
        if self.where == "outside tests" and source.is_test_file:
            return False
        if self.where == "tests" and not source.has_tests:
            return False
        return not self.languages or source.language in self.languages.split()

    def holds_at(self, source: Source, line: int) -> bool:
        """Whether the rule applies to a line of a file that it reads."""
        if self.within and not re.search(self.within, f"{source.path} {source.section(line)}"):
            return False
        return self.where == "anywhere" or source.is_test(line) == (self.where == "tests")


class Rules:
    """Rules that are searched for together. It remembers which of them read each sort of file."""

    def __init__(self, *rules: Rule) -> None:
        self._rules = rules
        self._by_sort: dict[tuple[str, bool, bool], list[Rule]] = {}

    def __iter__(self) -> Iterator[Rule]:
        return iter(self._rules)

    def reading(self, source: Source) -> list[Rule]:
        sort = source.language, source.is_test_file, source.has_tests
        if sort not in self._by_sort:
            self._by_sort[sort] = [rule for rule in self._rules if rule.reads(source)]
        return self._by_sort[sort]


@dataclass(eq=False)
class Match:
    """A place where a rule's pattern is found. Two with the same `key` are the same code, however it is laid out."""

    rule: Rule
    source: Source
    line: int
    lines: range  # All of the statement, test or step.
    name: str
    key: Hashable
    value: str = ""  # A dependency's source, an entry of a list of settings, or a limit.

    @cached_property
    def words(self) -> frozenset[str]:
        return words_of(self.source.part("uncommented", self.lines) or self.name)

    def likeness(self, other: "Match") -> float:
        """From 0 to 1: how many of their words the two share."""
        return 2 * len(self.words & other.words) / (len(self.words) + len(other.words) or 1)

    def quote(self) -> str:
        """Its first statement on one line. The contents of strings are left out, since they may be secret."""
        code = on_one_line(self.source.part("code", self.source.statement(self.line)))
        return as_quote(code.replace('" "', '"…"').rstrip(" {:;"))


@dataclass
class Difference:
    """The matches that only the old side has, and those that only the new side has."""

    lost: list[Match]
    gained: list[Match]

    def lost_of(self, rules: Collection[Rule]) -> list[Match]:
        return [match for match in self.lost if match.rule in rules]

    def gained_of(self, rules: Collection[Rule]) -> list[Match]:
        return [match for match in self.gained if match.rule in rules]

    def has_gained_like(self, match: Match, least_likeness: float) -> bool:
        """Whether a gained match is the same sort of thing as a lost one, and shares enough of its words."""
        return any(
            new.rule.reason == match.rule.reason and match.likeness(new) >= least_likeness for new in self.gained
        )


class ChangedFile:
    """The two sides of one changed file, and the time that is left for it.

    Unless it is to be read `whole`, lines far from any edit are left out. Only a flag has the file's own line numbers.
    """

    def __init__(self, diff: FlagInput, seconds: float = BUDGET_SECONDS, whole: bool = False) -> None:
        self.diff = diff
        self.path = diff.path
        self.language = family_of(diff.path, (diff.document.new or diff.document.old or [""])[0])
        self._document = diff.document._replace(file_lines=None) if whole else excerpt(diff.document, self.language)
        self.edits = self._document.edits
        self.old = Source(diff.path, self._document.old, self.language)
        self.new = Source(diff.path, self._document.new, self.language)
        self._seconds_left = seconds
        self._since = 0.0
        self.ran_out = False

    @contextmanager
    def timed(self) -> Iterator[None]:
        """Counts the time spent inside against this file, and ends early once there is none left."""
        self._since = time.thread_time()
        try:
            yield
        except TimeoutError:
            self.ran_out = True
        self._seconds_left -= time.thread_time() - self._since

    def check_time(self) -> None:
        give_way()
        if time.thread_time() - self._since > self._seconds_left:
            raise TimeoutError

    def find(
        self, rules: Rules, source: Source, margin: int, one_line_margin: int
    ) -> Iterator[tuple[Rule, int, re.Match[str]]]:
        """Each match near an edit, with the line that a flag would point to.

        The margins say how many lines are near: for a pattern that can span lines, and for one that cannot.
        """
        wide, narrow = self.around_edits(source, margin), self.around_edits(source, one_line_margin)
        for rule in rules.reading(source):
            for start, end in wide if rule.spans_lines else narrow:
                if end - start > _QUICK_CHARACTERS or len(narrow) > _QUICK_STRETCHES:
                    self.check_time()
                for found in rule.regex.finditer(source.view(rule.view), start, end):
                    self.check_time()
                    line = source.line_at(found.start("name") if found.groupdict().get("name") else found.start())
                    if rule.holds_at(source, line):
                        yield rule, line, found

    def around_edits(self, source: Source, margin: int) -> list[tuple[int, int]]:
        """The offsets of the stretches of one side that lie within so many lines of an edit."""
        stretches: list[range] = []
        for edit in self.edits:
            span = self.span(source, edit)
            start = max(span.start - margin, 0)
            if stretches and start <= stretches[-1].stop:
                start = stretches.pop().start
            stretches.append(range(start, span.stop + margin))
        last = len(source.lines)
        return [(source.starts[lines.start], source.starts[min(lines.stop, last)]) for lines in stretches if lines]

    def difference(self, old: list[Match], new: list[Match]) -> Difference:
        """The matches that came or went. Equal ones that stand at the same place are paired first."""
        difference = Difference(old, new)
        remove_pairs([difference], lambda match: (match.key, self.new_line(match)))
        remove_pairs([difference], lambda match: match.key)
        return difference

    def new_line(self, match: Match) -> int:
        """The line of a match on the new side. For a lost match, the line that took its place."""
        return match.line if match.source is self.new else self._document.across("before", match.line)

    def edits_at(self, source: Source, lines: range) -> list[Edit]:
        """The edits that change those lines, or that add or remove lines among or right beside them."""
        found = []
        first = bisect_left(self.edits, lines.start, key=lambda edit: self.span(source, edit).stop)
        for index in range(first, len(self.edits)):
            span = self.span(source, self.edits[index])
            if span.start > lines.stop:
                break
            if not span or (span.start < lines.stop and lines.start < span.stop):
                found.append(self.edits[index])
        return found

    def span(self, source: Source, edit: Edit) -> range:
        """An edit's lines on one side."""
        return edit.old_lines if source is self.old else edit.new_lines

    def edited_lines(self, source: Source, edits: Iterable[Edit]) -> list[int]:
        """The lines that these edits removed from the old side, or added to the new one."""
        return [line for edit in edits for line in self.span(source, edit)]

    def edited_code(self, source: Source, edits: Iterable[Edit]) -> str:
        """The code on those lines."""
        return "".join(source.part("code", self.span(source, edit)) for edit in edits)

    def successor(self, lines: range) -> range:
        """The new lines that stand where some old ones did."""
        across = self._document.across
        start, stop = across("before", lines.start), across("before", lines.stop - 1) + 1
        for edit in self.edits_at(self.old, lines):
            start, stop = min(start, edit.new_start), max(stop, edit.new_end)
        return range(start, stop)

    def survives(self, lines: range) -> bool:
        """Whether a block of the old side is still there: its first line, or any other line with some code."""
        edited = set(self.edited_lines(self.old, self.edits_at(self.old, lines)))
        kept = [line for line in lines if line not in edited and len(tokens(self.old.code[line])) > 2]
        if kept:
            return True
        new_lines = self.new.part("text", self.successor(lines)).split("\n")
        return self.old.lines[lines.start].strip() in map(str.strip, new_lines)

    def in_place_of(self, lost: Match, gained: Iterable[Match]) -> list[Match]:
        """Those of the gained matches that stand where a lost one stood."""
        place = self.successor(lost.lines)
        edits = self.edits_at(self.old, lost.lines)
        if edits and all(not edit.new_lines and edit.old_start <= lost.line for edit in edits):
            return []  # It was only deleted, so what now stands there came after it.
        return [new for new in gained if new.lines.start < place.stop and place.start < new.lines.stop]

    def is_commented_out(self, lost: Match) -> bool:
        comments = self.new.part("comments", self.successor(lost.lines))
        return lost.source.lines[lost.line].strip() in comments

    def flag(self, match: Match, detail: str, about: Hashable = None) -> Flag:
        """A flag at a match. Its subject is the match's key, unless it is `about` another match's."""
        side: Side = "before" if match.source is self.old else "after"
        subjects = subject(match.rule.kind, repr(about or match.key))
        return Flag(match.rule.kind, self.path, side, self._document.file_line(side, match.line) + 1, detail, subjects)


def remove_pairs(differences: Sequence[Difference], key: Callable[[Match], Hashable]) -> None:
    """Takes out each pair of a lost and a gained match that have the same key."""
    waiting: dict[Hashable, list[Match]] = defaultdict(list)
    for difference in differences:
        for match in reversed(difference.gained):
            waiting[key(match)].append(match)
    paired: set[Match] = set()
    for difference in differences:
        for match in difference.lost:
            if partners := waiting.get(key(match)):
                paired |= {match, partners.pop()}
    for difference in differences:
        difference.lost = [match for match in difference.lost if match not in paired]
        difference.gained = [match for match in difference.gained if match not in paired]


def name_in(found: re.Match[str]) -> str:
    return (found.groupdict().get("name") or found[0]).strip()


def words_of(text: str) -> frozenset[str]:
    """Names are split into their words, so that a renamed one is still much alike."""
    return frozenset(word.lower() for word in _WORD.findall(text.replace("_", " ")))


def on_one_line(code: str) -> str:
    """A wrapped statement as one line, with no spaces left at its brackets and dots."""
    return " ".join(code.split()).replace("( ", "(").replace(" )", ")").replace(" .", ".")


def as_quote(text: str) -> str:
    """As much of some code as a flag's reason may hold."""
    return shortened(text, _LONGEST_QUOTE)
