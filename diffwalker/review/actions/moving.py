"""Actions that move: through the list, through a diff, and through time."""

import time

from diffwalker.base.errors import WalkError
from diffwalker.history.feed import Group
from diffwalker.history.filters import Filter
from diffwalker.history.turn_feed import TurnHeading, turn_of
from diffwalker.model.changes import Change, Side
from diffwalker.model.story import StoryEntry
from diffwalker.review.action import ANYWHERE, LISTS, Palette, Section
from diffwalker.review.controller import ReviewController
from diffwalker.review.diff_cursor import LinePosition
from diffwalker.review.feed_list import Baseline, BaselineFile
from diffwalker.review.file_tree import Node
from diffwalker.review.state import CommitEditor, NoteEditor, NoteList, Scope

MOVE = Section("Move")
TIME = Section("Time")

_FAR = 10**9


@MOVE.action("up", ["up", "w", "k"], "Up, in the list or the diff", LISTS, of_the_list=True, rows=-1)
@MOVE.action("down", ["down", "s", "j"], "Down, in the list or the diff", LISTS, of_the_list=True, rows=1)
async def move(review: ReviewController, rows: int) -> None:
    state = review.state
    if isinstance(state.overlay, NoteList):
        state.overlay.selected = max(0, min(state.overlay.selected + rows, len(state.notes) - 1))
    elif isinstance(state.overlay, Palette):
        state.overlay.move(rows)
    elif state.overlay:
        return
    elif state.in_diff and state.diff:
        if not 0 <= state.diff.cursor + rows < state.diff.length:
            review.fit()
            await review.diffs.extend()
        state.diff.move(rows)
    elif state.in_diff and isinstance(state.item, TurnHeading | StoryEntry):
        await scroll(review, rows)
    else:
        await review.move(rows)


@MOVE.action("older", ["a", "left"], "Older change, or previous file", ignores_diff=True, older=True)
@MOVE.action("newer", ["d", "right"], "Newer change, or next file", ignores_diff=True, older=False)
async def step(review: ReviewController, older: bool) -> None:
    if review.state.in_feed:
        await review.move(review.state.feed.rows_to_change(older))
    elif review.state.tree.step_to_file(-1 if older else 1):
        review.state.show_selection()


@MOVE.action("page_up", ["page up", "ctrl b"], "A page up", LISTS, of_the_list=True, direction=-1)
@MOVE.action("page_down", ["page down", "ctrl f"], "A page down", LISTS, of_the_list=True, direction=1)
async def page(review: ReviewController, direction: int) -> None:
    state, viewport = review.state, review.fit()
    if state.in_diff and state.diff and not state.overlay:
        await scroll(review, direction * max(state.diff.bottom - state.diff.top, 1))
    else:
        await move(review, direction * max(viewport.list_rows - 1, 1))


async def scroll(review: ReviewController, rows: int) -> None:
    """Scroll the diff, whichever pane has the focus."""
    await review.diffs.extend()
    if review.state.diff:
        review.state.diff.scroll(rows)
    else:
        review.state.summary_top = max(review.state.summary_top + rows, 0)
        review.fit()


@MOVE.action("top", ["g", "home"], "To the top", LISTS, of_the_list=True, direction=-1)
@MOVE.action("bottom", ["G", "end"], "To the bottom", LISTS, of_the_list=True, direction=1)
async def to_end(review: ReviewController, direction: int) -> None:
    state = review.state
    diff = state.diff if state.in_diff else None
    is_in_story = state.in_diff and isinstance(state.item, TurnHeading | StoryEntry)
    if state.overlay is None and diff is None and state.in_feed and not is_in_story:
        await review.feed.select_end(newest=direction < 0)
        state.show_selection()
    elif state.overlay is None and diff and diff.continuous and (files := state.tree.outline.in_order):
        state.tree.select(files[0 if direction < 0 else -1].path)
        state.show_selection()
        await review.wait_for_diff()
        if state.diff:
            state.diff.move(direction * _FAR)
    else:
        await move(review, direction * _FAR)


@MOVE.action("pane", ["tab"], "From the list to the diff, and back", of_the_list=True)
async def switch_pane(review: ReviewController) -> None:
    review.state.in_diff, review.state.zoomed = not review.state.in_diff, False


@MOVE.action("previous_hunk", ["["], "Previous hunk", direction=-1)
@MOVE.action("next_hunk", ["]"], "Next hunk", direction=1)
async def jump_to_hunk(review: ReviewController, direction: int) -> None:
    state = review.state
    state.in_diff = True
    review.fit()
    diff = state.diff
    if diff is None or diff.jump_to_edit(direction):
        return
    files = state.tree.outline if diff.continuous else None
    other = files and files.beside(diff.files[-1 if direction > 0 else 0].delta.path, direction)
    if not other:
        review.say("no more hunks")
        return
    state.tree.select(other.path)
    state.show_selection()
    await review.wait_for_diff()
    if direction < 0 and state.diff:
        state.diff.move(_FAR)
        state.diff.jump_to_edit(direction)


