"""The patterns of a `.gitignore` file, for where git cannot be asked. Pure."""

import os
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple


class Pattern(NamedTuple):
    base: str  # The folder whose file holds it.
    path: re.Pattern[str]
    ignores: bool
    folders_only: bool


def parse_patterns(base: str, content: bytes) -> list[Pattern]:
    """Strongest first, which is the last line."""
    lines = re.split("\r?\n", os.fsdecode(content).removeprefix("\ufeff"))
    return [Pattern(base, *found) for line in reversed(lines) if line and (found := _compiled(line))]


def ignores(patterns: Iterable[Pattern], entry: str) -> bool:
    """Judges the entry itself, whose folders must be known not to be ignored."""
    path = entry.removesuffix("/")
    for pattern in patterns:
        if (path != entry or not pattern.folders_only) and pattern.path.fullmatch(path[len(pattern.base) :]):
            return pattern.ignores
    return False


@lru_cache(maxsize=4096)
def _compiled(line: str) -> tuple[re.Pattern[str], bool, bool] | None:
    from pathspec import GitIgnoreSpec  # Not needed in a git checkout, where start-up should not pay for it.

    # Pathspec lets a pattern claim all that lies below what it names, which git does not, and that shows with `!`.
    # So we match whole paths, and spell out the endings for which it matches only a start.
    folders_only = line.rstrip(" ").endswith("/")
    line = line.rstrip(" ").removesuffix("/") if folders_only else line
    line = re.sub(r"(^!?|/)(\*+) *$", lambda found: found[1] + ("?*" if found[2] == "*" else "**/?*"), line)
    try:
        patterns = GitIgnoreSpec.from_lines([line]).patterns
    except ValueError:  # Git, too, passes over a pattern that makes no sense.
        return None
    if not patterns or patterns[0].include is None or (regex := patterns[0].regex) is None:
        return None
    return re.compile(regex.pattern, re.DOTALL), patterns[0].include, folders_only
