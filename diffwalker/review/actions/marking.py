"""Actions that mark what has been reviewed. Only what was on screen counts, unless the action is one for bulk."""

from diffwalker.base.errors import WalkError
from diffwalker.base.text import count
from diffwalker.history.changeset import Delta
from diffwalker.history.marks import Shown, is_edit_marked
from diffwalker.operations import marks
from diffwalker.review.action import Section
from diffwalker.review.controller import ReviewController
from diffwalker.review.diff_cursor import DiffRows, LinePosition
from diffwalker.review.file_tree import tree_order
from diffwalker.review.targets import files_of_list, files_of_row, selected_entry, selected_file, selection_at_cursor

REVIEW = Section("Review")


@REVIEW.action("reviewed", ["r"], "Mark what you have seen as reviewed and go on, or unmark", synonyms="approve accept")
async def mark_seen(review: ReviewController) -> None:
    state, file = review.state, review.state.file
    if (entry := selected_entry(review)) and file and state.diff:
        review.fit()
        if unshown_line := next((line for line in state.unmarked_lines(file, entry) if line not in file.shown), None):
            state.diff.go_to(LinePosition(*unshown_line))
            review.say(f"There is more of {entry.name}. {review.keymap.label('reviewed_row')} marks all of it.")
            return
    if state.diff is None or file is None or entry or state.is_reviewed(file.delta):
        await mark_row(review)
        return
    if file.loaded.collapsed and not file.is_folded:
        keys = review.keymap.label("fold"), review.keymap.label("reviewed_row")
        raise WalkError("This file has not been shown.", f"Press {keys[0]} to show it, or {keys[1]} to mark it unseen.")
    review.fit()
    mark = state.marks.get(file.delta.path)
    names = file.edit_names
    unshown = {names[edit]: file.first_unshown(edit) for edit in names if not is_edit_marked(names[edit], mark)}
    next_line = next(filter(None, unshown.values()), None)
    if next_line is None:
        await mark_row(review)
        return
    if seen := [name for name, line in unshown.items() if line is None]:
        await marks.mark_hunks(review.session, _shown(review, file), seen)
        await review.reload_marks()
    state.diff.go_to(next_line)
    review.say(f"There is more of this file. {review.keymap.label('reviewed_row')} marks all of it.")


@REVIEW.action("reviewed_hunk", ["H"], "Mark this hunk reviewed, or unmark it")
async def mark_hunk(review: ReviewController) -> None:
    state, file = review.state, review.state.file
    edits = state.diff.hunk() if state.diff and file else []
    if state.diff is None or file is None or not edits or not file.delta.last.seq:
        raise WalkError("There is no hunk under the cursor.")
    names, place = [file.edit_names[edit] for edit in edits], state.tree.outline.order(file.delta.path)
    mark = state.marks.get(file.delta.path)
    marking = not (state.is_reviewed(file.delta) or all(is_edit_marked(name, mark) for name in names))
    marked = await marks.mark_hunks(review.session, _shown(review, file), names, marking)
    await review.reload_marks()
    if marked.whole:
        await _go_on_from(review, place)
    elif marking:
        state.in_diff = True
        state.diff.go_to(LinePosition("after", edits[-1].new_end))
        state.diff.jump_to_edit(1)


@REVIEW.action("reviewed_row", ["M"], "Mark all of this function, file, folder or group, seen or not")
async def mark_row(review: ReviewController) -> None:
    state = review.state
    if (entry := selected_entry(review)) and state.file:
        await _mark_function(review, entry.name, bool(state.unmarked_lines(state.file, entry)))
        return
    deltas = [delta for delta in await files_of_row(review) if delta.last.seq]
    if not deltas:
        raise WalkError("Select a changed file to mark it reviewed.")
    unmarking = all(map(state.is_reviewed, deltas))
    place = state.tree.outline.order(deltas[0].path)
    was_outdated = state.file is not None and state.is_outdated(state.file)
    await _mark(review, deltas, not unmarking)
    if was_outdated and not unmarking:
        review.say(f"{deltas[0].path} changed again after the version that you marked. That is left to review.")
    if unmarking:
        review.say(f"{deltas[0].path} is unreviewed again" if len(deltas) == 1 else "These are unreviewed again")
    else:
        await _go_on_from(review, place)


@REVIEW.action("reviewed_all", ["ctrl r"], "Mark all that is listed, seen or not", of_the_list=True)
async def mark_list(review: ReviewController) -> None:
    deltas = await files_of_list(review)
    await _mark(review, deltas, True)
    marked = count(len(deltas), "change" if review.state.in_feed else "file")
    review.say(f"Marked {marked} reviewed; {review.keymap.label('unmark')} takes that back.")


@REVIEW.action("unmark", ["K"], "Take back the last reviewed mark", of_the_list=True)
async def take_back_mark(review: ReviewController) -> None:
    taken_back = await marks.take_back_mark(review.session)
    await review.reload_marks()
    tree = review.state.tree
    if not review.state.in_feed and tree.select(tree.outline.row_for(min(taken_back.paths, key=tree_order))):
        review.state.show_selection()
    review.say(taken_back.message)


async def _mark_function(review: ReviewController, name: str, reviewed: bool) -> None:
    tree, delta = review.state.tree, selected_file(review).delta
    place, names = tree.outline.order(delta.path), [each.name for each in tree.entries_of(delta)]
    marked = await marks.mark(review.session, await selection_at_cursor(review), clear=not reviewed)
    await review.reload_marks()
    review.say(marked.message)
    if marked.whole:
        await _go_on_from(review, place)
    elif reviewed and name in names[:-1]:
        tree.select_entry(delta.path, names[names.index(name) + 1])
        review.state.show_selection()


def _shown(review: ReviewController, file: DiffRows) -> Shown:
    return Shown.of(file.delta, review.state.scope.turn, file.loaded.document)


async def _mark(review: ReviewController, deltas: list[Delta], reviewed: bool) -> None:
    await marks.mark_files(review.session, [Shown.of(delta, review.state.scope.turn) for delta in deltas], reviewed)
    await review.reload_marks()


async def _go_on_from(review: ReviewController, place: str) -> None:
    """Select the next change, or the first unreviewed file from a place in the list's order, going round its end."""
    state = review.state
    if state.in_feed:
        await review.move(-1)
        return
    order = state.tree.outline.order
    left = [delta for delta in state.tree.outline.in_order if not state.is_reviewed(delta)]
    onward = next((delta for delta in left if order(delta.path) >= place), None)
    if left:
        state.tree.select((onward or left[0]).path)
        state.show_selection()
    else:
        review.say("Everything here is reviewed.")
