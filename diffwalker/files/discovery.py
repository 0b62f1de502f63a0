"""Listing the files that are ours to follow, each by the ignore rules of the checkout that it is in."""

import logging
import os
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import cache
from pathlib import Path

from diffwalker.base.errors import WalkError
from diffwalker.base.paths import data_dir, watch_path
from diffwalker.files.classify import PARTIAL_SUFFIX
from diffwalker.files.ignoring import GitRules, OtherWorktree, PlainRules, Rules, parent_of
from diffwalker.files.reading import RealFolders
from diffwalker.files.spelling import Spelling
from diffwalker.git.checkout import Checkout

log = logging.getLogger(__name__)

_FEW_FOLDERS = 100  # Up to here, trying each as a prefix is quicker than looking up an entry's parents.
# Below so many levels, git is asked about several at once. An ignored folder down there is then watched for a moment.
_DEEP_LEVELS = 20
_DEEP_ENTRIES = 500
_LONGEST_PATH = os.pathconf("/", "PC_PATH_MAX")
_STORE_MARKS = ("manifest.json", "watch.sqlite")
_RETIRED_STORE = re.compile(r"(^|/)deleting-[0-9T.]+-[0-9a-f]{32}/$")


def is_within(entry: str, folders: Collection[str]) -> bool:
    """Whether the entry, or any folder above it, is among `folders`."""
    while entry not in folders:
        if not entry:
            return False
        entry = parent_of(entry)
    return True


def within(entries: Iterable[str], folders: Collection[str]) -> set[str]:
    """Those of some entries that lie in any of `folders`."""
    if "" in folders:
        return set(entries)
    if len(folders) > _FEW_FOLDERS:
        return {entry for entry in entries if is_within(entry, folders)}
    prefixes = tuple(folders)
    return {entry for entry in entries if entry.startswith(prefixes)}


def _is_too_long(folder: str) -> bool:
    return len(os.fsencode(folder)) >= _LONGEST_PATH


