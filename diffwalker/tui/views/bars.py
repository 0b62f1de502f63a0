"""The rows around the panes: header, banner, status bar and key hints."""

from collections.abc import Iterable, Iterator
from itertools import pairwise, starmap
from pathlib import Path

from diffwalker.base.text import count
from diffwalker.base.times import clock_time
from diffwalker.history.feed import Group
from diffwalker.history.turn_feed import TurnHeading
from diffwalker.model.notes import Note
from diffwalker.model.status import SessionStatus
from diffwalker.review.action import Palette
from diffwalker.review.feed_list import Baseline
from diffwalker.review.file_tree import Node
from diffwalker.review.keys import Keymap
from diffwalker.review.state import VIEWS, CommitEditor, Help, NoteEditor, NoteList, Preview, ReviewState, View
from diffwalker.tui.cells import Line, fit, line_width, spread, tail, wrapped
from diffwalker.tui.views.flags import flag_count
from diffwalker.tui.views.lists import counts_line
from diffwalker.tui.views.story import agent_fact, last_test_fact

Hint = tuple[str, str]  # The names of some actions, and a word for them.

_NOT_IN_ARCHIVES = {
    *("annotate", "explain", "note_flag", "dismiss_flag", "send_review", "reply", "resolve"),
    *("restore", "board", "commit", "pause"),
}
_CLOSING_HINTS = (("palette", "more"), ("help", "help"))
_LEAST_NAME_CELLS = 16
_NARROW = 60
_MOST_HINTS = 7
_NEARLY_FULL = 0.8
_MODE_NAMES = {"follow": "following", "review": "reading", "hold": "holding", "compose": "typing"}
_OVERLAY_NAMES: dict[type, str] = {Help: "help", NoteList: "notes", Preview: "preview", Palette: "actions"}
_OVERLAY_NAMES |= {CommitEditor: "commit"}
_STOPS = {
    "killed": "The recorder is gone. Taking over…",
    "quit": "The recorder quit. Taking over…",
    "stopped": "Recording was stopped by `watch stop`.",
    "idle": "Recording stopped: no agent was active for a long time.",
    "room gone": "Recording stopped: its Talking Stick room is gone.",
    "workspace gone": "Recording stopped: the folder is gone.",
    "failed": "Recording stopped.",
}


def short_path(path: Path) -> str:
    return f"~/{path.relative_to(Path.home())}" if Path.home() in path.parents else str(path)


def _name(status: SessionStatus | None) -> str:
    if status is None:
        return ""
    if status.archive:
        return f"{status.archive}: {status.workspace}"
    return short_path(Path(status.workspace))


def header(state: ReviewState, keymap: Keymap, cells: int) -> tuple[Line, dict[View, range]]:
    """The top row, and the columns that each view's tab takes in it."""
    name, context = _name(state.status), state.status.context if state.status else ""
    left: Line = [("text!", f" {name}"), ("dim", f" · {context}" if context else "")]
    for short in (False, True):
        tabs: Line = []
        for view in VIEWS:
            if view == state.scope.view:
                tabs.append(("accent!", f" [{keymap.label(view)}:{view}]"))
            else:
                tabs.append(("dim", f" {keymap.label(view)}" if short else f"  {keymap.label(view)}:{view} "))
        if line_width(tabs) + min(line_width(left), line_width(left[1:]) + _LEAST_NAME_CELLS) < cells:
            break
    edges = [cells - 1 - line_width(tabs[number:]) for number in range(len(tabs) + 1)]
    if line_width(left + tabs) >= cells:  # The branch tells look-alike worktrees apart; the start of the path does not.
        left[0] = ("text!", " " + tail(name, max(cells - line_width(left[1:] + tabs) - 2, 12)))
    return spread(left, [*tabs, ("text", " ")], cells, "bar"), dict(
        zip(VIEWS, starmap(range, pairwise(edges)), strict=True)
    )


