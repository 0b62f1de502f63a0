"""A branch's commits and uncommitted work as versions of the workspace's files, ready to be journaled. Blocking."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from diffwalker.base.text import is_binary
from diffwalker.content.merge import ConflictError, merge_texts, merge_values
from diffwalker.files.classify import Classifier
from diffwalker.files.ignoring import parent_of
from diffwalker.files.reading import FileReader
from diffwalker.git import merge_base
from diffwalker.git.checkout import Checkout
from diffwalker.git.merge_base import Branch, Commit, Entry
from diffwalker.model.changes import SYMLINK, Head, Version
from diffwalker.store.blob_writer import Staging

log = logging.getLogger(__name__)

_SKIPPED = Head(None, None)


class HistoryStep(NamedTuple):
    """The files that one commit changed, or with no `commit` the uncommitted work. A deleted file has None."""

    commit: Commit | None
    heads: dict[str, Head | None]


class BaseHistory(NamedTuple):
    """A baseline, and the steps that lead from it to the files on disk."""

    baseline: dict[str, Head]
    steps: list[HistoryStep]


def read_history(root: Path, branch: Branch, paths: list[str], classifier: Classifier, staging: Staging) -> BaseHistory:
    """A branch's baseline and steps. `paths` are the followed files on disk, and all bodies go to `staging`."""
    on_disk, with_crlf = _read_disk(root, paths, classifier, staging)
    replay = _Replay(root, branch)
    first = dict(replay.files)
    commits = list(replay.steps())
    wanted = [*first.items(), *(item for _, files in commits for item in files.items())]
    versions = _Versions(root, classifier, staging, on_disk, with_crlf, replay.merged)
    versions.load((path, entry) for path, entry in wanted if entry)

    baseline = {path: versions.head(path, entry) for path, entry in first.items() if versions.is_ours(path)}
    baseline |= {path: head for path, head in on_disk.items() if not versions.is_ours(path)}
    steps, heads = [], dict(baseline)
    for commit, files in commits:
        step = {path: entry and versions.head(path, entry) for path, entry in files.items() if versions.is_ours(path)}
        steps.append(HistoryStep(commit, step))
        advance(heads, step)
    uncommitted = {path: on_disk.get(path) for path in heads.keys() | on_disk.keys()}
    steps.append(HistoryStep(None, {path: head for path, head in uncommitted.items() if head != heads.get(path)}))
    return BaseHistory(baseline, steps)


def advance(heads: dict[str, Head], step: Mapping[str, Head | None]) -> None:
    """Apply a step's changes to `heads`."""
    for path, head in step.items():
        if head is None:
            heads.pop(path, None)
        else:
            heads[path] = head


def _read_disk(
    root: Path, paths: list[str], classifier: Classifier, staging: Staging
) -> tuple[dict[str, Head], dict[str, bool]]:
    """Each file's head, and for each file of several lines whether they end in CRLF."""
    reader = FileReader(str(root), classifier)
    heads, with_crlf = {}, {}
    for path in paths:
        reading, body = reader.read(path)
        if reading.outcome != "absent":
            heads[path] = reading.head or _SKIPPED
        if body is not None and reading.version:
            staging.put(reading.version.sha256, body)
            if reading.version.has_lines and b"\n" in body:
                with_crlf[path] = 2 * body.count(b"\r\n") > body.count(b"\n")
    return heads, with_crlf


class _Replay:
    """A branch's commits, applied one after another to the files of its merge base.

    A commit from before a merge was made on other files than those. Its own tree would seem to take back what the
    merge brought, so only its edits are applied, as a rebase would. An edit that conflicts waits for the merge commit.
    """

    def __init__(self, root: Path, branch: Branch) -> None:
        self._root = root
        self._branch = branch
        self.files = merge_base.files_of(root, branch.merge_base)
        self.merged: dict[str, bytes] = {}  # The contents that git has no object for, under made-up ids.

    def steps(self) -> Iterator[tuple[Commit, dict[str, Entry | None]]]:
        # A commit's ancestry has a bit for the merge base and one for each commit, its own among them.
        ancestry = {self._branch.merge_base: 1}
        for number, commit in enumerate(self._branch.commits, 1):
            ancestry[commit.id] = 1 << number
            for parent in commit.parents:
                ancestry[commit.id] |= ancestry.get(parent, 0)
            joins_all = len(commit.parents) > 1 and ancestry[commit.id].bit_count() == number + 1
            if joins_all:
                files = merge_base.files_of(self._root, commit.id)
                wanted = {path: files.get(path) for path in files.keys() | self.files.keys()}
            else:
                wanted = {path: self._edited(path, *sides) for path, sides in commit.files.items()}
            changed = {path: entry for path, entry in wanted.items() if entry != self.files.get(path)}
            for path, entry in changed.items():
                if entry is None:
                    del self.files[path]
                else:
                    self.files[path] = entry
            yield commit, changed

    def _edited(self, path: str, before: Entry | None, after: Entry | None) -> Entry | None:
        present = self.files.get(path)
        if present == before:
            return after
        if not (present and before and after) or present == after:
            return present
        bodies = [self._content(entry) for entry in (before, present, after)]
        if any(is_binary(body, whole=True) for body in bodies):
            return present
        try:
            mode = merge_values(before.mode, present.mode, after.mode, "changed its mode")
            body = merge_texts(bodies[0], bodies[1], bodies[2])
        except ConflictError as conflict:
            log.info("An edit of %r is left to the merge commit: it %s", path, conflict)
            return present
        made_up_id = f"merged {hashlib.sha256(body).hexdigest()}"
        self.merged[made_up_id] = body
        return Entry(mode, made_up_id)

    def _content(self, entry: Entry) -> bytes:
        if entry.object_id in self.merged:
            return self.merged[entry.object_id]
        return merge_base.content_of(self._root, entry.object_id)


