"""Committing a selection, and telling what is committed.

`preview_commit` returns a plan with an id. `commit` takes the same arguments and that id, plans again, and writes only
if the id is still the same.
"""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple
from weakref import WeakKeyDictionary

from diffwalker.base.errors import StoreResetError, UsageError, WalkError
from diffwalker.base.text import count, split_byte_lines
from diffwalker.content.bodies import Bodies
from diffwalker.history.changeset import Delta
from diffwalker.history.filters import Filter
from diffwalker.history.selection import Selection
from diffwalker.model.changes import Change
from diffwalker.model.notes import Note
from diffwalker.model.story import TurnStory
from diffwalker.operations.changes import check_selection, recorded_for, repository_of, secrets_in, selected
from diffwalker.operations.declaration import EVERYWHERE, Record, operation
from diffwalker.session.session import Session

if TYPE_CHECKING:
    from diffwalker.commit.plan import Plan, Step
    from diffwalker.commit.status import FileStatus, State
    from diffwalker.commit.writing import Made, Writer
    from diffwalker.flags.flag import RecordedFlag

EachTurn = Annotated[bool, "One commit for each turn, in order."]
Stage = Annotated[bool, "Only add the selection to git's index."]
Guessed = Annotated[Literal["include", "skip"] | None, "Whether changes whose author is only a guess go in too."]

CHECK_SECONDS = 1800
LONGEST_MESSAGE = 100_000

_MOST_SINGLE_FILES = 100  # For more, to read all the session's changes is quicker than to ask for each file's.
# For each session: a mark of HEAD, and the status of the file behind each change that has been asked about since.
_known: WeakKeyDictionary[Session, tuple[object, dict[int, "FileStatus"]]] = WeakKeyDictionary()


class CommitPreview(NamedTuple):
    """A plan, with a drafted message for each of its steps and what the operator should know before they confirm."""

    plan: "Plan"
    drafts: list[str]
    flags: Sequence["RecordedFlag"] = ()  # Open ones, raised by its changes.
    threads: Sequence[Note] = ()  # Open ones, on its files.
    check: str = ""  # The test command that an agent ran last, to offer as the check.

    @property
    def id(self) -> str:
        return self.plan.id

    @property
    def title(self) -> str:
        request = self.plan.request
        words = f"{'Stage' if request.stage else 'Commit'} {request.selection.words}"
        return f"{words}, turn by turn" if request.each_turn else words

    @property
    def message(self) -> str:
        if refusal := self.plan.refusal:
            return f"{refusal.cause} {self.plan.remedy()}"
        files = {delta.path for step in self.plan.steps for delta in step.deltas}
        return f"{self.title}: {count(len(files), 'file')}." if files else _nothing_to_commit(self.plan).cause

    def records(self) -> list[Record]:
        return [
            {"commit": None, "subject": draft.partition("\n")[0], "files": step.paths, "plan_id": self.id}
            for step, draft in zip(self.plan.steps, self.drafts, strict=True)
        ]


class Committed(NamedTuple):
    """The commits that were made, or the selection that was staged."""

    made: list["Made"]
    branch: str | None
    warnings: Sequence[str] = ()

    @property
    def message(self) -> str:
        place = f" on {self.branch}" if self.branch else ""
        return "\n".join(
            f"Committed {each.id[:7]}{place}: {each.subject} ({count(len(each.files), 'file')})"
            if each.id
            else f"Staged {count(len(each.files), 'file')}."
            for each in self.made
        )

    def records(self) -> list[Record]:
        return [{"commit": each.id, "subject": each.subject, "files": each.files} for each in self.made]


class PlanChangedError(WalkError):
    """HEAD, the index or the selection's lines are no longer as they were shown. `preview` is the new plan."""

    def __init__(self, preview: CommitPreview) -> None:
        super().__init__("This has changed since it was shown, so nothing was committed.", "Look at it again.")
        self.preview = preview


class PartlyCommittedError(WalkError):
    """One of several commits failed, after those in `done` had been made."""

    def __init__(self, done: Committed, error: WalkError) -> None:
        cause = error.cause.replace("nothing was committed", "the rest was not committed")
        super().__init__(f"After {count(len(done.made), 'commit')}: {cause}", error.remedy)
        self.done = done


@operation(writes="nothing", custom=EVERYWHERE)
async def preview_commit(
    session: Session, selection: Selection, each_turn: EachTurn = False, stage: Stage = False, guessed: Guessed = None
) -> CommitPreview:
    """Show what committing some changes would do, with the flags and threads that are open on them."""
    preview = await drafted(session, await plan_commit(session, selection, each_turn, stage, guessed))
    steps = preview.plan.steps
    seqs, paths = {each.seq for step in steps for each in step.changes}, {each for step in steps for each in step.paths}
    if not steps:
        return preview
    raised, marks = await session.flags.report(), await session.marks.all()
    present = (each for each in raised.flags if each.present and each.seq in seqs)
    flags = [each for each in present if not each.flag.is_dismissed(marks.get(each.flag.path))]
    threads = [note for note in await session.notes.all() if note.is_open and note.target.path in paths]
    test = await session.story.last_test()
    return preview._replace(flags=flags, threads=threads, check=test.name if test else "")