def list_title(state: ReviewState) -> Line:
    filtered: Line = [("warning", f" filter: {state.filter.text}")] if state.filter else []
    if state.in_feed:
        return [("dim", " " + count(state.feed.changes, "change")), *filtered]
    files = len(state.tree.outline.deltas)
    line: Line = [("text!", f" {count(files, 'file')} "), *counts_line(state.stats.total)] if files else []
    line = [*(line or [("text!", " no files")]), *filtered]
    if state.as_of:
        line.append(("warning", f" as of #{state.as_of.seq} {clock_time(state.as_of.batch.closed_at)}"))
    elif state.scope.until == 0:
        line.append(("warning", " at the start"))
    if turn := state.turn:
        who = "you" if turn.is_by_operator else state.name_of(turn.agent or "")
        line.append(("dim", f" turn {turn.number} {who} {turn.title}"))
    return line


def banner(state: ReviewState, keymap: Keymap, cells: int) -> list[Line]:
    """The rows under the header that say what is wrong with recording, if anything."""
    writer = state.status.writer if state.status else None
    if writer is None:
        return []
    ground, text = "alarm", ""
    if not writer.alive:
        text = f"Not recording: {writer.detail}" if writer.detail else _STOPS.get(writer.reason or "killed", "")
        if writer.reason not in ("killed", "quit", None):
            again = f"Press {keymap.label('record')} to record again."
            text = f"{text} {again}" if len(text) < cells else f"Not recording. {again} {writer.detail or text}"
    elif writer.silent:
        text = f"The recorder (pid {writer.pid}) is not responding; it may be suspended. Edits will be found later."
    elif polling := writer.health.polling:
        text = f"Polling for changes: {polling}."
        if state.polls_by_choice:
            ground = "hold"
        else:
            text += " `diffwalker watch restart` tries events again."
    elif writer.health.trouble:
        ground, text = "hold", writer.health.trouble
    return [fit([("text!", " " + row)], cells, ground) for row in wrapped(text, cells - 2)][:3] if text else []


def status_bar(state: ReviewState, message: str, now: float, cells: int) -> list[Line]:
    """The mode, the message and some facts. A message too long for the bar gets rows of its own above it."""
    mode = state.modes.mode
    name = _OVERLAY_NAMES.get(type(state.overlay), _MODE_NAMES[mode])
    left: Line = [(f"text!/{mode}", f" {name.upper()} ")]
    # The Unreviewed view lists whatever is new, so a count there would go on naming what has been read.
    if (unseen := state.modes.unseen) and state.scope.view != "unreviewed":
        left.append(("warning!", f" {count(unseen, 'new change')} " if cells >= _NARROW else f" {unseen:,} new "))
    diff = None if state.search else state.diff
    if diff and diff.continuous and (number := state.tree.outline.number_of(diff.file.delta.path)):
        left.append(("text", f" file {number:,} of {len(state.tree.outline.deltas):,} "))
    if search := state.search:
        words = [f" /{search.query}"]
        if search.hits:
            words.append(f"{search.index + 1} of {len(search.hits):,}")
        if not search.finished:
            words.append(f"… {100 * search.searched // max(search.total, 1)}%")
        elif not search.hits:
            words.append("no match")
        left.append(("accent", " ".join(words)))
    facts = _facts(state, state.status, now) if state.status else []
    said: Line = [("text", " " + message)] if message else []
    above = []
    if message and (line_width(left + said) + 12 > cells or "\n" in message):
        above = [fit([("accent", " " + row)], cells) for row in wrapped(message, cells - 2)]
        said = []
    while facts and line_width(left + said + facts) + 2 > cells:
        facts.pop()
    return [*above, spread(left + said, facts, cells, "bar")]