@MOVE.action("fold", ["o"], "Open or close a turn, group, folder or a file's functions; show a folded file")
async def fold(review: ReviewController) -> None:
    state, item = review.state, review.state.item
    if state.diff_request and state.file and state.file.loaded.collapsed:
        state.diff_request = state.diff_request._replace(expanded=True)
        return
    group = state.feed.group_of(item.seq) if isinstance(item, Change) else item
    if isinstance(item, Node) and item.path in state.tree.outline.repeats:
        state.tree.ungroup(item.path)
    elif isinstance(item, Node):
        if item.is_folder or not await _toggle_file(review, item):
            state.tree.toggle()
    elif isinstance(group, Group):
        await review.feed.toggle(group)
    elif isinstance(item, Change | TurnHeading | StoryEntry) and turn_of(item) in state.feed.story.turns:
        await review.feed.toggle_turn(state.feed.story.turns[turn_of(item) or 0])
    elif isinstance(item, Baseline) and not item.is_open:
        files = await review.session.timeline.tree_at(0)
        state.feed.show_baseline([BaselineFile(*entry) for entry in files.items()])
    elif isinstance(item, Baseline | BaselineFile):
        state.feed.show_baseline(None)
    else:
        return
    state.show_selection()


async def _toggle_file(review: ReviewController, node: Node) -> bool:
    """List a file's changed functions, or put them away. Returns whether it has any."""
    tree = review.state.tree
    if node.path in tree.open_files:
        tree.open_files.remove(node.path)
        tree.show(tree.outline)
        return True
    tree.open_files.add(node.path)
    await review.unless_stopped(review.tree.outline())
    if node.delta and tree.entries_of(node.delta):
        return True
    tree.open_files.remove(node.path)
    tree.show(tree.outline)
    return False


@TIME.action("live", ["esc"], "Close or clear; then follow new changes", ANYWHERE, passive=True)
async def escape(review: ReviewController) -> None:
    """Undo one thing at a time, from the top: an overlay, selected lines, a search, a filter. Then go live."""
    state = review.state
    if state.overlay:
        if isinstance(state.overlay, NoteEditor) and review.autosave.is_kept(state.overlay.draft):
            listing, sending = review.keymap.label("notes"), review.keymap.label("send_review")
            review.say(f"Draft kept; {listing} lists drafts, and {sending} sends them all.")
        elif isinstance(state.overlay, CommitEditor):
            review.say("Nothing was committed.")
        review.set_overlay(None)
    elif state.diff and state.diff.marked:
        state.diff.unmark()
    elif state.search:
        state.search = None
    elif state.filter:
        await review.set_filter(Filter())
    elif state.in_feed or state.scope.until is not None:
        await review.go_live()
    else:  # Under load the tree takes seconds to build again, and the next key should not have to wait for that.
        await review.start_and_wait_briefly(review.go_live())


@TIME.action("hold", ["space"], "Hold still until the next tap", passive=True)
async def hold(review: ReviewController) -> None:
    review.state.modes.press_hold(time.monotonic())


@TIME.action("back", ["backspace", "ctrl o"], "Back to where you were before following", passive=True)
async def step_back(review: ReviewController) -> None:
    if bookmark := review.state.modes.step_back(time.monotonic()):
        await review.return_to(bookmark)
    else:
        review.say("no back step")


@TIME.action("earlier", [","], "Earlier version of the file; rewind a file list", later=False)
@TIME.action("later", ["."], "Later version of the file; wind a file list on", later=True)
async def scrub(review: ReviewController, later: bool) -> None:
    await (_other_version if review.state.in_feed else _other_batch)(review, later)


async def _other_version(review: ReviewController, later: bool) -> None:
    state, file = review.state, review.state.file
    other = await review.session.timeline.neighbour(file.delta.last, later) if file else None
    if state.diff is None or file is None or other is None:
        review.say(f"no {'later' if later else 'earlier'} version of this file")
        return
    # One version is the new side of a change and the old side of the next, which is what carries a line across.
    shared: Side = "after" if later else "before"
    position, document = state.diff.position(), file.loaded.document
    if position and document:
        line = position.line if position.side == shared else document.across(position.side, position.line)
        position = LinePosition("before" if later else "after", line, position.rows_above)
    await review.go_to_change(other.seq, position, whole_file=True)
    await review.wait_for_diff()
    if state.file and state.file.edits:
        keys = "/".join(map(review.keymap.label, ("previous_hunk", "next_hunk")))
        review.say(f"first changed at line {state.file.edits[0].new_start + 1}; {keys} go there")


async def _other_batch(review: ReviewController, later: bool) -> None:
    state, was = review.state, review.state.bookmark()
    if state.scope.view == "uncommitted":
        raise WalkError("This view is always of the present.", f"{review.keymap.label('session')} can be rewound.")
    until = await review.session.timeline.batch_edge(state.scope.until, later)
    if until == state.scope.until:
        review.say("this is the present" if later else "this is the start of the session")
        return
    await review.set_scope(state.scope._replace(until=until))
    state.show_selection(was.line if state.bookmark().path == was.path else None)


@TIME.action("rewind", ["R"], "The session as it stood at this change")
async def rewind(review: ReviewController) -> None:
    state, change, seq = review.state, review.state.change, review.state.seq
    until = await review.session.timeline.batch_edge(seq - 1, later=True) if seq else 0
    await review.set_scope(Scope("session", until=until, whole_workspace=state.scope.whole_workspace))
    if change:
        state.tree.select(change.path)
    state.show_selection()
