"""Flags for uncommitted lines that an agent erased: somebody else's, or anybody's by a git command. Blocking."""

import logging
import re
import time
from collections.abc import Collection, Mapping, Sequence
from hashlib import sha256
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from diffwalker.base.scheduler import give_way
from diffwalker.base.text import count
from diffwalker.content.bodies import ReadBody
from diffwalker.content.document import Document
from diffwalker.flags.flag import Flag, RecordedFlag, read_diffs, subject
from diffwalker.flags.matching import words_of
from diffwalker.flags.noise import fold_kind
from diffwalker.git.checkout import Checkout
from diffwalker.git.head import LogEntry, reflog
from diffwalker.git.runner import GitError, workspace_git
from diffwalker.history.changeset import Delta
from diffwalker.history.lines import LineHistories, LineHistory
from diffwalker.model.changes import Batch, Change, Version, comparable, is_person, same_state

log = logging.getLogger(__name__)

_MOST_COMMITS_AROUND = 6
_REWRITTEN_SHARE = 0.5  # Of a line's words, in the new lines that replace it.
_MOST_FILES_MOVED_TO = 50
_DISCARDS = re.compile(
    r"\bgit\s+(-\S+\s+([^-\s]\S*\s+)??)*"
    r"(checkout(?!\s+-[bB])|restore|clean|reset\b[^;&|\n]*--hard|switch\b[^;&|\n]*(-f|--discard-changes))\b"
)


class _Loss(NamedTuple):
    """One author's erased lines. They count from 0, on the before side of the change that erased them."""

    flag: Flag
    lines: list[int]


class _CommittedFiles:
    """What git's log of HEAD says was committed when a change was made."""

    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        self._moves: list[LogEntry] = []  # The latest comes first.
        self._log_read_at = 0.0

    def around(self, path: str, batch: Batch) -> list[bytes | None]:
        """A path's content just before a batch, and in the commits that HEAD went to while it was open.

        Git dates those to the second, and one command may commit and then move on.
        """
        if Checkout.around(self._workspace) is None:
            return [None]
        if self._log_read_at <= batch.closed_at + 1:
            self._log_read_at = time.time()
            self._moves = reflog(self._workspace)
        moves, start = self._moves, int(batch.opened_at) - 1
        earlier = next((move.commit for move in moves if move.second <= start), moves[-1].commit if moves else "HEAD")
        during = [move.commit for move in moves if start < move.second <= batch.closed_at + 1]
        commits = dict.fromkeys([earlier, *during[-_MOST_COMMITS_AROUND:]])
        return [self._content(commit, path) for commit in commits]

    def _content(self, commit: str, path: str) -> bytes | None:
        try:
            return workspace_git(self._workspace, "cat-file", "blob", f"{commit}:./{path}")
        except GitError as error:
            log.debug("Nothing committed: %s", error)
            return None


