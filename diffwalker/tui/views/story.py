"""The story on screen: a turn or a command in full, and the agents and the last test run in the status bar."""

from collections.abc import Iterator
from itertools import islice

from diffwalker.base.text import count
from diffwalker.base.times import age_words, clock_time
from diffwalker.history.turn_feed import TurnHeading
from diffwalker.model.story import AgentStatus, LastTest, StoryEntry, TurnStory
from diffwalker.review.state import ReviewState
from diffwalker.tui.cells import Line, Piece, cut, fit, safe, spread, tail, wrapped

_STATES = {"working": "accent", "done": "added", "exited": "dim"}
_ASKED_CELLS = 30
_GONE_SHOWN_SECONDS = 600
_TEST_NAME_CELLS = 16
_OUTPUT_LINES_IN_TURN = 5
_FILES_IN_TURN = 200


def result_mark(command: StoryEntry) -> Piece:
    if command.running:
        return ("warning!", "asks you") if command.asking else ("accent", "running")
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
    if agent.state == "waiting":
        asked = f": {short(agent.command, _ASKED_CELLS)}" if agent.command else ""
        return [(agent_role(agent), f"{agent.name} waiting for you {age_words(seconds)}{asked}")]
    return [(agent_role(agent), agent.described(now))]


def agent_role(agent: AgentStatus) -> str:
    return _STATES.get(agent.word, "warning!")


def last_test_fact(test: LastTest) -> Piece:
    """A pass loses its colour once files have changed."""
    role, mark = result_mark(test.command)
    since = f", {count(test.files_since, 'file')} since" if test.files_since else ""
    role = "dim" if test.files_since and test.command.ok else role
    return role, f"{mark} {short(test.name, _TEST_NAME_CELLS)}{since}"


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
    totals = f"{story.extent} +{added} −{removed} " if story.files else f"{story.extent} "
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
        yield spread(
            [(role, f" {'…' if entry.running else mark} "), ("text", entry.headline)],
            [("dim", f" {changed}{entry.result} ")],
            columns,
        )
        if entry.ok is False:
            yield from list(_text(entry.output, "dim", (("rule", "   │ "),) * 2, columns))[-_OUTPUT_LINES_IN_TURN:]
    doubts = dict.fromkeys(story.files, "") | dict.fromkeys(story.guessed_files, "probably ")
    doubts |= dict.fromkeys(story.possible_files, "maybe, while not recording ")
    if doubts:
        yield from _section("Files", columns)
    for path, doubt in islice(doubts.items(), _FILES_IN_TURN):
        yield spread([("text", " " + tail(path, columns - len(doubt) - 3))], [("warning", doubt)], columns)
    if len(doubts) > _FILES_IN_TURN:
        yield fit([("dim", f" and {len(doubts) - _FILES_IN_TURN:,} more")], columns)


def _section(title: str, columns: int) -> list[Line]:
    return [fit([], columns), fit([("dim!", f" {title}")], columns)]


def _text(text: str, role: str, leads: tuple[Piece, Piece], columns: int) -> Iterator[Line]:
    """Wrapped text. `leads` go before its first row and before each of the others."""
    rows = wrapped(text.expandtabs(4), max(columns - len(leads[0][1]) - 1, 1)) if text else ()
    for number, row in enumerate(rows):
        yield fit([leads[min(number, 1)], (role, row)], columns)
