"""A scope as one document: the files or changes around the reader's place, each ready to have its diff loaded."""

import asyncio
from bisect import bisect_left
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from diffwalker.content.measure import Counts
from diffwalker.flags.flag import is_formatting_change
from diffwalker.flags.index import Finding
from diffwalker.history.changeset import Delta
from diffwalker.history.feed import Group
from diffwalker.history.marks import is_reviewed
from diffwalker.history.search import pattern_for
from diffwalker.history.search_index import changes_to_search
from diffwalker.history.timeline import END, Span
from diffwalker.history.turn_feed import Row, TurnHeading, with_story
from diffwalker.model.changes import Change
from diffwalker.model.notes import Draft, Mark, Note
from diffwalker.model.story import StoryEntry, TurnStory
from diffwalker.operations.commit import committed_states, uncommitted
from diffwalker.review.file_tree import Grouping, Outline, tree_order
from diffwalker.review.state import VIEWS, Scope
from diffwalker.web.address import Address, digest
from diffwalker.web.matches import Found, one_page
from diffwalker.web.session_view import SessionView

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
    unread: int  # Replies on it that the operator has not seen.
    guess: str  # Who probably made it, where it is listed for a turn or an agent on a guess.
    committed: str  # Whether HEAD has it: "committed", "partly" or "uncommitted".
    stamp: str  # Changes with whatever is drawn among its lines.


class NoTurn(NamedTuple):
    """The heading of changes that belong to no turn, so that they do not seem to be of the turn above them."""


@dataclass
class Listing:
    """The part of a scope that one page holds. `before` and `after` are the changes from which to read on."""

    scope: Scope
    entries: list[Section | Group | TurnStory | NoTurn] = field(default_factory=list)
    opens_at: Section | None = None
    before: int | None = None
    after: int | None = None
    end: int = 1  # The change by which to open at the very end.
    newest: Delta | None = None
    found: Found | None = None
    story: TurnStory | None = None
    turns_beside: tuple[int | None, int | None] = (None, None)
    order: str = ""  # The key of the files that are listed first.
    formatted: int = 0  # How many files one row stands for, since they were only formatted.
    size: int = 0  # This and what follows are of the whole scope.
    reviewed: int = 0
    total: Counts | None = None  # None while lines are being counted.

    @property
    def sections(self) -> list[Section]:
        return [entry for entry in self.entries if isinstance(entry, Section)]


async def scope_of(view: SessionView, address: Address) -> Scope:
    """The scope that an address names. With no turn named, the turn view is of the latest."""
    name = _VIEW_AT.get(address.path, "changes")
    turn = address.turn
    if name == "turn" and turn is None:
        turn = await view.session.story.turn_beside(END, later=False)
    return Scope(name, turn if name == "turn" else None, address.until)


async def deltas_of(view: SessionView, address: Address, scope: Scope) -> list[Delta]:
    """All the files of a changeset that pass the filter, in the order of a tree."""
    if scope.view == "uncommitted":
        deltas = await uncommitted(view.session, address.wanted)
        return sorted(deltas, key=lambda delta: tree_order(delta.path))
    if scope.view == "turn" and scope.turn is None:
        return []
    if scope.turn is not None and (story := await view.session.story.turn(scope.turn)) and not story.files:
        return []
    span = Span(address.since, scope.until, scope.turn, unreviewed=scope.view == "unreviewed")
    return sorted(await view.session.changeset(span, address.wanted), key=lambda delta: tree_order(delta.path))


async def changes_of(view: SessionView, address: Address) -> AsyncIterator[list[Delta]]:
    """The changes of the feed that pass the filter and may match the search, newest first."""
    session = view.session
    if address.search:
        pattern = pattern_for(address.search)
        async for deltas in changes_to_search(session.journal.store, session.timeline, pattern, address.wanted):
            yield deltas
    else:
        async for page in session.timeline.pages(wanted=address.wanted, newest_first=True):
            yield [Delta.of(change) for change in page]


async def list_scope(view: SessionView, address: Address, patience: float, order: str = "") -> Listing:
    """The listing for an address, in the `order` of an earlier one. Folds and counts get `patience` seconds."""
    listing = Listing(await scope_of(view, address), order=order)
    if listing.scope.view == "changes":
        await _list_feed(view, address, listing, patience)
    else:
        await _list_files(view, address, listing, patience)
    return listing


async def _list_feed(view: SessionView, address: Address, listing: Listing, patience: float) -> None:
    timeline, at = view.session.timeline, address.at or END
    items: Sequence[Row]
    if address.search:
        pages = changes_of(view, address)
        listing.found = await view.matches.find(pages, address.search, address.ignore_whitespace)
        place = bisect_left(listing.found.deltas, -at, key=lambda delta: -delta.last.seq)
        items = [delta.last for delta in _window(listing, listing.found.deltas, place, FEED_REACH)]
    else:
        page = await timeline.feed_around(at, FEED_REACH, address.wanted, frozenset())
        items = with_story(page.entries, await view.session.story.of_page(page, (), filtered=bool(address.wanted)))
        if page.entries and page.has_newer:
            listing.before = _seq(page.entries[0])
        if page.entries and page.has_older:
            listing.after = _seq(page.entries[-1])
    listing.size = await timeline.count(address.wanted, 0, END)
    deltas = [Delta.of(item) for item in items if isinstance(item, Change)]
    sections = {section.delta.last.seq: section for section in await sections_of(view, deltas, Scope(), patience)}
    stories: dict[int, TurnStory | None] = {}
    tell, newer_turn = view.session.story.turn, None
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
        elif turn is None and newer_turn is not None:
            listing.entries.append(NoTurn())
        newer_turn = turn
        listing.entries.append(sections[item.seq] if isinstance(item, Change) else item)
    listing.opens_at = sections.get(at)


