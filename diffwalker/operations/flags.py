"""Flags: listing and dismissing them, and finding them behind a screen or a page that is already shown."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, NamedTuple

from diffwalker.base.errors import WalkError
from diffwalker.base.scheduler import Turns
from diffwalker.base.tasks import CoalescingTask
from diffwalker.base.text import count, visible
from diffwalker.content.document import Document
from diffwalker.flags.flag import Flag, RecordedFlag, is_formatting_change
from diffwalker.flags.index import FlagIndex
from diffwalker.history.changeset import Delta
from diffwalker.history.filters import Filter
from diffwalker.model.changes import Change
from diffwalker.model.notes import Mark
from diffwalker.operations.declaration import EVERYWHERE, Record, operation
from diffwalker.session.session import Session

if TYPE_CHECKING:
    from diffwalker.flags.service import Flags

MOST_CHANGES = 1000
MOST_FILES = 500
_NEARBY_CHANGES = 25  # In the feed, moved code is looked for this far to each side, within the change's batch.
_REST_SECONDS = 0.1  # A new change is drawn before its flags are looked for.
_PATIENCE_SECONDS = 0.5


class FlagList(NamedTuple):
    """The session's flags, each with whether it is dismissed."""

    flags: list[tuple[RecordedFlag, bool]]
    not_listed: int
    unfinished: list[Change]

    @property
    def message(self) -> str:
        lines = [_flag_lines(*each) for each in self.flags] or ["No flags."]
        if self.not_listed:
            gone = count(self.not_listed, "flag")
            lines.append(f"Not listed: {gone} that the workspace no longer has. --all lists them.")
        return "\n".join(lines)

    def records(self) -> list[Record]:
        return [
            {
                "kind": each.flag.kind,
                "path": each.flag.path,
                "line": each.flag.line,
                "side": each.flag.side,
                "seq": each.seq,
                "detail": each.flag.detail,
                "present": each.present,
                "dismissed": dismissed,
                "agent": each.attribution.agent,
                "attribution": each.attribution.kind,
            }
            for each, dismissed in self.flags
        ]


@operation(writes="nothing", custom=EVERYWHERE)
async def flags(
    session: Session, show_all: Annotated[bool, "Also those that the workspace no longer has."] = False
) -> FlagList:
    """List what deserves a look first, such as a skipped test, a removed check or a secret."""
    report, marks = await (await _service(session)).report(), await session.marks.all()
    shown = [each for each in report.flags if each.present or show_all]
    listed = [(each, each.flag.is_dismissed(marks.get(each.flag.path))) for each in shown]
    return FlagList(listed, len(report.flags) - len(shown), report.unfinished)


class Dismissal(NamedTuple):
    """`replaced` has the mark to take it back by."""

    dismissed: bool
    replaced: dict[str, Mark]

    @property
    def message(self) -> str:
        return "Dismissed." if self.dismissed else "The flag is back."

    def records(self) -> list[Record]:
        return [{"dismissed": self.dismissed}]


@operation(writes="review", custom=EVERYWHERE)
async def dismiss_flag(session: Session, flag: Flag, dismissed: bool = True) -> Dismissal:
    """Dismiss a flag, or bring it back."""
    return Dismissal(dismissed, await session.marks.set_edits(flag.path, flag.mark_parts, dismissed))


class FlagStop(NamedTuple):
    """Where the key for the next flag leads. A flag of a changeset has its file's `delta`."""

    message: str
    found: RecordedFlag | None = None
    delta: Delta | None = None


