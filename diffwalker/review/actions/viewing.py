"""Commands that choose what is listed, and how a diff is laid out."""

import time

from diffwalker.history.filters import Filter
from diffwalker.review.buffer import Buffer
from diffwalker.review.controller import ReviewController
from diffwalker.review.diff_cursor import Layout
from diffwalker.review.file_tree import tree_order
from diffwalker.review.layers import Help, Prompt
from diffwalker.review.state import Scope, View

_CONTEXT_STEPS: tuple[int | None, ...] = (0, 3, 10, 30, 100, None)
_SIDEWAYS_CELLS = 20


async def show_view(pane: ReviewController, view: View) -> None:
    state, change = pane.state, pane.state.change
    turn = None
    if view == "turn":
        own = change and change.attribution.turn
        if (turn := own.number if own else max(state.feed.turns, default=None)) is None:
            pane.host.say("No turns yet. They come from Talking Stick, or from hooks: `diffwalker setup --help`.")
            return
    await pane.set_scope(Scope(view, turn, whole_workspace=state.scope.whole_workspace))
    if change and not state.in_feed:
        state.tree.select(change.path)
    state.show_selection()


async def other_turn(pane: ReviewController, direction: int) -> None:
    state = pane.state
    if state.scope.turn is None:
        await show_view(pane, "turn")
    elif beyond := [number for number in state.feed.turns if (number - state.scope.turn) * direction > 0]:
        await pane.set_scope(state.scope._replace(turn=min(beyond) if direction > 0 else max(beyond), until=None))
        state.show_selection()
    else:
        pane.host.say(f"no {'later' if direction > 0 else 'earlier'} turn")


async def toggle_workspace(pane: ReviewController) -> None:
    state, scope = pane.state, pane.state.scope
    if state.in_feed:
        await pane.set_scope(Scope("session", whole_workspace=True))
    else:
        await pane.set_scope(scope._replace(whole_workspace=not scope.whole_workspace))
    state.show_selection()


async def mark_reviewed(pane: ReviewController) -> None:
    """The mark covers the diff on screen, and so never an edit that the operator has not seen."""
    state = pane.state
    if state.reading is None or not (delta := state.reading.delta).last.seq:
        pane.host.say("Select a changed file to mark it reviewed.")
        return
    unmarking = state.is_reviewed(delta)
    marks = {path: 0 if unmarking else max(seq, state.reviewed.get(path, 0)) for path, seq in delta.marks.items()}
    await pane.books.note_store.mark_reviewed(marks)
    await pane.notes_changed()
    await pane.files.rebuild()
    if unmarking:
        pane.host.say(f"{delta.path} is unreviewed again")
    elif state.in_feed:
        state.move(-1)
    else:
        files = state.tree.files_in_order()
        left = [each for each in files if not state.is_reviewed(each)]
        onward = [each for each in left if tree_order(each.path) >= tree_order(delta.path)]
        if left:
            state.tree.select((onward or left)[0].path)
            state.show_selection()
        else:
            pane.host.say("Everything here is reviewed.")


async def ask_filter(pane: ReviewController) -> None:
    pane.state.set_layer(Prompt("filter", Buffer(pane.state.feed_list.filter.text)), time.monotonic())


async def apply_filter(pane: ReviewController, text: str) -> None:
    pane.state.feed_list.refilter(Filter.typed(text), pane.state.feed.changes)
    await pane.files.rebuild()
    pane.state.search = None
    pane.state.show_selection()


async def toggle_help(pane: ReviewController) -> None:
    pane.state.set_layer(None if isinstance(pane.state.layer, Help) else Help(), time.monotonic())


def _arrange(pane: ReviewController, layout: Layout) -> None:
    pane.state.layout = layout
    if reading := pane.state.reading:
        reading.arrange(layout, reading.spot())


def _layout(pane: ReviewController) -> Layout:
    return pane.state.reading.layout if pane.state.reading else pane.state.layout


async def toggle_side_by_side(pane: ReviewController) -> None:
    state = pane.state
    state.layout = state.layout._replace(side_by_side=not state.layout.side_by_side)
    if reading := state.reading:
        reading.arrange(reading.layout._replace(side_by_side=state.layout.side_by_side), reading.spot())


async def change_context(pane: ReviewController, direction: int) -> None:
    layout = _layout(pane)
    step = max(0, min(_CONTEXT_STEPS.index(layout.context) + direction, len(_CONTEXT_STEPS) - 1))
    _arrange(pane, layout._replace(context=_CONTEXT_STEPS[step]))
    pane.host.say("the whole file" if _CONTEXT_STEPS[step] is None else f"{_CONTEXT_STEPS[step]} lines of context")


async def toggle_whole_file(pane: ReviewController) -> None:
    layout = _layout(pane)
    _arrange(pane, layout._replace(context=Layout().context if layout.context is None else None))


async def toggle_zoom(pane: ReviewController) -> None:
    state = pane.state
    state.zoomed = state.in_diff = not state.zoomed


async def toggle_wrap(pane: ReviewController) -> None:
    state = pane.state
    state.wrap = not state.wrap
    if state.reading:
        state.reading.scroll_to_change(pane.frame.cells_of("diff") // 2)
    pane.host.say(
        "wrapping long lines" if state.wrap else f"not wrapping; {pane.host.keymap.label('scroll_right')} scrolls"
    )


async def scroll_sideways(pane: ReviewController, direction: int) -> None:
    pane.state.wrap = False
    if reading := pane.state.reading:
        reading.left = max(0, reading.left + direction * _SIDEWAYS_CELLS)
