"""Actions that choose what is listed, search it, and set how a diff is laid out."""

from collections.abc import AsyncIterator
from functools import partial

from diffwalker.base.errors import WalkError
from diffwalker.history.changeset import Delta
from diffwalker.history.filters import Filter
from diffwalker.history.search import MOST_HITS, Hit, Progress, pattern_for
from diffwalker.history.search_index import changes_to_search
from diffwalker.operations.changes import repository_of
from diffwalker.operations.outline import Entry, outline_of_deltas
from diffwalker.review.action import Section
from diffwalker.review.controller import ReviewController
from diffwalker.review.diff_cursor import DiffRequest, Layout, LinePosition
from diffwalker.review.file_tree import Node, new_lines, tree_order
from diffwalker.review.state import Prompt, ReviewState, Scope, Search, View
from diffwalker.review.targets import selected_file

VIEWS = Section("Views")
READ = Section("Read")

_CONTEXT_STEPS: tuple[int | None, ...] = (0, 3, 10, 30, 100, None)
_SIDEWAYS_COLUMNS = 20


@VIEWS.action("changes", ["1"], "Every change, newest first", of_the_list=True, view="changes")
@VIEWS.action("turn", ["2"], "Files changed in this change's turn", of_the_list=True, view="turn")
@VIEWS.action("session", ["3"], "Files changed in the session", of_the_list=True, view="session")
@VIEWS.action("unreviewed", ["4"], "What you have not reviewed", of_the_list=True, view="unreviewed")
@VIEWS.action("uncommitted", ["5"], "What is not committed", of_the_list=True, view="uncommitted")
async def show_view(review: ReviewController, view: View) -> None:
    state, timeline = review.state, review.session.timeline
    change, turn = await timeline.find(state.seq), None
    if view == "turn":
        turn = (change and change.attribution.turn) or await timeline.last_turn()
        if turn is None:
            review.say("No turns yet. One begins when you prompt an agent that has hooks (`diffwalker setup`).")
            return
    if view == "uncommitted" and await repository_of(review.session) is None:
        raise WalkError("This is not a git checkout, so nothing here is committed.")
    await review.set_scope(Scope(view, turn and turn.number, whole_workspace=state.scope.whole_workspace))
    if view == "unreviewed" and state.tree.outline.in_order:
        state.tree.select(state.tree.outline.in_order[0].path)  # It is meant to be read straight through.
    elif change and not state.in_feed:
        state.tree.select(state.tree.outline.row_for(change.path))
    state.show_selection()


@VIEWS.action("previous_turn", ["<"], "Previous turn", of_the_list=True, later=False)
@VIEWS.action("next_turn", [">"], "Next turn", of_the_list=True, later=True)
async def other_turn(review: ReviewController, later: bool) -> None:
    scope = review.state.scope
    if scope.turn is None:
        await show_view(review, "turn")
    elif turn := await review.session.timeline.turn_beside(scope.turn, later):
        await review.set_scope(scope._replace(turn=turn.number, until=None))
        review.state.show_selection()
    else:
        review.say(f"no {'later' if later else 'earlier'} turn")


@VIEWS.action("workspace", ["W"], "List unchanged files too", of_the_list=True)
async def toggle_workspace(review: ReviewController) -> None:
    state, scope = review.state, review.state.scope
    if state.in_feed:
        await review.set_scope(Scope("session", whole_workspace=True))
    else:
        await review.set_scope(scope._replace(whole_workspace=not scope.whole_workspace))
    state.show_selection()


@VIEWS.action(
    "outline", ["#"], "List the changed functions of all files, or put them away", of_the_list=True, title="functions"
)
async def toggle_functions(review: ReviewController) -> None:
    state, tree = review.state, review.state.tree
    if state.in_feed:
        await show_view(review, "session")
        tree.open_files = set()
    tree.open_files = set() if tree.open_files else set(tree.outline.by_path)
    if tree.open_files:
        await review.unless_stopped(review.tree.outline())
        review.say("" if tree.entries else "No function or class has changed here.")
    else:
        tree.show(tree.outline)
    state.show_selection()


@VIEWS.action("uses", ["*"], "List the uses of this changed function, matched by name", synonyms="callers references")
async def toggle_uses(review: ReviewController) -> None:
    state, tree = review.state, review.state.tree
    entry = state.item.entry if isinstance(state.item, Node) else None
    if entry is None:
        entry = await _entry_at_cursor(review)
        if state.in_feed:
            await show_view(review, "session")
        tree.select(entry.delta.path)
    is_selected = isinstance(state.item, Node) and state.item.entry is not None
    path, name = key = entry.delta.path, entry.name
    tree.chosen_uses[key] = not (is_selected and tree.lists_uses(entry))
    tree.open_files.add(path)
    await review.unless_stopped(review.tree.outline())
    tree.select_entry(path, name)
    state.in_diff = state.zoomed = False
    state.show_selection()
    if state.entry and state.entry.uses:
        review.say(f"{name}: {state.entry.uses.words}.")


