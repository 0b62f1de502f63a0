"""A rule: a pattern, the flag that it raises, and examples. The tests run every example."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from diffwalker.flags.flag import Kind
from diffwalker.flags.source import Source, View

CODE = "python javascript go rust java csharp ruby shell c"


@dataclass(frozen=True, eq=False)
class Rule:
    """A pattern that raises a flag, and where it applies.

    An example is a file's name, a colon, a space and its text. The pattern must not match `counterexamples`.
    So that no text can make a pattern slow, give each repetition that follows another an upper bound.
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
