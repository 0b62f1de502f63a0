"""A scope as one document: the files or changes around the reader's place, each ready to have its diff loaded."""

import asyncio
from bisect import bisect_left
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from diffwalker.content.measure import Counts
from diffwalker.history.changeset import Delta
from diffwalker.history.feed import Group
from diffwalker.history.timeline import END, Span
from diffwalker.history.turn_feed import Row, TurnHeading, with_story
from diffwalker.model.changes import Change, Turn
from diffwalker.model.notes import Draft, Mark, Note
from diffwalker.model.story import StoryEntry, TurnStory
from diffwalker.review.file_tree import Grouping, Outline, tree_order
from diffwalker.review.state import VIEWS, ReviewState, Scope
from diffwalker.web.address import Address
from diffwalker.web.findings import Finding
from diffwalker.web.matches import Found, one_page
from diffwalker.web.site import SessionView, digest

# How many entries a page holds on each side of the reader's place. It moves along as they scroll.
FEED_REACH = 40
FILES_REACH = 80

_VIEW_AT = {f"/{view}": view for view in VIEWS}


class Section(NamedTuple):
    """One file or change in a document. Its `id` outlasts a change to the file, and its `key` does not."""

    id: str
    key: str
    delta: Delta
    counts: Counts | None
    is_reviewed: bool
    finding: Finding
    open_notes: int
    stamp: str  # Changes with whatever is drawn among its lines.


@dataclass
class Listing:
    """The part of a scope that one page holds. `before` and `after` are the changes from which to read on."""

    scope: Scope
    entries: list[Section | Group | TurnStory] = field(default_factory=list)
    opens_at: Section | None = None
    before: int | None = None
    after: int | None = None
    end: int = 1  # The change by which to open at the very end.
    newest: Delta | None = None
    found: Found | None = None
    story: TurnStory | None = None
    turns_beside: tuple[Turn | None, Turn | None] = (None, None)
    order: str = ""  # The key of the files that are listed first.
    size: int = 0  # This and what follows are of the whole scope.
    reviewed: int = 0
    total: Counts | None = None  # None while lines are being counted.

    @property
    def sections(self) -> list[Section]:
        return [entry for entry in self.entries if isinstance(entry, Section)]


async def scope_of(served: SessionView, address: Address) -> Scope:
    """The scope that an address names. With no turn named, the turn view is of the latest."""
    view = _VIEW_AT.get(address.path, "changes")
    turn = address.turn
    if view == "turn" and turn is None:
        latest = await served.session.timeline.last_turn()
        turn = latest.number if latest else None
    return Scope(view, turn if view == "turn" else None, address.until)


async def deltas_of(served: SessionView, address: Address, scope: Scope) -> list[Delta]:
    """All the files of a changeset that pass the filter, in the order of a tree."""
    if scope.view == "turn" and scope.turn is None:
        return []
    if scope.turn is not None and (story := await served.session.story.turn(scope.turn)) and not story.files:
        return []
    span = Span(address.since, scope.until, scope.turn, unreviewed=scope.view == "unreviewed")
    return sorted(await served.session.changeset(span, address.wanted), key=lambda delta: tree_order(delta.path))


async def changes_of(served: SessionView, address: Address) -> AsyncIterator[list[Delta]]:
    """All the changes of the feed that pass the filter, newest first."""
    async for page in served.session.timeline.pages(wanted=address.wanted, newest_first=True):
        yield [Delta.of(change) for change in page]


async def list_scope(served: SessionView, address: Address, patience: float, order: str | None = None) -> Listing:
    """The listing for an address, in the `order` of an earlier one. Folds and counts get `patience` seconds."""
    listing = Listing(await scope_of(served, address), order=order or "")
    if listing.scope.view == "changes":
        await _list_feed(served, address, listing, patience)
    else:
        await _list_files(served, address, listing, patience)
    return listing


async def _list_feed(served: SessionView, address: Address, listing: Listing, patience: float) -> None:
    timeline, at = served.session.timeline, address.at or END
    items: Sequence[Row]
    if address.search:
        pages = changes_of(served, address)
        listing.found = await served.matches.find(pages, address.search, address.ignore_whitespace)
        place = bisect_left(listing.found.deltas, -at, key=lambda delta: -delta.last.seq)
        items = [delta.last for delta in _window(listing, listing.found.deltas, place, FEED_REACH)]
    else:
        page = await timeline.feed_around(at, FEED_REACH, address.wanted, frozenset())
        items = with_story(page.entries, await served.session.story.of_page(page, (), filtered=bool(address.wanted)))
        if page.entries and page.has_newer:
            listing.before = _seq(page.entries[0])
        if page.entries and page.has_older:
            listing.after = _seq(page.entries[-1])
    listing.size = await timeline.count(address.wanted, 0, END)
    deltas = [Delta.of(item) for item in items if isinstance(item, Change)]
    sections = {section.delta.last.seq: section for section in await sections_of(served, deltas, Scope(), patience)}
    stories: dict[int, TurnStory | None] = {}
    tell, newer_turn = served.session.story.turn, None
    for item in items:
        if isinstance(item, TurnHeading | StoryEntry):
            # The other turns get their headings from their changes, and each heading tells how its turn ended.
            if isinstance(item, TurnHeading) and not item.files and (story := await tell(item.number)):
                listing.entries.append(story)
                newer_turn = item.number
            continue
        last = item if isinstance(item, Change) else await timeline.change(item.last)
        turn = last.attribution.turn.number if last.attribution.turn else None
        is_undo_row = isinstance(item, Group) and item.title is not None and item.author.is_operator
        if turn is not None and turn != newer_turn and not is_undo_row:
            if turn not in stories:
                stories[turn] = await tell(turn)
            if story := stories[turn]:
                listing.entries.append(story)
        newer_turn = turn
        listing.entries.append(sections[item.seq] if isinstance(item, Change) else item)
    listing.opens_at = sections.get(at)