class FlagLoader:
    """Keeps an index of flags and noise up with a session. Whoever makes one runs its `tasks`.

    `found` is called when the index has changed.
    """

    def __init__(self, session: Session, found: Callable[[], None], index: FlagIndex | None = None) -> None:
        self._session = session
        self._found = found
        self._flags: Flags | None = None
        self._turns = Turns(at_once=2, unrested=0, least_rest=_REST_SECONDS)
        self._wanted: list[Sequence[Delta] | Change] = []
        self._is_awaited = False
        self.index = index or FlagIndex()
        self.has_report = False
        self.problem: WalkError | None = None  # Why there are no flags: a mistake in their settings.
        self.reporting = CoalescingTask(self._report)  # Request it when changes have arrived.
        self.triaging = CoalescingTask(self._triage)
        self.tasks = (self.reporting, self.triaging)

    def ask_for_triage(self, groups: Iterable[Sequence[Delta] | Change], is_awaited: bool = False) -> None:
        """Start looking for the noise of each group, instead of any asked for before.

        A group is the diffs of a changeset or a batch. A change stands for those around it in its batch.
        """
        self._wanted, self._is_awaited = list(groups), is_awaited
        if self._wanted:
            self.triaging.request()

    async def fold(self, delta: Delta, document: Document) -> str | None:
        """Why one diff need not be read, without waiting for its group. None if it is no noise, or has a flag."""
        if is_formatting_change(delta) or self.index.is_format_only(delta):
            return "formatting only"
        fold = await self._flags.fold_of(delta, document) if self._flags and document.edits else None
        return fold.summary() if fold else None

    async def next_flag(self, deltas: Iterable[Delta] | None, after: str = "") -> FlagStop:
        """The open flag after the one with that `id`: of some files in their order, or of the session by urgency."""
        is_searching = not all(await asyncio.gather(*(task.finished(_PATIENCE_SECONDS) for task in self.tasks)))
        if self.problem:
            raise self.problem
        index = self.index
        listed = index.listed(deltas)
        places = [place for place, (_, each) in enumerate(listed) if index.is_open(each)]
        limit = self._limit(is_searching, in_changeset=deltas is not None)
        if not places:
            elsewhere = f" The session has {len(index.open):,} elsewhere." if index.open else ""
            return FlagStop(f"No flags here.{elsewhere}{limit}")
        # Dismissed flags keep their places in the order, so that we go on from one that was just dismissed.
        passed = _place_of(after, [each for _, each in listed])
        place = next((place for place in places if place > passed), places[0])
        delta, found = listed[place]
        message = f"Flag {places.index(place) + 1} of {len(places)}."
        if delta is None and found.seq is None:
            message += visible(f" {found.flag.path}: {found.flag.detail} {found.attribution.label}. It has no diff.")
        return FlagStop(message + limit, found, delta)

    def _limit(self, is_searching: bool, in_changeset: bool) -> str:
        if is_searching:
            return " The search is still running."
        if in_changeset and self.index.files_left_out:
            return f" Only the {MOST_FILES:,} files changed last were searched; `diffwalker flags` searches all."
        if not in_changeset and self.index.since:
            return f" Only the last {MOST_CHANGES:,} changes were searched; `diffwalker flags` searches all."
        return ""

    async def _report(self) -> None:
        session, before = self._session, (self.has_report, self.index.recorded)
        try:
            # An empty session does not pay for loading the rules.
            if await session.timeline.last_seq() or await session.story.unrecorded_writes():
                async with self._turns.take(is_urgent=self._is_awaited and not self.has_report):
                    if flags := await self._load():
                        self.index.set_report(await flags.report(MOST_CHANGES))
        finally:
            self.has_report = True
            if before != (True, self.index.recorded):
                self._found()

    async def _triage(self) -> None:
        has_news = False
        async with self._turns.take(is_urgent=self._is_awaited):
            while self._wanted:
                deltas = await self._searched(self._wanted.pop(0))
                before = [self.index.triage_of(delta) for delta in deltas]
                if deltas and not self.index.recall(deltas) and (flags := await self._load()):
                    self.index.set_triage(deltas, await flags.triage(deltas, self.index.recorded))
                has_news |= before != [self.index.triage_of(delta) for delta in deltas]
        if has_news:
            self._found()

    async def _searched(self, group: Sequence[Delta] | Change) -> list[Delta]:
        if isinstance(group, Change):
            first, last = group.seq - _NEARBY_CHANGES, group.seq + _NEARBY_CHANGES
            nearby = await self._session.timeline.between(first, last, Filter(), last - first + 1)
            return [Delta.of(change) for change in nearby if change.batch.id == group.batch.id]
        deltas = sorted((each for each in group if not is_formatting_change(each)), key=lambda each: each.last.seq)
        self.index.files_left_out = max(len(deltas) - MOST_FILES, 0)
        return deltas[-MOST_FILES:]

    async def _load(self) -> "Flags | None":
        """A mistake in the settings is raised once."""
        if self._flags is None and self.problem is None:
            try:
                self._flags = await _service(self._session)
            except WalkError as error:
                if self.problem is None:
                    self.problem = error
                    raise
        return self._flags


async def _service(session: Session) -> "Flags":
    return await asyncio.to_thread(lambda: session.flags)  # The first use imports the rules.


def _place_of(flag_id: str, listed: list[RecordedFlag]) -> int:
    """The index of a flag, also if its line has shifted since. -1 if it is not listed."""
    ids = [each.id for each in listed]
    if flag_id in ids:
        return ids.index(flag_id)
    return next((place for place, each in enumerate(listed) if flag_id.startswith(each.flag.key)), -1)


def _flag_lines(recorded: RecordedFlag, dismissed: bool) -> str:
    flag, author = recorded.flag, recorded.attribution
    parts = [flag.path if flag.line is None else f"{flag.path}:{flag.line}"]
    if recorded.seq is not None:
        parts.append(f"change {recorded.seq}")
    if author.agent or author.is_guess:
        parts.append(author.label)
    if not recorded.present:
        parts.append("no longer there")
    if dismissed:
        parts.append("dismissed")
    return f"{flag.kind:<11}  {visible(' · '.join(parts))}\n{'':<11}  {visible(flag.detail)}"
