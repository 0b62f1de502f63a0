"""Commands that move: through the list, through a diff, and through time."""

import time

from diffwalker.model.changes import Side
from diffwalker.review.desk import Scope
from diffwalker.review.feed_list import Baseline, BaselineFile, Group
from diffwalker.review.file_tree import Node
from diffwalker.review.layers import Help, NoteList
from diffwalker.review.reading import Spot
from diffwalker.tui.commands.viewing import apply_filter
from diffwalker.tui.pane import Pane

_FAR = 10**9
_PAGE_OF_TEXT = 10


async def move(pane: Pane, rows: int) -> None:
    desk, layer = pane.desk, pane.desk.layer
    if isinstance(layer, Help):
        layer.top = max(0, layer.top + rows)
    elif isinstance(layer, NoteList):
        layer.selected, layer.top = max(0, min(layer.selected + rows, len(desk.notes) - 1)), 0
    elif desk.in_diff and desk.reading:
        desk.reading.move(rows)
    else:
        desk.move(rows)


async def page(pane: Pane, direction: int) -> None:
    desk, layer = pane.desk, pane.desk.layer
    if isinstance(layer, Help | NoteList):
        layer.top = max(0, layer.top + direction * _PAGE_OF_TEXT)
    elif desk.in_diff and desk.reading:
        desk.reading.scroll(direction * max(pane.frame.rows_shown("diff") - 1, 1))
    else:
        desk.move(direction * max(pane.frame.rows_shown("list") - 1, 1))


async def to_end(pane: Pane, direction: int) -> None:
    await move(pane, direction * _FAR)


async def step(pane: Pane, older: bool) -> None:
    desk = pane.desk
    if desk.in_feed:
        desk.move(1 if older else -1)
    elif desk.tree.step_to_file(-1 if older else 1):
        desk.show_selection()


async def switch_pane(pane: Pane) -> None:
    pane.desk.in_diff, pane.desk.zoomed = not pane.desk.in_diff, False


async def jump_to_hunk(pane: Pane, direction: int) -> None:
    pane.desk.in_diff = True
    if not (pane.desk.reading and pane.desk.reading.jump_to_edit(direction)):
        pane.host.say("no more hunks")


async def fold(pane: Pane) -> None:
    desk, item = pane.desk, pane.desk.item
    if desk.wanted and desk.reading and desk.reading.loaded.collapsed:
        desk.wanted = desk.wanted._replace(expanded=True)
        return
    if isinstance(item, Node):
        desk.tree.toggle()
    elif isinstance(item, Baseline | BaselineFile):
        baseline = desk.feed_list.baseline
        files = {} if baseline.is_open else await pane.books.journal.baseline()
        desk.feed_list.toggle(baseline, [BaselineFile(*entry) for entry in files.items()])
    elif group := (desk.feed_list.group_of(item) if isinstance(item, int) else item):
        assert isinstance(group, Group)
        desk.feed_list.toggle(group)
    else:
        return
    desk.show_selection()


async def escape(pane: Pane) -> None:
    """One thing at a time, from the top: a layer, a mark, a search, a filter; then back to live."""
    desk = pane.desk
    if desk.layer:
        desk.set_layer(None, time.monotonic())
    elif desk.reading and desk.reading.marked:
        desk.reading.unmark()
    elif desk.search:
        desk.search = None
    elif desk.feed_list.filter:
        await apply_filter(pane, "")
    else:
        await pane.go_live()


async def hold(pane: Pane) -> None:
    pane.desk.modes.press_hold(time.monotonic())


async def step_back(pane: Pane) -> None:
    if place := pane.desk.modes.step_back(time.monotonic()):
        await pane.return_to(place)
    else:
        pane.host.say("no back step")


async def scrub(pane: Pane, later: bool) -> None:
    await (_other_version if pane.desk.in_feed else _other_batch)(pane, later)


async def _other_version(pane: Pane, later: bool) -> None:
    """One version is the new side of a change and the old side of the next, which is what carries a line across."""
    desk, reading = pane.desk, pane.desk.reading
    other = desk.feed.neighbour(reading.delta.last, later) if reading else None
    if reading is None or other is None:
        pane.host.say(f"no {'later' if later else 'earlier'} version of this file")
        return
    shared: Side = "after" if later else "before"
    if (spot := reading.spot()) and (document := reading.loaded.document):
        line = spot.line if spot.side == shared else document.across(spot.side, spot.line)
        spot = Spot("before" if later else "after", line, spot.rows_above)
    desk.go_to_change(other.seq, spot, whole_file=True)
    pane.diffs.catch_up()
    await pane.diffs.loading.finished()
    if desk.reading and (document := desk.reading.loaded.document) and document.edits:
        keys = "/".join(map(pane.host.keymap.label, ("previous_hunk", "next_hunk")))
        pane.host.say(f"first changed at line {document.edits[0].new_start + 1}; {keys} go there")


async def _other_batch(pane: Pane, later: bool) -> None:
    desk, spot = pane.desk, pane.desk.place().spot
    until = desk.feed.batch_edge(desk.scope.until, later)
    if until == desk.scope.until:
        pane.host.say("this is the present" if later else "this is the baseline")
        return
    path = desk.tree.current and desk.tree.current.path
    await pane.set_scope(desk.scope._replace(until=until))
    desk.show_selection(spot if desk.tree.current and desk.tree.current.path == path else None)


async def rewind(pane: Pane) -> None:
    desk, change = pane.desk, pane.desk.change
    until = desk.feed.batch_edge(change.seq - 1, later=True) if change else 0
    await pane.set_scope(Scope("session", until=until, whole_workspace=desk.scope.whole_workspace))
    if change:
        desk.tree.select(change.path)
    desk.show_selection()