async def _entry_at_cursor(review: ReviewController) -> Entry:
    """The innermost changed function around the cursor's line."""
    file, diff = selected_file(review), review.state.diff
    position, document = diff.position() if diff else None, file.loaded.document
    if position and document:
        line = document.file_line(position.side, position.line)
        entries = (await outline_of_deltas(review.session, [file.delta])).entries
        for entry in sorted(entries, key=lambda entry: len(entry.lines)):
            if line in (entry.old_lines if position.side == "before" else new_lines(entry)):
                return entry
    raise WalkError("The cursor is in no changed function.", f"{review.keymap.label('outline')} lists those.")


@VIEWS.action("filter", ["f"], "Filter by paths, !exclusions and @agent", ignores_diff=True)
async def ask_filter(review: ReviewController) -> None:
    async def take(text: str) -> None:
        await review.set_filter(Filter.typed(text))

    review.set_overlay(Prompt("filter (paths, !not, @agent): ", take, review.state.filter.text))


@VIEWS.action("search", ["/"], "Search added and removed lines", of_the_list=True)
async def ask_search(review: ReviewController) -> None:
    review.set_overlay(Prompt("/", partial(begin_search, review)))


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
        review.take_control()
        total = state.feed.changes if state.in_feed else len(state.tree.outline.deltas)
        state.search = Search(pattern_for(query), query, (state.scope, state.filter), state.feed.page.last_seq, total)
        await review.start_and_wait_briefly(_search(review, state.search))


async def _search(review: ReviewController, found: Search) -> None:
    state, progress = review.state, Progress()
    here = state.bookmark()
    try:
        async for hits in review.session.search(
            _listed(review, found), found.pattern, progress, state.layout.ignore_whitespace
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


async def _listed(review: ReviewController, found: Search) -> AsyncIterator[list[Delta]]:
    state = review.state
    if not state.in_feed:
        yield sorted(state.tree.outline.deltas, key=lambda delta: tree_order(delta.path))
        return
    session = review.session
    async for page in changes_to_search(
        session.journal.store, session.timeline, found.pattern, state.filter, found.last_seq
    ):
        yield page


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


@READ.action("side_by_side", ["v"], "Unified or side by side")
async def toggle_side_by_side(review: ReviewController) -> None:
    state = review.state
    state.layout = state.layout._replace(side_by_side=not state.layout.side_by_side)
    if state.diff:
        state.diff.arrange(state.diff.file.layout._replace(side_by_side=state.layout.side_by_side))


@READ.action("zoom", ["Z"], "Hide or show the list")
async def toggle_zoom(review: ReviewController) -> None:
    review.state.zoomed = review.state.in_diff = not review.state.zoomed


@READ.action("wrap", ["z"], "Wrap long lines, or scroll sideways")
async def toggle_wrap(review: ReviewController) -> None:
    state = review.state
    state.wrap = not state.wrap
    columns = review.fit().diff_columns
    if state.diff:
        state.diff.scroll_to_change(columns // 2)
    review.say("wrapping long lines" if state.wrap else f"not wrapping; {review.keymap.label('scroll_right')} scrolls")


@READ.action("scroll_left", ["h"], "Scroll left", direction=-1)
@READ.action("scroll_right", ["l"], "Scroll right", direction=1)
async def scroll_sideways(review: ReviewController, direction: int) -> None:
    review.state.wrap = False
    if diff := review.state.diff:
        diff.left = max(0, diff.left + direction * _SIDEWAYS_COLUMNS)


@READ.action("more_context", ["+", "="], "More context", direction=1)
@READ.action("less_context", ["-"], "Less context", direction=-1)
async def change_context(review: ReviewController, direction: int) -> None:
    step = _CONTEXT_STEPS.index(_layout(review).context) + direction
    context = _CONTEXT_STEPS[max(0, min(step, len(_CONTEXT_STEPS) - 1))]
    _set_context(review, context)
    review.say("the whole file" if context is None else f"{context} lines of context")


@READ.action("whole_file", ["F"], "The whole file, or its hunks")
async def toggle_whole_file(review: ReviewController) -> None:
    _set_context(review, Layout().context if _layout(review).context is None else None)


@READ.action("whitespace", ["i"], "Hide changes of formatting and whitespace, or show them", title="hide formatting")
async def toggle_whitespace(review: ReviewController) -> None:
    state, was = review.state, review.state.bookmark()
    state.layout = state.layout._replace(ignore_whitespace=not state.layout.ignore_whitespace)
    state.show_selection(was.line, was.whole_file)
    review.say(f"{'Hiding' if state.layout.ignore_whitespace else 'Showing'} changes of formatting and whitespace.")


def _layout(review: ReviewController) -> Layout:
    return review.state.file.layout if review.state.file else review.state.layout


def _set_context(review: ReviewController, context: int | None) -> None:
    state = review.state
    state.layout = state.layout._replace(context=context)
    if state.diff:
        review.fit()
        state.diff.arrange(state.layout)