def _facts(state: ReviewState, status: SessionStatus, now: float) -> Line:
    """The facts of the status bar, the most important first: a narrow bar drops them from the end."""
    waiting = [agent for agent in state.agents if agent.state == "waiting" or agent.pause]
    facts: Line = [fact for agent in waiting for fact in agent_fact(agent, now)]
    facts += [("accent", "attached, read-only")] if status.attached else []
    facts += [("accent", "committing…")] if state.is_committing else []
    facts += flag_count(state)
    if undelivered := sum(note.undelivered for note in state.sent_notes):
        facts.append(("warning", f"{undelivered} undelivered"))
    if state.drafts:
        facts.append(("warning", count(len(state.drafts), "draft")))
    threads, unread_notes = sum(note.is_open for note in state.sent_notes), len(state.wait_reasons)
    if threads > unread_notes:
        facts.append(("note", count(threads, "open thread") + (f", {unread_notes} waiting" if unread_notes else "")))
    elif unread_notes:
        facts.append(("note", f"{count(unread_notes, 'note')} waiting"))
    if unread := sum(note.unread_replies for note in state.sent_notes):
        facts.append(("note!", f"{unread} new {'reply' if unread == 1 else 'replies'}"))
    if status.writer is None or status.room is None:
        facts.append(("warning", "archive, read-only"))
    else:
        owner, health = status.room.owner, status.writer.health
        if status.room.kind == "talking-stick" and owner:
            facts.append(("text", f"{state.name_of(owner)} has the stick"))
        if health.behind_since:
            seconds = max(now - health.behind_since, 0)
            facts.append(("warning", f"recording is {seconds:.0f} s behind, {count(health.backlog, 'file')}"))
        elif not status.writer.alive:
            facts.append(("warning", "not recording"))
    facts += [last_test_fact(state.last_test)] if state.last_test else []
    facts += [fact for agent in state.agents if agent not in waiting for fact in agent_fact(agent, now)]
    if status.info.skipped:
        facts.append(("warning", f"{count(status.info.skipped, 'file')} not recorded"))
    if status.writer and (share := status.store_bytes / state.max_store_bytes) >= _NEARLY_FULL:
        facts.append(("warning", f"history is {min(share, 1):.0%} full"))
    return [(role, f" {text} ") for role, text in facts]


def hints(state: ReviewState, keymap: Keymap, cells: int) -> Line:
    """The keys that matter here, for as long as they fit."""
    if isinstance(state.overlay, Palette):
        return palette_hints(keymap, cells)
    if state.overlay:
        return hint_line(_overlay_hints(state), keymap, cells, closing_hints=())
    return hint_line(_pane_hints(state), keymap, cells)


def palette_hints(keymap: Keymap, cells: int) -> Line:
    own: Line = [("text!", " ↑/↓"), ("dim", " choose "), ("text!", " enter"), ("dim", " run ")]
    return fit(own + _hint(keymap, "live", "close"), cells)


def hint_line(
    wanted: Iterable[Hint], keymap: Keymap, cells: int, closing_hints: Iterable[Hint] = _CLOSING_HINTS
) -> Line:
    """As many of the wanted hints as fit before the closing ones."""
    closing = [piece for actions, word in closing_hints for piece in _hint(keymap, actions, word)]
    line: Line = []
    for actions, word in wanted:
        hint = _hint(keymap, actions, word)
        if line_width(line + hint + closing) > cells:
            break
        line += hint
    return fit(line + closing, cells)


def _hint(keymap: Keymap, actions: str, word: str) -> Line:
    return [("text!", " " + "/".join(map(keymap.label, actions.split()))), ("dim", f" {word} ")]


def _overlay_hints(state: ReviewState) -> list[Hint]:
    match state.overlay:
        case NoteEditor():
            sending = [("send", "send now"), ("live", "keep as draft"), ("discard", "discard")]
            return [
                *sending,
                ("send_and_pause", "send and pause"),
                ("suggest", "suggest code"),
                ("recipient", "recipient"),
            ]
        case NoteList() if not state.notes:
            return [("live", "close")]
        case NoteList():
            threads = [("reply", "reply"), ("resolve", "resolve"), ("since_note", "since"), ("withdraw", "withdraw")]
            sending = [("send_review", "send drafts"), ("retry", "retry"), ("copy_note", "copy")]
            return [("annotate", "go to"), ("live", "close"), *threads, *sending]
        case CommitEditor(offers=offers, is_in_check=is_in_check):
            first, *others = ((offer.action, offer.words) for offer in offers)
            field = ("pane", "message" if is_in_check else "test first")
            return [first, ("live", "cancel"), field, *others, ("page_up page_down", "scroll")]
        case Preview(offers=offers) if offers:
            return [*((offer.action, offer.words) for offer in offers), ("live", "cancel"), ("up down", "scroll")]
        case Help():
            return [("live", "close"), ("page_down", "all keys"), ("palette", "find an action")]
    return [("up down", "scroll"), ("live", "close")]


