"""What is left to review of a file, and what is reviewed, where the marks' numbers alone do not say."""

import asyncio
from collections.abc import Mapping, Sequence

from diffwalker.base.errors import WalkError
from diffwalker.content.bodies import Bodies, ReadBody
from diffwalker.content.compare import compare_file, is_notebook
from diffwalker.history.changeset import Delta
from diffwalker.history.lines import LineHistories
from diffwalker.history.marks import Marks, edit_names, marked_lines
from diffwalker.history.timeline import Timeline
from diffwalker.history.versions import Reviewed
from diffwalker.model.changes import Change, Version, comparable, same_state
from diffwalker.model.notes import Mark


def reviewed_in(changes: Sequence[Change], marks: Mapping[str, Mark], read: ReadBody) -> Reviewed:
    """`changes` are all those of one file, oldest first. Blocking."""
    waiting = [change for change in changes if not _is_marked(change, marks)]
    whole = Reviewed(frozenset(change.seq for change in changes).difference(change.seq for change in waiting))
    last, mark = changes[-1], marks.get(changes[-1].path)
    if not (waiting and mark and mark.parts) or is_notebook(last.path):  # A notebook's hunks are not the file's.
        return whole
    found = [whole]
    for first in dict.fromkeys((waiting[0], changes[0])):  # Hunks are marked among the unreviewed, or in the session.
        if comparable(first.before, last.after):
            delta = Delta(last.path, None, first.before, last.after, last, first.seq)
            lines = marked_lines(edit_names(delta, compare_file(last.path, read(first.before), read(last.after))), mark)
            new, old = (frozenset(line for its, line in lines if its == side) for side in ("after", "before"))
            found.append(Reviewed(whole.seqs, first.seq, new, old))
    return max(found, key=lambda each: len(each.lines) + len(each.old_lines))


async def left_to_review(
    deltas: Sequence[Delta], marks: Marks, timeline: Timeline, histories: LineHistories, bodies: Bodies
) -> list[Delta]:
    """Deltas that begin at each file's mark, less what git brought in and what was only formatted since.

    The after side stays the recorded one. The before side may never have existed, and only `bodies` can read it.
    """
    passing, passed = await timeline.passing(), await marks.all()
    left = []
    for delta in deltas:
        through = {each.seq for path in delta.marks for each in passing.get(path, ()) if each.seq >= delta.first_seq}
        if not through:
            left.append(delta)
        elif any(seq > passed.get(path, Mark()).seq for path, seq in delta.marks.items()):
            changes = await timeline.lineage(delta.path, delta.last.seq)
            start = min(delta.first_seq, passed.get(delta.path, Mark()).seq + 1)
            within = [each for each in changes if start <= each.seq <= delta.last.seq]
            waiting = [each for each in within if not _is_marked(each, passed)]
            if own := [each for each in waiting if each.seq not in through and not each.format_only]:
                left += await asyncio.to_thread(_own_part, delta, own, changes, histories, bodies)
            elif waiting and not any(each.attribution.is_git for each in within):
                left.append(delta)  # Only formatted, and never reviewed.
    return left


def _is_marked(change: Change, marks: Mapping[str, Mark]) -> bool:
    return marks.get(change.path, Mark()).has_change(change.seq)


def _own_part(
    delta: Delta, own: list[Change], changes: list[Change], histories: LineHistories, bodies: Bodies
) -> list[Delta]:
    """A delta with only the lines of its `own` changes that the file still has, unless there are none. Blocking."""
    first, last, after = own[0], own[-1], delta.after
    if (after is None) != (last.after is None):  # Git has taken the file away, or brought it back.
        return []
    like = first.before or after
    before: Version | None = first.before
    if like and comparable(first.before, after) and all(comparable(each.before, each.after) for each in own):
        try:
            text = histories.of(changes).without({each.seq for each in own}, delta.last.seq)
        except WalkError:  # The diff will say which body is missing.
            return [delta]
        before = bodies.new_version(text, like) if text or first.before else None
        if before and after and first.before and last.after and first.before.mode == last.after.mode:
            before = before._replace(mode=after.mode)
    elif not same_state(after, last.after):
        return []
    rename_from = delta.rename_from if before and any(each.rename_from for each in own) else None
    return (
        [delta._replace(before=before, rename_from=rename_from)] if rename_from or not same_state(before, after) else []
    )
