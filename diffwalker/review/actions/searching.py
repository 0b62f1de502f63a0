"""Commands that search the listed diffs."""

import asyncio
import time

from diffwalker.history.changeset import Delta
from diffwalker.history.search import MOST_HITS, Hit, pattern_for, search
from diffwalker.review.controller import ReviewController
from diffwalker.review.diff_cursor import LinePosition
from diffwalker.review.file_tree import tree_order
from diffwalker.review.layers import Prompt
from diffwalker.review.state import DiffRequest, ReviewState, Search

_WAIT_SECONDS = 0.3  # A quick search is over before the next key is read; a long one goes on behind the keys.


async def ask_search(pane: ReviewController) -> None:
    pane.state.set_layer(Prompt("search"), time.monotonic())


async def begin_search(pane: ReviewController, query: str) -> None:
    state = pane.state
    state.search = Search(pattern_for(query), query, state.listed_from()) if query else None
    if state.search:
        await asyncio.wait([pane.tasks.create_task(pane.guard(_search(pane, state.search)))], timeout=_WAIT_SECONDS)


async def next_match(pane: ReviewController, direction: int) -> None:
    state, found = pane.state, pane.state.search
    if found is None:
        pane.host.say(f"Press {pane.host.keymap.label('search')} to search.")
    elif found.listed_from[:2] != state.listed_from()[:2] or (
        found.listed_from != state.listed_from() and _wraps(found, direction)
    ):
        await begin_search(pane, found.query)
    elif found.hits:
        _go_to(state, found, (found.index + direction) % len(found.hits))


def _wraps(found: Search, direction: int) -> bool:
    """Going round the end is the moment to take in the changes that have come since."""
    return found.finished and not 0 <= found.index + direction < len(found.hits)


async def _search(pane: ReviewController, found: Search) -> None:
    state = pane.state
    here = state.change and Delta.of(state.change) if state.in_feed else state.wanted and state.wanted.delta
    deltas = await asyncio.to_thread(_listed, state)
    async for hits in search(pane.books.journal.blobs, deltas, found.pattern):
        if state.search is not found:
            return
        known = len(found.hits)
        found.hits += hits[: MOST_HITS - known]
        onward = (at for at in range(known, len(found.hits)) if _is_onward(state, found.hits[at], here))
        if found.index < 0 and (first := next(onward, None)) is not None:
            _go_to(state, found, first)
        pane.changed()
        if len(found.hits) == MOST_HITS:
            pane.host.say(f"Stopped at {MOST_HITS:,} matches.")
            break
    found.finished = True
    if found.index < 0 and found.hits:
        _go_to(state, found, 0)
    pane.changed()


def _listed(state: ReviewState) -> list[Delta]:
    if not state.in_feed:
        return state.tree.files_in_order()
    wanted = state.feed_list.filter
    return [Delta.of(change) for change in state.feed.changes[::-1] if change.visible and wanted.admits(change)]


def _is_onward(state: ReviewState, hit: Hit, here: Delta | None) -> bool:
    if here is None:
        return True
    return hit.delta.last.seq <= here.last.seq if state.in_feed else tree_order(hit.delta.path) >= tree_order(here.path)


def _go_to(state: ReviewState, found: Search, index: int) -> None:
    found.index, state.in_diff = index, True
    delta, side, line = found.hits[index]
    if state.reading and state.wanted and state.reading.delta == delta == state.wanted.delta and state.reading.rows:
        state.reading.cursor = state.reading.row_of(side, line) or 0
        return
    if state.in_feed:
        state.feed_list.select(delta.last.seq)
    else:
        state.tree.select(delta.path)
    state.wanted = DiffRequest(delta, LinePosition(side, line), expanded=True)
