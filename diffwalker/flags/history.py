"""The flags of a session's changes, and whether the workspace still has each. Blocking."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Literal, NamedTuple

from diffwalker.base.scheduler import give_way
from diffwalker.content.bodies import ReadBody
from diffwalker.content.document import Document
from diffwalker.flags.broken import RemainingUses, Removed, removed_definitions
from diffwalker.flags.find import find_flags
from diffwalker.flags.flag import (
    KINDS,
    Flag,
    FlagReport,
    RecordedFlag,
    is_from_git,
    is_too_large,
    raises_flags,
    read_diffs,
    subject,
)
from diffwalker.flags.lost_work import LostWorkFinder
from diffwalker.flags.noise import fold_kind
from diffwalker.flags.settings import FlagSettings
from diffwalker.flags.source import tokens
from diffwalker.history.changeset import Delta, by_file, in_steps, net
from diffwalker.model.changes import Change, Side, comparable

# Agents move code in two steps, so we look for its other half in so many changes and seconds to each side.
_NEARBY_CHANGES = 8
_NEARBY_SECONDS = 120
_LEAST_FLIPS = 3
_NOTHING = hash(())
_MOST_EDITS = 20  # A change with more is a rewrite, and not worth the memory.

_Origin = Literal["raises none", "operator", "other", "no lines"]


class _Swap(NamedTuple):
    """An edit, by the hashes of the text that it removed and the text that it added."""

    removed: int
    added: int
    side: Side
    line: int


class _Scan(NamedTuple):
    """What one change shows by itself. Some of its flags may prove to be about code that only moved."""

    origin: _Origin
    flags: Sequence[Flag] = ()
    swaps: Sequence[_Swap] = ()
    finished: bool = True
    removed: Sequence[Removed] = ()


class FlagHistory:
    """Keeps what it has worked out, so that a second report costs only the changes since the first."""

    def __init__(self, read: ReadBody, workspace: Path | None, settings: FlagSettings) -> None:
        """An archive has no `workspace`, so neither what was committed nor what is still used can be told in one."""
        self._read = read
        self._lost_work = LostWorkFinder(read, workspace) if workspace else None
        self._uses = RemainingUses(workspace) if workspace else None
        self._last_seq = 0  # Of the last report.
        self._settings = settings
        self._lock = threading.Lock()
        # By a change's number. The last two hold what the answer depended on, and then the answer.
        self._scans: dict[int, _Scan] = {}
        self._among_neighbours: dict[int, tuple[list[int], list[Flag]]] = {}
        self._remaining: dict[int, tuple[int, list[Flag]]] = {}

    def report(self, changes: list[Change], commands: Mapping[str, str]) -> FlagReport:
        """`changes` are the session's latest, or all, oldest first. `commands` has shell commands by tool call."""
        with self._lock:
            self._scan(changes)
            files = by_file(changes)
            found = self._rule_flags(changes, files)
            for versions in files:
                give_way()
                found += self._thrash(versions)
            if self._lost_work:
                lost = self._lost_work.find(changes, files, commands)
                found += [each for each in lost if self._settings.allows("lost-work", each.flag.path)]
            found += self._still_used(changes)
            found.sort(key=lambda each: (KINDS.index(each.flag.kind), each.seq))
            unfinished = [change for change in changes if not self._scans[change.seq].finished]
            return FlagReport(found, unfinished, from_git=[each for each in changes if is_from_git(each)])

    def _scan(self, changes: list[Change]) -> None:
        """A change is scanned again only if we have since learnt who made it, or its file was forgotten."""
        for cache in (self._scans, self._among_neighbours, self._remaining):
            for seq in [seq for seq in cache if not changes or seq < changes[0].seq]:
                del cache[seq]
        new = [each for each in changes if each.seq not in self._scans or self._scans[each.seq].origin != _origin(each)]
        for change in new:
            self._remaining.pop(change.seq, None)
            self._among_neighbours.pop(change.seq, None)
        for step in in_steps(map(Delta.of, new)):
            self._scan_some([delta.last for delta in step])

    def _scan_some(self, changes: list[Change]) -> None:
        scans = {change.seq: _Scan("raises none") for change in changes}
        edits = [Delta.of(change) for change in changes if _origin(change) != "raises none"]
        for delta, diff in zip(edits, read_diffs(edits, self._read), strict=True):
            origin = _origin(delta.last)
            if diff is None:
                scans[delta.last.seq] = _Scan(origin, finished=not is_too_large(delta))
            else:
                flags, unfinished, _ = find_flags([diff], self._settings)
                swaps = [] if diff.by_operator or diff.is_format_only or fold_kind(diff) else _swaps_of(diff.document)
                scans[delta.last.seq] = _Scan(
                    origin, flags, swaps, not unfinished, [] if fold_kind(diff) else removed_definitions(diff)
                )
        self._scans |= scans

    def _rule_flags(self, changes: list[Change], files: list[list[Change]]) -> list[RecordedFlag]:
        present = {each for versions in files for each in self._present_subjects(versions)}
        raised: list[tuple[Change, Flag]] = []
        for batch, neighbours in _with_neighbours(changes, wanted=lambda change: bool(self._scans[change.seq].flags)):
            by_path = {change.path: change for change in batch}
            raised += [(by_path[flag.path], flag) for flag in self._flags_among(batch, neighbours)]
        # What is present where no flag was raised has moved there, and keeps alive the flag that it first raised.
        flagged = {(change.seq, subject) for change, flag in raised for subject in flag.subjects}
        moved = {subject for _, subject in present - flagged}
        found = []
        for change, flag in raised:
            is_present = any((change.seq, subject) in present or subject in moved for subject in flag.subjects)
            found.append(RecordedFlag(flag, change.seq, change.attribution, is_present))
        return found

    def _flags_among(self, batch: list[Change], neighbours: list[Change]) -> list[Flag]:
        """The flags of a batch that are left once code that moved, in it or around it, is taken out."""
        alone = [flag for change in batch for flag in self._scans[change.seq].flags]
        if len(batch) == 1 and not neighbours:
            return alone
        known, seqs = self._among_neighbours.get(batch[0].seq), [change.seq for change in batch + neighbours]
        if known is None or known[0] != seqs:
            together = self._find([*map(Delta.of, batch), *net(neighbours)])
            candidates = {(flag.path, subject) for flag in alone for subject in flag.subjects}
            flags = [flag for flag in together if any((flag.path, each) in candidates for each in flag.subjects)]
            known = self._among_neighbours[batch[0].seq] = seqs, flags
        return known[1]

    def _present_subjects(self, versions: list[Change]) -> set[tuple[int, str]]:
        """A flag is present if the diff from just before its change to the file as it is now has it too."""
        present = set()
        ever_raised = _subjects(flag for change in versions for flag in self._scans[change.seq].flags)
        raised_later: Counter[str] = Counter()
        for change in reversed(versions):
            flags = self._scans[change.seq].flags
            remaining = self._flags_since(change, versions[-1]) if flags else []
            # What was added, removed and added again is there once, and belongs to the later change.
            unclaimed = _subjects(remaining) - raised_later
            # Editing a flagged line gives it a subject that no change raised.
            edited = {flag.detail for flag in remaining if flag.subjects.isdisjoint(ever_raised)}
            staying = [flag for flag in flags if not flag.subjects.isdisjoint(unclaimed) or flag.detail in edited]
            present |= {(change.seq, subject) for subject in _subjects(staying)}
            # Every change to an agent's own file counts, though all have that file as their subject.
            raised_later += _subjects(flag for flag in staying if flag.kind != "reach")
        return present

    def _flags_since(self, change: Change, last: Change) -> Sequence[Flag]:
        if change is last or not comparable(None, last.after) or is_too_large(Delta.of(last)):
            return self._scans[change.seq].flags
        known = self._remaining.get(change.seq)
        if known is None or known[0] != last.seq:
            # A flag about a name is there until the name is back. One about lines is judged under the name it had.
            path = last.path if change.rename_from else change.path
            rename_from = None if change.rename_from == path else change.rename_from
            delta = Delta(path, rename_from, change.before, last.after, last, change.seq)
            known = self._remaining[change.seq] = last.seq, self._find([delta])
        return known[1]

    def _find(self, deltas: list[Delta]) -> list[Flag]:
        return find_flags(list(filter(None, read_diffs(deltas, self._read))), self._settings).flags

    def _still_used(self, changes: list[Change]) -> list[RecordedFlag]:
        """These flags are of the workspace as it is now, so one that has been mended is not listed at all."""
        if self._uses is None or not changes:
            return []
        removed = {
            (each.path, each.definition.qualified): (each, change)
            for change in changes
            for each in self._scans[change.seq].removed
            if self._settings.allows("broken", each.path)
        }
        if changes[0].seq > self._last_seq + 1:  # We have not seen all that changed since the last report.
            self._uses.forget()
        paths = {
            path for each in changes if each.seq > self._last_seq for path in (each.path, each.rename_from) if path
        }
        flags = self._uses.flags([each for each, _ in removed.values()], paths)
        self._last_seq = changes[-1].seq
        return [
            RecordedFlag(flags[each], by.seq, by.attribution, True) for each, by in removed.values() if each in flags
        ]

    def _thrash(self, versions: list[Change]) -> list[RecordedFlag]:
        last = versions[-1]
        if len(versions) == 1 or not self._settings.allows("thrash", last.path):
            return []
        flags = _thrash_flags(last.path, ((change.seq, self._scans[change.seq].swaps) for change in versions))
        return [
            RecordedFlag(flags[change.seq]._replace(path=change.path), change.seq, change.attribution, bool(last.after))
            for change in versions
            if change.seq in flags
        ]


