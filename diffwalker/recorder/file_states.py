"""The states of files between their reading and the journal, and what each says of how it was made."""

import asyncio
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from diffwalker.base.scheduler import for_recording
from diffwalker.files.classify import is_scratch
from diffwalker.files.discovery import is_within
from diffwalker.files.events import CREATED
from diffwalker.model.changes import Change, Head, same_state
from diffwalker.recorder.batcher import STALL_SECONDS, Dirty, Moment
from diffwalker.recorder.evidence import Sighting
from diffwalker.recorder.git_changes import Stage, Transition
from diffwalker.recorder.rows import Measure
from diffwalker.store.blob_writer import Staging

_EVENT_DELAY_SECONDS = 0.25  # The longest that an event is taken to follow its write.
_EVENT_SLACK_SECONDS = 0.05  # The usual.


class BatchBodies:
    """A batch's staging. It is committed only when rows need it, so a burst costs few flushes of the disk."""

    def __init__(self, staging: Staging) -> None:
        self.staging = staging
        self._stored: set[str] = set()
        self._commits: set[asyncio.Future[None]] = set()

    async def store(self, heads: Iterable[Head | None]) -> None:
        """Make the bodies of some heads durable."""
        digests = stored_digests(heads) - self._stored
        if digests:
            commit = asyncio.ensure_future(for_recording(self.staging.commit, digests))
            self._commits.add(commit)
            commit.add_done_callback(self._commits.discard)
            await commit
            self._stored |= digests

    async def close(self) -> None:
        """Drop the bodies that no row has needed. Another batch may still be storing one that it took over."""
        while self._commits:
            await asyncio.wait(self._commits)
        await for_recording(self.staging.close)


def stored_digests(heads: Iterable[Head | None]) -> set[str]:
    return {head.version.sha256 for head in heads if head and head.version and head.version.stored}


@dataclass(slots=True, eq=False)
class FileState:
    """A new head of one path, on its way to the journal. `BatchWriter` fills in the fields from `before` on."""

    path: str
    after: Head | None
    dirty: Dirty
    taken: Moment  # Where its attribution window closes.
    changed_at: float | None = None  # The file's own time.
    unsettled: bool = False
    bodies: BatchBodies | None = None
    measure: Measure | None = None
    before: Head | None = None
    previous: "FileState | None" = None  # The path's state before this one, if that was still waiting too.
    number: int = 0  # States are numbered in the order they were added.
    journaled: bool = False
    by_git: bool | None = None  # None until it has been compared with what git did.
    is_reverted: bool = False
    born_at: float | None = None

    @property
    def is_change(self) -> bool:
        return not same_state(self.before and self.before.version, self.after and self.after.version)

    @property
    def is_edit(self) -> bool:
        """Whether the file exists on both sides, so that this cannot be half of a rename."""
        return self.before is not None and self.after is not None

    @property
    def was_hidden(self) -> bool:
        """Whether the file was ignored while it came to be as it is."""
        if self.before is None:
            return is_within(self.path, self.dirty.hidden)
        return self.before.ignored

    @property
    def own_time(self) -> float | None:
        """When the file says it was written. One that was moved with its folder is wrong."""
        at = self.changed_at
        return at if at is not None and at > self.dirty.since.at - 2 else None

    @property
    def began_at(self) -> float:
        """When it was written, or else the earliest that it can have been."""
        return self.own_time or self.dirty.since.at - _EVENT_DELAY_SECONDS


def transition_of(state: FileState) -> Transition | None:
    """None for a file that is too large to have a version, or was not read."""
    before, after = state.before, state.after
    if (before and not before.version) or (after and not after.version) or state.bodies is None:
        return None
    since = state.dirty.since.at - (0 if state.dirty.recovered else _EVENT_DELAY_SECONDS)
    if not state.dirty.recovered and (state.own_time or since) < since:
        # The events came late, so earlier writes and git's commands can lie anywhere in the hold-up.
        since = state.dirty.since.at - STALL_SECONDS
    return Transition(
        before and before.version, after and after.version, min(since, state.own_time or since), state.taken.at
    )


def split_by_git(state: FileState, stages: list[Stage]) -> None:
    """Make a state the last of those that its file went through."""
    dirty = state.dirty
    state.by_git = bool(stages) and stages[-1].version is (state.after and state.after.version)
    if stages:
        writes = dirty.writes and max(1, dirty.writes - sum(stage.git_writes for stage in stages))
        state.dirty = replace(dirty, writes=writes, first_at=None, origin=CREATED)
    for stage in stages[:-1] if state.by_git else stages:
        at = min(stage.at, dirty.first_at or stage.at) if stage is stages[0] else stage.at
        head = Head(stage.version, None) if stage.version else None
        earlier = replace(state, after=head, changed_at=at, unsettled=False, measure=None, by_git=stage.git_writes > 0)
        state.before, state.previous, state.measure = head, earlier, None


def may_have_been_elsewhere(row: Change, states: Mapping[str, FileState]) -> bool:
    """Whether a file may be older than its row: we saw neither its creation, nor where in the workspace it was."""
    state = states[row.path]
    if (origin := state.dirty.origin) is None:
        return state.before is None and row.kind == "added"
    source = states.get(origin)
    is_known = origin == CREATED or is_scratch(origin.rpartition("/")[2]) or (source and source.before)
    return row.kind in ("added", "modified") and not (is_known or state.dirty.was_followed)


def sighting_of(sides: Sequence[FileState]) -> Sighting:
    """From the state of a file, and for a rename that of its old name."""
    state, dirty, written_at = sides[0], sides[0].dirty, sides[0].own_time
    # Moving a folder leaves its files' own times as they were, however recent those are.
    if written_at is None or (len(sides) > 1 and written_at < dirty.since.at - _EVENT_SLACK_SECONDS):
        written_at = sides[-1].own_time or dirty.noticed_at
    before, after = (head and head.version for head in (state.before, state.after))
    temporary = (dirty.origin or "").rpartition("/")[2]
    return Sighting(
        paths=tuple(side.path for side in sides),
        since=dirty.since.at,
        first_at=min(dirty.first_at or written_at, written_at),
        written_at=written_at,
        action="move" if len(sides) > 1 else "remove" if not state.after else "edit" if state.before else "create",
        writes=sum(side.dirty.writes for side in sides),
        unobserved=dirty.recovered and dirty.after_gap,
        adds_nothing=after is not None and (not after.size or (before is not None and before.sha256 == after.sha256)),
        is_reverted=state.is_reverted,
        by_sed=re.fullmatch(r"sed\w{6}", temporary) is not None,
        by_editor=temporary.startswith(".goutputstream-"),
        born_at=state.born_at,
    )
