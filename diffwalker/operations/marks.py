"""Marking files, hunks and any selection as reviewed, and taking that back."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from diffwalker.base.errors import WalkError
from diffwalker.base.text import count
from diffwalker.content.document import Document
from diffwalker.history.changeset import by_file
from diffwalker.history.filters import Filter
from diffwalker.history.marks import Shown, edit_names, is_edit_marked, is_reviewed, line_names, marked_lines
from diffwalker.history.selection import Selection
from diffwalker.history.timeline import END
from diffwalker.history.versions import chosen_files, names_of, without
from diffwalker.model.changes import Change, Side
from diffwalker.model.notes import Mark
from diffwalker.operations.declaration import EVERYWHERE, Record, operation
from diffwalker.session.session import Session

_LOG = "`diffwalker log` lists the changes."


class Marked(NamedTuple):
    """The files whose marks were set, and whether all that was named of them is now reviewed as a `whole`."""

    message: str
    paths: Sequence[str]
    whole: bool = False

    def records(self) -> Sequence[Record]:
        return [{"path": path, "reviewed": self.whole} for path in self.paths]


@operation(writes="review", custom=EVERYWHERE)
async def mark_files(session: Session, shown: list[Shown], reviewed: bool = True) -> Marked:
    """Mark whole diffs reviewed, as they were shown, or unmark them."""
    changed = [each for each in shown if each.names[-1][1]]
    if not changed:
        raise WalkError("There is no changed file here to mark.")
    await session.marks.set_shown(changed, reviewed)
    paths = list(dict.fromkeys(each.path for each in changed))
    return Marked(_said(_named(paths), reviewed), paths, reviewed)


@operation(writes="review", custom=EVERYWHERE)
async def mark_hunks(session: Session, shown: Shown, edits: list[str], reviewed: bool = True) -> Marked:
    """Mark some edits of a diff reviewed, or unmark them. The last of them marks the file."""
    if not edits or not set(edits) <= set(shown.edits):
        raise WalkError("That is not a hunk of this diff.")
    marks, (path, last) = session.marks, shown.names[-1]
    mark = (await marks.all()).get(path, Mark())
    others = [name for name in shown.edits if name not in edits]
    if reviewed and (mark.has_change(last) or all(is_edit_marked(name, mark) for name in others)):
        return await mark_files(session, [shown])
    if mark.has_change(last):
        await marks.set_shown([shown], False, edits=others)
    else:
        await marks.set_edits(path, edits, reviewed)
    return Marked(_said(f"a hunk of {path}", reviewed), [path])


@operation(writes="review", custom=EVERYWHERE)
async def mark(session: Session, selection: Selection, clear: bool = False) -> Marked:
    """Mark any selection reviewed, or with `clear` unmark it."""
    await session.check_exists(selection.since or 0, selection.turn)
    changes = await session.timeline.changes(selection.starts_after, selection.until or END)
    if selection.has_lines or selection.definition:
        return await _mark_lines(session, selection, changes, not clear)
    if not (files := chosen_files(changes, selection)):
        raise WalkError(f"There is no change in {selection.words}.", _LOG)
    return await mark_files(session, [_shown(list(filter(selection.chooses, file))) for file in files], not clear)


@operation(writes="review", custom=EVERYWHERE)
async def mark_paths(session: Session, paths: list[str], clear: bool = False) -> Marked:
    """Mark all the changes so far of some files, folders or globs reviewed, or with `clear` unmark them."""
    files, shown = by_file(await session.timeline.changes()), list[Shown]()
    for pattern in paths:
        found = [file for file in files if any(_is_within(name, pattern) for name in names_of(file))]
        if not found and any(sign in pattern for sign in "*?["):
            found = [file for file in files if any(map(Filter(pattern).admits_path, names_of(file)))]
        if not found:
            raise WalkError(f"{pattern} has not changed in this session, so nothing was marked.", _LOG)
        shown += map(_shown, found)
    return await mark_files(session, shown, not clear)


@operation(writes="review", custom=EVERYWHERE)
async def take_back_mark(session: Session) -> Marked:
    """Take back the last reviewed mark."""
    if not (paths := await session.marks.take_back()):
        raise WalkError("There is no mark to take back.")
    return Marked(f"Took back the mark on {_named(paths)}.", paths)


async def _mark_lines(session: Session, selection: Selection, changes: list[Change], reviewed: bool) -> Marked:
    """Mark the changed lines that a selection names in its diff, even where they are only a part of a hunk."""
    marks, paths, whole, markings = session.marks, [], reviewed, 0
    for part, _ in await asyncio.to_thread(without, changes, selection, session.bodies):
        of_file = selection._replace(path=part.path, lines=None, old_lines=None, definition=None)
        delta = (await asyncio.to_thread(without, changes, of_file, session.bodies))[0].delta
        document, named = [(await session.diffs.load(each, expanded=True)).document for each in (delta, part)]
        if document is None or named is None:
            continue
        changed, names, before = set(document.changed_lines()), edit_names(delta, document), await marks.all()
        marked = changed if is_reviewed(delta, before, alone=True) else marked_lines(names, before.get(delta.path))
        marked = marked | _lines_of(named, document) if reviewed else marked - _lines_of(named, document)
        parts = []
        for edit, name in names.items():
            some = line_names(name, edit, marked)
            parts += [name] if len(some) == len(edit.old_lines) + len(edit.new_lines) else some
        is_whole = changed <= marked
        markings += bool(await marks.set_shown([Shown.of(delta)], is_whole, edits=() if is_whole else parts))
        paths.append(delta.path)
        whole = whole and is_whole
    marks.join_last(markings)
    if not paths:
        raise WalkError(f"There is no changed line in {selection.words}.")
    return Marked(_said(selection.definition or f"lines of {paths[0]}", reviewed), paths, whole)


def _lines_of(part: Document, whole: Document) -> set[tuple[Side, int]]:
    """The changed lines of a part of a diff, as lines of the whole. Both have the same after side."""
    lines: set[tuple[Side, int]] = {("after", line) for edit in part.edits for line in edit.new_lines}
    for edit in part.edits:
        removed = {part.old[line] for line in edit.old_lines}
        for around in whole.edits:
            if around.new_start <= edit.new_end and edit.new_start <= around.new_end:
                lines.update(("before", line) for line in around.old_lines if whole.old[line] in removed)
    return lines


def _shown(changes: Sequence[Change]) -> Shown:
    """Just these changes of one file."""
    path, last = changes[-1].path, changes[-1].seq
    names = [*(name for name in names_of(changes) if name != path), path]
    return Shown(changes[0].seq, tuple((name, last) for name in names), seqs=tuple(each.seq for each in changes))


def _is_within(path: str, place: str) -> bool:
    return place in (".", path) or path.startswith(place.removesuffix("/") + "/")


def _named(paths: Sequence[str]) -> str:
    return paths[0] if len(paths) == 1 else count(len(paths), "file")


def _said(what: str, reviewed: bool) -> str:
    return f"Marked {what} reviewed." if reviewed else f"Unmarked {what}."