@operation(writes="workspace", custom=EVERYWHERE)
async def commit(
    session: Session,
    selection: Selection,
    plan_id: Annotated[str, "The id of the plan that was shown."],
    messages: Annotated[list[str] | None, "One for each commit of the plan, as the operator saw it."] = None,
    each_turn: EachTurn = False,
    stage: Stage = False,
    guessed: Guessed = None,
    check: Annotated[str | None, "A command that must pass on a copy of HEAD with the selection alone."] = None,
) -> Committed:
    """Commit exactly some lines, a turn, an agent's work or what is reviewed, and leave the rest uncommitted."""
    plan = await plan_commit(session, selection, each_turn, stage, guessed)
    if plan.id != plan_id:
        raise PlanChangedError(await preview_commit(session, selection, each_turn, stage, guessed))
    return await carry_out(session, plan, messages or [], check)


async def plan_commit(
    session: Session, selection: Selection, each_turn: bool = False, stage: bool = False, guessed: Guessed = None
) -> "Plan":
    from diffwalker.commit.plan import Request, plan_commits

    if each_turn and (stage or selection.has_lines):
        raise UsageError("--each-turn goes with neither --stage nor --lines.", "Leave one of them out.")
    await check_selection(session, selection)
    repository = await repository_of(session)
    if repository is None:
        raise WalkError(f"{session.handle.workspace} is not a git checkout.", "`git init` makes it one.")
    request, recorded = Request(selection, each_turn, stage, guessed), await recorded_for(session, selection)
    return await asyncio.to_thread(plan_commits, request, recorded, repository, Bodies(session.bodies.read))


async def drafted(session: Session, plan: "Plan") -> CommitPreview:
    """A plan with its messages."""
    from diffwalker.commit.message import draft

    told: list[list[TurnStory]] = []
    for step in plan.steps:
        turns = (change.attribution.turn for change in step.changes)
        numbers = [step.turn] if step.turn else sorted({turn.number for turn in turns if turn and turn.number})
        told.append([story for number in numbers if (story := await session.story.turn(number))])
    # An answer may repeat a secret from any file of its turn, also from one that is not committed.
    keys = {story.turn.key for stories in told for story in stories if story.prompt}
    changes = await session.timeline.changes() if keys else []
    own = (change for change in changes if change.attribution.turn and change.attribution.turn.key in keys)
    masks = await secrets_in(session, own)
    drafts = [draft(stories, step.deltas, masks) for stories, step in zip(told, plan.steps, strict=True)]
    return CommitPreview(plan, drafts)


def refuse_unless_possible(plan: "Plan", *options: str) -> None:
    """Raise if a plan cannot be carried out, or its guesses are undecided. A command that it offers has `options`."""
    if plan.asks:
        command = plan.request.command_line(*options, "--guessed")
        raise WalkError(
            f"The author of {count(len(plan.guesses), 'change')} is only a guess, so nothing was committed.",
            f"Say which you mean: `{command} include` or `{command} skip`",
        )
    if plan.refusal:
        raise WalkError(plan.refusal.cause, plan.remedy(*options))
    if not plan.steps:
        raise _nothing_to_commit(plan)


async def carry_out(
    session: Session, plan: "Plan", messages: Sequence[str], check: str | None = None, attended: bool = False
) -> Committed:
    """Write a plan. An `attended` one leaves our terminal to git, which may ask for a passphrase there."""
    from diffwalker.commit.writing import Writer

    refuse_unless_possible(plan)
    if not plan.request.stage:
        _check_messages(messages, len(plan.steps))
    if await session.was_reset():
        raise StoreResetError
    done = Committed([], plan.repository.branch, plan.warnings)
    with tempfile.TemporaryDirectory(prefix="diffwalker-commit-") as folder:
        writer = Writer(plan, Path(folder), partial(session.handle.notify, progress=True))
        await asyncio.to_thread(writer.prepare)
        if check and check.strip():
            await _check(session, plan, writer, check)
        if plan.request.stage:
            return done._replace(made=[await asyncio.to_thread(writer.stage, *plan.steps)])
        for step, message in zip(plan.steps, messages, strict=True):
            try:
                done.made.append(await writer.commit(step, message, attended))
            except WalkError as error:
                raise (PartlyCommittedError(done, error) if done.made else error) from None
    return done


