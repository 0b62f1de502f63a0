"""A session as Markdown: its prompts, files, flags and threads, in full or as the text of a pull request.

Whatever a person, an agent or a file name says goes into a code span or block, where it cannot become markup.
A secret that is found in the session's files or words is masked wherever it stands.
"""

import asyncio
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from diffwalker.base.errors import WalkError
from diffwalker.base.text import count, some_of, visible
from diffwalker.content.secrets import Masks
from diffwalker.flags.flag import Flag, RecordedFlag
from diffwalker.git.merge_base import BranchSummary, summary_of_branch
from diffwalker.history.changeset import Delta
from diffwalker.history.timeline import Span
from diffwalker.model.changes import Change, Turn
from diffwalker.model.notes import Note, Position
from diffwalker.model.story import AgentNames, LastTest, StoryEntry, TurnStory
from diffwalker.notes.markdown import code, fenced
from diffwalker.operations.changes import repository_of, secrets_in
from diffwalker.operations.commit import committed_states, uncommitted
from diffwalker.operations.declaration import EVERYWHERE, Record, operation
from diffwalker.session.session import Session

_TITLE = "# Session report\n"
_MOST_LISTED_FILES = 50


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
    guesses: Mapping[str, Sequence[Change]] = {}  # By path, the changes whose author is only a guess.

    @property
    def markdown(self) -> str:
        blocks = [self._totals(), *self._last_test(), *self._prompts(), *self._undos()]
        blocks += [*self._commits(), *self._files(), *self._flags(), *self._threads()]
        return _TITLE + "".join(f"\n{block}\n" for block in blocks)

    def as_json(self) -> dict[str, object]:
        files = []
        for delta, counts in self.files:
            added, removed = counts or (None, None)
            guessed = [change.seq for change in self.guesses.get(delta.path, ())]
            named = {"path": delta.path, "kind": delta.kind, "rename_from": delta.rename_from}
            files.append(named | {"added": added, "removed": removed, "guessed": guessed})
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
            yield "## What the user did"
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
            guesses = dict.fromkeys(change.attribution.label for change in self.guesses.get(delta.path, ()))
            lines.append(", ".join([f"- {code(delta.path)}: {kind}", size, *map(code, guesses)]))
        if lines:
            yield "## Files"
            yield "\n".join(lines)

    def _flags(self) -> Iterator[str]:
        lines = []
        for flag, seq, _, _ in self.flags:
            origin = "" if seq is None else f" in change {seq}"
            lines.append(f"- {flag.kind}, {code(_place(flag))}{origin}: {code(flag.detail)}")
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
                yield "The user replied:" if reply.from_operator else f"{code(self.names[reply.author])} replied:"
                yield _block(reply.body)


class PullRequest(NamedTuple):
    """What a pull request says of a branch. Each turn comes with a remark, such as that it is not committed."""

    report: Report
    turns: list[tuple[TurnStory, str]]
    branch: BranchSummary | None
    uncommitted: list[str]

    @property
    def markdown(self) -> str:
        sections = {
            "What was asked": list(self._asked()) or ["No prompt was recorded."],
            "What was done": list(self._done()),
            "How it was tested": list(self._tested()) or ["No test or build was seen to run."],
            "What is open": ["\n".join(self._open()) or "Nothing."],
        }
        return "\n".join("\n\n".join([f"## {title}", *blocks]) + "\n" for title, blocks in sections.items())

    def as_json(self) -> dict[str, object]:
        turns = [
            {"turn": each.turn.number, "agent": each.turn.agent, "prompt": each.prompt, "answer": each.answer}
            for each, _ in self.turns
        ]
        found = self.report.as_json() | {"turns": turns, "uncommitted": self.uncommitted, "markdown": self.markdown}
        if self.branch:
            found["commits"] = [{"id": commit, "subject": subject} for commit, subject in self.branch.commits]
            found["files"] = [
                {"path": path, "added": counts and counts[0], "removed": counts and counts[1]}
                for path, counts in self.branch.files
            ]
        return found

    def _asked(self) -> Iterator[str]:
        for story, remark in self.turns:
            if story.prompt:
                yield f"Of {code(story.agent_name)}{remark}:"
                yield _block(story.prompt.strip())

    def _done(self) -> Iterator[str]:
        for story, remark in self.turns:
            if story.answer:
                yield f"{code(story.agent_name)} said{remark}:"
                yield _block(story.answer.strip())
        own = BranchSummary(
            [(commit.output, commit.text) for commit in self.report.commits],
            [(delta.path, counts) for delta, counts in self.report.files],
        )
        commits, files = self.branch or own
        if commits:
            yield f"{count(len(commits), 'commit')}:"
            yield "\n".join(f"- {commit[:7]} {code(subject)}" for commit, subject in commits)
        added, removed = (sum(counts[side] for _, counts in files if counts) for side in (0, 1))
        yield f"{count(len(files), 'file')} changed, +{added:,} -{removed:,}{':' if files else '.'}"
        lines = [f"- {code(path)}" + (f" +{counts[0]:,} -{counts[1]:,}" if counts else "") for path, counts in files]
        if len(lines) > _MOST_LISTED_FILES:
            lines[_MOST_LISTED_FILES:] = [f"- and {len(lines) - _MOST_LISTED_FILES:,} more"]
        if lines:
            yield "\n".join(lines)

    def _tested(self) -> Iterator[str]:
        if test := self.report.last_test:
            yield f"{code(test.command.headline)}: {test.command.result}, {test.staleness}."

    def _open(self) -> Iterator[str]:
        for flag, _, _, _ in self.report.flags:
            yield f"- Flag ({flag.kind}) at {code(_place(flag))}: {code(flag.detail)}"
        for note, position in self.report.threads:
            if note.is_open:
                place = position.place if note.has_moved(position) else note.target.place
                yield f"- Thread at {code(place)} ({note.outcome(position)}): {code(' '.join(note.body.split()))}"
        if self.uncommitted:
            yield f"- Not committed: {some_of(list(map(code, self.uncommitted)), _MOST_LISTED_FILES)}"


