"""Telling what git brought in from what somebody wrote. Blocking.

Each move of HEAD gives the files that it changed a step, from one entry of a commit to another. A file's new state is
git's if such steps lead to its very content. Git moves HEAD only after it has written the files, so a step can also
explain a row that is journaled already.
"""

import hashlib
import logging
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from diffwalker.base.errors import WalkError
from diffwalker.files.classify import Classifier
from diffwalker.git import merge_base
from diffwalker.git.head import HeadLog, IndexState, Move, committed_files
from diffwalker.git.merge_base import Entry
from diffwalker.model.changes import SYMLINK, Change, Version
from diffwalker.store.blob_writer import Staging
from diffwalker.store.blobs import Blobs

log = logging.getLogger(__name__)

_HEAD_FOLLOWS_SECONDS = 5.0
_KEEP_SECONDS = 120.0  # Steps that no state has used by then changed no file.
_MERGE_SECONDS = 1.0  # How soon after its files git notes the result of a merge.


class GitActivity(NamedTuple):
    """What git had done by the close of a batch whose first write `began_at` some time."""

    began_at: float
    index_state: IndexState
    head_move: str | None

    @property
    def was_at_work(self) -> bool:
        return self.index_state.locked or self.index_state.written_at >= self.began_at


class Transition(NamedTuple):
    """How a file changed between `since` and its reading at `read_at`."""

    before: Version | None
    after: Version | None
    since: float
    read_at: float


class Stage(NamedTuple):
    """A version that a file had reached by the time `at`, and in how many of git's writes. Without any, not git's."""

    version: Version | None
    git_writes: int
    at: float


class LateNews(NamedTuple):
    """What became known of journaled rows: moves by the last change of their batch, and the changes that are git's."""

    moves: dict[int, str]
    by_git: set[int]


class _Step(NamedTuple):
    old: Entry | None
    new: Entry | None
    move: Move


