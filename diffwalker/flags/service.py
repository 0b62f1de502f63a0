"""What to look at first in a session: its flags, and the noise in a changeset."""

import asyncio
import logging
import os
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import Protocol

from diffwalker.base.scheduler import in_background
from diffwalker.base.settings import Settings
from diffwalker.content.document import Document
from diffwalker.content.measure import BodyReader, only_formatted
from diffwalker.flags.find import find_flags
from diffwalker.flags.flag import KINDS, FlagInput, FlagReport, RecordedFlag
from diffwalker.flags.history import FlagHistory
from diffwalker.flags.noise import NO_ATTRIBUTES, Attributes, Fold, fold
from diffwalker.flags.reach import unrecorded_write_flag
from diffwalker.flags.settings import parse_flag_settings
from diffwalker.flags.triage import Triage, Triager
from diffwalker.history.changeset import Delta
from diffwalker.history.filters import Filter
from diffwalker.history.timeline import END, Timeline
from diffwalker.model.changes import Attribution, Change
from diffwalker.model.story import StoryEntry

_PAGE_ROWS = 200

log = logging.getLogger(__name__)


class Story(Protocol):
    """What agents' hooks have told of the session."""

    async def unrecorded_writes(self) -> list[StoryEntry]: ...

    async def commands_of(self, call_ids: Collection[str]) -> dict[str, StoryEntry]: ...


class Flags:
    """Keep one for as long as the session is open, since it remembers what it has worked out.

    An archive has no `workspace`. Making one raises `WalkError` if the `[flags]` settings are bad.
    """

    def __init__(
        self, timeline: Timeline, story: Story, bodies: BodyReader, settings: Settings, workspace: Path | None
    ) -> None:
        self._timeline = timeline
        self._story = story
        self._settings = parse_flag_settings(settings.flags)
        self._workspace = workspace
        self._bodies = bodies
        self._history = FlagHistory(bodies.read, workspace, self._settings)
        self._triager = Triager(bodies.read, self._settings)

    async def report(self, most: int | None = None) -> FlagReport:
        """Every flag, present or not, that the session's changes have raised, or so many of its latest changes."""
        timeline = self._timeline
        since = max(await timeline.last_seq() - most, 0) if most else 0
        changes: list[Change] = []
        # In small pages, so that turning rows into records never holds up a key.
        while page := await timeline.between(changes[-1].seq + 1 if changes else since + 1, END, Filter(), _PAGE_ROWS):
            changes += page
        calls = {call for change in changes if change.removed != 0 and (call := change.attribution.tool_call_id)}
        commands = {call: entry.text for call, entry in (await self._story.commands_of(calls)).items()}
        report = await in_background(lambda: self._history.report(changes, commands))
        flags = report.flags + await self._unrecorded_writes()
        return report._replace(flags=sorted(flags, key=lambda each: KINDS.index(each.flag.kind)), since=since)

    async def triage(self, deltas: Sequence[Delta], recorded: Iterable[RecordedFlag] = ()) -> Triage:
        """The flags and the noise of a change, a batch or a changeset, by the lines of its own diffs.

        Only `report` has the kinds that need the journal. Pass its flags, and their files stay unfolded too.
        """
        by_path = {delta.path: delta for delta in deltas}
        flagged = {each.flag.path for each in recorded if each.is_behind(by_path.get(each.flag.path))}
        return await in_background(lambda: self._triager.triage(deltas, flagged, self._attributes(by_path)))

    async def fold_of(self, delta: Delta, document: Document) -> Fold | None:
        """The line that one diff folds to, if it is noise and raises no flag. It is quick for any other file."""

        def find() -> Fold | None:
            is_formatting = only_formatted(self._bodies, delta.path, delta.before, delta.after)
            diff = FlagInput(delta.path, document, is_format_only=is_formatting)
            folded = fold(diff, self._attributes([delta.path]))
            if folded is None:
                return None
            flags, unfinished, _ = find_flags([diff], self._settings)
            return None if flags or unfinished else folded

        return await in_background(find)

    async def _unrecorded_writes(self) -> list[RecordedFlag]:
        """Agents' hooks tell us of writes to files that we do not record. The last write to each path counts."""
        found = []
        for write in {write.text: write for write in await self._story.unrecorded_writes()}.values():
            flag = unrecorded_write_flag(write.text, write.key)
            if flag and self._settings.allows("reach", flag.path):
                present = not self._workspace or await asyncio.to_thread(os.path.lexists, self._workspace / flag.path)
                found.append(RecordedFlag(flag, None, Attribution("hook", write.agent), present))
        return found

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
