"""Turning the cursor into an operation's arguments: a selection, a note's anchor, a note, or some files."""

from diffwalker.base.errors import WalkError
from diffwalker.history.changeset import Delta
from diffwalker.history.feed import Group
from diffwalker.history.quoting import target_for, wide_target
from diffwalker.history.selection import Selection
from diffwalker.history.turn_feed import TurnHeading, turn_of
from diffwalker.model.changes import Change, Side
from diffwalker.model.notes import Draft, Note, NoteAnchor
from diffwalker.model.story import StoryEntry
from diffwalker.operations.commit import uncommitted_lines
from diffwalker.operations.outline import Entry
from diffwalker.review.controller import ReviewController
from diffwalker.review.diff_cursor import DiffRows, SelectedLines
from diffwalker.review.file_tree import Node
from diffwalker.review.state import NoteList


def selected_file(review: ReviewController) -> DiffRows:
    if review.state.file is None:
        raise WalkError("Select a file first.")
    return review.state.file


def selected_lines(review: ReviewController) -> SelectedLines | None:
    """The selected lines, or else the cursor's line if the diff has the focus."""
    state = review.state
    is_on_use = isinstance(state.item, Node) and state.item.use is not None
    if state.file and state.diff and (state.diff.marked or state.in_diff or is_on_use):
        return state.diff.selection()
    return None


def selected_entry(review: ReviewController) -> Entry | None:
    """The function whose row is selected, unless the operator has gone into the diff."""
    state = review.state
    return state.entry if state.file and state.diff and not (state.diff.marked or state.in_diff) else None


async def files_of_row(review: ReviewController) -> list[Delta]:
    """The file on screen and any that repeat its edit, or the files or changes that the selected row stands for."""
    state, item = review.state, review.state.item
    if state.file:
        return [state.file.delta] if state.in_feed else state.tree.outline.files_for(state.file.delta)
    if isinstance(item, Node) and item.is_folder:
        return state.tree.outline.files_in(item.path)
    if isinstance(item, Group):
        return await _changes(review, item.first, item.last)
    if isinstance(item, TurnHeading):
        return [delta for delta in await _changes(review, item.first, item.last) if turn_of(delta.last) == item.number]
    if isinstance(item, StoryEntry) and item.call_id:
        return list(map(Delta.of, await review.session.timeline.of_call(item.call_id)))
    return []


async def files_of_list(review: ReviewController) -> list[Delta]:
    """The files of the changeset, or the changes of the feed that pass the filter."""
    state = review.state
    return await _changes(review, 1, state.feed.page.last_seq) if state.in_feed else list(state.tree.outline.deltas)


async def files_of_batch(review: ReviewController) -> list[Delta]:
    """The changes of the selected row's group or batch, or all the files of the changeset."""
    state = review.state
    if not state.in_feed:
        return list(state.tree.outline.deltas)
    if isinstance(state.item, TurnHeading | StoryEntry):
        return await files_of_row(review)
    if group := state.feed.group_of(state.seq or 0):
        return await _changes(review, group.first, group.last)
    return list(map(Delta.of, await review.session.timeline.batch_of(state.change))) if state.change else []


async def selection_at_cursor(review: ReviewController) -> Selection:
    """The selected lines; else the hunk under the cursor, if the diff has the focus; else the selected row."""
    item = review.state.item
    if isinstance(item, TurnHeading) and not review.state.filter:
        return Selection(turn=item.number)
    if entry := selected_entry(review):
        return _within_view(review, Selection.of_delta(selected_file(review).delta)._replace(definition=entry.name))
    lines = _lines_selection(review)
    if lines and review.state.scope.view == "uncommitted":
        return await uncommitted_lines(review.session, selected_file(review).delta, lines.lines, lines.old_lines)
    return _within_view(review, lines) if lines else await selection_of(review, await files_of_row(review))


async def selection_of_view(review: ReviewController) -> Selection:
    """In the feed, the selected row's turn, or else the changes made with it. Elsewhere, all that is listed."""
    state, scope = review.state, review.state.scope
    change = await review.session.timeline.find(state.seq) if state.in_feed else None
    if change and change.attribution.turn:
        return Selection(turn=change.attribution.turn.number)
    if state.in_feed or state.filter or scope.until is not None or scope.view in ("unreviewed", "uncommitted"):
        return await selection_of(review, await files_of_batch(review))
    return Selection(turn=scope.turn) if scope.view == "turn" else Selection(since=0)


