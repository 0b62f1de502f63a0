"""Commands that move: through the list, through a diff, and through time."""

import time

from diffwalker.model.changes import Side
from diffwalker.review.actions.viewing import apply_filter
from diffwalker.review.controller import ReviewController
from diffwalker.review.diff_cursor import LinePosition
from diffwalker.review.feed_list import Baseline, BaselineFile, Group
from diffwalker.review.file_tree import Node
from diffwalker.review.layers import Help, NoteList
from diffwalker.review.state import Scope

_FAR = 10**9
_PAGE_OF_TEXT = 10


async def move(pane: ReviewController, rows: int) -> None:
    state, layer = pane.state, pane.state.layer
    if isinstance(layer, Help):
        layer.top = max(0, layer.top + rows)
    elif isinstance(layer, NoteList):
        layer.selected, layer.top = max(0, min(layer.selected + rows, len(state.notes) - 1)), 0
    elif state.in_diff and state.reading:
        state.reading.move(rows)
    else:
        state.move(rows)


async def page(pane: ReviewController, direction: int) -> None:
    state, layer = pane.state, pane.state.layer
    if isinstance(layer, Help | NoteList):
        layer.top = max(0, layer.top + direction * _PAGE_OF_TEXT)
    elif state.in_diff and state.reading:
        state.reading.scroll(direction * max(pane.frame.rows_shown("diff") - 1, 1))
    else:
        state.move(direction * max(pane.frame.rows_shown("list") - 1, 1))


async def to_end(pane: ReviewController, direction: int) -> None:
    await move(pane, direction * _FAR)


async def step(pane: ReviewController, older: bool) -> None:
    state = pane.state
    if state.in_feed:
        state.move(1 if older else -1)
    elif state.tree.step_to_file(-1 if older else 1):
        state.show_selection()


async def switch_pane(pane: ReviewController) -> None:
    pane.state.in_diff, pane.state.zoomed = not pane.state.in_diff, False


async def jump_to_hunk(pane: ReviewController, direction: int) -> None:
    pane.state.in_diff = True
    if not (pane.state.reading and pane.state.reading.jump_to_edit(direction)):
        pane.host.say("no more hunks")


async def fold(pane: ReviewController) -> None:
    state, item = pane.state, pane.state.item
    if state.wanted and state.reading and state.reading.loaded.collapsed:
        state.wanted = state.wanted._replace(expanded=True)
        return
    if isinstance(item, Node):
        state.tree.toggle()
    elif isinstance(item, Baseline | BaselineFile):
        baseline = state.feed_list.baseline
        files = {} if baseline.is_open else await pane.books.journal.baseline()
        state.feed_list.toggle(baseline, [BaselineFile(*entry) for entry in files.items()])
    elif group := (state.feed_list.group_of(item) if isinstance(item, int) else item):
        assert isinstance(group, Group)
        state.feed_list.toggle(group)
    else:
        return
    state.show_selection()


async def escape(pane: ReviewController) -> None:
    """One thing at a time, from the top: a layer, a mark, a search, a filter; then back to live."""
    state = pane.state
    if state.layer:
        state.set_layer(None, time.monotonic())
    elif state.reading and state.reading.marked:
        state.reading.unmark()
    elif state.search:
        state.search = None
    elif state.feed_list.filter:
        await apply_filter(pane, "")
    else:
        await pane.go_live()


async def hold(pane: ReviewController) -> None:
    pane.state.modes.press_hold(time.monotonic())


async def step_back(pane: ReviewController) -> None:
    if place := pane.state.modes.step_back(time.monotonic()):
        await pane.return_to(place)
    else:
        pane.host.say("no back step")


async def scrub(pane: ReviewController, later: bool) -> None:
    await (_other_version if pane.state.in_feed else _other_batch)(pane, later)


async def _other_version(pane: ReviewController, later: bool) -> None:
    """One version is the new side of a change and the old side of the next, which is what carries a line across."""
    state, reading = pane.state, pane.state.reading
    other = state.feed.neighbour(reading.delta.last, later) if reading else None
    if reading is None or other is None:
        pane.host.say(f"no {'later' if later else 'earlier'} version of this file")
        return
    shared: Side = "after" if later else "before"
    if (spot := reading.spot()) and (document := reading.loaded.document):
        line = spot.line if spot.side == shared else document.across(spot.side, spot.line)
        spot = LinePosition("before" if later else "after", line, spot.rows_above)
    state.go_to_change(other.seq, spot, whole_file=True)
    pane.diffs.catch_up()
    await pane.diffs.loading.finished()
    if state.reading and (document := state.reading.loaded.document) and document.edits:
        keys = "/".join(map(pane.host.keymap.label, ("previous_hunk", "next_hunk")))
        pane.host.say(f"first changed at line {document.edits[0].new_start + 1}; {keys} go there")


async def _other_batch(pane: ReviewController, later: bool) -> None:
    state, spot = pane.state, pane.state.place().spot
    until = state.feed.batch_edge(state.scope.until, later)
    if until == state.scope.until:
        pane.host.say("this is the present" if later else "this is the baseline")
        return
    path = state.tree.current and state.tree.current.path
    await pane.set_scope(state.scope._replace(until=until))
    state.show_selection(spot if state.tree.current and state.tree.current.path == path else None)


async def rewind(pane: ReviewController) -> None:
    state, change = pane.state, pane.state.change
    until = state.feed.batch_edge(change.seq - 1, later=True) if change else 0
    await pane.set_scope(Scope("session", until=until, whole_workspace=state.scope.whole_workspace))
    if change:
        state.tree.select(change.path)
    state.show_selection()
