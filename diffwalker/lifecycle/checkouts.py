"""A session belongs to one checkout. When another comes to stand at its path, the session is kept under a new name.

Git gives a checkout no id, and a new folder often gets a deleted one's inode. So a checkout is known by the times of
files that git writes only when it makes one. Blocking.
"""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from diffwalker.base.locks import FileLock
from diffwalker.git.checkout import Checkout
from diffwalker.rooms.builtin.database import move_workspace
from diffwalker.store import directory, retired
from diffwalker.store.directory import default_store
from diffwalker.workspace.workspace import Workspace

_OF_A_LINKED_WORKTREE = ("commondir",)
_OF_A_REPOSITORY = ("description", "hooks", "info", "info/exclude", "objects/info", "refs/tags", "branches")


def checkout_mark(workspace: Path) -> dict[str, int]:
    """What a checkout is known by. It is empty outside git."""
    mark: dict[str, int] = {}
    if checkout := Checkout.at(workspace):
        for name in _OF_A_LINKED_WORKTREE if checkout.is_linked else _OF_A_REPOSITORY:
            with suppress(OSError):  # Which of them there are depends on git's version and templates.
                mark[name] = os.stat(checkout.git_dir / name).st_mtime_ns
    return mark


def is_another(old: Mapping[str, int], new: Mapping[str, int]) -> bool:
    """Any one of the files may have been edited since, so only a checkout that shares none of them is another."""
    return bool(old and new) and not old.items() & new.items()


def set_aside_if_replaced(handle: Workspace) -> Path | None:
    """Move the session of a checkout that is gone out of the way, and return its new name. It needs the lease.

    Nothing is at that name, so the session can be read but undoes nothing. Cut short, this ends at the next call.
    """
    found, mark = handle.registry.find(handle.workspace), checkout_mark(handle.workspace)
    if found is None or not is_another(found.checkout, mark):
        return None
    made_at = min(mark.values()) / 1e9
    name = _free_name(handle, made_at)
    was_default = found.store == default_store(handle.workspace)
    store = default_store(name) if was_default else found.store
    if found.store.manifest.exists():
        directory.rename_workspace(found.store, name)
        found.store.path.rename(store.path)
    for cleared in retired.find(found.store.path.parent, handle.workspace, "cleared"):
        retired.give_up(cleared)
    move_workspace(str(handle.workspace), str(name), before=made_at)
    if handle.store == found.store and not handle.store_is_named:
        handle.store = default_store(handle.workspace)
    if not store.manifest.exists():
        handle.registry.forget(handle.workspace)
        return None
    handle.registry.rename(handle.workspace, name, store)
    return name


def set_aside_unless_in_use(handle: Workspace) -> None:
    """The same for a command that holds no lock. Whoever holds one looks for themselves."""
    found = handle.registry.find(handle.workspace)
    if found and is_another(found.checkout, checkout_mark(handle.workspace)):
        locks = [FileLock(handle.session_lock_name), handle.lease]
        try:
            if all(lock.try_acquire() for lock in locks):
                set_aside_if_replaced(handle)
        finally:
            for lock in locks:
                lock.release()


def _free_name(handle: Workspace, made_at: float) -> Path:
    while True:
        name = Path(f"{handle.workspace} (removed {time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(made_at))})")
        if handle.registry.find(name) is None:
            return name
        made_at += 1