class Masked(NamedTuple):
    """A finished report, and how many different secrets were masked in it."""

    record: dict[str, Any]
    secrets: int

    @property
    def message(self) -> str:
        return str(self.record["markdown"])

    def records(self) -> list[Record]:
        return [self.record]


@operation(writes="nothing", custom=EVERYWHERE, for_agents=True)
async def report(
    session: Session,
    pr: Annotated[bool, "The text of a pull request for the branch."] = False,
    base: Annotated[str | None, "The branch that the pull request is for."] = None,
) -> Masked:
    """Tell what was asked, what was done, how it was tested and what is open."""
    built = await build_report(session)
    record = (await _pull_request(session, built, base) if pr else built).as_json()
    masks = await _masks_for(session, built)

    def mask() -> Masked:
        texts = list(_texts(record))
        for text in texts:
            masks.learn(text)
        hidden = [secret for secret in masks.secrets if any(secret.rstrip("=") in text for text in texts)]
        return Masked(_masked(record, masks), len(hidden))

    return await asyncio.to_thread(mask)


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
    guesses: dict[str, list[Change]] = {}
    async for page in session.timeline.pages():
        for change in page:
            if change.attribution.is_guess:
                guesses.setdefault(change.path, []).append(change)
    return Report(
        turns,
        [ChangedFile(delta, stats.counts(delta)) for delta in deltas],
        [(note, positions[note.id]) for note in notes],
        len(await session.notes.drafts()),
        await session.story.names(),
        await _open_flags(session),
        await session.story.last_test(),
        await session.story.commits(),
        guesses,
    )


async def _open_flags(session: Session) -> list[RecordedFlag]:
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
    return flag._replace(detail=flag.detail.replace("(by you)", "(by the user)"))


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


async def _pull_request(session: Session, built: Report, base: str | None) -> PullRequest:
    """The turns whose work is on the branch or still uncommitted, and not those undone or left on another branch."""
    repository = await repository_of(session)
    if base and not repository:
        raise WalkError(f"This is not a git checkout, so it has no {base}.", "Leave out --base.")
    branch = await asyncio.to_thread(summary_of_branch, repository.root, base) if repository else None
    changes = [change for change in await session.timeline.changes() if change.attribution.turn]
    rest = await uncommitted(session) if repository else []
    waiting = {seq for delta in rest for seq in delta.seqs} if repository else {change.seq for change in changes}
    states = await committed_states(session, list(map(Delta.of, changes)))
    paths = {path for path, _ in branch.files} if branch else {change.path for change in changes}
    by_turn: dict[int | None, list[Change]] = {}
    for change, state in zip(changes, states, strict=True):
        if change.seq in waiting or (state != "uncommitted" and change.path in paths):
            by_turn.setdefault(change.attribution.turn.number if change.attribution.turn else None, []).append(change)
    turns = []
    async for story in session.story.all_turns():
        if (own := by_turn.get(story.turn.number)) and not story.turn.is_by_operator:
            remarks = {
                "its changes are only probably its own": all(change.attribution.is_guess for change in own),
                "not committed yet": bool(repository) and all(change.seq in waiting for change in own),
            }
            remark = "; ".join(words for words, holds in remarks.items() if holds)
            turns.append((story, f" ({remark})" if remark else ""))
    return PullRequest(built, turns, branch, [delta.path for delta in rest])


async def _masks_for(session: Session, built: Report) -> Masks:
    """The secrets in the changed files, and in each version that raised a secret flag or has a note."""
    seqs = {each.seq for each in (await session.flags.report()).flags if each.flag.kind == "secret"}
    seqs |= {note.target.seq for note, _ in built.threads}
    diffs: list[Change | Delta] = [file.delta for file in built.files]
    diffs += [change for seq in seqs if (change := await session.timeline.find(seq))]
    return await secrets_in(session, diffs)


def _texts(value: object) -> Iterable[str]:
    """Every string in some JSON."""
    if isinstance(value, dict | list):
        return [text for each in (value.values() if isinstance(value, dict) else value) for text in _texts(each)]
    return [value] if isinstance(value, str) else []


def _masked(value: Any, masks: Masks) -> Any:
    if isinstance(value, dict):
        return {key: _masked(each, masks) for key, each in value.items()}
    if isinstance(value, list):
        return [_masked(each, masks) for each in value]
    return masks.replaced(value) if isinstance(value, str) else value


def _place(flag: Flag) -> str:
    return flag.path if flag.line is None else f"{flag.path}:{flag.line}"


def _block(text: str) -> str:
    return fenced(visible(text.replace("\r\n", "\n"), keep="\n\t"), "text")
