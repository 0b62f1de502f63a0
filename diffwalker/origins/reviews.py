"""Reviewed marks and open threads in a form that does not depend on a session's numbers. Blocking."""

import json
from collections.abc import Callable, Collection, Sequence
from itertools import groupby
from typing import Any, NamedTuple, Self

from diffwalker.content.bodies import ReadBody
from diffwalker.content.compare import compare_file
from diffwalker.history.changeset import Delta
from diffwalker.history.marks import edit_names
from diffwalker.history.matching import Recogniser
from diffwalker.history.positions import CHANGED_EARLIER
from diffwalker.model.changes import Change, Version, comparable, same_state
from diffwalker.model.notes import DISMISSED_FLAG, Mark, Note, NoteAnchor, Reply
from diffwalker.origins.texts import Lines


def reviewed_names(changes: Sequence[Change], mark: Mark, read: ReadBody) -> dict[str, bool]:
    """Names for the diffs and the edits of one file, each with whether its mark covers it."""
    done = [change for change in changes if change.seq <= mark.seq]
    own = [change for change in changes if not change.attribution.is_git]
    names = {_diff_name(change, change): mark.has_change(change.seq) for change in own}
    if len(done) < len(changes):
        for first in dict.fromkeys((changes[0], changes[len(done)])):
            names |= dict.fromkeys(_names(first, changes[-1], read), False)
    # What git brought in was passed over, and not read.
    for is_git, group in groupby(done, key=lambda change: change.attribution.is_git):
        run = list(group)
        # A stash puts the file back as the run found it, until git returns the work that was read.
        if len(run) > 1 and run[-1] is not done[-1] and same_state(run[0].before, run[-1].after):
            run.pop()
        names |= {} if is_git else dict.fromkeys(_names(run[0], run[-1], read), True)
    return names | {part: True for part in mark.parts if not (part.isdigit() or part.startswith(DISMISSED_FLAG))}


def mark_from(changes: Sequence[Change], reviewed: Collection[str], read: ReadBody) -> Mark:
    """The mark of a file, given the names of what was reviewed of it in other sessions."""

    def is_reviewed(first: Change, last: Change) -> bool:
        if _diff_name(first, last) in reviewed:
            return True
        # Comparing is costly, so it is done only for the diffs that a person is likely to have read.
        has_same_mode = first.before is None or last.after is None or first.before.mode == last.after.mode
        names = _edit_names(first, last, read) if last in (first, changes[-1]) and has_same_mode else []
        return bool(names) and all(any(word in reviewed for word in name.split()) for name in names)

    seq, left = 0, list(changes)
    while left and (last := next((each for each in reversed(left) if is_reviewed(left[0], each)), None)):
        seq, left = last.seq, left[left.index(last) + 1 :]
    if not left:
        return Mark(seq)
    firsts = dict.fromkeys((changes[0], left[0]))
    words = {word for first in firsts for word in _names(first, left[-1], read)}
    return Mark(seq, frozenset(name for name in reviewed if name.partition("@")[0] in words))


def _names(first: Change, last: Change, read: ReadBody) -> list[str]:
    return [_diff_name(first, last), *(word for name in _edit_names(first, last, read) for word in name.split())]


def _diff_name(first: Change, last: Change) -> str:
    return "d" + "-".join(f"{each.sha256[:24]}:{each.mode:o}" if each else "" for each in (first.before, last.after))


def _edit_names(first: Change, last: Change, read: ReadBody) -> list[str]:
    if not comparable(first.before, last.after):
        return []
    delta = Delta(last.path, None, first.before, last.after, last, first.seq)
    return list(edit_names(delta, compare_file(last.path, read(first.before), read(last.after))).values())


class OpenThread(NamedTuple):
    """A thread's stored notes, and where its code last was: at `lines` of the text that has these `hashes`.

    It has no lines if it is about a whole file or folder, or if its code was gone.
    """

    notes: list[Note]
    path: str
    is_unchanged: bool
    hashes: list[int]
    lines: range | None

    def to_json(self) -> str:
        notes = [note._asdict() | {"target": note.target._asdict()} for note in self.notes]
        return json.dumps(
            self._asdict() | {"notes": notes, "lines": self.lines and [self.lines.start, self.lines.stop]}
        )

    @classmethod
    def from_json(cls, record: str) -> Self:
        fields = json.loads(record)
        lines = range(*fields["lines"]) if fields["lines"] else None
        return cls(**fields | {"notes": list(map(_note, fields["notes"])), "lines": lines})

    def place_in(self, text: Lines) -> range | None:
        """Where its lines are in another text, if they all surely are."""
        if self.lines is None:
            return None
        noted = [index in self.lines for index in range(len(self.hashes))]
        found = {there: here for here, there in Recogniser(*text).matches(self.hashes, noted).items()}
        start = found.get(self.lines.start, -1)
        place = range(start, start + len(self.lines))
        return place if [found.get(line) for line in self.lines] == list(place) else None

    def anchor(self, version: Version | None, lines: range | None) -> NoteAnchor:
        """Its anchor in a session that began with this version of its file, and has its lines at that place."""
        noted, present = self.notes[0].target, version and version.id
        anchor = NoteAnchor(0, 0, self.path, present, present, quote=noted.quote)
        if lines:
            anchor = anchor._replace(line_start=lines.start + 1, line_end=lines.stop)
        if noted.is_wide or (self.is_unchanged and (lines or (self.lines is None and version))):
            return anchor
        return anchor._replace(before_id=CHANGED_EARLIER)


def unquoted(record: str, paths: Collection[str], unquoted_route: Callable[[str, str], str]) -> str:
    """A thread's record without what it has of some files' content."""
    thread = OpenThread.from_json(record)
    words = "\n".join(f"{note.body}\n{note.summary}" for note in thread.notes)
    notes = [note._replace(route=note.route and unquoted_route(note.route, words)) for note in thread.notes]
    if thread.path not in paths:
        return thread._replace(notes=notes).to_json()
    notes = [note._replace(target=note.target._replace(quote="")) for note in notes]
    return thread._replace(notes=notes, hashes=[], lines=None).to_json()


def _note(fields: dict[str, Any]) -> Note:
    fields["target"] = NoteAnchor(**fields["target"])
    fields["replies"] = tuple(Reply(*each) for each in fields["replies"])
    return Note(**fields)
