"""Loading the tree of files that the review state asks for."""

import asyncio
import logging
from collections.abc import Callable, Sequence

from diffwalker.base.errors import WalkError
from diffwalker.base.tasks import CoalescingTask
from diffwalker.history.changeset import Delta
from diffwalker.history.filters import Filter
from diffwalker.history.timeline import Span
from diffwalker.model.changes import Change
from diffwalker.operations import commit
from diffwalker.operations.outline import outline_of_deltas, with_uses
from diffwalker.review.file_tree import Grouping, Outline
from diffwalker.review.state import ReviewState, Scope
from diffwalker.session.session import Session

log = logging.getLogger(__name__)

_MOST_OUTLINED = 300  # Of more files than this, only those that the operator opens are parsed.
_QUICKLY_READ_CHANGES = 500
_PAUSE_SECONDS = 0.2  # What only adds to a list waits so long, so that a new change is drawn first.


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
        """Return once the tree is that of the scope. The feed has none, and need not wait for one that was begun."""
        self.building.request()
        if not self._state.in_feed:
            await self.building.caught_up()

    async def _build(self) -> None:
        state, timeline = self._state, self._session.timeline
        scope, wanted = state.scope, state.filter
        if state.in_feed:
            self.reading_ahead.request()
            self.checking_commits.request()
            return
        deltas, unchanged = await _deltas_of(self._session, scope, wanted), None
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


async def _deltas_of(session: Session, scope: Scope, wanted: Filter) -> list[Delta]:
    """The files that a view other than the feed lists."""
    if scope.view == "uncommitted":
        return await commit.uncommitted(session, wanted)
    return await session.changeset(
        Span(until=scope.until, turn=scope.turn, unreviewed=scope.view == "unreviewed"), wanted
    )