def _pane_hints(state: ReviewState) -> list[Hint]:
    """The few keys that matter now. The most useful come first, since a narrow pane drops the last."""
    is_archive = state.status is not None and state.status.writer is None
    here, loop = (
        [hint for hint in hints if not (is_archive and hint[0] in _NOT_IN_ARCHIVES)]
        for hints in (_keys_for_here(state), _keys_of_the_loop(state))
    )
    spare = [("mark", "select lines") if state.in_diff else ("pane", "diff"), ("up down", "move")] if state.seq else []
    return [*_way_back(state), *here[:1], *loop, *here[1:], *spare][:_MOST_HINTS]


def _way_back(state: ReviewState) -> list[Hint]:
    if (state.diff and state.diff.marked) or state.search or state.filter:
        return [("live", "clear")]
    if not state.modes.is_following and state.scope.view != "unreviewed":
        return [("live", "follow")]
    if state.is_from_board:
        return [("board", "board")]
    return [("changes", "all changes")] if state.item is None else []


def _keys_of_the_loop(state: ReviewState) -> list[Hint]:
    """Read it, say something or take it back, and commit."""
    is_unreviewed = state.scope.view == "unreviewed"
    commit = ("commit", "commit reviewed" if is_unreviewed else "commit")
    if state.item is None or isinstance(state.item, Baseline):
        return [*([commit] if is_unreviewed and state.marks else []), ("quit", "quit")]
    if isinstance(state.item, Node) and state.item.use:
        return [("annotate", "note"), ("edit", "edit")]
    read = ("unreviewed", "review") if state.in_feed else ("reviewed", "reviewed")
    return [read, ("annotate", "note"), ("restore", "undo"), commit]


def _keys_for_here(state: ReviewState) -> Iterator[Hint]:
    """What is waiting at the cursor, or in the session."""
    item, file = state.item, state.file
    if state.search:
        yield "next_match previous_match", "match"
    present = [agent for agent in state.agents if agent.state != "gone"]
    if present and all(agent.pause for agent in present):
        yield "pause", "release"
    if state.drafts:
        yield "send_review", "send drafts"
    if file and any(isinstance(note, Note) and note.is_open for note, _ in file.notes):
        yield from [("resolve", "resolve"), ("reply", "reply")]
    elif file and any(note.is_open and note.unread_replies for note in state.sent_notes):
        yield "next_thread", "thread"  # Its file may have left the list, because the fix took the change back.
    if file and any(map(state.flags.is_open, state.flags_of(file.delta))):
        yield "dismiss_flag", "dismiss flag"
    elif state.flags.open:
        yield "next_flag", "flag"
    if file and (file.delta.guessed or (state.in_feed and file.delta.last.attribution.is_guess)):
        yield "credit", "who made it"
    if isinstance(item, Group | TurnHeading) or (isinstance(item, Node) and item.is_folder):
        yield "fold", "close" if item.is_open else "open"
    elif isinstance(item, Node) and item.entry:
        yield "uses", "uses"
    elif isinstance(item, Node) and item.delta and state.tree.entries_of(item.delta) and not item.is_open:
        yield "fold", "functions"
    if any(agent.state != "done" and not agent.pause for agent in present):
        yield "pause", "pause"
    if not file and any(note.is_open for note in state.sent_notes):
        yield "next_thread", "thread"
    if state.unconnected and not state.feed.changes:
        yield "connect", "connect agents"
    if state.scope.view == "turn":
        yield "previous_turn next_turn", "turn"