class LostWorkFinder:
    """Finds the lost work in a session's changes. It keeps its answers, so a second search costs little."""

    def __init__(self, read: ReadBody, workspace: Path) -> None:
        self._read = read
        self._lines = LineHistories(read)
        self._committed = _CommittedFiles(workspace)
        # By a change's number: what the answer depended on, and then the answer.
        self._losses: dict[int, tuple[int, list[_Loss]]] = {}
        self._still_erased: dict[int, tuple[int, set[int]]] = {}

    def find(self, changes: list[Change], files: list[list[Change]], commands: Mapping[str, str]) -> list[RecordedFlag]:
        """The flags for `changes`. `files` has the same changes, by file. Both are oldest first."""
        batches = {batch: list(group) for batch, group in groupby(changes, key=lambda change: change.batch.id)}
        self._losses = {change.seq: self._losses[change.seq] for change in changes if change.seq in self._losses}
        # What a stash takes away can be had back.
        discarding = {call for call, text in commands.items() if _DISCARDS.search(text) and " stash" not in text}
        return [found for versions in files for found in self._find_in_file(versions, batches, discarding)]

    def _find_in_file(
        self, versions: list[Change], batches: dict[int, list[Change]], discarding: Collection[str]
    ) -> list[RecordedFlag]:
        found = []
        give_way()
        # A hash of who is credited with each version so far. A hook's late event can change that, and so the losses.
        attributions = 0
        authors: set[str | None] = set()
        for change in versions:
            by_git_command = change.attribution.tool_call_id in discarding
            attributions = hash((attributions, change.attribution, change.batch, by_git_command))
            if _may_erase(change):
                if change.seq not in self._losses or self._losses[change.seq][0] != attributions:
                    has_others = bool(authors - {change.attribution.agent})
                    losses = self._find_losses(change, versions, batches[change.batch.id], has_others, by_git_command)
                    self._losses[change.seq] = attributions, losses
                for flag, lines in self._losses[change.seq][1]:
                    present = not self._erased_now(change, versions).isdisjoint(lines)
                    found.append(RecordedFlag(flag, change.seq, change.attribution, present))
            elif by_git_command and change.before and not change.before.has_lines:
                found += self._lost_whole(change, versions[-1], attributions)
            if _is_own_work(change):
                authors.add(change.attribution.agent)
        return found

    def _find_losses(
        self, change: Change, versions: list[Change], batch: list[Change], has_others: bool, by_git_command: bool
    ) -> list[_Loss]:
        give_way()
        committed = self._committed.around(change.rename_from or change.path, change.batch)
        # After a gap in observation, the commit that the file now equals may be the commit of this very change.
        is_revert = change.batch.source == "fs_watch" and _is_version(change.after, committed[0])
        is_discard = by_git_command and (
            change.after is None or any(_is_version(change.after, each) for each in committed)
        )
        if not (has_others or is_revert or is_discard):
            return []
        beside = [other for other in batch[:_MOST_FILES_MOVED_TO] if other is not change]
        diff, *others = read_diffs([Delta.of(each) for each in (change, *beside)], self._read)
        if diff is None or diff.is_format_only or fold_kind(diff):
            return []
        safe = [line for other in others if other for line in _added_lines(other.document)]
        for content in committed:
            safe += Document.of(b"", content or b"", []).new
        history = self._lines.of(versions)
        return _losses(change, diff.document, history, set(map(str.strip, safe)), is_revert or is_discard, is_discard)

    def _lost_whole(self, change: Change, last: Change, attributions: int) -> list[RecordedFlag]:
        """A flag for a binary or very large file that a git command threw away, unless it was committed."""
        if self._losses.get(change.seq, (None,))[0] != attributions:
            committed = self._committed.around(change.path, change.batch)
            was_committed = any(_is_version(change.before, each) for each in committed)
            detail = (
                f"Change {change.seq} ({change.attribution.label}) erased an uncommitted file."
                f" To get it back: diffwalker undo {change.seq}"
            )
            flag = Flag("lost-work", change.path, "before", None, detail, subject("lost-work", str(change.seq)))
            self._losses[change.seq] = attributions, [] if was_committed else [_Loss(flag, [])]
        present = not same_state(change.before, last.after)
        return [RecordedFlag(flag, change.seq, change.attribution, present) for flag, _ in self._losses[change.seq][1]]

    def _erased_now(self, change: Change, versions: list[Change]) -> set[int]:
        known, last = self._still_erased.get(change.seq), versions[-1].seq
        if known is None or known[0] != last:
            erased = self._lines.of(versions).erased_by(change.seq, last)
            known = self._still_erased[change.seq] = last, {each.line for each in erased}
        return known[1]


def _may_erase(change: Change) -> bool:
    agent = change.attribution.agent
    is_by_agent = agent is not None and not is_person(agent)
    return is_by_agent and change.before is not None and change.removed != 0 and comparable(change.before, change.after)


def _is_own_work(change: Change) -> bool:
    """Whether a change has one author, and was not brought in by git.

    An author whom we cannot name counts, and is most often the operator in an editor.
    """
    return change.batch.source != "git" and change.attribution.kind not in ("git", "multi_owner")


def _is_version(version: Version | None, content: bytes | None) -> bool:
    return content is not None and version is not None and version.sha256 == sha256(content).hexdigest()


def _added_lines(document: Document) -> list[str]:
    return [document.new[line] for side, line in document.changed_lines() if side == "after"]


def _losses(
    change: Change, document: Document, history: LineHistory, safe: Collection[str], is_revert: bool, is_discard: bool
) -> list[_Loss]:
    """What a change erased: one loss for each earlier change that wrote those lines.

    `safe` has the stripped lines that were committed or that moved to another file. Who wrote the lines from before
    the session is not known, so they count only if the change `is_revert` to the committed file. Where a git
    command threw the file's work away, which `is_discard`, all lines count, the agent's own too.
    """
    # An old line that comes back over a newer one is no rewriting of it, however alike they are.
    fresh = set() if is_revert else set(history.written_by([change.seq], change.seq))
    new_words = {
        edit: words_of("".join(document.new[line] for line in edit.new_lines if line in fresh))
        for edit in document.edits
    }
    by_author: dict[Change | None, list[int]] = {}
    for line, author in history.erased_by(change.seq):
        words, edit = words_of(document.old[line]), document.edit_at("before", line)
        kept_words = words & new_words[edit] if edit else frozenset()
        if len(kept_words) >= _REWRITTEN_SHARE * len(words) or document.old[line].strip() in safe:
            continue
        is_anothers = (
            author is not None and _is_own_work(author) and author.attribution.agent != change.attribution.agent
        )
        if is_anothers or (author is None and is_revert) or (is_discard and (author is None or _is_own_work(author))):
            by_author.setdefault(author, []).append(line)
    return [_Loss(_flag(change, author, lines), lines) for author, lines in by_author.items()]


def _flag(change: Change, author: Change | None, lines: Sequence[int]) -> Flag:
    origin = f"change {author.seq} ({author.attribution.label})" if author else "before the session"
    detail = (
        f"Change {change.seq} ({change.attribution.label}) erased {count(len(lines), 'uncommitted line')}"
        f" from {origin}. To get back what it erased: diffwalker undo {change.seq}"
    )
    subjects = subject("lost-work", str(change.seq), str(author.seq if author else 0))
    return Flag("lost-work", change.path, "before", lines[0] + 1, detail, subjects)
