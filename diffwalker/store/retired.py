"""Stores that were moved out of the way. Each stands beside the place it had, as `<label>-<time>-<key>`. Blocking.

| Label | The store |
|---|---|
| `cleared` | was reset, and can be brought back until the time in its name |
| `undone` | gave way to a cleared one, and has yet to be joined to it |
| `deleting` | is being removed, and may be partly gone |
| `corrupt` | could not be read, and is left for the operator |
"""

import logging
import re
import shutil
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from diffwalker.base.disk import flush
from diffwalker.base.errors import WalkError
from diffwalker.base.times import file_stamp
from diffwalker.store.directory import Store, workspace_key

log = logging.getLogger(__name__)

Label = Literal["cleared", "undone", "deleting", "corrupt"]

_CLEARED = re.compile(r"cleared-(?P<at>\d{8}T\d{6}\.\d{6})-for-(?P<grace_ms>\d+)ms-[0-9a-f]{32}")


def retire(store: Store, workspace: Path, label: Label, grace_ms: int = 0) -> Path:
    """Move a store out of the way in one step. Removing it can then take its time, or fail, harmlessly."""
    when = f"{file_stamp()}-for-{grace_ms}ms" if label == "cleared" else file_stamp()
    retired = store.path.with_name(f"{label}-{when}-{workspace_key(workspace)}")
    try:
        store.path.rename(retired)
    except OSError as error:
        raise WalkError(
            f"Cannot move the store {store.path} aside: {error.strerror}. Nothing was reset.",
            "Continue it with --resume, or name a directory whose parent you can write with --store.",
        ) from error
    return retired


def put_back(retired: Path, store: Store) -> None:
    """Give a retired store its place again, which must be free or an empty folder."""
    retired.rename(store.path)
    flush(store.path.parent)


def find(folder: Path, workspace: Path | None, label: Label) -> list[Path]:
    """The stores with a label, oldest first. Leave out `workspace` only for our own folder of stores."""
    pattern = f"{label}-*-{workspace_key(workspace)}" if workspace else f"{label}-*"
    found = sorted(path for path in folder.glob(pattern) if path.is_dir() and not path.is_symlink())
    return [path for path in found if label != "cleared" or _CLEARED.fullmatch(path.name)]


def seconds_left(cleared: Path, longest_ms: int | None = None) -> float:
    """How long a cleared store is still kept. A setting that has been lowered since, `longest_ms`, shortens that."""
    parts = _CLEARED.fullmatch(cleared.name)
    assert parts is not None
    grace_ms = int(parts["grace_ms"]) if longest_ms is None else min(int(parts["grace_ms"]), longest_ms)
    cleared_at = datetime.strptime(parts["at"], "%Y%m%dT%H%M%S.%f").replace(tzinfo=UTC).timestamp()
    return grace_ms / 1000 - abs(time.time() - cleared_at)  # A clock that was set back must not keep it for ever.


def give_up(retired: Path) -> None:
    """Label a store `deleting`, so that nobody brings back one that is partly removed."""
    try:
        retired.rename(retired.with_name("deleting-" + retired.name.partition("-")[2]))
    except OSError as error:  # Usually another process was first.
        log.info("Could not mark %s for removal: %s", retired, error)


def removal_steps(retired: Path) -> list[Path]:
    """What to `remove`, in pieces small enough to stop between. Its `.gitignore` stays until the last."""
    try:
        return [*retired.glob("blobs/??"), Store(retired).blobs, Store(retired).projection, retired]
    except OSError as error:
        log.info("Another process seems to be removing %s too: %s", retired, error)
        return [retired]


def remove(path: Path) -> None:
    """Remove as much of a folder as can be. `watch gc --stores` tries again, and reports what stays."""
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        log.warning("Could not remove all of %s", path)
