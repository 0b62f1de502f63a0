"""The flags and the noise that have been found so far, arranged for a screen or a page to look up. Pure."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from diffwalker.flags.flag import Flag, FlagReport, RecordedFlag, is_formatting_change
from diffwalker.history.changeset import Delta
from diffwalker.model.changes import NOBODY, Side, Version
from diffwalker.model.notes import Mark

if TYPE_CHECKING:
    from diffwalker.flags.noise import Fold, MoveEnd
    from diffwalker.flags.triage import Triage

_MOST_KEPT = 3000  # Diffs, in all the groups that are remembered.

_Key = tuple[str, Version | None, Version | None]
ListedFlag = tuple[Delta | None, RecordedFlag]


class Moved(NamedTuple):
    """Lines of one side of a diff that moved, and the other end of that move."""

    side: Side
    here: "MoveEnd"
    there: "MoveEnd"


@dataclass
class FileTriage:
    """What was found in one delta, by the lines of its own diff."""

    flags: list[Flag] = field(default_factory=list)
    moves: list[Moved] = field(default_factory=list)
    fold: "Fold | None" = None
    same_edit: tuple[str, ...] = ()  # The paths of all the files that have its edit.
    finished: bool = True


class Finding(NamedTuple):
    """What is known of one diff. `fold` says why it need not be read."""

    flags: Sequence[Flag] = ()
    fold: str | None = None
    moves: Sequence[Moved] = ()


class FlagIndex:
    """The feed's rows show the flags that their changes raised. A changeset's files show those of their own diffs."""

    def __init__(self) -> None:
        self.recorded: Sequence[RecordedFlag] = ()
        self.since = 0  # The changes up to and with this one were not searched.
        self.unfinished: set[int] = set()
        self.open: list[RecordedFlag] = []  # Present and not dismissed, the most urgent first.
        self.files_left_out = 0  # Of the changeset that was asked for last, for its size.
        self._marks: Mapping[str, Mark] = {}
        self._by_seq: dict[int | None, list[RecordedFlag]] = {}
        self._by_path: dict[str, list[RecordedFlag]] = {}
        self._from_git: dict[str, list[int]] = {}
        self._groups: list[dict[_Key, FileTriage]] = []  # The one wanted last comes last.
        self._files: dict[_Key, FileTriage] = {}

    def set_report(self, report: FlagReport) -> None:
        self.recorded, self.since = report.flags, report.since
        self.unfinished = {change.seq for change in report.unfinished}
        self._by_seq, self._by_path, self._from_git = {}, {}, {}
        for each in report.flags:
            self._by_seq.setdefault(each.seq, []).append(each)
            self._by_path.setdefault(each.flag.path, []).append(each)
        for change in report.from_git:
            self._from_git.setdefault(change.path, []).append(change.seq)
        self.set_marks(self._marks)

    def set_marks(self, marks: Mapping[str, Mark]) -> None:
        self._marks = marks
        self.open = [each for each in self.recorded if self.is_open(each)]

    def set_triage(self, deltas: Sequence[Delta], triage: "Triage") -> None:
        """What was found in the diffs of one batch or one changeset. The oldest such groups are forgotten."""
        found = {delta.path: FileTriage(fold=triage.noise.folds.get(delta.path)) for delta in deltas}
        for flag in triage.flags:
            found[flag.path].flags.append(flag)
        for path in triage.unfinished:
            found[path].finished = False
        for old, new in triage.noise.moves:
            found[old.path].moves.append(Moved("before", old, new))
            found[new.path].moves.append(Moved("after", new, old))
        for paths in map(tuple, triage.noise.repeats):
            for path in paths:
                found[path].same_edit = paths
        self._put_last({_key(delta): found[delta.path] for delta in deltas})

    def recall(self, deltas: Iterable[Delta]) -> bool:
        """Go back to what was found in a group that had all these diffs. Returns whether there was one.

        So marking one end of a move as reviewed does not turn the other end into a removal, or into new code.
        """
        keys = set(map(_key, deltas))
        group = next((group for group in reversed(self._groups) if keys <= group.keys()), None)
        if group is not None and any(self._files[key] is not group[key] for key in keys):
            self._put_last(group)
        return group is not None

    def _put_last(self, group: dict[_Key, FileTriage]) -> None:
        self._groups = [*(each for each in self._groups if each is not group), group]
        while sum(map(len, self._groups)) > _MOST_KEPT and len(self._groups) > 2:
            del self._groups[0]
        self._files = {key: found for each in self._groups for key, found in each.items()}

    def is_dismissed(self, flag: Flag) -> bool:
        return flag.is_dismissed(self._marks.get(flag.path))

    def is_open(self, recorded: RecordedFlag) -> bool:
        return recorded.present and not self.is_dismissed(recorded.flag)

    def triage_of(self, delta: Delta) -> FileTriage | None:
        return self._files.get(_key(delta))

    def is_format_only(self, delta: Delta) -> bool:
        triage = self.triage_of(delta)
        return is_formatting_change(delta) or bool(triage and triage.fold and triage.fold.kind == "formatting")

    def of_change(self, seq: int) -> Sequence[RecordedFlag]:
        return self._by_seq.get(seq, ())

    def of_net(self, delta: Delta) -> list[RecordedFlag]:
        """The flags of a changeset's file. One that only a change behind it raised has no line here."""
        triage = self.triage_of(delta)
        own = triage.flags if triage else []
        behind = [each for path in delta.marks for each in self._by_path.get(path, ()) if each.is_behind(delta)]
        if any(delta.first_seq <= seq <= delta.last.seq for seq in self._from_git.get(delta.path, ())):
            # The diff also holds what git brought in, which raises no flag.
            own = [flag for flag in own if any(flag.subjects & each.flag.subjects for each in behind)]
        flags = [RecordedFlag(flag, None, NOBODY, True) for flag in own]
        for each in behind:
            if all(each.flag.subjects.isdisjoint(flag.subjects) for flag in own):
                is_this_diff = delta.first_seq == delta.last.seq
                flags.append(each if is_this_diff else each._replace(flag=each.flag._replace(line=None)))
        return flags

    def finding(self, delta: Delta, is_one_change: bool) -> Finding:
        """A diff's flags that are not dismissed, and its noise. One with such a flag is never folded."""
        recorded = self.of_change(delta.last.seq) if is_one_change else self.of_net(delta)
        flags = [each.flag for each in recorded if not self.is_dismissed(each.flag)]
        triage = self.triage_of(delta) or FileTriage()
        fold = triage.fold.summary() if triage.fold else "formatting only" if is_formatting_change(delta) else None
        if delta.path in triage.same_edit[1:]:
            fold = f"the same edit as in {triage.same_edit[0]}"
        return Finding(flags, None if flags else fold, triage.moves)

    def listed(self, deltas: Iterable[Delta] | None) -> list[ListedFlag]:
        """The flags of some files, in their order. With None, those of the session, by urgency."""
        if deltas is None:
            return [(None, each) for each in self.recorded]
        return [(delta, each) for delta in deltas for each in self.of_net(delta)]

    def flagged_among(self, deltas: Iterable[Delta]) -> list[Delta]:
        paths = self._by_path.keys() | {path for (path, _, _), found in self._files.items() if found.flags}
        return [delta for delta in deltas if delta.path in paths and self.of_net(delta)] if paths else []

    def repeats_among(self, deltas: Iterable[Delta], apart: Collection[str]) -> list[list[str]]:
        """The groups of files with the same edit, less those kept `apart` and any that has changed since."""
        groups: dict[tuple[str, ...], list[str]] = {}
        for delta in deltas if self._files else ():
            if (triage := self.triage_of(delta)) and triage.same_edit and delta.path not in apart:
                groups.setdefault(triage.same_edit, []).append(delta.path)
        return sorted(groups.values(), key=len, reverse=True)


def _key(delta: Delta) -> _Key:
    return delta.path, delta.before, delta.after
