"""Choosing changes by path and by agent."""

import os
import re
import unicodedata
from fnmatch import fnmatchcase
from typing import NamedTuple, Self

from diffwalker.base.errors import UsageError
from diffwalker.model.changes import Change, agent_name

_WORD = re.compile(r'(?:"[^"]*"|\S)+')


class Filter(NamedTuple):
    """A path must match `path` or one of `also`, if there are any, and none of `excluded`."""

    path: str | None = None
    agent: str | None = None
    anywhere: bool = False  # A word that is no glob may stand anywhere in the path, in either case.
    also: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()
    hidden_turns: frozenset[int] = frozenset()  # Only the timeline's queries heed these.

    @classmethod
    def typed(cls, text: str) -> Self:
        """From the screen's prompt. `@name` is an agent, `!word` excludes, and any other word is a path pattern.

        Double quotes keep a space in a word, or make its leading `@` or `!` part of a path.
        """
        agent, included, excluded = None, [], []
        for word in _WORD.findall(text):
            if word.startswith("@"):
                agent = agent or word[1:]
            elif word.startswith("!"):
                excluded.append(word[1:].replace('"', ""))
            else:
                included.append(word.replace('"', ""))
        first, *others = list(filter(None, included)) or [""]
        return cls(first or None, agent or None, True, tuple(others), tuple(filter(None, excluded)))

    @property
    def included(self) -> tuple[str, ...]:
        return (self.path, *self.also) if self.path else self.also

    @property
    def text(self) -> str:
        """What `typed` would turn into this filter."""
        words = [*map(_quoted, self.included), *(f"!{_quoted(pattern)}" for pattern in self.excluded)]
        return " ".join([*words, f"@{self.agent}"] if self.agent else words)

    def __bool__(self) -> bool:
        return bool(self.included or self.excluded or self.agent)

    def admits(self, change: Change) -> bool:
        """A rename is admitted if either of its paths is."""
        return self.admits_agent(change.attribution.agent) and (
            self.admits_path(change.path) or (change.rename_from is not None and self.admits_path(change.rename_from))
        )

    def admits_agent(self, agent: str | None) -> bool:
        if not self.agent:
            return True
        if agent is None:
            return False
        wanted, agent = _composed(self.agent).casefold(), _composed(agent).casefold()
        if self.anywhere or ":" in wanted:  # The start of an id is the name of one among several sessions.
            return agent_name(agent).startswith(wanted) or agent.startswith(wanted)
        return wanted in (agent, agent_name(agent), agent.partition(":")[0])

    def admits_path(self, path: str) -> bool:
        if self.excluded and any(self._matches(pattern, path) for pattern in self.excluded):
            return False
        included = self.included
        return not included or any(self._matches(pattern, path) for pattern in included)

    def _matches(self, pattern: str, path: str) -> bool:
        """A pattern matches the whole path, a folder above it, or its last parts; `*` crosses slashes."""
        pattern, path = _composed(pattern).removeprefix("./"), _composed(path)
        if self.anywhere and pattern.lower() in path.lower():
            return True
        pattern = pattern.removesuffix("/")
        if path == pattern or path.startswith(pattern + "/"):
            return True
        forms = {pattern, pattern.replace("**/", "")}
        return any(fnmatchcase(path, start + form) for form in forms for start in ("", "*/"))


def from_folder(pattern: str | None, folder: str, workspace: str) -> str | None:
    """A pattern that was typed in a folder. One that is absolute, or begins with `.` or `..`, names a place from there.

    None is the whole workspace.
    """
    if not pattern or pattern.partition("/")[0] not in ("", ".", ".."):
        return pattern
    parent, name = os.path.split(os.path.normpath(os.path.join(folder, pattern)))
    found = os.path.relpath(os.path.join(os.path.realpath(parent), name), workspace)
    if found.partition("/")[0] == "..":
        raise UsageError(f"{pattern} is outside the workspace {workspace}.", "Name files within it.")
    return None if found == "." else found


def _composed(text: str) -> str:
    """One spelling of accented letters, which a keyboard and a file system may each write their own way."""
    return unicodedata.normalize("NFC", text)


def _quoted(pattern: str) -> str:
    return f'"{pattern}"' if pattern.startswith(("@", "!")) or pattern.split() != [pattern] else pattern
