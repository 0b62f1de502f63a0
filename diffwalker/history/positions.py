"""Following the code that notes are about: where it is now, where it is in a given diff, and who wrote it."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from cachetools import LRUCache

from diffwalker.base.errors import WalkError
from diffwalker.history.blame import line_author
from diffwalker.history.changeset import Delta
from diffwalker.history.lines import Followed, LineHistories, LineHistory
from diffwalker.history.timeline import Timeline
from diffwalker.model.changes import Change, Side, Version, comparable, same_state
from diffwalker.model.notes import Draft, Note, NoteAnchor, Placement, Position

CHANGED_EARLIER = "earlier"  # As the old version of an anchor: its code had changed before the session began.

_KEPT_DIFFS = 16

_Place = tuple[Side, int | None]
_ABOVE: _Place = ("after", None)


class SinceNote(NamedTuple):
    """The diff from a noted version to the present one, and the note's lines on its after side, from 0."""

    delta: Delta
    lines: range | None


class _File:
    """All the changes of one file, oldest first and through its renames. Change 0 is the start of the session."""

    def __init__(self, changes: list[Change], target: NoteAnchor) -> None:
        self.changes = changes
        self.by_seq = {change.seq: change for change in changes}
        self.path = changes[-1].path if changes else target.path
        self.positions: dict[NoteAnchor, Position] = {}  # Of the targets that have been followed to the last change.

    def after(self, seq: int) -> tuple[str, Version | None]:
        """The file's name and version after one of its changes."""
        change = self.by_seq[seq] if seq else self.changes[0]
        return (change.path, change.after) if seq else (change.rename_from or change.path, change.before)

    def version_at(self, version_id: str | None, until: int) -> int | None:
        """The sequence number that names a version which the file had before change `until`."""
        for change in reversed(self.changes):
            if change.seq <= until and change.before and change.before.id == version_id:
                return change.seq - 1
        return None


