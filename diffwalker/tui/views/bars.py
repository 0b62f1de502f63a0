"""The rows around the panes: header, banner, status bar and key hints."""

from itertools import pairwise, starmap
from typing import NamedTuple

from diffwalker.history.stats import FileStats
from diffwalker.model.changes import agent_name
from diffwalker.model.status import RoomState, WriterStatus
from diffwalker.review.feed_list import Baseline, Group
from diffwalker.review.file_tree import Node
from diffwalker.review.keys import Keymap
from diffwalker.review.layers import Help, NoteEditor, NoteList, Prompt
from diffwalker.review.state import VIEWS, ReviewState, View
from diffwalker.text import byte_size, count
from diffwalker.times import clock_time
from diffwalker.tui.cells import Line, fit, line_width, spread, tail, wrapped
from diffwalker.tui.views.lists import counts_line

_STOPS = {
    "killed": "The writer is gone. Taking over…",
    "quit": "The writer quit. Taking over…",
    "stopped": "Recording was stopped by `watch stop`.",
    "idle": "Recording stopped: the room was idle.",
    "room gone": "Recording stopped: its room is gone.",
    "workspace gone": "Recording stopped: the folder is gone.",
    "failed": "Recording stopped.",
}


class Surroundings(NamedTuple):
    """What the screen says of the session beyond its journal. An archive has no writer and no room."""

    name: str
    context: str = ""
    writer: WriterStatus | None = None
    room: RoomState | None = None
    attached: bool = False
    store_bytes: int = 0
    polls_by_choice: bool = False


def header(state: ReviewState, around: Surroundings, keymap: Keymap, cells: int) -> tuple[Line, dict[View, range]]:
    """With the columns that each view's tab takes."""
    left: Line = [("text!", f" {around.name}"), ("dim", f" · {around.context}" * bool(around.context))]
    for short in (False, True):
        tabs: Line = []
        for view in VIEWS:
            if view == state.scope.view:
                tabs.append(("accent!", f" [{keymap.label(view)}:{view}]"))
            else:
                tabs.append(("dim", f" {keymap.label(view)}" if short else f"  {keymap.label(view)}:{view} "))
        if line_width(left + tabs) < cells:
            break
    edges = [cells - 1 - line_width(tabs[number:]) for number in range(len(tabs) + 1)]
    if line_width(left + tabs) >= cells:  # The branch tells look-alike worktrees apart; the start of the path does not.
        left[0] = ("text!", " " + tail(around.name, max(cells - line_width(left[1:] + tabs) - 2, 12)))
    return spread(left, [*tabs, ("text", " ")], cells, "bar"), dict(
        zip(VIEWS, starmap(range, pairwise(edges)), strict=True)
    )


def list_title(state: ReviewState, tally: FileStats) -> Line:
    wanted = state.feed_list.filter
    filtered: Line = [("warning", f" filter: {wanted.text}")] if wanted else []
    if state.in_feed:
        return [("dim", " " + count(state.feed_list.changes, "change")), *filtered]
    scope = state.scope
    line: Line = [("text!", f" {state.tree.outline.summary or 'no files'} "), *counts_line(tally.total), *filtered]
    if (last := state.feed.find(scope.until)) or scope.until == 0:
        line.append(
            ("warning", f" as of #{last.seq} {clock_time(last.batch.closed_at)}" if last else " at the baseline")
        )
    if turn := state.feed.turns.get(scope.turn or 0):
        line.append(("dim", f" turn {turn.number} {agent_name(turn.agent or '')} {turn.title}"))
    return line


def banner(around: Surroundings, keymap: Keymap, cells: int) -> list[Line]:
    writer = around.writer
    if writer is None:
        return []
    ground, text = "alarm", ""
    if not writer.alive:
        text = f"Not recording: {writer.detail}" if writer.detail else _STOPS.get(writer.reason or "killed", "")
        if writer.reason not in ("killed", "quit", None):
            again = f"Press {keymap.label('record')} to record again."
            text = f"{text} {again}" if len(text) < cells else f"Not recording. {again} {writer.detail or text}"
    elif writer.silent:
        text = f"The writer (pid {writer.pid}) is not responding; it may be suspended. Edits will be recovered."
    elif polling := writer.health.polling:
        ground = "hold" if around.polls_by_choice else ground
        text = f"Polling for changes: {polling}." + " `tt watch restart` tries events again." * (ground == "alarm")
    elif writer.health.trouble:
        ground, text = "hold", writer.health.trouble
    return [fit([("text!", " " + row)], cells, ground) for row in wrapped(text, cells - 2)][:3] if text else []


