"""Actions that search the listed diffs."""

from collections.abc import AsyncIterator

from diffwalker.history.changeset import Delta
from diffwalker.history.search import MOST_HITS, Hit, Progress, pattern_for
from diffwalker.review.actions.viewing import VIEWS
from diffwalker.review.controller import ReviewController
from diffwalker.review.diff_cursor import DiffRequest, LinePosition
from diffwalker.review.file_tree import tree_order
from diffwalker.review.state import Prompt, ReviewState, Search


@VIEWS.action("search", ["/"], "Search added and removed lines", of_the_list=True)
async def ask_search(review: ReviewController) -> None:
    review.set_overlay(Prompt("search"))


@VIEWS.action("next_match", ["n"], "Next match", direction=1)
@VIEWS.action("previous_match", ["N"], "Previous match", direction=-1)
async def next_match(review: ReviewController, direction: int) -> None:
    state, found = review.state, review.state.search
    if found is None:
        review.say(f"Press {review.keymap.label('search')} to search.")
        return
    # Going round the end is the moment to take in the changes that have come since.
    wraps = found.finished and not 0 <= found.index + direction < len(found.hits)
    if found.listed != (state.scope, state.filter) or (wraps and found.last_seq != state.feed.page.last_seq):
        await begin_search(review, found.query)
    elif found.hits:
        await _go_to(review, found, (found.index + direction) % len(found.hits))


async def begin_search(review: ReviewController, query: str) -> None:
    state = review.state
    state.search = None
    if query:
        total = state.feed.changes if state.in_feed else len(state.tree.outline.deltas)
        state.search = Search(pattern_for(query), query, (state.scope, state.filter), state.feed.page.last_seq, total)
        await review.start_and_wait_briefly(_search(review, state.search))


async def _search(review: ReviewController, found: Search) -> None:
    state, progress = review.state, Progress()
    here = state.bookmark()
    try:
        async for hits in review.session.search(
            _listed(review), found.pattern, progress, state.layout.ignore_whitespace
        ):
            if state.search is not found or found.listed != (state.scope, state.filter):
                return
            known, found.searched = len(found.hits), progress.searched
            found.hits += hits[: MOST_HITS - known]
            onward = (
                at for at in range(known, len(found.hits)) if _is_onward(state, found.hits[at], here.seq, here.path)
            )
            if found.index < 0 and (first := next(onward, None)) is not None:
                await _go_to(review, found, first)
            review.changed()
            if len(found.hits) == MOST_HITS:
                review.say(f"Stopped at {MOST_HITS:,} matches.")
                break
        if found.index < 0 and found.hits:
            await _go_to(review, found, 0)
    finally:
        found.finished = True
        review.changed()


async def _listed(review: ReviewController) -> AsyncIterator[list[Delta]]:
    state = review.state
    if not state.in_feed:
        yield sorted(state.tree.outline.deltas, key=lambda delta: tree_order(delta.path))
        return
    async for page in review.session.timeline.pages(0, state.feed.page.last_seq, state.filter, newest_first=True):
        yield list(map(Delta.of, page))


def _is_onward(state: ReviewState, hit: Hit, seq: int | None, path: str | None) -> bool:
    """Whether a hit is at or past the row that was selected when the search began."""
    if state.in_feed:
        return seq is None or hit.delta.last.seq <= seq
    return path is None or tree_order(hit.delta.path) >= tree_order(path)


async def _go_to(review: ReviewController, found: Search, index: int) -> None:
    state = review.state
    found.index, state.in_diff = index, True
    delta, side, line = found.hits[index]
    if state.diff and state.file and state.file.delta == delta and (row := state.file.row_of(side, line)) is not None:
        state.diff.cursor = state.diff.start_of(state.file) + row
        return
    if state.in_feed:
        await review.feed.select(delta.last.seq)
    else:
        state.tree.select(delta.path)
    state.diff_request = DiffRequest(delta, LinePosition(side, line), expanded=True)
