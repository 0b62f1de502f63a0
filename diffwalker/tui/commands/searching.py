"""Commands that search the listed diffs."""

import asyncio
import time

from diffwalker.history.changeset import Delta
from diffwalker.history.search import MOST_HITS, Hit, pattern_for, search
from diffwalker.review.desk import Desk, Search, Wanted
from diffwalker.review.file_tree import tree_order
from diffwalker.review.layers import Prompt
from diffwalker.review.reading import Spot
from diffwalker.tui.pane import Pane

_WAIT_SECONDS = 0.3  # A quick search is over before the next key is read; a long one goes on behind the keys.


async def ask_search(pane: Pane) -> None:
    pane.desk.set_layer(Prompt("search"), time.monotonic())


async def begin_search(pane: Pane, query: str) -> None:
    desk = pane.desk
    desk.search = Search(pattern_for(query), query, desk.listed_from()) if query else None
    if desk.search:
        await asyncio.wait([pane.tasks.create_task(pane.guard(_search(pane, desk.search)))], timeout=_WAIT_SECONDS)


async def next_match(pane: Pane, direction: int) -> None:
    desk, found = pane.desk, pane.desk.search
    if found is None:
        pane.host.say(f"Press {pane.host.keymap.label('search')} to search.")
    elif found.listed_from[:2] != desk.listed_from()[:2] or (
        found.listed_from != desk.listed_from() and _wraps(found, direction)
    ):
        await begin_search(pane, found.query)
    elif found.hits:
        _go_to(desk, found, (found.index + direction) % len(found.hits))


def _wraps(found: Search, direction: int) -> bool:
    """Going round the end is the moment to take in the changes that have come since."""
    return found.finished and not 0 <= found.index + direction < len(found.hits)


async def _search(pane: Pane, found: Search) -> None:
    desk = pane.desk
    here = desk.change and Delta.of(desk.change) if desk.in_feed else desk.wanted and desk.wanted.delta
    deltas = await asyncio.to_thread(_listed, desk)
    async for hits in search(pane.books.journal.blobs, deltas, found.pattern):
        if desk.search is not found:
            return
        known = len(found.hits)
        found.hits += hits[: MOST_HITS - known]
        onward = (at for at in range(known, len(found.hits)) if _is_onward(desk, found.hits[at], here))
        if found.index < 0 and (first := next(onward, None)) is not None:
            _go_to(desk, found, first)
        pane.changed()
        if len(found.hits) == MOST_HITS:
            pane.host.say(f"Stopped at {MOST_HITS:,} matches.")
            break
    found.finished = True
    if found.index < 0 and found.hits:
        _go_to(desk, found, 0)
    pane.changed()


def _listed(desk: Desk) -> list[Delta]:
    if not desk.in_feed:
        return desk.tree.files_in_order()
    wanted = desk.feed_list.filter
    return [Delta.of(change) for change in desk.feed.changes[::-1] if change.visible and wanted.admits(change)]


def _is_onward(desk: Desk, hit: Hit, here: Delta | None) -> bool:
    if here is None:
        return True
    return hit.delta.last.seq <= here.last.seq if desk.in_feed else tree_order(hit.delta.path) >= tree_order(here.path)


def _go_to(desk: Desk, found: Search, index: int) -> None:
    found.index, desk.in_diff = index, True
    delta, side, line = found.hits[index]
    if desk.reading and desk.wanted and desk.reading.delta == delta == desk.wanted.delta and desk.reading.rows:
        desk.reading.cursor = desk.reading.row_of(side, line) or 0
        return
    if desk.in_feed:
        desk.feed_list.select(delta.last.seq)
    else:
        desk.tree.select(delta.path)
    desk.wanted = Wanted(delta, Spot(side, line), expanded=True)