class Discovery:
    """Finds the files to follow, and remembers what is ignored. Blocking.

    Entries are relative paths, and a folder's ends in a slash; the root is the empty string.
    """

    def __init__(self, root: Path, max_files: int, own_paths: Callable[[], Iterable[Path]]) -> None:
        self._root = root
        self._prefix = os.path.join(root, "")
        self._max_files = max_files
        self._own_paths = own_paths
        self._data_paths = (data_dir(), watch_path())  # We write there all the time, as when watching a home.
        self._plain = PlainRules(root, "")
        self._checkouts: dict[str, GitRules] = {}
        self._ignored: set[str] = set()
        self.generation = 0  # Advances when the rules may have changed, which outdates any walk under way.

    @property
    def trouble(self) -> str | None:
        """Why git cannot be asked about some checkout, if it cannot."""
        return next((rules.trouble for rules in list(self._checkouts.values()) if rules.trouble), None)

    def is_known_ignored(self, entry: str) -> bool:
        """Whether the entry was ignored when last seen. This one does not block."""
        return is_within(entry, self._ignored)

    def known_ignored(self) -> Collection[str]:
        return frozenset(self._ignored)

    def rules_changed(self, folder: str) -> None:
        """Forget what was ignored in a folder. This one does not block."""
        self._ignored = {entry for entry in list(self._ignored) if not entry.startswith(folder)}
        self.generation += 1

    def admitted(self, entries: Iterable[str]) -> list[str]:
        """Those of some entries that are not ignored, and do not lie behind a link."""
        direct = cache(self._is_direct)
        return self._admit([entry for entry in entries if direct(parent_of(entry))], self._ignored)

    def walk(self, folders: Collection[str], enter: Callable[[str], None]) -> list[str]:
        """The files in and below `folders`. `enter` hears of each folder before it is read, to watch it."""
        generation, whole = self.generation, "" in folders
        ignored = set() if whole else self._ignored
        real = RealFolders(self._prefix, Spelling())
        tops = (
            folder for folder in folders if not is_within(parent_of(folder), folders) and self._is_real(folder, real)
        )
        unread = [""] if whole else self._admit(list(tops), ignored)
        files: list[str] = []
        while unread:
            entries: list[str] = []
            # A level at a time, to ask git seldom, but not so much that a refusal is long in coming.
            while unread and len(entries) <= self._max_files:
                folder = unread.pop()
                enter(folder)
                entries += self._entries(folder)
            read_ahead = self._read_ahead(entries, enter)
            for entry in self._admit_below(entries, read_ahead, ignored):
                if not entry.endswith("/"):
                    files.append(entry)
                elif entry not in read_ahead:
                    unread.append(entry)
            self.check_count(len(files))
        if whole and generation == self.generation:
            self._ignored = ignored
        return files

    def check_count(self, files: int) -> None:
        if files > self._max_files:
            raise WalkError(
                f"{self._root} holds more than {self._max_files:,} files (`max_files`).",
                "Start in a project's own folder, list what you do not need in a .gitignore, or raise `max_files`.",
            )

    def _read_ahead(self, entries: list[str], enter: Callable[[str], None]) -> set[str]:
        """Add to `entries` what lies further down a very deep tree, where asking git at each level would be slow.

        Returns the folders that were read.
        """
        read: set[str] = set()
        for entry in entries:  # It grows meanwhile.
            if len(entries) > _DEEP_ENTRIES:
                break
            if entry.endswith("/") and entry.count("/") > _DEEP_LEVELS:
                enter(entry)
                entries += self._entries(entry)
                read.add(entry)
        return read

    def _admit_below(self, entries: list[str], read_ahead: set[str], ignored: set[str]) -> list[str]:
        """The entries that are not ignored, and not in a folder that was read ahead and turns out to be."""
        admitted = self._admit(entries, ignored)
        if rejected := read_ahead.difference(admitted):
            inside = within(admitted, rejected)
            return [entry for entry in admitted if entry not in inside]
        return admitted

    @staticmethod
    def _is_real(folder: str, real: RealFolders) -> bool:
        try:
            return real.includes(folder.removesuffix("/"))
        except OSError as error:
            log.debug("Cannot look at %r: %s", folder, error)
            return False

    def _is_direct(self, folder: str) -> bool:
        """Whether no link leads to a folder, which need not exist. Git refuses to judge a path behind one."""
        path = self._prefix + folder.removesuffix("/")
        return not folder or os.path.realpath(path) == path

    def _entries(self, folder: str) -> list[str]:
        """What a folder holds, without `.git`. It also notes whether the folder is a checkout."""
        entries = []
        try:
            with os.scandir(self._prefix + folder.removesuffix("/")) as found:
                for entry in found:
                    if entry.is_file(follow_symlinks=False) or entry.is_symlink():
                        entries.append(sys.intern(folder + entry.name))
                    elif entry.is_dir(follow_symlinks=False):
                        # A folder whose path is too long to open is listed as a file, which is then skipped.
                        entries.append(folder + entry.name if _is_too_long(entry.path) else f"{folder}{entry.name}/")
        except OSError as error:
            log.debug("Cannot list %r: %s", folder, error)
            return []
        if folder and all(folder + mark in entries for mark in _STORE_MARKS):
            return []  # A store of ours.
        checkout = None
        for dot_git in (folder + ".git", folder + ".git/"):
            if dot_git in entries:
                entries.remove(dot_git)
                checkout = Checkout.at(self._root / folder)
        self._set_checkout(folder, checkout)
        return entries

    def _set_checkout(self, folder: str, checkout: Checkout | None) -> None:
        known, top = self._checkouts.get(folder), self._checkouts.get("")
        if checkout is None:
            self._checkouts.pop(folder, None)
        elif known is None or known.checkout != checkout:
            is_other_worktree = folder and top and top.checkout.common_dir == checkout.common_dir
            rules = OtherWorktree if is_other_worktree else GitRules
            self._checkouts[folder] = rules(self._root, folder, checkout)

    def _admit(self, entries: list[str], ignored: set[str]) -> list[str]:
        if ours := self._ours_among(entries):
            ignored |= ours
            entries = [entry for entry in entries if entry not in ours]
        admitted = []
        for rules, asked in self._by_rules(entries).items():
            rejected = rules.rejected(asked)
            ignored |= rejected
            admitted += [entry for entry in asked if entry not in rejected] if rejected else asked
        return admitted

    def _ours_among(self, entries: list[str]) -> set[str]:
        """What diffwalker itself writes."""
        ours = {entry for entry in entries if entry[-1] == "/" and _RETIRED_STORE.search(entry)}
        ours.update([entry for entry in entries if entry.endswith(PARTIAL_SUFFIX)])
        for path in (*map(str, self._own_paths()), *self._data_paths):
            if path.startswith(self._prefix):
                own = path.removeprefix(self._prefix)
                ours.update([entry for entry in entries if entry == own or entry.startswith(own + "/")])
        return ours

    def _by_rules(self, entries: list[str]) -> dict[Rules, list[str]]:
        if not any(list(self._checkouts)):  # No nested checkout. A copy, since another thread may be walking.
            return {self._rules_for(""): entries} if entries else {}
        rules_for = cache(self._rules_for)
        by_rules: defaultdict[Rules, list[str]] = defaultdict(list)
        for entry in entries:
            by_rules[rules_for(parent_of(entry))].append(entry)
        return by_rules

    def _rules_for(self, folder: str) -> Rules:
        """The rules of the innermost checkout around a folder."""
        rules = self._checkouts.get(folder)
        while rules is None and folder:
            folder = parent_of(folder)
            rules = self._checkouts.get(folder)
        return rules or self._plain
