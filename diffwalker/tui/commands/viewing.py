"""Commands that choose what is listed, and how a diff is laid out."""

import time

from diffwalker.history.filters import Filter
from diffwalker.review.buffer import Buffer
from diffwalker.review.desk import Scope, View
from diffwalker.review.file_tree import tree_order
from diffwalker.review.layers import Help, Prompt
from diffwalker.review.reading import Layout
from diffwalker.tui.pane import Pane

_CONTEXT_STEPS: tuple[int | None, ...] = (0, 3, 10, 30, 100, None)
_SIDEWAYS_CELLS = 20


async def show_view(pane: Pane, view: View) -> None:
    desk, change = pane.desk, pane.desk.change
    turn = None
    if view == "turn":
        own = change and change.attribution.turn
        if (turn := own.number if own else max(desk.feed.turns, default=None)) is None:
            pane.host.say("No turns yet. They come from Talking Stick, or from hooks: `diffwalker setup --help`.")
            return
    await pane.set_scope(Scope(view, turn, whole_workspace=desk.scope.whole_workspace))
    if change and not desk.in_feed:
        desk.tree.select(change.path)
    desk.show_selection()


async def other_turn(pane: Pane, direction: int) -> None:
    desk = pane.desk
    if desk.scope.turn is None:
        await show_view(pane, "turn")
    elif beyond := [number for number in desk.feed.turns if (number - desk.scope.turn) * direction > 0]:
        await pane.set_scope(desk.scope._replace(turn=min(beyond) if direction > 0 else max(beyond), until=None))
        desk.show_selection()
    else:
        pane.host.say(f"no {'later' if direction > 0 else 'earlier'} turn")


async def toggle_workspace(pane: Pane) -> None:
    desk, scope = pane.desk, pane.desk.scope
    if desk.in_feed:
        await pane.set_scope(Scope("session", whole_workspace=True))
    else:
        await pane.set_scope(scope._replace(whole_workspace=not scope.whole_workspace))
    desk.show_selection()


async def mark_reviewed(pane: Pane) -> None:
    """The mark covers the diff on screen, and so never an edit that the operator has not seen."""
    desk = pane.desk
    if desk.reading is None or not (delta := desk.reading.delta).last.seq:
        pane.host.say("Select a changed file to mark it reviewed.")
        return
    unmarking = desk.is_reviewed(delta)
    marks = {path: 0 if unmarking else max(seq, desk.reviewed.get(path, 0)) for path, seq in delta.marks.items()}
    await pane.books.note_store.mark_reviewed(marks)
    await pane.notes_changed()
    await pane.files.rebuild()
    if unmarking:
        pane.host.say(f"{delta.path} is unreviewed again")
    elif desk.in_feed:
        desk.move(-1)
    else:
        files = desk.tree.files_in_order()
        left = [each for each in files if not desk.is_reviewed(each)]
        onward = [each for each in left if tree_order(each.path) >= tree_order(delta.path)]
        if left:
            desk.tree.select((onward or left)[0].path)
            desk.show_selection()
        else:
            pane.host.say("Everything here is reviewed.")


async def ask_filter(pane: Pane) -> None:
    pane.desk.set_layer(Prompt("filter", Buffer(pane.desk.feed_list.filter.text)), time.monotonic())


async def apply_filter(pane: Pane, text: str) -> None:
    pane.desk.feed_list.refilter(Filter.typed(text), pane.desk.feed.changes)
    await pane.files.rebuild()
    pane.desk.search = None
    pane.desk.show_selection()


async def toggle_help(pane: Pane) -> None:
    pane.desk.set_layer(None if isinstance(pane.desk.layer, Help) else Help(), time.monotonic())


def _arrange(pane: Pane, layout: Layout) -> None:
    pane.desk.layout = layout
    if reading := pane.desk.reading:
        reading.arrange(layout, reading.spot())


def _layout(pane: Pane) -> Layout:
    return pane.desk.reading.layout if pane.desk.reading else pane.desk.layout


async def toggle_side_by_side(pane: Pane) -> None:
    desk = pane.desk
    desk.layout = desk.layout._replace(side_by_side=not desk.layout.side_by_side)
    if reading := desk.reading:
        reading.arrange(reading.layout._replace(side_by_side=desk.layout.side_by_side), reading.spot())


async def change_context(pane: Pane, direction: int) -> None:
    layout = _layout(pane)
    step = max(0, min(_CONTEXT_STEPS.index(layout.context) + direction, len(_CONTEXT_STEPS) - 1))
    _arrange(pane, layout._replace(context=_CONTEXT_STEPS[step]))
    pane.host.say("the whole file" if _CONTEXT_STEPS[step] is None else f"{_CONTEXT_STEPS[step]} lines of context")


async def toggle_whole_file(pane: Pane) -> None:
    layout = _layout(pane)
    _arrange(pane, layout._replace(context=Layout().context if layout.context is None else None))


async def toggle_zoom(pane: Pane) -> None:
    desk = pane.desk
    desk.zoomed = desk.in_diff = not desk.zoomed


async def toggle_wrap(pane: Pane) -> None:
    desk = pane.desk
    desk.wrap = not desk.wrap
    if desk.reading:
        desk.reading.scroll_to_change(pane.frame.cells_of("diff") // 2)
    pane.host.say(
        "wrapping long lines" if desk.wrap else f"not wrapping; {pane.host.keymap.label('scroll_right')} scrolls"
    )


async def scroll_sideways(pane: Pane, direction: int) -> None:
    pane.desk.wrap = False
    if reading := pane.desk.reading:
        reading.left = max(0, reading.left + direction * _SIDEWAYS_CELLS)