async def _list_files(served: SessionView, address: Address, listing: Listing, patience: float) -> None:
    timeline, findings = served.session.timeline, served.findings
    deltas = await deltas_of(served, address, listing.scope)
    findings.ask_for_counts(deltas)
    order_of: Callable[[str], str] = tree_order
    if listing.scope.view == "unreviewed":
        listing.order, first = served.flagged_first(deltas, listing.order)
        order_of = Outline((), grouping=Grouping(first)).order
        deltas = sorted(deltas, key=lambda delta: order_of(delta.path))
    if address.search:
        listing.found = await served.matches.find(one_page(deltas), address.search, address.ignore_whitespace)
        deltas = listing.found.deltas
    place = 0
    if change := await timeline.find(address.at):
        place = bisect_left(deltas, order_of(change.path), key=lambda delta: order_of(delta.path))
    sections = await sections_of(served, _window(listing, deltas, place, FILES_REACH), listing.scope, patience)
    listing.entries = list(sections)
    if change and deltas:
        wanted = deltas[min(place, len(deltas) - 1)]
        listing.opens_at = next(section for section in sections if section.delta is wanted)
    if (turn := listing.scope.turn) is not None:
        listing.story = await served.session.story.turn(turn)
        listing.turns_beside = (
            await timeline.turn_beside(turn, later=False),
            await timeline.turn_beside(turn, later=True),
        )
    listing.newest = max(deltas, key=lambda delta: delta.last.seq, default=None)
    state = await _state(served, listing.scope)
    counts = [each for delta in deltas if (each := findings.counts(delta))]
    listing.size, listing.reviewed = len(deltas), sum(map(state.is_reviewed, deltas))
    if all(map(findings.is_counted, deltas)):
        listing.total = sum(added for added, _ in counts), sum(removed for _, removed in counts)


async def sections_of(served: SessionView, deltas: Sequence[Delta], scope: Scope, patience: float) -> list[Section]:
    """A section for each delta, with its findings, notes and mark."""
    findings, notes = served.findings, served.session.notes
    keyed = {served.remember(delta, scope): delta for delta in deltas}
    in_feed = scope.view == "changes"
    groups: dict[int, list[Delta]] = defaultdict(list)
    for delta in deltas:
        groups[delta.last.batch.id if in_feed else 0].append(delta)
    await findings.catch_up()
    findings.ask_for_triage(list(groups.values()), is_awaited=patience > 0)
    if patience:
        await asyncio.gather(findings.triaging.finished(patience), findings.counting.finished(patience))
    state = await _state(served, scope)
    everything: list[Note | Draft] = [*await notes.all(), *await notes.drafts()]
    positions, waits = await notes.positions(everything), await notes.wait_reasons(await notes.all())
    by_path: dict[str | None, list[Note | Draft]] = defaultdict(list)
    for note in everything:
        for path in {note.target.path, positions[note.id].path}:
            by_path[path].append(note)
    sections = []
    for key, delta in keyed.items():
        finding = findings.of(delta, in_feed)
        own = list({note.id: note for path in delta.marks for note in by_path[path]}.values())
        counted = [note for note in own if not in_feed or note.target.seq == delta.last.seq]
        open_notes = sum(isinstance(note, Draft) or note.is_open for note in counted)
        drawn = [(note, positions[note.id], waits.get(note.id)) for note in own]
        stamp = digest(finding, drawn, sorted(state.marks.get(delta.path, Mark()).parts))
        name = f"change-{delta.last.seq}" if in_feed else f"file-{digest(delta.path)}"
        sections.append(
            Section(name, key, delta, findings.counts(delta), state.is_reviewed(delta), finding, open_notes, stamp)
        )
    return sections


async def _state(served: SessionView, scope: Scope) -> ReviewState:
    """The review's own state, which knows what counts as reviewed in a scope."""
    state = ReviewState(served.session.settings)
    state.scope, state.marks = scope, await served.session.marks.all()
    return state


def _window(listing: Listing, deltas: list[Delta], place: int, reach: int) -> list[Delta]:
    """The deltas within `reach` of a place. It tells `listing` where they go on."""
    start, stop = max(place - reach, 0), place + reach
    if deltas:
        listing.end = deltas[-1].last.seq
    if start > 0:
        listing.before = deltas[start].last.seq
    if stop < len(deltas):
        listing.after = deltas[stop - 1].last.seq
    return deltas[start:stop]


def _seq(item: Change | Group) -> int:
    return item.seq if isinstance(item, Change) else item.last
