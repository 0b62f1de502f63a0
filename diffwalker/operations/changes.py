"""Reading changes: the diff of a selection, as deltas, as JSON or as a patch."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from diffwalker.base.text import decode
from diffwalker.content.bodies import Bodies
from diffwalker.content.edits import readable
from diffwalker.git.checkout import Checkout
from diffwalker.history import unreviewed
from diffwalker.history.changeset import Delta, by_file
from diffwalker.history.filters import Filter
from diffwalker.history.marks import is_reviewed
from diffwalker.history.selection import Selection
from diffwalker.history.timeline import Span
from diffwalker.history.versions import Reviewed, names_of, without
from diffwalker.model.changes import Change, Version, comparable
from diffwalker.model.notes import Mark
from diffwalker.operations.declaration import EVERYWHERE, Record, operation
from diffwalker.session.session import Session

if TYPE_CHECKING:
    from diffwalker.commit.plan import Recorded
    from diffwalker.commit.repository import Repository
    from diffwalker.content.secrets import Masks


class Changeset(NamedTuple):
    """A selection's net change to each file, with the lines added and removed where it has lines."""

    deltas: list[Delta]
    counts: list[tuple[int, int] | None]
    reviewed: list[bool]

    @property
    def message(self) -> str:
        return "\n".join(f"{delta.kind} {delta.path}" for delta in self.deltas)

    def records(self) -> list[Record]:
        return [
            {
                "path": delta.path,
                "kind": delta.kind,
                "rename_from": delta.rename_from,
                "added": counts and counts[0],
                "removed": counts and counts[1],
                "before": delta.before and delta.before.sha256,
                "after": delta.after and delta.after.sha256,
                "mixed": delta.mixed,
                "guessed": list(delta.guessed),
                "reviewed": reviewed,
            }
            for delta, counts, reviewed in zip(*self, strict=True)
        ]


class PatchOf(NamedTuple):
    """What a patch is made from. `committed` are the changes that it leaves out because HEAD has them."""

    deltas: Sequence[Delta]
    bodies: Bodies
    cuts: dict[str, set[int]] | None = None
    committed: Sequence[Change] = ()
    hash_name: str | None = None  # That of the repository which it is for. Only such a patch has binary files.

    def left_out(self, as_text: bool) -> list[Delta]:
        """The files that it has no way to show."""

        def is_shown(delta: Delta) -> bool:
            stored = all(side.stored for side in (delta.before, delta.after) if side)
            return comparable(delta.before, delta.after) or (stored and bool(self.hash_name) and not as_text)

        return [delta for delta in self.deltas if not is_shown(delta)]

    async def pieces(self, as_text: bool = False) -> AsyncIterator[bytes]:
        """The patch, a file at a time: exact, or `as_text` decoded for a person to read."""
        from diffwalker.content.patch import patches

        def read(version: Version | None) -> bytes:
            body = self.bodies.read(version)
            return readable(body) if as_text else body

        left_out = {delta.path for delta in self.left_out(as_text)}
        shown = [delta for delta in self.deltas if delta.path not in left_out]
        pieces: Iterator[bytes] = patches(shown, read, self.cuts, self.hash_name or "")
        while (piece := await asyncio.to_thread(next, pieces, None)) is not None:
            yield piece


@operation(writes="nothing", custom=EVERYWHERE, for_agents=True)
async def changeset(session: Session, selection: Selection) -> Changeset:
    """List the files that some changes left different."""
    deltas = await selected(session, selection)
    stats, marks = await session.stats.count(deltas), await session.marks.all()

    def is_marked(delta: Delta) -> bool:
        mark = marks.get(delta.path, Mark())
        return all(map(mark.has_change, delta.seqs)) if delta.seqs else is_reviewed(delta, marks)

    reviewed = [selection.reviewed or is_marked(delta) for delta in deltas]
    return Changeset(deltas, list(map(stats.counts, deltas)), reviewed)


async def selected(session: Session, selection: Selection) -> list[Delta]:
    """A selection's own lines in each file. The after sides were recorded, and `session.bodies` has the others."""
    await check_selection(session, selection)
    if _is_span(selection._replace(turn=None, agent=None)):
        span = Span(selection.since or 0, selection.until, selection.turn)
        deltas = await session.changeset(span, Filter(agent=selection.agent))
        named = [] if _is_span(selection) else [delta for delta in deltas if selection.path in delta.marks]
        return named or [delta for delta in deltas if any(map(Filter(selection.path).admits_path, delta.marks))]
    changes = await session.timeline.changes(0 if selection.reviewed else selection.starts_after)
    reviewed = await reviewed_in(session, changes) if selection.reviewed else {}
    ignored = await session.timeline.ignored_paths()
    found = await asyncio.to_thread(without, changes, selection, session.bodies, reviewed)
    return [each.delta for each in found if each.delta.path not in ignored]


async def patch_of(session: Session, selection: Selection) -> PatchOf:
    """The patch for a stretch of the session, or for a part of it. That of a part applies to HEAD."""
    if _is_span(selection):
        return PatchOf(await selected(session, selection), session.bodies)
    from diffwalker.commit.patch import selection_patch

    await check_selection(session, selection)
    repository, bodies = await repository_of(session), Bodies(session.bodies.read)
    recorded = await recorded_for(session, selection)
    deltas, cuts, committed = await asyncio.to_thread(selection_patch, selection, recorded, repository, bodies)
    hash_name = repository.hash_name if repository else None
    return PatchOf([each for each in deltas if each.path not in recorded.ignored], bodies, cuts, committed, hash_name)


async def check_selection(session: Session, selection: Selection) -> None:
    """Refuse a change that the session has not reached, or a turn that it does not have."""
    await session.check_exists(max([selection.since or 0, *(seqs[-1] for seqs in selection.seqs)]))
    if selection.turn is not None and await session.story.turn(selection.turn) is None:
        await session.check_exists(0, selection.turn)


async def reviewed_in(session: Session, changes: Iterable[Change]) -> dict[int, Reviewed]:
    """What is reviewed of each file that has some of these changes, by the number of the first of them."""
    marks = await session.marks.all()

    def find() -> dict[int, Reviewed]:
        marked = (file for file in by_file(changes) if not marks.keys().isdisjoint(names_of(file)))
        return {file[0].seq: unreviewed.reviewed_in(file, marks, session.bodies.read) for file in marked}

    return await asyncio.to_thread(find)


async def secrets_in(session: Session, diffs: Iterable[Change | Delta]) -> "Masks":
    """Masks that know the secrets on both sides of some diffs."""
    from diffwalker.content.secrets import Masks

    masks = Masks()
    for version in {side for each in diffs for side in (each.before, each.after) if side and side.has_lines}:
        await asyncio.to_thread(lambda body: masks.learn(decode(body)), await session.read(version))
    return masks


async def recorded_for(session: Session, selection: Selection) -> "Recorded":
    from diffwalker.commit.plan import Recorded

    changes = await session.journal.changes(0)
    reviewed = await reviewed_in(session, (each for each in changes if each.visible)) if selection.reviewed else {}
    return Recorded(changes, await session.timeline.ignored_paths(), reviewed)


async def repository_of(session: Session) -> "Repository | None":
    """The workspace's repository as it is now. An archive has none."""
    from diffwalker.commit.repository import Repository

    if session.is_archive:
        return None
    started_at = (await session.journal.info()).started_at
    checkout = await asyncio.to_thread(Checkout.at, session.handle.workspace)
    return checkout and await asyncio.to_thread(Repository, checkout, started_at)


def _is_span(selection: Selection) -> bool:
    return selection._replace(since=None, until=None, path=None) == Selection()
