"""What the diff pane shows when the selection is not a file: a burst, a folder, the baseline, or nothing."""

from itertools import islice

from diffwalker.history.changeset import Delta
from diffwalker.history.stats import FileStats
from diffwalker.history.wording import titled
from diffwalker.model.status import Health
from diffwalker.review.feed_list import Baseline, BaselineFile, Group
from diffwalker.review.file_tree import Node
from diffwalker.review.keys import Keymap
from diffwalker.review.state import ReviewState
from diffwalker.text import count
from diffwalker.tui.cells import Line, fit, spread, tail, wrapped
from diffwalker.tui.views.lists import baseline_words, counts_line, kind_mark
from diffwalker.tui.views.notes import inset

_NOTHING = {
    "turn": "This turn left no file changed.",
    "session": "No file differs from the baseline.",
    "unreviewed": "Nothing is left to review.",
}


def summary_lines(
    state: ReviewState, tally: FileStats, health: Health, keymap: Keymap, cells: int, room: int
) -> list[Line]:
    item, fold_key = state.item, keymap.label("fold")
    deltas: list[Delta] = []
    wide = [note for note in reversed(state.notes) if note.target.is_wide]
    notes = [note for note in wide if isinstance(item, Node) and note.target.path == item.path]
    if isinstance(item, Group):
        heading = " · ".join(filter(None, [item.head_move, count(len(item.seqs), "file")]))
        hint = f"Press {fold_key} to {'fold' if item.is_open else 'list'} these changes."
        deltas = [Delta.of(change) for seq in item.seqs[:room] if (change := state.feed.find(seq))]
        notes = [note for note in wide if note.target.seq == item.seqs[-1]]
    elif state.feed_list.filter and (item is None or not state.feed_list.changes):
        heading, hint = "Nothing matches the filter", f"Press {keymap.label('live')} to clear it."
    elif isinstance(item, Baseline):
        heading = baseline_words(state, health).capitalize()
        hint = f"Every edit from here on appears in the feed. Press {fold_key} to list these files."
        if state.feed.info is None or state.feed.info.baseline_files is None:
            done = (cells - 6) * health.done // max(health.total, 1)
            hint = "━" * done + "─" * (cells - 6 - done)
    elif isinstance(item, Node) and item.is_folder:
        heading, hint = item.path, f"Press {fold_key} to {'close' if item.is_open else 'open'} this folder."
        deltas = list(islice((delta for delta in state.tree.outline.deltas if delta.path.startswith(item.path)), room))
    elif isinstance(item, Node | BaselineFile) and state.wanted is None:
        heading, hint = item.path, "Skipped: it is larger than max_track_bytes, or unreadable."
    else:
        heading, hint = "", _NOTHING.get(state.scope.view, "") if item is None else ""
    lines = [
        fit([("text!", " " + heading)], cells),
        *(fit([("dim", " " + row)], cells) for row in wrapped(hint, cells - 2)),
    ]
    lines += [line for note in notes for line in inset(note, state, " ", cells)]
    lines.append(fit([], cells))
    for delta in deltas:
        size = counts_line(counts) if (counts := tally.counts(delta)) else []
        name: Line = [
            ("text", " "),
            kind_mark(delta.kind),
            ("text", " " + tail(titled(delta.path, delta.rename_from), cells - 18)),
        ]
        lines.append(spread(name, [*size, ("text", " ")], cells))
    return lines
