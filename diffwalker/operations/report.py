"""A session as Markdown, for a pull request or a commit message: its prompts, files, flags and threads.

Whatever a person, an agent or a file name says goes into a code span or block, where it cannot become markup.
"""

import asyncio
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from diffwalker.base.errors import WalkError
from diffwalker.base.text import count, visible
from diffwalker.content.secrets import holds_secret
from diffwalker.flags.flag import Flag, RecordedFlag
from diffwalker.history.changeset import Delta
from diffwalker.history.timeline import Span
from diffwalker.model.changes import Turn
from diffwalker.model.notes import Note, Position
from diffwalker.model.story import AgentNames, LastTest, StoryEntry
from diffwalker.notes.markdown import code, fenced
from diffwalker.session.session import Session

_TITLE = "# Session report\n"


class ChangedFile(NamedTuple):
    """A file's net change, with its lines added and removed if it has lines."""

    delta: Delta
    counts: tuple[int, int] | None


class Report(NamedTuple):
    """What a report tells."""

    turns: list[Turn]
    files: list[ChangedFile]
    threads: list[tuple[Note, Position]]
    drafts: int
    names: AgentNames
    flags: Sequence[RecordedFlag] = ()  # Present and not dismissed, the most urgent first.
    last_test: LastTest | None = None
    commits: Sequence[StoryEntry] = ()

    @property
    def markdown(self) -> str:
        blocks = [self._totals(), *self._last_test(), *self._prompts(), *self._undos()]
        blocks += [*self._commits(), *self._files(), *self._flags(), *self._threads()]
        return _TITLE + "".join(f"\n{block}\n" for block in blocks)

    def as_json(self) -> dict[str, object]:
        files = []
        for delta, counts in self.files:
            added, removed = counts or (None, None)
            named = {"path": delta.path, "kind": delta.kind, "rename_from": delta.rename_from}
            files.append(named | {"added": added, "removed": removed})
        test = self.last_test
        return {
            "turns": [{"turn": turn.number, "agent": turn.agent, "prompt": turn.title or None} for turn in self.turns],
            "files": files,
            "threads": [note.as_json() | position.as_json() for note, position in self.threads],
            "drafts": self.drafts,
            "flags": [
                {"kind": flag.kind, "path": flag.path, "line": flag.line, "seq": seq, "detail": flag.detail}
                for flag, seq, _, _ in self.flags
            ],
            "last_test": test and test.as_json(),
            "commits": [{"id": commit.output, "subject": commit.text} for commit in self.commits],
            "markdown": self.markdown,
        }

    def _totals(self) -> str:
        counts = [file.counts for file in self.files if file.counts]
        added, removed = sum(each[0] for each in counts), sum(each[1] for each in counts)
        sentences = [f"{count(len(self.files), 'file')} changed, +{added:,} -{removed:,}."]
        if self.flags:
            sentences.append(f"{count(len(self.flags), 'open flag')}.")
        if self.threads:
            still_open = sum(note.is_open for note, _ in self.threads)
            resolved = len(self.threads) - still_open
            sentences.append(f"{count(len(self.threads), 'thread')}: {resolved:,} resolved, {still_open:,} open.")
        if self.drafts:
            sentences.append(f"{count(self.drafts, 'draft')} not sent.")
        return " ".join(sentences)

    def _last_test(self) -> Iterator[str]:
        if test := self.last_test:
            yield f"Last test or build: {code(test.command.headline)}: {test.command.result}, {test.staleness}."

    def _prompts(self) -> Iterator[str]:
        lines = []
        for turn in self.turns:
            if turn.title and not turn.is_by_operator:
                who = f", {code(self.names[turn.agent])}" if turn.agent else ""
                lines.append(f"- Turn {turn.number}{who}: {code(turn.title)}")
        if lines:
            yield "## What was asked"
            yield "\n".join(lines)

    def _undos(self) -> Iterator[str]:
        if lines := [f"- Turn {turn.number}: {code(turn.title)}" for turn in self.turns if turn.is_by_operator]:
            yield "## What the operator did"
            yield "\n".join(lines)

    def _commits(self) -> Iterator[str]:
        if self.commits:
            yield "## Commits"
            yield "\n".join(f"- {code(commit.output[:7])} {code(commit.text)}" for commit in self.commits)

    def _files(self) -> Iterator[str]:
        lines = []
        for delta, counts in self.files:
            kind = f"renamed from {code(delta.rename_from)}" if delta.rename_from else delta.kind
            size = f"+{counts[0]:,} -{counts[1]:,}" if counts else "lines not counted"
            lines.append(f"- {code(delta.path)}: {kind}, {size}")
        if lines:
            yield "## Files"
            yield "\n".join(lines)

    def _flags(self) -> Iterator[str]:
        lines = []
        for flag, seq, _, _ in self.flags:
            place = flag.path if flag.line is None else f"{flag.path}:{flag.line}"
            origin = "" if seq is None else f" in change {seq}"
            lines.append(f"- {flag.kind}, {code(place)}{origin}: {code(flag.detail)}")
        if lines:
            yield "## Open flags"
            yield "\n".join(lines)

    def _threads(self) -> Iterator[str]:
        if not self.threads:
            return
        yield "## Threads"
        last_review = None
        for number, (note, position) in enumerate(self.threads, 1):
            if note.summary and note.review != last_review:
                yield "Summary of the review that begins here:"
                yield _block(note.summary)
            last_review = note.review
            yield f"### {number}. {code(note.target.place)}: {note.outcome(position)}"
            if note.has_moved(position):
                yield f"Now at {code(position.place)}."
            if note.from_agent:
                yield f"{code(self.names[note.author])} wrote:"
            yield _block(note.body)
            for reply in note.replies:
                yield "The operator replied:" if reply.from_operator else f"{code(self.names[reply.author])} replied:"
                yield _block(reply.body)


