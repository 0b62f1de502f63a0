"""What a page says of its diffs beyond their lines: flags, folds, moved code and line counts.

These take time, so they are worked out behind the pages that ask for them, and announced when they are ready.
"""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from diffwalker.base.errors import WalkError
from diffwalker.base.tasks import CoalescingTask
from diffwalker.content.measure import Counts
from diffwalker.flags.flag import Flag
from diffwalker.history.changeset import Delta
from diffwalker.history.stats import Stats
from diffwalker.model.changes import comparable
from diffwalker.review.flag_index import FileTriage, FlagIndex, Moved
from diffwalker.review.flag_loader import MOST_CHANGES
from diffwalker.session.session import Session

if TYPE_CHECKING:
    from diffwalker.flags.service import SessionFlags

log = logging.getLogger(__name__)

_GROUPS_KEPT = 200
_PAUSE_SECONDS = 0.1  # The page that shows a new change is drawn before its flags are looked for.


class Finding(NamedTuple):
    """What is known of one diff. `fold` says why it need not be read."""

    flags: Sequence[Flag] = ()
    fold: str | None = None
    moves: Sequence[Moved] = ()


class FlagCache:
    """The findings of one session's diffs."""

    def __init__(self, session: Session, announce: Callable[[], None]) -> None:
        self._session = session
        self._announce = announce
        self.index = FlagIndex()
        self.has_report = False
        self.problem: WalkError | None = None  # Why there are no flags: a mistake in their settings.
        self._is_report_stale = True
        self._triaged: deque[Sequence[Delta]] = deque(maxlen=_GROUPS_KEPT)
        self._to_triage: list[Sequence[Delta]] = []
        self._is_awaited = False
        self._repeats: dict[Delta, str | None] = {}
        self._to_count: Sequence[Delta] = ()
        self._stats = Stats()
        self.reporting = CoalescingTask(self._report)
        self.triaging = CoalescingTask(self._triage)
        self.counting = CoalescingTask(self._count)
        self.tasks = (self.reporting, self.triaging, self.counting)

    def changes_arrived(self) -> None:
        self._is_report_stale = True

    async def catch_up(self) -> None:
        """Learn which flags are dismissed, and start looking for new ones."""
        self.index.set_marks(await self._session.marks.all())
        if self._is_report_stale:
            self._is_report_stale = False
            self.reporting.request()

    def ask_for_triage(self, groups: Sequence[Sequence[Delta]], is_awaited: bool) -> None:
        """Start looking for folds and moved code. A group is the diffs of one batch, or of one changeset."""
        self._is_awaited = is_awaited
        self._to_triage = [group for group in groups if group not in self._triaged]
        if self._to_triage:
            self.triaging.request()

    def ask_for_counts(self, deltas: Sequence[Delta]) -> None:
        if any(self.counts(delta) is None and comparable(delta.before, delta.after) for delta in deltas):
            self._to_count = deltas
            self.counting.request()

    def is_counted(self, delta: Delta) -> bool:
        """Whether its lines are counted, or cannot be."""
        pair = delta.before, delta.after
        return self.counts(delta) is not None or pair in self._stats.counted or not comparable(*pair)

    def counts(self, delta: Delta) -> Counts | None:
        return self._stats.counts(delta)

    def of(self, delta: Delta, is_one_change: bool) -> Finding:
        index = self.index
        recorded = index.of_change(delta.last.seq) if is_one_change else index.of_net(delta)
        flags = [each.flag for each in recorded if not index.is_dismissed(each.flag)]
        triage = index.triage_of(delta) or FileTriage()
        fold = triage.fold.summary() if triage.fold else self._repeats.get(delta)
        return Finding(flags, None if flags else fold, triage.moves)

    async def _flags(self) -> "SessionFlags | None":
        try:
            return await asyncio.to_thread(lambda: self._session.flags)  # The first use imports the rules.
        except WalkError as error:
            log.warning("There are no flags: %s", error)
            self.problem = error
            return None

    async def _report(self) -> None:
        before = self.has_report, self.index.recorded
        if self.has_report:
            await asyncio.sleep(_PAUSE_SECONDS)
        if flags := await self._flags():
            self.index.set_report(await flags.report(MOST_CHANGES))
        self.has_report = True
        if before != (True, self.index.recorded):
            self._announce()

    async def _triage(self) -> None:
        if not self._is_awaited:
            await asyncio.sleep(_PAUSE_SECONDS)
        flags, has_news = await self._flags(), False
        while flags and self._to_triage:
            group = self._to_triage.pop(0)
            self._triaged.append(group)
            before = [self.of(delta, is_one_change=False) for delta in group]
            triage = await flags.triage(group, self.index.recorded)
            kept = {delta for each in self._triaged for delta in each}
            self.index.set_triage(group, triage, kept)
            repeats = repeat_words(triage.noise.repeats)
            self._repeats = {delta: self._repeats.get(delta) for delta in kept}
            self._repeats |= {delta: repeats.get(delta.path) for delta in group}
            has_news |= before != [self.of(delta, is_one_change=False) for delta in group]
        if has_news:
            self._announce()

    async def _count(self) -> None:
        before, self._stats = self._stats, await self._session.stats.count(self._to_count)
        if self._stats.counted != before.counted:
            self._announce()


def repeat_words(repeats: Sequence[Sequence[str]]) -> dict[str, str]:
    """For each file but the first of those that have the same edit, the words that it folds to."""
    return {path: f"the same edit as in {paths[0]}" for paths in repeats for path in paths[1:]}
