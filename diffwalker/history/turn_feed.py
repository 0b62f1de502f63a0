"""A page of the feed told by prompt: its changes under headings for their turns, among commands and commits. Pure."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from diffwalker.history.feed import Group
from diffwalker.model.changes import Attribution, Change
from diffwalker.model.story import StoryEntry, extent


class TurnHeading(NamedTuple):
    """The row above a turn's newest row. `first` and `last` are its changes, and 0 if it has none."""

    number: int
    agent_name: str
    title: str
    at: float  # When it last changed a file, or else when it began.
    first: int
    last: int
    files: int
    counts: tuple[int, int]
    is_open: bool = True
    guessed_files: int = 0  # Of `files`, those with a change that is only probably this turn's.
    possible_files: int = 0  # Others, changed while nothing recorded, that this turn or another may have changed.

    @property
    def extent(self) -> str:
        return extent(self.files, self.guessed_files, self.possible_files)


class PageStory(NamedTuple):
    """What goes with one page of changes."""

    entries: Sequence[StoryEntry] = ()  # Those that get a row, newest first.
    turns: Mapping[int, TurnHeading] = {}
    commands: Mapping[str, StoryEntry] = {}  # The commands that made the page's changes, by their call's id.


Row = Change | Group | TurnHeading | StoryEntry


def attribution_of(entry: Change | Group) -> Attribution:
    return entry.attribution if isinstance(entry, Change) else entry.author


def time_of(row: Row) -> float:
    """A change counts from its first event, which comes before the end of the command that made it."""
    if isinstance(row, Change):
        return row.batch.closed_at if row.unsettled else row.batch.opened_at
    if isinstance(row, Group):
        return row.last_batch.opened_at
    if isinstance(row, StoryEntry):
        return row.ended_at or row.at
    return row.at


def turn_of(row: Row) -> int | None:
    if isinstance(row, TurnHeading):
        return row.number
    if isinstance(row, StoryEntry):
        return row.turn
    turn = attribution_of(row).turn
    return turn.number if turn else None


def with_story(changes: Sequence[Change | Group], story: PageStory) -> list[Row]:
    """The rows of a page, newest first. Changes keep their order, even where two agents' turns overlap."""
    folded = {number for number, turn in story.turns.items() if not turn.is_open}
    entries = [entry for entry in story.entries if entry.turn not in folded]
    with_rows = {turn_of(row) for row in changes} | {entry.turn for entry in entries}
    bare = [turn for number, turn in story.turns.items() if number not in with_rows]
    others: list[StoryEntry | TurnHeading] = [*entries, *bare]
    others.sort(key=time_of)
    merged: list[Row] = []
    for change in changes:
        while others and _stands_above(others[-1], change):
            merged.append(others.pop())
        merged.append(change)
    merged += reversed(others)

    rows: list[Row] = []
    headings = {number: turn for number, turn in story.turns.items() if number in with_rows}
    for row in merged:
        if heading := headings.pop(turn_of(row) or 0, None):
            rows.append(heading)
        rows.append(row)
    return rows


def _stands_above(other: StoryEntry | TurnHeading, change: Change | Group) -> bool:
    call_id = attribution_of(change).tool_call_id
    made_it = isinstance(other, StoryEntry) and call_id is not None and other.call_id == call_id
    return made_it or time_of(other) >= time_of(change)
