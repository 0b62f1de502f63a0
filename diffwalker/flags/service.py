"""What to look at first in a session: its flags, and the noise in a changeset."""

import asyncio
import logging
import os
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from diffwalker.base.scheduler import in_background
from diffwalker.content.document import Document
from diffwalker.flags.find import find_flags
from diffwalker.flags.flag import KINDS, Flag, FlagInput, RecordedFlag
from diffwalker.flags.folding import NO_ATTRIBUTES, Attributes, Fold, fold
from diffwalker.flags.history import FlagHistory, FlagReport
from diffwalker.flags.lost_work import LostWorkFinder
from diffwalker.flags.reach import unrecorded_write_flag
from diffwalker.flags.reading import is_too_large, read_diffs
from diffwalker.flags.settings import parse_flag_settings
from diffwalker.flags.triage import Triage, find_noise
from diffwalker.git.checkout import Checkout
from diffwalker.git.runner import GitError, workspace_git
from diffwalker.history.changeset import Delta
from diffwalker.history.filters import Filter
from diffwalker.history.lines import ReadBody
from diffwalker.history.timeline import END
from diffwalker.model.changes import Attribution, Change
from diffwalker.model.notes import Mark
from diffwalker.session.session import Session

_PAGE_ROWS = 200

log = logging.getLogger(__name__)


class SessionFlags:
    """Keep one for as long as the session is open, since it remembers what it has worked out.

    Making one raises `WalkError` if the `[flags]` settings are bad.
    """

    def __init__(self, session: Session, read: ReadBody) -> None:
        self._session = session
        self._settings = parse_flag_settings(session.settings.flags)
        self._workspace = None if session.is_archive else session.handle.workspace
        self._read = read
        # An archive does not say what was committed, so lost work cannot be told in one.
        lost_work = LostWorkFinder(self._read, self._read_committed) if self._workspace else None
        self._history = FlagHistory(self._read, lost_work, self._settings)

    async def report(self, most: int | None = None) -> FlagReport:
        """Every flag, present or not, that the session's changes have raised, or so many of its latest changes."""
        timeline = self._session.timeline
        since = max(await timeline.last_seq() - most, 0) if most else 0
        changes: list[Change] = []
        # In small pages, so that turning rows into records never holds up a key.
        while page := await timeline.between(changes[-1].seq + 1 if changes else since + 1, END, Filter(), _PAGE_ROWS):
            changes += page
        flags, unfinished, _ = await in_background(lambda: self._history.report(changes))
        flags += await self._unrecorded_writes()
        return FlagReport(sorted(flags, key=lambda each: KINDS.index(each.flag.kind)), unfinished, since)

    async def triage(self, deltas: Sequence[Delta], recorded: Iterable[RecordedFlag] = ()) -> Triage:
        """The flags and the noise of a change, a batch or a changeset, by the lines of its own diffs.

        Only `report` has the kinds that need the journal. Pass its flags, and their files stay unfolded too.
        """
        by_path = {delta.path: delta for delta in deltas}
        flagged = {each.flag.path for each in recorded if each.is_behind(by_path.get(each.flag.path))}
        return await in_background(lambda: self._triage(deltas, flagged))

    async def fold(self, path: str, document: Document) -> Fold | None:
        """The line that one diff folds to, if it is noise and raises no flag. It is quick for any other file."""

        def find() -> Fold | None:
            diff = FlagInput(path, document)
            folded = fold(diff, self._attributes([path]))
            if folded is None:
                return None
            flags, unfinished = find_flags([diff], self._settings)
            return None if flags or unfinished else folded

        return await in_background(find)

    async def dismiss(self, flag: Flag, dismissed: bool = True) -> dict[str, Mark]:
        """Returns the mark that this replaced, to take it back by."""
        return await self._session.marks.set_edits(flag.path, flag.mark_parts, dismissed)

    def _triage(self, deltas: Sequence[Delta], flagged: set[str]) -> Triage:
        diffs = list(filter(None, read_diffs(deltas, self._read)))
        flags, unfinished = find_flags(diffs, self._settings)
        unfinished += [delta.path for delta in deltas if is_too_large(delta)]
        to_be_read = flagged | {flag.path for flag in flags} | set(unfinished)
        return Triage(flags, unfinished, find_noise(diffs, to_be_read, self._attributes(diff.path for diff in diffs)))

    async def _unrecorded_writes(self) -> list[RecordedFlag]:
        """Agents' hooks tell us of writes to files that we do not record. The last write to each path counts."""
        found = []
        for write in {write.text: write for write in await self._session.story.unrecorded_writes()}.values():
            flag = unrecorded_write_flag(write.text, write.key)
            if flag and self._settings.allows("reach", flag.path):
                present = not self._workspace or await asyncio.to_thread(os.path.lexists, self._workspace / flag.path)
                found.append(RecordedFlag(flag, None, Attribution("hook", write.agent), present))
        return found

    def _read_committed(self, revision: str, path: str) -> bytes | None:
        assert self._workspace is not None
        if Checkout.around(self._workspace) is None:
            return None
        try:
            return workspace_git(self._workspace, "cat-file", "blob", f"{revision}:./{path}")
        except GitError as error:
            log.debug("%s was not committed: %s", path, error)
            return None

    def _attributes(self, paths: Iterable[str]) -> Attributes:
        if self._workspace is None:
            return NO_ATTRIBUTES
        files = {}
        for name in {str(folder / ".gitattributes") for path in paths for folder in PurePosixPath(path).parents}:
            try:
                if (self._workspace / name).is_file():
                    files[name] = (self._workspace / name).read_text(encoding="utf-8-sig", errors="replace")
            except OSError as error:
                log.warning("%s cannot be read: %s", name, error)
        return Attributes(files)
