"""One workspace, with all that a command needs to work on its session."""

import asyncio
import logging
import shlex
import sqlite3
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, cast

from diffwalker.base.errors import WalkError
from diffwalker.base.locks import FileLock, FolderLock
from diffwalker.base.settings import Settings
from diffwalker.model.status import RoomState, StopReason, WriterStatus
from diffwalker.rooms.current import CurrentRoom
from diffwalker.store import retired
from diffwalker.store.directory import Store, check_ownership, default_store, workspace_key, writer_lock_name
from diffwalker.store.registry import Registry, registry_path
from diffwalker.workspace.events import Events, Notice

if TYPE_CHECKING:
    from diffwalker.context.tracker import ContextTracker

log = logging.getLogger(__name__)

_LOCK_PATIENCE_SECONDS = 600
_NOTICE_SECONDS = 3
_LEAVING_SECONDS = 10
_STORE_LOCK_PATIENCE_SECONDS = 0.5
_BEING_REPLACED: tuple[retired.Label, ...] = ("cleared", "undone", "deleting")


def usual_store(registry: Registry, workspace: Path) -> Store:
    """A workspace's store when none is named: the registered one, or the default if that is gone for good."""
    if found := registry.find(workspace):
        path = found.store.path
        if path.exists() or any(retired.find(path.parent, workspace, label) for label in _BEING_REPLACED):
            return found.store
        if path.exists():  # A reset may have ended between those two looks.
            return found.store
    return default_store(workspace)