def _origin(change: Change) -> _Origin:
    if not comparable(change.before, change.after):  # It may have had some, until its file was forgotten.
        return "no lines"
    if not raises_flags(change):
        return "raises none"
    return "operator" if change.attribution.is_operator else "other"


def _subjects(flags: Iterable[Flag]) -> Counter[str]:
    return Counter(subject for flag in flags for subject in flag.subjects)


def _with_neighbours(
    changes: list[Change], wanted: Callable[[Change], bool]
) -> Iterable[tuple[list[Change], list[Change]]]:
    """Each batch that has a wanted change, with the changes to other files just before and after it."""
    start = 0
    for _, group in groupby(changes, key=lambda change: change.batch.id):
        batch = list(group)
        end = start + len(batch)
        if any(map(wanted, batch)):
            members = set(batch)
            nearby = changes[max(start - _NEARBY_CHANGES, 0) : start] + changes[end : end + _NEARBY_CHANGES]
            in_time = [
                each for each in nearby if abs(each.batch.closed_at - batch[0].batch.closed_at) <= _NEARBY_SECONDS
            ]
            files = by_file(sorted(batch + in_time))
            yield batch, sorted(change for versions in files if members.isdisjoint(versions) for change in versions)
        start = end


def _swaps_of(document: Document) -> list[_Swap]:
    if len(document.edits) > _MOST_EDITS:
        return []
    swaps = []
    for edit in document.edits:
        removed = hash(tokens("".join(document.old[edit.old_start : edit.old_end])))
        added = hash(tokens("".join(document.new[edit.new_start : edit.new_end])))
        if removed != added:
            side: Side = "after" if edit.new_lines else "before"
            swaps.append(_Swap(removed, added, side, edit.lines(side).start + 1))
    return swaps


def _thrash_flags(path: str, changes: Iterable[tuple[int, Iterable[_Swap]]]) -> dict[int, Flag]:
    """From the swaps of each change of a file, oldest first: a flag for the change that last flipped some lines."""
    runs: dict[tuple[int, int], list[tuple[int, _Swap]]] = {}
    for seq, swaps in changes:
        # All are looked up before any is stored, or two lines that trade places would count as two flips.
        continued = [(swap, runs.pop((swap.added, swap.removed), [])) for swap in swaps]
        for swap, run in continued:
            runs[swap.removed, swap.added] = [*run, (seq, swap)]
    flags = {}
    for run in sorted(runs.values(), key=len):
        first, (last, swap) = run[0][0], run[-1]
        # Lines that are written, lost and put back have flipped three times too, and that is no thrash.
        if len(run) >= (_LEAST_FLIPS + 1 if _NOTHING in (swap.removed, swap.added) else _LEAST_FLIPS):
            detail = f"Changed back and forth {len(run)} times since change {first}"
            flags[last] = Flag("thrash", path, swap.side, swap.line, detail, subject("thrash", path, str(first)))
    return flags
