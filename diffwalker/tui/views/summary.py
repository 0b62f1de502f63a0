"""What the diff pane shows when the selection is not a file: a turn, a group, a folder, the baseline, or nothing."""

from itertools import islice

from diffwalker.base.text import count
from diffwalker.history.changeset import Delta
from diffwalker.history.feed import Group
from diffwalker.history.turn_feed import TurnHeading
from diffwalker.history.wording import titled
from diffwalker.model.story import StoryEntry
from diffwalker.review.feed_list import Baseline, BaselineFile
from diffwalker.review.file_tree import Node
from diffwalker.review.keys import Keymap
from diffwalker.review.state import ReviewState
from diffwalker.tui.cells import Line, fit, spread, tail, wrapped
from diffwalker.tui.views.lists import baseline_words, counts_line, kind_mark
from diffwalker.tui.views.notes import inset
from diffwalker.tui.views.story import story_lines

_NOTHING = {
    "turn": "This turn left no file changed.",
    "session": "No file differs from the start of the session.",
    "unreviewed": "Nothing is left to review.",
    "uncommitted": "Nothing is uncommitted.",
}


def summary_lines(state: ReviewState, keymap: Keymap, columns: int, height: int) -> list[Line]:
    if isinstance(state.item, TurnHeading | StoryEntry):
        return story_lines(state.item, state, columns)
    item, (heading, hint) = state.item, _words(state, keymap, columns)
    deltas: list[Delta] = []
    wide = [note for note in reversed(state.notes) if note.target.is_wide]
    notes = [note for note in wide if isinstance(item, Node) and note.target.path == item.path]
    if isinstance(item, Group):
        deltas = [Delta.of(change) for change in state.group_changes[:height]]
        notes = [note for note in wide if note.target.seq == item.last]
    elif isinstance(item, Node) and item.is_folder:
        deltas = list(islice((each for each in state.tree.outline.deltas if each.path.startswith(item.path)), height))
    lines = [fit([("text!", " " + heading)], columns)]
    lines += [fit([("dim", " " + row)], columns) for row in wrapped(hint, columns - 2)]
    lines += [line for note in notes for line in inset(note, state, " ", columns)]
    lines.append(fit([], columns))
    for delta in deltas:
        counts = state.stats.counts(delta)
        name = tail(titled(delta.path, delta.rename_from), columns - 18)
        size = counts_line(counts) if counts else []
        lines.append(
            spread([("text", " "), kind_mark(delta.kind), ("text", " " + name)], [*size, ("text", " ")], columns)
        )
    return lines


def _words(state: ReviewState, keymap: Keymap, columns: int) -> tuple[str, str]:
    """A heading, and a hint to go under it."""
    item, fold_key = state.item, keymap.label("fold")
    if isinstance(item, Group):
        heading = " · ".join(filter(None, [item.title, count(item.changes, "file")]))
        return heading, f"Press {fold_key} to {'fold' if item.is_open else 'list'} these changes."
    if state.filter and (item is None or not state.feed.changes):
        return "Nothing matches the filter", f"Press {keymap.label('live')} to clear it."
    if isinstance(item, Baseline):
        heading = baseline_words(state).capitalize()
        if state.status and state.status.info.baseline_files is not None:
            listing = f"Changes count from your files as they were when this session began; {fold_key} lists those."
            return (heading, listing) if state.feed.changes else ("No change yet", _first_steps(state, keymap, listing))
        done = (columns - 6) * state.health.done // max(state.health.total, 1)
        return heading, "━" * done + "─" * (columns - 6 - done)
    if isinstance(item, Node) and item.is_folder:
        return item.path, f"Press {fold_key} to {'close' if item.is_open else 'open'} this folder."
    if isinstance(item, Node | BaselineFile) and state.diff_request is None:
        return item.path, "Not recorded: it is larger than max_track_bytes, or unreadable."
    if item is None and state.scope.view == "unreviewed":
        return _NOTHING["unreviewed"], _what_is_left(state, keymap)
    return "", _NOTHING.get(state.scope.view, "") if item is None else ""


def _first_steps(state: ReviewState, keymap: Keymap, last: str) -> str:
    steps = [
        "Save a file, or prompt an agent in this folder. Each change appears here, to read, write a note on or undo. "
        "While the bar below says FOLLOWING, the newest is shown as it comes."
    ]
    if names := [agent.title for agent in state.unconnected]:
        found = f"{' and '.join(names)} {'is' if len(names) == 1 else 'are'} installed but not connected."
        steps.append(f"{found} Press {keymap.label('connect')}, so that changes name their agent and notes reach it.")
    return "\n\n".join([*steps, last])


def _what_is_left(state: ReviewState, keymap: Keymap) -> str:
    """What still wants the operator once every file is reviewed."""
    threads, flags = sum(note.is_open for note in state.sent_notes), len(state.flags.open)
    left = []
    if state.drafts:
        left.append(f"{count(len(state.drafts), 'draft')} not sent; {keymap.label('send_review')} sends them.")
    if threads:
        left.append(f"{count(threads, 'thread')} still open; {keymap.label('next_thread')} goes to the next.")
    if flags:
        left.append(f"{count(flags, 'flag')} still open; {keymap.label('next_flag')} goes to the next.")
    return " ".join(left) or f"No open threads. {keymap.label('commit')} commits what you have reviewed."
