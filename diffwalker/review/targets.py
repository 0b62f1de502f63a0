"""What an action applies to: the files behind the selected row, or the lines that a note would be about."""

from diffwalker.base.errors import WalkError
from diffwalker.history.changeset import Delta
from diffwalker.history.feed import Group
from diffwalker.history.quoting import target_for, wide_target
from diffwalker.history.turn_feed import TurnHeading, turn_of
from diffwalker.model.notes import NoteAnchor
from diffwalker.model.story import StoryEntry
from diffwalker.review.controller import ReviewController
from diffwalker.review.diff_cursor import DiffRows, SelectedLines
from diffwalker.review.file_tree import Node


def selected_file(review: ReviewController) -> DiffRows:
    if review.state.file is None:
        raise WalkError("Select a file first.")
    return review.state.file


def selected_lines(review: ReviewController) -> SelectedLines | None:
    """The selected lines, or else the cursor's line if the diff has the focus."""
    state = review.state
    if state.file and state.diff and (state.diff.marked or state.in_diff):
        return state.diff.selection()
    return None


async def files_of_row(review: ReviewController) -> list[Delta]:
    """The file on screen and any that repeat its edit, or the files or changes that the selected row stands for."""
    state, item = review.state, review.state.item
    if state.file:
        return [state.file.delta] if state.in_feed else state.tree.outline.files_for(state.file.delta)
    if isinstance(item, Node) and item.is_folder:
        return state.tree.outline.files_in(item.path)
    if isinstance(item, Group):
        return await _changes(review, item.first, item.last)
    if isinstance(item, TurnHeading):
        return [delta for delta in await _changes(review, item.first, item.last) if turn_of(delta.last) == item.number]
    if isinstance(item, StoryEntry) and item.call_id:
        return list(map(Delta.of, await review.session.timeline.of_call(item.call_id)))
    return []


async def files_of_list(review: ReviewController) -> list[Delta]:
    """The files of the changeset, or the changes of the feed that pass the filter."""
    state = review.state
    return await _changes(review, 1, state.feed.page.last_seq) if state.in_feed else list(state.tree.outline.deltas)


async def files_of_batch(review: ReviewController) -> list[Delta]:
    """The changes of the selected row's group or batch, or all the files of the changeset."""
    state = review.state
    if not state.in_feed:
        return list(state.tree.outline.deltas)
    if isinstance(state.item, TurnHeading | StoryEntry):
        return await files_of_row(review)
    if group := state.feed.group_of(state.seq or 0):
        return await _changes(review, group.first, group.last)
    return list(map(Delta.of, await review.session.timeline.batch_of(state.change))) if state.change else []


async def note_target(review: ReviewController, whole_batch: bool = False) -> NoteAnchor:
    """The selected lines, or else all that the selected row stands for."""
    state, file = review.state, review.state.file
    if whole_batch or file is None:
        if deltas := await (files_of_batch if whole_batch else files_of_row)(review):
            first, last = min(delta.first_seq for delta in deltas), max(delta.last.seq for delta in deltas)
            return wide_target(deltas, state.scope.name or f"changes #{first} to #{last}")
    elif file.delta.last.seq and (lines := selected_lines(review)):
        span = (lines.first, lines.last)
        return target_for(file.delta, file.loaded.document, lines.side, span, state.scope.name, lines.rows)
    elif file.delta.last.seq:
        return target_for(file.delta, file.loaded.document, scope=state.scope.name)
    raise WalkError("A note is about a change.", "Select a changed file first.")


async def _changes(review: ReviewController, first: int, last: int) -> list[Delta]:
    return list(map(Delta.of, await review.session.timeline.changes(first - 1, last, review.state.filter)))
