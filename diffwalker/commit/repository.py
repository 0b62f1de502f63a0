"""What a commit needs to know of the operator's repository. It takes no lock and writes nothing. Blocking."""

import hashlib
import math
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from diffwalker.base.errors import WalkError
from diffwalker.base.text import is_binary
from diffwalker.commit.base import places
from diffwalker.commit.base_file import Placed
from diffwalker.content.bodies import Bodies
from diffwalker.files.survey import folders_of
from diffwalker.git import merge_base as git
from diffwalker.git.checkout import Checkout
from diffwalker.git.merge_base import Conversion, Entry
from diffwalker.git.runner import workspace_git
from diffwalker.history.versions import names_of
from diffwalker.model.changes import SYMLINK, Change, Version

FOLDER, SUBMODULE = 0o040000, 0o160000

_MOST_NAMED_PATHS = 1000  # For more, to list the whole tree is quicker.
_MOST_CLEANED_VERSIONS = 10
_RECORDING_DELAY_SECONDS = 2.0
_UNDER_WAY = {
    "rebase-merge": "rebase",
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


class Staged(NamedTuple):
    """A path at which an index differs from HEAD, with its entry in each."""

    head: Entry | None
    staged: Entry | None
    is_unmerged: bool


class Repository:
    """A workspace's checkout, as of the moment when each thing is first asked for."""

    def __init__(self, checkout: Checkout, session_start: float) -> None:
        self.root, self.git_dir = checkout.root, checkout.git_dir
        self.mark = checkout.head_mark()
        self._moved_at = max(self.mark) / 1e9 if any(self.mark[1:]) else math.inf  # Only the reflog shows a commit.
        self._session_start = session_start
        self.has_moved = self._moved_at > session_start
        self.object_ids: dict[str, str] = {}  # Of the files that were placed, by the SHA-256 of their content on disk.
        self._conversions: dict[str, Conversion] = {}
        self._entries: dict[str, Entry | None] = {}
        self._with_crlf: set[str] = set()

    @cached_property
    def head(self) -> str | None:
        """None before the first commit."""
        return git.commit_id(self.root, "HEAD")

    @property
    def hash_name(self) -> str:
        return "sha1" if len(self.tree) == 40 else "sha256"

    @cached_property
    def branch(self) -> str | None:
        """None if HEAD is detached."""
        name = workspace_git(self.root, "symbolic-ref", "--quiet", "HEAD", accept=(0, 1))
        return os.fsdecode(name).strip().removeprefix("refs/heads/") or None

    @cached_property
    def keeps_modes(self) -> bool:
        return git.keeps_modes(self.root)

    @cached_property
    def tree(self) -> str:
        """A name for HEAD's tree, which is empty before the first commit."""
        return self.head or workspace_git(self.root, "hash-object", "-t", "tree", "--stdin").decode().strip()

    @cached_property
    def staged(self) -> dict[str, Staged]:
        return parse_staged(workspace_git(self.root, *staged_question(self.tree)))

    @cached_property
    def kept_out(self) -> set[str]:
        """The files whose changes git is told to overlook: by a sparse checkout, or as assumed to be unchanged."""
        listing = workspace_git(self.root, "ls-files", "-z", "-v")
        return set(map(os.fsdecode, re.findall(rb"\0[Sa-z] ([^\0]+)", b"\0" + listing)))

    def may_have(self, change: Change) -> bool:
        """Whether a change may be committed. One that was seen to happen after HEAD last moved cannot be."""
        if change.batch.source != "fs_watch" or change.attribution.is_git:
            return True
        return self.has_moved and change.batch.opened_at <= self._moved_at + _RECORDING_DELAY_SECONDS

    def refuse_if_busy(self) -> None:
        """Git would make our commit a part of a merge or a rebase that is under way."""
        for name, command in _UNDER_WAY.items():
            if (self.git_dir / name).exists():
                raise WalkError(
                    f"A `git {command}` is under way, so nothing was committed.",
                    f"End it with `git {command} --continue` or `git {command} --abort`.",
                )
        if unmerged := [path for path, staged in self.staged.items() if staged.is_unmerged]:
            raise WalkError(f"{unmerged[0]} has a conflict, so nothing was committed.", "Resolve it, and `git add` it.")

    def entries(self, paths: Collection[str], in_index: bool = False) -> dict[str, Entry]:
        """What HEAD, or the index, has at some paths and at the folders above them."""
        wanted = {each for path in paths for each in (path, *folders_of(path))}
        if missing := wanted - self._entries.keys():
            self._entries |= dict.fromkeys(missing) | self._listed(missing)
        found = {path: self._entries[path] for path in wanted}
        if in_index:
            found |= {path: staged.staged for path, staged in self.staged.items() if path in wanted}
        return {path: entry for path, entry in found.items() if entry}

    def files_under(self, folder: str) -> set[str]:
        """HEAD's files in a folder, at any depth."""
        listing = workspace_git(self.root, "ls-tree", "-r", "-z", "--name-only", self.tree, "--", f":(literal){folder}")
        return set(os.fsdecode(listing).split("\0")[:-1])

    def conversion(self, path: str) -> Conversion:
        """What `git add` would do to one of the files that were placed."""
        found = self._conversions[path]
        return found._replace(line_endings=False) if path in self._with_crlf and not found.always_text else found

    def lf_only(self, files: Iterable[Sequence[Change]]) -> set[str]:
        """Those of the placed files in which git makes no difference between CRLF and LF."""
        paths = (file[-1].path for file in files if self._with_crlf.isdisjoint(names_of(file)))
        return {path for path in paths if (found := self.conversion(path)).line_endings and not found.filtered}

    def place(self, files: Sequence[Sequence[Change]], bodies: Bodies, in_index: bool = False) -> dict[int, Placed]:
        """Each file as HEAD or the index has it, by the number of its first change. `bodies` gets their bytes."""
        recorded: dict[str, list[Version]] = {}
        for file in files:
            for name in names_of(file):
                recorded.setdefault(name, []).extend(
                    side for change in file for side in (change.before, change.after) if side
                )
        self._conversions |= git.conversions(self.root, recorded.keys() - self._conversions.keys())
        entries = self.entries(recorded, in_index)
        entries = {
            path: each for path, each in entries.items() if path in recorded and each.mode not in (FOLDER, SUBMODULE)
        }
        paths_of: dict[str, list[str]] = {}
        for path, entry in entries.items():
            paths_of.setdefault(entry.object_id, []).append(path)
        tree = {}
        for object_id, stored in git.contents_of(self.root, git.sizes_of(self.root, paths_of) if paths_of else {}):
            for path in paths_of[object_id]:
                if b"\r\n" in stored:
                    self._with_crlf.add(path)
                version = self._version(path, entries[path], stored, recorded[path], bodies)
                tree[path] = version._replace(mode=entries[path].mode)
        self.object_ids |= {version.sha256: entries[path].object_id for path, version in tree.items()}
        return places(files, tree, self.may_have)

    @cached_property
    def committed_paths(self) -> set[str]:
        """The paths that HEAD's commits have changed since the session began."""
        return set(self._log("--name-only").split("\0"))

    def as_committed(self, file: Sequence[Change], bodies: Bodies) -> Iterator[Placed]:
        """A placed file as each of those commits that changed it has it."""
        recorded = [side for change in file for side in (change.before, change.after) if side]
        for name in self.committed_paths.intersection(names_of(file)):
            listing = self._log("--raw", "--no-abbrev", "--", f":(literal){name}")
            for mode, object_id in re.findall(r":\d+ (\d+) \w+ (\w+) \w\0", listing):
                if (entry := _entry(mode, object_id)) is None:
                    yield Placed(name, None, self.may_have)
                elif entry.mode != SUBMODULE:
                    version = self._version(name, entry, git.content_of(self.root, object_id), recorded, bodies)
                    yield Placed(name, version._replace(mode=entry.mode), self.may_have)

    def _log(self, *arguments: str) -> str:
        if self.head is None or not self.has_moved:
            return ""
        plainly = ("-z", "--format=", "--root", "--no-renames", "--no-follow", "--no-show-signature")
        since = f"--max-age={int(self._session_start)}"
        return os.fsdecode(workspace_git(self.root, "log", *plainly, since, self.head, *arguments))

    def _version(self, path: str, entry: Entry, stored: bytes, recorded: Sequence[Version], bodies: Bodies) -> Version:
        """An entry as a version of the file on disk: a recorded one, if that is what git would store so."""
        conversion, by_hash = self._conversions[path], {version.sha256: version for version in recorded}
        if entry.mode != SYMLINK and (conversion.in_lfs or conversion.filtered):
            if (pointer := git.lfs_target(stored)) and pointer[0] in by_hash:
                return by_hash[pointer[0]]
            # A filter may drop what no checkout brings back, such as a notebook's outputs.
            for version in () if pointer else [*reversed(recorded[-_MOST_CLEANED_VERSIONS:]), recorded[0]]:
                if version.stored and self._cleaned(path, bodies.read(version)) == entry.object_id:
                    return version
            if not pointer or recorded[-1].has_lines:
                stored = git.filtered_content_of(self.root, entry.object_id, path)
        elif conversion.line_endings and not recorded[-1].stored:
            with_crlf = hashlib.sha256(stored.replace(b"\n", b"\r\n")).hexdigest()
            if with_crlf in by_hash:
                return by_hash[with_crlf]
        like = recorded[-1]._replace(body="stored binary" if is_binary(stored) else "stored")
        return bodies.new_version(stored, like)

    def _cleaned(self, path: str, body: bytes) -> str:
        return workspace_git(self.root, "hash-object", "--stdin", f"--path={path}", stdin=body).decode().strip()

    def _listed(self, paths: Collection[str]) -> dict[str, Entry]:
        if self.head is None:
            return {}
        named = ("--", *(f":(literal){path}" for path in paths)) if len(paths) <= _MOST_NAMED_PATHS else ()
        listing = workspace_git(self.root, "ls-tree", "-z", "-t", *([] if named else ["-r"]), self.head, *named)
        rows = re.findall(r"(\d+) \w+ (\w+)\t([^\0]+)\0", os.fsdecode(listing))
        return {path: Entry(int(mode, 8), object_id) for mode, object_id, path in rows if path in paths}


def staged_question(tree: str) -> tuple[str, ...]:
    """The arguments with which git lists how an index differs from a tree."""
    return "diff-index", "--cached", "-z", "--no-renames", "--ignore-submodules=none", tree, "--"


def parse_staged(listing: bytes) -> dict[str, Staged]:
    rows = re.findall(r":(\d+) (\d+) (\w+) (\w+) (\w)\0([^\0]+)\0", os.fsdecode(listing))
    return {
        path: Staged(_entry(old_mode, old_id), _entry(new_mode, new_id), status == "U")
        for old_mode, new_mode, old_id, new_id, status, path in rows
    }


def _entry(mode: str, object_id: str) -> Entry | None:
    return Entry(int(mode, 8), object_id) if int(mode, 8) else None
