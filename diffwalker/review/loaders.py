"""Loading what the review state asks for: the page of the feed, the tree of files and the diff."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence

from diffwalker.base.errors import WalkError
from diffwalker.base.tasks import CoalescingTask
from diffwalker.content.document import Row
from diffwalker.content.measure import BodyReader
from diffwalker.history.changeset import Delta
from diffwalker.history.diff_cache import DiffCache, LoadedDiff
from diffwalker.history.feed import Group
from diffwalker.history.filters import Filter
from diffwalker.history.timeline import END, Span
from diffwalker.history.turn_feed import TurnHeading, turn_of
from diffwalker.model.changes import Change, Side
from diffwalker.model.notes import Draft, Note
from diffwalker.operations import commit
from diffwalker.operations.blame import origins_in
from diffwalker.operations.flags import FlagLoader
from diffwalker.operations.outline import outline_of_deltas, with_uses
from diffwalker.review.diff_cursor import DiffCursor, DiffRows, Layout, LinePosition
from diffwalker.review.file_tree import Grouping, Outline
from diffwalker.review.state import ReviewState, Scope
from diffwalker.session.session import Session

log = logging.getLogger(__name__)

PREVIEWED_FILES, PREVIEWED_ROWS = 30, 200

_FEED_REACH = 80  # The least entries that are read on each side of the selection.
_GROUP_CHANGES = 100
_MOST_OUTLINED = 300  # Of more files than this, only those that the operator opens are parsed.
_FEW_LINES = 20
_ROWS_AHEAD = 150
_SLICE_SECONDS = 0.003
_FIRST_SCREEN_SECONDS = 0.01
_LAY_OUT_INLINE_LINES = 5000
_QUICKLY_READ_CHANGES = 500
_PAUSE_SECONDS = 0.2  # What only adds to a list waits so long, so that a new change is drawn first.


class FeedLoader:
    """Keeps the page of the feed around the selection."""

    def __init__(self, state: ReviewState, session: Session) -> None:
        self._state = state
        self._timeline = session.timeline
        self._story = session.story
        self._lock = asyncio.Lock()
        self.screen_rows = 0
        self.turning_page = CoalescingTask(self._turn_page)

    async def refresh(self) -> int:
        """Read the page again. Returns how many changes are new since the last call."""
        async with self._lock:
            feed, known = self._state.feed, self._state.feed.counted_until
            await self._read(None)
            last_seq = feed.page.last_seq
            arrived = await self._timeline.count(self._state.filter, known, last_seq) if last_seq > known else 0
            feed.changes, feed.counted_until = feed.changes + arrived, last_seq
            return arrived

    async def refilter(self) -> None:
        """Apply the state's filter. The selection stays if it passes, and otherwise goes to the newest entry."""
        feed = self._state.feed
        async with self._lock:
            anchor = feed.anchor
            feed.changes = await self._timeline.count(self._state.filter, 0, feed.counted_until)
        if not (anchor and await self.select(anchor, opening=isinstance(feed.current, Change))):
            await self.select_end(newest=True)

    async def move(self, rows: int) -> None:
        """The next page is read in the background. A key waits for it only if the screen would run out of rows."""
        feed = self._state.feed
        feed.selected = max(0, min(feed.selected + rows, len(feed) - 1))
        if feed.is_near_edge(self.screen_rows + 1):
            await self._turn_page()
        elif feed.is_near_edge(self._reach * 3 // 4):
            self.turning_page.request()

    async def _turn_page(self) -> None:
        async with self._lock:
            if self._state.feed.is_near_edge(self._reach * 3 // 4):
                await self._read(None)

    async def select(self, seq: int, opening: bool = True) -> bool:
        """Go to a change, opening its group if need be, or else to that group. False if the filter hides it."""
        feed = self._state.feed
        async with self._lock:
            if feed.folded_turns and (change := await self._timeline.find(seq)):
                feed.folded_turns -= {turn_of(change)}
            await self._read(seq)
            group = feed.group_of(seq)
            if group and opening and not group.is_open:
                feed.open_groups |= {group.first}
                await self._read(seq)
            elif group and group.is_open and not opening:
                await self._read(group.last)
            return feed.select(seq, heading=not opening)

    async def select_newest_change(self) -> None:
        await self.select_end(newest=True)
        self._state.feed.selected = self._state.feed.newest_change_row

    async def select_end(self, newest: bool) -> None:
        feed = self._state.feed
        async with self._lock:
            if feed.page.has_newer if newest else feed.page.has_older:
                await self._read(END if newest else 0)
            feed.selected = 0 if newest else len(feed) - 1

    async def toggle(self, group: Group) -> None:
        """Open or close a group, and select it."""
        feed = self._state.feed
        async with self._lock:
            feed.open_groups ^= {group.first}
            await self._read(group.last)
            feed.select(group.first, heading=True)

    async def toggle_turn(self, turn: TurnHeading) -> None:
        """Fold or unfold a turn, and select its heading."""
        feed = self._state.feed
        async with self._lock:
            feed.folded_turns ^= {turn.number}
            await self._read(turn.last or None)
            feed.select_turn(turn.number)

    async def load_summary(self) -> None:
        """Read the first changes of the selected group, or the story of the selected turn."""
        state, item = self._state, self._state.item
        if isinstance(item, Group):
            state.group_changes = await self._timeline.between(item.first, item.last, state.filter, _GROUP_CHANGES)
        elif isinstance(item, TurnHeading):
            state.turn_story = await self._story.turn(item.number)

    @property
    def _reach(self) -> int:
        return max(_FEED_REACH, 3 * self.screen_rows + 3)

    async def _read(self, seq: int | None) -> None:
        feed = self._state.feed
        around = feed.anchor if seq is None else seq
        wanted = self._state.filter._replace(hidden_turns=feed.folded_turns)
        page = await self._timeline.feed_around(around, self._reach, wanted, feed.open_groups)
        story = await self._story.of_page(page, feed.folded_turns, filtered=bool(wanted))
        if seq is None and feed.anchor != around and not page.holds(feed.anchor):  # Keys moved on meanwhile.
            await self._read(None)
        else:
            feed.show(page, story)


class TreeLoader:
    """Keeps the tree of files true to the scope. The tree comes first; its counts and commit marks follow."""

    def __init__(self, state: ReviewState, session: Session, changed: Callable[[], None]) -> None:
        self._state = state
        self._session = session
        self._changed = changed
        self.building = CoalescingTask(self._build)
        self.counting = CoalescingTask(self._count)
        self.checking_commits = CoalescingTask(self._check_commits)
        self.reading_ahead = CoalescingTask(self._read_ahead)
        self.outlining = CoalescingTask(self._outline)
        self.tasks = (self.building, self.counting, self.outlining, self.checking_commits, self.reading_ahead)
        self._checked_page: object = None

    async def rebuild(self) -> None:
        await self.building.once()

    async def _build(self) -> None:
        state, timeline = self._state, self._session.timeline
        scope, wanted = state.scope, state.filter
        if state.in_feed:
            self.reading_ahead.request()
            self.checking_commits.request()
            return
        deltas, unchanged = await deltas_of(self._session, scope, wanted), None
        if scope.whole_workspace:
            ignored, files = await timeline.ignored_paths(), await timeline.tree_at(scope.until)
            unchanged = {path: files[path] for path in files if path not in ignored and wanted.admits_path(path)}
        outline = await asyncio.to_thread(Outline, deltas, unchanged, self._grouping(deltas))
        turn, as_of = await timeline.turn(scope.turn), await timeline.find(scope.until)
        if (scope, wanted) != (state.scope, state.filter):
            return
        before = state.tree.current
        state.turn, state.as_of = turn, as_of
        self._show(outline)
        state.stats = self._session.stats.known(deltas)
        # A diff that is being read stays as it is, even when its file changes again.
        was_committed = scope.view == "uncommitted" and before and before.delta and self._has_new_base(before.delta)
        if was_committed or (before and before.path) != (state.tree.current and state.tree.current.path):
            state.show_selection()
        self.counting.request()
        self.outlining.request()
        self.checking_commits.request()
        self._changed()

    def _has_new_base(self, delta: Delta) -> bool:
        listed = self._state.tree.outline.by_path.get(delta.path)
        return listed is not None and listed.before != delta.before

    async def _read_ahead(self) -> None:
        await asyncio.sleep(_PAUSE_SECONDS)
        if not self.reading_ahead.is_asked_again and self._state.feed.changes > _QUICKLY_READ_CHANGES:
            await self._session.timeline.read_ahead()

    def regroup(self) -> None:
        """Build the tree again, if flags or repeated edits that were just found would order it differently."""
        outline = self._state.tree.outline
        if not self._state.in_feed and self._grouping(outline.deltas) != outline.grouping:
            self.building.request()

    def _grouping(self, deltas: Sequence[Delta]) -> Grouping:
        state, tree = self._state, self._state.tree
        flagged = frozenset(delta.path for delta in state.flags.flagged_among(deltas))
        apart = flagged | tree.ungrouped | state.notes_by_path.keys()
        formatted = frozenset(
            delta.path for delta in deltas if delta.path not in apart and state.flags.is_format_only(delta)
        )
        groups = [*state.flags.repeats_among(deltas, apart | formatted), list(formatted)]
        # The file that is selected, or that stood for its group before, goes on standing for it.
        selected, shown = tree.current.path if tree.current else None, tree.outline.repeats
        repeats = [sorted(group, key=lambda path: (path != selected, path not in shown, path)) for group in groups]
        first = flagged if state.scope.view == "unreviewed" else frozenset()
        return Grouping(first, tuple(tuple(group) for group in repeats if len(group) > 1), formatted)

    def _show(self, outline: Outline) -> None:
        tree, diff = self._state.tree, self._state.diff
        is_reordered = outline.grouping != tree.outline.grouping
        tree.show(outline)
        if is_reordered and diff and diff.continuous and not diff.marked:
            diff.set_files([diff.file])  # Other files now come before and after it.

    async def _count(self) -> None:
        state, deltas = self._state, self._state.tree.outline.deltas
        found = await self._session.stats.count(deltas)
        if deltas is state.tree.outline.deltas and found != state.stats:
            state.stats = found
            self._changed()

    async def outline(self) -> None:
        """Return once the open files list their functions, and those their uses."""
        await self.outlining.once()

    async def _outline(self) -> None:
        state, tree = self._state, self._state.tree
        listed = deltas = tree.outline.deltas
        if len(listed) > _MOST_OUTLINED:
            deltas = [delta for delta in listed if delta.path in tree.open_files][:_MOST_OUTLINED]
        if state.in_feed or not deltas:
            return
        entries = (await outline_of_deltas(self._session, deltas)).entries
        if wanted := [entry for entry in entries if tree.lists_uses(entry)]:
            found = dict(zip(wanted, await with_uses(self._session, wanted, listed), strict=True))
            entries, files = [found.get(entry, entry) for entry in entries], await self._session.timeline.tree_at()
            paths = {use.path for entry in found.values() if entry.uses for use in entry.uses.found}
            tree.versions = {path: files.get(path) for path in paths}
        tree.entries = {}
        for entry in entries:
            tree.entries.setdefault(entry.delta.path, []).append(entry)
        was = tree.current
        tree.show(tree.outline)
        if was and was.use and tree.current and was.key != tree.current.key:
            state.show_selection()
        self._changed()

    def notice_page(self) -> None:
        """Find out what is committed of the feed's page, if that is another by now."""
        if self._state.in_feed and self._state.feed.page is not self._checked_page:
            self._checked_page = self._state.feed.page
            self.checking_commits.request()

    async def _check_commits(self) -> None:
        await asyncio.sleep(_PAUSE_SECONDS)
        state, deltas = self._state, self._state.tree.outline.deltas
        if state.in_feed:
            deltas = [Delta.of(entry) for entry in state.feed.page.entries if isinstance(entry, Change)]
        try:
            states = await commit.committed_states(self._session, deltas) if deltas else []
        except WalkError as error:  # Not worth a message at every change. The Uncommitted view gives it.
            log.info("Cannot tell what is committed: %s", error)
            return
        found = {
            (delta.path, delta.first_seq, delta.last.seq): "committed" if how == "committed" else "partly committed"
            for delta, how in zip(deltas, states, strict=True)
            if how != "uncommitted"
        }
        if found != state.committed:
            state.committed = found
            self._changed()


class DiffLoader:
    """Loads the diff that the state asks for, the files around it, and the colours of the rows near the screen."""

    def __init__(self, state: ReviewState, session: Session, flags: FlagLoader, redraw: Callable[[], None]) -> None:
        self._state = state
        self._session = session
        self._flags = flags
        self._redraw = redraw
        self._highlighted: tuple[object, ...] = ()
        self.screen_rows = 0
        self.loading = CoalescingTask(self._load)
        self.extending = CoalescingTask(self._extend)
        self.annotating = CoalescingTask(self._annotate)
        self.highlighting = CoalescingTask(self._highlight)
        self.tasks = (self.loading, self.extending, self.annotating, self.highlighting)

    def catch_up(self) -> None:
        if not self._state.is_diff_current:
            self.loading.request()

    def unfold_flagged(self) -> None:
        """Show a folded file in full, if a flag has been found in it since."""
        state, file = self._state, self._state.file
        if state.diff_request and file and file.is_folded and state.flags_of(file.delta):
            state.diff_request = state.diff_request._replace(expanded=True)

    def view_moved(self) -> None:
        """Load what has come near the screen."""
        diff = self._state.diff
        view = (diff, diff.top, diff.bottom, diff.length) if diff else ()
        if view != self._highlighted:
            self._highlighted = view
            self.extending.request()
            self.highlighting.request()

    async def load(self) -> None:
        """Return once the diff that the state asks for is there, or has failed to load."""
        tried = None
        while not self._state.is_diff_current and tried is not self._state.diff_request:
            tried = self._state.diff_request
            await self.loading.once()

    async def extend(self) -> None:
        """Return once the files on both sides of the view are there to move into."""
        await self.extending.once()

    async def annotate(self) -> None:
        """Return once the loaded files have the notes, and the authors, that the state now calls for."""
        await self.annotating.once()

    async def load_origins(self, file: DiffRows) -> None:
        """Find who wrote each of a file's lines."""
        if file.origins is None and file.loaded.document:
            file.origins = await origins_in(self._session, file.delta, self._state.seq_shown(file, "after"))

    async def _annotate(self) -> None:
        diff = self._state.diff
        for file in list(diff.files) if diff else ():
            if await self._annotate_file(file) and diff:
                diff.arrange()
        self._redraw()

    async def _annotate_file(self, file: DiffRows) -> bool:
        """Give a file its notes and authors. Returns whether a note needs a line that is not among its rows."""
        state, document = self._state, file.loaded.document
        if state.blame:
            await self.load_origins(file)
        placed = await self._session.notes.placed(file.delta, state.notes[::-1]) if state.notes else []
        # A thread that is resolved stays on the change that it was about, and leaves the later ones clear.
        shown = [each for each in placed if _is_live(each.note) or file.delta.first_seq <= each.note.target.seq]
        file.notes = [
            (note, None if line is None or document is None else LinePosition(side, document.index_of(side, line)))
            for note, side, line in shown
        ]
        return any(line and not file.shows(line.side, line.line) for _, line in file.notes)

    async def _load(self) -> None:
        state, request = self._state, self._state.diff_request
        if request is None or state.is_diff_current:
            return
        layout = state.layout._replace(context=None) if request.whole_file else state.layout
        notes = state.notes
        is_changeset = not state.in_feed and request.delta.last.seq > 0
        is_wanted_whole = request.expanded or (request.line is not None and request.exactly)
        file = await self._file(request.delta, layout, is_changeset, request.expanded, may_fold=not is_wanted_whole)
        if request.exactly and request.line and not file.shows(request.line.side, request.line.line):
            file.arrange(layout._replace(context=None))
        diff = DiffCursor(request, file)
        _find_words(file, file.rows[diff.top : diff.top + _ROWS_AHEAD], _FIRST_SCREEN_SECONDS)
        if request is state.diff_request:
            state.diff = diff
            if notes is not state.notes:
                self.annotating.request()
            self._redraw()

    async def _file(
        self, delta: Delta, layout: Layout, titled: bool, expanded: bool = False, may_fold: bool = True
    ) -> DiffRows:
        loaded = await self._session.diffs.load(delta, expanded, layout.ignore_whitespace)
        folded = await self._folded(delta, loaded) if may_fold else None
        loaded = folded or loaded
        if loaded.document and len(loaded.document.old) + len(loaded.document.new) > _LAY_OUT_INLINE_LINES:
            file = await asyncio.to_thread(DiffRows, delta, loaded, layout, titled)
        else:
            file = DiffRows(delta, loaded, layout, titled)
        file.is_folded = folded is not None
        if await self._annotate_file(file):
            file.arrange(layout)
        if self._state.in_feed and delta.last.seq:
            file.version_number = await self._session.timeline.version_number(delta.last)
        return file

    async def _folded(self, delta: Delta, loaded: LoadedDiff) -> LoadedDiff | None:
        """The one line that stands for a diff that is noise. One with a flag or a note is never that."""
        state, document = self._state, loaded.document
        if document is None or not document.edits or state.flags_of(delta) or delta.path in state.notes_by_path:
            return None
        if (reason := await self._flags.fold(delta, document)) is None:
            return None
        added, removed = document.counts
        if state.in_feed and document.remarks and added + removed <= _FEW_LINES:
            return None  # Such as a new line ending, which is shown for the very reason that it is easy to miss.
        words = ", ".join([reason, *document.remarks])
        return LoadedDiff(placeholder=(f"Folded, +{added:,} −{removed:,}: {words}.",), collapsed=True)

    async def _extend(self) -> None:
        state, diff = self._state, self._state.diff
        if diff is None or not diff.continuous:
            return
        margin, was = 2 * self.screen_rows + 2, diff.files
        while state.diff is diff and state.is_diff_current:
            outline = state.tree.outline
            after = outline.beside(diff.files[-1].delta.path, 1) if diff.length - diff.top < margin else None
            before = outline.beside(diff.files[0].delta.path, -1) if state.in_diff and diff.top < margin else None
            if after:
                diff.set_files([*diff.files, await self._file(after, state.layout, titled=True)])
            elif before:
                diff.set_files([await self._file(before, state.layout, titled=True), *diff.files])
            else:
                break
        if not diff.marked:
            near = diff.rows_by_file(min(diff.top, diff.cursor) - 2 * margin, max(diff.top, diff.cursor) + 2 * margin)
            diff.set_files([file for file, _ in near])
        if diff.files != was:
            self._redraw()

    async def _highlight(self) -> None:
        """Find changed words and then syntax colour, first for the rows on screen and then for those around them."""
        diff = self._state.diff
        if diff is None:
            return
        on_screen = list(diff.rows_by_file(diff.top, diff.bottom + 1))
        nearby = list(diff.rows_by_file(diff.top - _ROWS_AHEAD, diff.top + _ROWS_AHEAD))
        for files in (on_screen, nearby):
            for step in (self._mark_words, self._colour):
                did_work = [await step(file, rows) for file, rows in files]
                if any(did_work) and files is on_screen:
                    self._redraw()

    async def _mark_words(self, file: DiffRows, rows: list[Row]) -> bool:
        found_any = False
        while rows and not self.highlighting.is_asked_again:
            done, found = _find_words(file, rows, _SLICE_SECONDS)
            rows, found_any = rows[done:], found_any or found
            await asyncio.sleep(0)
        return found_any

    async def _colour(self, file: DiffRows, rows: list[Row]) -> bool:
        await self._session.diffs.start_colouring(file.delta, file.loaded)
        needed: dict[Side, int] = {
            "after": max((row.new or 0 for row in rows), default=0),
            "before": max((row.old or 0 for row in rows if row.kind == "changed"), default=-1),
        }
        worked = False
        for side, colouring in (file.loaded.colours or {}).items():
            worked |= await colouring.reach(needed[side], lambda: self.highlighting.is_asked_again)
        return worked


async def deltas_of(session: Session, scope: Scope, wanted: Filter) -> list[Delta]:
    """The files that a view other than the feed lists."""
    if scope.view == "uncommitted":
        return await commit.uncommitted(session, wanted)
    return await session.changeset(
        Span(until=scope.until, turn=scope.turn, unreviewed=scope.view == "unreviewed"), wanted
    )


async def preview_diffs(session: Session, bodies: BodyReader, captioned: Sequence[tuple[Delta, str]]) -> list[DiffRows]:
    """The first few of some diffs that are no part of the session, each with the words to go under its path."""
    files = []
    for delta, caption in captioned[:PREVIEWED_FILES]:
        loaded = await DiffCache(bodies, session.settings.max_render_bytes).load(delta)
        files.append(DiffRows(delta, loaded, Layout(), titled=True))
        files[-1].caption = caption
        files[-1].keep_first_rows(PREVIEWED_ROWS)
    return files


def _is_live(note: Note | Draft) -> bool:
    return isinstance(note, Draft) or note.is_open


def _find_words(file: DiffRows, rows: list[Row], seconds: float) -> tuple[int, bool]:
    """Find the changed words of rows for so long. Returns how many rows that got through, and whether any was new."""
    deadline, found = time.monotonic() + seconds, False
    for done, row in enumerate(rows if file.loaded.words else (), 1):
        assert file.loaded.words is not None
        found |= file.loaded.words.find(row)
        if time.monotonic() > deadline:
            return done, found
    return len(rows), found
