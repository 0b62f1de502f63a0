"""The flags and the noise that have been found so far, arranged for the screen to look up. Pure."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from diffwalker.flags.flag import Flag, RecordedFlag
from diffwalker.history.changeset import Delta
from diffwalker.model.changes import NOBODY, Side, Version
from diffwalker.model.notes import Mark

if TYPE_CHECKING:
    from diffwalker.flags.folding import Fold
    from diffwalker.flags.history import FlagReport
    from diffwalker.flags.moves import MoveEnd
    from diffwalker.flags.triage import Triage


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
    finished: bool = True


class FlagIndex:
    """The feed's rows show the flags that their changes raised. A changeset's files show those of their own diffs."""

    def __init__(self) -> None:
        self.recorded: Sequence[RecordedFlag] = ()
        self.since = 0  # The changes up to and with this one were not searched.
        self.unfinished: set[int] = set()
        self.open: list[RecordedFlag] = []  # Present and not dismissed, the most urgent first.
        self.current: RecordedFlag | None = None  # The one that the operator went to last.
        self.named_at: int | None = None  # The change that stayed selected, if that one has no diff to go to.
        self.files_left_out = 0  # Of the changeset, for its size.
        self._marks: Mapping[str, Mark] = {}
        self._by_seq: dict[int | None, list[RecordedFlag]] = {}
        self._by_path: dict[str, list[RecordedFlag]] = {}
        self._files: dict[tuple[str, Version | None, Version | None], FileTriage] = {}
        self._repeats: list[list[Delta]] = []

    def set_report(self, report: "FlagReport") -> None:
        self.recorded, self.since = report.flags, report.since
        self.unfinished = {change.seq for change in report.unfinished}
        self._by_seq, self._by_path = {}, {}
        for each in report.flags:
            self._by_seq.setdefault(each.seq, []).append(each)
            self._by_path.setdefault(each.flag.path, []).append(each)
        self.set_marks(self._marks)

    def set_marks(self, marks: Mapping[str, Mark]) -> None:
        self._marks = marks
        self.open = [each for each in self.recorded if self.is_open(each)]

    def set_triage(self, deltas: Sequence[Delta], triage: "Triage", on_screen: Iterable[Delta]) -> None:
        """What was found earlier is forgotten, but for the diffs that are `on_screen`."""
        found = {delta.path: FileTriage(fold=triage.noise.folds.get(delta.path)) for delta in deltas}
        for flag in triage.flags:
            found[flag.path].flags.append(flag)
        for path in triage.unfinished:
            found[path].finished = False
        for old, new in triage.noise.moves:
            found[old.path].moves.append(Moved("before", old, new))
            found[new.path].moves.append(Moved("after", new, old))
        kept = {_key(delta): self._files[_key(delta)] for delta in on_screen if _key(delta) in self._files}
        self._files = kept | {_key(delta): found[delta.path] for delta in deltas}
        by_path = {delta.path: delta for delta in deltas}
        self._repeats = [[by_path[path] for path in paths] for paths in triage.noise.repeats]

    def is_dismissed(self, flag: Flag) -> bool:
        return flag.is_dismissed(self._marks.get(flag.path))

    def is_open(self, recorded: RecordedFlag) -> bool:
        return recorded.present and not self.is_dismissed(recorded.flag)

    def triage_of(self, delta: Delta) -> FileTriage | None:
        return self._files.get(_key(delta))

    def of_change(self, seq: int) -> Sequence[RecordedFlag]:
        return self._by_seq.get(seq, ())

    def of_net(self, delta: Delta) -> list[RecordedFlag]:
        """The flags of a changeset's file. One that only a change behind it raised has no line here."""
        triage = self.triage_of(delta)
        own = triage.flags if triage else []
        flags = [RecordedFlag(flag, None, NOBODY, True) for flag in own]
        for each in (each for path in delta.marks for each in self._by_path.get(path, ())):
            if each.is_behind(delta) and all(each.flag.subjects.isdisjoint(flag.subjects) for flag in own):
                is_this_diff = delta.first_seq == delta.last.seq
                flags.append(each if is_this_diff else each._replace(flag=each.flag._replace(line=None)))
        return flags

    def listed(self, deltas: Iterable[Delta] | None) -> list[ListedFlag]:
        """The flags of some files, in their order. With None, those of the session, by urgency."""
        if deltas is None:
            return [(None, each) for each in self.recorded]
        return [(delta, each) for delta in deltas for each in self.of_net(delta)]

    def next_open(self, listed: list[ListedFlag], current: RecordedFlag | None) -> tuple[ListedFlag, int, int] | None:
        """The open flag after `current`, going round the end; its place among the open ones; and their number."""
        passed = next((n for n, (_, each) in enumerate(listed) if current and each.is_same(current)), -1)
        # Dismissed flags keep their places in the order, so that we go on from one that was just dismissed.
        places = [n for n, (_, each) in enumerate(listed) if self.is_open(each)]
        if not places:
            return None
        place = next((n for n in places if n > passed), places[0])
        return listed[place], places.index(place) + 1, len(places)

    def flagged_among(self, deltas: Iterable[Delta]) -> list[Delta]:
        paths = self._by_path.keys() | {path for (path, _, _), found in self._files.items() if found.flags}
        return [delta for delta in deltas if delta.path in paths and self.of_net(delta)] if paths else []

    def repeats_among(self, deltas: Iterable[Delta], apart: Collection[str]) -> list[list[str]]:
        """The groups of files with the same edit, less those kept `apart` and any that has changed since."""
        if not self._repeats:
            return []
        listed = {_key(delta) for delta in deltas if delta.path not in apart}
        return [[delta.path for delta in group if _key(delta) in listed] for group in self._repeats]


def _key(delta: Delta) -> tuple[str, Version | None, Version | None]:
    return delta.path, delta.before, delta.after