@dataclass
class Workspace:
    """A workspace with its store, room and locks.

    `folder` is where the operator started. It and `named_room` decide the room.
    """

    workspace: Path
    folder: Path
    store: Store
    named_room: str | None
    registry: Registry
    settings: Settings
    store_is_named: bool = False
    events: Events = field(default_factory=Events)
    just_cleared: Path | None = None  # The store that our reset cleared, until the new one has its baseline.
    _store_lock: FolderLock | None = field(default=None, init=False)

    def notify(self, text: str, progress: bool = False) -> None:
        """Pass a sentence on to the operator, through whichever front end is listening."""
        self.events.publish(Notice(text, progress))

    @contextmanager
    def explaining_delay(self, text: str) -> Iterator[None]:
        """Say what a block waits for, if it takes more than a moment."""
        notice = asyncio.get_running_loop().call_later(_NOTICE_SECONDS, self.notify, text)
        try:
            yield
        finally:
            notice.cancel()

    @cached_property
    def room(self) -> CurrentRoom:
        """The workspace's room. The first use blocks, so on the loop call `sample_room` first."""
        return CurrentRoom(self.workspace, self.folder, self.named_room)

    async def sample_room(self) -> RoomState:
        return await asyncio.to_thread(lambda: self.room.sample())

    @cached_property
    def lease(self) -> FileLock:
        """Whoever holds this is the workspace's writer, as far as this data directory knows."""
        return FileLock(writer_lock_name(self.workspace))

    def lock_store(self) -> None:
        """Become the only writer of the store's folder, which is created if need be. Blocking.

        The lock moves with the folder, so call this again once another folder has taken its place.
        """
        path, give_up_at = self.store.path, time.monotonic() + _STORE_LOCK_PATIENCE_SECONDS
        while not (self._store_lock and self._store_lock.holds(path)):
            check_ownership(self.store, self.workspace)
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = FolderLock(path)
            if lock.try_acquire():
                self.unlock_store()
                self._store_lock = lock
            elif time.monotonic() < give_up_at:  # A writer that was just killed may not have let go of it yet.
                time.sleep(0.01)
            else:
                raise WalkError(
                    f"A diffwalker with another data directory is recording into {path}. Nothing was touched.",
                    "Use its TALKING_STICK_DATA_DIR to attach to it, or stop it, or name another --store.",
                )

    def unlock_store(self) -> None:
        if self._store_lock:
            self._store_lock.release()

    def release_writer_locks(self) -> None:
        self.unlock_store()  # First, so that whoever gets the lease finds the store free.
        self.lease.release()

    @cached_property
    def reset_lock(self) -> FileLock:
        """Held by whoever asks the writer to change the store, so that the request dies with them."""
        return FileLock(f"reset-{workspace_key(self.workspace)}")

    @property
    def session_lock_name(self) -> str:
        return f"gate-{workspace_key(self.workspace)}"

    def session_is_locked(self) -> bool:
        """Whether any process holds the session lock. Blocking."""
        return FileLock(self.session_lock_name).is_taken()

    def context_tracker(self) -> "ContextTracker":
        from diffwalker.context.tracker import ContextTracker  # Late, since most commands need none.

        return ContextTracker(self.registry, self.workspace, self.settings)

    def resume_command(self) -> str:
        """What to type to go on with this workspace's session."""
        try:
            here = Path.cwd() == self.workspace
        except FileNotFoundError:
            here = False
        return "walk --resume" if here else f"walk --resume {shlex.quote(str(self.workspace))}"

    def adopt_registered(self) -> None:
        """Use the store and the room that the registry has for this workspace. Blocking."""
        if found := self.registry.find(self.workspace):
            self.store = found.store
            if (found.named_room, found.room_folder) != (self.named_room, self.folder):
                self.named_room, self.folder = found.named_room, found.room_folder
                self.close_room()

    def session_lock(self) -> AbstractAsyncContextManager[None]:
        """The lock for starting, resetting and archiving, and for saving a note, so none sees another half done."""
        return self.holding(FileLock(self.session_lock_name), "opening or archiving this session")

    @asynccontextmanager
    async def holding(self, lock: FileLock, doing: str) -> AsyncIterator[None]:
        """Hold a lock for a block. `doing` is what another process that holds it would be doing."""
        try:
            with self.explaining_delay(f"Waiting for another diffwalker that is {doing}…"):
                await lock.acquire(_LOCK_PATIENCE_SECONDS)
        except TimeoutError:
            raise WalkError(
                f"Another diffwalker has been {doing} for ten minutes.",
                "If it is suspended, bring it back with `fg`, or end it.",
            ) from None
        try:
            yield
        finally:
            lock.release()

    def writer_status(self) -> WriterStatus:
        """Who is recording, or why nobody is. Blocking."""
        # The lock first: a writer that is leaving gives its reason before it lets go.
        alive = self.lease.held or self.lease.is_taken()
        found = self.registry.find(self.workspace)
        lease = found and found.lease
        if alive and lease:
            is_silent = lease.expires_at < time.time()
            return WriterStatus(True, lease.pid, lease.holder_id, lease.health, is_silent, automatic=lease.automatic)
        if alive or found is None:
            return WriterStatus(alive)
        if lease is None:
            return WriterStatus(False, reason=found.stop_reason or "killed", detail=found.stop_detail)
        holder_id, _, words = self.lease.read_stop_reason().partition("\n")
        if holder_id != lease.holder_id or not words:
            return WriterStatus(False, reason="killed")
        reason, _, detail = words.partition("\n")
        return WriterStatus(False, reason=cast(StopReason, reason), detail=detail or None)

    async def settled_status(self) -> WriterStatus:
        """The status once nobody is half way out, so a live writer has an id. Call it holding the session lock."""
        give_up_at = time.monotonic() + _LEAVING_SECONDS
        while (status := await asyncio.to_thread(self.writer_status)).alive and status.holder_id is None:
            if time.monotonic() > give_up_at:
                raise WalkError(
                    f"A diffwalker is recording {self.workspace}, but {registry_path()} has no record of it.",
                    "End that `walk` or `watch start`, then run `walk --resume`.",
                )
            await asyncio.sleep(0.01)
        return status

    def end_lease(self, holder_id: str, reason: StopReason, detail: str | None) -> None:
        """Record why we stop. A full disk keeps that from the registry, so the lock's file is told as well."""
        try:
            self.lease.write_stop_reason(f"{holder_id}\n{reason}\n{detail or ''}")
        except OSError as error:
            log.warning("Could not write why we stop into the lock's file: %s", error)
        try:
            self.registry.end_lease(self.workspace, reason, detail)
        except sqlite3.Error as error:
            log.warning("Could not tell the registry why we stop: %s", error)

    def close(self) -> None:
        self.release_writer_locks()
        self.close_room()
        self.registry.close()

    def close_room(self) -> None:
        """Close the room if it was ever opened. The next use opens it again."""
        if "room" in self.__dict__:
            self.room.close()
            del self.room