async def _list_files(view: SessionView, address: Address, listing: Listing, patience: float) -> None:
    timeline = view.session.timeline
    deltas = await deltas_of(view, address, listing.scope)
    view.listed[listing.scope] = everything = deltas
    if not (address.formatted or address.search):
        deltas = await _without_formatted(view, everything)
        listing.formatted = len(everything) - len(deltas)
    order_of: Callable[[str], str] = tree_order
    if listing.scope.view == "unreviewed":
        listing.order, first = view.flagged_first(deltas, listing.order)
        order_of = Outline((), grouping=Grouping(first)).order
        deltas = sorted(deltas, key=lambda delta: order_of(delta.path))
    if address.search:
        listing.found = await view.matches.find(one_page(deltas), address.search, address.ignore_whitespace)
        everything = deltas = listing.found.deltas
    place, listing.total = 0, view.total(everything)
    if change := await timeline.find(address.at):
        place = bisect_left(deltas, order_of(change.path), key=lambda delta: order_of(delta.path))
    if len(deltas) > FILES_REACH:  # Their folds and counts would not be ready in time anyway.
        patience = 0
    sections = await sections_of(view, _window(listing, deltas, place, FILES_REACH), listing.scope, patience)
    listing.entries, listing.total = list(sections), listing.total or view.total(everything)
    if change and deltas:
        wanted = deltas[min(place, len(deltas) - 1)]
        listing.opens_at = next(section for section in sections if section.delta is wanted)
    if (turn := listing.scope.turn) is not None:
        listing.story = await view.session.story.turn(turn)
        listing.turns_beside = (
            await view.session.story.turn_beside(turn, later=False),
            await view.session.story.turn_beside(turn, later=True),
        )
    listing.newest = max(deltas, key=lambda delta: delta.last.seq, default=None)
    marks, is_turn = await view.session.marks.all(), listing.scope.view == "turn"
    listing.size, listing.reviewed = len(everything), sum(is_reviewed(delta, marks, is_turn) for delta in everything)


async def _without_formatted(view: SessionView, deltas: list[Delta]) -> list[Delta]:
    """Without the files that were only formatted and have no note, if there are several."""
    notes: list[Note | Draft] = [*await view.session.notes.all(), *await view.session.notes.drafts()]
    noted = {note.target.path for note in notes}
    others = [delta for delta in deltas if delta.path in noted or not is_formatting_change(delta)]
    return others if len(deltas) - len(others) > 1 else deltas


async def sections_of(view: SessionView, deltas: Sequence[Delta], scope: Scope, patience: float) -> list[Section]:
    """A section for each delta, with its findings, notes and mark."""
    flags, notes = view.flags, view.session.notes
    keyed = {view.remember(delta, scope): delta for delta in deltas}
    in_feed = scope.view == "changes"
    groups: dict[int, list[Delta]] = defaultdict(list)
    for delta in deltas:
        if delta.last.seq:
            groups[delta.last.batch.id if in_feed else 0].append(delta)
    await view.catch_up()
    flags.ask_for_triage(list(groups.values()), is_awaited=patience > 0)
    if patience:
        await asyncio.gather(flags.triaging.finished(patience), view.counting.finished(patience))
    marks = await view.session.marks.all()
    everything: list[Note | Draft] = [*await notes.all(), *await notes.drafts()]
    positions, waits = await notes.positions(everything), await notes.wait_reasons(await notes.all())
    by_path: dict[str | None, list[Note | Draft]] = defaultdict(list)
    for note in everything:
        for path in {note.target.path, positions[note.id].path}:
            by_path[path].append(note)
    sections = []
    states = await committed_states(view.session, list(keyed.values()))
    for (key, delta), state in zip(keyed.items(), states, strict=True):
        finding = flags.index.finding(delta, in_feed)
        own = list({note.id: note for path in delta.marks for note in by_path[path]}.values())
        counted = [note for note in own if not in_feed or note.target.seq == delta.last.seq]
        open_notes = sum(isinstance(note, Draft) or note.is_open for note in counted)
        unread = sum(note.unread_replies for note in counted if isinstance(note, Note))
        guessed = await view.session.timeline.find(max(delta.guessed, default=None))
        guess = guessed.attribution.label if guessed else ""
        drawn = [(note, positions[note.id], waits.get(note.id)) for note in own]
        reviewed = is_reviewed(delta, marks, alone=scope.view in ("changes", "turn"))
        stamp = digest(finding, drawn, sorted(marks.get(delta.path, Mark()).parts), reviewed)
        name = f"change-{delta.last.seq}" if in_feed else f"file-{digest(delta.path)}"
        sections.append(
            Section(name, key, delta, view.counts(delta), reviewed, finding, open_notes, unread, guess, state, stamp)
        )
    return sections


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