class GitChanges:
    """What git has lately done to a workspace's files. Any thread may use it."""

    def __init__(self, root: Path, classifier: Classifier, blobs: Blobs) -> None:
        self._root = root
        self._classifier = classifier
        self._blobs = blobs
        self._log = HeadLog(root)
        self._lock = threading.Lock()  # Over the log.
        self._moves: list[Move] = []
        self._steps: defaultdict[str, list[_Step]] = defaultdict(list)
        self._moved_at = 0.0  # By the monotonic clock, like the next.
        self._give_up_at = 0.0
        # What was journaled while git was still at work: batches by their last change, and rows by path.
        self._unnamed: dict[int, GitActivity] = {}
        self._unexplained: dict[str, tuple[int, Change]] = {}

    @property
    def is_waiting(self) -> bool:
        """Whether a row may still turn out to be git's."""
        return bool(self._unnamed or self._unexplained)

    def look(self, since: float = 0.0) -> None:
        """Learn what git has done. The first look goes back to `since`."""
        with self._lock:
            moves = self._log.news(since)
            if time.monotonic() > self._moved_at + _KEEP_SECONDS:
                self._moves, self._steps = [], defaultdict(list)
            for move in moves:
                self._moves.append(move)
                self._moved_at = time.monotonic()
                try:
                    files = merge_base.changed_between(self._root, move.old, move.new) if move.old and move.new else {}
                except WalkError as error:
                    log.warning("Cannot tell which files git changed: %s", error.cause)
                    continue
                for path, (old, new) in files.items():
                    self._steps[path].append(_Step(old, new, move))

    def has_steps(self, path: str) -> bool:
        """This one does not block."""
        return bool(self._steps.get(path))

    def activity(self, began_at: float) -> GitActivity:
        """As of the last look."""
        recent = [move for move in self._moves if move.at >= began_at and move.words]
        return GitActivity(began_at, self._log.index_state(), recent[-1].words if recent else None)

    def stages(self, transitions: Mapping[str, Transition], staging: Mapping[str, Staging]) -> dict[str, list[Stage]]:
        """For each file that git had a part in, the versions on its way to `after`. Their bodies go to `staging`.

        `edit; git commit; git rebase` can be over before a file is read, and one row would mix both kinds of content.
        """
        steps = {path: list(self._steps.get(path, ())) for path in transitions}
        try:
            contents = _Contents(self._root, self._classifier, _entries(steps))
            return {
                path: self._stages(path, transition, steps[path], contents, staging[path])
                for path, transition in transitions.items()
            }
        except WalkError as error:
            log.warning("Cannot compare files with git's commits: %s", error.cause)
            return {}

    def reverted(self, rows: Sequence[Change], since: float) -> set[str]:
        """The paths of the rows that put a file back as HEAD has it. After a commit, any edit would look so."""
        files = committed_files(self._root) or {}
        self.look()
        if self._has_committed(since):
            return set()
        entries = {row.path: Entry(*files[row.path]) if row.path in files else None for row in rows}
        try:
            contents = _Contents(self._root, self._classifier, entries.items())
            return {row.path for row in rows if contents.is_entry(row.after, entries[row.path])}
        except WalkError as error:
            log.warning("Cannot compare files with git's commits: %s", error.cause)
            return set()

    def expect(self, last_seq: int, rows: Sequence[Change], git: GitActivity) -> None:
        """Note a batch that was journaled, in case git is not done. This one does not block."""
        for seq, row in enumerate(rows, last_seq - len(rows) + 1):
            if git.was_at_work and not row.attribution.is_git:
                self._unexplained[row.path] = (seq, row)
            else:
                self._unexplained.pop(row.path, None)
        if git.was_at_work:
            self._give_up_at = time.monotonic() + _HEAD_FOLLOWS_SECONDS
            if git.head_move is None:
                self._unnamed[last_seq] = git

    def late_news(self) -> LateNews:
        if not self.is_waiting:
            return LateNews({}, set())
        self.look()
        unnamed, index = dict(self._unnamed), self._log.index_state()
        if index.locked:
            self._give_up_at = time.monotonic() + _HEAD_FOLLOWS_SECONDS
        is_over = time.monotonic() > self._give_up_at
        moves = {}
        for seq, git in {} if index.locked else unnamed.items():
            # An index that was finished then and has been written again belonged to another command, such as `git add`.
            is_same_command = git.index_state.locked or git.index_state == index
            if is_same_command and (words := self.activity(git.began_at).head_move):
                moves[seq] = words
            if seq in moves or is_over or not is_same_command:
                del self._unnamed[seq]
        by_git = self._explain_late()
        if is_over:
            self._unexplained = {}
        return LateNews(moves, by_git)

    def _explain_late(self) -> set[int]:
        due = {path: found for path, found in dict(self._unexplained).items() if self.has_steps(path)}
        steps = {name: list(self._steps.get(name, ())) for _, row in due.values() for name in _sides(row)}
        explained = set()
        try:
            contents = _Contents(self._root, self._classifier, _entries(steps))
            for path, (seq, row) in due.items():
                self._unexplained.pop(path, None)
                runs = {name: contents.run(steps[name], *sides) for name, sides in _sides(row).items()}
                if all(runs.values()) and not _was_only_staged(row, runs[path][0].move):
                    explained.add(seq)
                    for name, run in runs.items():
                        self._use(name, run)
        except WalkError as error:
            log.warning("Cannot compare files with git's commits: %s", error.cause)
        return explained

    def _stages(
        self, path: str, transition: Transition, known: list[_Step], contents: "_Contents", staging: Staging
    ) -> list[Stage]:
        before, after, since, read_at = transition
        steps = [step for step in known if step.move.at >= since]
        passed = sum(step.move.at <= read_at for step in steps)
        # Those that ended with the version that we have recorded were of use already.
        used = max((end for end in range(1, passed + 1) if contents.leads_to(steps[end - 1], before)), default=0)
        ends = [end for end in range(used + 1, len(steps) + 1) if contents.leads_to(steps[end - 1], after)]
        end = max((end for end in ends if end <= passed), default=ends[0] if ends else passed)
        self._use(path, [step for step in known if step not in steps[end:]])
        taken = [
            step
            for index, step in enumerate(steps[used:end], used + 1)
            if index in ends or not step.move.may_keep_files
        ]
        runs = _runs(step for step in taken if not self._hides_a_save(step, transition))
        stages: list[Stage] = []
        for run in runs:
            version = stages[-1].version if stages else before
            # Work that `--autostash` put aside and back is in both versions, and was not thrown away.
            keeps_work = run[-1].move.is_merge_result and not self._has_committed(since)
            if not keeps_work and not contents.is_entry(version, run[0].old):
                stages.append(Stage(contents.version(path, run[0].old, before, staging), 0, run[0].move.at))
            is_last = run is runs[-1] and contents.leads_to(run[-1], after)
            version = after if is_last else contents.version(path, run[-1].new, after, staging)
            stages.append(Stage(version, len(run), run[-1].move.at))
        return stages

    def _hides_a_save(self, step: _Step, transition: Transition) -> bool:
        """Whether a stash that came back may hold lines that were saved, and put aside, before we had read them."""
        move, before = step.move, transition.before
        was_put_aside = any(each.words and transition.since <= each.at <= move.at for each in self._moves)
        if not (move.is_merge_result and was_put_aside and step.new) or move.is_unfinished:
            return False
        known = self._blobs.read(before).splitlines() if before and before.stored else []
        known += merge_base.content_of(self._root, step.old.object_id).splitlines() if step.old else []
        return bool(Counter(merge_base.content_of(self._root, step.new.object_id).splitlines()) - Counter(known))

    def _has_committed(self, since: float) -> bool:
        return any(move.is_commit and move.at >= since for move in self._moves)

    def _use(self, path: str, steps: Collection[_Step]) -> None:
        with self._lock:
            if left := [step for step in self._steps.pop(path, ()) if step not in steps]:
                self._steps[path] = left


