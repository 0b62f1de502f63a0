"""The ignore rules of one checkout or plain folder.

Entries are paths relative to the workspace, and a folder's ends in a slash.
"""

import logging
import os
import re
import sys
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from diffwalker.files.classify import is_scratch
from diffwalker.git.checkout import Checkout
from diffwalker.git.runner import GitError, workspace_git

log = logging.getLogger(__name__)

# Outside git nobody has had a reason to list these. A `.gitignore` can bring them back with `!`.
_PLAIN_DEFAULTS = b"""
node_modules/
__pycache__/
.venv/
.tox/
.mypy_cache/
.pytest_cache/
.ruff_cache/
.hg/
.svn/
.jj/
.DS_Store
"""
_FEW_ENTRIES = 100
_LIST_UNTRACKED_ABOVE = 5000  # From here on, having git list its untracked files is quicker than asking about each.


def parent_of(entry: str) -> str:
    """`a/` for `a/b` and for `a/b/`; the root is the empty string."""
    return entry[: entry.rfind("/", 0, -1) + 1]


class Pattern(NamedTuple):
    """One line of a .gitignore."""

    base: str  # The folder whose file holds it.
    path: re.Pattern[str]
    ignores: bool
    folders_only: bool


def parse_patterns(base: str, content: bytes) -> list[Pattern]:
    """The patterns of a .gitignore, strongest first, which is the last line."""
    lines = re.split("\r?\n", os.fsdecode(content).removeprefix("\ufeff"))
    return [Pattern(base, *found) for line in reversed(lines) if line and (found := _compiled(line))]


def ignores(patterns: Iterable[Pattern], entry: str) -> bool:
    """Whether the patterns ignore the entry itself, whose folders must be known not to be ignored."""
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
    except ValueError as error:  # Git, too, passes over a pattern that makes no sense.
        log.info("Passing over the ignore pattern %r: %s", line, error)
        return None
    if not patterns or patterns[0].include is None or (regex := patterns[0].regex) is None:
        return None
    return re.compile(regex.pattern, re.DOTALL), patterns[0].include, folders_only


class PlainRules:
    """`.gitignore` files read by ourselves."""

    trouble: str | None = None

    def __init__(self, root: Path, folder: str, defaults: bytes = _PLAIN_DEFAULTS) -> None:
        self._root = root
        self._folder = folder
        self._defaults = defaults

    def rejected(self, entries: list[str]) -> set[str]:
        # For each folder, the patterns that hold in it, strongest first. None for one that is ignored itself.
        in_force: dict[str, list[Pattern] | None] = {self._folder: self._patterns(self._folder, self._defaults)}

        def is_ignored(entry: str) -> bool:
            folder, unknown = parent_of(entry), []
            while folder not in in_force:
                unknown.append(folder)
                folder = parent_of(folder)
            patterns = in_force[folder]
            for folder in reversed(unknown):
                if patterns is not None:
                    patterns = None if ignores(patterns, folder) else self._patterns(folder) + patterns
                in_force[folder] = patterns
            return patterns is None or ignores(patterns, entry)

        return {entry for entry in entries if _has_scratch_name(entry) or is_ignored(entry)}

    def _patterns(self, folder: str, defaults: bytes = b"") -> list[Pattern]:
        return parse_patterns(folder, _content(f"{self._root}/{folder}.gitignore")) + parse_patterns(folder, defaults)


class GitRules:
    """Git's own answer. What it tracks is never ignored, nor is a folder on the way to it."""

    def __init__(self, root: Path, folder: str, checkout: Checkout) -> None:
        self._root = root
        self._folder = folder
        self.checkout = checkout
        self._tracked: dict[str, None] = {}  # As a set it would be five times the size.
        self._index_mark: tuple[int, int] | None = None
        self.trouble: str | None = None

    def rejected(self, entries: list[str]) -> set[str]:
        try:
            # A few entries are likely to be new files, for which a large index need not be listed at all.
            unknown = self._untracked(entries) if len(entries) > _FEW_ENTRIES or self._index_is_known() else entries
            if len(unknown) > _LIST_UNTRACKED_ABOVE:
                others = self._list("--others", "--exclude-standard")
                unknown = [entry for entry in unknown if entry not in others or _has_scratch_name(entry)]
            ignored = self._check(unknown) | set(filter(_has_scratch_name, unknown))
            rejected = set(self._untracked(list(ignored))) if ignored else ignored
        except GitError as error:
            if self.trouble is None:
                log.warning("Cannot ask git what %s ignores: %s", self.checkout.root, error.cause)
            self.trouble = f"{error.cause.splitlines()[0]} (tracked files in ignored folders may be missed)"
            excludes = _content(self.checkout.common_dir / "info" / "exclude")
            return PlainRules(self._root, self._folder, excludes).rejected(entries) - self._tracked.keys()
        self.trouble = None
        return rejected

    def _current_index_mark(self) -> tuple[int, int]:
        try:
            status = os.stat(self.checkout.git_dir / "index")
        except OSError:  # Nothing has been added yet.
            return 0, 0
        return status.st_ino, status.st_ctime_ns

    def _index_is_known(self) -> bool:
        return self._index_mark == self._current_index_mark()

    def _untracked(self, entries: list[str]) -> list[str]:
        if (mark := self._current_index_mark()) != self._index_mark:
            self._tracked, self._index_mark = dict.fromkeys(self._list("--cached")), mark
        tracked = self._tracked
        # A submodule is tracked under its bare name.
        return [entry for entry in entries if entry not in tracked and entry.removesuffix("/") not in tracked]

    def _list(self, *options: str) -> set[str]:
        """The files that `git ls-files` names, with the folders that hold them."""
        names = os.fsdecode(workspace_git(self.checkout.root, "ls-files", "-z", *options)).split("\0")[:-1]
        entries = {sys.intern(self._folder + name) for name in names}
        for folder in {parent_of(entry) for entry in entries}:
            while folder and folder not in entries:
                entries.add(folder)
                folder = parent_of(folder)
        return entries

    def _check(self, entries: list[str]) -> set[str]:
        if not entries:
            return set()
        # `./` keeps a leading colon from being read as pathspec magic.
        asked = {"./" + entry[len(self._folder) :].removesuffix("/"): entry for entry in entries}
        answer = workspace_git(
            self.checkout.root,
            *("check-ignore", "--no-index", "--stdin", "-z"),
            stdin=os.fsencode("\0".join(asked) + "\0"),
            accept=(0, 1),
        )
        return {asked[name] for name in os.fsdecode(answer).split("\0") if name in asked}


class OtherWorktree(GitRules):
    """Another worktree of the workspace's own repository. It is a workspace in itself, so none of it is followed."""

    def rejected(self, entries: list[str]) -> set[str]:
        return set(entries)


Rules = PlainRules | GitRules


def _has_scratch_name(entry: str) -> bool:
    return is_scratch(entry.rpartition("/")[2])


def _content(path: Path | str) -> bytes:
    try:
        return Path(path).read_bytes() if os.path.isfile(path) else b""
    except OSError as error:
        log.info("Cannot read ignore rules: %s", error)
        return b""


def is_ignored_folder(checkout: Checkout, folder: Path) -> bool:
    """Whether a checkout ignores a folder inside it, and tracks nothing there."""
    entry = f"{folder.relative_to(checkout.root)}/"
    return folder != checkout.root and entry in GitRules(checkout.root, "", checkout).rejected([entry])
