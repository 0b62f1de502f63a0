"""One cheap look at many workspaces, to tell in which of them something has happened. Blocking."""

import os
from collections.abc import Iterable
from pathlib import Path

from diffwalker.checkout import HeadPoller
from diffwalker.database import CommitWatcher
from diffwalker.rooms.builtin.database import room_path
from diffwalker.rooms.stick.database import database_path
from diffwalker.session.workspace import WorkspaceHandle
from diffwalker.store.registry import Registry, registry_path

# All that the registry says, but for the heartbeats.
_REGISTRY_NEWS = """SELECT holder_id || health FROM watcher_leases UNION ALL SELECT request_id FROM writer_requests
    UNION ALL SELECT revision FROM workspace_contexts"""


class ActivityPoller:
    """Watches all that a workspace's own loops poll: the rooms, the registry, its journal, its HEAD and its folder."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._rooms = [CommitWatcher(room_path()), CommitWatcher(database_path())]
        self._registry_commits = CommitWatcher(registry_path())
        self._registered: list[object] = []
        self._heads: dict[Path, HeadPoller] = {}
        self._marks: dict[Path, object] = {}

    def active(self, handles: Iterable[WorkspaceHandle]) -> set[Path]:
        """The workspaces in which something may have happened since the last call."""
        is_common_news = any([watcher.changed() for watcher in self._rooms])  # noqa: C419  Each has to look.
        if self._registry_commits.changed():
            earlier, self._registered = self._registered, self._registry.rows(_REGISTRY_NEWS)
            is_common_news |= earlier != self._registered
        marks, self._marks = self._marks, {handle.workspace: self._mark(handle) for handle in handles}
        return {path for path, mark in self._marks.items() if is_common_news or mark != marks.get(path)}

    def close(self) -> None:
        for watcher in (*self._rooms, self._registry_commits):
            watcher.close()

    def _mark(self, handle: WorkspaceHandle) -> object:
        if handle.workspace not in self._heads:
            self._heads[handle.workspace] = HeadPoller(handle.workspace)
        written = _changed_at(f"{handle.store.path}/{handle.store.journal.name}-wal")
        return written, _changed_at(handle.workspace), self._heads[handle.workspace].mark()


def _changed_at(path: Path | str) -> int | None:
    try:
        return os.stat(path).st_ctime_ns
    except OSError:  # That it is gone is a change like any other.
        return None