class NotePositions:
    """Follows targets through a session's changes. A position is kept until a change touches its file."""

    def __init__(self, timeline: Timeline, histories: LineHistories) -> None:
        self._timeline = timeline
        self._histories = histories
        self._files: dict[NoteAnchor, _File] = {}
        self._folder_positions: dict[NoteAnchor, Position] = {}
        # For the diffs last asked about. Later changes do not alter where a note stands in one.
        self._places: LRUCache[tuple[object, ...], dict[NoteAnchor, _Place | None]] = LRUCache(_KEPT_DIFFS)
        self._last_seq = 0
        self._reading = asyncio.Lock()
        self._following = asyncio.Lock()

    async def position(self, target: NoteAnchor) -> Position:
        return (await self._follow({target}))[target]

    async def positions(self, notes: Sequence[Note | Draft]) -> dict[str, Position]:
        """By note id."""
        followed = await self._follow({note.target for note in notes})
        positions = {note.id: followed[note.target] for note in notes}
        # An answer in the thread ties an edit to a note on a whole file, whichever prompt it was made for.
        for note in notes:
            is_answered = isinstance(note, Note) and any(not reply.from_operator for reply in note.replies)
            is_on_file = note.target.lines is None and not note.target.is_wide
            if is_answered and is_on_file and positions[note.id].code == "unchanged" and await self.since(note.target):
                positions[note.id] = positions[note.id]._replace(code="changed")
        return positions

    async def placed(self, delta: Delta, notes: Sequence[Note | Draft]) -> list[Placement]:
        """The notes that belong in a diff, each with its line. It does not wait for those on other files."""
        targets = {note.target for note in notes}
        files = await self._files_of(targets)

        places = self._places.setdefault((delta.path, _id(delta.before), _id(delta.after), delta.last.seq), {})
        missing = [target for target in targets if target not in places]
        if missing:
            places |= await asyncio.to_thread(
                lambda: {target: self._place(target, files.get(target), delta) for target in missing}
            )
        return [Placement(note, *place) for note in notes if (place := places[note.target])]

    async def since(self, target: NoteAnchor) -> SinceNote | None:
        """What has happened to a target's file since the noted change. None if it is as it was then."""
        file = (await self._files_of({target})).get(target)
        if file is None:
            raise WalkError("That note is about many files.", f"`diffwalker diff --since {target.seq}` shows them.")
        if not file.changes:
            return None
        (path, noted), last = file.after(target.seq), file.changes[-1]
        if path == last.path and same_state(noted, last.after):
            return None
        first_seq = next(change.seq for change in file.changes if change.seq > target.seq)
        rename_from = path if path != last.path and noted and last.after else None
        await self._follow_in_file(file, [target])
        delta = Delta(last.path, rename_from, noted, last.after, last, first_seq)
        return SinceNote(delta, file.positions[target].lines)

    async def author(self, target: NoteAnchor) -> Change | None:
        """The change that wrote or removed a target's lines, or else the noted change itself, if there is one."""
        if not target.seq:
            return None
        change = await self._timeline.change(target.seq)
        file = (await self._files_of({target})).get(target) if target.lines else None
        if file is None or target.lines is None:
            return change
        delta = Delta.of(change)
        if target.side == "before":
            before = file.version_at(target.before_id, target.seq)
            if before is None:
                return change
            delta = delta._replace(before=file.by_seq[before + 1].before, first_seq=before + 1)
        return await line_author(self._timeline, self._histories, delta, target.side, target.lines) or change

    async def _follow(self, targets: Collection[NoteAnchor]) -> dict[NoteAnchor, Position]:
        by_file: defaultdict[_File, list[NoteAnchor]] = defaultdict(list)
        for target, file in (await self._files_of(targets)).items():
            by_file[file].append(target)
        positions: dict[NoteAnchor, Position] = {}
        for file, on_file in by_file.items():
            await self._follow_in_file(file, on_file)
            positions |= file.positions
        async with self._reading:
            for target in targets:
                if target.is_wide:
                    if target not in self._folder_positions:
                        self._folder_positions[target] = await self._folder_position(target)
                    positions[target] = self._folder_positions[target]
        return positions

    async def _files_of(self, targets: Collection[NoteAnchor]) -> dict[NoteAnchor, _File]:
        """The file of each target, but for wide ones, which have none."""
        narrow = [target for target in targets if not target.is_wide]
        async with self._reading:
            await self._forget_touched()
            by_seq: dict[int, _File] = {}
            for target in narrow:
                if target not in self._files:
                    self._files[target] = file = by_seq.get(target.seq) or await self._file_of(target)
                    by_seq |= dict.fromkeys(file.by_seq, file)
            return {target: self._files[target] for target in narrow}

    async def _forget_touched(self) -> None:
        last_seq = await self._timeline.last_seq()
        if (self._files or self._folder_positions) and last_seq != self._last_seq:
            paths: set[str | None] = set()
            async for page in self._timeline.pages(self._last_seq, last_seq):
                paths.update(path for change in page for path in (change.path, change.rename_from))
            self._files = {target: file for target, file in self._files.items() if file.path not in paths}
            self._folder_positions = {
                target: position
                for target, position in self._folder_positions.items()
                if position.code == "changed" or not _any_inside(target.path, paths)
            }
        self._last_seq = last_seq

    async def _folder_position(self, target: NoteAnchor) -> Position:
        async for page in self._timeline.pages(target.seq):
            if _any_inside(target.path, (path for change in page for path in (change.path, change.rename_from))):
                return Position("changed", target.path)
        return Position("unchanged", target.path)

    async def _file_of(self, target: NoteAnchor) -> _File:
        path = (await self._timeline.change(target.seq)).path if target.seq else target.path
        return _File(await self._timeline.versions(path, target.seq), target)

    async def _follow_in_file(self, file: _File, targets: Sequence[NoteAnchor]) -> None:
        async with self._following:
            if new := [target for target in targets if target not in file.positions]:
                file.positions |= await asyncio.to_thread(lambda: {each: self._position(each, file) for each in new})

    def _position(self, target: NoteAnchor, file: _File) -> Position:
        if target.before_id == CHANGED_EARLIER:
            position = self._position(target._replace(before_id=target.after_id), file)
            is_there = file.changes[-1].after if file.changes else target.after_id
            if not is_there:
                return Position("gone", None)
            return position._replace(code="changed") if position.code == "unchanged" else position
        if not file.changes:
            return Position("unchanged", file.path, target.lines)
        last = file.changes[-1]
        is_same = same_state(file.after(target.seq)[1], last.after)
        if last.after is None:
            # A note on a deletion is unchanged for as long as the file stays deleted.
            return Position("unchanged" if is_same else "gone", None)
        if is_same and target.side == "after":
            return Position("unchanged", last.path, target.lines)
        followed = self._lines_in(target, file, last.seq)
        if followed is None:
            return Position("unchanged" if is_same or self._is_other_work(target, file) else "changed", last.path)
        return Position(followed.code, last.path, followed.lines)

    def _is_other_work(self, target: NoteAnchor, file: _File) -> bool:
        """Whether all that followed a note on a whole diff was for other prompts or git's, and left its lines alone."""
        own_turn = file.by_seq[target.seq].attribution.turn if target.seq else None
        later = [change for change in file.changes if change.seq > target.seq]
        noted = file.after(target.seq)[1]
        if target.lines or not (noted and comparable(noted, later[-1].after)):
            return False
        if not all(each.attribution.is_git or each.attribution.turn not in (None, own_turn) for each in later):
            return False
        history, before = self._histories.of(file.changes), file.version_at(target.before_id, target.seq)
        if before is None and target.before_id and target.seq:  # The old side of a turn's diff may be made up.
            before = target.seq - 1
        written = set(history.identities(target.seq)).difference(() if before is None else history.identities(before))
        return written.issubset(history.identities())

    def _lines_in(self, target: NoteAnchor, file: _File, seq: int) -> Followed | None:
        """Where a target's lines are after a change. None if it has no lines that can be followed."""
        if target.lines is None:
            return None
        if target.side == "after":
            return self._histories.of(file.changes).follow(target.lines, target.seq, seq)
        before = file.version_at(target.before_id, target.seq)
        if before is None:
            return None
        return _follow_removed(self._histories.of(file.changes), target.lines, before, target.seq, seq)

    def _place(self, target: NoteAnchor, file: _File | None, delta: Delta) -> _Place | None:
        """The side and line of a diff that a note stands under, or None if it does not belong in that diff."""
        if file is None or delta.last.seq not in file.by_seq:
            if target.seq:
                return _ABOVE if delta.last.seq == target.seq else None
            if (delta.path, _id(delta.after)) != (target.path, target.after_id):
                return None
            return ("after", target.lines[-1]) if target.lines else _ABOVE
        above = _ABOVE if delta.last.seq >= target.seq else None
        lines = target.lines
        if lines is None:
            return above
        noted_id = target.before_id if target.side == "before" else target.after_id
        if _id(delta.before if target.side == "before" else delta.after) == noted_id:
            return target.side, lines[-1]
        noted_at = target.seq if target.side == "after" else file.version_at(noted_id, target.seq)
        if noted_at is None:
            return above
        history = self._histories.of(file.changes)
        before_at = file.version_at(_id(delta.before), delta.last.seq)
        old = None if before_at is None else history.follow(lines, noted_at, before_at)
        new = history.follow(lines, noted_at, delta.last.seq) if delta.after else None
        if target.side == "before" and old and old.code == "unchanged":
            return "before", old.lines[-1]
        # In a diff from before the note, only the very same lines will do.
        if new and new.lines and (new.code == "unchanged" or above):
            return "after", new.lines[-1]
        if old and old.lines and (old.code == "unchanged" or above):
            return "before", old.lines[-1]
        if above and new and new.lines.start:
            return "after", new.lines.start - 1
        return above


def _follow_removed(history: LineHistory, lines: range, before: int, noted: int, to: int) -> Followed:
    """Follow lines of a diff's before side. They are unchanged while their place is as the noted change left it."""
    then, now = history.follow(lines, before, noted), history.follow(lines, before, to)
    if now.code == "unchanged" and then.code != "unchanged":
        return Followed("changed", now.lines)  # They have been put back.
    if then.lines:
        return history.follow(then.lines, noted, to)
    # Nothing took their place, so the lines on either side stand for it.
    length = len(history.identities(noted))
    around = range(max(then.lines.start - 1, 0), min(then.lines.start + 1, length))
    is_same = history.follow(around, noted, to).code == "unchanged"
    return Followed("unchanged" if is_same else "changed", now.lines)


def _any_inside(folder: str, paths: Iterable[str | None]) -> bool:
    return any(path and (folder == "./" or path.startswith(folder)) for path in paths)


def _id(version: Version | None) -> str | None:
    return version.id if version else None