def _runs(steps: Iterable[_Step]) -> list[list[_Step]]:
    """The steps, split where something else changed the file in between. A merge is told twice if it is committed."""
    runs: list[list[_Step]] = []
    for step in steps:
        if runs and runs[-1][-1].new in (step.old, step.new):
            runs[-1].append(step)
        else:
            runs.append([step])
    return runs


def _entries(steps: Mapping[str, Sequence[_Step]]) -> list[tuple[str, Entry | None]]:
    return [(path, entry) for path, each in steps.items() for step in each for entry in (step.old, step.new)]


def _sides(row: Change) -> dict[str, tuple[Version | None, Version | None]]:
    if row.rename_from:
        return {row.path: (None, row.after), row.rename_from: (row.before, None)}
    return {row.path: (row.before, row.after)}


def _was_only_staged(row: Change, move: Move) -> bool:
    """The result of a merge also holds whatever had been staged before it."""
    return move.is_merge_result and move.at > row.batch.closed_at + _MERGE_SECONDS


class _Contents:
    """Compares versions with some of git's entries, through whatever git does to a file that it checks out."""

    def __init__(self, root: Path, classifier: Classifier, files: Iterable[tuple[str, Entry | None]]) -> None:
        self._root = root
        self._classifier = classifier
        wanted = {(path, entry.object_id) for path, entry in files if entry}
        self._hashes: defaultdict[str, set[str]] = defaultdict(set)
        if not wanted:
            return
        sizes = merge_base.sizes_of(root, {object_id for _, object_id in wanted})
        sizes = {name: size for name, size in sizes.items() if size <= classifier.max_track_bytes}
        conversions = merge_base.conversions(root, {path for path, _ in wanted})
        with_crlf = {object_id for path, object_id in wanted if conversions[path].line_endings}
        for object_id, content in merge_base.contents_of(root, sizes):
            self._hashes[object_id].add(_sha256(content))
            if object_id in with_crlf:
                self._hashes[object_id].add(_sha256(content.replace(b"\n", b"\r\n")))
            if target := merge_base.lfs_target(content):
                self._hashes[object_id].add(target[0])
        for path, object_id in wanted:
            if conversions[path].filtered and object_id in sizes:
                self._hashes[object_id].add(_sha256(merge_base.filtered_content_of(root, object_id, path)))

    def is_entry(self, version: Version | None, entry: Entry | None) -> bool:
        if version is None or entry is None:
            return version is None and entry is None
        return version.sha256 in self._hashes[entry.object_id]

    def leads_to(self, step: _Step, version: Version | None) -> bool:
        # Git may have been told to ignore the executable bit, so it counts only where nothing else differs.
        if version and step.old and step.new and step.old.object_id == step.new.object_id:
            return self.is_entry(version, step.new) and version.mode == step.new.mode
        return self.is_entry(version, step.new)

    def run(self, steps: list[_Step], before: Version | None, after: Version | None) -> list[_Step]:
        """The first of the steps, if they lead from one version to the other."""
        run = _runs(steps)[0] if steps and self.is_entry(before, steps[0].old) else []
        return next((run[:end] for end in range(1, len(run) + 1) if self.leads_to(run[end - 1], after)), [])

    def version(self, path: str, entry: Entry | None, like: Version | None, staging: Staging) -> Version | None:
        """An entry as it stood in the work tree."""
        if entry is None:
            return None
        if entry.mode == SYMLINK:
            content = merge_base.content_of(self._root, entry.object_id)
        else:
            content = merge_base.filtered_content_of(self._root, entry.object_id, path)
        permissions = like.permissions if like and like.mode == entry.mode else None
        version = self._classifier.version(path, content, entry.mode, permissions)
        if version.stored:
            staging.put(version.sha256, content, like)
        return version


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
