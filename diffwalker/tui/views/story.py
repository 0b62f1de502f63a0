"""The story on screen: a turn or a command in full, and the agents and the last test run in the status bar."""

from collections.abc import Iterator

from diffwalker.base.text import count
from diffwalker.base.times import clock_time
from diffwalker.history.turn_feed import TurnHeading
from diffwalker.model.story import AgentStatus, LastTest, StoryEntry, TurnStory
from diffwalker.review.state import ReviewState
from diffwalker.tui.cells import Line, Piece, cut, fit, safe, spread, tail, wrapped

_STATES = {"waiting": "warning!", "working": "accent", "done": "added", "gone": "dim"}
_GONE_SHOWN_SECONDS = 600
_TEST_NAME_CELLS = 16
_OUTPUT_LINES_IN_TURN = 5
_FILES_IN_TURN = 200


def result_mark(command: StoryEntry) -> Piece:
    if command.ok is None:
        return "dim", "…" if command.ended_at is None else "?"
    return ("added", "✓") if command.ok else ("removed", "✗")


def short(text: str, cells: int) -> str:
    start, rest = cut(safe(text), cells)
    return cut(start, cells - 1)[0] + "…" if rest else start


def agent_fact(agent: AgentStatus, now: float) -> Line:
    seconds = max(now - agent.since, 0)
    if agent.state == "gone" and seconds > _GONE_SHOWN_SECONDS:
        return []
    state = "waiting for you" if agent.state == "waiting" else agent.state
    return [(_STATES[agent.state], f"{agent.name} {state} {_duration(seconds)}")]


def last_test_fact(test: LastTest) -> Piece:
    """A pass loses its colour once files have changed."""
    role, mark = result_mark(test.command)
    since = f", {count(test.files_since, 'file')} since" if test.files_since else ""
    role = "dim" if test.files_since and test.command.ok else role
    return role, f"{mark} {short(test.name, _TEST_NAME_CELLS)}{since}"


def _duration(seconds: float) -> str:
    if seconds < 60:
        return f"{int(seconds)}s"
    return f"{int(seconds // 60)}m" if seconds < 3600 else f"{int(seconds // 3600)}h"


def story_lines(item: TurnHeading | StoryEntry, state: ReviewState, columns: int) -> list[Line]:
    """All that is kept of the selected turn or entry."""
    if isinstance(item, StoryEntry):
        return list(_entry_lines(item, state, columns))
    story = state.turn_story
    if story is None or story.turn.number != item.number:
        return [fit([("text!", f" Turn {item.number}")], columns)]
    return list(_turn_lines(story, columns))


def _entry_lines(entry: StoryEntry, state: ReviewState, columns: int) -> Iterator[Line]:
    origin = [clock_time(entry.at)]
    if entry.agent:
        origin.append(f"by {state.name_of(entry.agent)}")
    if entry.turn:
        origin.append(f"turn {entry.turn}")
    if entry.kind == "command":
        yield from _text(entry.text, "text!", (("dim", " $ "), ("dim", "   ")), columns)
        origin += [count(entry.files, "file") + " changed"] if entry.files else []
        yield fit(
            [("text", "   "), (result_mark(entry)[0], entry.result), ("dim", f" · {' · '.join(origin)}")], columns
        )
        yield fit([], columns)
        yield from _text(entry.output, "text", (("rule", " │ "),) * 2, columns)
    else:
        yield from _text(entry.headline, "text!", (("text", " "),) * 2, columns)
        yield fit([("dim", f" {' · '.join(origin)}")], columns)


def _turn_lines(story: TurnStory, columns: int) -> Iterator[Line]:
    """The answer comes before the steps, which can be many."""
    added, removed = story.counts
    totals = f"{count(len(story.files), 'file')} +{added} −{removed} " if story.files else "no files "
    origin = f" · {story.agent_name} · {clock_time(story.at)}"
    yield spread([("text!", f" Turn {story.turn.number}"), ("dim", origin)], [("dim", totals)], columns)
    yield from _text(story.prompt or "", "text", (("accent", " ┃ "),) * 2, columns)
    if story.answer:
        yield from _section("Answer", columns)
        yield from _text(story.answer, "text", (("text", " "),) * 2, columns)
    if story.entries:
        yield from _section("Steps", columns)
    for entry in story.entries:
        if entry.kind != "command":
            yield from _text(entry.headline, "text", (("dim", " ● "), ("dim", "   ")), columns)
            continue
        role, mark = result_mark(entry)
        changed = f"{count(entry.files, 'file')} · " if entry.files else ""
        yield spread([(role, f" {mark} "), ("text", entry.headline)], [("dim", f" {changed}{entry.result} ")], columns)
        if entry.ok is False:
            yield from list(_text(entry.output, "dim", (("rule", "   │ "),) * 2, columns))[-_OUTPUT_LINES_IN_TURN:]
    if story.files:
        yield from _section("Files", columns)
    for path in story.files[:_FILES_IN_TURN]:
        yield fit([("text", " " + tail(path, columns - 2))], columns)
    if len(story.files) > _FILES_IN_TURN:
        yield fit([("dim", f" and {len(story.files) - _FILES_IN_TURN:,} more")], columns)


def _section(title: str, columns: int) -> list[Line]:
    return [fit([], columns), fit([("dim!", f" {title}")], columns)]


def _text(text: str, role: str, leads: tuple[Piece, Piece], columns: int) -> Iterator[Line]:
    """Wrapped text. `leads` go before its first row and before each of the others."""
    rows = wrapped(text.expandtabs(4), max(columns - len(leads[0][1]) - 1, 1)) if text else ()
    for number, row in enumerate(rows):
        yield fit([leads[min(number, 1)], (role, row)], columns)