def status_bar(state: ReviewState, around: Surroundings, message: str, now: float, cells: int) -> list[Line]:
    """A message too long for the bar gets rows of its own above it."""
    mode = state.modes.mode
    name = "help" if isinstance(state.layer, Help) else "notes" if isinstance(state.layer, NoteList) else mode
    left: Line = [(f"text!/{mode}", f" {name.upper()} ")]
    if state.modes.unseen:
        left.append(("warning!", f" {state.modes.unseen:,} new"))
    if search := state.search:
        found = f"{search.index + 1} of {len(search.hits):,}" if search.hits else "no match" * search.finished
        left.append(("accent", f" /{search.query} {found}{'…' * (not search.finished)}"))
    facts = _facts(state, around, now)
    said: Line = [("text", " " + message)] if message else []
    above = []
    if message and (line_width(left + said) + 12 > cells or "\n" in message):
        above = [fit([("accent", " " + row)], cells) for row in wrapped(message, cells - 2)]
        said = []
    while facts and line_width(left + said + facts) + 2 > cells:
        facts.pop()
    return [*above, spread(left + said, facts, cells, "bar")]


def _facts(state: ReviewState, around: Surroundings, now: float) -> Line:
    """The most important first: a narrow bar drops them from the end."""
    facts: Line = [("accent", "attached")] * around.attached
    if undelivered := sum(note.undelivered for note in state.annotations):
        facts.append(("warning", f"{undelivered} undelivered"))
    if waiting := len(state.wait_reasons):
        facts.append(("note", f"{count(waiting, 'note')} waiting"))
    if around.writer is None or around.room is None:
        facts.append(("warning", "archive, read-only"))
    else:
        owner, health = around.room.owner, around.writer.health
        facts.append(("text", f"owner {agent_name(owner)}") if owner else ("dim", "no owner"))
        if health.behind_since:
            facts.append(("warning", f"lag {max(now - health.behind_since, 0):.0f} s, {count(health.backlog, 'file')}"))
        else:
            facts.append(("dim", "lag 0") if around.writer.alive else ("warning", "not recording"))
    if state.feed.info and state.feed.info.skipped:
        facts.append(("warning", f"{state.feed.info.skipped:,} skipped"))
    facts.append(("dim", byte_size(around.store_bytes)))
    return [(role, f" {text} ") for role, text in facts]


def hints(state: ReviewState, keymap: Keymap, cells: int) -> Line:
    """The keys that matter here, for as long as they fit."""
    wanted = _hinted(state)
    closing = [] if state.layer else _hint(keymap, ("help",), "help")
    line: Line = []
    for commands, word in wanted:
        if line_width(line + (hint := _hint(keymap, commands, word)) + closing) > cells:
            break
        line += hint
    return fit(line + closing, cells)


def _hint(keymap: Keymap, commands: tuple[str, ...], word: str) -> Line:
    return [("text!", " " + "/".join(map(keymap.label, commands))), ("dim", f" {word} ")]


def _hinted(state: ReviewState) -> list[tuple[tuple[str, ...], str]]:
    moving = (("up", "down"), "move")
    match state.layer:
        case NoteEditor():
            return [
                (("send",), "send"),
                (("live",), "keep draft"),
                (("recipient",), "recipient"),
                (("discard",), "discard"),
            ]
        case Prompt():
            return [(("live",), "cancel")]
        case Help():
            return [(("up", "down"), "scroll"), (("live",), "close")]
        case NoteList():
            return [
                moving,
                (("annotate",), "go to"),
                (("live",), "close"),
                (("retry",), "retry"),
                (("copy_note",), "copy"),
            ]
    following = state.modes.mode == "follow"
    wanted: list[tuple[tuple[str, ...], str]] = [moving]
    wanted += [(("back",), "back")] * (following and state.modes.has_anchor) + [(("live",), "live")] * (not following)
    wanted += [(("next_match", "previous_match"), "match")] * (state.search is not None)
    item = state.item
    if isinstance(item, Group | Baseline) or (isinstance(item, Node) and item.is_folder):
        wanted.append((("fold",), "close" if item.is_open else "open"))
    wanted += [(("annotate",), "note")] * (not isinstance(item, Baseline))
    wanted += [(("mark",), "mark") if state.in_diff else (("pane",), "diff")]
    wanted += [(("reviewed",), "reviewed")] * (not state.in_feed)
    wanted += [(("older", "newer"), "older/newer" if state.in_feed else "file")]
    wanted += [(("previous_turn", "next_turn"), "turn")] * (state.scope.view == "turn")
    wanted += [(("pane",), "list"), (("previous_hunk", "next_hunk"), "hunk")] * state.in_diff
    wanted += [(("earlier", "later"), "version" if state.in_feed else "rewind"), (("hold",), "hold")]
    return [
        *wanted,
        (("search",), "search"),
        (("explain",), "ask why"),
        (("undo",), "ask to undo"),
        (("notes",), "notes"),
        (("quit",), "quit"),
    ]