class _Versions:
    """Turns git's entries into versions in the form that the work tree has, so that no conversion shows as a change."""

    def __init__(
        self,
        root: Path,
        classifier: Classifier,
        staging: Staging,
        on_disk: Mapping[str, Head],
        with_crlf: Mapping[str, bool],
        merged: Mapping[str, bytes],
    ) -> None:
        self._root = root
        self._classifier = classifier
        self._staging = staging
        self._on_disk = on_disk
        self._with_crlf = with_crlf
        self._mostly_crlf = 2 * sum(with_crlf.values()) > len(with_crlf)
        self._merged = merged
        self._work_tree = merge_base.read_work_tree(root)
        self._heads: dict[tuple[str, Entry], Head] = {}
        self._is_nested = cache(self._in_another_checkout)

    def is_ours(self, path: str) -> bool:
        """Whether the commits speak for a path. They do not inside a submodule, or outside a sparse checkout."""
        return path not in self._work_tree.left_out and not self._is_nested(parent_of(path))

    def head(self, path: str, entry: Entry) -> Head:
        return self._on_disk[path] if self._is_on_disk(path, entry) else self._heads[path, entry]

    def load(self, files: Iterable[tuple[str, Entry]]) -> None:
        """Read from git whichever of some files the disk does not have."""
        users: defaultdict[str, set[tuple[str, Entry]]] = defaultdict(set)
        for path, entry in files:
            if self.is_ours(path) and not self._is_on_disk(path, entry):
                users[entry.object_id].add((path, entry))
                self._heads[path, entry] = _SKIPPED
        conversions = merge_base.conversions(self._root, {path for path, _ in self._heads})
        sizes = merge_base.sizes_of(self._root, users.keys() - self._merged.keys())
        small = {name: size for name, size in sizes.items() if size <= self._classifier.max_track_bytes}
        for contents in (self._merged.items(), merge_base.contents_of(self._root, small)):
            for object_id, content in contents:
                for path, entry in users[object_id]:
                    self._heads[path, entry] = Head(self._version(path, entry, content, conversions[path]), None)

    def _is_on_disk(self, path: str, entry: Entry) -> bool:
        return path in self._on_disk and self._work_tree.unchanged.get(path) == entry

    def _in_another_checkout(self, folder: str) -> bool:
        return bool(folder) and (self._is_nested(parent_of(folder)) or Checkout.at(self._root / folder) is not None)

    def _version(self, path: str, entry: Entry, content: bytes, conversion: merge_base.Conversion) -> Version | None:
        present = self._on_disk.get(path, _SKIPPED).version
        if entry.mode == SYMLINK:
            version = self._classifier.version(path, content, SYMLINK, None)
            self._staging.put(version.sha256, content)
            return version
        mode = present.mode if present and present.mode != SYMLINK and not self._work_tree.keeps_modes else entry.mode
        permissions = present.permissions if present and present.mode == mode else None
        if target := merge_base.lfs_target(content):
            if present and present.sha256 == target[0]:
                return present._replace(mode=mode, permissions=permissions)
            is_tracked = target[1] <= self._classifier.max_track_bytes
            return Version(*target, mode, "opaque", "binary", permissions) if is_tracked else None
        if conversion.filtered and entry.object_id not in self._merged:
            content = merge_base.filtered_content_of(self._root, entry.object_id, path)
        # Git, too, leaves alone a file that it holds with carriage returns.
        is_convertible = conversion.line_endings and b"\r" not in content and not is_binary(content, whole=True)
        if is_convertible and self._with_crlf.get(path, self._mostly_crlf):
            content = content.replace(b"\n", b"\r\n")
        version = self._classifier.version(path, content, mode, permissions)
        if version.stored:
            self._staging.put(version.sha256, content)
        return version