async def note_anchor(review: ReviewController, whole_batch: bool = False) -> NoteAnchor:
    """The selected lines, or else all that the selected row stands for."""
    state, file = review.state, review.state.file
    if whole_batch or file is None:
        if deltas := await (files_of_batch if whole_batch else files_of_row)(review):
            first, last = min(delta.first_seq for delta in deltas), max(delta.last.seq for delta in deltas)
            return wide_target(deltas, state.scope.name or f"changes #{first} to #{last}")
    elif (entry := selected_entry(review)) and (document := file.loaded.document):
        first, last = (document.index_of(entry.side, line) + 1 for line in (entry.lines[0], entry.lines[-1]))
        return target_for(file.delta, document, entry.side, (first, last), state.scope.name)
    elif file.delta.last.seq and (lines := selected_lines(review)):
        span = (lines.first, lines.last)
        return target_for(file.delta, file.loaded.document, lines.side, span, state.scope.name, lines.rows)
    elif file.delta.last.seq:
        return target_for(file.delta, file.loaded.document, scope=state.scope.name)
    elif lines := selected_lines(review):
        return await review.session.notes.target_in_file(file.delta.path, (lines.first, lines.last))
    raise WalkError("A note is about a change or some lines.", "Select a changed file, or go into a file's lines.")


async def _changes(review: ReviewController, first: int, last: int) -> list[Delta]:
    return list(map(Delta.of, await review.session.timeline.changes(first - 1, last, review.state.filter)))


def selected_note(review: ReviewController) -> Note | Draft:
    """The note that is selected in the list of notes; else the one at the cursor; else the only one on the diff."""
    state, file = review.state, review.state.file
    if isinstance(state.overlay, NoteList) and state.notes:
        return state.notes[state.overlay.selected]
    if state.overlay or state.diff is None:
        candidates = [note for note in state.notes if note.id == state.thread_id]
    elif file:
        row = state.diff.locate(state.diff.cursor)[1]
        at_cursor = [note for note, line in file.notes if line and file.row_of(line.side, line.line) == row]
        visited = [note for note, line in file.notes if line is None and note.id == state.thread_id]
        candidates = (at_cursor if state.in_diff else []) or visited or [note for note, _ in file.notes]
        if at_cursor and candidates is at_cursor:
            candidates = [note for note in at_cursor if note.id == state.thread_id] or at_cursor[:1]
    else:
        candidates = []
    if len(candidates) != 1:
        keys = review.keymap.label("next_thread"), review.keymap.label("notes")
        raise WalkError(
            "No note is under the cursor.", f"{keys[0]} goes to the next open one, and {keys[1]} lists all."
        )
    state.thread_id = candidates[0].id
    return candidates[0]


def _lines_selection(review: ReviewController) -> Selection | None:
    """The selected lines, or else the hunk under the cursor if the diff has the focus."""
    state, file, diff = review.state, review.state.file, review.state.diff
    document = file.loaded.document if file else None
    if file is None or diff is None or document is None or not file.edits or not (diff.marked or state.in_diff):
        return None
    if diff.marked and (selection := diff.selection()):
        changed = [line for row in selection.rows for line in row.changed_lines()]
    else:
        changed = [line for edit in diff.hunk() for line in file.lines_of(edit)]
    if not changed:
        raise WalkError("No changed line is under the cursor.", "Select some, or take the whole file from the list.")

    def span(side: Side) -> range | None:
        lines = [document.file_line(side, line) for each, line in changed if each == side]
        return range(min(lines), max(lines) + 1) if lines else None

    return Selection.of_delta(file.delta)._replace(lines=span("after"), old_lines=span("before"))


async def selection_of(review: ReviewController, deltas: list[Delta]) -> Selection:
    """All the changes behind some deltas."""
    deltas = [delta for delta in deltas if delta.last.seq]
    if not deltas:
        raise WalkError("No change is selected.")
    if len(deltas) == 1 and review.state.file:
        return _within_view(review, Selection.of_delta(deltas[0]))
    seqs = [seq for delta in deltas for seq in delta.seqs]
    behind = await review.session.timeline.changes_behind([delta for delta in deltas if not delta.seqs], None)
    seqs += [seq for changes in behind.values() for seq, is_behind in changes.items() if is_behind]
    return _within_view(review, Selection.of_changes(seqs))


def _within_view(review: ReviewController, selection: Selection) -> Selection:
    """Changes that were chosen as a turn's or an agent's say so, since a guess among them is then asked about."""
    state = review.state
    if state.in_feed and isinstance(state.item, Change):
        return selection
    turn = turn_of(state.item) if isinstance(state.item, TurnHeading | StoryEntry) else state.scope.turn
    agents = {agent for agent in state.agent_names if state.filter.agent and state.filter.admits_agent(agent)}
    return selection._replace(turn=turn, agent=agents.pop() if len(agents) == 1 else None)
