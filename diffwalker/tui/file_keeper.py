"""Keeping the tree of files true to the state's scope. The tree comes first; its counts and commit marks follow."""

import asyncio
from collections.abc import Callable, Mapping
from pathlib import Path

from diffwalker.history.changeset import between, net
from diffwalker.history.stats import FileStats
from diffwalker.model.changes import Version
from diffwalker.review.file_tree import Outline
from diffwalker.review.state import ReviewState, Scope
from diffwalker.session.session import Session
from diffwalker.tasks import CoalescingTask
from diffwalker.workspace.checkout import HeadPoller


class FileKeeper:
    def __init__(self, state: ReviewState, books: Session, workspace: Path | None, changed: Callable[[], None]) -> None:
        self._state = state
        self._journal = books.journal
        self._head = workspace and HeadPoller(workspace)
        self._changed = changed
        self._built_for: tuple[object, ...] = ()
        self.tally = FileStats(books.journal.blobs, workspace)
        self._building = CoalescingTask(self._build)
        self._tallying = CoalescingTask(self._tally)
        self.jobs = (self._building, self._tallying)

    def head_mark(self) -> tuple[int, ...] | None:
        return self._head.mark() if self._head else None

    def request_rebuild(self) -> None:
        if not self._state.in_feed:
            self._building.request()

    def recheck_commits(self) -> None:
        if not self._state.in_feed:
            self._tallying.request()

    async def rebuild(self) -> None:
        self.request_rebuild()
        await self._building.finished()

    async def _build(self) -> None:
        state = self._state
        scope, reviewed = state.scope, dict(state.reviewed)
        inputs = (*state.listed_from(), reviewed)
        if state.in_feed or inputs == self._built_for:
            return
        everything = await self._files_in(scope) if scope.whole_workspace else None
        outline = await asyncio.to_thread(self._outline, scope, reviewed, everything)
        if scope == state.scope:
            self._built_for, before = inputs, state.tree.current
            state.tree.show(outline)
            self.tally.add_up(outline.deltas)
            # A diff that is being read stays as it is, even when its file changes again.
            if (before and before.path) != (state.tree.current and state.tree.current.path):
                state.show_selection()
            self._tallying.request()
            self._changed()

    async def _files_in(self, scope: Scope) -> dict[str, Version | None]:
        files = await self._journal.baseline()
        for change in between(self._state.feed.changes, until=scope.until):
            files.pop(change.rename_from or change.path, None)
            if change.kind != "deleted":
                files[change.path] = change.after
        return files

    def _outline(
        self, scope: Scope, reviewed: Mapping[str, int], everything: dict[str, Version | None] | None
    ) -> Outline:
        feed, wanted = self._state.feed, self._state.feed_list.filter
        changes = between(feed.changes, until=scope.until, turn=scope.turn)
        deltas = net(changes, reviewed if scope.view == "unreviewed" else None, feed.ignored)
        if wanted:
            touched = {change.path for change in changes if wanted.admits(change)}
            deltas = [delta for delta in deltas if delta.path in touched]
        if everything is not None:
            everything = {
                p: version for p, version in everything.items() if p not in feed.ignored and wanted.admits_path(p)
            }
        return Outline(deltas, everything)

    async def _tally(self) -> None:
        deltas, committed = self._state.tree.outline.deltas, self.tally.committed
        if await self.tally.count(deltas):
            self._changed()
        await self.tally.check_commits(deltas)
        if committed != self.tally.committed:
            self._changed()