async def committed_states(session: Session, deltas: Sequence[Delta]) -> list["State"]:
    """For each delta, of one change or of several, how much of it HEAD has."""
    repository = await repository_of(session)
    if repository is None:
        return ["uncommitted"] * len(deltas)
    mark, known = _known.get(session, (None, {}))
    asked = [delta for delta in deltas if delta.last.seq and (repository.has_moved or repository.may_have(delta.last))]
    known = {
        each.last.seq: known[each.last.seq] for each in asked if mark == repository.mark and each.last.seq in known
    }
    if missing := {delta.last.seq: delta.last for delta in asked if delta.last.seq not in known}:
        from diffwalker.commit.status import statuses

        async for files in _files_of(session, missing):
            found = await asyncio.to_thread(statuses, files, repository, Bodies(session.bodies.read))
            for file, status in zip(files, found, strict=True):
                known |= {change.seq: status._replace(delta=None) for change in file if change.seq in missing}
    _known[session] = repository.mark, known
    return [known[delta.last.seq].state_of(delta) if delta.last.seq in known else "uncommitted" for delta in deltas]


async def uncommitted(session: Session, wanted: Filter | None = None) -> list[Delta]:
    """From HEAD to the latest version of each file with a change that HEAD lacks. An agent narrows it to files."""
    from diffwalker.commit.status import statuses

    repository, wanted = await repository_of(session), wanted or Filter()
    if repository is None:
        raise WalkError("This is not a git checkout, so nothing here is committed.")
    ignored, deltas = await session.timeline.ignored_paths(), list[Delta]()
    async for some in session.timeline.files():
        files = [file for file in some if file[-1].path not in ignored]
        found = await asyncio.to_thread(statuses, files, repository, session.bodies)
        deltas += (
            status.delta
            for file, status in zip(files, found, strict=True)
            if status.delta and any(change.seq in status.lacking and wanted.admits(change) for change in file)
        )
    return sorted(deltas, key=lambda delta: delta.path)


async def uncommitted_lines(session: Session, delta: Delta, lines: range | None, old_lines: range | None) -> Selection:
    """The selection for some lines of a delta from `uncommitted`, whose old lines are numbered as in HEAD."""
    from diffwalker.history.weave import matches

    selection = Selection.of_delta(delta)
    if old_lines:
        (own,) = await selected(session, selection)
        sides = [split_byte_lines(await session.read(side)) for side in (delta.before, own.before)]
        found = [line for in_head, line in await asyncio.to_thread(matches, *sides) if in_head in old_lines]
        old_lines = range(found[0], found[-1] + 1) if found else None
    return selection._replace(lines=lines, old_lines=old_lines)


async def _files_of(session: Session, changes: Mapping[int, Change]) -> AsyncIterator[list[list[Change]]]:
    """All the changes of the files that have these, some files at a time."""
    if len(changes) > _MOST_SINGLE_FILES:
        async for some in session.timeline.files():
            yield [file for file in some if any(each.seq in changes for each in file)]
        return
    files: list[list[Change]] = []
    for change in changes.values():
        if not any(change.seq == each.seq for file in files for each in file):
            files += filter(None, [await session.timeline.versions(change.path, change.seq)])
    yield files


def _nothing_to_commit(plan: "Plan") -> WalkError:
    done = "staged" if plan.request.stage else "committed"
    words = plan.request.selection.words
    if plan.warnings and plan.is_empty:
        return WalkError(f"Nothing in {words} can be {done}.", " ".join(plan.warnings))
    if plan.is_empty and plan.request.selection == Selection(reviewed=True):
        return WalkError("Nothing is marked reviewed.", "Mark changes in the pane, or with `diffwalker mark`.")
    if plan.is_empty:
        return WalkError(f"No change belongs to {words}.", "`diffwalker log` lists the session's changes.")
    if plan.request.each_turn:
        return WalkError(f"No turn has anything left to commit in {words}.")
    but = ", but for guesses" if plan.guesses else ""
    return WalkError(f"Nothing in {words} is left to commit{but}: it is {done} already, or was taken back.")


def _check_messages(messages: Sequence[str], commits: int) -> None:
    if len(messages) != commits:
        raise UsageError(f"This needs {count(commits, 'message')}, one for each commit.")
    for message in messages:
        if not message.strip():
            raise WalkError("The message is empty, so nothing was committed.")
        if len(message) > LONGEST_MESSAGE or "\0" in message:
            raise UsageError(f"A message is text of {LONGEST_MESSAGE:,} characters at most.", "Shorten it.")


async def _check(session: Session, plan: "Plan", writer: "Writer", command: str) -> None:
    """Run a command on each commit of a plan, before any is made."""
    from diffwalker.workspace.copies import Command, copies_of

    handle, ignored = session.handle, await session.timeline.ignored_paths()
    recorded = ((await session.timeline.tree_at()).keys() | plan.changed) - ignored
    progress = partial(handle.notify, progress=True)
    async with copies_of(handle, Command(["sh", "-c", command], CHECK_SECONDS), recorded, progress) as copies:
        for number, step in enumerate(plan.steps, 1):
            progress(f"Checking {_words(plan, step)} with `{command}`…")
            run = await copies.run(partial(writer.write_tree, plan.steps[:number]))
            if run.code != 0:
                raise WalkError(
                    f"`{command}` {run.ending} on HEAD with {_words(plan, step)}, so nothing was committed.{run.output}"
                )


def _words(plan: "Plan", step: "Step") -> str:
    return f"turn {step.turn}" if step.turn else plan.request.selection.words