async def build_report(session: Session) -> Report:
    """The report on a whole session as it stands now."""
    turns = []
    turn = await session.timeline.turn_beside(-1, later=True)
    while turn and turn.number is not None:
        turns.append(turn)
        turn = await session.timeline.turn_beside(turn.number, later=True)
    deltas = await session.changeset(Span())
    stats = await session.stats.count(deltas)
    await session.notes.collect()
    notes = await session.notes.all()
    positions = await session.notes.positions(notes)
    return Report(
        turns,
        [ChangedFile(delta, stats.counts(delta)) for delta in deltas],
        [(note, positions[note.id]) for note in notes],
        len(await session.notes.drafts()),
        await session.story.names(),
        await open_flags(session),
        await session.story.last_test(),
        await session.story.commits(),
    )


async def open_flags(session: Session) -> list[RecordedFlag]:
    found, marks = await session.flags.report(), await session.marks.all()
    present = [each for each in found.flags if each.present]
    return [
        each._replace(flag=for_other_readers(each.flag))
        for each in present
        if not each.flag.is_dismissed(marks.get(each.flag.path))
    ]


def for_other_readers(flag: Flag) -> Flag:
    """A flag of lost work names who wrote the lines, and to a report's reader the operator is not "you"."""
    if flag.kind != "lost-work":
        return flag
    return flag._replace(detail=flag.detail.replace("(by you)", "(by the operator)"))


def lines_with_secrets(markdown: str) -> list[int]:
    """The lines of a report, from 1, that seem to hold a credential."""
    return [number for number, line in enumerate(markdown.split("\n"), 1) if holds_secret(line)]


async def save_report(text: str, path: Path) -> None:
    """Write a report to a file that is new, empty or an earlier report. Any other is left alone."""
    first_line = text.partition("\n")[0].encode() + b"\n"  # It is the same in every report of one format.

    def write() -> None:
        if path.is_file():
            with open(path, "rb") as file:
                start = file.read(len(first_line))
            if start and start != first_line:
                raise WalkError(f"{path} exists, and is not a report.", "Name another file, or remove that one.")
        path.write_text(text, encoding="utf-8")

    await asyncio.to_thread(write)


def _block(text: str) -> str:
    return fenced(visible(text.replace("\r\n", "\n"), keep="\n\t"), "text")
